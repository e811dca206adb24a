"""The repl plan: the root model works on the corpus through code."""

from collections.abc import Mapping

from rlm.engine.context import ROOT, RunContext
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import TIERS, Tier
from rlm.plans.base import Plan, PlanResult
from rlm.plans.repl.agent import Agent
from rlm.runs.spec import RunSpec


class ReplPlan(Plan):
    needs_sandbox = True

    def tiers(self, spec: RunSpec) -> tuple[Tier, ...]:
        return TIERS if spec.limits.max_depth else ("root",)

    def warnings(self, models: Mapping[Tier, ModelSpec]) -> list[str]:
        if models["root"].can.write_code:
            return []
        return ["A small local model writes wrong code with confidence. Prefer --plan lookup with it."]

    async def run(self, run: RunContext) -> PlanResult:
        root = Agent(run, ROOT, "root", run.question)
        answer = await root.answer()
        return PlanResult(answer, root.review.conclude())


PLAN = ReplPlan()
