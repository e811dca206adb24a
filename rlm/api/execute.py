"""Carries out a stored run, for the first time or again, and records how it ended."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from filelock import FileLock, Timeout

from rlm.config.settings import Settings
from rlm.engine.caller import Caller
from rlm.engine.context import ROOT, RunContext
from rlm.engine.prompts import Prompts
from rlm.engine.reporter import Reporter
from rlm.engine.tools import Toolbox, Tools
from rlm.errors import RLMError, StoreError, UsageError
from rlm.ingest.skips import GAPS
from rlm.models.catalog import ModelSpec, resolve
from rlm.models.connect import connect
from rlm.models.protocol import Model, ModelError, Tier
from rlm.plans.repl.agent import Agent
from rlm.repl import choose_backend
from rlm.runs.budget import Budget, LimitReached, Stopped, doubled_past
from rlm.runs.citations import Citations
from rlm.runs.events import Finished, Ready, Started
from rlm.runs.journal import Journal, outstanding, usage
from rlm.runs.results import RunResult, Status
from rlm.runs.spec import Limits, RunSpec, limits_in_force
from rlm.search.index import Progress
from rlm.store import runs
from rlm.store.database import Store
from rlm.world.corpus import Corpus

_HEARTBEAT_SECONDS = 1


class RunError(RLMError):
    """No model could be reached, so the run never got under way."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(f"{result.message}\nTo continue: {result.resume_command}")
        self.result = result


@dataclass(frozen=True)
class Resources:
    """All that can be checked before anything is stored or spent."""

    settings: Settings
    models: Mapping[Tier, ModelSpec]
    limits: Limits
    sandbox: str
    prompts: Prompts
    reporter: Reporter
    tools: Tools
    executor: Executor | None
    connected: Mapping[str, Model] = field(default_factory=dict)
    """Models that are already open, by name. They outlive the run."""


async def equip(
    settings: Settings,
    setup: RunSpec,
    models: Mapping[Tier, ModelSpec],
    reporter: Reporter,
    tools: Tools,
    executor: Executor | None,
) -> Resources:
    if setup.cluster and "root" in setup.tiers:
        resolve(models["root"].name, settings)  # Only the root needs a key on this machine.
    limits, unpriced = limits_in_force(setup, models)
    prompts = Prompts(settings.home)
    warnings = [*settings.warnings, *prompts.check(), *filter(None, [unpriced])]
    sandbox = await asyncio.to_thread(choose_backend, setup.sandbox) if setup.plan == "repl" else ""
    if sandbox == "none":
        warnings.append("The sandbox is off: the model's code can read your files and use the network.")
    if setup.plan == "repl" and models["root"].api == "local":
        warnings.append("A small local model writes wrong code with confidence. Prefer --plan lookup with it.")
    used: dict[str, str] = {tier: models[tier].name for tier in setup.tiers}
    reporter.emit(Started(setup.plan, used, limits.max_cost, limits.max_total_tokens))
    for warning in warnings:
        reporter.warn(warning)
    return Resources(settings, models, limits, sandbox, prompts, reporter, tools, executor)


@contextmanager
def locked(store: Store, path: str, what: str, wait: float = 0) -> Iterator[None]:
    """The system frees the lock when its process dies, however that happens."""
    lock = FileLock(path, thread_local=False)
    with store.explaining():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise RLMError(f"{what} is already running in another process. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def claimed(store: Store, run_id: str) -> AbstractContextManager[None]:
    # Long enough for `rlm runs`, which takes the lock for a moment to see whether a run is alive.
    return locked(store, runs.lock_path(store, run_id), f"Run {run_id}", wait=0.2)


async def connect_missing(
    models: dict[str, Model], setup: RunSpec, resources: Resources, progress: Progress, stack: AsyncExitStack
) -> None:
    """Adds those that the run calls from this machine. They close with the stack."""
    for spec in (resources.models[tier] for tier in setup.tiers if tier not in setup.remote_tiers):
        if spec.name not in models:
            models[spec.name] = await connect(spec, resources.settings, progress)
            stack.push_async_callback(models[spec.name].aclose)


async def execute(store: Store, row: runs.RunRow, setup: RunSpec, resources: Resources, *, resumed: bool) -> RunResult:
    """The caller has claimed the run."""
    reporter = resources.reporter
    corpus = Corpus(store, row.session, runs.document_seqs(store, row.id), reporter.progress)
    if missing := len(corpus.seqs) - len(corpus.documents):
        raise UsageError(f"{missing:,} of the documents of run {row.id} have been deleted. Start a new run.")
    reporter.emit(Ready(row.id, len(corpus.documents), corpus.chars))
    for warning in setup.warnings:
        reporter.warn(warning)

    async with AsyncExitStack() as stack:
        models = dict(resources.connected)
        await connect_missing(models, setup, resources, reporter.progress, stack)
        if resumed:
            runs.reopen(store, row.id, setup.model_dump_json())
        journal = Journal(store, row.id, resumed=resumed)
        budget = Budget(resources.limits, journal.spent(), row.seconds)
        run = RunContext(
            id=row.id,
            question=row.question,
            spec=setup,
            settings=resources.settings,
            models=resources.models,
            sandbox=resources.sandbox,
            corpus=corpus,
            prompts=resources.prompts,
            budget=budget,
            journal=journal,
            caller=Caller(resources.models, models, budget, journal, reporter),
            toolbox=Toolbox(resources.tools, journal, resources.executor),
            citations=Citations(corpus),
            reporter=reporter,
        )
        stack.callback(asyncio.create_task(_heartbeat(store, run)).cancel)
        return await _conclude(store, row, run, stack)


async def _heartbeat(store: Store, run: RunContext) -> None:
    """The time limit is a total, so a killed run must have left its time behind."""
    with suppress(StoreError):
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            runs.record_time(store, run.id, run.budget.seconds)
            run.journal.reads.save()


async def _conclude(store: Store, row: runs.RunRow, run: RunContext, stack: AsyncExitStack) -> RunResult:
    def record(status: Status, stop: Stopped | None, answer: Any = None) -> RunResult:
        if answer is None and status == "partial" and run.salvage and not run.schema:
            answer = run.salvage
            run.warn("No closing answer could be had, so this is the finished work, with null for what is missing.")
        result = _result(store, row, run, status, stop, answer)
        run.journal.reads.save()
        runs.finish(store, row.id, status, result.model_dump_json(), run.budget.seconds)
        run.reporter.emit(Finished(result))
        return result

    # A map's calls each keep to the deadline. Past it, it only writes its records, which must not be cut off.
    deadline = None if run.spec.plan == "map" else run.budget.deadline(closing=True)
    try:
        async with asyncio.timeout_at(deadline) as clock:
            if run.spec.cluster:
                from rlm.engine.cluster import join_cluster

                await join_cluster(run, stack)
            answer = await _follow_plan(run)
    except asyncio.CancelledError:
        record("partial", Stopped("interrupted", "The run was interrupted."))
        raise
    except TimeoutError:
        if not clock.expired():
            raise
        return record("partial", LimitReached("timeout", run.budget.limits))
    except LimitReached as limit:
        return record("partial", run.limit or limit)
    except (Stopped, ModelError) as error:
        stop = error if isinstance(error, Stopped) else Stopped("provider", str(error))
        result = record("failed", stop)
        if not run.caller.answered:
            raise RunError(result) from None
        return result
    except RLMError as error:
        with suppress(StoreError):
            record("failed", Stopped("error", str(error)))
        raise
    gap = run.limit or run.cut_short or _gap(run)
    return record("partial" if gap else "complete", gap, answer)


async def _follow_plan(run: RunContext) -> Any:
    if run.spec.plan == "lookup":
        from rlm.plans.lookup.plan import lookup

        return await lookup(run)
    if run.spec.plan == "scan":
        from rlm.plans.scan import scan

        return await scan(run)
    if run.spec.plan == "map":
        from rlm.plans.map import map_plan

        return await map_plan(run)
    if run.spec.plan == "direct":
        from rlm.plans.direct import direct

        return await direct(run)
    return await Agent(run, ROOT, "root", run.question).answer()


def _gap(run: RunContext) -> Stopped | None:
    coverage = run.counter.coverage
    if coverage.failed > run.counter.beyond_retry:
        cause = next(iter(run.counter.causes.most_common(1)), ("They were cut short.",))[0]
        return Stopped("failed_items", f"{coverage.failed:,} of {coverage.items:,} items failed. {cause}")
    if unread := [skip for skip in run.spec.skipped if skip.kind in GAPS]:
        more = f" (and {len(unread) - 1:,} more)" if len(unread) > 1 else ""
        return Stopped("skipped_sources", f"{unread[0].source} was not read{more}: {unread[0].reason}.")
    return None


def _result(
    store: Store, row: runs.RunRow, run: RunContext, status: Status, stop: Stopped | None, answer: Any
) -> RunResult:
    used = usage(store, row.id, run.journal.replayed)
    citations = run.citations.all if status != "failed" else []
    if status == "partial" and answer is None and row.result:
        earlier = RunResult.model_validate_json(row.result)
        if earlier.answer is not None:
            answer, citations = earlier.answer, earlier.citations
            run.warn("The run stopped before it had a new answer, so this is the one from before it was resumed.")
    if used.lost:
        run.warn(f"{used.lost:,} of the calls got no reply. They may be billed, so they count at their worst case.")
    for warning in outstanding(store, row.id):
        run.warn(warning)
    return RunResult(
        run_id=row.id,
        session_id=row.session,
        status=status,
        stop_reason=stop.reason if stop else None,
        message=str(stop) if stop else None,
        resume_command=_resume_command(row.id, stop, run.budget) if stop else None,
        answer=answer,
        plan=run.spec.plan,
        models=dict(run.spec.models.items()),
        warnings=list(run.reporter.warnings),
        skipped=run.spec.skipped,
        citations=citations,
        coverage=run.counter.coverage,
        usage=used,
        **run.extras,
    )


def _resume_command(run_id: str, stop: Stopped, budget: Budget) -> str | None:
    if stop.reason in ("skipped_sources", "no_progress"):
        return None
    if isinstance(stop, LimitReached):
        # Writing a large map's records can take it far past its time limit.
        needed = budget.seconds * 1.5 if stop.reason == "timeout" else stop.needed
        doubled = doubled_past(getattr(budget.limits, stop.reason), needed)
        return f"rlm resume {run_id} --{stop.reason.replace('_', '-')} {doubled:.12g}"
    return f"rlm resume {run_id}"
