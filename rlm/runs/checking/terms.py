"""Reduces words and numbers to terms, so that an answer's wording can be matched with the output's."""

import re

from rlm.runs.checking import dates

TOKEN = re.compile(
    r"""(?P<date>\d{4}-\d\d-\d\d) | (?P<time>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? | (?P<address>\d++(?:\.\d++){2,})
      | (?P<number>\d{1,3}(?:,\d{3})++(?![\d,])(?:\.\d+)? | \d+(?:\.\d+)?(?:e-\d\d?\b)?)
      | (?P<word>[A-Z]?[a-z]++(?![^\W\d_A-Z]) | [A-Z]+(?![a-z]) | [^\W\d_]+)""",
    re.VERBOSE,
)

_COMMON = re.compile(
    r".|the|and|for|with|are|was|were|th(?:at|is|an|en|ey|em|eir|ere)|from|ha(?:s|ve|d)|its|all|not|but|about|each"
    r"|one|two|only|also|which|into|more|most|per|of|to|in|on|at|is|it|by|as|an|or|be"
)
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)\Z")
_STEM_CHARS = 5
# What SQL and Python call a statistic, and what an answer does.
_SAME = {"avg": "mean", "avera": "mean", "minim": "min", "maxim": "max", "sum": "total"}
_EXTREMES = dict.fromkeys(("slowest", "longest", "highest", "largest", "peak"), "max")
_EXTREMES |= dict.fromkeys(("fastest", "shortest", "lowest", "smallest"), "min")


def terms(text: str) -> list[str]:
    return [term for token in TOKEN.finditer(text) for term in terms_of(token)]


def terms_of(token: re.Match[str]) -> list[str]:
    """A date gives its year, month and day, so that it matches however an answer spells it."""
    if word := token["word"]:
        if month := dates.month_number(word):
            return [f"month {month}"]
        stem = _EXTREMES.get(word.lower()) or _ENDING.sub("", word.lower())[:_STEM_CHARS]
        return [] if _COMMON.fullmatch(word.lower()) else [_SAME.get(stem, stem)]
    if date := token["date"]:
        return [date[:4], f"month {int(date[5:7])}", date[8:].lstrip("0") or "0"]
    if number := token["number"]:
        digits = number.replace(",", "")
        return [f"{float(digits):.4g}" if not digits.isdigit() else digits.lstrip("0") or "0"]
    return [token["time"] or token["address"]]


def is_number(term: str) -> bool:
    return term[0].isdigit()
