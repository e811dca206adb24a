"""Reads every table of a SQLite database, and changes nothing in it or beside it."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from rlm.ingest.formats.databases import TEXT, cell, write_table
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip
from rlm.store.files import sqlite_journals

_ROWS_AT_ONCE = 1000
_MOST_BLOB_BYTES = 64
_HEADER_BYTES, _WAL_HEADER_BYTES = 100, 32
_QUIET_SECONDS = 600
_MOST_COPIES = 10
_TABLES = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"


def read(path: str, output: Output, encoding: str | None) -> None:
    """Takes no lock, as that would write beside the file, so it checks that no writer has torn what it read."""
    if not sqlite_journals(path) and abs(time.time() - os.path.getmtime(path)) > _QUIET_SECONDS:
        before = _version(path)
        try:
            return _read_database(Path(path).absolute().as_uri() + "?immutable=1", output)
        finally:
            if _version(path) != before:
                raise Skip("unreadable", "it was written to while it was being read; load it again")
    # The latest changes may be in a journal, and reading them takes write access.
    for _ in range(_MOST_COPIES):
        with tempfile.TemporaryDirectory(dir=output.folder) as folder:
            if _copy_whole(path, copy := Path(folder, "copy").absolute()):
                return _read_database(copy.as_uri(), output)
    raise Skip("unreadable", "it is written to too often to be copied whole; load a copy from sqlite3's .backup")


def _copy_whole(path: str, copy: Path) -> bool:
    """Copies a database with its journals. False if the copy may be of no one moment."""
    before = _version(path)
    shutil.copyfile(path, copy)
    for journal in sqlite_journals(path):
        # A journal goes when its changes are in the file.
        with suppress(FileNotFoundError):
            shutil.copyfile(journal, f"{copy}-{journal.rpartition('-')[2]}")
    return _version(path) == before


def _version(path: str) -> tuple[bytes, int]:
    """What stays the same while a copy is safe.

    Until a write-ahead log starts again under a new header, it holds every page that is written to the file.
    """
    with suppress(FileNotFoundError), open(os.path.realpath(path) + "-wal", "rb") as log:
        if header := log.read(_WAL_HEADER_BYTES):
            return header, 0
    with open(path, "rb") as file:
        return file.read(_HEADER_BYTES), os.fstat(file.fileno()).st_mtime_ns


def _read_database(address: str, output: Output) -> None:
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("PRAGMA trusted_schema = OFF")
            _read_tables(connection, output)
    except sqlite3.DatabaseError as error:
        raise Skip("unreadable", f"a damaged or encrypted SQLite database ({ascii(str(error))[1:-1][:80]})") from error


def _read_tables(connection: sqlite3.Connection, output: Output) -> None:
    listed = connection.execute(_TABLES).fetchall()
    # The tables in which a full-text index keeps its blocks. Before SQLite 3.37 the pragma lists none.
    shadows = {row[1] for row in connection.execute("PRAGMA table_list") if row[2] == "shadow"}
    if views := [name for name, kind in listed if kind == "view"]:
        output.warn(f"its views were not read, only the tables under them: {', '.join(views[:10])}")
    for name in (name for name, kind in listed if kind == "table" and name not in shadows):
        try:
            columns = _columns(connection, name)
        except sqlite3.OperationalError as error:
            output.gap(f'table "{name}" cannot be read: {error}')
            continue
        write_table(output, name, columns, _rows(connection, name, output))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _columns(connection: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    """Each column's name and type. SQLite holds any value in any column, so the values tell the type."""
    names = [each[0] for each in connection.execute(f"SELECT * FROM {_quoted(table)} LIMIT 0").description]
    kinds = ", ".join(f"group_concat(DISTINCT typeof({_quoted(name)}))" for name in names)
    found = connection.execute(f"SELECT {kinds} FROM {_quoted(table)}").fetchone()
    return [(name, _type(set((held or "null").split(",")) - {"null"})) for name, held in zip(names, found, strict=True)]


def _type(kinds: set[str]) -> str:
    if kinds == {"integer"}:
        return "BIGINT"
    return "VARCHAR" if "blob" in kinds else TEXT if kinds == {"text"} else ""


def _rows(connection: sqlite3.Connection, table: str, output: Output) -> Iterator[str]:
    long_blobs = 0

    def written(value: object) -> str:
        nonlocal long_blobs
        if isinstance(value, bytes):
            if len(value) <= _MOST_BLOB_BYTES:
                return cell(value.hex())
            long_blobs += 1
            return f"[{len(value)} bytes]"
        return cell(value) if isinstance(value, str) else "" if value is None else repr(value)

    cursor = connection.execute(f"SELECT * FROM {_quoted(table)}")
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        yield "".join(",".join(map(written, row)) + "\n" for row in rows)
    if long_blobs:
        output.warn(f'table "{table}" has {long_blobs:,} long binary values, of which only the sizes were kept')
