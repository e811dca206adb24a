"""The one path to a model: journal, rate control, budget, call, retry."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from rlm.engine.gate import Gate
from rlm.engine.interrupts import INTERRUPT, Interrupt
from rlm.engine.output_limits import GROWTH, Room, least_thinking, most_output
from rlm.engine.reporter import Reporter
from rlm.engine.streaming import StreamWatcher
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Connection, ModelError, Reply, Request, Tier, Tokens
from rlm.models.thinking import without_reasoning
from rlm.runs.budget import Budget, LimitReached, Reservation, Spend, Stopped, input_bound
from rlm.runs.events import Called
from rlm.runs.journal import Entry, Journal

ATTEMPTS = {"throttled": 40, "transient": 5, "unreachable": 4, "unusable": 3}
BACKOFF_SECONDS = 0.4
OUTAGE_SECONDS = 120
_LONGEST_RETRY_AFTER = 600


@dataclass(frozen=True, slots=True)
class Purpose:
    least_output: int = 256
    """The smallest output limit worth sending when the budget is short."""
    whole: bool = False
    """Whether an empty, cut or refused reply is a failure."""
    spare: bool = False
    """Whether it may spend what is held back for the closing answer."""
    replay: bool = True
    growths: int = 2
    """How many times a cut reply is asked for again, with a higher output limit."""
    keep: Callable[[Reply], None] | None = None
    """Stores what is wanted of a reply before the call is marked as answered, so that a kill cannot come between."""


SUBCALL = Purpose(whole=True)


class Unusable(ModelError):
    """A reply came, and was paid for, but must not pass for data."""


@dataclass(slots=True)
class _Call:
    """One request, through all of its attempts."""

    entry: Entry
    request: Request
    purpose: Purpose
    most_output: int
    growths_left: int
    cut_at: int = 0
    """The output limit of the last attempt that was cut."""

    def can_grow(self, limit: int) -> bool:
        return self.growths_left > 0 and limit < self.most_output


class _Cut(Unusable):
    """A reply was cut at an output limit that can be raised."""


class Caller:
    def __init__(
        self,
        specs: Mapping[Tier, ModelSpec],
        models: Mapping[str, Connection],
        budget: Budget,
        journal: Journal,
        reporter: Reporter,
    ) -> None:
        self.answered = False
        """Whether any provider has replied."""
        self._specs = specs
        self._models = {tier: models[spec.name] for tier, spec in specs.items() if spec.name in models}
        self._budget = budget
        self._journal = journal
        self._reporter = reporter
        width = budget.limits.width
        gates = {spec.name: Gate(min(width, spec.can.most_concurrent or width)) for spec in specs.values()}
        self._gates = {tier: gates[spec.name] for tier, spec in specs.items()}
        self._rooms = {tier: Room(tier, spec, journal) for tier, spec in specs.items()}
        self._interrupt = INTERRUPT.get() or Interrupt()
        self._halt: Stopped | None = None
        self._cost_known = True

    def route(self, tiers: Sequence[Tier], model: Connection) -> Gate:
        """Sends these tiers' calls another way, through a gate of their own."""
        gate = Gate(self._budget.limits.width)
        for tier in tiers:
            self._models[tier], self._gates[tier] = model, gate
        return gate

    async def ask(self, agent: str, tier: Tier, request: Request, purpose: Purpose) -> Reply:
        """Gets a model's reply to a request.

        Raises ModelError if this call failed, and Stopped if it was not allowed or no call can succeed.
        """
        spec = self._specs[tier]
        entry = self._journal.open(agent, tier, spec, request, purpose.replay)
        if isinstance(entry, Reply):
            self.answered = True
            self.report(agent, tier, None, cached=True)
            return entry
        # A reply that a grammar shapes is as long as its plan meant it to be.
        call = _Call(entry, request, purpose, most_output(spec, request), 0 if request.grammar else purpose.growths)
        try:
            async with asyncio.timeout_at(self._budget.deadline(closing=purpose.spare)):
                return await self._retrying(call)
        except TimeoutError:
            raise LimitReached("timeout", self._budget.limits) from None
        except ModelError as error:
            gate = self._gates[tier]
            gate.failures += _kind(error) in ("throttled", "transient", "unreachable")
            if error.fault == "fatal" or self._is_outage(gate, error):
                raise self._stop(error.with_id) from error
            # A map tries its items in other ways before it gives up, and so judges this for itself.
            if _kind(error) == "rejected" and not purpose.keep and gate.rejects_all(str(error)):
                raise self._stop(f"Every call to this model has been rejected. {error.with_id}") from error
            raise

    def _stop(self, message: str) -> Stopped:
        self._halt = self._halt or Stopped("provider", message)
        for gate in self._gates.values():
            gate.release()
        return self._halt

    def _is_outage(self, gate: Gate, error: ModelError) -> bool:
        if (error.retry_after or 0) > _LONGEST_RETRY_AFTER or gate.refused_for > OUTAGE_SECONDS:
            return error.fault == "throttled"
        return gate.failures > max(8, gate.ceiling)

    async def _retrying(self, call: _Call) -> Reply:
        faults: Counter[str] = Counter()

        def failure(state: RetryCallState) -> ModelError:
            error = state.outcome and state.outcome.exception()
            assert isinstance(error, ModelError)
            return error

        def count(state: RetryCallState) -> None:
            faults[_kind(failure(state))] += 1

        def give_up(state: RetryCallState) -> bool:
            error = failure(state)
            spent = faults[_kind(error)] >= ATTEMPTS.get(_kind(error), 1) and not isinstance(error, _Cut)
            return spent or self._is_outage(self._gates[call.entry.tier], error)

        def wait(state: RetryCallState) -> float:
            error = failure(state)
            if _kind(error) not in ("transient", "unreachable"):
                return 0  # The gate does the waiting for a throttled call.
            backoff = BACKOFF_SECONDS * 2.0 ** (faults[_kind(error)] - 1) * random.uniform(0.75, 1.25)
            return max(backoff, min(error.retry_after or 0, _LONGEST_RETRY_AFTER))

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(ModelError), after=count, stop=give_up, wait=wait, reraise=True
        )
        reply: Reply = await retrying(self._attempt, call)
        return reply

    async def _attempt(self, call: _Call) -> Reply:
        entry, purpose, asked = call.entry, call.purpose, call.request.max_tokens
        gate = self._gates[entry.tier]
        while True:
            async with gate.slot():
                await self._interrupt.hold()
                self.check(purpose)
                wanted = min(call.most_output, max(asked + self._rooms[entry.tier].tokens, call.cut_at * GROWTH))
                least = min(wanted, min(purpose.least_output, asked) + least_thinking(entry.spec))
                reservation = await self._budget.reserve(
                    entry.spec, input_bound(call.request), range(least, wanted + 1), closing=purpose.spare
                )
                # The wait for the budget may have outlasted the run, or run into a retry-after.
                if self._halt or gate.paused or self._interrupt.requested:
                    self._budget.settle(reservation, Spend())
                    continue
                with self._interrupt.in_flight(self._reporter):
                    return await self._send(call, reservation, gate)

    def check(self, purpose: Purpose = SUBCALL) -> None:
        """Raises Stopped if no call may be made now."""
        if self._halt:
            raise Stopped(self._halt.reason, str(self._halt))
        deadline = self._budget.deadline(closing=purpose.spare)
        if deadline is not None and asyncio.get_running_loop().time() >= deadline:
            raise LimitReached("timeout", self._budget.limits)

    async def _send(self, call: _Call, reservation: Reservation, gate: Gate) -> Reply:
        entry, spec, limit = call.entry, call.entry.spec, reservation.output_tokens
        # With less room than its effort needs, a model would spend it all on thinking.
        hurried = spec.effort and reservation.squeezed_by and limit < spec.thinking_room
        request = replace(call.request, max_tokens=limit, effort="low" if hurried else spec.effort)
        actual, problem, watcher = reservation.spend, None, self._watcher(entry)
        try:
            attempt = self._journal.sending(entry, request, reservation)
            try:
                reply = without_reasoning(await self._models[entry.tier].complete(request, watcher), request)
            except asyncio.CancelledError:
                bound = watcher.used(limit, cancelled=True)
                actual = _spend(spec, bound) if bound else actual
                self._journal.failed(attempt, spec, None, bound)
                raise
            except ModelError as error:
                used, problem = error.tokens or watcher.used(limit, cancelled=False), error
                if not error.billed:
                    actual = Spend()
                elif used:
                    actual = _spend(spec, used)
                self._journal.failed(attempt, spec, error, used)
                if error.fault == "throttled":
                    gate.throttled(min(error.retry_after, _LONGEST_RETRY_AFTER) if error.retry_after else None)
            else:
                self.answered = True
                gate.answered()
                actual = _spend(spec, reply.tokens) if reply.tokens else actual
                self._cost_known &= spec.prices is not None and (reply.tokens is not None or not actual.cost)
                problem = self._judge(call, reply, reservation)
                if call.purpose.keep and not problem:
                    call.purpose.keep(reply)
                self._journal.replied(attempt, spec, reply, str(problem) if problem else None)
        finally:
            self._budget.settle(reservation, actual)
        watcher.close()
        self.report(entry.agent, entry.tier, problem)
        if isinstance(problem, _Cut) and reservation.squeezed_by:
            raise LimitReached(reservation.squeezed_by, self._budget.limits)
        if problem:
            raise problem
        if reply.tokens is None:
            self._reporter.warn(f"{spec.name} reported no usage for some calls. They count at their worst case.")
        return reply

    def _watcher(self, entry: Entry) -> StreamWatcher:
        """A watcher for a call's stream. Only the root's own turns are shown, since the rest come many at once."""
        shown = entry.tier == "root" and "/" not in entry.agent and not entry.by_code
        watcher = StreamWatcher(self._reporter.progress if shown else None)
        if entry.spec.thinks:
            watcher.expect_thinking()
        return watcher

    def _judge(self, call: _Call, reply: Reply, reservation: Reservation) -> Unusable | None:
        """What is wrong with a reply for its purpose. Also takes note of how much room it needed."""
        limit, name = reservation.output_tokens, call.entry.spec.name
        if reply.stop == "length" and (reservation.squeezed_by or call.can_grow(limit)):
            call.cut_at, call.growths_left = limit, call.growths_left - 1
            return _Cut(f"The reply was cut at the output limit of {limit:,} tokens.", "too_long")
        if reply.stop == "end" and call.cut_at:
            self._rooms[call.entry.tier].learn(call.request.max_tokens, call.cut_at, limit, reply)
        if not call.purpose.whole:
            return None
        if reply.stop == "refusal":
            return Unusable(f"{name} {reply.refused}. Another model may answer it.", "rejected")
        if reply.stop == "length":
            advice = "Ask for less in one call, or raise this model's max_output_tokens in config.yaml."
            return Unusable(f"The reply was cut at the output limit. {advice}", "too_long")
        return None if reply.text.strip() else Unusable("The reply was empty.", "transient")

    def report(self, agent: str, tier: Tier, error: ModelError | None, *, cached: bool = False) -> None:
        spent = self._budget.spent
        cost = spent.cost if self._cost_known else None
        retrying = error is not None and _kind(error) in ("throttled", "transient")
        self._reporter.emit(Called(agent, tier, cached, str(error) if error else None, retrying, spent.calls, cost))


def _spend(spec: ModelSpec, tokens: Tokens) -> Spend:
    return Spend(spec.prices.cost(tokens) if spec.prices else 0.0, tokens.input + tokens.output, 1)


def _kind(error: ModelError) -> str:
    """The fault, except that a reply which was paid for and is no use has a kind of its own."""
    if isinstance(error, Unusable) or error.tokens:
        return "unusable" if error.fault == "transient" else "final"
    return error.fault
