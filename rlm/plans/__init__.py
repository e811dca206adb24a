"""What a run does with its question. This is the registry of plans; each is imported only when it is used."""

from copy import copy
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from rlm.errors import UsageError

if TYPE_CHECKING:
    from rlm.plans.base import Plan


class Entry(NamedTuple):
    module: str
    """Its `PLAN` is the plan."""
    commands: tuple[str, ...] = ("run", "eval")
    """The commands that offer it."""


PLANS = {
    "repl": Entry("rlm.plans.repl.plan"),
    "scan": Entry("rlm.plans.scan"),
    "lookup": Entry("rlm.plans.lookup.plan"),
    "sql": Entry("rlm.plans.sql.plan"),
    "direct": Entry("rlm.plans.direct", ("eval",)),
    "map": Entry("rlm.plans.map.plan", ("map",)),
}


def plan_names(command: str) -> list[str]:
    """The plans that a command offers."""
    return [name for name, entry in PLANS.items() if command in entry.commands]


def load_plan(name: str) -> "Plan":
    """The plan that a run's spec names. Each run has its own copy, which may keep what it has prepared."""
    if name not in PLANS:
        raise UsageError(f'This run has the plan "{name}", which this version of rlm lacks. Upgrade rlm.')
    plan: Plan = import_module(PLANS[name].module).PLAN
    return copy(plan)
