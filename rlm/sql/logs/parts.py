"""Writes the entries of one stretch of a log as a Parquet file. A large log's parts are written in child processes."""

import functools
import gc
import os
import re
from collections.abc import Sequence
from typing import Any, Literal

from rlm.sql.engine import PARQUET, Connection, connect, identifier, literal, read_csv
from rlm.sql.logs.entries import SEPARATORS, Dialect, parse
from rlm.sql.logs.patterns import bounded, patterns_of
from rlm.sql.logs.stamps import NO_YEAR, Order, epoch_second, zones_of
from rlm.store import files
from rlm.store.extents import Extent

Reading = Literal["whole", "ends", "patterns"]
"""How much of a log is wanted: every entry, those at its two ends, or only the counts of its patterns."""

REPEATS = "_repeats"
"""The column of those counts. No field's name begins so."""

_MEMORY_MB = 1024
# The columns reach DuckDB with these between them, which is far quicker than quoting.
_BREAK, _ROW, _CELL = SEPARATORS
_LINES = bytes.maketrans(f"\n{_ROW}\r".encode(), f"{_BREAK}\n ".encode())
_PUNCTUATION = str.maketrans("", "", ".,:")
_INTEGER = re.compile(r"|0|-?[1-9][0-9]{0,14}")
_FRACTION = re.compile(r"|-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:e-[0-9]+)?)?")
_YEAR_SECONDS = 366 * 86400
_LAST_YEARLESS = (NO_YEAR + 10 - 1970) * _YEAR_SECONDS
_ALWAYS = ("level", "message", "pattern", "component")


@functools.cache
def _connection(scratch: str) -> Connection:
    return connect(scratch, _MEMORY_MB, threads=1)


def write_in_worker(
    reading: Reading, source: str | list[Any], start: int, end: int, line: int, dialect: list[Any], path: str
) -> Any:
    """`source` is the text itself, or an extent to read it from."""
    # Nothing here makes cycles, and looking for them among so many objects is slow.
    gc.disable()
    text = source if isinstance(source, str) else Extent(*source).read(start, end).decode(errors="replace")
    try:
        return write_part(_connection(""), reading, text, line, Dialect(*dialect), path)
    finally:
        gc.enable()


def write_part(
    connection: Connection, reading: Reading, text: str, line: int, dialect: Dialect, path: str
) -> dict[str, Any]:
    """Gives the facts that the table needs without reading the file."""
    write = _write_patterns if reading == "patterns" else _write_entries
    return write(connection, text, line, dialect, path)


def _write_patterns(connection: Connection, text: str, line: int, dialect: Dialect, path: str) -> dict[str, Any]:
    """One row for each level, process and pattern, with its first line and its count."""
    from rlm.sql.logs.repeats import distinct_entries

    entries, repeats = distinct_entries(text, line, dialect)
    gists = entries.columns.get("gist")
    patterns, counts = bounded(patterns_of(entries.columns["message"], gists), repeats)
    groups: dict[tuple[str, ...], list[int]] = {}
    keys = zip(entries.column("level"), entries.column("process"), patterns, strict=True)
    for key, first, count in zip(keys, entries.lines, repeats, strict=True):
        groups.setdefault(key, [first, 0])[1] += count
    kinds = {"level": "VARCHAR", "process": "VARCHAR", "pattern": "VARCHAR", "line": "BIGINT", REPEATS: "BIGINT"}
    rows = _rows(list(zip(*([*key, *map(str, tally)] for key, tally in groups.items()), strict=True)))
    _copy(connection, rows, kinds, {name: name for name in kinds}, path)
    return {"patterns": counts}


def _write_entries(connection: Connection, text: str, line: int, dialect: Dialect, path: str) -> dict[str, Any]:
    entries = parse(text, line, dialect)
    given = {name: values for name, values in entries.columns.items() if any(values)}
    patterns, counts = bounded(patterns_of(entries.columns["message"], given.pop("gist", None)))
    minutes, seconds, afters = (given.pop(name, []) for name in ("minute", "second", "after"))
    columns = {**given, "pattern": patterns}
    kinds = {name: "VARCHAR" if name in _ALWAYS else _type_of(values) for name, values in columns.items()}
    values = {"line": "line", "time": "NULL::TIMESTAMP"} | dict.fromkeys(_ALWAYS, "NULL::VARCHAR")
    values |= {name: identifier(name) for name in columns}
    if isinstance(entries.lines, range) and len(columns) > 1:
        values["line"] = f"{entries.lines.start - 1} + row_number() OVER ()"
    else:
        columns["line"], kinds["line"] = list(map(str, entries.lines)), "BIGINT"
    times: set[int] = set()
    if minutes:
        columns["minute"], times = _epoch_seconds(minutes, afters, dialect.order)
        # As a fraction of a hundred, ":01,25" is 0.0125, however many digits it has.
        columns["second"] = ("0." + "\n".join(seconds).translate(_PUNCTUATION).replace("\n", "\n0.")).split("\n")
        kinds |= {"minute": "BIGINT", "second": "DOUBLE"}
        values["time"] = "make_timestamp(minute * 1000000 + floor(second * 1e8 + 1e-4)::BIGINT)"
    rows = _rows(list(columns.values()))
    if b"\n" in rows:
        texts = [name for name in given if kinds[name] == "VARCHAR" and name != "level"]
        values |= {name: f"replace({values[name]}, chr({ord(_BREAK)}), chr(10))" for name in texts}
    values["message"] = f"coalesce({values['message']}, '')"
    _copy(connection, rows, kinds, values, path)
    zones = zones_of(minutes, afters)
    return {
        "entries": len(entries.lines),
        "fields": {name: kinds[name] for name in given if name not in _ALWAYS},
        "patterns": counts,
        "yearless": any(time < _LAST_YEARLESS for time in times),
        "zoned": any(zone is not None for zone in zones),
        "local": None in zones,
        "shifted": any(zones),
    }


def _epoch_seconds(minutes: list[str], afters: list[str], order: Order) -> tuple[list[str], set[int]]:
    """For each entry, as text, and the distinct ones."""
    distinct = set(afters) or {""}
    if len(distinct) == 1:
        after, keys = distinct.pop(), minutes
        seconds = {minute: epoch_second(minute, after, order) for minute in set(minutes)}
    else:
        keys = list(map(_CELL.join, zip(minutes, afters, strict=True)))
        seconds = {key: epoch_second(key.partition(_CELL)[0], key.partition(_CELL)[2], order) for key in set(keys)}
    texts = {key: "" if second is None else str(second) for key, second in seconds.items()}
    return list(map(texts.__getitem__, keys)), {second for second in seconds.values() if second is not None}


def _type_of(values: list[str]) -> str:
    distinct = set(values)
    if all(map(_INTEGER.fullmatch, distinct)):
        return "BIGINT"
    return "DOUBLE" if all(map(_FRACTION.fullmatch, distinct)) else "VARCHAR"


def _rows(columns: Sequence[Sequence[str]]) -> bytes:
    """Each row has an empty cell at each end, as one join of all the cells is far quicker than one for each row."""
    width, count = len(columns) + 1, len(columns[0]) if columns else 0
    cells = [_ROW] * (width * count + 1)
    cells[0] = ""
    for place, values in enumerate(columns, 1):
        cells[place::width] = values
    return _CELL.join(cells).encode(errors="replace")


def _copy(connection: Connection, rows: bytes, kinds: dict[str, str], values: dict[str, str], path: str) -> None:
    staged = path + ".rows"
    try:
        with open(staged, "wb") as file:
            file.write(rows.translate(_LINES) if b"\n" in rows or b"\r" in rows else rows.replace(_ROW.encode(), b"\n"))
        source = read_csv(
            staged, {"_first": "VARCHAR", **kinds, "_last": "VARCHAR"}, _CELL, "quote = '', escape = ''", len(rows)
        )
        listed = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
        connection.execute(f"COPY (SELECT {listed} FROM {source}) TO {literal(path)} ({PARQUET})")
    finally:
        if os.path.exists(staged):
            files.remove(staged)
