"""`rlm map --agreement`. The cascade's libraries are optional and slow to import, so they are imported late."""

import asyncio
from functools import partial

from rlm.engine.context import RunContext
from rlm.operators.apply import Applied
from rlm.operators.cascade.needs import check_libraries, too_few
from rlm.operators.instruction import Instruction
from rlm.operators.mapper import Sink
from rlm.plans.map.source import Source
from rlm.runs.results import Cascade
from rlm.runs.spec import MapSpec

_OF_EVERY_ITEM = "The estimate is for the model labelling every item, which is the most that --agreement can need."


def dry_run_notice(job: MapSpec) -> str:
    return _too_few(job) or _OF_EVERY_ITEM


async def prepare_cascade(run: RunContext, job: MapSpec) -> None:
    """Finds what is missing before anything is spent, even on proposing labels or after a resume."""
    check_libraries()
    if job.proposes_labels and not _too_few(job):
        from rlm.search.encoder import open_encoder

        await asyncio.to_thread(open_encoder, run.settings, run.reporter.progress)


async def map_by_cascade(
    run: RunContext, job: MapSpec, task: Instruction, source: Source, sink: Sink, *, batched: bool
) -> tuple[Applied, Cascade]:
    from rlm.operators.cascade.job import Job, cascade

    assert job.agreement
    items = partial(source.chosen, job.total)
    done = await cascade(
        run, Job(task, job.agreement, items, pack=job.pack, batched=batched, sampled=job.sampled), sink
    )
    if done.notice:
        run.warn(done.notice)
    return done.applied, done.summary


def _too_few(job: MapSpec) -> str | None:
    """What to tell the user, if the job has too few items for a cascade.

    Duplicates are not yet counted, so the table may still turn out too small.
    """
    assert job.agreement
    return too_few(job.total, len(job.known_labels or ()), job.agreement)
