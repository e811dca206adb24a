"""Measures how well a statement supports an answer to a question, for models that cannot say "not found" themselves."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from rlm.plans.lookup.question import Keyword, Question
from rlm.plans.lookup.statements import Statement
from rlm.search.terms import text_terms

ENOUGH = 0.6
"""The least score that counts as support. It and the factors below were set on the benchmark's tuning cases."""

_IF_MISSING = {"name": 2.0, "topic": 1.25, "wording": 0.4, "filler": 0.15}
_IN_FRAME = 0.8
_IN_SENTENCE_BEFORE = 0.4
_WRONG_KIND = 0.6
_NOT_OWNED = 0.8
_FREE_GAP = 5
_FREE_LENGTH = 12
_SAME_ORDER = 0.1
_OWNING = frozenset(text_terms("s of his her its their my has have had owns belongs keeps kept"))

# The stemmer leaves these apart.
_SAME_WORD = """
    become became|begin began begun|break broke broken|bring brought|build built|buy bought|catch caught|child children|
    choose chose chosen|color colour|come came|draw drew drawn|drink drank|drive drove driven|eat ate eaten|favorite
    favourite|feed fed|find found|fly flew flown|give gave given|go went gone|grow grew grown|hang hung|harbor harbour|
    hide hid hidden|hold held|keep kept|know knew known|lead led|leave left|lend lent|license licence|lose lost|make
    made|man men|meet met|pay paid|ride rode|run ran|say said|see saw seen|sell sold|send sent|sing sang sung|sink sank
    sunk|sleep slept|speak spoke spoken|spend spent|steal stole stolen|take took taken|teach taught|tell told|throw
    threw thrown|wear wore worn|win won|woman women|write wrote written
"""
_PLAIN = {term: forms[0] for forms in map(text_terms, _SAME_WORD.split("|")) for term in forms}


@dataclass(frozen=True, slots=True)
class Support:
    score: float
    """The share of the question's weight that the statement holds, and a little more for holding it in order."""
    missing: tuple[str, ...]
    """The question's words that are neither in the statement nor around it."""


def rarities(counts: Mapping[str, int], passages: int) -> dict[str, float]:
    """Each term's weight. The constant keeps a name that is on every page, or any word of a tiny corpus, in play."""
    return {term: 1 + math.log((passages + 1) / (count + 1)) for term, count in counts.items()}


def measure(question: Question, statement: Statement, rarity: Mapping[str, float]) -> Support:
    terms = _terms(statement.text)
    own, frame, before = set(terms), set(_terms(" ".join(statement.frame))), set(_terms(statement.before))
    held = whole = 0.0
    found: list[str] = []
    missing: list[Keyword] = []
    for keyword in question.keywords:
        term, weight = _PLAIN.get(keyword.term, keyword.term), rarity[keyword.term]
        share = 1 if term in own else _IN_FRAME if term in frame else _IN_SENTENCE_BEFORE if term in before else 0
        held += weight * share
        whole += weight * (1 if share else _IF_MISSING[keyword.role])
        if term in own:
            found.append(term)
        elif not share:
            missing.append(keyword)
    words = tuple(dict.fromkeys(keyword.word for keyword in missing))
    needed = [keyword for keyword in question.keywords if keyword.role != "filler"]
    if not held or sum(keyword not in missing for keyword in needed) < min(2, len(needed)):
        return Support(0, words)
    score = held / whole * (1 if question.could_be_answered_by(statement.text) else _WRONG_KIND)
    if not found:
        return Support(score * _IN_FRAME, words)
    # In a long sentence, and the more so far apart, words meet by chance.
    score *= min(1, _FREE_GAP * len(found) / _spread(terms, set(found))) ** 0.3
    score *= min(1, _FREE_LENGTH * len(found) / len(terms)) ** 0.3
    if any(keyword.owned for keyword in question.keywords) and _OWNING.isdisjoint(terms):
        score *= _NOT_OWNED
    # Among equals, the statement that opens with the words is the one about them.
    score *= 1 - 0.001 * min(10, *map(terms.index, found))
    pairs = set(pairwise(term for term in terms if term in found))
    in_order = sum(pair in pairs for pair in pairwise(found)) / max(1, len(question.keywords) - 1)
    return Support(score * (1 + _SAME_ORDER * in_order), words)


def _terms(text: str) -> list[str]:
    return [_PLAIN.get(term, term) for term in text_terms(text)]


def _spread(terms: Iterable[str], wanted: set[str]) -> int:
    """The length of the shortest stretch that holds every wanted term."""
    last: dict[str, int] = {}
    lengths = []
    for at, term in enumerate(terms):
        if term in wanted:
            last[term] = at
            if len(last) == len(wanted):
                lengths.append(at - min(last.values()) + 1)
    return min(lengths)
