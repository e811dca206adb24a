"""SQLite databases that another program is writing to."""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from rlm.ingest.formats import sqlite
from rlm.ingest.formats.extraction import extract
from rlm.ingest.skips import Skip
from rlm.world.load import loader
from tests.systems import needs_posix


@pytest.fixture
def live(tmp_path, monkeypatch):
    """An open database whose one row is only in its write-ahead log. Files count as settled at once."""
    monkeypatch.setattr(loader, "_SETTLED_NS", 0)
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); PRAGMA wal_checkpoint(TRUNCATE)")
        connection.execute("INSERT INTO t VALUES (1)")
        yield connection


def rows(text):
    return text.splitlines()[3:]


def extracted(path):
    extract(str(path), "sqlite", str(path.with_name("text")), None)
    return rows(path.with_name("text").read_text())


@pytest.mark.parametrize("linked", [False, pytest.param(True, marks=needs_posix)])
def test_a_change_that_is_only_in_the_log_makes_a_new_version(session, live, tmp_path, linked):
    path = tmp_path / ("link.db" if linked else "shop.db")
    if linked:
        path.symlink_to("shop.db")
    first = session.load(path).loaded[0].doc_id
    assert (rows(session.peek(first).content), session.peek(first).stale) == (["1"], False)
    live.execute("INSERT INTO t VALUES (2)")
    assert session.peek(first).stale
    assert rows(session.peek(session.load(path).loaded[0].doc_id).content) == ["1", "2"]


def test_a_log_in_an_archive_is_a_gap(session, live, tmp_path):
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        for name in ("shop.db", "shop.db-wal"):
            archive.write(tmp_path / name, name)
    (skip,) = session.load(tmp_path / "backup.zip").skipped
    assert (skip.kind, skip.source.rpartition("/")[2]) == ("unreadable", "shop.db-wal")


def test_a_checkpoint_between_the_copies_of_the_file_and_its_log_loses_no_row(live, tmp_path, monkeypatch):
    copy, writes = shutil.copyfile, ["PRAGMA wal_checkpoint(TRUNCATE)"]

    def racing(source, target):
        copy(source, target)
        if writes:
            live.execute(writes.pop())

    monkeypatch.setattr(shutil, "copyfile", racing)
    assert extracted(tmp_path / "shop.db") == ["1"]


def test_a_quiet_database_that_is_written_to_while_it_is_read_is_refused_and_then_copied(live, tmp_path, monkeypatch):
    live.execute("PRAGMA journal_mode = DELETE")
    os.utime(tmp_path / "shop.db", (0, 0))
    read = sqlite._read_tables
    monkeypatch.setattr(sqlite, "_read_tables", lambda *given: (read(*given), live.execute("INSERT INTO t VALUES (2)")))
    with pytest.raises(Skip, match="load it again"):
        extracted(tmp_path / "shop.db")
    assert extracted(tmp_path / "shop.db") == ["1", "2"]
