"""Log entries as a map's rows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rlm.operators.items import Item, row_text
from rlm.store.text import StoredText
from rlm.world.corpus import Corpus

PLACE = ("source", "line")
"""The columns of `events` that a record has already."""


def entry_items(
    corpus: Corpus, entries: Iterable[dict[str, Any]], columns: Sequence[str], sent: Sequence[str]
) -> Iterator[Item]:
    """Yields an item for each log entry. The entries come in the order of their lines, log by log."""
    documents = {corpus.name_of(document): document for document in corpus.documents}
    lines: _Lines | None = None
    for entry, following in itertools.pairwise(itertools.chain(entries, [{}])):
        if lines is None or lines.stored.document is not documents[entry["source"]]:
            lines = _Lines(corpus.text(documents[entry["source"]]))
        line = entry["line"]
        start = lines.start_of(line)
        past = line + 1 + (entry["message"] or "").count("\n")
        # In a log of JSON, a message of many lines takes only one.
        end = lines.start_of(min(past, following["line"]) if following.get("source") == entry["source"] else past)
        value = {name: entry[name] for name in columns}
        yield Item(row_text(value, sent), value, lines.stored, start, end, line, verbatim=False)


class _Lines:
    """Finds the offsets of lines that are asked for in order, in one pass over the text."""

    def __init__(self, stored: StoredText) -> None:
        self.stored = stored
        self._pieces = iter(stored.stream())
        self._piece, self._base, self._at, self._line = "", 0, 0, 1

    def start_of(self, line: int) -> int:
        while self._line < line:
            if (end := self._piece.find("\n", self._at)) >= 0:
                self._at, self._line = end + 1, self._line + 1
                continue
            self._base, self._at, self._piece = self._base + len(self._piece), 0, next(self._pieces, "")
            if not self._piece:
                break
            if self._line + (breaks := self._piece.count("\n")) < line:
                self._at, self._line = len(self._piece), self._line + breaks
        return self._base + self._at
