"""Holds a command's output until it is stored, so that all of it can still be passed on if it cannot be."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator

from rlm.store import blobs, files
from rlm.store.database import Store

_MEMORY_BYTES = 16 * 2**20
_BLOCK = 2**20


class Held:
    """Buffers a command's output. The output lies, in this order, in a scratch file, in memory, and in the pipe."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._unread = blocks
        self._memory: deque[bytes] = deque()
        self._path: str | None = None
        self.begun = False

    def read_all(self, store: Store) -> None:
        """Reads the rest of the output into memory or the scratch file.

        Raises StoreError, and loses nothing, if the disk fills.
        """
        size = 0
        self.begun = True
        for block in self._unread:
            self._memory.append(block)
            size += len(block)
            if size > _MEMORY_BYTES:
                self._move_to_disk(store)
                size = 0

    def blocks(self) -> Iterator[bytes]:
        if self._path:
            with open(self._path, "rb") as file:
                yield from iter(lambda: file.read(_BLOCK), b"")
        yield from self._memory
        yield from self._unread

    def close(self) -> None:
        if self._path:
            files.remove_tree(self._path)

    def _move_to_disk(self, store: Store) -> None:
        path = self._path or blobs.scratch_file(store)
        with store.explaining(), open(path, "ab", buffering=0) as file:
            self._path = path
            while self._memory:
                written = file.write(self._memory[0])
                if rest := self._memory.popleft()[written:]:
                    self._memory.appendleft(rest)


def pass_on(blocks: Iterable[bytes]) -> None:
    sys.stdout.flush()
    for block in blocks:
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()
