"""An answer's text with its claims, and how much of it was typed."""

from collections.abc import Collection, Sequence
from functools import cached_property

from rlm.runs.checking import grids
from rlm.runs.checking.claims import Claim

_MOST_TYPED = 0.7


class Answer:
    def __init__(self, text: str, claims: Sequence[Claim] = (), typed: Collection[Claim] = ()) -> None:
        """If code built it, these claims were `typed` in."""
        self.text = text
        self.claims = list(claims)
        self.figures = [claim for claim in claims if claim.form == "number"]
        self.typed_figures = sum(claim.form == "number" for claim in typed)
        self.is_filled_in = 0 < self.typed_figures <= _MOST_TYPED * len(self.figures)
        """Whether code gave it a good part of its figures, and so could have given it the rest."""

    @cached_property
    def columns(self) -> dict[Claim, tuple[grids.Cell, ...]]:
        return grids.columns(self.text, self.claims)
