"""`llm_map`: the map, for an agent's code."""

import asyncio
import math
from functools import partial
from typing import Any

from rlm.engine.context import ROOT, RunContext
from rlm.engine.fanout import Batch
from rlm.errors import UsageError
from rlm.models.protocol import Tier
from rlm.operators.apply import Applied, apply
from rlm.operators.estimate import estimate
from rlm.operators.extraction import Extraction
from rlm.operators.fields import fields_schema, refuse_would_be_schema
from rlm.operators.instruction import Instruction
from rlm.operators.items import Item, value_text
from rlm.operators.labels import checked_labels
from rlm.operators.mapper import Outcome, Sink
from rlm.operators.trial import Doomed
from rlm.runs.journal import digest
from rlm.runs.schema import read_schema
from rlm.world.corpus import quiet

HELD_SHARE = 0.5
"""A map that is likely to cost more than this share of the money that is left gives its estimate first."""


class Maps:
    """One agent's calls of `llm_map`."""

    def __init__(self, run: RunContext, agent: str) -> None:
        self._run = run
        self._agent = agent
        self._warned: set[str] = set()

    def task(
        self, instruction: str, labels: object, schema: object, *, cite: bool, each: bool, multi: bool
    ) -> Instruction:
        """Checks the arguments. `schema` may be fields, as in "party, days int"."""
        if not instruction.strip() or (labels is not None and schema is not None):
            raise UsageError("llm_map needs an instruction, and takes labels or a schema but not both.")
        if multi and (labels is None or each):
            raise UsageError("multi=True needs labels, and does not go with each=True.")
        shape = None if schema is None else fields_schema(schema) if isinstance(schema, str) else read_schema(schema)
        if shape and self._run.spec.edition > 1:
            refuse_would_be_schema(shape, "schema=")
        named = None if labels is None else checked_labels(labels)
        kind = Extraction if each else Instruction
        return kind(self._run.prompts, instruction, named, shape, cite=cite or each, multi=multi)

    async def over(
        self, values: list[Any], task: Instruction, tier: Tier, agreement: float | None
    ) -> tuple[Batch, str]:
        """The results, and a note for the cell's output."""
        run, agent = self._run, self._agent
        texts = [value_text(value, ()) for value in values]
        keys = [digest(agent, task.instruction, text) for text in texts]
        if run.spec.edition > 1:
            await self._hold_if_dear(texts, task, tier, digest(keys))
        batch = Batch([], {})

        def sink(_: Item, outcome: Outcome) -> None:
            place = len(batch.values)
            run.counter.end(keys[place], outcome.error)
            if outcome.error:
                batch.failures[place] = outcome.error
            batch.values.append(_value(task, outcome, place))
            if agent == ROOT:
                run.reporter.progress("Items", len(batch.values), len(values))

        run.counter.begin(keys)
        if agreement is None:
            applied, note = await apply(run, task, map(Item, texts), sink, agent=agent, tier=tier), ""
        else:
            applied, note = await self._cascade(texts, task, tier, agreement, sink)
        # The items' errors tell the model why, and it can mend its instruction or its schema.
        if not isinstance(applied.stop, Doomed):
            applied.raise_if_broken()
        return batch, note

    async def _cascade(
        self, texts: list[str], task: Instruction, tier: Tier, agreement: float, sink: Sink
    ) -> tuple[Applied, str]:
        """Maps the texts with a cascade.

        Whole results are journalled: by a resume, later calls may have cached answers that replace the proxy's.
        """
        from rlm.operators.cascade.job import Job, cascade

        run = self._run
        place = run.journal.place(self._agent, "agreement", task.instruction, task.labels, tier, agreement, texts)
        outcomes: list[Outcome] = []
        if known := run.journal.recall(place):
            applied, note = Applied(None), known["note"]
            outcomes += map(Outcome, known["labels"])
        else:
            job = Job(task, agreement, partial(map, Item, texts), self._agent, tier, name=place)
            done = await cascade(run, job, lambda _, outcome: outcomes.append(outcome))
            applied, note = done.applied, done.notice or f"In llm_map, {'; '.join(done.summary.in_words())}."
            if not any(outcome.error for outcome in outcomes):
                run.journal.note(place, {"note": note, "labels": [outcome.result for outcome in outcomes]})
        for text, outcome in zip(texts, outcomes, strict=True):
            sink(Item(text), outcome)
        run.warn(note)
        return applied, note

    async def _hold_if_dear(self, texts: list[str], task: Instruction, tier: Tier, key: str) -> None:
        """Holds back a costly map by raising its estimate, the first time.

        It is journalled, as the cache and the money left will have changed.
        """
        run = self._run

        async def notice() -> str:
            cap, model = run.budget.limits.max_cost, run.models[tier]
            if cap is None:
                return ""
            left = cap - run.budget.spent.cost
            found = await asyncio.to_thread(
                estimate, run.corpus.store, task, model, map(Item, texts), None, run.spec.fresh, quiet
            )
            low, high = found.cost_low_usd or 0, found.cost_high_usd or 0
            if not low or math.sqrt(low * high) <= HELD_SHARE * left:
                return ""
            return (
                f"Nothing was sent. These {len(texts):,} items would cost about ${low:.3g} to ${high:.3g}, and "
                f"${left:.3g} is left. Narrow or sample them, or make the same call again to go ahead."
            )

        if key not in self._warned and (said := await run.journal.remembered(notice, self._agent, "estimate", key)):
            self._warned.add(key)
            raise UsageError(said)


def _value(task: Instruction, outcome: Outcome, place: int) -> Any:
    """What the code gets for an item. With its evidence, a result says which item it is of."""
    if isinstance(task, Extraction):
        return None if outcome.error else [thing | {"item": place} for thing in outcome.result or ()]
    if task.cite and outcome.result is not None:
        return {"result": outcome.result, "quote": outcome.quote, "item": place}
    return outcome.result
