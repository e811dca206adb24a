"""Draws which parts of the corpus were read, as a strip for the whole and one for each document."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rlm.runs.reads import merged
from rlm.runs.trajectory import Outline
from rlm.store import runs
from rlm.store.database import Store
from rlm.store.documents import Document

CELLS = 300
MOST_DOCUMENTS = 200
_WIDENING = 3
"""The most cells that are painted beyond what was read, so that a few small ranges can be seen."""
# In the order in which they are painted.
USES = ("scanned", "loaded", "mapped", "found", "cited")

Spans = dict[str, list[list[int]]]


class Band(NamedTuple):
    use: str
    start: int
    width: int


@dataclass(frozen=True, slots=True)
class Strip:
    source: str
    chars: int
    read: int
    """The characters that were more than scanned."""
    coarse: bool
    bands: list[Band]


@dataclass(frozen=True, slots=True)
class Reading:
    whole: Strip
    totals: Counter[str]
    coarse: set[str]
    """The uses whose totals are upper bounds."""
    strips: list[Strip]
    documents: int
    untouched: int


def reading(store: Store, run: Outline, documents: Sequence[Document]) -> Reading:
    spans: defaultdict[int, Spans] = defaultdict(dict)
    coarse: defaultdict[int, set[str]] = defaultdict(set)
    for row in runs.reads(store, run.run_id):
        spans[row.document][row.use] = row.spans
        if row.coarse:
            coarse[row.document].add(row.use)
    seqs = {document.id: document.seq for document in documents}
    for cited in run.citations:
        if cited.doc_id in seqs:
            spans[seqs[cited.doc_id]].setdefault("cited", []).append([cited.start, cited.end])

    joined: Spans = {use: [] for use in USES}
    bases = [0, *itertools.accumulate(document.chars for document in documents)]
    for document, base in zip(documents, bases, strict=False):
        for use, ranges in spans.get(document.seq, {}).items():
            joined[use] += ([base + start, base + end] for start, end in ranges)
    rough = {use for document in documents for use in coarse.get(document.seq, ())}

    def interest(document: Document) -> list[bool]:
        return [use not in spans.get(document.seq, ()) for use in reversed(USES)]

    ordered = documents if len(documents) <= 12 else sorted(documents, key=interest)[:MOST_DOCUMENTS]
    return Reading(
        whole=_strip("", bases[-1], joined, bool(rough)),
        totals=Counter({use: _size(ranges) for use, ranges in joined.items() if ranges}),
        coarse=rough,
        strips=[_strip(each.source, each.chars, spans.get(each.seq, {}), each.seq in coarse) for each in ordered],
        documents=len(documents),
        untouched=sum(document.seq not in spans for document in documents if document.chars),
    )


def _size(ranges: Iterable[list[int]]) -> int:
    return sum(end - start for start, end in merged(ranges))


def _strip(source: str, chars: int, spans: Spans, coarse: bool) -> Strip:
    read = _size(span for use, ranges in spans.items() if use != "scanned" for span in ranges)
    bands = [band for use in USES if spans.get(use) for band in _bands(use, merged(spans[use]), chars)]
    return Strip(source, chars, read, coarse, bands)


def _bands(use: str, ranges: list[list[int]], chars: int) -> list[Band]:
    # Offsets are multiplied by the number of cells, so that each cell is exactly `chars` wide.
    filled = [0] * CELLS
    for start, end in ranges:
        low, high = start * CELLS, end * CELLS
        for cell in range(low // chars, min(CELLS, -(-high // chars))):
            filled[cell] += min(high, (cell + 1) * chars) - max(low, cell * chars)
    # A cell that is partly read passes its share on, so that the paint is as much as was read, and a little more.
    extra = _WIDENING / max(1, sum(map(bool, filled)))
    bands: list[Band] = []
    owed = 0.5
    for cell, amount in enumerate(filled):
        owed += min(1, amount / chars + extra) if amount else 0
        if owed < 1:
            continue
        owed -= 1
        if bands and bands[-1].start + bands[-1].width == cell:
            bands[-1] = bands[-1]._replace(width=bands[-1].width + 1)
        else:
            bands.append(Band(use, cell, 1))
    return bands
