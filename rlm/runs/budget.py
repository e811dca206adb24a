"""One budget for a run's whole tree of calls: each attempt reserves its worst case, then settles."""

import asyncio
import bisect
import json
import math
from dataclasses import dataclass

from rlm.errors import RLMError
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Request
from rlm.runs.results import Limit, StopReason
from rlm.runs.spec import Limits

# Covers what surrounds the text in a request: field names, role markers and the provider's own template.
_REQUEST_OVERHEAD = 256
_MESSAGE_OVERHEAD = 96
_CLOSING_TIME_SHARE = 0.2
_CLOSING_SECONDS = 45


class Stopped(RLMError):
    """The work cannot go on."""

    def __init__(self, reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class LimitReached(Stopped):
    def __init__(self, limit: Limit, limits: Limits, needed: float = 0) -> None:
        self.needed = needed
        """What the limit would have to be for the call that it turned away."""
        value = getattr(limits, limit)
        plural = "" if value == 1 else "s"
        amount = {
            "max_cost": f"${value:g}",
            "max_calls": f"{value:,} call{plural}",
            "max_total_tokens": f"{value:,} tokens",
            "timeout": f"{value:g} second{plural}",
            "max_turns": f"{value} turn{plural}",
        }[limit]
        fits = "is reached" if limit in ("timeout", "max_turns", "max_calls") else "has no room for the next call"
        super().__init__(limit, f"The limit of {amount} {fits}.")


@dataclass(frozen=True, slots=True)
class Spend:
    cost: float = 0.0
    tokens: int = 0
    calls: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.cost + other.cost, self.tokens + other.tokens, self.calls + other.calls)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.cost - other.cost, self.tokens - other.tokens, self.calls - other.calls)


@dataclass(frozen=True, slots=True)
class Reservation:
    spend: Spend
    input_tokens: int
    output_tokens: int
    """The output limit to send."""
    squeezed_by: Limit | None
    """The limit that made the output limit smaller than was asked."""


def doubled_past(limit: float, needed: float) -> float:
    """What to suggest in place of a limit that was reached."""
    doubled = limit * 2 or 1
    while doubled < needed:
        doubled *= 2
    return doubled


def input_bound(request: Request) -> int:
    """The most input tokens that a request can be billed for: no token is shorter than a byte."""
    parts = [request.system, request.schema, *(message.content for message in request.messages)]
    size = len(json.dumps(parts, ensure_ascii=False).encode("utf-8", "replace"))
    # Thinking is sent in a sealed form, and billed as the tokens that it stands for.
    size += sum(max(len(thought.blocks), thought.tokens) for m in request.messages if (thought := m.thought))
    return size + _REQUEST_OVERHEAD + _MESSAGE_OVERHEAD * len(request.messages)


def worst(spec: ModelSpec, input_tokens: int, output_tokens: int) -> Spend:
    cost = spec.prices.worst(input_tokens, output_tokens) if spec.prices else 0.0
    return Spend(cost, input_tokens + output_tokens, 1)


class Budget:
    def __init__(self, limits: Limits, spent: Spend, seconds_used: float) -> None:
        self.limits = limits
        self.spent = spent
        self._reserved = Spend()
        self._held = Spend()
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()
        self._clock = asyncio.get_running_loop().time
        self._began = self._clock() - seconds_used

    @property
    def seconds(self) -> float:
        return self._clock() - self._began

    def deadline(self, *, closing: bool) -> float | None:
        """When work must end, on the event loop's clock. It ends early enough to leave time for the closing answer."""
        timeout = self.limits.timeout
        if timeout is None:
            return None
        return self._began + timeout - (0 if closing else min(_CLOSING_SECONDS, timeout * _CLOSING_TIME_SHARE))

    def hold_back(self, wanted: Spend, least: Spend, share: float) -> None:
        """Keeps room for the closing answer: what it wants, up to a share of each limit, and never under its least."""
        cost = min(wanted.cost, share * (self.limits.max_cost or 0))
        tokens = min(wanted.tokens, int(share * (self.limits.max_total_tokens or 0)))
        self._held = Spend(max(cost, least.cost), max(tokens, least.tokens), least.calls)

    def blocker(self, spend: Spend, *, closing: bool) -> Limit | None:
        """The limit that this would pass, on top of what is already spent."""
        total = self.spent + spend if closing else self.spent + spend + self._held
        if total.calls > (self.limits.max_calls or math.inf):
            return "max_calls"
        if total.tokens > (self.limits.max_total_tokens or math.inf):
            return "max_total_tokens"
        # The margin is for rounding: sums taken in another order must stay under the cap too.
        if self.limits.max_cost is not None and spend.cost and total.cost > self.limits.max_cost * (1 - 1e-9):
            return "max_cost"
        return None

    async def reserve(self, spec: ModelSpec, input_tokens: int, outputs: range, *, closing: bool) -> Reservation:
        """Waits for room for the largest of these output limits. With nothing left in flight, takes a smaller one."""

        def blocker(output_tokens: int, others: Spend) -> Limit | None:
            return self.blocker(worst(spec, input_tokens, output_tokens) + others, closing=closing)

        async with self._queue:
            while True:
                if limit := blocker(outputs[0], Spend()):
                    total = self.spent + self._held + worst(spec, input_tokens, outputs[0])
                    needed = {"max_cost": total.cost, "max_total_tokens": total.tokens}.get(limit, total.calls)
                    raise LimitReached(limit, self.limits, needed)
                limit = blocker(outputs[-1], self._reserved)
                if limit is None or not self._reserved.calls:
                    break
                self._settled.clear()
                await self._settled.wait()
            granted = outputs[-1]
            if limit:
                granted = outputs[bisect.bisect(outputs, False, key=lambda size: bool(blocker(size, Spend()))) - 1]
            reservation = Reservation(worst(spec, input_tokens, granted), input_tokens, granted, limit)
            self._reserved += reservation.spend
            return reservation

    def settle(self, reservation: Reservation, actual: Spend) -> None:
        self._reserved = self._reserved - reservation.spend if self._reserved.calls > 1 else Spend()
        self.spent += actual
        self._settled.set()
