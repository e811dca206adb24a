"""Finds the tables in a stored Parquet file or database. Nothing is guessed, and no row is left out."""

import json
from collections.abc import Iterator

from rlm.ingest.formats.databases import LINE_BREAK, TYPES
from rlm.ingest.tables.columns import distinct_names
from rlm.ingest.tables.records import read_records
from rlm.ingest.tables.table import Row, Table
from rlm.store.text import StoredText

DECLARING = ("parquet", "sqlite")
"""The formats whose tables are stored in this way."""

_HEADINGS = "SELECT char, label FROM marks WHERE document = ? AND row IS NULL AND label LIKE 'table %' ORDER BY char"


class DeclaredTable(Table):
    def __init__(self, text: StoredText, name: str, start: int, end: int) -> None:
        self.source, self.name, self.end = text.document.source, name, end
        self._text = text
        self._first_line = text.line_at(start) + 3
        self.start = text.line_start(self._first_line)
        """Where the rows begin."""
        header = text.line_start(self._first_line - 1)
        self.types: list[str] = json.loads(text.read(start, header).partition("\n")[2].removeprefix(TYPES))
        self.columns = distinct_names(next(read_records(text, header, self.start, ","))[3])
        self.has_rows = self.start < end

    def rows(self, offset: int = 0) -> Iterator[Row]:
        for start, end, line, cells in read_records(self._text, max(offset, self.start), self.end, ","):
            values = {name: cell.replace(LINE_BREAK, "\n") for name, cell in zip(self.columns, cells, strict=True)}
            yield Row(start, end, line - self._first_line + 1, values)


def read_declared(text: StoredText) -> list[DeclaredTable]:
    headings = text._store.rows(_HEADINGS, (text.document.seq,))
    ends = [*(char for char, _ in headings[1:]), text.document.chars]
    return [
        DeclaredTable(text, label.removeprefix('table "').removesuffix('"'), char, end)
        for (char, label), end in zip(headings, ends, strict=False)
    ]
