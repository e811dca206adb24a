"""Waits for a run's batches, and journals their replies."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import cast

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from rlm.engine.context import ROOT, RunContext
from rlm.models.batches.queue import NO_SUCH_API, Queue, Status, Undecided
from rlm.models.protocol import ModelError, Reply, Tier
from rlm.operators.batch.retry import patiently
from rlm.operators.batch.submit import custom_id
from rlm.runs.budget import Stopped
from rlm.store import batches, runs
from rlm.store.batches import BatchRow

FIRST_POLL_SECONDS = 0.5
_LAST_POLL_SECONDS = 60
# About five minutes, for a laptop that wakes before its network does.
_POLL_ATTEMPTS = 12


class _Incomplete(Exception):
    """The provider counts more answered calls than its results hold."""


class Collector:
    def __init__(self, run: RunContext, queues: Mapping[Tier, Queue]) -> None:
        self.most_bytes: int | None = None
        """How much the provider's queue is thought to hold, once it has turned something away."""
        self._run = run
        self._store = run.corpus.store
        self._queues = queues
        self._stop: Stopped | None = None
        # The user cannot have meant a batch that is yet to be submitted.
        self._resubmit = {batch.name for batch in batches.unclosed(self._store, run.id) if run.spec.resubmit}

    async def collect(self) -> None:
        """Waits for the open batches, and journals their replies.

        Every batch that can be collected is, before a fault of any other is raised.
        """
        waiting = batches.unclosed(self._store, self._run.id)
        size, done = sum(batch.size for batch in waiting), dict[str, int]()
        total, pause = sum(batch.calls for batch in waiting), FIRST_POLL_SECONDS
        try:
            while waiting:
                still = []
                for batch in waiting:
                    with suppress(Undecided):
                        batch = batch if batch.id else await self._identified(batch)
                        status = await self._poll(batch, size) if batch.id else Status(True, 0)
                        done[batch.name] = batch.calls if status.ended else status.done
                        if status.ended:
                            continue
                    still.append(batch)
                self._run.reporter.progress("Calls done in batches", sum(done.values()), total)
                if waiting := still:
                    await asyncio.sleep(pause)
                    pause = min(_LAST_POLL_SECONDS, pause * 1.3)
        except ModelError as error:
            raise Stopped("provider", f"{error} The batches are kept by the provider.") from None
        finally:
            self._run.budget.spent = self._run.journal.spent()
        if self._stop:
            raise self._stop

    def _queue(self, batch: BatchRow) -> Queue:
        return self._queues[cast(Tier, batch.tier)]

    async def _identified(self, batch: BatchRow) -> BatchRow:
        """Looks up the id of a batch that was offered with no answer. It keeps no id if it cannot be found."""
        try:
            id = await patiently(partial(self._queue(batch).find, batch.name, batch.calls, batch.offered_at), self._run)
        except ModelError as error:
            if error.status not in NO_SUCH_API:
                raise
            id = None
        if id is None:
            self._missing(batch, "was being submitted when rlm lost touch, and the provider does not list it")
            return batch
        batches.update(self._store, batch.name, state="accepted", id=id)
        return batch._replace(id=id)

    def _missing(self, batch: BatchRow, fate: str) -> None:
        if batch.name not in self._resubmit:
            self._stop = Stopped(
                "provider",
                f"A batch of {batch.calls:,} calls {fate}. It may be paid for, so it was not sent again. Check that "
                "the key is for the same account, and resume. To send it again, resume with --resubmit.",
            )
            return
        with self._store.transaction():
            batches.unask(self._store, self._run.id, batch.name)
            self._close(batch, ModelError("The batch was not found.", "transient", billed=True))

    async def _poll(self, batch: BatchRow, size: int) -> Status:
        queue = self._queue(batch)
        try:
            status = await self._look(batch)
        except (ModelError, _Incomplete) as error:
            if isinstance(error, ModelError) and error.status not in (404, 410):
                raise
            self._missing(batch, f"({batch.id}) or some of its results cannot be found at the provider")
            return Status(True, 0)
        if status.ended:
            self._end(batch, status.failure, size)
            await queue.tidy(status.files)
        return status

    @retry(retry=retry_if_exception_type(_Incomplete), stop=stop_after_attempt(3), reraise=True)
    async def _look(self, batch: BatchRow) -> Status:
        status = await patiently(partial(self._queue(batch).status, batch.id or ""), self._run, _POLL_ATTEMPTS)
        if status.ended:
            await patiently(partial(self._fetch, batch, status), self._run, _POLL_ATTEMPTS)
        return status

    async def _fetch(self, batch: BatchRow, status: Status) -> None:
        """Journals a batch's results.

        What an earlier try has journalled is passed over, as is a result that comes twice.
        """
        run, tier = self._run, cast(Tier, batch.tier)
        queued = {
            custom_id(batch.name, place): call
            for place, call in batches.queued(self._store, run.id, batch.name).items()
        }
        answered = 0
        async with aclosing(self._queue(batch).results(status)) as results:
            async for id, outcome in results:
                answered += isinstance(outcome, Reply) or outcome.billed
                if (call := queued.pop(id, None)) is None:
                    continue
                if isinstance(outcome, Reply):
                    run.caller.answered = True
                    run.journal.replied(call, run.models[tier].batched, outcome, None)
                else:
                    self._failed(batch, call, outcome)
        if queued and answered < status.answered:
            raise _Incomplete

    def _end(self, batch: BatchRow, failure: ModelError | None, size: int) -> None:
        with self._store.transaction():
            if failure and failure.fault == "throttled":
                self.most_bytes = size // 2
                batches.unask(self._store, self._run.id, batch.name)
                if batch.calls == 1 and size == batch.size:
                    self._stop = Stopped("provider", str(failure))
            self._close(
                batch, failure or ModelError("The batch ended with no result for it.", "transient", billed=True)
            )
        self._run.budget.spent = self._run.journal.spent()
        self._run.caller.report(ROOT, cast(Tier, batch.tier), None)

    def _close(self, batch: BatchRow, error: ModelError) -> None:
        for call in batches.queued(self._store, self._run.id, batch.name).values():
            self._failed(batch, call, error)
        batches.update(self._store, batch.name, state="closed")

    def _failed(self, batch: BatchRow, call: int, error: ModelError) -> None:
        with self._store.transaction():
            self._run.journal.failed(call, self._run.models[cast(Tier, batch.tier)].batched, error)
            if error.fault not in ("rejected", "too_long"):
                runs.update_call(self._store, call, stop=batches.LAPSED)
        if error.fault == "fatal":
            self._stop = Stopped("provider", str(error))
