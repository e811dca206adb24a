"""Writes a map's records as its items end, and counts what its summary needs."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rlm.engine.context import RunContext
from rlm.errors import UsageError
from rlm.ingest.skips import TEXTLESS
from rlm.operators.audit import Auditor
from rlm.operators.groups import Group
from rlm.operators.items import Item
from rlm.operators.labels import Labels
from rlm.operators.mapper import Outcome
from rlm.operators.shares import estimate_shares
from rlm.plans.map.records import cited_rows, records_of
from rlm.runs.records import Record
from rlm.runs.shown_rows import ShownRows
from rlm.runs.skips import left_out_pictures, run_gaps
from rlm.runs.spec import MapSpec

_MOST_CITATIONS = 200


class Tally:
    def __init__(self, run: RunContext, job: MapSpec, labels: Labels | None, write: Callable[[Record], None]) -> None:
        self._run, self._job, self._labels, self._write = run, job, labels, write
        self._seen = self.answered = self.failed = self._cited = self._labelled = 0
        self._counts: Counter[str] = Counter(dict.fromkeys(labels or (), 0))
        self.auditor = Auditor(job.audit)
        self.shown = ShownRows(len(labels or ()))
        gaps = run_gaps(run.spec, run.corpus)
        # A document that is an item has its record already.
        whole = job.by == "doc" and not job.each
        self._partial = {skip.source: skip.reason for skip in gaps if skip.kind == "partly read" and whole}
        self._unread = [skip for skip in gaps if skip.source not in self._partial]
        self._unread += [skip for skip in left_out_pictures(run.spec.skipped) if skip.reason == TEXTLESS]
        run.counter.expect(job.chosen + len(self._unread))

    def add(self, item: Item, outcome: Outcome) -> None:
        run, error = self._run, outcome.error
        if outcome.result is None and not error and item.stored and item.stored.document.source in self._partial:
            # What was asked for may be in the part that could not be read.
            error = f"unreadable: {self._partial[item.stored.document.source]}"
        for record in records_of(item, outcome._replace(error=error), each=self._job.each):
            self._put(record)
        run.counter.count(error, retry=bool(outcome.error))
        self._seen += 1
        if outcome.error:
            self.failed += 1
        elif not item.blank:
            self.answered += 1
        self.auditor.offer(item, outcome)
        if isinstance(item, Group) and self._cited < _MOST_CITATIONS:
            self._cite(item, outcome.quote)
        run.reporter.progress("Items", run.counter.counted, self._job.chosen)

    def finish(self) -> None:
        """Gives each source that could not be read a record of its own."""
        for skip in self._unread:
            error = None if (skip.kind, skip.reason) == ("binary", TEXTLESS) else f"unreadable: {skip.reason}"
            self._put(Record(skip.source, None, None, None, None, None, error, dict.fromkeys(self._job.own_fields)))
            self._run.counter.count(error, retry=False)

    def summary(self) -> dict[str, Any]:
        """Fields for the run's result."""
        job = self._job
        fields: dict[str, Any] = {"records": self.shown.total, "name": job.name}
        if self._labels:
            fields |= {"labels": self._labels, "labelled": self._labelled, "counts": dict(self._counts.most_common())}
        if job.sampled:
            fields["sampled_from"] = job.total
        if job.sampled and self._labels and not job.each and self._seen > self.failed:
            fields["shares"] = estimate_shares(
                fields["counts"], sampled=self._seen, unanswered=self.failed, total=job.total
            )
        return fields

    def _put(self, record: Record) -> None:
        self._write(record)
        labels: Sequence[str] = ()
        if self._labels and record.result is not None:
            labels = record.result if self._job.multi else (record.result,)
            self._labelled += 1
            for label in labels:
                self._counts[label] += 1
        self.shown.offer(record, labels)

    def _cite(self, group: Group, quotes: str | None) -> None:
        for row, quote in cited_rows(group, quotes):
            self._cited += 1
            # The record has the quote even where the file spells it with escapes, and so does not hold it as it is.
            with suppress(UsageError):
                self._run.citations.add(quote, row.stored.document.id if row.stored else None, row.start)
