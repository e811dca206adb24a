"""The lookup plan: search, read the best passages, and answer with a checked quote."""

import asyncio
import math

from rlm.engine.context import RunContext
from rlm.errors import UsageError
from rlm.models.local import DEFAULT_MODEL, LARGE_MODEL
from rlm.models.protocol import Tier
from rlm.plans.base import Plan, PlanResult, Proposal
from rlm.plans.lookup.finding import CLOSEST, NOT_FOUND, Finding, Quote
from rlm.plans.lookup.hosted import read
from rlm.pretrained import has_semantic_extra
from rlm.runs.results import Citation
from rlm.runs.spec import RunSpec
from rlm.search.scan import Place


class LookupPlan(Plan):
    def tiers(self, spec: RunSpec) -> tuple[Tier, ...]:
        """The tiers that a lookup calls.

        The judges need no help from rlm's own local models, but for a schema, so those are not even fetched.
        """
        ours = spec.models["root"] in (f"local:{DEFAULT_MODEL}", f"local:{LARGE_MODEL}")
        return () if ours and spec.answer_schema is None else ("root",)

    async def prepare(self, proposal: Proposal) -> None:
        if not proposal.models["root"].can.write_code:
            require_judges()

    async def run(self, run: RunContext) -> PlanResult:
        if run.models["root"].can.write_code:
            finding = await read(run)
        else:
            require_judges()
            from rlm.plans.lookup.local import extract

            finding = await extract(run)
        if not run.cut_short:
            run.warn(_extent(run, finding))
        for quote in finding.quotes:
            await asyncio.to_thread(run.citations.add, quote.text, doc=quote.doc_id, near=quote.start)
        if finding.quotes:
            return PlanResult(finding.answer)
        closest = map(Quote.of, finding.searched.hits[:CLOSEST]) if finding.closest is None else finding.closest
        return PlanResult(NOT_FOUND, {"closest": [_located(run, quote) for quote in closest]})


PLAN = LookupPlan()


def require_judges() -> None:
    if not has_semantic_extra():
        raise UsageError(
            'With no key, a lookup needs the "local" extra, which is not installed. Run pip install ".[local]" in '
            "rlm's checkout, or set ANTHROPIC_API_KEY or OPENAI_API_KEY to use a hosted model."
        )


def _located(run: RunContext, quote: Quote) -> Citation:
    return run.citations.at(Place(run.corpus.document(quote.doc_id), quote.start, quote.start + len(quote.text)))


def _extent(run: RunContext, finding: Finding) -> str:
    chars, covered = sum(len(hit.text) for hit in finding.searched.hits), finding.searched.vector_coverage
    share = chars / max(run.corpus.chars, 1)
    percent = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    partly = "" if covered in (None, 1) else f", whose vector index covers {math.floor((covered or 0) * 100)}%"
    return (
        f"The lookup plan read {chars:,} of {run.corpus.chars:,} characters ({percent}), chosen by search{partly}. "
        "It cannot count or compare across the whole corpus."
    )
