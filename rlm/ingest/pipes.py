"""Reads a pipe in such a way that a load can be stopped while the other end is silent."""

import errno
import os
import select
import sys
import time
from collections.abc import Callable
from typing import BinaryIO

_POLL_SECONDS = 0.2
_EAGER_SECONDS = 0.002
_PEEK_SECONDS = 0.01


def open_pipe(path: str, flags: int) -> int:
    """Opens a pipe without waiting for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def is_broken(error: BaseException) -> bool:
    """Whether a write failed because the reader has gone, which Windows reports as an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def is_ready(descriptor: int, seconds: float) -> bool:
    """Waits at most this long for data, or for the end of it."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        # There, select takes only sockets.
        handle, began = msvcrt.get_osfhandle(descriptor), time.perf_counter()
        try:
            while not _winapi.PeekNamedPipe(handle)[0]:
                if (waited := time.perf_counter() - began) >= seconds:
                    return False
                # A pipe holds only 4 KB, so a pause after each read would hold a fast writer back.
                time.sleep(0 if waited < _EAGER_SECONDS else min(waited, _PEEK_SECONDS))
        except OSError:
            pass  # It has ended, or is a file.
        return True
    else:
        return bool(select.select([descriptor], [], [], seconds)[0])


def pipe_reader(pipe: BinaryIO, waiting: Callable[[], None]) -> Callable[[int], bytes]:
    """A `read` that fills its size, and calls `waiting` while it waits. That may raise."""
    try:
        descriptor = pipe.fileno()
        is_ready(descriptor, 0)
    except (OSError, ValueError):
        # It is in memory.
        return pipe.read
    ended = False

    def read(size: int) -> bytes:
        nonlocal ended
        data = bytearray()
        while len(data) < size and not ended:
            waiting()
            if is_ready(descriptor, _POLL_SECONDS):
                block = os.read(descriptor, size - len(data))
                data += block
                ended = not block
        return bytes(data)

    return read
