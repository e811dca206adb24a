"""`rlm map` as a run's plan: every item of the corpus, to a file or into the answer."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from rlm.engine.context import ROOT, RunContext
from rlm.engine.prompts import Prompts
from rlm.ingest.skips import GAPS
from rlm.ingest.tables import all_columns
from rlm.models.catalog import ModelSpec
from rlm.operators.audit import Auditor
from rlm.operators.batch.rounds import Rounds
from rlm.operators.items import Item, corpus_items, open_tables
from rlm.operators.mapper import Mapper, Outcome
from rlm.operators.output import Output, Record
from rlm.operators.packing import Packing
from rlm.operators.task import Task
from rlm.runs.budget import Stopped
from rlm.runs.citations import find_quote
from rlm.runs.excerpts import as_text
from rlm.runs.spec import MapSpec, RunSpec
from rlm.store import batches
from rlm.world.corpus import Corpus

_CHUNK_CHARS = 8000
_FAILURES_TO_WARN = 20


def map_task(prompts: Prompts, instruction: str, setup: RunSpec) -> Task:
    assert setup.map is not None
    return Task(prompts, instruction, setup.map.labels, setup.answer_schema, cite=setup.map.cite)


def chosen_items(corpus: Corpus, job: MapSpec, task: Task, spec: ModelSpec, total: int | None) -> Iterator[Item]:
    """All the items, or the job's sample of a known total. The sample is seeded, so a second trial is free."""
    items = corpus_items(corpus, job, min(_CHUNK_CHARS, Packing.of(task, spec, job.pack).item_bytes // 2))
    if job.sample is None or total is None or job.sample >= total:
        return items
    picked = set(random.Random(0).sample(range(total), job.sample))
    return (item for number, item in enumerate(items) if number in picked)


async def map_plan(run: RunContext) -> Any:
    job = run.spec.map
    assert job is not None
    task = map_task(run.prompts, run.question, run.spec)
    total = min(job.total, job.sample or job.total)
    rounds = None
    if job.batch or batches.any_for(run.corpus.store, run.id):
        rounds = await _play_rounds(run, job, task, total)
    mapper, auditor = Mapper(run, ROOT, task, "bulk", pack=job.pack, deferrer=rounds), Auditor(job.audit)
    if mapper.stop:
        mapper.halt(mapper.stop)
    gaps = [skip for skip in run.spec.skipped if skip.kind in GAPS]
    # A document that is an item has its record already.
    partial = {skip.source: skip.reason for skip in gaps if skip.kind == "partly read" and job.by == "doc"}
    unread = [skip for skip in gaps if skip.source not in partial]
    answered = failed = 0
    records: list[Record] = []
    counts: Counter[str] = Counter(dict.fromkeys(job.labels or (), 0))
    columns = all_columns(open_tables(run.corpus, job)) if job.by == "row" else None
    run.counter.expect(total + len(unread))

    with Output(job.out, columns, run.schema) if job.out else nullcontext() as output:
        write = output.write if output else records.append

        def sink(item: Item, outcome: Outcome) -> None:
            nonlocal answered, failed
            record = _record(item, outcome)
            if record.result is None and not record.error and record.source in partial:
                # What was asked for may be in the part that could not be read.
                record = record._replace(error=f"unreadable: {partial[record.source]}")
            write(record)
            run.counter.count(record.error, retry=bool(outcome.error))
            answered += not (outcome.error or item.blank)
            failed += bool(outcome.error)
            if failed == _FAILURES_TO_WARN and outcome.error and not answered and not mapper.stop:
                run.warn(f"The first {failed} items all {outcome.error}")
            auditor.offer(item, outcome)
            if job.labels and outcome.result is not None:
                counts[outcome.result] += 1
            run.reporter.progress("Items", run.counter.counted, total)

        await mapper.map(chosen_items(run.corpus, job, task, run.models["bulk"], job.total), sink)
        for skip in unread:
            error = f"unreadable: {skip.reason}"
            write(Record(skip.source, None, None, None, None, None, error))
            run.counter.count(error, retry=False)
        if output and output.replaces and failed and not answered:
            run.warn(f"No item was answered, so the earlier {job.out} is unchanged.")
        elif output:
            output.finish()
            run.extras["out"] = job.out
    if job.out == "-" and failed:
        run.warn("rlm resume will print every record again, so send its output to the same place.")
    if rounds:
        rounds.finish(stopped=mapper.stop is not None)
    run.extras["counts"] = dict(counts.most_common()) if job.labels else None
    mapper.raise_if_broken()
    if not mapper.stop:
        run.extras["audit"] = await auditor.check(run, task)
    elif job.audit:
        run.warn("The audit was not run, as the map stopped early.")
    return None if job.out else [record._asdict() for record in records]


async def _play_rounds(run: RunContext, job: MapSpec, task: Task, total: int) -> Rounds:
    async def go_over() -> Stopped | None:
        mapper, numbers = Mapper(run, ROOT, task, "bulk", pack=job.pack, deferrer=rounds), itertools.count(1)
        items = chosen_items(run.corpus, job, task, run.models["bulk"], job.total)
        await mapper.map(items, lambda *_: run.reporter.progress("Going over the items", next(numbers), total))
        return mapper.stop

    run.counter.expect(total)
    rounds = Rounds(run)
    await rounds.play(go_over)
    run.counter.expect(-total)
    return rounds


def _record(item: Item, outcome: Outcome) -> Record:
    """The line and page are those of the quote, where there is one in running text, and else of the item."""
    assert item.stored is not None
    at, line = item.start, item.line
    if outcome.quote and item.verbatim:
        near = outcome.near or 0
        text = item.text[near:] if item.text is not None else item.stored.read(at + near, at + near + 2**20)
        if span := find_quote(outcome.quote, text):
            at += near + span[0]
            line = item.stored.line_at(at)
    quote = outcome.quote and (
        _within_a_cell(outcome.quote, item.value) if isinstance(item.value, dict) else outcome.quote
    )
    page, _ = item.stored.locate(at) if item.verbatim else (None, None)
    return Record(item.stored.document.source, line, page, item.value, outcome.result, quote, outcome.error)


def _within_a_cell(quote: str, row: dict[str, Any]) -> str | None:
    """A row is shown with its columns' names, which a quote may take in though the source does not have them there."""
    cells = [as_text(value) for value in row.values() if value is not None]
    pieces = [quote, *quote.split("\n")]
    pieces += [piece.partition(": ")[2] for piece in pieces]
    return max((piece for piece in pieces if any(piece in cell for cell in cells)), key=len, default="") or None
