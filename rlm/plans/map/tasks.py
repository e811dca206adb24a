"""Which task a map asks of its items."""

from collections.abc import Mapping
from typing import Any

from rlm.engine.prompts import Prompts
from rlm.operators.extraction import Extraction
from rlm.operators.instruction import Instruction
from rlm.operators.labels import Labels
from rlm.operators.summary import Summary
from rlm.runs.spec import MapSpec


def map_task(
    prompts: Prompts, instruction: str, job: MapSpec, labels: Labels | None, schema: Mapping[str, Any] | None
) -> Instruction:
    kind = Extraction if job.each else Summary if job.group_by else Instruction
    return kind(prompts, instruction, labels, schema, cite=job.cite or job.each, multi=job.multi)
