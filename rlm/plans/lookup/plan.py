"""The lookup plan: search, read the best passages, and answer with a checked quote."""

import asyncio
from typing import Any

from rlm.engine.context import RunContext
from rlm.plans.base import Plan, PlanResult
from rlm.plans.lookup.extractive import extract
from rlm.plans.lookup.hosted import read

NOT_FOUND = "not found"


class LookupPlan(Plan):
    async def run(self, run: RunContext) -> PlanResult:
        return PlanResult(await _lookup(run))


PLAN = LookupPlan()


async def _lookup(run: RunContext) -> Any:
    local = not run.models["root"].can.write_code
    finding = await (extract if local else read)(run)
    if finding.quote:
        await asyncio.to_thread(
            run.citations.add, finding.quote.text, doc=finding.quote.doc_id, near=finding.quote.start
        )
    run.warn(
        f"The lookup plan read {finding.chars_read:,} of {run.corpus.chars:,} characters "
        f"({_percent(finding.chars_read, run.corpus.chars)}), chosen by search. "
        "It cannot count or compare across the whole corpus."
    )
    return finding.answer if finding.quote else NOT_FOUND


def _percent(part: int, whole: int) -> str:
    share = part / max(whole, 1)
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
