"""Writes the tables' columns for the root's first message, within a fixed size."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlm.sql.description import ColumnInfo, TableInfo, spelt

_MOST_CHARS = 6000
_NAME_CHARS = 80
_TYPE_CHARS = 600
_VALUE_CHARS = 40
_NOTE_CHARS = 300
_FEW = 12
_PLAIN = ("source", "line", "message", "pattern")
"""The columns of `events` whose values are not shown."""
_WORD = re.compile(r"[\w./:@-]{1,40}")
# From most to least: values for each column, columns for each table, notes for each table.
_DETAILS = ((3, 60, 6), (1, 40, 3), (0, 30, 2), (0, 10, 1))


def schema_lines(tables: Sequence[TableInfo]) -> list[str]:
    """A line for each table, in as much detail as fits. The last tables are left out if they must be."""
    for detail in _DETAILS:
        lines = [_table(table, *detail) for table in tables]
        if sum(map(len, lines)) <= _MOST_CHARS:
            break
    while sum(map(len, lines)) > _MOST_CHARS:
        lines.pop()
    return lines


def _table(table: TableInfo, values: int, most_columns: int, most_notes: int) -> str:
    rows = f"about {table.rows:,} rows (judged from a sample)" if table.sampled else f"{table.rows:,} rows"
    origin = "the logs above" if table.is_log else _value(table.sources[0], _NAME_CHARS)
    columns = [_column(_of_log(each) if table.is_log else each, values) for each in table.columns[:most_columns]]
    if len(table.columns) > most_columns:
        columns.append(f"and {len(table.columns) - most_columns:,} more: see DESCRIBE")
    notes = [" ".join(note.split())[:_NOTE_CHARS] for note in table.notes[:most_notes]]
    return " ".join([f"{_name(table.name)}, {rows}, from {origin}: {'; '.join(columns)}.", *notes])


def _of_log(column: ColumnInfo) -> ColumnInfo:
    """A log's column, as it is shown. Strangers can write into a log, so only single words of it are shown."""
    if column.name in _PLAIN:
        return ColumnInfo(column.name, column.type)
    words = [value for value in column.values if _WORD.fullmatch(value)]
    return column if words == column.values else replace(column, values=words, distinct=None)


def _column(column: ColumnInfo, values: int) -> str:
    # A nested type is the only place where the names of its fields show.
    kind, room = " ".join(column.type.split()), _TYPE_CHARS if values > 1 else 2 * _NAME_CHARS
    head = f"{_name(column.name)} {kind[:room]}{'...' if len(kind) > room else ''}"
    if not values:
        return head
    if column.min is not None:
        return f"{head} {column.min} to {column.max}"
    complete = column.distinct is not None and column.distinct <= (_FEW if values > 1 else 4)
    shown = ", ".join(_value(value, _VALUE_CHARS) for value in (column.values if complete else column.values[:values]))
    return f"{head} ({shown}{'' if complete else ', ...'})" if shown else head


def _name(name: str) -> str:
    return spelt(name if len(name) <= _NAME_CHARS else name[:_NAME_CHARS] + "...")


def _value(value: Any, width: int) -> str:
    """The value, shortened and quoted. The user's text must not read as part of the prompt."""
    text = str(value)
    return json.dumps(text if len(text) <= width else text[:width] + "...", ensure_ascii=False)
