"""Dates and times of day, which an honest answer may spell otherwise than its source does."""

import re

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_MONTH_START = "|".join([*_MONTHS, "mai", "okt", "dez", "fév", "avr", "jui", "aoû", "déc"])
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_DAYS = rf"{_DAY}(?:[ ]?[-–][ ]?{_DAY})?"
_YEAR = r"(?:1[5-9]|20)\d\d"

DATE = re.compile(
    rf"""(?<![\w.,:])(?:
        {_YEAR}([-/.])(?:1[0-2]|0?[1-9])\1{_DAY}(?:T(?=\d\d:))?
      | {_YEAR}-\d\d-\d\d
      | (?:{_DAY}|\d\d(?=/))([-/.]){_DAY}\2{_YEAR}
      | {_DAYS}[ -](?:of\ )?{_MONTH}(?:\.?,?[ -]{_YEAR})?
      | {_MONTH}\.?\ +{_DAYS}(?![\w%]|[.,:]\d)(?:,?\ {_YEAR})?
    )(?:(?<=T)|(?!\d))""",
    re.VERBOSE,
)
TIME = re.compile(
    r"""(?<![\w.:])(?P<hour>2[0-4]|[01]?\d|\d\d(?=:\d\d:\d\d(?!\d)))
        (?: (?::|\ ?h\ ?(?=\d\d\b(?!\ ?m)))(?P<minute>[0-5]\d|\d\d(?=:\d\d(?!\d)))
            (?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?(?!\d) | (?=\ ?[ap]\.?m\b) )
        (?:\ ?(?P<half>[ap])\.?m\b)?""",
    re.VERBOSE | re.IGNORECASE,
)
_SHORT_YEAR = re.compile(r"(?<!\d)(\d\d)([-/]?)(?:0[1-9]|1[0-2])\2[0-3]\d(?!\d)")
_STAMP = re.compile(
    rf"(?<!\d)(?:{_YEAR}[-/.][01]\d[-/.][0-3]\d|\d\d?/\d\d?/(?:{_YEAR}|\d\d))(?!\d)"
    r"(?:-[0-2]\d\.[0-5]\d\.[0-5]\d(?:\.\d+)?)?|(?<!\d)[0-2]\d:[0-5]\d:[0-5]\d(?:[.,]\d+)?"
)
_WITH_A_YEAR = re.compile(rf"{_YEAR}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]{_YEAR}|[a-z] \d\d?, {_YEAR}\b(?![)\]])")
_CALENDAR_WORD = re.compile(r"(?i:\b(?:hour|minute|day|daily|month|date|stunde|tag|heure|jour|hora|día)s?\b)")
_MORE = r"(?:[ .,/–-]|and|or|to|of|\d)*"
_CALENDAR_BEFORE = re.compile(rf"(?:\b{_MONTH}|{_CALENDAR_WORD.pattern}){_MORE}\Z|\b(?:le|am|vom|el) \Z")
# The day of a month in another language is followed by a full stop, or by "de".
_CALENDAR_AFTER = re.compile(rf"(?:st|nd|rd|th|h| o['’]clock| Uhr| de)\b|[月日時时]|\. \w|{_MORE}(?i:{_MONTH_START})")
# The patterns below run over the corpus too, where a look-around would be slow.
_BEFORE, _AFTER = "(?:^|[^0-9])", "(?:$|[^0-9])"


def date_patterns(date: str) -> list[str]:
    """A pattern for each part that has to be found: the day in its month, and the year."""
    year = re.search(_YEAR, date)
    parts = [int(part) for part in re.findall(r"\d+", date.replace(year[0], "") if year else date)]
    if name := re.search(_MONTH, date):
        patterns = [_day(_MONTHS.index(name[0][:3].lower()) + 1, day) for day in parts]
    elif year and year.start() == 0:
        patterns = [_day(*parts)]
    else:
        patterns = [f"{_day(*parts)}|{_day(*reversed(parts))}"]
    if year:
        short = year[0][2:]
        alone = f"{_BEFORE}(?:[0-3][0-9][0-3][0-9])?{year[0]}(?:[01][0-9]|{_AFTER})"
        patterns.append(f"{alone}|{_BEFORE}{short}[-/]?[01][0-9][-/]?[0-3][0-9]{_AFTER}|/[0-9][0-9]?/{short}{_AFTER}")
    return patterns


def _day(month: int, day: int) -> str:
    name = _MONTHS[month - 1] if month <= len(_MONTHS) else "never"
    spellings = (
        f"0?{month}(?:[-/.]|月|, )0?{day}",
        f"0?{day}[-/.]0?{month}",
        f"(?:[0-9][0-9]){{1,2}}{month:02}{day:02}(?:[0-9][0-9]){{0,3}}",
        f"{name}[a-z]*[-./ ]+0?{day}",
        f"0?{day}(?:st|nd|rd|th)?[-./ ]*(?:of )?{name}",
    )
    return f"{_BEFORE}(?:{'|'.join(spellings)}){_AFTER}"


def time_pattern(time: str) -> str:
    """A pattern for the spellings of a time.

    A time with no seconds may be rounded up, and one on the hour may stand for the start or the end of an hour.
    """
    match = TIME.fullmatch(time)
    assert match is not None
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    hours = [hour, hour % 12 + (12 if match["half"].lower() == "p" else 0)] if match["half"] else [hour]
    if match["second"]:
        fraction = f"[.,]{match['fraction'][1:]}" if match["fraction"] else _AFTER
        spellings = [f"0?{each}[-:.]?{minute:02}[-:.]?{match['second']}{fraction}" for each in hours]
    elif minute in (0, 59):
        hours += [(each - 1) % 24 for each in hours if not minute]
        spellings = [f"0?{each}(?:[0-5][0-9]){{0,2}}{_AFTER}" for each in hours]
    else:
        spellings = [f"0?{each}[-:.h]?(?:{minute:02}(?:[0-5][0-9])?{_AFTER}|{minute - 1:02}:?[3-5])" for each in hours]
    return f"(?:^|[^0-9:]|[0-9]{{4}}:)(?:{'|'.join(spellings)})"


def without_stamps(text: str) -> str:
    return _STAMP.sub(" ", text)


def may_be_part_of_one(figure: str, before: str, after: str, heading: str) -> bool:
    """Whether a bare number may be a part of a date or a time, as in "29 and 30 July" or under the heading Hour."""
    if re.search(rf"\b{_MONTH}\.? \Z", before) and not re.fullmatch(rf"{_DAY}|{_YEAR}", figure):
        return False
    beside = _CALENDAR_BEFORE.search(before) or _CALENDAR_AFTER.match(after)
    return bool(beside or re.fullmatch(_YEAR, figure) or _CALENDAR_WORD.search(heading))


def is_stamped(figure: str, before: str, after: str, shown: str) -> bool:
    """Whether a bare number may have been taken from a timestamp in what was shown."""
    if re.fullmatch(_YEAR, figure):
        return int(figure) in implied_numbers(shown) or any(figure in stamp for stamp in _STAMP.findall(shown))
    ends_a_sentence = re.match(rf"\. (?!(?i:{_MONTH_START}))", after)
    return may_be_part_of_one(figure, before, "" if ends_a_sentence else after, "")


def has_another_year(date: str, shown: str) -> bool:
    """Whether its day is there with a year beside it every time, and never with its own."""
    year = re.search(_YEAR, date)
    if not year:
        return False
    days = re.finditer(date_patterns(date)[0], shown, re.IGNORECASE)
    stamps = [_WITH_A_YEAR.search(shown, max(0, day.start() - 5), day.end() + 6) for day in days]
    return bool(stamps) and all(stamp and year[0] not in stamp[0] for stamp in stamps)


def implied_numbers(text: str) -> set[int]:
    """The years of dates such as 081109, and the numbers of the months that are named."""
    years = {2000 + int(match[1]) for match in _SHORT_YEAR.finditer(text)}
    return years | set(filter(None, map(month_number, re.findall(rf"\b{_MONTH}", text))))


def month_number(word: str) -> int | None:
    return _MONTHS.index(word[:3].lower()) + 1 if re.fullmatch(_MONTH, word) else None
