"""An answer's text with its claims, and how much of it was typed."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter

from rlm.runs.checking import grids
from rlm.runs.checking.claims import Claim
from rlm.runs.checking.numbers import FIGURE, values

_MOST_TYPED = 0.7
_WHOLE_CHARS = 48
_BEFORE_A_WHOLE = re.compile(
    r"(?i)(?:\b(?:of|all|are|were|ha[sd]|have|\w+ed|among|across)(?: the| its)? |total\b.{0,30})\**\Z"
)


class Answer:
    def __init__(self, text: str, claims: Sequence[Claim] = (), typed_figures: int = 0) -> None:
        """If code built it, this many of its figures were typed in."""
        self.text = text
        self.claims = list(claims)
        self.figures = [claim for claim in claims if claim.form == "number"]
        self.typed_figures = typed_figures
        self.is_filled_in = 0 < self.typed_figures <= _MOST_TYPED * len(self.figures)
        """Whether code gave it a good part of its figures, and so could have given it the rest."""

    @cached_property
    def columns(self) -> dict[Claim, tuple[grids.Cell, ...]]:
        return grids.columns(self.text, self.claims)

    @cached_property
    def wholes(self) -> set[float]:
        """What a share anywhere in it may be of. A figure in a table's row is a whole only to that row."""
        outside = [count for count in self._counts if not is_in_a_row(count, self.text)]
        named = values_of(count for count in outside if _is_a_whole(count, self.text))
        return {*named, max(values_of(outside), default=0)}

    def counts_in(self, start: int, end: int) -> list[Claim]:
        """The figures in a range of the text, but for percentages."""
        first, last = (bisect_left(self._counts, at, key=attrgetter("start")) for at in (start, end))
        return self._counts[first:last]

    @cached_property
    def _counts(self) -> list[Claim]:
        return [claim for claim in self.figures if not is_percentage(claim)]


def values_of(claims: Iterable[Claim]) -> list[float]:
    return [value for claim in claims for value in values(claim.text)]


def is_percentage(claim: Claim) -> bool:
    match = FIGURE.fullmatch(claim.text)
    return bool(match and match["percent"])


def _is_a_whole(claim: Claim, text: str) -> bool:
    return bool(_BEFORE_A_WHOLE.search(claim.beside(text)[0][-_WHOLE_CHARS:]))


def is_in_a_row(claim: Claim, text: str) -> bool:
    before = claim.beside(text)[0]
    return before.lstrip().startswith("|") and not re.search(r"(?i)total|\ball\b|sum|gesamt", before)
