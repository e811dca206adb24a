"""Starts a run from a question and its sources, or resumes one."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, TypedDict, get_args

from rlm.api.execute import Resources, claimed, equip, execute
from rlm.engine.context import ROOT
from rlm.engine.reporter import Reporter
from rlm.engine.tools import Tools, describe_tools
from rlm.errors import UsageError, did_you_mean
from rlm.ingest.logs import oldest_first
from rlm.ingest.paths import Filters
from rlm.models.catalog import ModelSpec, choose_models
from rlm.models.protocol import TIERS, Tier
from rlm.runs.events import Finished, Listener
from rlm.runs.excerpts import as_text, head_and_tail
from rlm.runs.results import RunResult
from rlm.runs.schema import read_schema
from rlm.runs.skips import count_kinds
from rlm.runs.spec import Earlier, Limits, Plan, RunSpec
from rlm.store import documents, runs, sessions
from rlm.store.database import Store, valid_text
from rlm.store.documents import Document
from rlm.world.load.sources import Loaded, Sources, Text, fingerprint, locate_all
from rlm.world.scope import Scope
from rlm.world.workspace import Workspace

_EARLIER_RUNS = 4
_EARLIER_CELLS = 10


class LimitOptions(TypedDict, total=False):
    """Limits are totals for the run. None leaves an option at its default."""

    max_cost: float | None
    max_calls: int | None
    max_total_tokens: int | None
    timeout: float | None
    concurrency: int | None
    cluster: str | None
    on_event: Listener | None
    home: str | os.PathLike[str] | None


class _ReplOptions(LimitOptions, total=False):
    max_turns: int | None
    max_depth: int | None
    sandbox: str | None
    tools: Tools | None


class ResumeOptions(_ReplOptions, total=False):
    batch: bool | None
    resubmit: bool | None


class CommonOptions(LimitOptions, total=False):
    """Those of both a run and a map."""

    session: str | None
    schema: Mapping[str, Any] | str | os.PathLike[str] | None
    fresh: bool | None
    model: str | None
    root_model: str | None
    subcall_model: str | None
    bulk_model: str | None
    encoding: str | None
    include: Sequence[str] | None
    exclude: Sequence[str] | None
    no_ignore: bool | None


class RunOptions(CommonOptions, _ReplOptions, total=False):
    continue_from: str | None
    plan: str | None


@contextmanager
def opened(options: LimitOptions, known: Mapping[str, object]) -> Iterator[tuple[Workspace, Reporter]]:
    for name in options.keys() - known.keys():
        raise UsageError(f'There is no option "{name}".{did_you_mean(name, list(known))}')
    reporter = Reporter(options.get("on_event"))
    with Workspace(options.get("home")) as world:
        try:
            yield world, reporter
        finally:
            reporter.close()


async def start(question: str, sources: Sources, options: RunOptions, executor: Executor | None = None) -> RunResult:
    """`executor` runs the tools that are not async."""
    if not isinstance(question, str) or not question.strip():
        raise UsageError("The question is empty. Give it as the first argument.")
    located = locate_all(sources)
    with opened(options, RunOptions.__annotations__) as (world, reporter):
        store, name, followed = world.store, options.get("session"), options.get("continue_from")
        before = runs.get(store, followed) if followed else None
        if before and name and sessions.get(store, name).id != before.session:
            raise UsageError(f'Run {before.id} is not in session "{name}". Leave the session out: it is carried over.')
        name = before.session if before else name
        if not located and not name:
            raise UsageError("There is nothing to read. Name a file, a folder, a glob or -, or give --session.")

        inherited = RunSpec.model_validate_json(before.setup) if before else None
        models = pick_models(world, options, inherited, name, loading=bool(located))
        schema, tools = options.get("schema"), options.get("tools") or {}
        setup = RunSpec(
            plan=_plan(options.get("plan") or ("lookup" if models["root"].api == "local" else "repl")),
            models={tier: spec.name for tier, spec in models.items()},
            limits=Limits().updated(options),
            answer_schema=None if schema is None else read_schema(schema),
            sandbox=options.get("sandbox") or world.settings.sandbox.backend,
            tools=describe_tools(tools),
            skipped=inherited.skipped if inherited and not located else [],
            earlier=[*inherited.earlier, _recap(store, before)][-_EARLIER_RUNS:] if before and inherited else [],
            fresh=bool(options.get("fresh")),
        )
        setup.place(options.get("cluster"), None)
        resources = await equip(world.settings, setup, models, reporter, tools, executor)
        session_id, corpus = await gather_corpus(world, setup, located, name, options, before, reporter)
        return await begin(store, session_id, question, setup, resources, corpus)


async def gather_corpus(
    world: Workspace,
    setup: RunSpec,
    located: Sequence[str | Text],
    name: str | None,
    options: CommonOptions,
    before: runs.RunRow | None,
    reporter: Reporter,
) -> tuple[str, list[Document]]:
    """Loads the sources, notes in the setup what was left out, and gives the session's id and the run's documents."""
    filters = Filters(options.get("include") or (), options.get("exclude") or (), not options.get("no_ignore"))
    with world.filling(name or fingerprint(located, filters), named=bool(name)) as session:
        loaded = await asyncio.to_thread(
            session.load_located, located, filters, options.get("encoding"), reporter.progress
        )
    corpus = _corpus(world.store, session, loaded, before, whole_session=bool(name))
    if not any(document.chars for document in corpus):
        raise UsageError(_emptiness(located, loaded, name))
    setup.skipped = [*setup.skipped, *loaded.skipped]
    setup.warnings = loaded.warnings + _skip_warning(loaded)
    return session.id, oldest_first(corpus, lambda document: document.source)


async def begin(
    store: Store, session_id: str, question: str, setup: RunSpec, resources: Resources, corpus: Sequence[Document]
) -> RunResult:
    sessions.touch(store, session_id)
    seqs = [document.seq for document in corpus]
    run_id = runs.create(store, session_id, valid_text(question), setup.model_dump_json(), seqs)
    with claimed(store, run_id):
        return await execute(store, runs.get(store, run_id), setup, resources, resumed=False)


async def resume(reference: str, options: ResumeOptions, executor: Executor | None = None) -> RunResult:
    with opened(options, ResumeOptions.__annotations__) as (world, reporter):
        store = world.store
        run_id = runs.get(store, reference).id
        with claimed(store, run_id):
            row = runs.get(store, run_id)
            setup = RunSpec.model_validate_json(row.setup)
            before, setup.limits = setup.limits, setup.limits.updated(options)
            if row.status and row.result:
                result = RunResult.model_validate_json(row.result)
                # With no time for new work, a replay could only be cut short, and lose the record of the turns.
                out_of_time = result.stop_reason == "timeout" and (setup.limits.timeout or 0) <= (before.timeout or 0)
                if result.status == "complete" or out_of_time:
                    reporter.emit(Finished(result))
                    return result
            setup.sandbox = options.get("sandbox") or setup.sandbox
            setup.place(options.get("cluster"), options.get("batch"))
            setup.resubmit = bool(options.get("resubmit"))
            models = choose_models(world.settings, setup.models, keyless=bool(setup.cluster))
            resources = await equip(world.settings, setup, models, reporter, options.get("tools") or {}, executor)
            sessions.touch(store, row.session)
            return await execute(store, row, setup, resources, resumed=True)


def _plan(name: str) -> Plan:
    plans: tuple[Plan, ...] = get_args(Plan)
    for plan in plans:
        if plan == name:
            return plan
    raise UsageError(f'Unknown plan "{name}". Use one of: {", ".join(plans)}.')


def pick_models(
    world: Workspace, options: Mapping[str, Any], inherited: RunSpec | None, session: str | None, *, loading: bool
) -> dict[Tier, ModelSpec]:
    """From the options, the run that is followed up and the session's hints. Only a load may create the session."""
    layers: list[Mapping[Tier, str | None]] = [
        {tier: options.get(f"{tier}_model") or options.get("model") for tier in TIERS},
        inherited.models if inherited else {},
    ]
    if session and (not loading or sessions.find(world.store, session)):
        hints = world.session(session, create=False).hints()
        layers.append({tier: getattr(hints, f"{tier}_model") for tier in TIERS})
    return choose_models(world.settings, *layers, keyless=options.get("cluster") not in (None, "none"))


def _corpus(
    store: Store, session: Scope, loaded: Loaded, before: runs.RunRow | None, *, whole_session: bool
) -> list[Document]:
    if before:
        earlier = documents.by_seq(store, runs.document_seqs(store, before.id))
        return list({doc.lineage or doc.id: doc for doc in (*earlier, *loaded.documents)}.values())
    if whole_session:
        return session.corpus().documents
    # A session that stands for a set of paths mirrors them: what is no longer there is retired.
    present = {document.seq for document in loaded.documents}
    documents.retire(store, session.id, set(documents.current_seqs(store, session.id)) - present)
    return loaded.documents


def _emptiness(located: Sequence[str | Text], loaded: Loaded, session: str | None) -> str:
    if not located:
        return f'Session "{session}" holds no text. Add some with rlm load, or name a source.'
    if not loaded.skipped:
        return "The sources are empty, so there is nothing to read. Check the paths."
    first = loaded.skipped[0]
    return (
        f"The sources hold no text that rlm can read. Skipped: {count_kinds(loaded.skipped)}, "
        f"such as {first.source} ({first.reason}). Name other files, or loosen the filters."
    )


def _skip_warning(loaded: Loaded) -> list[str]:
    return [f"Left out of the corpus: {count_kinds(loaded.skipped)}. --json lists them."] if loaded.skipped else []


def _recap(store: Store, row: runs.RunRow) -> Earlier:
    result = RunResult.model_validate_json(row.result) if row.result else None
    cells = [cell for agent, _, _, cells in runs.turns(store, row.id) if agent == ROOT for cell in cells]
    return Earlier(
        question=row.question,
        answer=head_and_tail(as_text(result.answer), 6000) if result and result.answer is not None else "(none)",
        status=row.status or "unfinished",
        citations=[
            f"{os.path.basename(cited.source)}:{cited.line}: {head_and_tail(cited.quote, 300)}"
            for cited in (result.citations[:20] if result else [])
        ],
        code=[head_and_tail(cell["code"], 1500) for cell in cells if cell["failed"] is False][-_EARLIER_CELLS:],
    )
