"""Settles what a map's items are, and counts them and their cost before anything is spent."""

import random
from collections.abc import Iterator, Mapping
from typing import Any

from rlm.engine.prompts import Prompts
from rlm.errors import UsageError
from rlm.ingest.tables import is_table
from rlm.models.catalog import ModelSpec
from rlm.operators.estimate import estimate
from rlm.operators.instruction import Instruction
from rlm.operators.items import Item, corpus_items
from rlm.operators.output import check_output
from rlm.operators.packing import Packing
from rlm.operators.task import Task
from rlm.plans.base import Proposal
from rlm.runs.results import Estimate
from rlm.runs.spec import MapSpec, RunSpec
from rlm.store import batches, documents, runs
from rlm.world.corpus import Corpus

_CHUNK_CHARS = 8000
_MOST_HELD = 100_000


def map_task(prompts: Prompts, instruction: str, job: MapSpec, schema: Mapping[str, Any] | None) -> Task:
    return Instruction(prompts, instruction, job.labels, schema, cite=job.cite)


def chosen_items(corpus: Corpus, job: MapSpec, task: Task, model: ModelSpec, total: int | None) -> Iterator[Item]:
    """All the items, or the job's sample of a known total. The sample is seeded, so a second trial is free."""
    items = corpus_items(corpus, job, min(_CHUNK_CHARS, Packing.of(task, model, job.pack).item_bytes // 2))
    if job.sample is None or total is None or job.sample >= total:
        return items
    picked = set(random.Random(0).sample(range(total), job.sample))
    return (item for number, item in enumerate(items) if number in picked)


def survey(proposal: Proposal) -> Estimate:
    """Reads every item once, so that a bad column or a broken row shows now. Fills in the job's `by` and `total`."""
    spec, corpus, job = proposal.spec, proposal.corpus, proposal.spec.map
    assert job is not None
    if job.out:
        wanted = (skip.source for skip in spec.skipped if skip.kind not in ("excluded", "ignored"))
        check_output(job.out, [*(document.source for document in corpus.documents), *wanted])
    if job.by == "auto":
        job.by = "row" if job.columns or job.sheet or _all_tables(corpus, spec) else "doc"
    found = _estimate(proposal, job)
    if proposal.dry_run:
        return found
    if not spec.fresh and (other := _already_submitted(corpus, proposal.question)):
        raise UsageError(
            f"Run {other} has already submitted this map in a batch. Collect it with: rlm resume {other}\n"
            "To pay for it again, add --fresh."
        )
    if not job.out and found.items > _MOST_HELD:
        spec.warnings.append(f"All {found.items:,} records will be held in memory. Add --out FILE to stream them.")
    return found


def _estimate(proposal: Proposal, job: MapSpec) -> Estimate:
    corpus, model, total = proposal.corpus, proposal.models["bulk"], None
    model = model.batched if job.batch else model
    task = map_task(proposal.prompts, proposal.question, job, proposal.spec.answer_schema)
    if job.sample:
        total = 0
        for total, _ in enumerate(chosen_items(corpus, job, task, model, None), 1):
            corpus.progress("Counting items", total, None)
    items = chosen_items(corpus, job, task, model, total)
    found = estimate(corpus.store, task, model, items, job.pack, proposal.spec.fresh, corpus.progress)
    job.total = total or found.items
    if not found.items and job.by == "value":
        raise UsageError("There are no items to map.")
    if not found.items:
        raise UsageError(f"There is not one {job.by} to map. Check the sources, or use another --by.")
    return found


def _all_tables(corpus: Corpus, spec: RunSpec) -> bool:
    """Whether every document is a table. One stray README among tables changes what an item is, so that is said."""
    kinds = {is_table(corpus.text(document)): document.source for document in corpus.documents if document.chars}
    if len(kinds) > 1:
        spec.warnings.append(
            f"{kinds[False]} is no table, so each file is one item, even {kinds[True]}. "
            "For rows, choose the tables with --include. For whole files, give --by doc."
        )
    return False not in kinds


def _already_submitted(corpus: Corpus, instruction: str) -> str | None:
    """The run that has this map waiting in a batch. After closing the laptop, people run the same command again."""
    store, texts = corpus.store, {document.hash for document in corpus.documents}
    for run_id, _, question in batches.uncollected(store):
        theirs = documents.by_seq(store, runs.document_seqs(store, run_id)) if question == instruction else []
        if texts.intersection(document.hash for document in theirs):
            return str(run_id)
    return None
