"""Cuts a document into spans, by size, by lines or at a delimiter, and remembers each cut."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from rlm.errors import UsageError
from rlm.search.index import Progress
from rlm.search.patterns import Pattern
from rlm.search.scan import Scan
from rlm.store import spans
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText

MOST_CHUNKS = 200_000

_BATCH = 2000

Range = tuple[int, int]


@dataclass(frozen=True)
class Strategy:
    type: str
    chunk_size: int = 50_000
    line_count: int = 100
    overlap: int = 0
    delimiter: str | None = None
    max_chunks: int | None = None

    def essentials(self) -> dict[str, object]:
        """What the cut depends on. Raises if it is not a strategy."""
        fields = {"fixed": ("chunk_size", "overlap"), "lines": ("line_count", "overlap"), "delimiter": ("delimiter",)}
        if self.type not in fields:
            raise UsageError(f'Unknown strategy type "{self.type}". Use fixed, lines or delimiter.')
        size = fields[self.type][0]
        if self.type == "delimiter" and not self.delimiter:
            raise UsageError('A delimiter strategy needs a delimiter: a regex such as "^## " that starts each chunk.')
        if self.type != "delimiter" and not 0 <= self.overlap < getattr(self, size):
            raise UsageError(f"{size} must be positive, and overlap must be at least 0 and less than {size}.")
        if self.max_chunks is not None and self.max_chunks < 1:
            raise UsageError("max_chunks must be positive. Leave it out to cut the whole document.")
        return {
            name: value for name, value in asdict(self).items() if name in ("type", "max_chunks", *fields[self.type])
        }


def chunk(
    store: Store, document: Document, strategy: Strategy, *, reuse: bool, progress: Progress
) -> tuple[list[str], bool]:
    """The ids of the spans, and whether they were already there."""
    key = strategy.essentials()
    if reuse and (known := spans.chunking(store, document, key)) is not None:
        # Kept again, as the latest cut is the one whose spans are expected to get artifacts.
        spans.keep_chunking(store, document, key, known)
        return known, True
    most = min(strategy.max_chunks or MOST_CHUNKS + 1, MOST_CHUNKS + 1)
    ranges = list(itertools.islice(_ranges(store, document, strategy, most, progress), most))
    if len(ranges) > MOST_CHUNKS:
        raise UsageError(f"That makes more than {MOST_CHUNKS:,} chunks. Use larger chunks, or set max_chunks.")
    ids: list[str] = []
    for at in range(0, len(ranges), _BATCH):
        added = spans.add(
            store, document, ranges[at : at + _BATCH], lambda end: progress("Chunking", end, document.chars)
        )
        ids += [span.id for span in added]
    spans.keep_chunking(store, document, key, ids)
    return ids, False


def _ranges(store: Store, document: Document, strategy: Strategy, most: int, progress: Progress) -> Iterator[Range]:
    if strategy.type == "fixed":
        return _windows(document.chars, strategy.chunk_size, strategy.overlap)
    if strategy.type == "lines":
        windows = list(itertools.islice(_windows(document.lines, strategy.line_count, strategy.overlap), most))
        starts = _line_starts(StoredText(store, document), sorted({*itertools.chain(*windows)}), progress)
        return ((starts[first], starts[last]) for first, last in windows)
    pattern = Pattern(strategy.delimiter or "", ignore_case=False)
    places, _ = Scan(store, pattern).run([document], most + 1, 0, progress, count=False)
    return itertools.pairwise(sorted({0, *(place.start for place in places), document.chars}))


def _windows(length: int, size: int, overlap: int) -> Iterator[Range]:
    for start in range(0, length, size - overlap):
        yield start, min(start + size, length)
        if start + size >= length:
            return


def _line_starts(text: StoredText, wanted: list[int], progress: Progress) -> dict[int, int]:
    """The offsets of these lines, which count from 0, in one pass."""
    starts = dict.fromkeys(wanted, text.document.chars) | {0: 0}
    pending = [line for line in reversed(wanted) if line]
    offset = line = 0
    for piece in text.stream():
        breaks = piece.count("\n")
        if pending and pending[-1] <= line + breaks:
            lengths = list(itertools.accumulate(map(len, piece.split("\n"))))
            while pending and (passed := pending[-1] - line) <= breaks:
                starts[pending.pop()] = offset + lengths[passed - 1] + passed
        if not pending:
            break
        offset, line = offset + len(piece), line + breaks
        progress("Chunking", offset, text.document.chars)
    return starts
