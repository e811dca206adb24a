"""Holds a figure in an answer against the numbers that the model saw, and against what they were numbers of."""

import itertools
import math
import re
from collections.abc import Iterable
from functools import cache, cached_property, partial

from rlm.runs.checking import dates, grids, proportions
from rlm.runs.checking.claims import Claim, claims
from rlm.runs.checking.columns import Columns
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.fit import Fit
from rlm.runs.checking.numbers import FIGURE, Numbers, values
from rlm.runs.checking.roles import Around, Roles
from rlm.runs.checking.rows import Rows
from rlm.runs.checking.sightings import Sightings

UNSEEN = "it is in nothing that you were shown"

_ELSEWHERE = "you saw it only as the number of something else"
_UNLIKELY = "the output does not tie it to these words. Fill it in from a variable"
_MOST_TERMS = 4
_MOST_WEIGHED = 60
_NEAR_CHARS = 24
# In SQL these are places and sizes, not conditions.
_SQL_NUMBERS = re.compile(r"(?i)\b(?:group|order) by [\d, ]+(?:desc[\d, ]*)?|(?<=[,(]) ?\d\)")
_CHANGE = re.compile(
    r"(?i)\b(?:up|down|more|less|fewer|than|ris\w+|rose|fell|fall\w*|drop\w*|gr[eo]w\w*|(?:in|de)creas\w+|chang\w+"
    r"|higher|lower|other|from|vs|rest|not|remain\w+)\b|[+−→Δ]"
)
_PART_OF_A_PLACE = re.compile(r"(?:\w:|\bcol(?:umn)? )\Z")
_ARITHMETIC = re.compile(
    rf"{_CHANGE.pattern}|\b(?:total|sum|all|(?:al)?together|both|combined|plus|leav\w+|[Oo]f)\b|: "
)
_BEFORE_A_WHOLE = re.compile(
    r"(?i)(?:\b(?:of|all|are|were|ha[sd]|have|\w+ed|among|across)(?: the| its)? |total\b.{0,30})\**\Z"
)


class Figures:
    def __init__(self, evidence: Evidence, cited: list[str], files: list[str], sizes: list[int]) -> None:
        """`sizes` are wholes that a percentage may be taken of, though the answer does not give them."""
        conditions = _SQL_NUMBERS.sub(" ", "\n".join(evidence.conditions))
        self._seen = "\n\n".join([*evidence.seen, *cited])
        self._others = "\n".join([evidence.question, *files, conditions])
        self._asked = Numbers([evidence.question])
        self._sizes = sizes
        self._grid = cache(lambda text: grids.columns(text, claims(text)))
        self._roles_in = cache(partial(Roles, worked_out_shares=evidence.worked_out_shares))
        self._roles = self._roles_in(f"{self._seen}\n{self._others}")

    @property
    def all(self) -> Numbers:
        return self._roles.all

    @property
    def undated(self) -> Numbers:
        return self._roles.undated

    def objection(self, claim: Claim, text: str, others: list[Claim], typed: int = 0) -> str:
        """Why the figure does not check, or nothing. Code that built the answer had this many figures `typed` in."""
        if why := proportions.objection(claim, text) or grids.out_of_turn(claim, text) or self.departure(claim, text):
            return why
        why = self._why_unseen(claim, text) or self._why_unlikely(claim, text, typed)
        counts = [other for other in others if other.form == "number" and other != claim and not _is_percentage(other)]
        follows = self._is_a_share if _is_percentage(claim) else self._is_a_sum
        return why if why and not follows(claim, text, counts) else ""

    def departure(self, claim: Claim, text: str) -> str:
        """Objects to a figure or a place that is not in the output which the rest of its column follows."""
        source = self._columns.source(claim, self._grid(text).get(claim, ()))
        return source and f"the output that you copied has another value in its row, {source.strip()!r}"

    def _why_unseen(self, claim: Claim, text: str) -> str:
        figure, (before, after) = claim.text, claim.beside(text)
        around = Around(before[-_NEAR_CHARS:], after[:_NEAR_CHARS], grids.heading(claim, text), claim.sentence(text))
        if not self._roles.support(figure, around):
            return _ELSEWHERE if self.all.support(figure, exactly=True) else UNSEEN
        labels = self._rows.labels(before, after)
        if not labels or self._roles_in(self._rows.of(labels)).support(figure, around):
            return ""
        rest = self._roles_in(f"{self._rows.apart_from(labels)}\n{self._others}")
        return "" if rest.support(figure, around) else f"you saw it only in other rows than those of {labels[0]!r}"

    def _why_unlikely(self, claim: Claim, text: str, typed: int) -> str:
        before, after = claim.beside(text)
        if not 0 < typed <= _MOST_WEIGHED or self._asked.support(claim.text, exactly=True):
            return ""
        # The output's own dates and places are not weighed, so neither are their parts.
        if dates.is_stamped(claim.text, before[-_NEAR_CHARS:], after[:_NEAR_CHARS], self._seen):
            return ""
        if _PART_OF_A_PLACE.search(before[-_NEAR_CHARS:]):
            return ""
        return _UNLIKELY if self._fit.is_poor(claim, text, self._grid(text).get(claim, ()), typed) else ""

    def _is_a_share(self, claim: Claim, text: str, counts: list[Claim]) -> bool:
        before, after = claim.beside(text)
        line = range(claim.start - len(before), claim.start + len(claim.text) + len(after))
        parts = _values(other for other in counts if other.start in line)
        # In a table, a share is of the whole or of its own row, and not of another row.
        outside = [other for other in counts if not _is_in_a_row(other, text)]
        wholes = [
            *parts,
            *_values(other for other in outside if _is_a_whole(other, text)),
            max(_values(outside), default=0),
        ]
        changes = bool(_CHANGE.search(f"{grids.heading(claim, text)} {claim.sentence(text)}"))
        return self.undated.support_share(claim.text, before[-_NEAR_CHARS:], parts, [*wholes, *self._sizes], changes)

    def _is_a_sum(self, claim: Claim, text: str, counts: list[Claim]) -> bool:
        """Whether it is the sum or the difference of two of the few other figures in its sentence, which check."""
        start, sentence = claim.start - len(claim.beside(text)[0].rpartition(". ")[2]), claim.sentence(text)
        beside = [other for other in counts if start <= other.start < start + len(sentence)]
        if len(beside) > _MOST_TERMS or (len(claim.text) == 1 and not _ARITHMETIC.search(sentence)):
            return False
        terms = _values(other for other in beside if not self._why_unseen(other, text))
        results = (result for pair in itertools.combinations(terms, 2) for result in (sum(pair), max(pair) - min(pair)))
        return any(math.isclose(result, value) for result in results for value in values(claim.text))

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._seen)

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self._sightings)

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self._sightings)

    @cached_property
    def _sightings(self) -> Sightings:
        return Sightings(f"{self._seen}\n\n{self._others}")


def _values(claims: Iterable[Claim]) -> list[float]:
    return [value for claim in claims for value in values(claim.text)]


def _is_percentage(claim: Claim) -> bool:
    match = FIGURE.fullmatch(claim.text)
    return bool(match and match["percent"])


def _is_a_whole(claim: Claim, text: str) -> bool:
    return bool(_BEFORE_A_WHOLE.search(claim.beside(text)[0][-2 * _NEAR_CHARS :]))


def _is_in_a_row(claim: Claim, text: str) -> bool:
    before = claim.beside(text)[0]
    return before.lstrip().startswith("|") and not re.search(r"(?i)total|\ball\b|sum|gesamt", before)
