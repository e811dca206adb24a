"""Picks the lines that a reader needs most, and shows them as they were and in order, marking each gap."""

import bisect
from collections.abc import Container, Iterable
from itertools import accumulate, groupby

from rlm.digest.masking import mask
from rlm.digest.page import cut, size, without_c1

# How much a line is needed, most first. It is the first part of its rank, and the second orders lines of one need.
OUTCOME, FIRST_FAILURE, NAME, EVIDENCE, TROUBLE, OTHER, DETAIL, REPEATED, NEEDLESS = range(9)

_LONG_GAP = 5


class Line:
    __slots__ = ("index", "note", "number", "rank", "shown_with", "stands_for", "text")

    def __init__(self, index: int, number: int, text: str) -> None:
        self.index = index
        """Among the lines that are not routine."""
        self.number, self.text = number, text
        self.rank: tuple[int, int] | None = None
        self.note = ""
        """rlm's own words, shown in brackets under it."""
        self.stands_for: Line | None = None
        """The last of the lines that the note accounts for, so that no gap among them need be marked."""
        self.shown_with: Line = self
        """The note is true only if this line is shown too."""


def rank_all(lines: Iterable[Line], need: int, order: int) -> None:
    """Gives all the lines the same rank. Lines of one rank are shown together or not at all."""
    for line in lines:
        line.rank = need, order


def excerpt(lines: list[Line], room: int, *, width: int, always: Container[int] = ()) -> tuple[list[str], int]:
    """The best ranks that fit, and whatever has a need in `always`. Also gives how many lines that leaves out."""
    ranked = sorted((line.rank, line.index) for line in lines if line.rank and line.rank[0] != NEEDLESS)
    required = [index for rank, index in ranked if rank[0] in always]
    optional = ((rank, index) for rank, index in ranked if rank[0] not in always)
    groups = [[index for _, index in group] for _, group in groupby(optional, key=lambda entry: entry[0])]
    texts: dict[int, str] = {}

    def shown(count: int) -> list[str]:
        indexes = sorted([*required, *(index for group in groups[:count] for index in group)])
        texts.update((index, _masked(lines[index].text, width)) for index in indexes if index not in texts)
        return _with_gaps([lines[index] for index in indexes], texts)

    # Masking is slow, so lengths alone rule out what cannot come near to fitting.
    lengths = accumulate(sum(min(len(lines[index].text), width) + 1 for index in group) for group in groups)
    most = bisect.bisect(list(lengths), room)
    count = bisect.bisect(range(1, most + 1), room, key=lambda count: sum(size(row) + 1 for row in shown(count)))
    kept = {*required, *(index for group in groups[:count] for index in group)}
    return shown(count), sum(line.index not in kept for line in lines if line.text)


def _masked(text: str, width: int) -> str:
    return cut(mask(without_c1(text)), width, ending=0.3)


def _with_gaps(picked: list[Line], texts: dict[int, str]) -> list[str]:
    """The picked lines' text, with a mark for each gap.

    A few routine lines go unmarked, as a mark would take more room than they did.
    """
    rows = []
    indexes = {line.index for line in picked}
    index, number = -1, 0
    for line in picked:
        if line.number - number > _LONG_GAP:
            rows.append(f"[… L{number + 1}-{line.number - 1}]")
        elif line.index - index > 1:
            rows.append("…")
        rows.append(texts[line.index])
        last = line
        if line.note and line.shown_with.index in indexes:
            rows.append(f"[{line.note}]")
            last = line.stands_for or line
        index, number = max(index, last.index), max(number, last.number)
    return rows
