"""Asks a stronger model about a random sample of a map's items, and measures how often the two agree."""

import math
import random
from typing import Any

from rlm.engine.context import RunContext
from rlm.operators.apply import apply
from rlm.operators.items import Item
from rlm.operators.mapper import Outcome
from rlm.operators.task import Task
from rlm.runs.results import Audit

_Z = 1.959964
_EXAMPLES = 10


def wilson(agreed: float, asked: int) -> tuple[float, float]:
    """The 95% interval. Unlike the textbook one, it holds for few items and for rates near 0 or 1."""
    rate, spread = agreed / asked, _Z**2 / asked
    middle = (rate + spread / 2) / (1 + spread)
    half = _Z * math.sqrt(rate * (1 - rate) / asked + spread / (4 * asked)) / (1 + spread)
    return max(0.0, middle - half), min(1.0, middle + half)


def _plain(value: Any) -> Any:
    """The value in a form to compare. Case and spacing are no disagreement."""
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return " ".join(value.casefold().split()) if isinstance(value, str) else value


class Auditor:
    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._random = random.Random(0)
        self._offered = 0
        self._sample: list[tuple[Item, Any]] = []

    def offer(self, item: Item, outcome: Outcome) -> None:
        """Offers an item to the sample. Each answered item has the same chance of being in the sample."""
        if not self._wanted or outcome.error or item.blank:
            return
        self._offered += 1
        if len(self._sample) < self._wanted:
            self._sample.append((item, outcome.result))
        elif (place := self._random.randrange(self._offered)) < self._wanted:
            self._sample[place] = item, outcome.result

    async def check(self, run: RunContext, task: Task) -> Audit | None:
        if not self._sample:
            return None
        if run.models["subcall"].name == run.models["bulk"].name:
            run.warn("The audit asked the same model again, so it measures only consistency. Name a --subcall-model.")
        second: list[Outcome] = []
        items = (item for item, _ in self._sample)
        applied = await apply(
            run,
            task,
            items,
            lambda _, outcome: second.append(outcome),
            agent="audit",
            tier="subcall",
            pack=1,
            audit=True,
        )
        applied.raise_if_broken()
        pairs = [(*first, other.result) for first, other in zip(self._sample, second, strict=True) if not other.error]
        if len(pairs) < len(second):
            run.warn(
                f"{len(second) - len(pairs):,} of the audit's {len(second):,} items got no answer, and are left out."
            )
        if not pairs:
            return None
        differing = [
            {"source": item.stored and item.stored.document.source, "line": item.line, "result": mine, "audit": other}
            for item, mine, other in pairs
            if _plain(mine) != _plain(other)
        ]
        agreed = len(pairs) - len(differing)
        low, high = wilson(agreed, len(pairs))
        return Audit(
            items=len(pairs),
            agreed=agreed,
            agreement=agreed / len(pairs),
            low=low,
            high=high,
            disagreements=differing[:_EXAMPLES],
        )
