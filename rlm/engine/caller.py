"""The one path to a model: journal, rate control, budget, call, retry."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from rlm.engine.gate import Gate
from rlm.engine.reporter import Reporter
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import BYTES_PER_TOKEN as BYTES_PER_TOKEN
from rlm.models.protocol import Connection, ModelError, Reply, Request, Tier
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
    keep: Callable[[Reply], None] | None = None
    """Stores what is wanted of a reply before the call is marked as answered, so that a kill cannot come between."""


SUBCALL = Purpose(whole=True)


class Unusable(ModelError):
    """A reply came, and was paid for, but must not pass for data."""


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
        gates = {spec.name: Gate(spec.can.most_concurrent or budget.limits.width) for spec in specs.values()}
        self._gates = {tier: gates[spec.name] for tier, spec in specs.items()}
        self._halt: Stopped | None = None
        self._cost_known = True

    def route(self, tiers: Sequence[Tier], model: Connection) -> Gate:
        """Sends these tiers' calls another way, through a gate of their own."""
        gate = Gate(self._budget.limits.width)
        for tier in tiers:
            self._models[tier], self._gates[tier] = model, gate
        return gate

    async def ask(self, agent: str, tier: Tier, request: Request, purpose: Purpose) -> Reply:
        """Raises ModelError if this call failed, and Stopped if it was not allowed or no call can succeed."""
        spec = self._specs[tier]
        entry = self._journal.open(agent, tier, spec, request, purpose.replay)
        if isinstance(entry, Reply):
            self.answered = True
            self.report(agent, tier, None, cached=True)
            return entry
        try:
            async with asyncio.timeout_at(self._budget.deadline(closing=purpose.spare)):
                return await self._retrying(entry, request, purpose)
        except TimeoutError:
            raise LimitReached("timeout", self._budget.limits) from None
        except ModelError as error:
            gate = self._gates[tier]
            gate.failures += _kind(error) in ("throttled", "transient", "unreachable")
            if error.fault == "fatal" or self._is_outage(gate, error):
                self._halt = self._halt or Stopped("provider", str(error))
                for each in self._gates.values():
                    each.release()
                raise self._halt from error
            raise

    def _is_outage(self, gate: Gate, error: ModelError) -> bool:
        if (error.retry_after or 0) > _LONGEST_RETRY_AFTER or gate.refused_for > OUTAGE_SECONDS:
            return error.fault == "throttled"
        return gate.failures > max(8, gate.ceiling)

    async def _retrying(self, entry: Entry, request: Request, purpose: Purpose) -> Reply:
        most = _output_room(entry.spec, request)
        request = replace(request, max_tokens=min(request.max_tokens, most))
        faults: Counter[str] = Counter()

        def failure(state: RetryCallState) -> ModelError:
            error = state.outcome and state.outcome.exception()
            assert isinstance(error, ModelError)
            return error

        def give_up(state: RetryCallState) -> bool:
            error = failure(state)
            spent = faults[_kind(error)] >= ATTEMPTS.get(_kind(error), 1)
            return spent or self._is_outage(self._gates[entry.tier], error)

        def wait(state: RetryCallState) -> float:
            error = failure(state)
            if _kind(error) in ("unusable", "throttled"):
                return 0  # The gate does the waiting for a throttled call.
            backoff = BACKOFF_SECONDS * 2.0 ** (faults[_kind(error)] - 1) * random.uniform(0.75, 1.25)
            return max(backoff, min(error.retry_after or 0, _LONGEST_RETRY_AFTER))

        async def attempt() -> Reply:
            nonlocal request
            try:
                return await self._attempt(entry, request, purpose)
            except ModelError as error:
                faults[_kind(error)] += 1
                if isinstance(error, Unusable) and error.fault == "too_long":
                    request = replace(request, max_tokens=min(most, request.max_tokens * 4))
                raise

        retrying = AsyncRetrying(retry=retry_if_exception_type(ModelError), stop=give_up, wait=wait, reraise=True)
        reply: Reply = await retrying(attempt)
        return reply

    async def _attempt(self, entry: Entry, request: Request, purpose: Purpose) -> Reply:
        gate = self._gates[entry.tier]
        outputs = range(min(purpose.least_output, request.max_tokens), request.max_tokens + 1)
        while True:
            async with gate.slot():
                self.check(purpose)
                reservation = await self._budget.reserve(
                    entry.spec, input_bound(request), outputs, closing=purpose.spare
                )
                # The wait for the budget may have outlasted the run, or run into a retry-after.
                if self._halt or gate.paused:
                    self._budget.settle(reservation, Spend())
                    continue
                request = replace(request, max_tokens=reservation.output_tokens)
                return await self._send(entry, request, purpose, reservation, gate)

    def check(self, purpose: Purpose = SUBCALL) -> None:
        """Raises Stopped if no call may be made now."""
        if self._halt:
            raise Stopped(self._halt.reason, str(self._halt))
        deadline = self._budget.deadline(closing=purpose.spare)
        if deadline is not None and asyncio.get_running_loop().time() >= deadline:
            raise LimitReached("timeout", self._budget.limits)

    async def _send(
        self, entry: Entry, request: Request, purpose: Purpose, reservation: Reservation, gate: Gate
    ) -> Reply:
        spec, actual, problem = entry.spec, reservation.spend, None
        try:
            attempt = self._journal.sending(entry, request, reservation)
            try:
                reply = await self._models[entry.tier].complete(request)
            except asyncio.CancelledError:
                self._journal.failed(attempt, None)
                raise
            except ModelError as error:
                actual, problem = actual if error.billed else Spend(), error
                self._journal.failed(attempt, error)
                if error.fault == "throttled":
                    gate.throttled(min(error.retry_after, _LONGEST_RETRY_AFTER) if error.retry_after else None)
            else:
                self.answered = True
                gate.answered()
                cost = spec.prices.cost(reply.tokens) if spec.prices and reply.tokens else None
                if reply.tokens:
                    actual = Spend(cost or 0.0, reply.tokens.input + reply.tokens.output, 1)
                self._cost_known &= cost is not None or (spec.prices is not None and not actual.cost)
                squeezed = reply.stop == "length" and reservation.squeezed_by
                problem = _flaw(reply) if purpose.whole or squeezed else None
                if purpose.keep and not problem:
                    purpose.keep(reply)
                self._journal.replied(attempt, reply, cost, str(problem) if problem else None)
        finally:
            self._budget.settle(reservation, actual)
        self.report(entry.agent, entry.tier, problem)
        if isinstance(problem, Unusable) and problem.fault == "too_long" and reservation.squeezed_by:
            raise LimitReached(reservation.squeezed_by, self._budget.limits)
        if problem:
            raise problem
        if reply.tokens is None:
            self._reporter.warn(f"{spec.name} reported no usage for some calls. They count at their worst case.")
        return reply

    def report(self, agent: str, tier: Tier, error: ModelError | None, *, cached: bool = False) -> None:
        spent = self._budget.spent
        cost = spent.cost if self._cost_known else None
        retrying = error is not None and _kind(error) in ("throttled", "transient")
        self._reporter.emit(Called(agent, tier, cached, str(error) if error else None, retrying, spent.calls, cost))


def _kind(error: ModelError) -> str:
    return "unusable" if isinstance(error, Unusable) and error.fault != "rejected" else error.fault


def _flaw(reply: Reply) -> Unusable | None:
    if reply.stop == "refusal":
        return Unusable("The model refused to answer.", "rejected")
    if reply.stop == "length":
        return Unusable("The reply was cut at the output limit. Ask for less in one call.", "too_long")
    return None if reply.text.strip() else Unusable("The reply was empty.", "transient")


def fitted(spec: ModelSpec, request: Request) -> Request:
    return replace(request, max_tokens=min(request.max_tokens, _output_room(spec, request)))


def _output_room(spec: ModelSpec, request: Request) -> int:
    """Refuses a prompt that cannot fit, as some servers would cut it without a word."""
    room = spec.context_window - int(request.size / BYTES_PER_TOKEN)
    if room < min(request.max_tokens, 256):
        fitting = int(spec.context_window * BYTES_PER_TOKEN * 0.7)
        raise ModelError(
            f"The prompt is too long for the {spec.context_window:,}-token window of {spec.name}, and was not sent. "
            f"Split it into parts of at most {fitting:,} bytes.",
            "too_long",
        )
    return min(room, spec.max_output_tokens)
