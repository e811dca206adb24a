"""Knows timestamps when it sees them, and reads them.

A stamp is matched in three groups: `minute` is all up to the minute, then `second`, then `after` (a zone, AM or PM, a
year). A log has few distinct minutes, so only those are parsed in Python.
"""

import functools
import re
from collections.abc import Iterable
from datetime import date
from typing import Literal

Order = Literal["dmy", "mdy", "ymd"]

NO_YEAR = 4
"""The year given to a stamp that has none, until the log's own is settled. It is a leap year."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = "(?i:" + "|".join(_MONTHS) + ")"
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
# In hours. Names that several zones share, such as CST and IST, are not here.
_ZONES = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "JST": 9,
    "KST": 9,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AEST": 10,
    "AEDT": 11,
}
_CLOCK = r"\d\d?+:[0-5]\d"
# Python runs (?:x|) far faster than (?:x)?.
_SECOND = r":[0-6]\d(?:[.,]\d{1,9}+|:\d{3}|)"
_NAMED_ZONE = rf"(?=[A-Z]{{3}})(?:{'|'.join(_ZONES)})(?:[+-][01]?\d(?::?[0-5]\d|)|)"
# After a space, a signed number may begin the message. PostgreSQL writes "+03 [pid]".
_SPACED_OFFSET = r"[+-](?:0\d|1[0-4])(?::?(?:00|30|45)|(?= \[))"
_ZONE = rf"(?:Z|[+-][01]\d(?::?[0-5]\d|)| (?:{_SPACED_OFFSET}|{_NAMED_ZONE}))\b"
_AFTER = rf"(?: (?:[AP]M|[ap]m)\b|)(?:{_ZONE}|)"
# A stamp that runs on into letters is part of a file's name.
_ENDS = r"(?!\w|[.-][A-Za-z])"

ISO = r"\d\d\d\d[-/.]\d\d?+[-/.]\d\d?+(?:[T _:-]|, )"
SYSLOG = rf"{_MONTH} [ 0-3]?\d(?: \d{{4}})? "
DAY_MONTH = rf"{_WEEKDAY}[0-3]?\d[-/ ]{_MONTH}(?:[-/ ]\d{{4}})?[: ]"
MONTH_DAY = rf"{_WEEKDAY}{_MONTH} [ 0-3]?\d(?:,? \d{{4}})? "
NUMERIC = r"\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}(?:,? +|-)"
COMPACT = r"(?:(?:19|20)?\d\d)?[01]\d[0-3]\d[ T-] ?"
YEARLESS = r"[01]\d[-/.][0-3]\d "


def stamp(*dates: str) -> str:
    """The regex of a stamp with one of these kinds of date."""
    # The year can come last, as in "Thu Jan 1 10:00:00 2026", where a process id could also stand.
    year = r"(?: (?:CST |IST |BST )?(?:19|20)\d\d(?=[]:]| \D))?" if dates == (MONTH_DAY,) else ""
    minute = f"(?:{'|'.join(dates)}){_CLOCK}"
    return rf"(?>(?P<minute>{minute})(?P<second>{_SECOND})(?P<after>{_AFTER}{year})){_ENDS}"


EPOCH = r"(?P<minute>[12]\d{7})(?P<second>\d\d(?:\.\d{1,9}|\d{9}|\d{6}|\d{3})?)(?P<after>)(?!\d)"
UNPUNCTUATED = (
    r"(?P<minute>(?:(?:19|20)?\d\d[01]\d[0-3]\d[ T-][0-2]\d[0-5]\d)|\d{4}-\d\d-\d\d-\d\d\.\d\d)"
    rf"(?P<second>\.?[0-6]\d(?:\.\d{{1,9}})?)(?P<after>(?:{_ZONE})?){_ENDS}"
)
BARE_CLOCK = rf"{_CLOCK}{_SECOND}"

_PARTS = re.compile(r"(.*?)(\d\d?)[:.]?(\d\d)")
_NUMBERS = re.compile(r"\d+")
_NAMED_MONTH = re.compile(_MONTH)
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?\b")
_UNIX_DAY = date(1970, 1, 1).toordinal()


def epoch_second(minute: str, after: str, order: Order) -> int | None:
    """When that minute began, in UTC. A stamp with no zone is taken as it stands. None for an impossible date."""
    if minute.isdigit():
        return int(minute) * 100
    parts = _PARTS.fullmatch(minute)
    if parts is None:
        return None
    hour, (half, offset, year) = int(parts[2]), _read_after(after)
    day = _day(parts[1], year, order)
    if day is None or hour > 23:
        return None
    if half is not None and hour <= 12:
        hour = hour % 12 + half
    return ((day * 24 + hour) * 60 + int(parts[3]) - (offset or 0)) * 60


def zones_of(minutes: list[str], afters: list[str]) -> set[int | None]:
    """The offsets of these stamps from UTC, with None for a stamp that names no zone."""
    zones = {_read_after(after)[1] for after in set(afters) if after}
    if not afters or "" in afters:
        bare = {minute for minute, after in zip(minutes, afters, strict=True) if not after} if zones else set(minutes)
        zones |= {0 if minute.isdigit() else None for minute in bare if minute}
    return zones


@functools.lru_cache(maxsize=256)
def _read_after(after: str) -> tuple[int | None, int | None, int]:
    """The hours that AM or PM adds, the zone's minutes, and the year."""
    words = after.upper().replace("Z", " Z").split()
    half = 12 if "PM" in words else 0 if "AM" in words else None
    year = int(words[-1]) if words and words[-1].isdigit() else NO_YEAR
    if found := _OFFSET.search(after):
        minutes = int(found[2]) * 60 + int(found[3] or 0)
        return half, -minutes if found[1] == "-" else minutes, year
    return half, next((60 * _ZONES[word] for word in words if word in _ZONES), None), year


@functools.lru_cache(maxsize=4096)
def _day(text: str, year: int, order: Order) -> int | None:
    numbers = _NUMBERS.findall(text)
    if named := _NAMED_MONTH.search(text):
        numbers = [*numbers[1:], str(_MONTHS.index(named[0].lower()) + 1), numbers[0]]
    elif len(numbers) == 1:
        numbers = list(filter(None, (numbers[0][:-4], numbers[0][-4:-2], numbers[0][-2:])))
    elif len(numbers) == 3 and len(numbers[0]) < 4:
        numbers = [numbers[order.index(part)] for part in "ymd"]
    if len(numbers) == 3:
        year = int(numbers[0])
        if len(numbers[0]) <= 2:
            year += 2000 if year < 69 else 1900
    try:
        return date(year, int(numbers[-2]), int(numbers[-1])).toordinal() - _UNIX_DAY
    except (ValueError, IndexError, OverflowError):
        return None


def date_order(minutes: Iterable[str], *, like_log4j: bool) -> tuple[Order, bool]:
    """How a log orders dates such as 03/04/2026, and whether that is a guess.

    Of the orders that make every date real, it is the one in which the log covers the fewest days.
    """
    days = {parts[1] for parts in map(_PARTS.fullmatch, minutes) if parts and re.fullmatch(NUMERIC, parts[1])}
    if not days:
        return "ymd", False
    orders: list[Order] = ["dmy", "mdy"] if any("." in day for day in days) else ["mdy", "dmy"]
    if all(len(_NUMBERS.findall(day)[2]) <= 2 for day in days):
        orders.insert(0 if like_log4j else 2, "ymd")
    tomorrow = date.today().toordinal() - _UNIX_DAY + 1
    merits = {}
    for order in orders:
        read = [found for day in days if (found := _day(day, NO_YEAR, order)) is not None] or [0]
        merits[order] = (len(days) - len(read), max(read) > tomorrow, max(read) - min(read))
    best = min(orders, key=merits.__getitem__)
    rivals = [order for order in orders if merits[order] == merits[best]]
    return best, any(len({_day(day, NO_YEAR, order) for order in rivals}) > 1 for day in days)
