"""The map plan: one instruction over every item of the corpus, to a file or into the answer."""

import asyncio
import itertools
from contextlib import nullcontext
from typing import Any

from rlm.engine.context import RunContext
from rlm.models.protocol import Tier
from rlm.operators.apply import Applied, apply
from rlm.operators.batch.rounds import Rounds
from rlm.operators.labels import Labels
from rlm.operators.output import Output
from rlm.operators.proposing import propose_labels
from rlm.operators.task import Task
from rlm.plans.base import Plan, PlanResult, Proposal
from rlm.plans.map.cascading import map_by_cascade, prepare_cascade
from rlm.plans.map.source import Source
from rlm.plans.map.survey import survey
from rlm.plans.map.tally import Tally
from rlm.plans.map.target import note_sample, target_for
from rlm.plans.map.tasks import map_task
from rlm.runs.budget import Stopped
from rlm.runs.events import Proposed
from rlm.runs.grid import Shape
from rlm.runs.records import Record
from rlm.runs.results import Estimate
from rlm.runs.shown_rows import SHOWN_ROWS
from rlm.runs.spec import MapSpec, RunSpec
from rlm.store import batches


class MapPlan(Plan):
    # Past the time limit it only writes its records.
    keeps_own_deadline = True
    _source: Source | None = None
    """The items that the estimate was made from. A resumed run opens them again."""

    def tiers(self, spec: RunSpec) -> tuple[Tier, ...]:
        return ("subcall", "bulk")

    async def prepare(self, proposal: Proposal) -> Estimate:
        self._source, estimate = await asyncio.to_thread(survey, proposal)
        return estimate

    async def run(self, run: RunContext) -> PlanResult:
        job = run.spec.map
        assert job is not None
        first = map_task(run.prompts, run.question, job, job.known_labels, run.schema)
        with self._source or await asyncio.to_thread(Source, run.corpus, run.spec, first, run.models["bulk"]) as source:
            labels = job.known_labels
            if job.agreement:
                await prepare_cascade(run, job)
            if job.proposes_labels:
                labels = await propose_labels(run, source.all())
                run.reporter.emit(Proposed(labels))
            return await _map(run, job, source, labels)


async def _map(run: RunContext, job: MapSpec, source: Source, labels: Labels | None) -> PlanResult:
    task = map_task(run.prompts, run.question, job, labels, run.schema)
    batched = job.batch or batches.any_for(run.corpus.store, run.id)
    # A cascade plays its own rounds, as it chooses each batch's items from the answers to the last.
    rounds = await _play_rounds(run, job, task, source) if batched and not job.agreement else None
    records: list[Record] = []
    out = job.out and target_for(run, job.out, sampled=job.sampled)
    shape = Shape(source.columns, run.schema, job.name, [*job.own_fields, *source.extra])
    summary = None

    with Output(out, shape) if out else nullcontext() as output:
        tally = Tally(run, job, labels, output.write if output else records.append)
        if job.agreement:
            applied, summary = await map_by_cascade(run, job, task, source, tally.add, batched=batched)
        else:
            applied = await apply(run, task, source.chosen(job.total), tally.add, pack=job.pack, deferrer=rounds)
        tally.finish()
        run.journal.note(SHOWN_ROWS, tally.shown.as_json())
        written = output is not None and _finish(run, job, output, tally, applied)
    if rounds:
        rounds.finish(stopped=applied.stop is not None)
    fields: dict[str, Any] = {"out": out if written else None, "cascade": summary, **tally.summary()}
    run.so_far = fields
    applied.raise_if_broken()
    if not applied.stop:
        fields["audit"] = await tally.auditor.check(run, task)
    elif job.audit:
        run.warn("The audit was not run, as the map stopped early.")
    return PlanResult(None if out else [record.as_dict(job.name) for record in records], fields)


def _finish(run: RunContext, job: MapSpec, output: Output, tally: Tally, applied: Applied) -> bool:
    """Puts the output in its place, unless that would lose an earlier one for nothing."""
    if output.replaces and tally.failed and not tally.answered:
        run.warn(f"No item was answered, so the earlier {output.path} is unchanged.")
        return False
    if output.replaces and applied.broken:
        run.warn(f"The run failed, so the earlier {output.path} is unchanged. The answers so far are cached.")
        return False
    output.finish()
    if job.sampled:
        note_sample(run, output.path)
    if output.path == "-" and tally.failed:
        run.warn("rlm resume will print every record again, so send its output to the same place.")
    return True


async def _play_rounds(run: RunContext, job: MapSpec, task: Task, source: Source) -> Rounds:
    """Puts the map's calls in batches and collects them, until the last pass can find every reply."""
    rounds = Rounds(run)

    async def go_over() -> Stopped | None:
        numbers = itertools.count(1)

        def count(*_: object) -> None:
            run.reporter.progress("Going over the items", next(numbers), job.chosen)

        return (await apply(run, task, source.chosen(job.total), count, pack=job.pack, deferrer=rounds)).stop

    run.counter.expect(job.chosen)
    await rounds.play(go_over)
    run.counter.expect(-job.chosen)
    return rounds


PLAN = MapPlan()
