"""Lets a host function stop the cell's clock for a part of its work."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class CellClock:
    """Counts the seconds that are charged to a cell. Any thread may pause it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0
        self._counted = 0.0
        self._since = time.monotonic()

    def now(self, pauses: int = 0) -> float:
        with self._lock:
            before, self._since = self._since, time.monotonic()
            if not self._pauses:
                self._counted += self._since - before
            self._pauses += pauses
            return self._counted


current: ContextVar[CellClock | None] = ContextVar("cell_clock", default=None)


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Pauses the cell's clock.

    For work that is done once and kept, such as building a table, so that no cell can loop on it.
    """
    clock = current.get() or CellClock()
    clock.now(pauses=1)
    try:
        yield
    finally:
        clock.now(pauses=-1)
