"""Gives each column of text the type that every one of its values has. In any doubt it stays text, with a note."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rlm.sql.engine import Connection, literal, one_row
from rlm.sql.spellings import BOOLEAN, COMMA, DATES, PLAIN_NUMBER, POINT, VALUE, Spelling, numbers
from rlm.sql.staging import LINE, STAGE, Column

_SAMPLE = 300
# Excel and JSON's readers keep 15 digits, so a longer whole number is an id.
_MOST_DIGITS = 15
_MOST_EXACT_PLACES = 4
_MOST_STRUCTURE_CHARS = 4000
# A sample's shape, the type to try, and the longest value. With three places, the point could mark thousands.
_CANONICAL = (
    (r"-?\d+", "BIGINT", _MOST_DIGITS),
    (r"-?\d+\.(?:\d\d?|\d{4})", "DECIMAL(18, {})", _MOST_DIGITS),
    (r"\d{4}-\d\d-\d\d", "DATE", 10),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIMESTAMP", 19),
)
_DATED = re.compile(
    r"(?:\b|_)(?:date|day|time|timestamp|datum|fecha|created|updated|opened|closed|at|on)(?:\b|_)", re.I
)
# From 1954 to 2064.
_FIRST_DAY, _LAST_DAY = 20_000, 60_000
_VERSION = re.compile(r"(?:\b|_)(?:version|release)(?:\b|_)", re.IGNORECASE)


@dataclass(frozen=True)
class Typed:
    sql: str
    note: str = ""


@dataclass
class _Findings:
    column: Column
    value: str
    """The SQL of a cell without its padding."""
    fitting: list[Spelling] = field(default_factory=list)
    """Several, if they read the values differently."""
    nearest: tuple[int, Spelling] | None = None
    """Of those that do not fit, the one with the fewest odd values."""
    style: str = ""
    """The decimal mark, if the column's numbers leave no doubt of it."""
    canonical: str = ""
    """The type whose own spelling every value has."""

    def read(self, spelling: Spelling) -> str:
        return spelling.sql.replace(VALUE, self.value)

    def is_odd(self, spelling: Spelling) -> str:
        fits = f"regexp_full_match({self.value}, {literal(spelling.shape)})"
        if spelling.type != "number":
            fits += f" AND {self.read(spelling)} IS NOT NULL"
        return f"{self.value} IS NOT NULL AND NOT ({fits})"


def type_columns(connection: Connection, columns: Sequence[Column], delimiter: str) -> list[Typed]:
    """How to read each staged column. `delimiter` is a hint of the table's decimal mark."""
    found = [_examine(connection, column) for column in columns]
    shown = {each.style for each in found if each.style}
    style = shown.pop() if len(shown) == 1 else POINT if not shown and delimiter == "," else None
    typed = [_typed(connection, each, style, delimiter) for each in found]
    return [_with_day_numbers_noted(connection, *pair) for pair in zip(columns, typed, strict=True)]


def _examine(connection: Connection, column: Column) -> _Findings:
    found = _Findings(column, f"nullif(trim({column.key}), '')")
    if column.declared or column.holds == "nested":
        return found
    rows = connection.execute(f"SELECT {found.value} AS v FROM {STAGE} WHERE v IS NOT NULL LIMIT {_SAMPLE}").fetchall()
    sample = [value for (value,) in rows]
    if _is_canonical(connection, found, sample):
        return found
    # JSON's own 1.234 is never a thousand and more, however the strings beside it are spelt.
    spelt = [PLAIN_NUMBER] if float in column.kinds else numbers(sample)
    for spelling in DATES if column.holds == "text" else [*spelt, BOOLEAN, *DATES]:
        if any(not known.style or known.style == spelling.style for known in found.fitting):
            continue
        if 2 * sum(1 for value in sample if re.fullmatch(spelling.shape, value)) < max(1, len(sample)):
            continue
        (odd,) = one_row(connection, f"SELECT count(*) FROM {STAGE} WHERE {found.is_odd(spelling)}")
        if odd:
            if found.nearest is None or odd < found.nearest[0]:
                found.nearest = odd, spelling
            continue
        found.fitting.append(spelling)
        if spelling.type == "number":
            marks = f"SELECT 1 FROM {STAGE} WHERE contains({column.key}, '.') OR contains({column.key}, ',') LIMIT 1"
            found.style = spelling.style if len(found.fitting) == 1 and connection.execute(marks).fetchall() else ""
            if not found.style or column.holds == "numbers":
                break
    return found


def _is_canonical(connection: Connection, found: _Findings, sample: list[str]) -> bool:
    """The quick test, which most columns pass: every value survives a cast to a type and back."""
    if not sample or _VERSION.search(found.column.name):
        return False
    for shape, kind, longest in _CANONICAL[2:] if found.column.holds == "text" else _CANONICAL:
        if all(re.fullmatch(shape, value) for value in sample):
            key = found.column.key
            kind = kind.format(len(sample[0].partition(".")[2]))
            odd = f"strlen({key}) > {longest} OR try_cast({key} AS {kind})::VARCHAR IS DISTINCT FROM {key}"
            if not connection.execute(f"SELECT 1 FROM {STAGE} WHERE {odd} LIMIT 1").fetchall():
                found.canonical, found.style = kind, POINT if kind.startswith("DECIMAL") else ""
    return bool(found.canonical)


def _typed(connection: Connection, found: _Findings, style: str | None, delimiter: str) -> Typed:
    column, fitting = found.column, found.fitting
    if found.canonical:
        return Typed(f"{column.key}::{found.canonical}")
    if column.declared:
        through = "::JSON" if column.holds == "nested" else ""
        return Typed(f"{column.key}{through}::{connection.sqltype(column.declared)}")
    if column.holds == "nested":
        return _nested(connection, column)
    if not fitting:
        return Typed(column.key, _odd_value(connection, found))
    spelling = fitting[0]
    if len(fitting) > 1:
        if spelling.type != "number":
            return _ambiguous(connection, found)
        # 1.234 has a decimal point unless the table shows otherwise, but 1,234 takes evidence.
        if style is None and (delimiter == ";" or spelling.sql != VALUE):
            return _ambiguous(connection, found)
        spelling = fitting[1] if style == COMMA else spelling
    if spelling.type == "number":
        return _number(connection, found, spelling)
    return Typed(found.read(spelling), spelling.note)


def _with_day_numbers_noted(connection: Connection, column: Column, typed: Typed) -> Typed:
    """A spreadsheet that has lost a date's format saves its number of days."""
    if typed.note or not _DATED.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.name)):
        return typed
    days = f"try_cast(({typed.sql})::VARCHAR AS DOUBLE) BETWEEN {_FIRST_DAY} AND {_LAST_DAY}"
    first = f"SELECT bool_and(coalesce({days}, false)) FROM (FROM {STAGE} WHERE {column.key} <> '' LIMIT {_SAMPLE})"
    if not one_row(connection, first)[0]:
        return typed
    return Typed(typed.sql, "may hold a spreadsheet's day numbers. For dates, use DATE '1899-12-30' + floor(x)::INT")


def _number(connection: Connection, found: _Findings, spelling: Spelling) -> Typed:
    column, digits = found.column, found.read(spelling)
    whole, places, exponents = one_row(
        connection,
        "SELECT max(CASE WHEN point > 0 THEN point - 1 ELSE strlen(v) END - prefix(v, '-')::INT), "
        "max(CASE WHEN point > 0 THEN strlen(v) - point ELSE 0 END), bool_or(contains(v, 'e') OR contains(v, 'E')) "
        f"FROM (SELECT CASE WHEN {found.value} IS NOT NULL THEN {digits} END AS v, instr(v, '.') AS point "
        f"FROM {STAGE})",
    )
    if places and column.holds != "numbers" and _VERSION.search(column.name):
        return Typed(column.key)
    if exponents:
        kind = "DOUBLE"
    elif whole > _MOST_DIGITS and column.holds != "numbers":
        return Typed(column.key)
    elif not places:
        kind = "BIGINT" if _all(connection, found, f"try_cast({digits} AS BIGINT) IS NOT NULL") else "VARCHAR"
    elif places <= _MOST_EXACT_PLACES and whole + places <= 18:
        # Sums of money must be exact, or equal totals would compare as different.
        kind = f"DECIMAL(18, {places})"
    elif whole + places <= _MOST_DIGITS or _all(connection, found, _survives_double(digits)):
        kind = "DOUBLE"
    else:
        kind = f"DECIMAL(38, {places})" if whole + places <= 38 else "VARCHAR"
    return Typed(column.key) if kind == "VARCHAR" else Typed(f"({digits})::{kind}", spelling.note)


def _survives_double(digits: str) -> str:
    """Seventeen digits are what programs write for a double."""
    return f"strlen(trim(regexp_replace({digits}, '[^0-9]', '', 'g'), '0')) <= 17"


def _all(connection: Connection, found: _Findings, condition: str) -> bool:
    query = f"SELECT 1 FROM {STAGE} WHERE {found.value} IS NOT NULL AND NOT ({condition}) LIMIT 1"
    return not connection.execute(query).fetchall()


def _nested(connection: Connection, column: Column) -> Typed:
    """Structs and lists, unless the keys are too many, or differ only in case, or a number would lose digits."""
    structure, long_numbers = one_row(
        connection,
        f"SELECT json_group_structure({column.key}::JSON), "
        f"bool_or(regexp_matches({column.key}, '[\\[:,] ?-?[0-9]{{16,}}')) FROM {STAGE}",
    )
    keys = set(re.findall(r'"((?:[^"\\]|\\.)*)":', structure))
    unsound = "" in keys or len({key.lower() for key in keys}) < len(keys) or (long_numbers and "DOUBLE" in structure)
    if unsound or len(structure) > _MOST_STRUCTURE_CHARS:
        return Typed(f"{column.key}::JSON")
    structure = re.sub(r'"(?:U?BIGINT|HUGEINT)"(?!:)', '"VARCHAR"' if long_numbers else '"BIGINT"', structure)
    structure = re.sub(r'"NULL"(?!:)', '"VARCHAR"', structure)
    return Typed(f"json_transform({column.key}::JSON, {literal(structure)})")


def _odd_value(connection: Connection, found: _Findings) -> str:
    if found.nearest is None:
        return ""
    count, spelling = found.nearest
    line, value = one_row(
        connection, f"SELECT {LINE}, {found.value} FROM {STAGE} WHERE {found.is_odd(spelling)} LIMIT 1"
    )
    if re.fullmatch("[0-9]+", value) and spelling.type == "number":
        # A leading zero, as codes have.
        return ""
    kind = "number" if spelling.type == "number" else "boolean" if spelling is BOOLEAN else "date"
    others = f" (and {count - 1:,} more)" if count > 1 else ""
    style = f", written with {spelling.style}" if spelling.style not in ("", POINT) else ""
    return (
        f"is text, as line {line:,} has {_quoted(value)}{others} and the rest are {kind}s{style}. "
        "Use try_cast or try_strptime before you add, compare or sort it"
    )


def _ambiguous(connection: Connection, found: _Findings) -> Typed:
    first, second = found.fitting
    differing = f"{found.read(first)} IS DISTINCT FROM {found.read(second)}"
    rows = connection.execute(f"SELECT {found.value} FROM {STAGE} WHERE {differing} LIMIT 1").fetchall()
    if not rows:
        return Typed(found.read(first), first.note)
    remedy = "replace() and a cast" if first.type == "number" else "strptime()"
    note = f"is text, as {_quoted(rows[0][0])} could have {first.style} or {second.style}. Choose with {remedy}"
    return Typed(found.column.key, note)


def _quoted(value: str) -> str:
    return json.dumps(value[:40], ensure_ascii=False)
