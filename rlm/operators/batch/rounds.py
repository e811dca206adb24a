"""Goes over a map's items in rounds, until no call is left to put in a batch.

In a round the map runs as it always does, but its calls go into batches and its results are dropped. The next round
finds each reply in the journal, and so gets one step further: to a retry, a stronger tier or a merge.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack

from rlm.engine.context import RunContext
from rlm.models.connect import open_queue
from rlm.models.protocol import Reply, Request, Tier
from rlm.operators.batch.collect import Collector
from rlm.operators.batch.submit import Round, withdraw_drafts
from rlm.operators.deferring import WAITING, Asked
from rlm.runs.budget import LimitReached, Stopped
from rlm.store import batches

_MOST_LAPSES = 3


class Rounds:
    def __init__(self, run: RunContext) -> None:
        assert run.spec.map is not None
        self.stop: Stopped | None = None
        """Why the rounds ended early."""
        self._run = run
        self._store = run.corpus.store
        self._round: Round | None = None
        self.defers = run.spec.map.batch
        self._cached = 0
        self._tiers = [
            tier
            for tier in run.tiers
            if (spec := run.models[tier]).provider == run.models["bulk"].provider or spec.at_vendor
        ]

    def history(self, key: bytes) -> list[Asked] | str:
        """The calls about an item so far, or its error if it must not be asked about now."""
        rows = batches.asked(self._store, self._run.id, key)
        if any(state == "queued" for _, state, *_ in rows):
            return WAITING
        lapses = [error for *_, stop, error in rows if stop == batches.LAPSED]
        if len(lapses) >= _MOST_LAPSES:
            return f"failed: {lapses[-1]}"
        return [
            Asked(id, Reply(reply, stop, None) if state == "ok" else error)
            for id, state, reply, stop, error in rows
            if stop != batches.LAPSED
        ]

    async def defer(self, agent: str, tier: Tier, request: Request, items: Sequence[tuple[bytes, str | None]]) -> bool:
        """Takes a call for a batch.

        False if the call is to be made directly. A tier with no batch queue has to wait for the last pass.
        """
        batched = self.defers and tier in self._tiers
        if self._round and batched:
            await self._round.add(agent, tier, request, items)
        return batched or self._round is not None

    async def play(self, go_over: Callable[[], Awaitable[Stopped | None]]) -> None:
        """Submits and collects batches, round by round. `go_over` maps every item, and gives what stopped it."""
        run = self._run
        if not run.models["bulk"].can.batch:
            raise Stopped("provider", f"{run.models['bulk'].name} has no batch API. Resume with --no-batch.")
        async with AsyncExitStack() as stack:
            queues = {
                tier: await stack.enter_async_context(open_queue(run.models[tier], run.settings))
                for tier in self._tiers
            }
            collector, first = Collector(run, queues), True
            withdraw_drafts(run)
            try:
                await self._collect(collector)
                while self.defers:
                    round_ = await self._play_round(Round(run, queues, collector.most_bytes), go_over)
                    self._cached, first = run.journal.replayed if first else self._cached, False
                    if not round_.calls:
                        break
                    if round_.crowded:
                        collector.most_bytes = round_.size // 2
                    elif collector.most_bytes:
                        # Another job may have been in the way. If not, the collector halves it again, at no cost.
                        collector.most_bytes += collector.most_bytes // 4
                    await self._collect(collector)
            except Stopped as stop:
                self.stop = stop

    def finish(self, *, stopped: bool) -> None:
        """Clears the batches' state after the last pass. A resumed run then tries the failed items anew."""
        # Later passes found in the cache what the batches had just paid for.
        self._run.journal.replayed = self._cached
        batches.mark_read(self._store, self._run.id)
        if not stopped and not batches.unclosed(self._store, self._run.id):
            batches.forget_items(self._store, self._run.id)

    async def _play_round(self, round_: Round, go_over: Callable[[], Awaitable[Stopped | None]]) -> Round:
        self._round = round_
        try:
            if stop := await go_over():
                raise stop
            await round_.submit()
        finally:
            self._round = None
            round_.discard()
        return round_

    async def _collect(self, collector: Collector) -> None:
        budget = self._run.budget
        try:
            async with asyncio.timeout_at(budget.deadline(closing=False)):
                await collector.collect()
        except TimeoutError:
            raise LimitReached("timeout", budget.limits) from None
