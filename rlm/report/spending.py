"""Sets what a run used, tier by tier, against its limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rlm.models.protocol import TIERS
from rlm.report.figures import duration, money, share
from rlm.runs.spec import Limits
from rlm.runs.trajectory import Outline
from rlm.store import runs
from rlm.store.database import Store


class Segment(NamedTuple):
    tier: str
    start: float
    width: float
    """Both are percentages of the bar."""


@dataclass(frozen=True, slots=True)
class Meter:
    name: str
    used: str
    cap: str
    share: str
    segments: list[Segment]


def meters(store: Store, run: Outline) -> list[Meter]:
    """A meter for each limit in force. The amounts are those that the budget counts, so some may be a worst case."""
    stored = runs.limits(store, run.run_id)
    limits = Limits.model_validate_json(stored) if stored else run.limits
    rows = sorted(runs.spending(store, run.run_id), key=lambda row: TIERS.index(row.tier))
    whole = "{:,.0f}".format
    found = []
    for name, cap, parts, write in (
        ("Cost", limits.max_cost, {row.tier: row.cost for row in rows}, money),
        ("Tokens", limits.max_total_tokens, {row.tier: row.input_tokens + row.output_tokens for row in rows}, whole),
        ("Calls", limits.max_calls, {row.tier: row.calls for row in rows}, whole),
        ("Time", limits.timeout, {"all": run.seconds}, duration),
    ):
        if cap is not None:
            used = sum(parts.values())
            found.append(Meter(name, write(used), write(cap), share(used, cap), _segments(parts, max(cap, used))))
    return found


def _segments(parts: Mapping[str, float], whole: float) -> list[Segment]:
    segments, start = [], 0.0
    for tier, part in parts.items():
        if part:
            # Wide enough to be seen.
            segments.append(Segment(tier, round(start, 2), round(max(0.3, 100 * part / whole), 2)))
            start += segments[-1].width
    return segments
