"""What the model is shown of the tables: their columns, common values, and values that the question may mean."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rlm.errors import UsageError
from rlm.plans.sql import wording
from rlm.search.ranking import rank
from rlm.sql.catalog import EVENTS
from rlm.sql.database import Database
from rlm.sql.description import ColumnInfo, TableInfo, describe, spelt
from rlm.sql.runner import Job

_WHOLE_CHARS = 256 * 2**20
_VALUE_CHARS = 60
_MOST_NAME_CHARS = 1000
_EXAMPLES = 2
_SEARCHED_COLUMNS, _SEARCHED_ROWS, _SEARCHED_VALUES = 8, 200_000, 5000
_MATCHES, _MATCH_CHARS = 3, 120


def show_tables(database: Database, job: Job, question: str, room: int) -> dict[str, Any]:
    """Describes as many tables as fit in `room` characters, those nearest the question first.

    It is JSON, to be journalled.
    """
    tables, problems = describe(database, job, most_chars=_WHOLE_CHARS)
    texts = [_definition(table) for table in tables]
    order = list(range(len(tables)))
    if sum(map(len, texts)) > room:
        order = list(dict.fromkeys([*rank(question, texts), *order]))
    shown, left_out = [], []
    for at in order:
        if len(texts[at]) > room:
            texts[at] = _definition(tables[at], values=False)
        if len(texts[at]) <= room:
            shown.append(at)
            room -= len(texts[at])
        else:
            left_out.append(tables[at].name)
    logs = [name for at in shown if tables[at].is_log for name in tables[at].sources]
    files = wording.files_named(question, logs) if len(logs) > 1 else {}
    periods = list(wording.periods(question))
    words = wording.telling_words(question, [*files, *(period for period, _, _ in periods)])
    return {
        "files": {word: _literal(name, _MOST_NAME_CHARS) for word, name in files.items()},
        "periods": periods,
        "definitions": [texts[at] for at in shown],
        "columns": {tables[at].name: [column.name for column in tables[at].columns] for at in shown},
        "has_events": any(tables[at].name == EVENTS for at in shown),
        "matches": _matches(database, job, words, [tables[at] for at in shown]),
        "left_out": left_out,
        "problems": problems,
    }


def _definition(table: TableInfo, *, values: bool = True) -> str:
    lines = [f"CREATE TABLE {spelt(table.name)} ( -- {table.rows} rows"]
    for column in table.columns:
        held = f" -- {held}" if values and (held := _held(table, column)) else ""
        lines.append(f"  {spelt(column.name)} {column.type},{held}")
    return "\n".join([*lines, ");"])


def _held(table: TableInfo, column: ColumnInfo) -> str:
    if table.name == EVENTS and column.name == "pattern":
        return "the message without its numbers and ids"
    if column.min is not None:
        return f"from {column.min} to {column.max}"
    if not column.values:
        return ""
    if not _has_more(column):
        return f"one of {', '.join(_literal(value, _MATCH_CHARS) for value in column.values)}"
    return f"such as {', '.join(_literal(value, _VALUE_CHARS) for value in column.values[:_EXAMPLES])}"


def _has_more(column: ColumnInfo) -> bool:
    return bool(column.values) and column.distinct != len(column.values)


def _literal(value: object, most: int) -> str:
    text = " ".join(str(value).splitlines())
    return "'" + text[:most].replace("'", "''") + ("..." if len(text) > most else "") + "'"


def _matches(database: Database, job: Job, question: str, tables: list[TableInfo]) -> list[str]:
    """The stored values that are most like the question's words.

    A question seldom spells a name or a message as the data does.
    """
    found = list(_listed_values(database, job, tables))
    best = rank(question, [value for _, value in found])[:_MATCHES]
    return [f"{found[at][0]}: {_literal(found[at][1], _MATCH_CHARS)}" for at in best]


def _listed_values(database: Database, job: Job, tables: list[TableInfo]) -> Iterator[tuple[str, str]]:
    """Yields the values of the columns that have too many to show, in tables that are built already."""
    columns = [
        (spelt(table.name), spelt(column.name), table.name == EVENTS and column.name == "message")
        for table in tables
        for column in table.columns
        if _has_more(column) and not table.sampled and (table.name, column.name) != (EVENTS, "pattern")
    ]
    for table, column, is_message in columns[:_SEARCHED_COLUMNS]:
        rows = f"SELECT left({column}::VARCHAR, 300) AS v, {'pattern' if is_message else 'v'} AS kind FROM {table}"
        query = f"SELECT min(v) FROM ({rows} LIMIT {_SEARCHED_ROWS}) GROUP BY kind ORDER BY count(*) DESC, 1"
        with suppress(UsageError):  # They are only a hint.
            values = database.query(query, job, _SEARCHED_VALUES).rows
            yield from ((f"{table}.{column}", value) for (value,) in values if value)
        job.check()
