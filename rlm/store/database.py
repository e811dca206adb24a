"""Opens the store, migrates it, and runs short transactions on it."""

import errno
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from rlm.config.home import make_private
from rlm.errors import DiskFull, StoreError
from rlm.store import files, reserve
from rlm.store.leases import Leases
from rlm.store.migrations import MIGRATIONS

_WAL_BYTES = 16 * 2**20
_CHECKPOINT_TRIES = 20
# SQLite's shared memory for the log, which is a file.
_OPENING_BYTES = 64 * 1024
_TOP_UP_SECONDS = 5
_EVERYTHING = 2**31 - 1
_FIRST_STEP = 1024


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
        self._alone = self._borrowed = False
        self._making_room = 0
        self._top_up_at = 0.0
        with self.explaining():
            make_private(self.folder)
        self._open()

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
        """Runs the block in a transaction.

        Takes the write lock at once, as a read lock cannot wait to be upgraded. An inner one joins the outer.
        """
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
            if time.monotonic() > self._top_up_at:
                self._top_up()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns a fault of the disk or the database into a StoreError."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def scrub(self) -> None:
        """Gives free pages back, and empties the log, which holds old copies of them."""

        def step(most: int) -> bool:
            self._empty_log(f"PRAGMA incremental_vacuum({most});")
            return most < _EVERYTHING and bool(self.row("PRAGMA freelist_count")[0])

        self.in_steps(step)

    @contextmanager
    def making_room(self) -> Iterator[None]:
        """Lets a deletion use the reserve.

        If the disk turns out to be full, the reserve is spent on it, and made again afterwards. If the disk turns out
        to be full, the reserve is spent on it, and made again afterwards.
        """
        self._making_room += 1
        try:
            yield
        finally:
            self._making_room -= 1
            with suppress(StoreError):
                self._top_up(eagerly=self._borrowed)

    def in_steps(self, step: Callable[[int], bool]) -> None:
        """Calls `step` while it says that work is left, with how much it may do: less each time the disk fills."""
        most = _EVERYTHING
        while True:
            try:
                if not step(most):
                    return
            except DiskFull:
                if most == 1 or not self._making_room:
                    raise
                most = min(most // 2, _FIRST_STEP)
                self._borrowed |= reserve.release(self.folder)
            # The log is written from its start again once its pages are in the database.
            with suppress(DiskFull):
                self._empty_log("")

    def require_room(self, size: int) -> None:
        """Raises unless the disk has room for a large write.

        Pages that fit in the log but not in the database too would stay in the way.
        """
        with self.explaining():
            if reserve.free_bytes(self.folder) < 2 * size + files.tree_bytes(self.path("world.db-wal")):
                self._empty_log("")
                if reserve.free_bytes(self.folder) < 2 * size:
                    raise OSError(errno.ENOSPC, "no room")

    def bound_log(self) -> None:
        """Empties the write-ahead log if it has grown too large, as after large writes.

        While other processes keep writing, SQLite never gets to start its log afresh.
        """
        with self.explaining():
            if os.path.getsize(self.path("world.db-wal")) > _WAL_BYTES:
                self._empty_log("")
        self._top_up()

    def _top_up(self, *, eagerly: bool = False) -> None:
        if not self._making_room:
            self._top_up_at = time.monotonic() + _TOP_UP_SECONDS
            size = self.row("PRAGMA page_count")[0] * self.row("PRAGMA page_size")[0]
            reserve.top_up(self.folder, size, eagerly=eagerly)

    def _empty_log(self, first: str) -> None:
        """Checkpoints and truncates the write-ahead log. Gives up if others stay in the way."""
        connection, in_use = self._connection()
        with self.explaining(), in_use:
            connection.executescript(f"{first} PRAGMA busy_timeout=250;")
            try:
                # Another process's checkpoint makes this one fail at once.
                for _ in range(_CHECKPOINT_TRIES):
                    if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                        break
                    time.sleep(0.02)
            finally:
                connection.execute(f"PRAGMA busy_timeout={int(self._busy_timeout * 1000)}")

    def close(self) -> None:
        self._disconnect()
        self.leases.close()
        if self._borrowed:
            reserve.top_up(self.folder, files.tree_bytes(self.path("world.db")), eagerly=True)

    def _disconnect(self) -> None:
        while self._connections:
            connection, in_use = self._connections.popitem()[1]
            with in_use:
                connection.close()

    def _open(self) -> None:
        """Opens and migrates the database.

        On a full disk it spends the reserve, and after that does without shared memory, which locks others out.
        """
        while True:
            try:
                with self.explaining():
                    return self._migrate()
            except DiskFull as error:
                self._disconnect()
                if reserve.release(self.folder, _OPENING_BYTES):
                    self._borrowed = True
                elif not self._alone:
                    self._alone = True
                elif not self._drop_an_index():
                    raise DiskFull(
                        f"Cannot use the store at {self.folder}: the disk is full, and the store has yet to be made or "
                        "upgraded. Free a few megabytes, or move RLM_HOME."
                    ) from error

    def _drop_an_index(self) -> bool:
        """Removes one search index to free space.

        A store from before there was a reserve needs room for its migration. Returns whether that made any.
        """
        for folder in files.entries(self.path("indexes")):
            files.remove_tree(folder.path)
            if not os.path.exists(folder.path):
                self._alone = False
                return True
        return False

    def _connection(self) -> "tuple[sqlite3.Connection, threading.RLock]":
        """This thread's connection, and a lock that keeps `close` off it: cancelled work can outlive its caller."""
        thread = 0 if self._alone else threading.get_ident()
        entry = self._connections.get(thread)
        if entry is None:
            connection = sqlite3.connect(
                self.path("world.db"), timeout=self._busy_timeout, isolation_level=None, check_same_thread=False
            )
            try:
                if self._alone:
                    connection.execute("PRAGMA locking_mode=EXCLUSIVE")
                connection.executescript(
                    "PRAGMA foreign_keys=ON; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; "
                    f"PRAGMA cache_size=-16384; PRAGMA journal_size_limit={_WAL_BYTES};"
                )
            except sqlite3.Error:
                connection.close()
                raise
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
        """Switches the database to WAL mode.

        SQLite does not wait for the lock that this change needs, so processes that start together must.
        """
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
        exact = getattr(error, "sqlite_errorcode", 0)
        code = exact & 0xFF
        full = code == sqlite3.SQLITE_FULL or exact == sqlite3.SQLITE_IOERR_SHMSIZE
        if full := full or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "the disk is full. Free some space (rlm gc and rlm delete work on a full disk), or move RLM_HOME"
        elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            remedy = f"it is damaged ({error}). Restore it from a backup, or move the folder away to start afresh"
        elif code == sqlite3.SQLITE_BUSY:
            remedy = "another process keeps it locked. Stop that process and try again"
        else:
            cause = getattr(error, "strerror", None) or error
            remedy = f"{cause}. Check that the folder is writable and its disk is not full, or move RLM_HOME"
        # SQLite does not say when it was a quota that a write ran into.
        kind = DiskFull if full or exact == sqlite3.SQLITE_IOERR_WRITE else StoreError
        return kind(f"Cannot use the store at {self.folder}: {remedy}.")


def _statements(script: str) -> Iterator[str]:
    """Splits an SQL script into statements. executescript would commit, and a migration must be all or nothing."""
    pending = ""
    for line in script.splitlines(keepends=True):
        pending += line
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
