"""Writes down each attempt before it is sent and each reply as it arrives, and serves them to a resumed run."""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import astuple, dataclass, field
from typing import Any

from rlm.models.catalog import ModelSpec
from rlm.models.protocol import ModelError, Reply, Request, Thought, Tier, Tokens
from rlm.runs.budget import Reservation, Spend
from rlm.runs.excerpts import head_and_tail
from rlm.runs.reads import Reads
from rlm.runs.results import TierUsage, Usage
from rlm.store import batches, runs
from rlm.store.database import Store, valid_text

_PROMPT_CHARS = 2000


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def question_key(agent: str) -> str:
    """Names the memo that holds what a child was asked."""
    return f"question of {agent}"


@dataclass(frozen=True, slots=True)
class Entry:
    """One call's place in the journal. Its attempts share it."""

    agent: str
    tier: Tier
    spec: ModelSpec
    key: str
    occurrence: int
    turns: tuple[int, ...]
    by_code: bool
    attempts: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Replayed(Reply):
    """A reply that came from the journal."""


class Journal:
    def __init__(self, store: Store, run_id: str, *, resumed: bool) -> None:
        self.replayed = 0
        self.reads = Reads(store, run_id)
        self._store = store
        self._run_id = run_id
        self._resumed = resumed
        self._next: dict[str, int] = {}
        self._doing: dict[str, tuple[tuple[int, ...], bool]] = {}

    def doing(self, agent: str, turn: int, *, code: bool) -> None:
        """Says where the agent's next calls belong: they ask for this turn's reply, or its code makes them."""
        above, _ = self._doing.get(agent.rpartition("/")[0], ((), False))
        self._doing[agent] = (*above, turn), code

    def child(self, agent: str, question: str) -> None:
        self.note(question_key(agent), valid_text(head_and_tail(question, _PROMPT_CHARS)))

    def open(self, agent: str, tier: Tier, spec: ModelSpec, request: Request, replay: bool) -> Entry | Reply:
        """The next reply to this request that is already paid for, or else an entry for a new call.

        The output limit is no part of the key, since the budget sets it. Nor are the effort and earlier thinking.
        """
        messages = [(message.role, message.content) for message in request.messages]
        key = digest(agent, spec.name, request.system, messages, request.schema, request.grammar)
        doing = self._doing.get(agent, ((), False))
        if not replay:
            return Entry(agent, tier, spec, key, 0, *doing)
        occurrence = self._next.get(key, 0)
        known = runs.answered(self._store, self._run_id, key, occurrence) if self._resumed else None
        self._next[key] = (known[0] if known else occurrence) + 1
        if known:
            self.replayed += 1
            return Replayed(known[1], known[2], thought=Thought(*json.loads(known[3])) if known[3] else None)
        return Entry(agent, tier, spec, key, occurrence, *doing)

    def sending(self, entry: Entry, request: Request, reservation: Reservation, state: str = "sent") -> int:
        row = runs.CallRow(
            agent=entry.agent,
            tier=entry.tier,
            model=entry.spec.name,
            state=state,
            measured=False,
            input_tokens=reservation.input_tokens,
            output_tokens=reservation.output_tokens,
            cost=reservation.spend.cost if entry.spec.prices else None,
            started_at=time.time(),
            ended_at=None,
            stop=None,
            error=None,
            prompt=valid_text(head_and_tail(request.messages[-1].content, _PROMPT_CHARS)),
            reply=None,
            turns=json.dumps(entry.turns),
            by_code=entry.by_code,
            retry_of=entry.attempts[0] if entry.attempts else None,
        )
        entry.attempts.append(runs.add_call(self._store, self._run_id, entry.key, entry.occurrence, row))
        return entry.attempts[-1]

    def replied(self, attempt: int, spec: ModelSpec, reply: Reply, problem: str | None) -> None:
        changes: dict[str, object] = {"reply": reply.text, "stop": reply.stop, "error": problem}
        if reply.tokens:
            changes |= {"measured": True, **_used(spec, reply.tokens)}
        if reply.thought:
            changes["thought"] = json.dumps(astuple(reply.thought))
        runs.update_call(self._store, attempt, state="unusable" if problem else "ok", ended_at=time.time(), **changes)

    def failed(self, attempt: int, spec: ModelSpec, error: ModelError | None, bound: Tokens | None = None) -> None:
        """Records a failed attempt.

        With no error, the call was cancelled in flight. `bound` is the most that a broken stream can have used.
        """
        changes: dict[str, object] = {"state": "lost", "error": valid_text(str(error or "Cancelled in flight."))}
        if error and not error.billed:
            changes |= {"state": "refused", "measured": True, "input_tokens": 0, "output_tokens": 0, "cost": 0.0}
        elif error and error.tokens:
            changes |= {"state": "unusable", "measured": True, **_used(spec, error.tokens)}
        elif bound:
            changes |= _used(spec, bound)
        runs.update_call(self._store, attempt, ended_at=time.time(), **changes)

    def place(self, *parts: object) -> str:
        """A key for the next occurrence of something other than a model call."""
        key = digest(*parts)
        self._next[key] = self._next.get(key, 0) + 1
        return f"{key[:12]}.{self._next[key]}"

    def recall(self, place: str) -> Any:
        return runs.memo(self._store, self._run_id, place) if self._resumed else None

    def note(self, place: str, value: object) -> None:
        runs.put_memo(self._store, self._run_id, place, value)

    async def remembered(self, compute: Callable[[], Awaitable[Any]], *parts: object) -> Any:
        """What this gave the first time, so that a resumed run sees the same."""
        place = self.place(*parts)
        value = self.recall(place)
        if value is None:
            value = await compute()
            self.note(place, value)
        return value

    def turn(self, agent: str, number: int, reply: str, cells: object) -> None:
        self.reads.save()
        runs.put_turn(self._store, self._run_id, agent, number, reply, cells)

    def spent(self) -> Spend:
        rows = runs.spending(self._store, self._run_id)
        return sum((Spend(row.cost, row.input_tokens + row.output_tokens, row.calls) for row in rows), Spend())

    def lost(self) -> Spend:
        """The part of what is spent that stands for calls whose real use is unknown."""
        rows = runs.spending(self._store, self._run_id)
        return sum((Spend(row.lost_cost, row.lost_tokens, row.lost) for row in rows), Spend())


def _used(spec: ModelSpec, tokens: Tokens) -> dict[str, object]:
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "thinking_tokens": tokens.thinking,
        "cost": spec.prices.cost(tokens) if spec.prices else None,
    }


def outstanding(store: Store, run_id: str) -> list[str]:
    """A warning, if the provider still holds batches of the run's."""
    out = [batch for batch in batches.unclosed(store, run_id) if batch.state != "draft"]
    if not out:
        return []
    names = ", ".join(batch.id or "a batch whose id is not yet known" for batch in out)
    return [f"Not yet collected: {names}. Until then, the calls there count at their worst case."]


def usage(store: Store, run_id: str, cached: int = 0) -> Usage:
    rows = runs.spending(store, run_id)
    tiers = {
        row.tier: TierUsage(
            calls=row.calls,
            input_tokens=row.input_tokens,
            output_tokens=row.output_tokens,
            thinking_tokens=row.thinking_tokens,
            cost_usd=None if row.unknown else row.cost,
        )
        for row in rows
    }
    costs = [tier.cost_usd for tier in tiers.values() if tier.cost_usd is not None]
    return Usage(
        calls=sum(tier.calls for tier in tiers.values()),
        cached=cached,
        lost=sum(row.lost for row in rows),
        lost_usd=sum(row.lost_cost for row in rows),
        thinking_tokens=sum(row.thinking_tokens for row in rows),
        input_tokens=sum(tier.input_tokens for tier in tiers.values()),
        output_tokens=sum(tier.output_tokens for tier in tiers.values()),
        cost_usd=sum(costs) if len(costs) == len(tiers) else None,
        by_tier=tiers,
    )
