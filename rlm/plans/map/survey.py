"""Settles what a map's items are, and counts them and their cost before anything is spent."""

from typing import Literal

from rlm.errors import UsageError
from rlm.ingest.logs import named_like_log
from rlm.ingest.tables import is_table
from rlm.ingest.tables.columns import folded
from rlm.ingest.tables.workbook import is_workbook, read_sheets
from rlm.operators.estimate import estimate
from rlm.operators.output import check_output
from rlm.operators.task import Task
from rlm.plans.base import Proposal
from rlm.plans.map.cascading import dry_run_notice
from rlm.plans.map.source import Source
from rlm.plans.map.tasks import map_task
from rlm.runs.records import RESULT
from rlm.runs.results import Estimate
from rlm.runs.spec import MapSpec, RunSpec
from rlm.sql.catalog import EVENTS
from rlm.store import batches, documents, runs
from rlm.world.corpus import Corpus

_MOST_HELD = 100_000


def survey(proposal: Proposal) -> tuple[Source, Estimate]:
    """Opens the items and reads each once, so that a bad column or a broken row shows now.

    Fills in the job's `by`, `total` and `selected`. The items stay open for the run.
    """
    spec, corpus, job = proposal.spec, proposal.corpus, proposal.spec.map
    assert job is not None
    if job.out:
        wanted = (skip.source for skip in spec.skipped if skip.kind not in ("excluded", "ignored"))
        check_output(job.out, [*(document.source for document in corpus.documents), *wanted])
    if job.by == "auto":
        job.by = _usual_item(corpus, spec, job)
    task = map_task(proposal.prompts, proposal.question, job, job.known_labels, spec.answer_schema)
    source = proposal.stack.enter_context(Source(corpus, spec, task, proposal.models["bulk"]))
    found = _estimate(proposal, job, task, source)
    if proposal.dry_run:
        if job.agreement:
            spec.warnings.append(dry_run_notice(job))
        return source, found
    if not spec.fresh and (other := _already_submitted(corpus, proposal.question, job)):
        raise UsageError(
            f"Run {other} has already submitted this map in a batch. Collect it with: rlm resume {other}\n"
            "To pay for it again, add --fresh."
        )
    if not job.out and found.items > _MOST_HELD:
        spec.warnings.append(f"All {found.items:,} records will be held in memory. Add --out FILE to stream them.")
    return source, found


def _estimate(proposal: Proposal, job: MapSpec, task: Task, source: Source) -> Estimate:
    corpus, model, total = proposal.corpus, proposal.models["bulk"], None
    model = model.batched if job.batch else model
    if source.rows:
        proposal.spec.warnings += [each for each in source.rows.warnings if each not in proposal.spec.warnings]
    _check_name(job.name, [*(source.columns or ()), *job.own_fields, *source.extra])
    if job.sample:
        total = 0
        for total, _ in enumerate(source.all(), 1):
            corpus.progress("Counting items", total, None)
    found = estimate(corpus.store, task, model, source.chosen(total), job.pack, proposal.spec.fresh, corpus.progress)
    job.total = total or found.items
    if not found.items and job.where:
        noun = "entry" if job.by == "event" else "row"
        raise UsageError(f"No {noun} meets the condition {job.where}. rlm tables shows the columns' values.")
    if not found.items and job.by == "value":
        raise UsageError("There are no items to map.")
    if not found.items:
        raise UsageError(f"There is not one {job.by} to map. Check the sources, or use another --by.")
    return found


def _check_name(name: str, taken: list[str]) -> None:
    if name != RESULT and folded(name) in map(folded, taken):
        raise UsageError(f'There is already a column "{name}". Choose another --name.')


def _usual_item(corpus: Corpus, spec: RunSpec, job: MapSpec) -> Literal["row", "event", "doc"]:
    if (job.where or job.group_by or job.sheet == EVENTS) and not _has_table(corpus, job.sheet):
        return "event"
    return "row" if job.columns or job.sheet or job.where or job.group_by or _all_tables(corpus, spec) else "doc"


def _has_table(corpus: Corpus, sheet: str | None) -> bool:
    """Whether there is a table to read in place of the logs' entries. The name `events` asks for those."""
    texts = (corpus.text(document) for document in corpus.documents if document.chars)
    if sheet == EVENTS:
        return any(folded(each.name) == EVENTS for text in texts if is_workbook(text) for each in read_sheets(text))
    tables = (text.document for text in texts if is_table(text))
    # A name such as reviews.jsonl could be that of either.
    return any(not (named_like_log(table.source) and corpus.database.log_in(table)) for table in tables)


def _all_tables(corpus: Corpus, spec: RunSpec) -> bool:
    """Whether every document is a table. One stray README among tables changes what an item is, so that is said."""
    kinds = {is_table(corpus.text(document)): document.source for document in corpus.documents if document.chars}
    if len(kinds) > 1:
        spec.warnings.append(
            f"{kinds[False]} is no table, so each file is one item, even {kinds[True]}. "
            "For rows, choose the tables with --include. For whole files, give --by doc."
        )
    return False not in kinds


def _already_submitted(corpus: Corpus, instruction: str, job: MapSpec) -> str | None:
    """The run that has this map waiting in a batch. After closing the laptop, people run the same command again."""
    store, texts = corpus.store, {document.hash for document in corpus.documents}
    for run_id, _, question in batches.uncollected(store):
        theirs = documents.by_seq(store, runs.document_seqs(store, run_id)) if question == instruction else []
        if texts.intersection(document.hash for document in theirs):
            other = RunSpec.model_validate_json(runs.get(store, run_id).setup).map
            if other and (other.where, other.group_by) == (job.where, job.group_by):
                return str(run_id)
    return None
