import hashlib
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlm
from rlm.store import blobs, documents, sessions
from rlm.store.migrations import MIGRATIONS
from rlm.store.text import StoredText
from rlm.world.workspace import Workspace
from tests.systems import needs_posix

PIECES = st.lists(
    st.tuples(st.sampled_from(["a", "é", "語", "😀", "\n", "line\n", "\r"]), st.integers(1, 40_000)), max_size=8
)


def stored(store, text, block=50_000):
    staged = blobs.stage(store, (text[at : at + block].encode() for at in range(0, len(text), block)))
    (document,) = documents.add(store, sessions.create(store).id, [documents.Draft("text", staged)])
    return StoredText(store, document)


@given(PIECES, st.integers(1000, 200_000), st.data())
def test_any_range_and_line_reads_as_in_plain_python(world, pieces, block, data):
    text = "".join(piece * count for piece, count in pieces)
    reader = stored(world.store, text, block)
    lines = text.split("\n")
    assert reader.document.hash == hashlib.sha256(text.encode()).hexdigest()
    assert (reader.document.chars, reader.document.lines) == (len(text), len(lines) - (lines[-1] == ""))
    for _ in range(5):
        start, end = sorted(data.draw(st.integers(0, len(text) + 3)) for _ in range(2))
        assert reader.read(start, end) == text[start:end]
        assert reader.line_at(min(start, len(text))) == text.count("\n", 0, start) + 1
        line = data.draw(st.integers(1, len(lines) + 1))
        assert reader.line_start(line) == min(len(text), sum(map(len, lines[: line - 1])) + line - 1)


def test_equal_text_is_stored_once_and_leaves_with_its_last_holder(world, home):
    text = rlm.Text("x" * 100_000)
    for name in ("one", "two"):
        world.session(name).load(text)

    def files():
        return [path for path in (home / "world" / "blobs").rglob("*") if path.is_file()]

    assert len(files()) == 1
    world.delete("one")
    assert len(files()) == 1
    world.delete("two")
    assert files() == []


@needs_posix
def test_a_new_home_is_private(tmp_path):
    rlm.World(tmp_path / "new").close()
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_an_older_store_is_migrated_and_keeps_its_data(tmp_path):
    (tmp_path / "world").mkdir()
    with closing(sqlite3.connect(tmp_path / "world" / "world.db")) as older:
        older.executescript(
            f"""{MIGRATIONS[0]}
            INSERT INTO sessions (id, name, config, created_at, used_at) VALUES ('s1', 'old', '{{}}', 0, 0);
            INSERT INTO blobs VALUES (1, 'hash', 4, 4, 1);
            INSERT INTO bodies VALUES (1, CAST('kept' AS BLOB));
            INSERT INTO documents VALUES (1, 'd1', 's1', 'inline', NULL, 1, 1, NULL, '{{}}', 0);
            PRAGMA user_version=1;"""
        )
    with Workspace(tmp_path) as world:
        assert world.session("old").peek("d1").content == "kept"
        assert world.store.row("PRAGMA user_version") == (len(MIGRATIONS),)


def test_a_store_from_a_newer_version_is_refused_untouched(cli, home):
    rlm.World().close()
    with sqlite3.connect(home / "world" / "world.db") as connection:
        connection.execute("PRAGMA user_version=999")
    done = cli("sessions")
    assert done.returncode == 1
    assert "newer rlm" in done.stderr and "Upgrade" in done.stderr
    assert connection.execute("PRAGMA user_version").fetchone() == (999,)


def test_a_damaged_database_is_named(home):
    (home / "world").mkdir()
    (home / "world" / "world.db").write_bytes(b"not a database" * 100)
    with pytest.raises(rlm.RLMError, match="damaged"):
        rlm.World()


@needs_posix
def test_a_full_disk_stores_nothing(cli, home, tmp_path):
    (tmp_path / "big.log").write_text("a line\n" * 500_000)
    done = cli("load", "big.log", "--session", "s", file_bytes=2**20)
    assert done.returncode == 1
    assert "disk is full" in done.stderr
    assert os.listdir(home / "world" / "incoming") == []
    with Workspace() as world:
        assert world.sessions().sessions == []


def test_processes_that_start_together_share_one_session(home):
    code = "import sys, rlm.store.sessions as s; s.ensure(s.Store(sys.argv[1]), 'x', named=True)"
    processes = [subprocess.Popen([sys.executable, "-c", code, home / "world"]) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    with Workspace() as world:
        assert [session.name for session in world.sessions().sessions] == ["x"]
