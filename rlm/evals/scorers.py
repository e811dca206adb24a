"""Scores an answer from 0 to 1. Whatever it offers beyond the truth counts against it."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Set
from decimal import Decimal
from typing import Any

Scorer = Callable[[Any, Any, str], float]
"""Takes the answer, the expected answer and the question."""

_CODE = re.compile(r"(?<!\d)(?:\d{7}|(?<!\d,)\d,\d{3},\d{3}(?!,\d))(?!\d)")
_VARIABLE = re.compile(r"\b[B-DF-HJ-NP-TV-XZ]{6}\b")
_PAIR = re.compile(r"\b(U\d{4})(?:[^\w\n]{1,6}| AND )(U\d{4})\b")
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?!\.?\w)")
_DATE = r"\d{1,4}[-/]\d\d?[-/]\d{1,4}(?!\d)"
_WORD = re.compile(rf"[\u3040-\u30ff\u3400-\u9fff]|{_DATE}|(?:(?<!\w)-(?=\d))?\w+(?:[.,]\d+)*[+#]*")
_LONE_NUMBER = re.compile(r"[\s*_`#]*(?:answer)?[\s*_`:$]*(-?\d[\d,.]*?)[\s*_`.]*", re.IGNORECASE)
_PREAMBLE = re.compile(r"\A[^\n,;]*?(?::(?=\s)|\b(?:are|were)\b:?)")
_ENTRY_BREAK = re.compile(r"[;\n]|,(?!\d{3}\b)|\band\b")
_BULLET = re.compile(r"^\s*\d+[.)]\s+", re.MULTILINE)
_ARTICLES = frozenset(("a", "an", "the"))
_COPULAS = frozenset(("is", "are", "was", "were", "there", "it"))
_SPELT = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {"none": 0} | {word: number for number, word in enumerate(_SPELT.split())}
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}
# "No document says" is no verdict.
_VERDICT = re.compile(r"\W*(?:(?:the )?answer(?: is)?\W+)?(yes|true|false|no(?!-\w| +\w))\b(?!/| or )")
_CREDIT_PER_ERROR = 0.75


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return ", ".join(map(_text, value.values() if isinstance(value, dict) else value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def _f1(given: Set[Hashable], wanted: Set[Hashable]) -> float:
    return 2 * len(given & wanted) / (len(given) + len(wanted)) if given or wanted else 1.0


def _codes(answer: Any) -> set[str]:
    return {found.replace(",", "") for found in _CODE.findall(_text(answer))}


def code(answer: Any, expected: Any, question: str) -> float:
    return float(_codes(answer) == {expected})


def codes(answer: Any, expected: Any, question: str) -> float:
    return _f1(_codes(answer), set(expected))


def variables(answer: Any, expected: Any, question: str) -> float:
    return _f1(set(_VARIABLE.findall(_text(answer).upper())), set(expected))


def pairs(answer: Any, expected: Any, question: str) -> float:
    return _f1(set(map(frozenset, _PAIR.findall(_text(answer).upper()))), set(map(frozenset, expected)))


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}


def _error(answer: Any, expected: Any, question: str) -> Decimal | None:
    """How far the answer's number is from the expected one.

    None unless the answer, a line of it that is only a number, or its last line commits to one number.
    """
    if type(answer) in (int, float):
        return abs(Decimal(str(answer)) - Decimal(str(expected)))
    text = _text(answer).strip().replace("\N{MINUS SIGN}", "-")
    rest = words_of(text) - words_of(question) - _COPULAS
    if len(rest) == 1 and rest <= _NUMBER_WORDS.keys():
        text = str(_NUMBER_WORDS[min(rest)])
    alone = " ".join(lone[1] for line in text.split("\n") if len(line) < 60 and (lone := _LONE_NUMBER.fullmatch(line)))
    for part in (text, alone, text.rpartition("\n")[2]):
        found = _numbers(part)
        if len(found := found - _numbers(question) or found) == 1:
            return abs(found.pop() - Decimal(str(expected)))
    return None


def count(answer: Any, expected: Any, question: str) -> float:
    error = _error(answer, expected, question)
    return 0.0 if error is None or error.is_nan() else float(_CREDIT_PER_ERROR ** float(error))


def number(answer: Any, expected: Any, question: str) -> float:
    return float(_error(answer, expected, question) == 0)


def words_of(value: Any) -> frozenset[str]:
    found = frozenset(word.replace(",", "") for word in _WORD.findall(_folded(_text(value))))
    return found - _ARTICLES or found


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def words(answer: Any, expected: Any, question: str) -> float:
    """Scores an answer by the words that it shares with the expected one.

    Restating the question is free, unless the question offers the answer among others.
    """
    wanted, asked = words_of(expected), words_of(question)
    if len(wanted) == 1 and wanted <= _VERDICTS.keys():
        said = _VERDICT.match(_folded(_text(answer)))
        return float(bool(said and _VERDICTS[said[1]] == _VERDICTS[min(wanted)]))
    given = words_of(answer)
    # "Building 9" is no part of the way to "Building 7".
    if any(any(map(str.isdigit, word)) for word in wanted - given):
        return 0.0
    return _f1(given - (frozenset() if wanted <= asked else asked - wanted), wanted)


def entries(answer: Any, expected: Any, question: str) -> float:
    def split(values: Iterable[Any]) -> set[frozenset[str]]:
        parts = (part for value in values for part in _ENTRY_BREAK.split(_BULLET.sub("", _text(value))))
        return set(filter(None, map(words_of, parts)))

    if isinstance(answer, list):
        return _f1(set(map(words_of, answer)), set(map(words_of, expected)))
    # What looks like an opening phrase may be part of the first entry.
    return max(_f1(split([text]), split(expected)) for text in (answer, _PREAMBLE.sub("", _text(answer))))
