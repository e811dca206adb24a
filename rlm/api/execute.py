"""Carries out a stored run, for the first time or again, and records how it ended."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from rlm.api.resources import Resources, connect_missing
from rlm.engine.caller import Caller
from rlm.engine.context import RunContext
from rlm.engine.reporter import Reporter
from rlm.engine.tools import Toolbox
from rlm.errors import RLMError, StoreError, UsageError
from rlm.models.protocol import ModelError
from rlm.plans.base import Plan, PlanResult
from rlm.runs.budget import Budget, LimitReached, Stopped
from rlm.runs.citations import Citations
from rlm.runs.events import Finished, Ready
from rlm.runs.files import delivered
from rlm.runs.journal import Journal, outstanding, usage
from rlm.runs.results import RunResult, Status, Unchecked
from rlm.runs.resuming import resume_command
from rlm.runs.schema import ClassSchema
from rlm.runs.skips import run_gaps
from rlm.runs.spec import RunSpec
from rlm.store import runs
from rlm.store.database import Store
from rlm.world.corpus import Corpus

_HEARTBEAT_SECONDS = 1


class RunError(RLMError):
    """No model could be reached, so the run never got under way."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(f"{result.message}\nTo continue: {result.resume_command}")
        self.result = result


@contextmanager
def locked(store: Store, path: str, what: str, wait: float = 0) -> Iterator[None]:
    """Holds a lock between processes. The system frees it when its process dies, however that happens."""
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


async def execute(store: Store, row: runs.RunRow, spec: RunSpec, resources: Resources, *, resumed: bool) -> RunResult:
    """Carries out a run that the caller has claimed, and stores its result however it ends."""
    reporter = resources.reporter
    seqs = runs.document_seqs(store, row.id)
    corpus = Corpus(store, row.session, seqs, reporter.progress, settings=resources.settings)
    corpus.first_edition = spec.edition < 2
    if missing := len(corpus.seqs) - len(corpus.documents):
        raise UsageError(f"{missing:,} of the documents of run {row.id} have been deleted. Start a new run.")
    reporter.emit(Ready(row.id, len(corpus.documents), corpus.chars))
    for warning in spec.warnings:
        reporter.warn(warning)

    async with AsyncExitStack() as stack:
        models = dict(resources.connected)
        await connect_missing(models, spec, resources, reporter.progress, stack)
        if resumed:
            runs.reopen(store, row.id, spec.model_dump_json())
        journal = Journal(store, row.id, resumed=resumed)
        budget = Budget(resources.limits, journal.spent(), row.seconds)
        run = RunContext(
            id=row.id,
            question=row.question,
            spec=spec,
            settings=resources.settings,
            models=resources.models,
            tiers=resources.tiers,
            schema=resources.schema,
            sandbox=resources.sandbox,
            corpus=corpus,
            prompts=resources.prompts,
            budget=budget,
            journal=journal,
            caller=Caller(resources.models, models, budget, journal, reporter),
            toolbox=Toolbox(resources.tools, journal, resources.executor),
            citations=Citations(corpus, journal),
            reporter=reporter,
        )
        stack.callback(asyncio.create_task(_heartbeat(store, run)).cancel)
        return await _conclude(store, row, resources.plan, run, stack)


async def _heartbeat(store: Store, run: RunContext) -> None:
    """Stores the time used so far. The time limit is a total, so a killed run must have left its time behind."""
    with suppress(StoreError):
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            runs.record_time(store, run.id, run.budget.seconds)
            run.journal.reads.save()


async def _conclude(store: Store, row: runs.RunRow, plan: Plan, run: RunContext, stack: AsyncExitStack) -> RunResult:
    """Follows the plan, and records the result."""

    def record(status: Status, stop: Stopped | None, outcome: PlanResult | None = None) -> RunResult:
        answer, fields = (outcome.answer, outcome.fields) if outcome else (None, run.so_far)
        if answer is None and status == "partial" and run.salvage and not run.schema:
            answer = run.salvage
            run.warn("No closing answer could be had, so this is the finished work, with null for what is missing.")
        result = _result(store, row, run, status, stop, answer).model_copy(update=fields)
        run.journal.reads.save()
        runs.finish(store, row.id, status, result.model_dump_json(), run.budget.seconds)
        return finished(result, run.schema, run.reporter)

    deadline = None if plan.keeps_own_deadline else run.budget.deadline(closing=True)
    try:
        async with asyncio.timeout_at(deadline) as clock:
            if run.spec.cluster:
                from rlm.engine.cluster import join_cluster

                await join_cluster(run, stack)
            outcome = await plan.run(run)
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
        stop = error if isinstance(error, Stopped) else Stopped("provider", error.with_id)
        result = record("failed", stop)
        if stop.reason == "provider" and not run.caller.answered:
            raise RunError(result) from None
        return result
    except RLMError as error:
        with suppress(StoreError):
            record("failed", Stopped("error", str(error)))
        raise
    gap = run.limit or run.cut_short or _gap(run)
    return record("partial" if gap else "complete", gap, outcome)


def finished(result: RunResult, schema: Mapping[str, Any] | None, reporter: Reporter) -> RunResult:
    """Reports a result, with its answer as instances of the caller's class if they gave one."""
    if isinstance(schema, ClassSchema) and result.answer is not None:
        result = _typed(result, schema)
    reporter.emit(Finished(result))
    return result


def _typed(result: RunResult, schema: ClassSchema) -> RunResult:
    misfits: list[str] = []

    def instance(value: Any) -> Any:
        # A lookup says "not found" whatever the schema, and the cache may be from before a validator was written.
        if value is not None and (problems := schema.problems(value)):
            misfits.append(problems[0])
            return value
        return None if value is None else schema.instance(value)

    if result.plan == "map":
        answer = [{**record, result.name: instance(record[result.name])} for record in result.answer]
    else:
        answer = instance(result.answer)
    said = [f"What does not fit {schema.model.__name__} is left as it came. {problem}" for problem in misfits[:1]]
    return result.model_copy(update={"answer": answer, "warnings": [*result.warnings, *said]})


def _gap(run: RunContext) -> Stopped | None:
    coverage = run.counter.coverage
    if coverage.failed > run.counter.beyond_retry:
        cause = next(iter(run.counter.causes.most_common(1)), ("They were cut short.",))[0]
        return Stopped("failed_items", f"{coverage.failed:,} of {coverage.items:,} items failed. {cause}")
    if unread := run_gaps(run.spec, run.corpus):
        more = f" (and {len(unread) - 1:,} more)" if len(unread) > 1 else ""
        return Stopped("skipped_sources", f"{unread[0].source} was not read{more}: {unread[0].reason}.")
    return None


def _result(
    store: Store, row: runs.RunRow, run: RunContext, status: Status, stop: Stopped | None, answer: Any
) -> RunResult:
    used = usage(store, row.id, run.journal.replayed)
    citations = run.citations.all if status != "failed" else []
    unchecked: list[Unchecked] = []
    if status == "partial" and answer is None and row.result:
        earlier = RunResult.model_validate_json(row.result)
        if earlier.answer is not None:
            answer, citations, unchecked = earlier.answer, earlier.citations, earlier.unchecked
            run.warn("The run stopped before it had a new answer, so this is the one from before it was resumed.")
    if used.lost:
        run.warn(f"{used.lost:,} of the calls got no reply. They may be billed, so they count at their worst case.")
    if run.escalations.count:
        run.warn(run.escalations.warning)
    files = delivered(store, row.session, row.id, run.spec.out_dir, run.warn)
    for warning in outstanding(store, row.id):
        run.warn(warning)
    return RunResult(
        run_id=row.id,
        session_id=row.session,
        status=status,
        stop_reason=stop.reason if stop else None,
        message=str(stop) if stop else None,
        resume_command=resume_command(row.id, stop, run.budget, run.journal.lost()) if stop else None,
        answer=answer,
        plan=run.spec.plan,
        models=dict(run.spec.models.items()),
        warnings=list(run.reporter.warnings),
        skipped=run.spec.skipped,
        citations=citations,
        unchecked=unchecked,
        files=files,
        coverage=run.counter.coverage,
        escalated=run.escalations.count,
        usage=used,
    )
