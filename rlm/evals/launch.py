"""Starts an eval, or carries on the one that has the same suite, seed, data and models."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rlm.api.execute import locked
from rlm.api.options import ModelOptions
from rlm.api.resources import Resources, equip, opened, pick_models, usual_plan
from rlm.config.home import bundled
from rlm.engine.reporter import Reporter
from rlm.errors import NotFoundError, RLMError, UsageError, did_you_mean
from rlm.evals.datasets import read_dataset
from rlm.evals.options import EvalOptions, Method, read_methods, read_sizes
from rlm.evals.results import EvalResult, Trial, summarise
from rlm.evals.state import EvalState, session_for
from rlm.evals.suites import SUITES
from rlm.evals.task_file import read_tasks
from rlm.evals.tasks import Generated, Given, load_tasks
from rlm.evals.trials import Trials
from rlm.runs.budget import LimitReached, Stopped, doubled_past
from rlm.runs.events import Listener, Started
from rlm.runs.journal import digest
from rlm.runs.results import Status
from rlm.runs.spec import Limits, RunSpec
from rlm.store import documents, jobs
from rlm.world.scope import Scope
from rlm.world.workspace import Workspace

_SIZES = ("8K", "128K")
_TRIALS = 5


@dataclass(frozen=True)
class _Questions:
    identity: object
    """The same for evals that can share trials."""
    cases: Callable[[Scope], list[Generated] | list[Given]]
    warnings: Sequence[str] = ()


def list_suites() -> str:
    lines = [f"  {name:<9}{suite.summary}" for name, suite in SUITES.items()]
    return "\n".join(["The suites are:", *lines, "Or name a JSON Lines file of questions, sources and answers."])


async def evaluate(
    options: EvalOptions, on_event: Listener, on_result: Callable[[Trial | EvalResult], None]
) -> EvalResult:
    """Runs an eval. `on_result` hears of each trial as it ends, and of the whole result even if it is cancelled."""
    named = {name: value for name, value in options.run.items() if name in ModelOptions.model_fields}
    given = ModelOptions.parse({**named, "on_event": on_event})
    with opened(given) as (world, reporter):
        store = world.store
        questions = _generated(world, options) if options.suite in SUITES else _given(world, options, reporter)
        methods, limits = await _equip(world, options, given, reporter)
        for warning in questions.warnings:
            reporter.warn(warning)
        models = next(iter(methods.values()))[0].models
        key, prompts = digest(questions.identity, models), _prompts_digest(world.settings.home)
        # Two processes would each spend what is left of the budget.
        with locked(store, store.path("locks", f"eval-{key}"), "This eval"):
            name, config = f"eval-{Path(options.suite).stem}", {**world.session_config(None), "eval_prompts": prompts}
            row = session_for(store, key, name, config, fresh=options.fresh)
            if row.config["eval_prompts"] != prompts:
                reporter.warn("The prompts have changed since this eval began. To measure only the new, add --fresh.")
            state = EvalState(store, row.id)
            try:
                with jobs.working(store, row.id, "eval"):
                    cases = await asyncio.to_thread(questions.cases, world.by_id(row.id))
                    trials = Trials(store, row.id, state, limits, methods, cases, reporter)
                    stop = await _until_stopped(trials, options, on_result)
            except RLMError:
                if state.empty:
                    world.delete(row.id)
                raise
            on_result(result := _result(trials, options, stop))
            return result


async def _until_stopped(
    trials: Trials, options: EvalOptions, on_result: Callable[[Trial | EvalResult], None]
) -> Stopped | None:
    try:
        await trials.carry_out(on_result)
    except Stopped as stop:
        return stop
    except asyncio.CancelledError:
        on_result(_result(trials, options, Stopped("interrupted", "The eval was interrupted.")))
        raise
    return None


def _generated(world: Workspace, options: EvalOptions) -> _Questions:
    suite, seed, sizes = SUITES[options.suite], options.seed or 0, read_sizes(options.sizes or _SIZES)
    if options.data and not suite.labelled:
        raise UsageError(f"--data goes with the suites count and pairs, not {options.suite}.")
    items = read_dataset(world, options.data, options.encoding) if options.data else None
    # Every size has its first task before any has its second, so an eval that is cut short is still balanced.
    numbers = range(1, (options.trials or _TRIALS) + 1)
    cases = [Generated(suite, items, seed, tokens, number) for number in numbers for tokens in sizes]
    return _Questions((options.suite, seed, items and items.texts), lambda _: cases, items.warnings if items else ())


def _given(world: Workspace, options: EvalOptions, reporter: Reporter) -> _Questions:
    path = options.suite
    if not os.path.exists(path) and not Path(path).suffix:
        raise NotFoundError(f'Unknown suite "{path}".{did_you_mean(path, list(SUITES))} {list_suites()}')
    if options.sizes or options.data or options.seed is not None:
        raise UsageError("--sizes, --seed and --data go with a built-in suite, not with a task file.")
    entries, warnings = read_tasks(world, path, options.encoding)
    return _Questions(
        os.path.realpath(path),
        lambda session: load_tasks(session, path, entries[: options.trials], options.encoding, reporter),
        warnings,
    )


async def _equip(
    world: Workspace, options: EvalOptions, given: ModelOptions, reporter: Reporter
) -> tuple[Mapping[Method, tuple[RunSpec, Resources]], Limits]:
    """What each method needs, and the limits for them all."""
    limits = given.over(Limits())
    models = pick_models(world, given, None, None, loading=False)
    usual = ("direct", usual_plan(models))
    methods, totals, silent = {}, limits, Reporter(None)
    for method in read_methods(options.methods or usual, limits.max_depth):
        setup = RunSpec(
            plan=method.plan,
            models={tier: spec.name for tier, spec in models.items()},
            limits=limits.updated({"max_depth": method.depth}),
            sandbox=given.sandbox or world.settings.sandbox.backend,
            fresh=True,
        )
        resources = await equip(world.settings, setup, models, given, silent)
        methods[method] = setup, resources
        totals = totals.updated(
            {"max_cost": resources.limits.max_cost, "max_total_tokens": resources.limits.max_total_tokens}
        )
    used: dict[str, str] = {tier: models[tier].name for _, each in methods.values() for tier in each.tiers}
    reporter.emit(Started(", ".join(map(str, methods)), used, totals.max_cost, totals.max_total_tokens))
    for warning in silent.warnings:
        reporter.warn(warning)
    return methods, totals


def _prompts_digest(home: Path) -> str:
    paths = (path for folder in (Path(bundled("prompts")), home / "prompts") for path in folder.glob("*.j2"))
    return digest({path.name: path.read_text("utf-8", "replace") for path in paths})


def _result(trials: Trials, options: EvalOptions, stop: Stopped | None) -> EvalResult:
    found, state = trials.so_far(), trials.state
    if not stop and (failed := [trial for trial in found if trial.state != "scored"]):
        stop = Stopped("provider", failed[-1].message or "")
    status: Status = "partial" if stop else "complete"
    if stop and stop.reason == "provider" and all(trial.score is None for trial in found):
        status = "failed"
    flawed = Counter((trial.method, trial.stop_reason) for trial in found if trial.state == "scored")
    warnings = [
        f"{count:,} of the {method} trials ended with {reason}, and are scored on what they gave. --json says why."
        for (method, reason), count in flawed.items()
        if reason
    ]
    for warning in warnings:
        trials.reporter.warn(warning)
    held = documents.current(trials.store, trials.session_id)
    return EvalResult(
        suite=options.suite,
        status=status,
        stop_reason=stop.reason if stop else None,
        message=str(stop) if stop else None,
        raise_to=doubled_past(getattr(trials.limits, stop.reason), stop.needed)
        if isinstance(stop, LimitReached)
        else None,
        session_id=trials.session_id,
        models=dict(next(iter(trials.methods.values()))[0].models.items()),
        calls=int(state.spent("max_calls")),
        cost_usd=state.cost,
        stored_bytes=sum(document.size for document in held),
        warnings=list(trials.reporter.warnings),
        rows=summarise(found),
        trials=found,
    )
