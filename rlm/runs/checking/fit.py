"""Doubts a short number when the words around it fit the output's other numbers better.

Output holds so many short numbers that a wrong one is often among them. Each is scored by how well it fits the
answer's words, and the scores give the chance that the answer means this one. The weights and the limits were fitted
to the answers in benchmarks/transcripts/tuning.
"""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from rlm.runs.checking import grids
from rlm.runs.checking.answer import Answer
from rlm.runs.checking.claims import Claim
from rlm.runs.checking.roles import LINE_WORDS
from rlm.runs.checking.sightings import Sighting, Sightings
from rlm.runs.checking.terms import is_number, terms

_NEVER_SHOWN = 3.4
"""The score of the answer's meaning a number that is not in the output at all."""
_FEWEST_VALUES, _CROWD = 5, 12
_REMOTE, _POSSIBLE, _TIED, _LIKELY = 0.07, 0.1, 0.2, 0.3
_SHORT = 2
_UNLIKELY, _FAR_FETCHED = 3, 0.3
"""How many times likelier a figure is than a guess of as many digits."""
_CLOSE = 1
_MOST_DIGITS = 15
_CLAUSE_CHARS = 400
_SENTENCE_END = re.compile(r"[.!?]\**(?: |\Z)")
_PHRASE_START = re.compile(r"(?<!\d),|, |[;)]| and | but ")
_PHRASE_END = re.compile(r",(?!\d)|[;()]| and | but ")
_LABEL = re.compile(r"[^\W\d]+ \Z")
_AFTER_LINE_WORD = re.compile(rf"(?i)\b(?:{LINE_WORDS}) \Z")


class _Words(NamedTuple):
    """The terms around a figure in an answer, from near to far."""

    beside: set[str]
    phrase: set[str]
    sentence: set[str]
    row: set[str]
    heading: set[str]
    numbers: set[str]
    """The other numbers of its sentence and its row."""
    of_a_line: bool


class Fit:
    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._in_column = {at: {each.term for each in column} for at, column in sightings.columns.items()}

    def is_poor(self, claim: Claim, answer: Answer) -> bool:
        """Whether its words are likely to be about another number.

        In an answer that is filled in, they must single a short one out. In any other, the more figures were typed,
        the poorer the fit must be, or a long answer would always go back.
        """
        text, column = answer.text, answer.columns.get(claim, ())
        before, after = claim.near(text)
        words, length = _words(claim, text), _length(claim.text)
        peers = [set(terms(cell.claim.text)) for cell in column if cell.claim != claim]
        own: list[Sighting] = []
        rivals: list[Sighting] = []
        for each in (each for each in self._sightings.all if each.term):
            if each.supports(claim.text, before, after):
                own.append(each)
            elif _length(each.text) == length:
                rivals.append(each)
        if words.of_a_line and any(each.of_a_line for each in own):
            rivals = [each for each in rivals if each.of_a_line]
        few = len({each.term for each in rivals}) < _FEWEST_VALUES
        if not own or (few and not (answer.is_filled_in and len(claim.text) == 1)):
            return False
        closeness = {each: self._closeness(each, words, peers) for each in (*own, *rivals)}
        weights = {each: math.exp(close + self._standing(each, claim, words)) for each, close in closeness.items()}
        whole = sum(weights.values()) + math.exp(_NEVER_SHOWN)
        chance = sum(map(weights.__getitem__, own)) / whole
        if few:
            return chance < _REMOTE and all(closeness[each] < _CLOSE / 2 for each in own)
        if answer.is_filled_in and length <= _SHORT and not any(_is_labelled_alike(each, before) for each in own):
            return chance < _TIED
        times_a_guess = chance * answer.typed_figures * 10 ** min(sum(map(str.isdigit, claim.text)), _MOST_DIGITS)
        if chance >= _POSSIBLE or times_a_guess >= _UNLIKELY:
            return False
        chances: defaultdict[str, float] = defaultdict(float)
        for each in rivals:
            chances[each.term] += weights[each] / whole if closeness[each] > _CLOSE else 0
        amounts = [each for each in own if not each.in_a_name and (words.of_a_line or not each.of_a_line)]
        crowded = len(closeness) >= _CROWD
        if max(chances.values()) > _LIKELY:
            return crowded or all(closeness[each] < _CLOSE / 2 for each in amounts)
        # An answer seldom uses the output's own words, so a value that code printed needs none of them.
        is_a_result = any(each.stands_alone or each.of_a_line for each in amounts)
        return crowded and (not is_a_result or times_a_guess < _FAR_FETCHED)

    def _closeness(self, sighting: Sighting, words: _Words, peers: list[set[str]]) -> float:
        """How much of what stands around the figure also stands around this number."""

        def weight(shared: set[str]) -> float:
            return min(2, self._sightings.weight(shared - {sighting.term})) if shared else 0

        around, block = sighting.record | sighting.beside, self._sightings.blocks[sighting.block]
        return (
            3.7 * weight(words.beside & sighting.beside)
            + 1.9 * weight((words.beside - sighting.beside | words.phrase) & around)
            + 1.4 * weight(words.sentence & around)
            + 3.5 * weight(words.row & around)
            + 1.1 * weight(words.heading & sighting.beside)
            + 3.1 * sum(bool(peer & self._in_column[sighting.column]) for peer in peers) / (len(peers) + 1)
            + 1.8 * len(words.numbers & block - {sighting.term}) / (len(words.numbers) + 1)
        )

    def _standing(self, sighting: Sighting, claim: Claim, words: _Words) -> float:
        """How often an answer reports a number of this kind, whatever its words."""
        return (
            1.2 * sighting.stands_alone
            + 1.7 * sighting.unlabelled
            - 1.8 * sighting.in_a_name
            + (0.7 if words.of_a_line else -3) * sighting.of_a_line
            - 1.3 * (sighting.term in words.numbers)
            - 1.1 * (_is_fraction(sighting.text) != _is_fraction(claim.text))
            - 0.4 * math.log(len(self._sightings.columns[sighting.column]))
        )


def _words(claim: Claim, text: str) -> _Words:
    before, after = claim.beside(text)
    row = ""
    if before.lstrip().startswith("|"):
        (left, _, before), (after, _, right) = before.rpartition("|"), after.partition("|")
        row = f"{left} {right}"
    before, after = _SENTENCE_END.split(before[-_CLAUSE_CHARS:])[-1], _SENTENCE_END.split(after[:_CLAUSE_CHARS])[0]
    leading, following = terms(_PHRASE_START.split(before)[-1]), terms(_PHRASE_END.split(after)[0])
    beside, phrase = {*leading[-2:], *following[:2]}, {*leading, *following}
    heading = set(terms(grids.heading(claim, text)))
    of_a_line = bool(_AFTER_LINE_WORD.search(before)) or (bool(row) and "lin" in heading)
    sentence, cells = set(terms(f"{before} {after}")), set(terms(row))
    numbers = set(filter(is_number, sentence | cells))
    return _Words(beside, phrase - beside, sentence - phrase, cells, heading, numbers, of_a_line)


def _is_labelled_alike(sighting: Sighting, before: str) -> bool:
    """Whether both have the same noun right before them, as "Slide 3" has."""
    label = _LABEL.search(before)
    return bool(label and terms(label[0]) and f"{label[0]}{sighting.text}".lower() in sighting.shown.lower())


def _length(figure: str) -> int:
    return len(re.sub(r"\D", "", figure.partition(".")[0]).lstrip("0")) or 1


def _is_fraction(figure: str) -> bool:
    return "." in figure or "%" in figure
