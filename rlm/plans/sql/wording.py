"""What a question's own words settle, which a small model often gets wrong. The patterns know only English."""

import re
from collections.abc import Iterable, Iterator

_MONTHS = ["january", "february", "march", "april", "may", "june", "july"]
_MONTHS += ["august", "september", "october", "november", "december"]
_PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1}
_PERIOD = re.compile(
    rf"(?<!\d )(?<!\dth )(?<!\d[snr][td] )(?<! of )\b(?P<month>{'|'.join(_MONTHS)}) (?P<year>\d{{4}})\b"
    rf"|\b(?:(?P<place>{'|'.join(_PLACES)}) (?P<part>half|quarter) of|Q(?P<quarter>[1-4])) (?P<of>\d{{4}})\b",
    re.IGNORECASE,
)
_ONE_NUMBER = re.compile(r"\b(?:how (?:many|often|much)|number of)\b", re.IGNORECASE)
_SEVERAL = re.compile(r"\b(?:each|every|per|by|which|who|list|top|daily|hourly|monthly)\b", re.IGNORECASE)
_EACH = re.compile(r"(?<!\d )\b(?:each|broken down by) (?!(?:other|of|in|on|at|and|or)\b)(\w+)", re.IGNORECASE)
_OVER_GROUPS = re.compile(r"\b(?:which|who|average|mean|median|typical(?:ly)?|least|most)\b", re.IGNORECASE)
_OF_ANY_LOG = re.compile(r"\b(?:log(?:s|ged)?|entry|entries|lines?|rows?|times?|files?)\b", re.IGNORECASE)


def periods(question: str) -> Iterator[tuple[str, str, str]]:
    """Each month, quarter or half of a year that it names, with its first day and the day after its last."""
    for found in _PERIOD.finditer(question):
        if found["month"]:
            first, months = _MONTHS.index(found["month"].lower()), 1
        else:
            months = 6 if (found["part"] or "").lower() == "half" else 3
            place = int(found["quarter"]) - 1 if found["quarter"] else _PLACES[found["place"].lower()]
            first = place * months % 12
        start = 12 * int(found["year"] or found["of"]) + first
        yield found[0], _first_day(start), _first_day(start + months)


def _first_day(months: int) -> str:
    return f"{months // 12:04}-{months % 12 + 1:02}-01"


def files_named(question: str, names: Iterable[str]) -> dict[str, str]:
    """Each word of the question that is in the name of just one file, with that name."""
    holders: dict[str, set[str]] = {}
    for name in names:
        for word in re.findall(r"[^\W\d_]{3,}", _OF_ANY_LOG.sub(" ", name)):
            holders.setdefault(word.lower(), set()).add(name)
    words = re.findall(r"[^\W\d_]+", question)
    return {word: min(found) for word in words if len(found := holders.get(word.lower(), ())) == 1}


def telling_words(question: str, known: Iterable[str]) -> str:
    """The question without the words that fit any log, and without those whose meaning is `known`."""
    for word in known:
        question = question.replace(word, " ")
    return _OF_ANY_LOG.sub(" ", question)


def asks_for_one_number(question: str) -> bool:
    return bool(_ONE_NUMBER.search(question)) and not _SEVERAL.search(question)


def asked_for_each(question: str) -> str:
    """What it wants a figure for each of, or nothing. An average of those figures, or the largest, is still one."""
    found = _EACH.search(question)
    return found[1] if found and not _OVER_GROUPS.search(question) else ""
