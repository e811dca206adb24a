"""Winds a run down at the first Ctrl-C: no new call is sent, and those in flight, being paid for, may finish."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rlm.engine.reporter import Reporter
from rlm.runs.events import Warned

GRACE_SECONDS = 30
# For the last replies to be counted by whatever asked for them.
_DELIVERY_SECONDS = 0.1


class Interrupt:
    """The state of a Ctrl-C. It is shared by every run under one call to the API, of which an eval has many."""

    def __init__(self) -> None:
        self._work: asyncio.Task[Any] | None = None
        self._in_flight: Counter[Reporter] = Counter()

    @property
    def requested(self) -> bool:
        return self._work is not None

    async def hold(self) -> None:
        """Once the run is interrupted, keeps a new call waiting until it is cancelled with the rest."""
        if self.requested:
            await asyncio.Future()

    @contextmanager
    def in_flight(self, reporter: Reporter) -> Iterator[None]:
        self._in_flight[reporter] += 1
        try:
            yield
        finally:
            self._in_flight[reporter] -= 1
            if not self._in_flight[reporter]:
                del self._in_flight[reporter]
            if self.requested and not self._in_flight:
                self._cancel_in(_DELIVERY_SECONDS)

    def request(self, work: asyncio.Task[Any]) -> None:
        """Stops new calls, and cancels the work once no call is in flight or the time is up."""
        self._work = work
        self._cancel_in(GRACE_SECONDS if self._in_flight else 0)
        if calls := self._in_flight.total():
            notice = (
                f"Stopping. Waiting up to {GRACE_SECONDS:g} seconds for {calls:,} "
                f"{'call' if calls == 1 else 'calls'} in flight. Press Ctrl-C again to quit now."
            )
            # Only an event, as it is no longer true by the time that there is a result.
            next(iter(self._in_flight)).emit(Warned(notice))

    def _cancel_in(self, seconds: float) -> None:
        def cancel() -> None:
            # A second cancellation would break into the work's tidying up.
            if self._work and not self._work.cancelling():
                self._work.cancel()

        asyncio.get_running_loop().call_later(seconds, cancel)


INTERRUPT: ContextVar[Interrupt | None] = ContextVar("interrupt", default=None)
"""Set by the blocking API. An async caller cancels its task instead, which takes effect at once."""
