"""Takes items through the cache and the models, and hands each on with its outcome, in order and in bounded memory."""

import asyncio
import hashlib
import math
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from rlm.engine.caller import Purpose
from rlm.engine.context import RunContext
from rlm.engine.output_limits import GROWTH
from rlm.models.protocol import ModelError, Reply, Tier
from rlm.models.spec import ModelSpec
from rlm.operators.deferring import WAITING, Asked, Deferrer
from rlm.operators.items import Item
from rlm.operators.packing import ITEM_OVERHEAD, LEAST_CACHED_BYTES, Packing, size
from rlm.operators.task import Answer, Flawed, Task
from rlm.operators.trial import LEAST_ITEMS, LEAST_PACKS, LONGEST_STREAK, Trial
from rlm.runs.budget import LimitReached, Stopped
from rlm.runs.journal import digest
from rlm.store import answers
from rlm.store.database import Store

_WINDOW_ITEMS = 20_000
_WINDOW_CHARS = 32 * 2**20
_ITEMS_PER_TURN = 500


class Outcome(NamedTuple):
    result: Any = None
    quote: str | None = None
    error: str | None = None
    near: int | None = None
    """For an item that was read in parts: the offset in it of the part that holds the quote."""
    partial: Any = None
    """With an error: what the item did give, where a part of a result is worth having."""


Sink = Callable[[Item, Outcome], None]


@dataclass(slots=True)
class Slot:
    """One distinct text. Its duplicates share it."""

    key: bytes
    text: str
    outcome: Outcome | None = None
    lead: int = 0
    """The length of the header that `text` begins with."""
    partial: Any = None
    earlier: list[Asked] = field(default_factory=list)
    """The calls about it that batches have already answered. Each stands in for one attempt."""
    problem: str = ""
    """What was wrong with the last attempt."""
    overflowed: bool = False
    """Whether that was too long, in its prompt or in its reply. The first slot of a pack stands for all."""
    asked_alone: bool = False
    retried: bool = False


def identity_of(task: Task, spec: ModelSpec) -> bytes:
    """All that an answer depends on besides its item. At the usual effort, that leaves the effort out."""
    return task.identity(spec) + (f"effort {spec.effort}".encode() if spec.unusual_effort else b"")


def cache_key(identity: bytes, item: Item) -> bytes:
    key = hashlib.sha256(identity + item.header.encode("utf-8", "replace"))
    key.update(item.fingerprint() if item.text is None else item.text.encode("utf-8", "replace"))
    return key.digest()[:16]


def cached(store: Store, identity: bytes, item: Item, key: bytes, run_id: str | None, only_own: bool) -> Any:
    """The answer that the cache has for an item. With `only_own`, only one that this run paid for."""
    known = answers.recall(store, key, run_id, only_own=only_own)
    if known is None and item.header:
        # Release 0.1.0 sent a file without its name, and those answers were paid for too.
        known = answers.recall(store, cache_key(identity, replace(item, header="")), run_id, only_own=only_own)
    return known


class Mapper:
    """The kernel of every operator. Reach it through `apply`.

    The cache is a map's journal: an answer is put there before its call is marked as answered.
    """

    def __init__(
        self,
        run: RunContext,
        agent: str,
        task: Task,
        tier: Tier,
        read_long: "LongReader",
        *,
        pack: int | None = None,
        audit: bool = False,
        deferrer: Deferrer | None = None,
        trial: Trial | None = None,
    ) -> None:
        self.run = run
        self.agent = agent
        self.task = task
        self.tier = tier
        self.read_long = read_long
        self.packing = Packing.of(task, run.models[tier], pack)
        self.deferrer = deferrer
        self.stop: Stopped | None = None
        """Why no more calls are made. The items that are left still get their outcome."""
        self._identity = identity_of(task, run.models[tier]) + (b"audit" if audit else b"")
        self.trial = trial or Trial(run.models[tier].name, passed=audit)
        self.packs_sent = 0
        self._growth = 1
        self._pack_memo = f"pack of {digest(self._identity.hex())}"
        if items := run.journal.recall(self._pack_memo):
            self.packing = replace(self.packing, items=min(items, self.packing.items))
        self._only_own = run.spec.fresh or audit
        self._escalates = not audit and run.models[run.tier_above(tier)].name != run.models[tier].name
        if deferrer and deferrer.stop:
            self.halt(deferrer.stop)

    async def map(self, items: Iterable[Item], sink: Sink) -> None:
        flow = _Flow(self, sink)
        try:
            async with flow.group:
                await flow.feed(items)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def look_up(self, item: Item) -> Slot:
        """A slot that already has its outcome, if that needs no call."""
        if item.blank:
            return Slot(b"", "", Outcome())
        slot = Slot(cache_key(self._identity, item), item.header + (item.text or ""), lead=len(item.header))
        if known := cached(self.run.corpus.store, self._identity, item, slot.key, self.run.id, self._only_own):
            self.run.journal.replayed += 1
            self.trial.succeeded()
            slot.outcome = Outcome(known[0], known[1], None, *known[2:])
        elif self.deferrer:
            history = self.deferrer.history(slot.key)
            slot.outcome, slot.earlier = (Outcome(error=history), []) if isinstance(history, str) else (None, history)
            if slot.earlier and slot.earlier[0].cut_in_pack:
                # It goes into the next batch in a pack again, and not alone.
                slot.earlier.pop(0)
                self._make_room()
        return slot

    def _make_room(self) -> None:
        """Gives the next batch's packs a higher output limit, and half the items where the model allows too little."""
        if self._growth == 1:
            self._growth, spec = GROWTH, self.run.models[self.tier]
            usual = self.task.request([""] * self.packing.items, spec)[0].max_tokens
            if 2 * (usual + spec.thinking_room) > spec.max_output_tokens:
                self.packing = replace(self.packing, items=(self.packing.items + 1) // 2)

    def keep(self, found: Iterable[tuple[bytes, Sequence[Any]]]) -> None:
        answers.keep(self.run.corpus.store, self.run.id, found)

    async def settle(self, slots: list[Slot]) -> bool:
        """Asks about them together, and halves a pack that is too large. A bad item is asked alone, then a tier up.

        Returns whether they fitted into one call.
        """
        if len(slots) > self.packing.items:
            return await self._halve(slots)
        alone = slots[0].earlier[0].id is None if slots[0].earlier else len(slots) == 1
        with self.trial.asking():
            problems = await self.attempt(slots, self.tier)
        bad = []
        for slot, problem in zip(slots, problems, strict=True):
            if problem:
                slot.problem, slot.asked_alone = problem, alone
                bad.append(slot)
        if not bad:
            return True
        overflowed = bad[0].overflowed
        self.trial.failed([slot.problem for slot in bad])
        deferring = self.deferrer and self.deferrer.defers
        if not deferring and (doomed := await self.trial.verdict([partial(self._ask_again, slot) for slot in bad])):
            self.halt(doomed)
        bad = [slot for slot in bad if slot.outcome is None]
        if overflowed and len(bad) > 1 and not self.stop:
            if await self._halve(bad):
                # Only if both halves fitted, since one item that sets the model rambling cuts a pack of any size.
                self._shrink((len(bad) + 1) // 2)
        else:
            await asyncio.gather(*map(self._retry, bad))
        return not overflowed

    async def _halve(self, slots: list[Slot]) -> bool:
        middle = (len(slots) + 1) // 2
        return all(await asyncio.gather(self.settle(slots[:middle]), self.settle(slots[middle:])))

    def _shrink(self, items: int) -> None:
        """Makes later packs smaller, after a resume too."""
        if items < self.packing.items:
            self.packing = replace(self.packing, items=items)
            self.run.journal.note(self._pack_memo, items)

    async def _retry(self, slot: Slot) -> None:
        if not slot.retried:
            await self._ask_again(slot)
        if slot.outcome is None and self._escalates:
            await self._escalate(slot)
        slot.outcome = slot.outcome or Outcome(error=f"failed: {slot.problem}", partial=slot.partial)

    async def _ask_again(self, slot: Slot) -> str:
        """Gives an item its second attempt at its own tier, and returns what is still wrong."""
        slot.retried = True
        await self._ask_alone(slot, self.tier)
        if slot.problem:
            self.trial.streak += 1
        return slot.problem

    async def _escalate(self, slot: Slot) -> None:
        run, tier = self.run, self.run.tier_above(self.tier)
        if self.trial.streak > LONGEST_STREAK and not slot.earlier:
            run.warn(
                f"{run.models[self.tier].name} failed {LONGEST_STREAK} items in a row, so until it answered one again "
                f"no more went up to {run.models[tier].name}."
            )
            return
        await self._ask_alone(slot, tier)
        if slot.outcome is None or not slot.outcome.error:
            run.escalations.add(slot.key, run.models[tier].name, answered=slot.outcome is not None)

    async def _ask_alone(self, slot: Slot, tier: Tier) -> None:
        complaint = self.run.prompts.render("map_retry", problem=slot.problem) if slot.asked_alone else ""
        (slot.problem,), slot.asked_alone = await self.attempt([slot], tier, complaint), True

    async def attempt(
        self, slots: list[Slot], tier: Tier, complaint: str = "", sources: Sequence[str] = ()
    ) -> list[str]:
        """Gives an outcome to the slots that it can, and returns what was wrong with each of the others."""
        texts = [slot.text[slot.lead :] for slot in slots]
        earlier = slots[0].earlier.pop(0) if slots[0].earlier else None
        read: list[Answer | str] = []

        def keep(reply: Reply, ids: Sequence[str]) -> None:
            read[:] = self.task.read(reply, ids, sources or texts)
            slots[0].overflowed = reply.stop == "length"
            if tier == self.tier and any(map(_is_of_use, read)):
                self.trial.succeeded()
            self.keep((slot.key, found) for slot, found in zip(slots, read, strict=True) if isinstance(found, Answer))

        try:
            if earlier:
                if isinstance(earlier.outcome, str):
                    return [earlier.outcome]
                keep(earlier.outcome, [earlier.id] if earlier.id else [])
            elif self.stop is None:
                await self._ask(slots, tier, complaint, keep)
        except ModelError as error:
            slots[0].overflowed = error.fault == "too_long"
            self.trial.request_id = error.request_id
            return [str(error)] * len(slots)
        except Stopped as stop:
            self.halt(stop)
        problems = []
        for slot, found in zip(slots, read or [""] * len(slots), strict=True):
            if isinstance(found, Flawed) and len(found.answer.result) >= len(slot.partial or ()):
                slot.partial = found.answer.result
            if isinstance(found, Answer) or (self.stop and not slot.earlier):
                slot.outcome = Outcome(*found) if isinstance(found, Answer) else self.not_run
            problems.append("" if slot.outcome else f"the reply was not usable, as {found}")
        return problems

    async def _ask(
        self, slots: list[Slot], tier: Tier, complaint: str, keep: Callable[[Reply, Sequence[str]], None]
    ) -> None:
        request, ids = self.task.request([slot.text for slot in slots], self.run.models[tier], complaint)
        if self._growth > 1:
            request = replace(request, max_tokens=request.max_tokens * self._growth)
        if self.packs_sent > 1 and not complaint and size(request.system) >= LEAST_CACHED_BYTES:
            request = replace(request, cache_system=True)
        items = list(zip_longest((slot.key for slot in slots), ids))
        if self.deferrer and await self.deferrer.defer(self.agent, tier, request, items):
            for slot in slots:
                slot.outcome = Outcome(error=WAITING)
            return
        least = min(request.max_tokens, max(256, len(slots) * self.task.output_each // 2))
        purpose = Purpose(least, replay=False, growths=1, keep=lambda reply: keep(reply, ids))
        await self.run.caller.ask(self.agent, tier, request, purpose)

    def halt(self, stop: Stopped) -> None:
        if isinstance(stop, LimitReached):
            self.run.reached(stop)
        if self.stop is None or isinstance(self.stop, LimitReached):
            self.stop = stop

    @property
    def not_run(self) -> Outcome:
        return Outcome(error=f"not run: {self.stop}")


LongReader = Callable[[Mapper, Item, Slot], Coroutine[Any, Any, None]]
"""Gives an outcome to an item that is too long for one call."""


class _Flow:
    """One pass over a stream of items."""

    def __init__(self, mapper: Mapper, sink: Sink) -> None:
        self.group = asyncio.TaskGroup()
        self._mapper = mapper
        self._sink = sink
        self._window: deque[tuple[Item, Slot]] = deque()
        self._open: dict[bytes, Slot] = {}
        self._pack: list[Slot] = []
        self._window_chars = self._pack_bytes = self._running = 0
        self._ended = asyncio.Event()

    async def feed(self, items: Iterable[Item]) -> None:
        for number, item in enumerate(items, 1):
            self._admit(item)
            self._deliver()
            while self._busy or len(self._window) > _WINDOW_ITEMS or self._window_chars > _WINDOW_CHARS:
                await self._wait()
            if not number % _ITEMS_PER_TURN:
                await asyncio.sleep(0)
        self._send_pack()
        while self._window:
            await self._wait()

    @property
    def _busy(self) -> bool:
        """Whether the next pack must wait.

        Until an item has been answered, no pack waits in line behind those that may show the job to be doomed.
        """
        mapper = self._mapper
        width = mapper.run.budget.limits.width
        if mapper.trial.passed:
            return self._running >= 2 * width
        most = max(width, LEAST_PACKS, math.ceil(LEAST_ITEMS / mapper.packing.items))
        # Each long item has a flow of its own. All share the allowance, though each may keep one part going.
        return self._running > 0 and max(self._running, mapper.trial.open_packs) >= most

    def _admit(self, item: Item) -> None:
        mapper = self._mapper
        slot = mapper.look_up(item)
        if slot.outcome is None and (twin := self._open.get(slot.key)):
            mapper.run.journal.replayed += 1
            slot = twin
        elif slot.earlier:
            self._open[slot.key] = slot
            self._start(mapper.settle([slot]))
        elif slot.outcome is None and mapper.stop:
            slot.outcome = mapper.not_run
        elif slot.outcome is None:
            self._open[slot.key] = slot
            length = size(slot.text) + ITEM_OVERHEAD
            if item.text is None or length > mapper.packing.item_bytes:
                self._start(mapper.read_long(mapper, item, slot))
            else:
                if mapper.packing.full(len(self._pack), self._pack_bytes, length):
                    self._send_pack()
                self._pack.append(slot)
                self._pack_bytes += length
        self._window.append((item, slot))
        self._window_chars += _held_chars(item)

    def _send_pack(self) -> None:
        mapper = self._mapper

        async def settle(pack: list[Slot]) -> None:
            try:
                await mapper.settle(pack)
            finally:
                mapper.trial.open_packs -= 1

        if self._pack:
            mapper.packs_sent += 1
            mapper.trial.open_packs += 1
            self._start(settle(self._pack))
            self._pack, self._pack_bytes = [], 0

    def _start(self, work: Coroutine[Any, Any, object]) -> None:
        def ended(_: object) -> None:
            self._running -= 1
            self._ended.set()

        self._running += 1
        self.group.create_task(work).add_done_callback(ended)

    async def _wait(self) -> None:
        if not self._running:
            # All else is done, so it is the unfilled pack that holds the window up.
            self._send_pack()
        if self._running:
            self._ended.clear()
            await self._ended.wait()
        self._deliver()

    def _deliver(self) -> None:
        while self._window and (outcome := self._window[0][1].outcome) is not None:
            item, slot = self._window.popleft()
            self._window_chars -= _held_chars(item)
            self._open.pop(slot.key, None)
            if item.stored and slot.key and not outcome.error:
                self._mapper.run.journal.reads.add("mapped", item.stored.document, item.start, item.end)
            self._sink(item, outcome)


def _is_of_use(found: Answer | str) -> bool:
    return isinstance(found, Answer) or (isinstance(found, Flawed) and bool(found.answer.result))


def _held_chars(item: Item) -> int:
    """The characters that an item holds in memory. A row holds all its columns, though only some are sent."""
    return 0 if item.text is None else max(len(item.text), item.end - item.start)
