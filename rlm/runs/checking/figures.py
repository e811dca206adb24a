"""Holds a figure in an answer against the numbers that the model saw, and against what they were numbers of."""

import itertools
import math
import re
from functools import cache, cached_property, partial

from rlm.runs.checking import dates, grids, proportions
from rlm.runs.checking.answer import Answer, is_in_a_row, is_percentage, values_of
from rlm.runs.checking.claims import Claim, marked, markers
from rlm.runs.checking.columns import Columns
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.fit import Fit
from rlm.runs.checking.numbers import Numbers, is_a_bound, values
from rlm.runs.checking.roles import Around, Roles
from rlm.runs.checking.rows import Rows
from rlm.runs.checking.sightings import Sightings
from rlm.runs.checking.terms import is_number, terms

UNSEEN = "it is in nothing that you were shown"

_ELSEWHERE = "you saw it only as the number of something else"
_UNLIKELY = "you typed it, and the output does not tie it to these words. Have code work it out, or cite where it is"
_RANKING = ("top", "first", "last")
_MOST_TERMS = 4
_MOST_WEIGHED = 60
_MOST_IN_A_LINE = 50
# In SQL these are places and sizes, not conditions.
_SQL_NUMBERS = re.compile(r"(?i)\b(?:group|order) by [\d, ]+(?:desc[\d, ]*)?|(?<=[,(]) ?\d\)")
_CHANGE = re.compile(
    r"(?i)\b(?:up|down|more|less|fewer|than|ris\w+|rose|fell|fall\w*|drop\w*|gr[eo]w\w*|(?:in|de)creas\w+|chang\w+"
    r"|higher|lower|other|from|vs|rest|not|remain\w+)\b|[+−→Δ]"
)
_AMID_WORDS = re.compile(r"[^\W\d] \Z")
_ITS_COUNT = re.compile(r"(?<![\d.,])(\d[\d,]*+)\** \(\Z")
_PART_OF_A_PLACE = re.compile(r"(?:\w:|\bcol(?:umn)? )\Z")
_ARITHMETIC = re.compile(
    rf"{_CHANGE.pattern}|\b(?:total|sum|all|(?:al)?together|both|combined|plus|leav\w+|[Oo]f)\b|: "
)


class Figures:
    def __init__(
        self, evidence: Evidence, cited: list[str], passages: dict[int, str], files: list[str], sizes: list[int]
    ) -> None:
        """`passages` are the citations' by number. `sizes` are wholes that a percentage may be taken of, unsaid."""
        conditions = _SQL_NUMBERS.sub(" ", "\n".join(evidence.conditions))
        self._seen = "\n\n".join([*evidence.seen, *cited])
        self._others = "\n".join([evidence.question, *files, conditions])
        self._asked, self._conditions = Numbers([evidence.question]), Numbers([conditions])
        self._question_terms = set(terms(evidence.question))
        self._passages = passages
        self._let_pass = evidence.let_pass
        self._sizes = sizes
        self._roles_in = cache(partial(Roles, worked_out_shares=evidence.worked_out_shares))
        self._roles = self._roles_in(f"{self._seen}\n{self._others}")

    @property
    def all(self) -> Numbers:
        return self._roles.all

    @property
    def undated(self) -> Numbers:
        return self._roles.undated

    def objection(self, claim: Claim, answer: Answer) -> str:
        """Why the figure does not check, or nothing."""
        text = answer.text
        if why := proportions.objection(claim, text) or grids.out_of_turn(claim, text) or self.departure(claim, answer):
            return why
        why = self._why_unseen(claim, text) or self._why_unlikely(claim, answer)
        follows = self._is_a_share if is_percentage(claim) else self._is_a_sum
        return why if why and not follows(claim, answer) else ""

    def departure(self, claim: Claim, answer: Answer) -> str:
        """Objects to a figure or a place that is not in the output which the rest of its column follows."""
        source = self._columns.source(claim, answer.columns[claim]) if claim in answer.columns else ""
        # A cell of words has its figures in no fixed order, so there a citation counts for more than the column.
        if not source or (self._is_cited(claim, answer.text) and _AMID_WORDS.search(claim.near(answer.text)[0])):
            return ""
        return f"the output that you copied has another value in its row, {source.strip()!r}"

    def _why_unseen(self, claim: Claim, text: str) -> str:
        figure, around = claim.text, _around(claim, text)
        if not self._roles.support(figure, around):
            return _ELSEWHERE if self.all.support(figure, exactly=True) else UNSEEN
        labels = self._rows.labels(*claim.beside(text))
        if not labels or self._roles_in(self._rows.of(labels)).support(figure, around):
            return ""
        rest = self._roles_in(f"{self._rows.apart_from(labels)}\n{self._others}")
        return "" if rest.support(figure, around) else f"you saw it only in other rows than those of {labels[0]!r}"

    def _why_unlikely(self, claim: Claim, answer: Answer) -> str:
        text = answer.text
        before, after = claim.near(text)
        if not 0 < answer.typed_figures <= _MOST_WEIGHED or claim.text.join(claim.beside(text)) in self._let_pass:
            return ""
        # The output's own dates and places are not weighed, so neither are their parts.
        if dates.is_stamped(claim.text, before, after, self._seen) or _PART_OF_A_PLACE.search(before):
            return ""
        is_a_threshold = is_a_bound(before, after) and self._conditions.support(claim.text)
        is_a_version = "." in claim.text and f"v{claim.text}" in self._seen
        if is_a_threshold or is_a_version or self._is_asked(claim, text) or self._is_cited(claim, text):
            return ""
        return _UNLIKELY if self._fit.is_poor(claim, answer) else ""

    def _is_asked(self, claim: Claim, text: str) -> bool:
        """Whether it is the question's. One digit may be there by chance, so it needs one of the question's words."""
        if not self._asked.support(claim.text, exactly=True):
            return False
        before, after = claim.near(text)
        words = (term for term in (*terms(before)[-1:], *terms(after)[:1]) if not is_number(term))
        is_long = len(claim.text.rstrip("%").removesuffix(".0")) > 1
        return is_long or any(word in self._question_terms or word in _RANKING for word in words)

    def _is_cited(self, claim: Claim, text: str) -> bool:
        """Whether it is in a passage that its sentence cites."""
        around = _around(claim, text)
        cited = (self._passages.get(n, "") for marker in markers(around.sentence) for n in marked(marker))
        return any(self._roles_in(passage).support(claim.text, around) for passage in cited)

    def _is_a_share(self, claim: Claim, answer: Answer) -> bool:
        text = answer.text
        before, after = claim.beside(text)
        beside = answer.counts_in(claim.start - len(before), claim.end + len(after))
        if len(beside) > _MOST_IN_A_LINE:
            return False
        count = is_in_a_row(claim, text) and _ITS_COUNT.search(claim.near(text)[0])
        parts = values(count[1]) if count else values_of(beside)
        wholes = [*values_of(beside), *answer.wholes, *self._sizes]
        changes = bool(_CHANGE.search(f"{grids.heading(claim, text)} {claim.sentence(text)}"))
        return self.undated.support_share(claim.text, claim.near(text)[0], parts, wholes, changes)

    def _is_a_sum(self, claim: Claim, answer: Answer) -> bool:
        """Whether it is the sum or the difference of two of the few other figures in its sentence, which check."""
        text = answer.text
        sentence = claim.sentence(text)
        start = text.rfind(sentence, 0, claim.start + len(sentence))
        beside = [other for other in answer.counts_in(start, start + len(sentence)) if other != claim]
        if len(beside) > _MOST_TERMS or (len(claim.text) == 1 and not _ARITHMETIC.search(sentence)):
            return False
        known = filter(None, values_of(other for other in beside if not self._why_unseen(other, text)))
        results = (result for pair in itertools.combinations(known, 2) for result in (sum(pair), max(pair) - min(pair)))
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


def _around(claim: Claim, text: str) -> Around:
    return Around(*claim.near(text), grids.heading(claim, text), claim.sentence(text))
