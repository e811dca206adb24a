"""Bounds a worker process from within: its memory, the files that it writes, and its life to that of its parent."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

MOST_MEMORY_BYTES = 4 * 2**30

_POLL_SECONDS = 0.05


class Limits(NamedTuple):
    """What one call may use."""

    memory_bytes: int = MOST_MEMORY_BYTES
    """Beyond what the process holds when the call begins."""
    file_bytes: int | None = None
    """The size at which writing to any one file fails."""


class Guard:
    """Limits this process's resources, and ends it with its parent.

    `parent` is the parent's process id on Windows, and elsewhere a pipe whose other end only the parent has.
    """

    def __init__(self, parent: int) -> None:
        self._most_resident = float("inf")
        self._given: dict[int, tuple[int, int]] = {}
        if sys.platform == "linux":
            import fcntl
            import resource
            import signal

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            # The kernel kills this process when the pipe closes, even while a parser in C holds the GIL.
            fcntl.fcntl(parent, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(parent, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(parent, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
            with suppress(BlockingIOError):
                os.read(parent, 1)
                os._exit(1)
        else:
            threading.Thread(target=self._watch, args=[parent], daemon=True).start()

    def impose(self, limits: Limits) -> None:
        if sys.platform != "win32":
            import resource

            self._lower(resource.RLIMIT_FSIZE, limits.file_bytes)
            if sys.platform == "linux":
                with suppress(FileNotFoundError), open("/proc/self/statm") as pages:
                    held = int(pages.read().split()[5]) * resource.getpagesize()
                    self._lower(resource.RLIMIT_DATA, held + limits.memory_bytes)
            else:
                # macOS enforces no limit on memory, so the watching thread does.
                self._most_resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + limits.memory_bytes

    def _lower(self, kind: int, most: int | None) -> None:
        """Sets a soft resource limit, never above the one that the process was started with."""
        if sys.platform != "win32":
            import resource

            soft, hard = self._given.setdefault(kind, resource.getrlimit(kind))
            if most is not None and (soft == resource.RLIM_INFINITY or most < soft):
                soft = most
            resource.setrlimit(kind, (soft, hard))

    def _watch(self, parent: int) -> None:
        if sys.platform == "win32":
            import _winapi

            with suppress(OSError):
                _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
        else:
            import resource

            os.set_blocking(parent, False)
            while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss <= self._most_resident:
                with suppress(BlockingIOError):
                    os.read(parent, 1)
                    break
                time.sleep(_POLL_SECONDS)
        os._exit(1)
