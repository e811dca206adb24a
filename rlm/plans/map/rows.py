"""The rows of a map: from tables, every sheet of a workbook, log entries or Python values."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from rlm.errors import UsageError
from rlm.ingest.logs import named_like_log
from rlm.ingest.tables import Table, all_columns, is_table, open_table, pick_columns
from rlm.ingest.tables.delimited import DelimitedTable
from rlm.ingest.tables.table import Row
from rlm.ingest.tables.workbook import data_sheets, is_workbook
from rlm.operators.items import Item, given_items, row_text
from rlm.plans.map.entries import PLACE, entry_items
from rlm.plans.map.selection import Selected, Selector
from rlm.runs.spec import MapSpec
from rlm.sql.catalog import EVENTS
from rlm.store.text import StoredText
from rlm.world.corpus import Corpus

_EVEN_SHARE = 0.8
_DOUBTS_SHOWN = 5


@dataclass(frozen=True)
class Rows:
    items: Callable[[], Iterator[Item]]
    columns: list[str] | None
    """None for values that are no rows of a table."""
    group_by: list[str]
    """As the rows spell them."""
    extra: list[str] = field(default_factory=list)
    """The further fields of their records."""
    warnings: list[str] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)
    """The columns that the model is shown, if not all."""


@dataclass(frozen=True)
class _Part:
    """One table among a map's."""

    stored: StoredText
    table: Table
    sheet: str | None
    """Its name, if it is one of several in its file."""
    sent: list[str] = field(default_factory=list)
    chosen: Selected | None = None

    def items(self) -> Iterator[Item]:
        extra = {"sheet": self.sheet} if self.sheet else {}
        for row in self.chosen.among(self.table) if self.chosen else self.table.rows():
            text = row_text(row.values, self.sent)
            yield Item(text, row.values, self.stored, row.start, row.end, row.line, verbatim=False, extra=extra)


@dataclass
class _Heading(Table):
    """A table's columns alone, to check names against."""

    source: str
    columns: list[str]

    def rows(self, offset: int = 0) -> Iterator[Row]:
        return iter(())


def open_rows(corpus: Corpus, job: MapSpec, stack: ExitStack) -> Rows:
    """Checks the job's columns and condition against every table first. The rows last until the stack closes."""
    selector = Selector(corpus, job, stack) if job.where or job.by == "event" else None
    if selector and job.by == "event":
        rows = _entries(corpus, job, selector)
    else:
        rows = _values(corpus, job, selector) if job.by == "value" else _tables(corpus, job, selector)
    return replace(rows, warnings=[*rows.warnings, *dict.fromkeys(selector.notes if selector else ())])


def _entries(corpus: Corpus, job: MapSpec, selector: Selector) -> Rows:
    entries = selector.events()
    heading = _Heading(EVENTS, entries.columns)
    group_by, sent = pick_columns(heading, job.group_by), pick_columns(heading, job.columns)
    columns = [name for name in entries.columns if name not in PLACE or name in (*sent, *group_by)]
    sent = sent or [name for name in columns if name not in (*PLACE, "pattern", *group_by)] or group_by
    others = [each.source for each in corpus.documents if each.chars and not selector.is_log(corpus.text(each))]
    more = f" and {len(others) - 1:,} more" if len(others) > 1 else ""
    warnings = [f"Left out, as only logs have entries: {others[0]}{more}."] if others else []
    return Rows(partial(entry_items, corpus, entries, columns, sent), columns, group_by, [], warnings, sent)


def _values(corpus: Corpus, job: MapSpec, selector: Selector | None) -> Rows:
    stored = corpus.text(corpus.documents[0])
    every = partial(given_items, stored, job.columns, indexed=job.indexed)
    extra = ["index"] if job.indexed else []
    if not (job.where or job.group_by) or not stored.document.chars:
        return Rows(every, None, job.group_by, extra)
    if not all(isinstance(item.value, dict) for item in every()):
        raise UsageError("where and group_by need items with columns: dicts, or the rows of a data frame.")
    table = open_table(stored, None)
    group_by = pick_columns(table, job.group_by)
    if selector is None:
        return Rows(every, None, group_by, extra, sent=job.columns)
    chosen = selector.rows(stored, table)

    def items() -> Iterator[Item]:
        rest = every()
        return (next(item for item in rest if item.line == (row["_line"] or row["_row"])) for row in chosen)

    return Rows(items, None, group_by, extra, sent=job.columns)


def _tables(corpus: Corpus, job: MapSpec, selector: Selector | None) -> Rows:
    parts: list[_Part] = []
    warnings: list[str] = []
    for stored in (corpus.text(document) for document in corpus.documents if document.chars):
        found, refusals = _parts_of(stored, job), []
        for part in found:
            try:
                parts.append(_narrowed(part, job, selector))
            except UsageError as refusal:
                refusals.append(refusal)
                warnings.append(f'The sheet "{part.sheet}" is left out. {refusal}')
        # A workbook's sheets often differ, but a column that none of them has is a mistake.
        if len(refusals) == len(found):
            raise refusals[0]
    doubts = (f"{part.table.source}: {doubt}" for part in parts for doubt in part.table.doubts)
    warnings += itertools.islice(doubts, _DOUBTS_SHOWN)
    return Rows(
        lambda: itertools.chain.from_iterable(part.items() for part in parts),
        all_columns([part.table for part in parts]),
        pick_columns(parts[0].table, job.group_by) if parts else [],
        ["sheet"] if any(part.sheet for part in parts) else [],
        warnings,
        parts[0].sent if parts else [],
    )


def _parts_of(stored: StoredText, job: MapSpec) -> list[_Part]:
    if is_workbook(stored) and job.sheet is None and len(sheets := data_sheets(stored)) > 1:
        return [_Part(stored, sheet, sheet.name) for sheet in sheets]
    if is_table(stored):
        return [_Part(stored, open_table(stored, job.sheet), None)]
    source = stored.document.source
    if "format" not in stored.document.details:
        table = open_table(stored, job.sheet)
        if job.columns or (not named_like_log(source) and _has_columns(table)):
            return [_Part(stored, table, None)]
    other = (
        "--by event for a log's entries, or --by line" if named_like_log(source) else "--by doc, page, chunk or line"
    )
    raise UsageError(f"{source} has no rows, as it is no table. Use {other}. If it is a table, give its --delimiter.")


def _has_columns(table: Table) -> bool:
    """Whether a table really has columns. Prose has commas too, but not as many in each line."""
    if not isinstance(table, DelimitedTable):
        return True
    widths = [len(cells) for cells in table.layout.sample]
    return len(table.columns) > 1 and widths.count(len(table.columns)) >= _EVEN_SHARE * len(widths) > 0


def _narrowed(part: _Part, job: MapSpec, selector: Selector | None) -> _Part:
    pick_columns(part.table, job.group_by)
    sent = pick_columns(part.table, job.columns)
    return replace(part, sent=sent, chosen=selector.rows(part.stored, part.table) if selector else None)
