import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from rlm.store.migrations import MIGRATIONS
from tests.forked import parent_process, run_forked
from tests.small_disk import fill, mounting

LOG = "".join(f"line {number} served\n" for number in range(20_000))


class Disk:
    def __init__(self, folder):
        self.folder, self._wrapper = folder, mounting(folder, 24)
        self.cli(["--version"], folder.parent)
        self.inside = Path(f"/proc/{parent_process(self._wrapper).pid}/root{folder}")

    def cli(self, arguments, folder, input=b""):
        return run_forked(list(map(str, arguments)), folder, input, None, self._wrapper)

    def fill(self, leaving=0):
        fill(self.inside / "filler", leaving)

    @property
    def free(self):
        return shutil.disk_usage(self.inside).free


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    return Disk(tmp_path_factory.mktemp("disk"))


@pytest.fixture
def disk(mounted, monkeypatch):
    monkeypatch.setenv("RLM_HOME", str(mounted.folder / "home"))
    yield mounted
    shutil.rmtree(mounted.inside / "home", ignore_errors=True)
    (mounted.inside / "filler").unlink(missing_ok=True)


@pytest.fixture
def cli(disk, tmp_path):
    def run(*arguments, status=0, input=b""):
        done = disk.cli(arguments, tmp_path, input)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    (tmp_path / "app.log").write_text(LOG)
    return run


def small_files(folder, count):
    """Their text is stored in the database, so deleting it takes as much room in SQLite's log."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.txt").write_text(f"{number} " * 12_000)
    return folder


@pytest.mark.parametrize("with_reserve", [True, False])
@pytest.mark.slow
def test_reading_works_with_no_space_left(disk, cli, with_reserve):
    doc_id = json.loads(cli("load", "app.log", "-s", "s", "--json").stdout)["loaded"][0]["doc_id"]
    cli("search", "served", "-s", "s")
    cli("sql", "select count(*) from events", "-s", "s")
    if not with_reserve:
        (disk.inside / "home/world/reserve").unlink()
    for arguments, expected in [
        (["peek", doc_id, "--lines", "7"], "line 6 served"),
        (["search", "19999", "-s", "s"], "line 19999 served"),
        (["search", "e 42 ", "-s", "s", "--method", "literal"], "line 42 served"),
        (["sql", "select max(line) + 7 from events", "-s", "s"], "007"),
        (["sessions"], "active"),
        (["status"], "on disk"),
        (["runs"], ""),
    ]:
        disk.fill()
        assert expected in cli(*arguments).stdout


@pytest.mark.slow
def test_a_store_from_before_the_reserve_gives_up_an_index_to_be_upgraded(disk, cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "world.db")) as older:
        older.executescript(f"PRAGMA journal_mode=WAL; {''.join(MIGRATIONS[:7])} PRAGMA user_version=7;")
    (store := disk.inside / "home" / "world").mkdir(parents=True)
    shutil.copy(tmp_path / "world.db", store)
    (store / "indexes" / "s1").mkdir(parents=True)
    disk.fill()
    assert "Free a few megabytes" in cli("sessions", status=1).stderr
    disk.fill(leaving=2**20)
    (store / "indexes" / "s1").mkdir()
    fill(store / "indexes" / "s1" / "terms")
    assert "no sessions" in cli("sessions").stderr


def test_deleting_works_with_no_space_left_however_much_there_is_to_delete(disk, cli, tmp_path):
    cli("load", "app.log", "-s", "kept")
    cli("load", small_files(tmp_path / "many", 200), "-s", "large")
    disk.fill()
    cli("delete", "large")
    assert disk.free > 7 * 2**20
    assert "line 5 served" in cli("search", "e 5 ", "-s", "kept", "--method", "literal").stdout
    disk.fill()
    cli("delete", "kept")
    assert disk.free > len(LOG)


def test_with_even_the_reserve_gone_a_deletion_makes_room_from_its_own_text(disk, cli):
    cli("load", "app.log", "-s", "kept")
    cli("load", "-", "-s", "gone", input=LOG.upper().encode())
    (disk.inside / "home/world/reserve").unlink()
    disk.fill()
    cli("delete", "gone")
    assert "line 5 served" in cli("search", "e 5 ", "-s", "kept", "--method", "literal").stdout


def test_a_load_that_fills_the_disk_can_be_deleted_or_finished(disk, cli, tmp_path):
    cli("load", "app.log", "-s", "s")
    (tmp_path / "app.log").write_text(LOG * 5)
    disk.fill(leaving=2**20)
    for source in ("app.log", small_files(tmp_path / "many", 60)):
        assert "disk is full" in cli("load", source, "-s", "s", status=1).stderr
        assert disk.free > 2**20 - 8192
    (disk.inside / "filler").unlink()
    assert "100,000 lines" in cli("load", "app.log", "-s", "s").stdout
    disk.fill()
    cli("delete", "s")


def test_gc_on_a_full_disk_frees_the_indexes_and_then_what_it_is_told_to(disk, cli):
    cli("capture", input=LOG.upper().encode())
    cli("load", "app.log", "-s", "s")
    cli("search", "served", "-s", "s")
    disk.fill()
    assert "Removed 1 cache, 0 sessions and 0 captures" in cli("gc").stdout
    disk.fill()
    assert "1 capture" in cli("gc", "--max-mb", "0").stdout
    assert disk.free > len(LOG)


@pytest.mark.parametrize(("leaving", "copies"), [(0, 1), (200_000, 3), (2**20, 60)])
def test_capture_passes_on_what_it_cannot_store(disk, cli, leaving, copies):
    cli("capture", input=b"first")
    disk.fill(leaving)
    command = ["--", sys.executable, "-S", "-c", f"print(open('app.log').read() * {copies}); raise SystemExit(3)"]
    done = cli("capture", *command, status=3)
    assert done.stdout == LOG * copies + "\n" and "disk is full" in done.stderr
    assert disk.free > leaving - 100_000
    said = json.loads(cli("capture", "--json", *command, status=3).stdout)
    assert said == {"doc_id": None, "session_id": None, "exit_code": 3, "digest": done.stdout}
    assert cli("capture", input=LOG.encode() * copies).stdout == LOG * copies


def test_capture_runs_the_command_when_not_even_a_store_can_be_made(disk, cli):
    disk.fill()
    assert cli("capture", "echo said; exit 4", status=4).stdout == "said\n"
    cli("capture", "no-such-program", status=127)
