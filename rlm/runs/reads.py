"""Notes which ranges of which documents a run has read, merged and bounded in number."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from rlm.store import runs
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.world.corpus import Use

MOST_RANGES = 4096
# What parts two items, such as a blank line or a comma and an indent, is no gap.
_SLACK = 6


@dataclass(slots=True)
class Ranges:
    spans: list[list[int]] = field(default_factory=list)
    coarse: bool = False
    """Whether gaps were closed to keep the number down, so that the spans hold more than was read."""

    def add(self, start: int, end: int) -> bool:
        """Adds a range. False if it is plain that nothing changed."""
        if self.spans and (last := self.spans[-1])[0] <= start <= last[1] + _SLACK:
            if end <= last[1]:
                return False
            last[1] = end
        else:
            self.spans.append([start, end])
            if len(self.spans) > 2 * MOST_RANGES:
                self.tidy()
        return True

    def tidy(self) -> None:
        spans = merged(self.spans, _SLACK)
        if len(spans) > MOST_RANGES:
            widest = sorted(range(1, len(spans)), key=lambda at: spans[at - 1][1] - spans[at][0])
            firsts = [0, *sorted(widest[: MOST_RANGES - 1])]
            spans = [[spans[at][0], spans[to - 1][1]] for at, to in zip(firsts, [*firsts[1:], len(spans)], strict=True)]
            self.coarse = True
        self.spans = spans


def merged(spans: Iterable[list[int]], slack: int = 0) -> list[list[int]]:
    joined: list[list[int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + slack:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return joined


class Reads:
    """The ranges that a run has read.

    Any thread may add to it. It starts from what is stored, so a resumed run loses nothing and doubles nothing.
    """

    def __init__(self, store: Store, run_id: str) -> None:
        self._store = store
        self._run_id = run_id
        self._lock = threading.Lock()
        self._ranges = {(seq, use): Ranges(spans, coarse) for seq, use, spans, coarse in runs.reads(store, run_id)}
        self._changed: set[tuple[int, str]] = set()

    def add(self, use: Use, document: Document, start: int, end: int) -> None:
        if end > document.chars:
            end = document.chars
        if start < end:
            key = document.seq, use
            with self._lock:
                ranges = self._ranges.get(key) or self._ranges.setdefault(key, Ranges())
                if ranges.add(start, end):
                    self._changed.add(key)

    @property
    def nothing(self) -> bool:
        return not self._ranges

    def hits(self) -> dict[int, list[list[int]]]:
        """The ranges that searches returned, by document."""
        with self._lock:
            return {seq: merged(ranges.spans) for (seq, use), ranges in self._ranges.items() if use == "found"}

    def save(self) -> None:
        with self._lock:
            if self._changed:
                changed = {key: self._ranges[key] for key in self._changed}
                for ranges in changed.values():
                    ranges.tidy()
                rows = (runs.ReadRow(*key, ranges.spans, ranges.coarse) for key, ranges in changed.items())
                runs.put_reads(self._store, self._run_id, rows)
                self._changed.clear()
