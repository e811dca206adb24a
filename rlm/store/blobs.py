"""Writes UTF-8 text once under its SHA-256: small blobs in the database, large ones in files that versions share."""

import codecs
import hashlib
import itertools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from rlm.errors import StoreError
from rlm.store import files, leases, text_files
from rlm.store.database import Store

CHECKPOINT_BYTES = 64 * 1024
"""The distance between checkpoints, and so the largest blob that needs none and lives in the database."""

_BLOCK = 2**20
_TAIL_BYTES = 256
# The most that is appended to a stored file in one transaction.
_APPEND_BYTES = 8 * 2**20


class Checkpoint(NamedTuple):
    char: int
    byte: int
    line: int


class Written(NamedTuple):
    """Where a large text is until it is committed: in a new file, or in a stored file on which it has a lease."""

    head: str
    tail: bytes
    checkpoints: list[Checkpoint]
    new_file: str = ""
    stored_file: int = 0
    lease: str = ""


class Staged(NamedTuple):
    """Text that is hashed, measured and safely on disk, but that no row refers to yet."""

    hash: str
    size: int
    chars: int
    lines: int
    body: bytes = b""
    written: Written | None = None

    def discard(self) -> None:
        if self.written and self.written.new_file:
            files.remove(self.written.new_file)
        elif self.written:
            leases.release(self.written.lease)


def count_chars(data: bytes) -> int:
    return len(data) if data.isascii() else len(data.decode())


def char_start(data: bytes, at: int) -> int:
    """The start of the character that holds this byte."""
    while at < len(data) and data[at] & 0xC0 == 0x80:
        at -= 1
    return at


def stage(store: Store, blocks: Iterable[bytes]) -> Staged:
    """Consumes blocks of valid UTF-8, each cut between characters, outside any transaction."""
    blocks = iter(blocks)
    head = b""
    for block in blocks:
        head += block
        if len(head) > CHECKPOINT_BYTES:
            return _stage_file(store, text_files.head_hash(head), itertools.chain([head], blocks))
    lines = head.count(b"\n") + (head[-1:] not in (b"", b"\n"))
    return Staged(hashlib.sha256(head).hexdigest(), len(head), count_chars(head), lines, head)


def scratch_file(store: Store) -> str:
    """A new path on the store's own disk, for a file or a folder. What is there when the process ends is swept up."""
    with store.explaining():
        return store.leases.scratch_path()


def mended(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Any bytes as blocks that can be staged."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for block in blocks:
        yield block if block.isascii() and not decoder.getstate()[0] else decoder.decode(block).encode()
    yield decoder.decode(b"", final=True).encode()


def file_blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from mended(iter(lambda: file.read(_BLOCK), b""))


class _Measure:
    """Hashes and counts a text as it passes."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.checkpoints: list[Checkpoint] = []
        self.chars = self.size = self.breaks = 0
        self.tail = b""

    def all_but_tail(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        held = b""
        for block in blocks:
            self._count(block)
            if len(block) < _TAIL_BYTES:
                held += block
            else:
                yield held
                held = block
        cut = char_start(held, len(held) - _TAIL_BYTES)
        self.tail = held[cut:]
        yield held[:cut]

    def _count(self, block: bytes) -> None:
        self.digest.update(block)
        for piece in _pieces(block):
            if not self.checkpoints or self.size + len(piece) - self.checkpoints[-1].byte > CHECKPOINT_BYTES:
                self.checkpoints.append(Checkpoint(self.chars, self.size, self.breaks + 1))
            self.chars += count_chars(piece)
            self.size += len(piece)
            self.breaks += piece.count(b"\n")


def _stage_file(store: Store, head: str, blocks: Iterator[bytes]) -> Staged:
    measure = _Measure()
    try:
        with store.explaining(), closing(text_files.Continuation(store, head)) as continuation:
            settled = measure.all_but_tail(blocks)
            if continuation.possible:
                runs = _joined(settled)
                differing = next((run for run in runs if not continuation.take(run)), None)
                if differing is None:
                    stored_file, lease = continuation.settle()
                    return _staged(measure, Written(head, measure.tail, measure.checkpoints, "", stored_file, lease))
                settled = itertools.chain(continuation.taken(), [differing], runs)
            path = _write_new(store, settled, measure)
    except BaseException:
        # Gives back the space of what was appended.
        with suppress(StoreError):
            text_files.trim(store)
        raise
    return _staged(measure, Written(head, measure.tail, measure.checkpoints, path))


def _write_new(store: Store, settled: Iterable[bytes], measure: _Measure) -> str:
    path = scratch_file(store)
    try:
        with open(path, "xb") as file:
            file.writelines(settled)
            file.write(measure.tail)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        with suppress(OSError):
            os.unlink(path)
        raise
    return path


def _staged(measure: _Measure, written: Written) -> Staged:
    lines = measure.breaks + (not measure.tail.endswith(b"\n"))
    return Staged(measure.digest.hexdigest(), measure.size, measure.chars, lines, b"", written)


def _joined(blocks: Iterable[bytes]) -> Iterator[bytes]:
    run: list[bytes] = []
    size = 0
    for block in blocks:
        run.append(block)
        size += len(block)
        if size >= _APPEND_BYTES:
            yield b"".join(run)
            run, size = [], 0
    yield b"".join(run)


def _pieces(block: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(block):
        end = char_start(block, start + CHECKPOINT_BYTES)
        yield block[start:end]
        start = end


def commit(store: Store, connection: sqlite3.Connection, texts: Sequence[Staged]) -> dict[str, int]:
    """Gives staged texts their rows, inside the caller's transaction, and returns their ids by hash."""
    distinct = {staged.hash: staged for staged in texts}
    known = "SELECT hash, blobs.id FROM json_each(?) j CROSS JOIN blobs ON hash = j.value"
    ids: dict[str, int] = dict(connection.execute(known, (json.dumps(list(distinct)),)))
    new = list(
        enumerate((staged for staged in distinct.values() if staged.hash not in ids), next_id(connection, "blobs"))
    )
    connection.executemany("INSERT INTO blobs VALUES (?, ?, ?, ?, ?)", [(blob, *staged[:4]) for blob, staged in new])
    connection.executemany(
        "INSERT INTO bodies (blob, body) VALUES (?, ?)", [(blob, text.body) for blob, text in new if not text.written]
    )
    ids |= {staged.hash: blob for blob, staged in new}
    for staged in distinct.values():
        if staged.written and not _is_stored(store, ids[staged.hash], staged.written):
            _record(store, connection, ids[staged.hash], staged, staged.written)
    return ids


def _is_stored(store: Store, blob: int, written: Written) -> bool:
    """Whether a blob's text is in its file.

    False also if its file was lost or damaged, which loading the text again thus mends.
    """
    found = text_files.extent(store, blob)
    if found is None:
        return False
    text = found[1]
    try:
        if written.stored_file:
            return bool(text.read(text.size - 1, text.size))
        with open(written.new_file, "rb") as file:
            return all(text.read(at, at + _BLOCK) == file.read(_BLOCK) for at in range(0, text.size, _BLOCK))
    except OSError:
        return False


def _record(store: Store, connection: sqlite3.Connection, blob: int, staged: Staged, written: Written) -> None:
    settled = staged.size - len(written.tail)
    file_id = written.stored_file or text_files.adopt(
        store, connection, written.new_file, staged.hash, written.head, settled
    )
    connection.execute("REPLACE INTO extents VALUES (?, ?, ?, ?)", (blob, file_id, settled, written.tail.decode()))
    last = store.row("SELECT byte FROM checkpoints WHERE file = ? ORDER BY char DESC LIMIT 1", (file_id,)) or (-1,)
    points = ((file_id, *point) for point in written.checkpoints if last[0] < point.byte <= settled)
    connection.executemany("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", points)
    if written.stored_file:
        text_files.end_with_tail(store, file_id)


def share_body(connection: sqlite3.Connection, earlier: int, blob: int, body: bytes) -> None:
    """Stores two versions of a small text as one body.

    If a small text continues an earlier one, only the longer keeps a body.
    """
    whole = "SELECT body FROM bodies WHERE blob = ? AND base IS NULL"
    row = connection.execute(whole, (earlier,)).fetchone()
    if row and row[0] and body.startswith(row[0]) and connection.execute(whole, (blob,)).fetchone():
        connection.execute("UPDATE bodies SET base = ?1, body = x'' WHERE blob = ?2 OR base = ?2", (blob, earlier))


def next_id(connection: sqlite3.Connection, table: str) -> int:
    """The first id that the table has never used, so that many rows can be numbered and inserted at once."""
    return int(connection.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()[0]) + 1
