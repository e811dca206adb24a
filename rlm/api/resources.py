"""Picks and checks what a run needs besides its corpus: models, limits, a sandbox and prompts."""

import asyncio
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from rlm.api.options import ModelOptions, Options
from rlm.config.settings import ModelHints, Settings
from rlm.engine.prompts import Prompts
from rlm.engine.reporter import Reporter
from rlm.engine.tools import Tools
from rlm.errors import UsageError
from rlm.models.catalog import ModelSpec, choose_models, resolve
from rlm.models.connect import connect
from rlm.models.protocol import TIERS, Connection, Model, Tier
from rlm.models.thinking import with_efforts
from rlm.plans import load_plan
from rlm.plans.base import Plan
from rlm.repl import choose_backend
from rlm.runs.events import Started
from rlm.runs.spec import Limits, RunSpec, limits_in_force
from rlm.search.index import Progress
from rlm.store import sessions
from rlm.world.workspace import Workspace


@dataclass(frozen=True)
class Resources:
    """All that can be checked before anything is stored or spent."""

    plan: Plan
    settings: Settings
    models: Mapping[Tier, ModelSpec]
    tiers: tuple[Tier, ...]
    """Those that the run can call."""
    limits: Limits
    sandbox: str
    prompts: Prompts
    reporter: Reporter
    schema: Mapping[str, Any] | None
    """The spec's, with the class that it came from if there is one."""
    tools: Tools
    executor: Executor | None
    """Runs the tools that are not async."""
    connected: Mapping[str, Connection] = field(default_factory=dict)
    """Models that are already open, by name. They outlive the run."""


@contextmanager
def opened(options: Options) -> Iterator[tuple[Workspace, Reporter]]:
    """The store that the options name, and a reporter for their listener."""
    reporter = Reporter(options.on_event)
    with Workspace(options.home) as world:
        try:
            yield world, reporter
        finally:
            reporter.close()


def pick_models(
    world: Workspace, options: ModelOptions, inherited: RunSpec | None, session: str | None, *, loading: bool
) -> dict[Tier, ModelSpec]:
    """A model for each tier: from the options, else the run that is followed up, else the session's hints."""
    layers: list[Mapping[Tier, str | Model | None]] = [options.named_models, inherited.models if inherited else {}]
    # Only a load may create the session.
    if session and (row := (sessions.find if loading else sessions.get)(world.store, session)):
        hints = ModelHints.model_validate(row.config.get("model_hints") or {})
        layers.append({tier: getattr(hints, f"{tier}_model") for tier in TIERS})
    return choose_models(world.settings, *layers, keyless=options.cluster not in (None, "none"))


def usual_plan(models: Mapping[Tier, ModelSpec]) -> str:
    """The plan for a question when none is named."""
    return "repl" if models["root"].can.write_code else "lookup"


async def equip(
    settings: Settings,
    spec: RunSpec,
    models: Mapping[Tier, ModelSpec],
    options: Options,
    reporter: Reporter,
    executor: Executor | None = None,
) -> Resources:
    """Checks the resources for a spec, and reports that the run has started."""
    plan = load_plan(spec.plan)
    tiers = plan.tiers(spec)
    # Bulk reading is most of a run's calls, so only a map, which is nothing else, raises its effort.
    models = with_efforts(models, settings, {tier: spec.effort for tier in TIERS if tier != "bulk" or spec.map})
    if spec.cluster and not spec.remote(tiers):
        raise UsageError("A cluster takes only sub-calls, and this run makes none. Leave --cluster out.")
    if own := [tier for tier in spec.remote(tiers) if not models[tier].can.cluster]:
        raise UsageError(f"A cluster's workers cannot call {models[own[0]].id}, which is an object in this process.")
    if spec.cluster and "root" in tiers and models["root"].model is None:
        resolve(models["root"].name, settings)  # Only the root needs a key on this machine.
    limits, unpriced = limits_in_force(spec, [models[tier] for tier in tiers])
    prompts = Prompts(settings.home)
    warnings = [*settings.warnings, *prompts.check(), *filter(None, [unpriced])]
    sandbox = await asyncio.to_thread(choose_backend, spec.sandbox) if plan.needs_sandbox else ""
    if sandbox == "none":
        warnings.append("The sandbox is off: the model's code can read your files and use the network.")
    used: dict[str, str] = {tier: models[tier].name for tier in tiers}
    reporter.emit(Started(spec.plan, used, limits.max_cost, limits.max_total_tokens))
    for warning in (*warnings, *plan.warnings(models)):
        reporter.warn(warning)
    schema = options.answer_schema or spec.answer_schema
    return Resources(plan, settings, models, tiers, limits, sandbox, prompts, reporter, schema, options.tools, executor)


async def connect_missing(
    models: dict[str, Connection], spec: RunSpec, resources: Resources, progress: Progress, stack: AsyncExitStack
) -> None:
    """Opens the models that the run calls from this machine, and adds them to `models`. They close with the stack."""
    remote = spec.remote(resources.tiers)
    for wanted in (resources.models[tier] for tier in resources.tiers if tier not in remote):
        if wanted.name not in models:
            models[wanted.name] = await connect(wanted, resources.settings, progress)
            stack.push_async_callback(models[wanted.name].aclose)
