"""What an operator works on: a row, a line, a chunk, a page, a document or a Python value."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.tables.pieces import PieceHeaders
from rlm.runs.excerpts import as_text
from rlm.search.passages import cut
from rlm.store.text import StoredText
from rlm.world.load.frames import INDEX

HELD_CHARS = 2**20
_OPENING_CHARS = 1200
_NO_EXTRA: Mapping[str, Any] = MappingProxyType({})


@dataclass(slots=True)
class Item:
    text: str | None
    """What the model is shown. None for a range too long to hold, which is then read from the store."""
    value: Any = None
    """What the output shows."""
    stored: StoredText | None = None
    start: int = 0
    end: int = 0
    line: int | None = None
    verbatim: bool = True
    """Whether `text` is the stored text from `start` on."""
    header: str = ""
    """What the model is shown first, such as the file's name. No quote may come from it."""
    extra: Mapping[str, Any] = field(default_factory=lambda: _NO_EXTRA)
    """Further fields of its record."""

    @property
    def blank(self) -> bool:
        return self.text is not None and not self.text.strip()

    def stream(self) -> Iterable[str]:
        return self.stored.stream(self.start, self.end) if self.text is None and self.stored else [self.text or ""]

    def fingerprint(self) -> bytes:
        """What stands for a text that is too long to hold."""
        assert self.stored is not None
        return f"\0{self.stored.document.hash}:{self.start}:{self.end}".encode()

    def header_for_part(self, opening: str) -> str:
        """The header of a later part. A document's opening says who and what it is about."""
        if not self.header:
            return ""
        begins = " ".join(opening[:_OPENING_CHARS].split())
        return f"{self.header.rstrip()}\nIt began as follows. This is only context, not part of the item: {begins}\n\n"


def text_items(stored: StoredText, by: str, chunk_chars: int, header: str) -> Iterator[Item]:
    """A document as one item, or as its pages, chunks or lines. All but a line are shown under the header."""
    if by == "line":
        yield from _lines(stored)
    elif by == "chunk":
        tables = PieceHeaders(stored, chunk_chars // 2)
        for start, line, text in cut(stored.stream(), chunk_chars):
            if text.strip():
                above = header + tables.before(start, text)
                yield Item(text, text, stored, start, start + len(text), line, header=above)
    else:
        starts = (stored.page_starts() if by == "page" else []) or [0]
        for start, end in itertools.pairwise([0, *starts[1:], stored.document.chars]):
            # The output names a document or a page, and does not repeat it.
            yield replace(_range(stored, start, end, stored.line_at(start) if start else 1), value=None, header=header)


def given_items(stored: StoredText, columns: Sequence[str], *, indexed: bool) -> Iterator[Item]:
    """The values that were given from Python. If they are `indexed`, they are the rows of a frame, with its index."""
    for line in _lines(stored):
        value, extra = json.loads("".join(line.stream())), _NO_EXTRA
        if indexed:
            extra = {"index": value.pop(INDEX)}
        if columns and not (isinstance(value, dict) and set(columns) <= value.keys()):
            known = f"it has {', '.join(value)}" if isinstance(value, dict) else "it is not a dict"
            raise UsageError(f"Item {line.line} lacks one of the columns {', '.join(columns)}: {known}.")
        yield Item(
            value_text(value, columns), value, stored, line.start, line.end, line.line, verbatim=False, extra=extra
        )


def row_text(values: dict[str, Any], columns: Sequence[str]) -> str:
    """A row as the model sees it: the same however its table was saved, and empty if no column has a value."""
    columns = columns or list(values)
    cells = [(name, as_text(value).strip()) for name in columns if (value := values.get(name)) is not None]
    return "\n".join(text if len(columns) == 1 else f"{name}: {text}" for name, text in cells if text)


def value_text(value: Any, columns: Sequence[str]) -> str:
    return row_text(value, columns) if isinstance(value, dict) else "" if value is None else as_text(value)


def _range(stored: StoredText, start: int, end: int, line: int) -> Item:
    text = stored.read(start, end) if end - start <= HELD_CHARS else None
    return Item(text, text, stored, start, end, line)


def _lines(stored: StoredText) -> Iterator[Item]:
    """Each line that is not blank."""
    start = offset = 0
    number = 1
    for piece in itertools.chain(stored.stream(), ["\n"]):
        *lines, rest = piece.split("\n")
        for text in lines:
            end = offset + len(text)
            item = (
                _range(stored, start, end, number) if start < offset else Item(text, text, stored, start, end, number)
            )
            if item.text is None or item.text.strip():
                yield item
            start = offset = end + 1
            number += 1
        offset += len(rest)
