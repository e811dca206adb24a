"""The map plan: one instruction over every item of the corpus, to a file or into the answer."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from rlm.engine.context import RunContext
from rlm.ingest.skips import GAPS
from rlm.ingest.tables import all_columns
from rlm.models.protocol import Tier
from rlm.operators.apply import apply
from rlm.operators.audit import Auditor
from rlm.operators.batch.rounds import Rounds
from rlm.operators.items import Item, open_tables
from rlm.operators.mapper import Outcome
from rlm.operators.output import Output, Record
from rlm.operators.task import Task
from rlm.plans.base import Plan, PlanResult, Proposal
from rlm.plans.map.records import record_of
from rlm.plans.map.survey import chosen_items, map_task, survey
from rlm.runs.budget import Stopped
from rlm.runs.results import Estimate
from rlm.runs.spec import MapSpec, RunSpec
from rlm.store import batches

_FAILURES_TO_WARN = 20


class MapPlan(Plan):
    # Past the time limit it only writes its records.
    keeps_own_deadline = True

    def tiers(self, spec: RunSpec) -> tuple[Tier, ...]:
        return ("subcall", "bulk")

    async def prepare(self, proposal: Proposal) -> Estimate:
        return await asyncio.to_thread(survey, proposal)

    async def run(self, run: RunContext) -> PlanResult:
        job = run.spec.map
        assert job is not None
        task = map_task(run.prompts, run.question, job, run.schema)
        batched = job.batch or batches.any_for(run.corpus.store, run.id)
        rounds = await _play_rounds(run, job, task) if batched else None
        records: list[Record] = []
        columns = all_columns(open_tables(run.corpus, job)) if job.by == "row" else None

        with Output(job.out, columns, run.schema) if job.out else nullcontext() as output:
            tally = _Tally(run, job, output.write if output else records.append)
            items = chosen_items(run.corpus, job, task, run.models["bulk"], job.total)
            applied = await apply(run, task, items, tally.add, pack=job.pack, deferrer=rounds)
            tally.add_unread()
            written = output is not None and _finish(run, output, tally)
        if rounds:
            rounds.finish(stopped=applied.stop is not None)
        counts = dict(tally.counts.most_common()) if job.labels else None
        fields: dict[str, Any] = {"out": job.out if written else None, "counts": counts}
        run.so_far = fields
        applied.raise_if_broken()
        if not applied.stop:
            fields["audit"] = await tally.auditor.check(run, task)
        elif job.audit:
            run.warn("The audit was not run, as the map stopped early.")
        return PlanResult(None if job.out else [record._asdict() for record in records], fields)


class _Tally:
    """Writes each item's record, and counts what the summary needs."""

    def __init__(self, run: RunContext, job: MapSpec, write: Callable[[Record], None]) -> None:
        self._run, self._job, self._write = run, job, write
        self.answered = self.failed = 0
        self.counts: Counter[str] = Counter(dict.fromkeys(job.labels or (), 0))
        self.auditor = Auditor(job.audit)
        gaps = [skip for skip in run.spec.skipped if skip.kind in GAPS]
        # A document that is an item has its record already.
        self._partial = {skip.source: skip.reason for skip in gaps if skip.kind == "partly read" and job.by == "doc"}
        self._unread = [skip for skip in gaps if skip.source not in self._partial]
        run.counter.expect(job.chosen + len(self._unread))

    def add(self, item: Item, outcome: Outcome) -> None:
        run, record = self._run, record_of(item, outcome)
        if record.result is None and not record.error and record.source in self._partial:
            # What was asked for may be in the part that could not be read.
            record = record._replace(error=f"unreadable: {self._partial[record.source]}")
        self._write(record)
        run.counter.count(record.error, retry=bool(outcome.error))
        if outcome.error:
            self._note_failure(outcome.error)
        elif not item.blank:
            self.answered += 1
        self.auditor.offer(item, outcome)
        if self._job.labels and outcome.result is not None:
            self.counts[outcome.result] += 1
        run.reporter.progress("Items", run.counter.counted, self._job.chosen)

    def add_unread(self) -> None:
        """Gives each source that could not be read a record of its own."""
        for skip in self._unread:
            error = f"unreadable: {skip.reason}"
            self._write(Record(skip.source, None, None, None, None, None, error))
            self._run.counter.count(error, retry=False)

    def _note_failure(self, error: str) -> None:
        self.failed += 1
        if self.failed == _FAILURES_TO_WARN and not self.answered and error.startswith("failed"):
            self._run.warn(f"The first {self.failed} items all {error}")


def _finish(run: RunContext, output: Output, tally: _Tally) -> bool:
    """Puts the output in its place, unless that would lose an earlier one for nothing."""
    assert run.spec.map is not None
    out = run.spec.map.out
    if output.replaces and tally.failed and not tally.answered:
        run.warn(f"No item was answered, so the earlier {out} is unchanged.")
        return False
    output.finish()
    if out == "-" and tally.failed:
        run.warn("rlm resume will print every record again, so send its output to the same place.")
    return True


async def _play_rounds(run: RunContext, job: MapSpec, task: Task) -> Rounds:
    """Puts the map's calls in batches and collects them, until the last pass can find every reply."""
    rounds = Rounds(run)

    async def go_over() -> Stopped | None:
        numbers = itertools.count(1)

        def count(*_: object) -> None:
            run.reporter.progress("Going over the items", next(numbers), job.chosen)

        items = chosen_items(run.corpus, job, task, run.models["bulk"], job.total)
        return (await apply(run, task, items, count, pack=job.pack, deferrer=rounds)).stop

    run.counter.expect(job.chosen)
    await rounds.play(go_over)
    run.counter.expect(-job.chosen)
    return rounds


PLAN = MapPlan()
