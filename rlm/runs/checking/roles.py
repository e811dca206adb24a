"""Sorts the numbers that a model saw by what they can stand for.

Output is full of small numbers that count nothing, such as those of lines, dates and names. Each would bear out a
wrong count, so it counts only for a figure whose own words call for it.
"""

import re
from functools import cached_property
from typing import NamedTuple

from rlm.runs.checking import dates
from rlm.runs.checking.numbers import FIGURE, Numbers, readings

LINE_WORDS = r"lines?|rows?|pages?|zeilen?|lignes?|l[ií]neas?|linhas?|rig[ah]e?|строк\w*"
_LINE_WORD = re.compile(rf"\b(?:{LINE_WORDS})\b|行", re.IGNORECASE)
_COUNTED = re.compile(r"(?i)[ *]*(?:\w+ )?(?:rows|lines|pages)\b")
_AFTER_LINE_WORD = re.compile(r"\blines? \Z", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"^\d+(?=: )|(?<=[A-Za-z]):\d{1,3}(?![\d.])|(?i:(?<=line)['\"]?[:=]? ?)\d+", re.MULTILINE)
_IN_A_NAME = re.compile(r"(?<![^\W\d])(?!(?<=\d)[eE]-)([^\W\d]*[A-Za-z])[-_#@\[](\d{1,3})(?![\d.,]\d|\d)")
_SHARE = re.compile(r"(?<![\d.])\d+(?:\.\d+)?(?= ?[%％])")
_WHOLE = re.compile(r"(?<![\d.,])\d++(?![.,]\d| ?(?:[%％]|per ?cent))")
_TABLE_OR_LINE = re.compile(r"(?:.* \| .*\n?)+|.+")
_SPEAKS_OF_SHARES = re.compile(r"(?i)p(?:er ?|ro)[cz]ent|pct|share|(?<![a-z])rat(?:e|io)")


class Around(NamedTuple):
    """The words around a figure in an answer."""

    before: str
    after: str
    """A few words on each side."""
    heading: str
    """Of its column or its list."""
    sentence: str

    @property
    def context(self) -> str:
        return f"{self.heading} {self.sentence}"


class Roles:
    def __init__(self, known: str, worked_out_shares: bool) -> None:
        self._known = known
        self._worked_out_shares = worked_out_shares

    def support(self, figure: str, around: Around) -> bool:
        before, after = around.before, around.after
        match = FIGURE.fullmatch(figure)
        if match and match["percent"]:
            return self._shares.support(figure, before, after)
        if _AFTER_LINE_WORD.search(before):
            return self.undated.support(figure, exactly=True)
        fractions = (f"{100 * each.value:g}" for each in readings(figure) if each.value < 1 and each.step < 0.1)
        naming = f"{around.heading} {before}".lower()
        return (
            self._amounts.support(figure, before, after)
            or (dates.may_be_part_of_one(figure, before, after, around.heading) and self.all.support(figure))
            or (figure in self._lines and _may_be_line(around))
            or any(word in naming for word in self._names.get(figure.lstrip("0"), ()))
            or (_may_be_share(figure, around.context) and self._percentages.support(figure, before, after))
            or any(self._shares.support(share, exactly=True) for share in fractions)
        )

    @cached_property
    def all(self) -> Numbers:
        return Numbers([self._known])

    @cached_property
    def undated(self) -> Numbers:
        return Numbers([self._undated])

    @cached_property
    def _undated(self) -> str:
        return dates.without_stamps(self._known)

    @cached_property
    def _counting(self) -> str:
        return _IN_A_NAME.sub(r"\1 ", _LINE_NUMBER.sub(" ", self._undated))

    @cached_property
    def _amounts(self) -> Numbers:
        return Numbers([_SHARE.sub(" ", self._counting)])

    @cached_property
    def _shares(self) -> Numbers:
        """A whole number with no % is a count, unless its line or its table speaks of shares."""
        if self._worked_out_shares:
            return Numbers([self._counting])
        pieces = _TABLE_OR_LINE.findall(self._counting)
        return Numbers(piece if _SPEAKS_OF_SHARES.search(piece) else _WHOLE.sub(" ", piece) for piece in pieces)

    @cached_property
    def _percentages(self) -> Numbers:
        return Numbers(_SHARE.findall(self._known))

    @cached_property
    def _lines(self) -> set[str]:
        return {re.sub(r"\D", "", found) for found in _LINE_NUMBER.findall(self._known)}

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        """For the 7 of worker-07, the word before it."""
        words: dict[str, set[str]] = {}
        for word, number in _IN_A_NAME.findall(self._known):
            words.setdefault(number.lstrip("0"), set()).add(word.rpartition("_")[2].lower())
        return words


def _may_be_share(figure: str, context: str) -> bool:
    """As in "from 20 to 35%", under the heading "Share", or as a fraction."""
    return not figure.isdigit() or "%" in context or bool(_SPEAKS_OF_SHARES.search(context))


def _may_be_line(around: Around) -> bool:
    """In "4 rows", and under the heading Rows, it is a count."""
    counted = _COUNTED.match(around.after) or re.search(r"(?i)\brows\b(?!.*:\Z)", around.heading)
    return bool(_LINE_WORD.search(around.context)) and not counted
