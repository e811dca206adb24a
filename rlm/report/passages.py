"""Sets each citation in the lines around it."""

from dataclasses import dataclass
from typing import NamedTuple

from rlm.digest.masking import MASK, mask
from rlm.errors import StoreError
from rlm.report.text import first_words, line, visible
from rlm.runs.results import Citation
from rlm.store import documents
from rlm.store.database import Store
from rlm.store.text import StoredText

_LINES_AROUND = 3
_CHARS_AROUND = 600
# More than the longest credential, a private key, so that one which the passage only touches is seen whole.
_MASKED_AROUND = 16_000


class Line(NamedTuple):
    number: int
    before: str
    quoted: str
    after: str


@dataclass(frozen=True, slots=True)
class Passage:
    citation: Citation
    quote: str
    lines: list[Line]
    deleted: bool
    """Whether the document has gone, so that only the quote is left."""


def passage(store: Store, citation: Citation) -> Passage:
    if citation.query:
        return Passage(citation, line(citation.query, 240), [], deleted=False)
    origin = max(0, citation.start - _MASKED_AROUND)
    window = _read(store, citation.doc_id, origin, citation.end + _MASKED_AROUND)
    if window is None:
        original, start, end = citation.quote, 0, len(citation.quote)
    else:
        original, start, end = window, citation.start - origin, citation.end - origin
    text = mask(original)
    start, end = _moved(start, original, text, is_end=False), _moved(end, original, text, is_end=True)
    quote = text[start:end]
    before = "\n".join(text[max(0, start - _CHARS_AROUND) : start].split("\n")[-_LINES_AROUND - 1 :])
    after = "\n".join(text[end : end + _CHARS_AROUND].split("\n")[: _LINES_AROUND + 1])
    before = "…" * (len(before) == _CHARS_AROUND) + before
    after = after.rstrip("\n") + "…" * (len(after) == _CHARS_AROUND)
    lines = _lines(visible(before), visible(quote), visible(after), citation.line)
    return Passage(citation, visible(first_words(quote, 240)), lines, window is None)


def _read(store: Store, doc_id: str, start: int, end: int) -> str | None:
    document = documents.find(store, doc_id)
    try:
        return StoredText(store, document).read(start, end) if document else None
    except StoreError:
        return None


def _moved(offset: int, original: str, masked: str, *, is_end: bool) -> int:
    """Where an offset lies after masking, which keeps every line break. One within a credential takes in its mask."""
    if original == masked:
        return offset
    number, old_lines, new_lines = original.count("\n", 0, offset), original.split("\n"), masked.split("\n")
    number = min(number, len(new_lines) - 1)
    column, old = offset - original.rfind("\n", 0, offset) - 1, old_lines[number]
    old_at, new_at = 0, sum(len(line) + 1 for line in new_lines[:number])
    pieces = new_lines[number].split(MASK)
    for index, kept in enumerate(pieces):
        if index:
            found = len(old) - len(kept) if index == len(pieces) - 1 else old.find(kept, old_at + 1)
            if column < found:
                return new_at + len(MASK) * is_end
            old_at, new_at = max(old_at, found), new_at + len(MASK)
        if column <= old_at + len(kept):
            return new_at + column - old_at
        old_at, new_at = old_at + len(kept), new_at + len(kept)
    return new_at


def _lines(before: str, quote: str, after: str, first_quoted: int) -> list[Line]:
    rows = [["", "", ""]]
    for column, text in enumerate((before, quote, after)):
        for index, part in enumerate(text.replace("\r", "").split("\n")):
            if index:
                rows.append(["", "", ""])
            rows[-1][column] = part
    return [Line(number, *row) for number, row in enumerate(rows, first_quoted - before.count("\n"))]
