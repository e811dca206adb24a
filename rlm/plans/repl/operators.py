"""`llm_map`: the map, for an agent's code."""

from typing import Any

from rlm.engine.context import ROOT, RunContext
from rlm.engine.fanout import Batch
from rlm.errors import UsageError
from rlm.models.protocol import Tier
from rlm.operators.apply import apply
from rlm.operators.instruction import Instruction
from rlm.operators.items import Item, value_text
from rlm.operators.labels import checked_labels
from rlm.operators.mapper import Outcome
from rlm.runs.journal import digest
from rlm.runs.schema import read_schema


async def map_values(
    run: RunContext,
    agent: str,
    tier: Tier,
    values: list[Any],
    instruction: str,
    labels: list[str] | None,
    schema: dict[str, Any] | None,
) -> Batch:
    if not instruction.strip() or (labels is not None and schema is not None):
        raise UsageError("llm_map needs an instruction, and takes labels or a schema but not both.")
    checked = None if labels is None else checked_labels(labels), None if schema is None else read_schema(schema)
    task = Instruction(run.prompts, instruction, *checked)
    texts = [value_text(value, ()) for value in values]
    keys = [digest(agent, instruction, text) for text in texts]
    batch = Batch([], {})

    def sink(_: Item, outcome: Outcome) -> None:
        run.counter.end(keys[len(batch.values)], outcome.error)
        if outcome.error:
            batch.failures[len(batch.values)] = outcome.error
        batch.values.append(outcome.result)
        if agent == ROOT:
            run.reporter.progress("Items", len(batch.values), len(values))

    run.counter.begin(keys)
    applied = await apply(run, task, map(Item, texts), sink, agent=agent, tier=tier)
    applied.raise_if_broken()
    return batch
