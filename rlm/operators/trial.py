"""Tells a job that cannot succeed from one with a few bad items, before much is spent on it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager

from rlm.runs.budget import Stopped

LEAST_ITEMS = 20
"""Fewer failures than this prove nothing, and cost little."""
LEAST_PACKS = 4
LONGEST_STREAK = 100

_PROBES = 6

Probe = Callable[[], Awaitable[str]]
"""Asks about one failed item alone, and gives what is wrong with the answer, if anything."""


class Doomed(Stopped):
    """Not one of a job's first items got a usable answer."""


class Trial:
    """Decides whether a job can succeed.

    Until some item has been answered by the job's own tier, failed items wait here for a verdict.
    """

    def __init__(self, model: str, *, passed: bool = False) -> None:
        self.passed = passed
        self.streak = 0
        """How many items in a row have failed at the job's own tier, even when asked alone."""
        self.open_packs = 0
        """How many packs are being asked about, those of the parts of long items too."""
        self.request_id: str | None = None
        """That of the last call that the provider turned down."""
        self._model = model
        self._verdict: Doomed | None = None
        self._problems: Counter[str] = Counter()
        self._probes: list[Probe] = []
        self._asking = 0
        self._changed = asyncio.Event()
        self._judging = asyncio.Lock()

    def succeeded(self) -> None:
        self.passed, self.streak = True, 0
        self._changed.set()

    def failed(self, problems: Sequence[str]) -> None:
        if not self.passed:
            self._problems.update(problems)

    @contextmanager
    def asking(self) -> Iterator[None]:
        self._asking += 1
        try:
            yield
        finally:
            self._asking -= 1
            self._changed.set()

    async def verdict(self, probes: Sequence[Probe]) -> Doomed | None:
        """Decides whether the job is doomed.

        Waits for the calls in flight, as failures come back sooner than answers. Then tries a few items alone.
        """
        if self.passed:
            return None
        self._probes += probes
        await asyncio.sleep(0)
        async with self._judging:
            while self._asking and not self.passed:
                self._changed.clear()
                await self._changed.wait()
            waiting, self._probes = self._probes, []
            if waiting and self._problems.total() >= LEAST_ITEMS and not self._verdict:
                problems: Counter[str] = Counter()
                for probe in waiting[:: max(1, len(waiting) // _PROBES)][:_PROBES]:
                    if self.passed or not (problem := await probe()):
                        return None
                    problems[problem] += 1
                self._verdict = None if self.passed else self._doomed(problems)
        return self._verdict

    def batch_verdict(self) -> Doomed | None:
        """Decides whether the job is doomed, after a pass over a batch's replies.

        An item cannot be tried alone there without another day's wait.
        """
        if self.passed or (self._problems.total() < LONGEST_STREAK and self.streak < LEAST_ITEMS):
            return None
        return self._doomed(self._problems, " To try the items one by one, resume with --no-batch.")

    def _doomed(self, problems: Counter[str], advice: str = "") -> Doomed:
        cause = problems.most_common(1)[0][0].rstrip(".")
        if cause.startswith("the reply"):
            cause += ". Check the instruction, or name another model. --sample 5 is a cheap way to try"
        if self.request_id:
            advice += f" Request id: {self.request_id}"
        count = self._problems.total()
        message = f"Stopped early, as none of the first {count:,} items got a usable answer from {self._model}"
        return Doomed("failed_items", f"{message}: {cause.removeprefix(f'{self._model}: ')}.{advice}")
