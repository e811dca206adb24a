"""What every plan provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from rlm.engine.context import RunContext
from rlm.engine.prompts import Prompts
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Tier
from rlm.runs.results import Estimate
from rlm.runs.spec import RunSpec
from rlm.world.corpus import Corpus


@dataclass(frozen=True)
class Proposal:
    """A run whose corpus is loaded, before it is stored or anything is spent."""

    question: str
    spec: RunSpec
    """The plan may fill it in, and add warnings."""
    corpus: Corpus
    models: Mapping[Tier, ModelSpec]
    prompts: Prompts
    dry_run: bool
    stack: ExitStack
    """Closes when the run has ended, or will not begin."""


@dataclass(frozen=True)
class PlanResult:
    answer: Any = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the run's result, such as a map's `out` and `counts`."""


class Plan(ABC):
    """One way to get from a question to an answer. The engine adds the budget, the journal and resuming."""

    needs_sandbox = False
    keeps_own_deadline = False
    """Whether it stops its own calls at the time limit, and must not be cut off while it finishes."""

    def tiers(self, spec: RunSpec) -> tuple[Tier, ...]:
        """The tiers that it may call, strongest first."""
        return ("root",)

    def warnings(self, models: Mapping[Tier, ModelSpec]) -> list[str]:
        """What the user should know of running it with these models."""
        return []

    async def prepare(self, proposal: Proposal) -> Estimate | None:
        """Checks all that can be checked without a call, and estimates the cost if it can. Not called on resume."""
        return None

    @abstractmethod
    async def run(self, run: RunContext) -> PlanResult:
        """Answers `run.question`. On resume it is called again from the start, and the journal answers its calls."""
