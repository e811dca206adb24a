"""Writes the entries of one stretch of a log as a Parquet file. A large log's parts are written in child processes."""

import functools
import os
import re
from typing import Any

from rlm.sql.engine import Connection, connect, identifier, literal, read_csv
from rlm.sql.logs.entries import Dialect, parse
from rlm.sql.logs.patterns import bounded, patterns_of
from rlm.sql.logs.stamps import NO_YEAR, Order, epoch_second, zones_of
from rlm.store import files
from rlm.store.extents import Extent

_MEMORY_MB = 1024
# The columns reach DuckDB with these between them, which is far quicker than quoting.
_BREAK, _ROW, _CELL = "\x1d", "\x1e", "\x1f"
_SEPARATORS = re.compile(r"[\x1d-\x1f]")
_PUNCTUATION = str.maketrans("", "", ".,:")
_INTEGER = re.compile(r"|0|-?[1-9][0-9]{0,14}")
_FRACTION = re.compile(r"|-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:e-[0-9]+)?)?")
_YEAR_SECONDS = 366 * 86400
_LAST_YEARLESS = (NO_YEAR + 10 - 1970) * _YEAR_SECONDS
_ALWAYS = ("level", "message", "pattern", "component")


@functools.cache
def _connection(scratch: str) -> Connection:
    return connect(scratch, _MEMORY_MB, threads=1)


def write_in_worker(source: str | list[Any], start: int, end: int, line: int, dialect: list[Any], path: str) -> Any:
    """`source` is the text itself, or an extent to read it from."""
    text = source if isinstance(source, str) else Extent(*source).read(start, end).decode(errors="replace")
    return write_part(_connection(""), text, line, Dialect(*dialect), path)


def write_part(connection: Connection, text: str, line: int, dialect: Dialect, path: str) -> dict[str, Any]:
    """Gives the facts that the table needs without reading the file."""
    entries = parse(text, line, dialect)
    given = {name: values for name, values in entries.columns.items() if any(values)}
    patterns, counts = bounded(patterns_of(entries.columns["message"], given.pop("gist", None)))
    minutes, seconds, afters = (given.pop(name, []) for name in ("minute", "second", "after"))
    columns = {"line": list(map(str, entries.lines)), **given, "pattern": patterns}
    types = {name: "VARCHAR" if name in _ALWAYS else _type_of(values) for name, values in given.items()}
    values = {"line": "line", "time": "NULL::TIMESTAMP"} | dict.fromkeys(_ALWAYS, "NULL::VARCHAR")
    times: set[int] = set()
    if minutes:
        columns["minute"], times = _epoch_seconds(minutes, afters, dialect.order)
        columns["second"] = "\n".join(seconds).translate(_PUNCTUATION).split("\n")
        values["time"] = "make_timestamp(minute * 1000000 + rpad(second, 8, '0')::BIGINT)"
    rows, has_breaks = _delimited(columns)
    for name, kind in (types | {"pattern": "VARCHAR"}).items():
        restores = has_breaks and kind == "VARCHAR" and name not in ("level", "pattern")
        values[name] = f"replace({identifier(name)}, chr({ord(_BREAK)}), chr(10))" if restores else identifier(name)
    if "component" in given:
        values["component"] = f"nullif(trim({values['component']}, ' \t|-:[]'), '')"
    values["message"] = f"coalesce({values['message']}, '')"
    kinds = {name: types.get(name, "BIGINT" if name in ("line", "minute") else "VARCHAR") for name in columns}
    _copy(connection, rows, kinds, values, path)
    zones = zones_of(minutes, afters)
    return {
        "entries": len(entries.lines),
        "fields": [name for name in given if name not in _ALWAYS],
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


def _delimited(columns: dict[str, list[str]]) -> tuple[bytes, bool]:
    """The rows, and whether any cell has a line break."""
    count = len(columns["line"])
    rows = _ROW.join(map(_CELL.join, zip(*columns.values(), strict=True))).encode(errors="replace")
    marks = len(rows) - len(rows.translate(None, (_BREAK + _ROW + _CELL).encode()))
    if count and marks != count * len(columns) - 1:
        return _delimited({name: [_SEPARATORS.sub("\ufffd", v) for v in values] for name, values in columns.items()})
    swap = bytes.maketrans(f"\n{_ROW}\r".encode(), f"{_BREAK}\n ".encode())
    return rows.translate(swap), b"\n" in rows


def _copy(connection: Connection, rows: bytes, kinds: dict[str, str], values: dict[str, str], path: str) -> None:
    staged = path + ".rows"
    try:
        with open(staged, "wb") as file:
            file.write(rows)
        source = read_csv(staged, kinds, _CELL, "quote = '', escape = ''")
        listed = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
        connection.execute(f"COPY (SELECT {listed} FROM {source}) TO {literal(path)} (FORMAT parquet)")
    finally:
        if os.path.exists(staged):
            files.remove(staged)
