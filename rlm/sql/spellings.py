"""The ways in which tables spell numbers, dates and truth: how to know each, and how to read it in SQL."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rlm.sql.engine import literal, literals

VALUE = "<value>"
"""Stands for the cell in a spelling's SQL."""


class Spelling(NamedTuple):
    type: Literal["number", "DATE", "TIMESTAMP", "BOOLEAN"]
    shape: str
    """A regex, in the syntax that Python and DuckDB share."""
    sql: str
    """Gives the value, or NULL. For a number it gives plain digits, still as text."""
    style: str = ""
    """Two spellings with different styles can read the same text as different values."""
    note: str = ""


POINT, COMMA = "a decimal point", "a decimal comma"

_WHOLE = "(?:0|[1-9][0-9]*)"
_GAP = "[ \u00a0\u202f'’]"
_CURRENCY = "(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY) )"
_AFFIXED = re.compile(rf"[-−(]?({_CURRENCY} ?)?[-−(]?[0-9](?:[0-9.,]|{_GAP}[0-9])*\)?(\s?[%$€£¥₽]|\s[^\s0-9]{{1,8}})?")

# A double cannot hold 1e-400, which would become 0.
_EXPONENT = "[eE][-+](?:[0-2]?[0-9]{1,2}|30[0-8])"

PLAIN_NUMBER = Spelling(
    "number", rf"-?(?:{_WHOLE}(?:\.[0-9]+)?|\.[0-9]+)(?:{_EXPONENT})?|\+{_WHOLE}\.[0-9]+", VALUE, POINT
)
BOOLEAN = Spelling("BOOLEAN", "(?i:true|false)", f"try_cast({VALUE} AS BOOLEAN)")


def numbers(sample: Sequence[str]) -> list[Spelling]:
    """With separators, and with the currency or unit that most of the sample has."""
    affixes = Counter(found.groups("") for found in map(_AFFIXED.fullmatch, sample) if found)
    before, after = affixes.most_common(1)[0][0] if affixes else ("", "")
    unit = (before + after).strip()
    note = f'is in "{unit}", which each cell spells out' if unit else ""
    bare = f"replace({VALUE}, {literal(after)}, '')" if after else VALUE
    spellings = [PLAIN_NUMBER]
    for style, mark, separator in ((POINT, ".", ","), (COMMA, ",", ".")):
        # India groups by two digits.
        grouped = rf"[1-9][0-9]{{0,2}}(?:(?:[{separator}]|{_GAP})[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
        digits = f"(?:{_WHOLE}|{grouped})(?:[{mark}][0-9]+)?"
        lead, tail = _escaped(before), _escaped(after)
        shape = rf"(?:[-−]?{lead}|{lead}[-−]){digits}{tail}|(?:\({lead}|{lead}\(){digits}{tail}\)"
        sign = f"CASE WHEN regexp_matches({bare}, '[-−(]') THEN '-' ELSE '' END"
        sql = f"{sign} || replace(regexp_replace({bare}, '[^0-9{mark}]', '', 'g'), ',', '.')"
        spellings.append(Spelling("number", shape, sql, style, note))
    return spellings


def _escaped(text: str) -> str:
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", text)


_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S %p", "%I:%M %p")
_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_PART = "[0-9]{1,2}"
_MONTH = "[A-Za-z]{3,9}"
_CENTURY = "has years of two digits, taken to come last and read as 1969 to 2068"


def _dated(shape: str, formats: Sequence[str], style: str = "", note: str = "") -> list[Spelling]:
    timed = [*(f"{day}{gap} {clock}" for gap in ("", ",") for clock in _CLOCKS for day in formats), *formats]
    with_clock = f"(?:{shape})(?:,? {_CLOCK}(?: [AaPp][Mm])?)?"
    return [
        Spelling("DATE", shape, f"try_strptime({VALUE}, {literals(formats)})::DATE", style, note),
        Spelling("TIMESTAMP", with_clock, f"try_strptime({VALUE}, {literals(timed)})::TIMESTAMP", style, note),
    ]


def _numeric_dates(shape: str, year: str, note: str = "") -> list[Spelling]:
    return [
        spelling
        for style, first, second in (("the day first", "%d", "%m"), ("the month first", "%m", "%d"))
        for spelling in _dated(shape, [mark.join((first, second, year)) for mark in "/.-"], style, note)
    ]


DATES = [
    Spelling("DATE", _ISO, f"try_cast({VALUE} AS DATE)"),
    Spelling("TIMESTAMP", f"{_ISO}(?:[ T]{_CLOCK})?", f"try_cast({VALUE} AS TIMESTAMP)"),
    Spelling("TIMESTAMP", f"{_ISO}(?:[ T]{_CLOCK}(?:Z| UTC|[+]00:00)?)?", f"try_cast({VALUE} AS TIMESTAMP)"),
    Spelling(
        "TIMESTAMP",
        f"{_ISO}(?:[ T]{_CLOCK}(?:Z| ?[-+][0-9]{{2}}(?::?[0-9]{{2}})?)?)?",
        f"try_cast(regexp_replace({VALUE}, ' ([-+])', '\\1') AS TIMESTAMPTZ)::TIMESTAMP",
        note="was converted to UTC",
    ),
    *_dated(f"[0-9]{{4}}[-/.]{_PART}[-/.]{_PART}", ["%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"]),
    *_numeric_dates(f"{_PART}[-/.]{_PART}[-/.][0-9]{{4}}", "%Y"),
    # 1.2.10 is more likely a version.
    *_numeric_dates(rf"{_PART}/{_PART}/[0-9]{{2}}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}", "%y", _CENTURY),
    *_dated(
        f"{_PART}[- ]{_MONTH}[- ][0-9]{{4}}|{_MONTH} {_PART},? [0-9]{{4}}",
        [day.replace("M", name) for name in ("%b", "%B") for day in ("%d M %Y", "%d-M-%Y", "M %d, %Y", "M %d %Y")],
    ),
    *_dated(f"{_PART}-{_MONTH}-[0-9]{{2}}", ["%d-%b-%y"], note=_CENTURY),
]
