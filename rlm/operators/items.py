"""Streams a corpus as items: its rows, lines, chunks or documents."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.tables import Table, open_table, pick_columns
from rlm.runs.excerpts import as_text
from rlm.runs.spec import MapSpec
from rlm.search.passages import cut
from rlm.store.text import StoredText
from rlm.world.corpus import Corpus

_HELD_CHARS = 2**20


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

    @property
    def blank(self) -> bool:
        return self.text is not None and not self.text.strip()

    def stream(self) -> Iterable[str]:
        return self.stored.stream(self.start, self.end) if self.text is None and self.stored else [self.text or ""]


def open_tables(corpus: Corpus, setup: MapSpec) -> list[Table]:
    return [open_table(corpus.text(document), setup.sheet) for document in corpus.documents if document.chars]


def corpus_items(corpus: Corpus, setup: MapSpec, chunk_chars: int) -> Iterator[Item]:
    for document in corpus.documents:
        stored = corpus.text(document)
        if setup.by == "doc":
            # The output names a document, and does not repeat it.
            yield replace(_range(stored, 0, document.chars, 1), value=None)
        elif setup.by == "chunk":
            for start, line, text in cut(stored.stream(), chunk_chars):
                if text.strip():
                    yield Item(text, text, stored, start, start + len(text), line)
        elif setup.by == "line":
            yield from _lines(stored)
        elif setup.by == "value":
            yield from (_given(item, setup.columns) for item in _lines(stored))
        elif document.chars:
            table = open_table(stored, setup.sheet)
            sent = pick_columns(table, setup.columns)
            for row in table.rows():
                text = row_text(row.values, sent)
                yield Item(text, row.values, stored, row.start, row.end, row.line, verbatim=False)


def row_text(values: dict[str, Any], columns: Sequence[str]) -> str:
    """The same for the same table, however it was saved. Empty if none of the columns has a value."""
    columns = columns or list(values)
    cells = [(name, as_text(value).strip()) for name in columns if (value := values.get(name)) is not None]
    return "\n".join(text if len(columns) == 1 else f"{name}: {text}" for name, text in cells if text)


def value_text(value: Any, columns: Sequence[str]) -> str:
    return row_text(value, columns) if isinstance(value, dict) else "" if value is None else as_text(value)


def _given(item: Item, columns: Sequence[str]) -> Item:
    value = json.loads("".join(item.stream()))
    if columns and not (isinstance(value, dict) and set(columns) <= value.keys()):
        known = f"it has {', '.join(value)}" if isinstance(value, dict) else "it is not a dict"
        raise UsageError(f"Item {item.line} lacks one of the columns {', '.join(columns)}: {known}.")
    return Item(value_text(value, columns), value, item.stored, item.start, item.end, item.line, verbatim=False)


def _range(stored: StoredText, start: int, end: int, line: int) -> Item:
    text = stored.read(start, end) if end - start <= _HELD_CHARS else None
    return Item(text, text, stored, start, end, line)


def _lines(stored: StoredText) -> Iterator[Item]:
    """Blank lines are no items."""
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
