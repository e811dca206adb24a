"""Opens the store, migrates it, and runs short transactions on it."""

import errno
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rlm.config.home import make_private
from rlm.errors import StoreError
from rlm.store.leases import Leases
from rlm.store.migrations import MIGRATIONS

_WAL_BYTES = 16 * 2**20
_CHECKPOINT_TRIES = 20


def new_id(prefix: str) -> str:
    return prefix + os.urandom(7).hex()


def valid_text(text: str) -> str:
    """Replaces lone surrogates, which neither UTF-8 nor SQLite can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Store:
    """One folder of stored state. Any thread may use it: each gets its own connection."""

    def __init__(self, folder: "str | os.PathLike[str]", *, busy_timeout: float = 60.0) -> None:
        self.folder = os.fspath(folder)
        self.leases = Leases(self.folder)
        self._busy_timeout = busy_timeout
        self._connections: dict[int, tuple[sqlite3.Connection, threading.RLock]] = {}
        with self.explaining():
            make_private(self.folder)
            self._migrate()

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            connection, in_use = self._connection()
            with in_use:
                return connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def row(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Takes the write lock at once, as a read lock cannot wait to be upgraded. An inner one joins the outer."""
        with self.explaining():
            connection, in_use = self._connection()
            with in_use:
                if connection.in_transaction:
                    yield connection
                    return
                connection.execute("BEGIN IMMEDIATE")
                try:
                    yield connection
                    connection.execute("COMMIT")
                finally:
                    connection.rollback()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns a fault of the disk or the database into a StoreError."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def scrub(self) -> None:
        """Gives free pages back, and empties the log, which holds old copies of them."""
        self._empty_log("PRAGMA incremental_vacuum;")

    def bound_log(self) -> None:
        """For after large writes. While other processes keep writing, SQLite never gets to start its log afresh."""
        with self.explaining():
            if os.path.getsize(self.path("world.db-wal")) > _WAL_BYTES:
                self._empty_log("")

    def _empty_log(self, first: str) -> None:
        """Gives up if others stay in the way."""
        connection, in_use = self._connection()
        with self.explaining(), in_use:
            connection.executescript(f"{first} PRAGMA busy_timeout=250;")
            # Another process's checkpoint makes this one fail at once.
            for _ in range(_CHECKPOINT_TRIES):
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    break
                time.sleep(0.02)
            connection.execute(f"PRAGMA busy_timeout={int(self._busy_timeout * 1000)}")

    def close(self) -> None:
        while self._connections:
            connection, in_use = self._connections.popitem()[1]
            with in_use:
                connection.close()
        self.leases.close()

    def _connection(self) -> "tuple[sqlite3.Connection, threading.RLock]":
        """This thread's connection, and a lock that keeps `close` off it: cancelled work can outlive its caller."""
        thread = threading.get_ident()
        entry = self._connections.get(thread)
        if entry is None:
            connection = sqlite3.connect(
                self.path("world.db"), timeout=self._busy_timeout, isolation_level=None, check_same_thread=False
            )
            connection.executescript(
                "PRAGMA foreign_keys=ON; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA cache_size=-16384; "
                f"PRAGMA journal_size_limit={_WAL_BYTES};"
            )
            entry = self._connections[thread] = connection, threading.RLock()
        return entry

    def _migrate(self) -> None:
        if self._version() == len(MIGRATIONS):
            return
        self._enter_wal()
        with self.transaction() as connection:
            for script in MIGRATIONS[self._version() :]:
                for statement in _statements(script):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version={len(MIGRATIONS)}")

    def _enter_wal(self) -> None:
        """SQLite does not wait for the lock that this change needs, so processes that start together must."""
        deadline = time.monotonic() + self._busy_timeout
        while True:
            try:
                self._connection()[0].executescript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL;")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        version: int = self.row("PRAGMA user_version")[0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The store at {self.folder} was written by a newer rlm (format {version}; this one reads up to "
                f"{len(MIGRATIONS)}). Upgrade rlm, or set RLM_HOME to another folder."
            )
        return version

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "the disk is full. Free some space (rlm delete removes a session), or move RLM_HOME"
        elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            remedy = f"it is damaged ({error}). Restore it from a backup, or move the folder away to start afresh"
        elif code == sqlite3.SQLITE_BUSY:
            remedy = "another process keeps it locked. Stop that process and try again"
        else:
            cause = getattr(error, "strerror", None) or error
            remedy = f"{cause}. Check that the folder is writable and its disk is not full, or move RLM_HOME"
        return StoreError(f"Cannot use the store at {self.folder}: {remedy}.")


def _statements(script: str) -> Iterator[str]:
    """executescript would commit, and a migration must be all or nothing."""
    pending = ""
    for line in script.splitlines(keepends=True):
        pending += line
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
