"""Makes a map's records from an item and its outcome."""

from collections.abc import Iterator
from typing import Any

from rlm.operators.groups import Group
from rlm.operators.items import Item
from rlm.operators.mapper import Outcome
from rlm.runs.excerpts import as_text
from rlm.runs.quotes import find_quote
from rlm.runs.records import Record

_PART_CHARS = 2**20


def records_of(item: Item, outcome: Outcome, *, each: bool) -> Iterator[Record]:
    """One record, or with `each`, one for each thing found and one for the item's error."""
    if not each:
        yield _record(item, outcome.result, outcome.quote, outcome.error, _offset(item, outcome))
        return
    for thing in outcome.result or outcome.partial or ():
        yield _record(item, thing["result"], thing["quote"], None, thing["at"])
    if outcome.error:
        yield _record(item, None, None, outcome.error, 0)


def cited_rows(group: Group, quotes: str | None) -> Iterator[tuple[Item, str]]:
    """The rows that a group's quotes come from, each with the quote as its cell has it."""
    for quote in (quotes or "").splitlines():
        if (row := group.row_with(quote)) and (said := _within_a_cell(quote, row.value, " | ")):
            yield row, said


def _record(item: Item, result: Any, quote: str | None, error: str | None, offset: int) -> Record:
    """The line and page are those of the quote, which lies at `offset` in running text."""
    assert item.stored is not None
    if isinstance(item, Group):
        return _group_record(item, result, quote, error)
    source = item.stored.document.source
    if not item.verbatim:
        quote = _within_a_cell(quote, item.value, "\n") if quote and isinstance(item.value, dict) else quote
        return Record(source, item.line, None, item.value, result, quote, error, item.extra)
    at = item.start + offset
    line = item.stored.line_at(at) if offset else item.line
    return Record(source, line, item.stored.locate(at)[0], item.value, result, quote, error, item.extra)


def _group_record(group: Group, result: Any, quotes: str | None, error: str | None) -> Record:
    """Makes a group's record. Its place is that of its first citation, or else of its first row."""
    assert group.stored is not None
    citations = [
        {"source": row.stored.document.source, "line": row.line, **row.extra, "quote": quote}
        for row, quote in cited_rows(group, quotes)
        if row.stored
    ]
    first: dict[str, Any] = (
        citations[0] if citations else {"source": group.stored.document.source, "line": group.line, "quote": None}
    )
    extra = {**group.extra, "citations": citations}
    return Record(first["source"], first["line"], None, group.value, result, first["quote"], error, extra)


def _offset(item: Item, outcome: Outcome) -> int:
    """Where the quote lies in an item of running text."""
    if not (outcome.quote and item.verbatim and item.stored):
        return 0
    near = outcome.near or 0
    at = item.start + near
    span = find_quote(
        outcome.quote, item.text[near:] if item.text is not None else item.stored.read(at, at + _PART_CHARS)
    )
    return near + span[0] if span else 0


def _within_a_cell(quote: str, row: dict[str, Any], between: str) -> str | None:
    """The part of a quote that lies in one cell. A model may quote the column names that a row is shown with."""
    cells = [as_text(value) for value in row.values() if value is not None]
    pieces = [quote, *quote.split(between)]
    pieces += [piece.partition(": ")[2] for piece in pieces]
    for piece in sorted(dict.fromkeys(pieces), key=len, reverse=True):
        if piece and any(piece in cell for cell in cells):
            return piece
        # A group shows each row on one line, whatever spacing its cells have.
        for cell in (cell for cell in cells if piece in " ".join(cell.split())):
            if span := find_quote(piece, cell):
                return cell[span[0] : span[1]]
    return None
