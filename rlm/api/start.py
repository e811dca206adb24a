"""The one launcher: options, spec, corpus, the plan's own checks, and then the run. Also resumes a run."""

import asyncio
import math
import os
from concurrent.futures import Executor
from contextlib import ExitStack

from rlm.api.corpus import load_sources, store_items
from rlm.api.execute import claimed, execute, finished
from rlm.api.options import ResumeOptions, StartOptions
from rlm.api.resources import equip, opened, pick_models, usual_plan
from rlm.engine.context import ROOT
from rlm.engine.reporter import Reporter
from rlm.engine.tools import describe_tools
from rlm.errors import UsageError
from rlm.models.catalog import restore_models
from rlm.plans.base import Proposal
from rlm.plans.choosing import choose_plan, has_a_choice
from rlm.runs.excerpts import as_text, head_and_tail
from rlm.runs.files import delivered, kept_files
from rlm.runs.results import Estimate, RunResult
from rlm.runs.spec import DEFAULT_MAX_COST, Earlier, Limits, RunSpec
from rlm.store import runs, sessions
from rlm.store.database import Store, valid_text

_EARLIER_RUNS = 4
_EARLIER_CELLS = 10


async def start(options: StartOptions, executor: Executor | None = None) -> RunResult:
    """Starts a new run of any plan. `executor` runs the caller's own code: tools that are not async, and iterators."""
    with opened(options) as (world, reporter), ExitStack() as starting, ExitStack() as stack:
        store = world.store
        before = _followed(store, options)
        session = before.session if before else options.session
        inherited = RunSpec.model_validate_json(before.setup) if before else None
        models = pick_models(world, options, inherited, session, loading=bool(options.sources))
        spec = RunSpec(
            plan=options.plan or usual_plan(models),
            models={tier: model.name for tier, model in models.items()},
            limits=options.over(Limits()),
            effort=options.effort or (inherited.effort if inherited and not inherited.map else None),
            answer_schema=options.answer_schema,
            sandbox=options.sandbox or world.settings.sandbox.backend,
            tools=describe_tools(options.tools),
            skipped=inherited.skipped if inherited and not options.sources else [],
            earlier=[*inherited.earlier, _recap(store, before)][-_EARLIER_RUNS:] if before and inherited else [],
            fresh=options.fresh,
            out_dir=os.fspath(options.out_dir) if options.out_dir else None,
            map=options.map_spec(),
        )
        spec.place(options.cluster, options.batch)
        # What can be checked before the sources are loaded is, unless the plan depends on them.
        undecided = not options.plan and has_a_choice(models["root"])
        resources = None if undecided else await equip(world.settings, spec, models, options, reporter, executor)

        if options.items is None:
            corpus = await load_sources(world, options, session, before, spec, reporter.progress, starting)
        else:
            corpus = await store_items(world, options.items, executor, reporter.progress, starting)
        if resources is None:
            spec.plan = await asyncio.to_thread(choose_plan, options.asked, corpus, world.settings)
            resources = await equip(world.settings, spec, models, options, reporter, executor)
        proposal = Proposal(options.asked, spec, corpus, resources.models, resources.prompts, options.dry_run, stack)
        estimate = await resources.plan.prepare(proposal)
        if options.dry_run:
            return _dry_run(proposal, estimate, reporter)
        _refuse_if_dear(estimate, spec)

        sessions.touch(store, corpus.session_id)
        run_id = runs.create(store, corpus.session_id, valid_text(options.asked), spec.model_dump_json(), corpus.seqs)
        with claimed(store, run_id):
            starting.close()
            return await execute(store, runs.get(store, run_id), spec, resources, resumed=False)


async def resume(options: ResumeOptions, executor: Executor | None = None) -> RunResult:
    """Carries on a stored run, under the limits that the options raise. A complete run gives its result again."""
    with opened(options) as (world, reporter):
        store = world.store
        run_id = runs.get(store, options.run_id).id
        with claimed(store, run_id):
            # In a transaction, so that a deletion either has seen the claim or is over.
            with store.transaction():
                row = runs.get(store, run_id)
            spec = RunSpec.model_validate_json(row.setup)
            if options.answer_schema not in (None, spec.answer_schema):
                raise UsageError(f"Run {run_id} was started with another schema. Pass the same one, or none.")
            before, spec.limits = spec.limits, options.over(spec.limits)
            spec.out_dir = os.fspath(options.out_dir) if options.out_dir else spec.out_dir
            if row.status and row.result:
                result = RunResult.model_validate_json(row.result)
                # With no time for new work, a replay could only be cut short, and lose the record of the turns.
                out_of_time = result.stop_reason == "timeout" and (spec.limits.timeout or 0) <= (before.timeout or 0)
                if result.status == "complete" or out_of_time:
                    if options.out_dir:
                        files = delivered(store, row.session, run_id, spec.out_dir, reporter.warn)
                        result = result.model_copy(
                            update={"files": files, "warnings": result.warnings + reporter.warnings}
                        )
                    return finished(result, options.answer_schema, reporter)
            spec.sandbox = options.sandbox or spec.sandbox
            spec.place(options.cluster, options.batch)
            spec.resubmit = options.resubmit
            models = restore_models(world.settings, spec.models, options.own_models, keyless=bool(spec.cluster))
            resources = await equip(world.settings, spec, models, options, reporter, executor)
            sessions.touch(store, row.session)
            return await execute(store, row, spec, resources, resumed=True)


def _followed(store: Store, options: StartOptions) -> runs.RunRow | None:
    """The run that this one follows up."""
    if not options.continue_from:
        return None
    before, name = runs.get(store, options.continue_from), options.session
    if name and sessions.get(store, name).id != before.session:
        raise UsageError(f'Run {before.id} is not in session "{name}". Leave the session out: it is carried over.')
    return before


def _dry_run(proposal: Proposal, estimate: Estimate | None, reporter: Reporter) -> RunResult:
    spec = proposal.spec
    for warning in spec.warnings:
        reporter.warn(warning)
    result = RunResult(
        run_id="",
        session_id=proposal.corpus.session_id,
        status="complete",
        plan=spec.plan,
        models=dict(spec.models.items()),
        warnings=list(reporter.warnings),
        skipped=spec.skipped,
        estimate=estimate,
    )
    return finished(result, None, reporter)


def _refuse_if_dear(found: Estimate | None, spec: RunSpec) -> None:
    """Stops a job that cannot fit the default cap. A cap that the user chose is a wish to spend up to it."""
    if spec.limits.max_cost is not None or not found or not found.cost_high_usd:
        return
    if found.cost_low_usd and found.cost_low_usd > DEFAULT_MAX_COST:
        cost = f"about ${found.cost_low_usd:,.2f} to ${found.cost_high_usd:,.2f}"
        if spec.map and spec.map.agreement:
            cost += " if the classifier can take none"
        raise UsageError(
            f"These {found.items:,} items will cost {cost}, "
            f"which is over the default cap of ${DEFAULT_MAX_COST:g}, so nothing was spent. To go ahead, add "
            f"--max-cost {math.ceil(found.cost_high_usd)}. To try a few first, add --sample 20."
        )


def _recap(store: Store, row: runs.RunRow) -> Earlier:
    """What a follow-up is told of an earlier run."""
    result = RunResult.model_validate_json(row.result) if row.result else None
    cells = [cell for agent, _, _, cells in runs.turns(store, row.id) if agent == ROOT for cell in cells]
    return Earlier(
        run_id=row.id,
        question=row.question,
        unchecked=[claim.text for claim in result.unchecked] if result else [],
        files=[file.name for file in kept_files(store, row.session, row.id)],
        answer=head_and_tail(as_text(result.answer), 6000) if result and result.answer is not None else "(none)",
        status=row.status or "unfinished",
        citations=[
            f"{cited.query or f'{os.path.basename(cited.source)}:{cited.line}'}: {head_and_tail(cited.quote, 300)}"
            for cited in (result.citations[:20] if result else [])
        ],
        code=[head_and_tail(cell["code"], 1500) for cell in cells if cell["failed"] is False][-_EARLIER_CELLS:],
    )
