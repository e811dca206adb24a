"""Gathers calls into batches, reserved and journalled as any call is, and submits them."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from rlm.engine.context import RunContext
from rlm.engine.output_limits import fitted, least_thinking
from rlm.models.batches.queue import NO_SUCH_API, Queue, Undecided
from rlm.models.protocol import ModelError, Request, Tier
from rlm.operators.batch.retry import patiently
from rlm.runs.budget import LimitReached, Stopped, input_bound
from rlm.runs.events import Submitted
from rlm.runs.journal import Entry
from rlm.store import batches, blobs


@dataclass
class _Draft:
    name: str
    path: Path
    file: BinaryIO
    calls: int = 0
    size: int = 0


class Round:
    """The batches of one pass over the items. What does not fit waits for the next round."""

    def __init__(self, run: RunContext, queues: Mapping[Tier, Queue], most_bytes: int | None) -> None:
        self.calls = self.size = 0
        self.full = False
        self.crowded = False
        """Whether the provider's queue had no room for a batch."""
        self._run = run
        self._store = run.corpus.store
        self._queues = queues
        self._most_bytes = most_bytes
        self._drafts: dict[Tier, _Draft] = {}
        self._turn = asyncio.Lock()

    async def add(self, agent: str, tier: Tier, request: Request, items: Sequence[tuple[bytes, str | None]]) -> None:
        """Adds a call to a batch. `items` are the key of each item that the request asks about, and its id there."""
        run, queue, spec = self._run, self._queues[tier], self._run.models[tier].batched
        asked, request = request.max_tokens, fitted(spec, request)
        async with self._turn:
            size = len(queue.line(custom_id("x" * 32, queue.most_requests), request))
            self.full |= bool(self.calls and self._most_bytes and self.size + size > self._most_bytes)
            draft = self._drafts.get(tier)
            if draft and (draft.calls >= queue.most_requests or draft.size + size > queue.most_bytes):
                await self._submit(tier)
            if self.full:
                return
            run.caller.check()
            try:
                # A cap that cannot hold even one call with all its room to think still lets one go in each round.
                least = request.max_tokens if self.calls else min(request.max_tokens, asked + least_thinking(spec))
                outputs = range(least, request.max_tokens + 1)
                reservation = await run.budget.reserve(spec, input_bound(request), outputs, closing=False)
            except LimitReached as limit:
                if not self.calls:
                    raise
                self.full = True
                if limit.reason != "max_calls":
                    flag = f"--{limit.reason.replace('_', '-')}"
                    run.warn(f"{flag} cannot hold every call's worst case at once, so the batches go in turns.")
                return
            run.budget.settle(reservation, reservation.spend)
            request = replace(request, max_tokens=reservation.output_tokens)
            draft = self._drafts.get(tier) or self._open(tier)
            line = queue.line(custom_id(draft.name, draft.calls), request)
            entry = Entry(agent, tier, spec, draft.name, draft.calls, (), by_code=False)
            with self._store.transaction():
                call = run.journal.sending(entry, request, reservation, state="queued")
                batches.add_items(self._store, run.id, call, items)
                draft.file.write(line)
            draft.calls, draft.size = draft.calls + 1, draft.size + len(line)
            self.calls, self.size = self.calls + 1, self.size + len(line)

    async def submit(self) -> None:
        while self._drafts:
            await self._submit(next(iter(self._drafts)))

    def discard(self) -> None:
        while self._drafts:
            _, draft = self._drafts.popitem()
            draft.file.close()
            draft.path.unlink(missing_ok=True)
        withdraw_drafts(self._run)

    def _open(self, tier: Tier) -> _Draft:
        path = Path(blobs.scratch_file(self._store))
        with self._store.explaining():
            self._drafts[tier] = _Draft(batches.draft(self._store, self._run.id, tier), path, path.open("wb"))
        return self._drafts[tier]

    async def _submit(self, tier: Tier) -> None:
        draft, queue = self._drafts[tier], self._queues[tier]
        with self._store.explaining():
            draft.file.close()
        self._run.reporter.progress("Submitting a batch", 0, None)
        files: tuple[str, ...] = ()
        try:
            uploaded = await patiently(lambda: queue.upload(draft.path), self._run)
            files = queue.files(uploaded)
            await patiently(lambda: self._offer(draft, queue, uploaded), self._run)
        except ModelError as error:
            self.full = True
            await queue.tidy(files)
            if error.fault != "throttled" or draft.calls == self.calls:
                raise Stopped("provider", _explain(error, self._run.models[tier].name)) from None
            self.crowded = True
        finally:
            del self._drafts[tier]
            draft.path.unlink()

    async def _offer(self, draft: _Draft, queue: Queue, uploaded: str) -> None:
        """Submits a batch.

        It is offered again only if the provider is known not to have it. In doubt, the collector looks for it.
        """
        batches.offer(self._store, draft.name, draft.calls, draft.size)
        try:
            id = await queue.create(draft.name, uploaded)
        except ModelError as error:
            in_doubt = error.fault == "transient" and error.status not in NO_SUCH_API
            if error.billed or (in_doubt and await self._may_exist(draft, queue)):
                return
            batches.update(self._store, draft.name, state="draft")
            raise
        batches.update(self._store, draft.name, state="accepted", id=id)
        self._run.reporter.emit(Submitted(id, draft.calls))

    async def _may_exist(self, draft: _Draft, queue: Queue) -> bool:
        try:
            return await queue.find(draft.name, draft.calls, time.time()) is not None
        except (Undecided, ModelError):
            return True


def withdraw_drafts(run: RunContext) -> None:
    """Takes back the calls that the provider was never offered, or refused."""
    store = run.corpus.store
    for batch in batches.unclosed(store, run.id):
        if batch.state == "draft":
            batches.withdraw(store, run.id, batch.name)
    run.budget.spent = run.journal.spent()


def custom_id(name: str, place: int) -> str:
    return f"{name}-{place}"


def _explain(error: ModelError, model: str) -> str:
    if error.status in NO_SUCH_API:
        return f"{model}: this provider has no batch API (HTTP {error.status}). Resume with --no-batch."
    return str(error)
