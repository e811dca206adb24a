"""Holds a figure in an answer against the numbers that the model saw, and against what they were numbers of."""

import itertools
import math
import re
from collections.abc import Iterable
from functools import cache, cached_property, partial

from rlm.runs.checking.claims import Claim
from rlm.runs.checking.columns import Columns
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.numbers import FIGURE, Numbers, values
from rlm.runs.checking.roles import Around, Roles
from rlm.runs.checking.rows import Rows

UNSEEN = "it is in nothing that you were shown"

_ELSEWHERE = "you saw it only as the number of something else"
_MOST_TERMS = 4
_CLAUSE_CHARS = 80
_NEAR_CHARS = 24
_LEAD_CHARS = 4000
_ROW_CHARS = 120
# In SQL these are places and sizes, not conditions.
_SQL_NUMBERS = re.compile(r"(?i)\b(?:group|order) by [\d, ]+(?:desc[\d, ]*)?|(?<=[,(]) ?\d\)")
_CHANGE = re.compile(
    r"(?i)\b(?:up|down|more|less|fewer|than|ris\w+|rose|fell|fall\w*|drop\w*|gr[eo]w\w*|(?:in|de)creas\w+|chang\w+"
    r"|higher|lower|other|from|vs|rest|not|remain\w+)\b|[+−→Δ]"
)
_COUNTS = r"(?<![\d.,])(?P<part>\d[\d,]*) (?:out )?of (?:the |all )?(?P<whole>\d[\d,]*\d)"
_COUNTS_BEFORE = re.compile(rf"{_COUNTS}(?: [^\W\d]+){{0,2}} \((?:about |roughly |~)?\Z")
_COUNTS_AFTER = re.compile(rf" \({_COUNTS}\)")
_ITEM = re.compile(r"\s*(?:[-*|]|\d+[.)] )")


class Figures:
    def __init__(self, evidence: Evidence, cited: list[str], files: list[str], sizes: list[int]) -> None:
        """`sizes` are wholes that a percentage may be taken of, though the answer does not give them."""
        conditions = _SQL_NUMBERS.sub(" ", "\n".join(evidence.conditions))
        self._seen = "\n\n".join([*evidence.seen, *cited])
        self._others = "\n".join([evidence.question, *files, conditions])
        self._sizes = sizes
        self._roles_in = cache(partial(Roles, worked_out_shares=evidence.worked_out_shares))
        self._roles = self._roles_in(f"{self._seen}\n{self._others}")

    @property
    def all(self) -> Numbers:
        return self._roles.all

    @property
    def undated(self) -> Numbers:
        return self._roles.undated

    def objection(self, claim: Claim, text: str, others: list[Claim]) -> str:
        """Why the figure does not check, or nothing."""
        if _is_percentage(claim) and (why := _against_its_counts(claim, text)):
            return why
        why = self._why_unseen(claim, text)
        counts = [other for other in others if other.form == "number" and other != claim and not _is_percentage(other)]
        follows = self._is_a_share if _is_percentage(claim) else self._is_a_sum
        return why if why and not follows(claim, text, counts) else ""

    def _why_unseen(self, claim: Claim, text: str) -> str:
        figure, (before, after) = claim.text, claim.beside(text)
        around = Around(before[-_NEAR_CHARS:], after[:_NEAR_CHARS], _heading(claim, text), claim.sentence(text))
        if not self._roles.support(figure, around):
            return _ELSEWHERE if self.all.support(figure, exactly=True) else UNSEEN
        if source := self._columns.source(claim, text):
            return f"the rest of its column follows output whose row for it is {source.strip()[:_ROW_CHARS]!r}"
        labels = self._rows.labels(before, after)
        if not labels or self._roles_in(self._rows.of(labels)).support(figure, around):
            return ""
        rest = self._roles_in(f"{self._rows.apart_from(labels)}\n{self._others}")
        return "" if rest.support(figure, around) else f"you saw it only in other rows than those of {labels[0]!r}"

    def _is_a_share(self, claim: Claim, text: str, counts: list[Claim]) -> bool:
        before, after = claim.beside(text)
        line = range(claim.start - len(before), claim.start + len(claim.text) + len(after))
        parts = _values(other for other in counts if other.start in line)
        # In a table, a share is of the whole or of its own row, and not of another row.
        wholes = _values(other for other in counts if other.start in line or not _is_in_a_row(other, text))
        changes = bool(_CHANGE.search(f"{_heading(claim, text)} {claim.sentence(text)}"))
        return self.undated.support_share(claim.text, before[-_NEAR_CHARS:], parts, [*wholes, *self._sizes], changes)

    def _is_a_sum(self, claim: Claim, text: str, counts: list[Claim]) -> bool:
        """Whether it is the sum or the difference of two of the few other figures in its sentence, which check."""
        start, sentence = claim.start - len(claim.beside(text)[0].rpartition(". ")[2]), claim.sentence(text)
        beside = [other for other in counts if start <= other.start < start + len(sentence)]
        if len(beside) > _MOST_TERMS:
            return False
        terms = _values(other for other in beside if not self._why_unseen(other, text))
        results = (result for pair in itertools.combinations(terms, 2) for result in (sum(pair), max(pair) - min(pair)))
        return any(math.isclose(result, value) for result in results for value in values(claim.text))

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._seen)

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self._rows.tables)


def _against_its_counts(share: Claim, text: str) -> str:
    """Objects to "12 of 300 requests (9%)", wherever the 9% came from."""
    before, after = share.beside(text)
    lead, rest = before[-_CLAUSE_CHARS:].replace("*", ""), after[:_CLAUSE_CHARS].replace("*", "")
    stated = (_COUNTS_BEFORE.search(lead) if rest.startswith(")") else None) or _COUNTS_AFTER.match(rest)
    if not stated:
        return ""
    ratios = [100 * part / whole for part in values(stated["part"]) for whole in values(stated["whole"]) if whole]
    # Code may have cut the fraction off rather than rounded it.
    if not ratios or Numbers(f"{ratio:f}; {ratio // 1}" for ratio in ratios).support(share.text, lead):
        return ""
    return f"{stated['part']} of {stated['whole']} is {ratios[0]:.3g}%"


def _values(claims: Iterable[Claim]) -> list[float]:
    return [value for claim in claims for value in values(claim.text)]


def _is_percentage(claim: Claim) -> bool:
    match = FIGURE.fullmatch(claim.text)
    return bool(match and match["percent"])


def _is_in_a_row(claim: Claim, text: str) -> bool:
    before = claim.beside(text)[0]
    return before.lstrip().startswith("|") and not re.search(r"(?i)total|\ball\b|sum|gesamt", before)


def _heading(claim: Claim, text: str) -> str:
    """The heading of its column if it is in a table, or the line that leads to its list."""
    *earlier, before = text[max(0, claim.start - _LEAD_CHARS) : claim.start].split("\n")
    if not _ITEM.match(before):
        return ""
    if not before.lstrip().startswith("|"):
        return next((line for line in reversed(earlier) if line.strip() and not _ITEM.match(line)), "")
    table = text.rfind("\n", 0, max(text.rfind(rule, 0, claim.start) for rule in ("|--", "| --", "|:-", "| :-")))
    cells = text[text.rfind("\n", 0, max(0, table)) + 1 : max(0, table)].split("|")
    return "".join(cells[before.count("|") :][:1])
