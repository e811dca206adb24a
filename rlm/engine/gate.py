"""Finds how many calls a model will take at once, and keeps to it."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

_LONGEST_PAUSE = 4.0


class Gate:
    """Limits the calls in flight to a model.

    Concurrency falls to what the provider was seen to accept. It is probed upwards, more warily each time.
    """

    def __init__(self, ceiling: int) -> None:
        self.limit = self.ceiling = self._most = ceiling
        self._active = 0
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()
        self._not_before = 0.0
        self._pause = 0.0
        self._probe_interval = self._countdown = 1
        self._steps = 0
        self._refused_since: float | None = None
        self.failures = 0
        """Calls in a row that ran out of retries."""
        self._rejections: Counter[str] | None = Counter()
        """How often each rejection has come. None once the model has answered."""

    @property
    def refused_for(self) -> float:
        """Seconds for which every call has been refused."""
        return 0.0 if self._refused_since is None else time.monotonic() - self._refused_since

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while (wait := self._not_before - time.monotonic()) > 0 or self._active >= self.limit:
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait if wait > 0 else None):
                        await self._changed.wait()
            self._active += 1
        try:
            yield
        finally:
            self._active -= 1
            self._changed.set()

    @property
    def paused(self) -> bool:
        return self._not_before > time.monotonic()

    def rejects_all(self, rejection: str) -> bool:
        """Counts a rejection, and says whether there have been too many like it, and no answer, for it to be chance."""
        if self._rejections is None:
            return False
        self._rejections[rejection] += 1
        # Rejections come back sooner than answers, so more than one round of calls has to have met it.
        return self._rejections[rejection] > 2 * max(4, self.ceiling)

    def answered(self) -> None:
        self._rejections = None
        self._refused_since, self._pause, self.failures = None, 0.0, 0
        self._countdown -= 1
        if self._countdown <= 0 and self.limit < self.ceiling:
            self.limit += 1
            self._steps += 1
            self._countdown = max(1, self._probe_interval >> self._steps)

    def throttled(self, retry_after: float | None) -> None:
        """Backs off after a rate limit. Call this while still holding the slot."""
        others = self._active - 1
        self.limit = max(1, min(self.limit, others))
        failed_probe = self._steps == 1
        self._probe_interval = min(2 * self._probe_interval, 32 * self.limit) if failed_probe else max(2, self.limit)
        self._countdown, self._steps = self._probe_interval, 0
        self._refused_since = self._refused_since or time.monotonic()
        if retry_after is None and not others:
            retry_after = self._pause = min(_LONGEST_PAUSE, 2 * self._pause or 0.125)
        self._not_before = max(self._not_before, time.monotonic() + (retry_after or 0))

    def resize(self, capacity: int) -> None:
        """Follows a cluster as it grows and shrinks. A limit that the provider has forced stays."""
        ceiling = max(1, min(self._most, capacity))
        self.limit = ceiling if self.limit == self.ceiling else min(self.limit, ceiling)
        self.ceiling = ceiling
        self._changed.set()

    def release(self) -> None:
        """Lets every waiting call through, so that it can learn that the run has stopped."""
        self._not_before = 0.0
        self._changed.set()
