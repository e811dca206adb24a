"""Copies a table's rows into DuckDB as text, exactly as `rlm.ingest.tables` reads them.

That reader takes microseconds for a row. So stretches of CSV in which nothing is odd go to DuckDB's reader instead.
"""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

import duckdb

from rlm.errors import UsageError
from rlm.ingest.formats.databases import LINE_BREAK, NESTED_TYPE, TEXT
from rlm.ingest.tables import Row, Table
from rlm.ingest.tables.declared import DeclaredTable
from rlm.ingest.tables.delimited import DelimitedTable
from rlm.ingest.tables.objects import JsonTable
from rlm.ingest.tables.workbook import Sheet
from rlm.sql.engine import Connection, literal, one_row, read_csv
from rlm.sql.plain_csv import LEAST_CHARS, Block, PlainBlocks
from rlm.store.text import StoredText

STAGE = "stage"
LINE = "rowid + ahead"
"""A staged row's line. Numbering the rows as they are read would keep DuckDB to one thread."""

_MOST_BLOCK_CHARS = 2**25
_BATCH_CHARS = 2**22
_MOST_COLUMNS = 5000
_QUOTES = "quote = '\"', escape = '\"', strict_mode = true"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class Column:
    name: str
    key: str
    """Its name in the stage."""
    declared: str = ""
    """The SQL type that its file gives it."""
    kinds: set[type] = field(default_factory=set)
    """Of its values, where the file tells them apart, as JSON does."""

    @property
    def holds(self) -> Literal["text", "numbers", "nested", "anything"]:
        if self.kinds and self.kinds <= {dict, list}:
            return "nested"
        return "text" if self.kinds == {str} else "numbers" if self.kinds and self.kinds <= {int, float} else "anything"


class Stage:
    """Fills the table `STAGE`, which has a column of text for each of `columns`."""

    def __init__(self, connection: Connection, text: StoredText, folder: str, reached: Callable[[int], None]) -> None:
        self._connection, self._text, self._reached = connection, text, reached
        self._path = os.path.join(folder, "block")
        self.count = 0
        self._columns: dict[str, Column] = {}
        connection.execute(f"CREATE TABLE {STAGE} (ahead BIGINT)")

    @property
    def columns(self) -> list[Column]:
        return list(self._columns.values())

    def fill(self, table: Table, stop: int) -> None:
        """Takes the rows that begin before the offset `stop`."""
        # Before any is added, as each takes longer than the last.
        self._check_width(len(table.columns))
        for name in table.columns:
            self._column(name)
        if isinstance(table, DeclaredTable):
            self._add_declared(table, min(stop, table.end))
        elif isinstance(table, DelimitedTable) and not isinstance(table, Sheet) and table.is_regular:
            self._add_delimited(table, min(stop, table.end))
        else:
            self._add_rows(table, 0, stop)

    def _check_width(self, columns: int) -> None:
        if columns > _MOST_COLUMNS:
            raise UsageError(f"{self._text.document.source} has over {_MOST_COLUMNS:,} columns. Use .rows().")

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            self._check_width(len(self._columns) + 1)
            self._columns[name] = Column(name, f"c{len(self._columns)}")
            self._connection.execute(f"ALTER TABLE {STAGE} ADD COLUMN {self._columns[name].key} VARCHAR")
        return self._columns[name]

    def _add_delimited(self, table: DelimitedTable, stop: int) -> None:
        """Checks each block while DuckDB reads the one before it."""
        blocks = PlainBlocks(table, self._text, self._path, stop)
        at, size = table.layout.start, LEAST_CHARS
        block = blocks.write(at, size)
        with ThreadPoolExecutor(1) as reader:
            while at < stop:
                if block:
                    added = reader.submit(self._add_block, block, table)
                    larger = min(2 * size, _MOST_BLOCK_CHARS)
                    following = blocks.write(block.end, larger)
                    if added.result():
                        at, size, block = block.end, larger, following
                        self._reached(at)
                        continue
                if not block or size == LEAST_CHARS:
                    at = self._add_rows(table, at, min(stop, at + LEAST_CHARS))
                size = LEAST_CHARS
                block = blocks.write(at, size)

    def _add_block(self, block: Block, table: DelimitedTable) -> bool:
        """False, with nothing added, unless each line is one whole row."""
        keys = [column.key for column in self.columns[: len(table.columns)]]
        source = read_csv(block.path, dict.fromkeys(keys, "VARCHAR"), table.layout.delimiter, _QUOTES, _BATCH_CHARS)
        insert = f"INSERT INTO {STAGE} BY NAME SELECT {block.line - self.count} AS ahead, * FROM {source}"
        self._connection.execute("BEGIN")
        try:
            (added,) = one_row(self._connection, insert)
        except duckdb.InvalidInputException:
            added = None
        whole: bool = added == block.lines
        self._connection.execute("COMMIT" if whole else "ROLLBACK")
        self.count += added if whole else 0
        return whole

    def _add_declared(self, table: DeclaredTable, stop: int) -> None:
        """rlm wrote this text, so DuckDB can read all of it, and tell an empty string from NULL."""
        for column, declared in zip(self.columns, table.types, strict=True):
            if declared == TEXT:
                column.kinds = {str}
            else:
                column.declared, column.kinds = declared, {dict} if NESTED_TYPE.search(declared) else set()
        keys = [column.key for column in self.columns]
        cells = ", ".join(f"replace({key}, {literal(LINE_BREAK)}, chr(10))" for key in keys)
        at = table.start
        while at < stop:
            line = self._text.line_at(at)
            end = min(table.end, self._text.line_start(self._text.line_at(min(at + _MOST_BLOCK_CHARS, stop) - 1) + 1))
            path = self._write(self._text.read(at, end))
            source = read_csv(
                path,
                dict.fromkeys(keys, "VARCHAR"),
                ",",
                f"{_QUOTES}, allow_quoted_nulls = false",
                os.path.getsize(path),
            )
            insert = f"INSERT INTO {STAGE} SELECT {line - self.count}, {cells} FROM {source}"
            self.count += one_row(self._connection, insert)[0]
            self._reached(at := end)

    def _add_rows(self, table: Table, start: int, stop: int) -> int:
        """Gives the offset of the first row that it left."""
        batch: list[Row] = []
        following = self._text.document.chars
        for row in table.rows(start):
            if row.start >= stop:
                following = row.start
                break
            if batch and row.start - batch[0].start > _BATCH_CHARS:
                self._insert(table, batch)
                batch = []
            batch.append(row)
        if batch:
            self._insert(table, batch)
        return following

    def _insert(self, table: Table, rows: list[Row]) -> None:
        lines = self._lines(rows) if isinstance(table, Sheet) else [row.line for row in rows]
        cells: dict[str, list[Any]] = {"ahead": [line - number for number, line in enumerate(lines, self.count)]}
        self.count += len(rows)
        for name in {name: None for row in rows for name in row.values}:
            column, values = self._column(name), [row.values.get(name) for row in rows]
            if isinstance(table, JsonTable):
                column.kinds |= set(map(type, values)) - {type(None)}
                cells[column.key] = [each if each is None or type(each) is str else _encode(each) for each in values]
            else:
                cells[column.key] = [value or None for value in values]
        path = self._write(_encode(cells))
        lists = ", ".join(f"{key}: 'VARCHAR[]'" for key in cells)
        self._connection.execute(
            f"INSERT INTO {STAGE} BY NAME SELECT {', '.join(f'unnest({key}) AS {key}' for key in cells)} "
            f"FROM read_json({literal(path)}, columns = {{{lists}}}, hive_partitioning = false, "
            f"maximum_object_size = {os.path.getsize(path) + 1024})"
        )
        self._reached(rows[-1].end)

    def _lines(self, rows: list[Row]) -> list[int]:
        """A sheet's rows go by the sheet's own numbers. These are their lines in the stored text."""
        origin = at = rows[0].start
        text, line, lines = self._text.read(origin, rows[-1].start), self._text.line_at(origin), []
        for row in rows:
            line += text.count("\n", at - origin, row.start - origin)
            lines.append(line)
            at = row.start
        return lines

    def _write(self, text: str) -> str:
        with open(self._path, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
        return self._path
