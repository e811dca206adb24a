"""Describes tables: their rows, and their columns with a type and a few values each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache as memoized
from typing import Any

from rlm.errors import UsageError
from rlm.sql import cache, tables
from rlm.sql.catalog import EVENTS
from rlm.sql.confined import plain
from rlm.sql.database import Database
from rlm.sql.engine import Connection, connect, identifier, one_row
from rlm.sql.logs.events import events_view
from rlm.sql.runner import Job
from rlm.sql.view import View
from rlm.store.documents import Document

_MEMORY_MB = 512
_MOST_PROFILED = 60
_MOST_VALUES = 12
_FIRST_ROWS = 20_000
_FEW_DISTINCT = 1000
_VALUE_CHARS = 80
_SMALL_CHARS = 2 * 2**20
_ORDERED = re.compile("U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL.*|DATE|TIME.*")


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    type: str
    values: list[Any] = field(default_factory=list)
    """The commonest, or some of the first if there are too many to count."""
    distinct: int | None = None
    """None if there are many."""
    min: Any = None
    max: Any = None


@dataclass(frozen=True)
class TableInfo:
    name: str
    rows: int
    columns: list[ColumnInfo]
    sources: list[str]
    notes: list[str]
    sampled: bool = False
    """Whether only some rows were looked at, so that `rows` is an estimate and the types may still change."""
    is_log: bool = False
    """Whether this is `events`, and no file's table of that name."""


def describe(
    database: Database, job: Job, among: Sequence[Document] | None = None, most_chars: float = float("inf")
) -> tuple[list[TableInfo], list[str]]:
    """`events` and the tables of these documents, or of all, and why any table could not be made.

    What is not cached yet is built whole until `most_chars` have been read, and then only sampled.
    """
    found, problems = [], []
    named = database.named_tables(among)
    logs = list(filter(None, map(database.log_in, database.documents if among is None else among)))
    with cache.scratch(database.store) as scratch, connect(scratch, _MEMORY_MB) as connection:
        if logs and EVENTS not in named:
            built = database.built(
                logs, job, "ends" if sum(log.text.document.chars for log in logs) > most_chars else "whole"
            )
            read = sum(part["end"] - part["start"] for log in built for part in log.parts)
            share = read / sum(log.text.document.size for log in logs)
            described = _describe(connection, events_view(built), [log.name for log in built], share)
            found.append(replace(described, is_log=True))
        for name, table in named.items():
            document = table.text.document
            cached = cache.find(tables.folder_of(database.store, table))
            sample = not cached and document.chars > max(most_chars, _SMALL_CHARS)
            most_chars -= 0 if sample or cached else document.chars
            try:
                view = database.table_view(name, table, job, sample=sample)
            except UsageError as error:
                job.check()
                problems.append(f"{name}: {error}".replace(document.source, database.name_of(document)))
            else:
                share = tables.sampled_share(table) if sample else 1
                found.append(_describe(connection, view, [database.name_of(document)], share))
    return found, problems


def _describe(connection: Connection, view: View, sources: list[str], share: float) -> TableInfo:
    connection.execute(view.definition())
    table = identifier(view.name)
    types = [(name, kind) for name, kind, *_ in connection.execute(f"DESCRIBE {table}").fetchall()]
    (rows,) = one_row(connection, f"SELECT count(*) FROM {table}")
    columns = [_column(connection, table, name, kind) for name, kind in types[:_MOST_PROFILED]]
    columns += [ColumnInfo(name, kind) for name, kind in types[_MOST_PROFILED:]]
    return TableInfo(view.name, round(rows / share), columns, sources, [note for _, note in view.notes], share < 1)


def _column(connection: Connection, table: str, name: str, kind: str) -> ColumnInfo:
    column = identifier(name)
    if _ORDERED.fullmatch(kind):
        low, high = one_row(connection, f"SELECT min({column}), max({column}) FROM {table}")
        return ColumnInfo(name, kind, min=plain(low), max=plain(high))
    values = f"SELECT left({column}::VARCHAR, {_VALUE_CHARS}) AS v FROM {table} WHERE {column} IS NOT NULL"
    commonest = "SELECT v, count(*) OVER () FROM ({}) GROUP BY v ORDER BY count(*) DESC, v LIMIT " + str(_MOST_VALUES)
    found = connection.execute(commonest.replace("{}", f"{values} LIMIT {_FIRST_ROWS}", 1)).fetchall()
    if found and found[0][1] > _FEW_DISTINCT:
        return ColumnInfo(name, kind, [value for value, _ in found])
    found = connection.execute(commonest.replace("{}", values, 1)).fetchall()
    return ColumnInfo(name, kind, [value for value, _ in found], found[0][1] if found else 0)


def spelt(name: str) -> str:
    """A table's or a column's name as a query must write it."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _reserved() else identifier(name)


@memoized
def _reserved() -> frozenset[str]:
    with connect("", _MEMORY_MB, threads=1) as connection:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
        return frozenset(word for (word,) in connection.execute(query).fetchall())
