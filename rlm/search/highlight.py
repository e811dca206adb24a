"""Chooses the word of a passage that best shows why it matched."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from rlm.search.languages import Language, detect
from rlm.search.terms import MARKS, UNSPACED, word_terms

# Python's \w leaves out the vowel signs of Indic scripts, Thai, Lao, Burmese and Khmer, and the voicing marks of kana.
_SIGNS = "\u0900-\u0963\u0971-\u0df3\u0e31-\u0e3a\u0e4d\u0eb1-\u0ebc\u0ecd\u102b-\u103e\u17b6-\u17c8\u3099\u309a"
_WORD = re.compile(f"(?:[^\\W_]+|[{MARKS}{_SIGNS}])+")
_FOREIGN_LETTER = re.compile("[\u00aa-\u1fff\u2100-\u218f\u2c00-\ufffc\U00010000-\U0001efff\U00020000-\U0003134f]")
_PLAIN_WORD = re.compile("[a-z0-9]*")
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
_LONGEST_WORD = 80

_Found = tuple[int, int, str]


def best_match(text: str, weights: Mapping[str, float], window: int) -> tuple[int, int]:
    """The weightiest word in the stretch of text that holds the most weight."""
    # Only the stems of other languages, and their words, are not ASCII.
    languages = () if all(map(str.isascii, weights)) else detect(text)
    plain = not languages and (text.isascii() or not _FOREIGN_LETTER.search(text))
    found = sorted((plain and set(_by_stem(text, weights))) or _by_word(text, weights, languages))
    best, best_merit = (0, 0), (0.0, 0.0)
    near = dict.fromkeys(weights, 0)
    first = last = 0
    weight, reach = 0.0, window // 2
    for start, end, term in found:
        while last < len(found) and found[last][0] <= start + reach:
            entering = found[last][2]
            weight += 0 if near[entering] else weights[entering]
            near[entering] += 1
            last += 1
        while found[first][0] < start - reach:
            leaving = found[first][2]
            near[leaving] -= 1
            weight -= 0 if near[leaving] else weights[leaving]
            first += 1
        # Of two equally rare terms, a pair of characters says more than one of them.
        merit = round(weight, 6), weights[term] + 1e-6 * (len(term) == 2 and not term.isascii())
        if merit > best_merit:
            best, best_merit = (start, end), merit
    return best


def _by_stem(text: str, weights: Mapping[str, float]) -> Iterator[_Found]:
    """Yields the words whose stems are among the terms.

    Stemming changes only the end of a word, so only the words that hold a term's beginning need be analysed.
    """
    lower = text.lower()
    for term in weights:
        beginning = term[:-2] if len(term) > 5 else term[:-1] if len(term) > 2 else term
        at = lower.find(beginning)
        while at >= 0:
            start, end = at, _PLAIN_WORD.match(lower, at).end()  # type: ignore[union-attr]
            if at and lower[at - 1] in _LETTERS:
                before = lower[max(0, at - _LONGEST_WORD) : at]
                start -= len(before) - len(before.rstrip(_LETTERS))
            if end - start < _LONGEST_WORD and term in _word_terms(text[start:end], ()):
                yield start, end, term
            at = lower.find(beginning, max(end, at + 1))


def _by_word(text: str, weights: Mapping[str, float], languages: tuple[Language, ...]) -> Iterator[_Found]:
    for word in _WORD.finditer(text):
        whole = word[0]
        analyse = _word_terms if len(whole) < _LONGEST_WORD else word_terms
        terms = weights.keys() & analyse(whole, languages)
        if terms and UNSPACED.search(whole):
            lower = whole.lower() if len(whole.lower()) == len(whole) else whole
            places = [(word.start() + at, term) for term in terms if (at := lower.find(term)) >= 0]
            if places:
                yield from ((at, at + len(term), term) for at, term in places)
                continue
        for term in terms:
            yield word.start(), word.end(), term


@lru_cache(maxsize=50_000)
def _word_terms(word: str, languages: tuple[Language, ...]) -> frozenset[str]:
    return frozenset(word_terms(word, languages))
