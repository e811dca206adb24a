"""Makes a map's record from an item and its outcome."""

from typing import Any

from rlm.operators.items import Item
from rlm.operators.mapper import Outcome
from rlm.operators.output import Record
from rlm.runs.excerpts import as_text
from rlm.runs.quotes import find_quote


def record_of(item: Item, outcome: Outcome) -> Record:
    """The item's record. Its line and page are those of the quote, where there is one in running text."""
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
    """The part of a quote that lies in one cell. A model may quote the column names that a row is shown with."""
    cells = [as_text(value) for value in row.values() if value is not None]
    pieces = [quote, *quote.split("\n")]
    pieces += [piece.partition(": ")[2] for piece in pieces]
    return max((piece for piece in pieces if any(piece in cell for cell in cells)), key=len, default="") or None
