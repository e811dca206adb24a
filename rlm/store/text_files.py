"""Keeps large texts in files. Texts of which one continues another share a file, which is only ever appended to.

`files.size` is how much of a file is settled. After that comes the tail of its longest text, so that a command can be
shown the file as it is, or else what a killed load left there. Files are changed only inside a transaction.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rlm.store import files, leases
from rlm.store.database import Store
from rlm.store.extents import Extent

_HEAD_BYTES = 16 * 1024
_MOST_CANDIDATES = 4
_BLOCK = 2**20


class TextFile(NamedTuple):
    id: int
    name: str
    size: int


def path_of(store: Store, name: str) -> str:
    return store.path("blobs", name[:2], name)


def growing(file_id: int) -> str:
    """The subject of a lease that keeps a file from being cut back or removed."""
    return f"growing-{file_id}"


def shown(file_id: int) -> str:
    """The subject of a lease that keeps a file from being changed at all."""
    return f"shown-{file_id}"


def head_hash(start: bytes) -> str:
    """What a file is found by."""
    return hashlib.sha256(start[:_HEAD_BYTES]).hexdigest()


def extent(store: Store, blob: int) -> tuple[int, Extent] | None:
    """The id of a large text's file, and how to read the text."""
    row = store.row("SELECT file, name, e.size, tail FROM extents e JOIN files ON id = file WHERE blob = ?", (blob,))
    return (row[0], Extent(path_of(store, row[1]), row[2], row[3])) if row else None


class Continuation:
    """Follows a text through the stored files that begin as it does, and appends what comes after their end."""

    def __init__(self, store: Store, head: str) -> None:
        self._store = store
        self._matched = 0
        _hash_old_heads(store)
        sql = "SELECT id, name, size FROM files WHERE head = ? ORDER BY id DESC LIMIT ?"
        ids = [file_id for file_id, *_ in store.rows(sql, (head, _MOST_CANDIDATES))]
        self._leases = {file_id: store.leases.take(growing(file_id)) for file_id in ids}
        self._files: list[TextFile] = []
        if ids:
            with store.transaction():
                self._files = [TextFile(*row) for row in store.rows(sql, (head, _MOST_CANDIDATES)) if row[0] in ids]

    @property
    def possible(self) -> bool:
        return bool(self._files)

    def take(self, data: bytes) -> bool:
        """Whether a stored file now holds these bytes, after all that it took before."""
        end = self._matched + len(data)
        agreeing = [file for file in self._files if self._agrees(file, data)]
        holding = [file for file in agreeing if file.size >= end]
        if agreeing and not holding:
            holding = self._append(max(agreeing, key=lambda file: file.size), data)
        if holding:
            self._files, self._matched = holding, end
        return bool(holding)

    def taken(self) -> Iterator[bytes]:
        """The bytes taken so far, for a text that turns out to need a file of its own."""
        text = Extent(path_of(self._store, self._files[0].name), self._matched, "")
        return (text.read(at, at + _BLOCK) for at in range(0, self._matched, _BLOCK))

    def settle(self) -> tuple[int, str]:
        """The file that took the text, and a lease on it for the caller to release."""
        file_id = self._files[0].id
        return file_id, self._leases.pop(file_id)

    def close(self) -> None:
        while self._leases:
            leases.release(self._leases.popitem()[1])

    def _agrees(self, file: TextFile, data: bytes) -> bool:
        try:
            stored = Extent(path_of(self._store, file.name), file.size, "").read(
                self._matched, self._matched + len(data)
            )
        except OSError:
            return False
        return data.startswith(stored)

    def _append(self, file: TextFile, data: bytes) -> list[TextFile]:
        end = self._matched + len(data)
        with self._store.transaction() as connection:
            # Another load may have appended meanwhile.
            file = file._replace(size=self._store.row("SELECT size FROM files WHERE id = ?", (file.id,))[0])
            if not self._agrees(file, data) or shown(file.id) in self._store.leases.held():
                return []
            if file.size < end:
                _write_end(path_of(self._store, file.name), file.size, data[file.size - self._matched :])
                connection.execute("UPDATE files SET size = ? WHERE id = ?", (end, file.id))
        return [file._replace(size=max(file.size, end))]


def _hash_old_heads(store: Store) -> None:
    """Fills in the head hashes that files lack.

    A migration cannot read the files that were stored before heads were kept.
    """
    heads = []
    for file_id, name in store.rows("SELECT id, name FROM files WHERE head IS NULL"):
        start = b""
        with suppress(OSError), open(path_of(store, name), "rb") as file:
            start = file.read(_HEAD_BYTES)
        heads.append((head_hash(start), file_id))
    if heads:
        with store.transaction() as connection:
            connection.executemany("UPDATE files SET head = ? WHERE id = ?", heads)


def _write_end(path: str, at: int, data: bytes) -> None:
    with open(path, "r+b", buffering=0) as file:
        file.seek(at)
        try:
            # Unbuffered, a write may be short.
            while data:
                data = data[file.write(data) :]
        except OSError:
            file.truncate(at)
            raise
        file.truncate()
        os.fsync(file.fileno())


def adopt(store: Store, connection: sqlite3.Connection, path: str, digest: str, head: str, size: int) -> int:
    """Moves a new file into the store, and returns its id."""
    # Never a name that was used before, as a reader may still be looking for the text that had it.
    name = digest[:48] + os.urandom(8).hex()
    target = path_of(store, name)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    files.replace(path, target)
    return connection.execute("INSERT INTO files VALUES (NULL, ?, ?, ?)", (name, head, size)).lastrowid or 0


def end_with_tail(store: Store, file_id: int) -> None:
    """Makes a file hold just its longest text, unless a command is reading it. Inside a transaction."""
    row = store.row(
        "SELECT name, size, (SELECT tail FROM extents e WHERE file = id AND e.size = files.size ORDER BY blob DESC) "
        "FROM files WHERE id = ?",
        (file_id,),
    )
    if row and shown(file_id) not in store.leases.held():
        text = Extent(path_of(store, row[0]), row[1], row[2] or "")
        with suppress(FileNotFoundError):
            if os.path.getsize(text.path) >= text.size and not holds_exactly(text):
                _write_end(text.path, text.size, text.tail.encode())


def holds_exactly(text: Extent) -> bool:
    """Whether the text's file has the whole text and nothing more."""
    tail = text.tail.encode()
    with open(text.path, "rb") as file:
        file.seek(text.size)
        return os.fstat(file.fileno()).st_size == text.size + len(tail) and file.read() == tail


def trim(store: Store) -> list[str]:
    """Cuts files back to their longest text, and removes those with none. Returns those that could not be removed."""
    with store.transaction():
        # Before their rows, for which that makes room. A row whose file has gone is continued by no load.
        empty = [path_of(store, file.name) for file in _overlong(store) if not file.size]
        held = [path for path in empty if not files.remove(path)]
    shortened: list[int] = []

    def cut_back(most: int) -> bool:
        with store.transaction() as connection:
            overlong = _overlong(store)[:most]
            for file in overlong:
                if file.size:
                    connection.execute("UPDATE files SET size = ? WHERE id = ?", (file.size, file.id))
                    connection.execute("DELETE FROM checkpoints WHERE file = ? AND byte > ?", (file.id, file.size))
                    shortened.append(file.id)
                else:
                    connection.execute("DELETE FROM files WHERE id = ?", (file.id,))
        return len(overlong) == most

    store.in_steps(cut_back)
    # A file is shortened only once its row has been, for good.
    with store.transaction():
        for file_id in shortened:
            end_with_tail(store, file_id)
    return held


def _overlong(store: Store) -> list[TextFile]:
    """The files that hold more than their texts need, and that nobody has a lease on, each with the size it needs."""
    leased = store.leases.held()
    rows = store.rows(
        "SELECT id, name, (SELECT coalesce(max(size), 0) FROM extents WHERE file = id) AS needed FROM files "
        "WHERE needed != size"
    )
    found = map(TextFile._make, rows)
    return [file for file in found if not is_leased(file.id, leased)]


def is_leased(file_id: int, leased: set[str]) -> bool:
    return growing(file_id) in leased or shown(file_id) in leased
