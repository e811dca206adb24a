"""Gives each piece of a document the header of the table that it begins in."""

from contextlib import suppress

from rlm.errors import UsageError
from rlm.ingest.tables import drawn
from rlm.ingest.tables.columns import tidy
from rlm.ingest.tables.delimited import DelimitedTable
from rlm.ingest.tables.opening import is_table, open_table
from rlm.ingest.tables.options import TableOptions
from rlm.ingest.tables.table import Table
from rlm.ingest.tables.workbook import is_workbook, read_sheets
from rlm.store.text import StoredText

_LOOK_LINES = 6


class PieceHeaders:
    """Finds the header for each piece that begins within a table.

    Takes a document's pieces in order. A header is cut to `most_chars`.
    """

    def __init__(self, text: StoredText, most_chars: int) -> None:
        self._text = text
        self._most_chars = most_chars
        self._tables: list[tuple[int, int, str]] | None = None
        """Where the rows of each begin and end, and its header."""
        self._drawn = drawn.Headers()
        self._first_edition = TableOptions.of(text.document).first_edition
        source = text.document.source.lower()
        self._is_document = "format" in text.document.details or source.endswith((".md", ".markdown"))

    def before(self, start: int, piece: str) -> str:
        """What to show above the piece: nothing, or a line that says what its first rows' columns are."""
        if self._first_edition:
            return ""
        header = ""
        if start:
            if self._tables is None:
                self._tables = self._find_tables()
            header = next((header for first, end, header in self._tables if first <= start < end), "")
        if self._is_document and len(piece) < self._text.document.chars:
            header = self._drawn_header(start, piece) or header
        if len(header) > self._most_chars:
            header = header[: self._most_chars] + "..."
        return header and f"It begins within a table, whose header is:\n{header}\n\n"

    def _find_tables(self) -> list[tuple[int, int, str]]:
        with suppress(UsageError):
            if is_workbook(self._text):
                return [
                    (each.start, each.end, f'In "{each.name}": {_header(each)}') for each in read_sheets(self._text)
                ]
            if is_table(self._text) and isinstance(table := open_table(self._text, None), DelimitedTable):
                return [(table.start, table.end, _header(table))] if any(table.layout.header) else []
        return []

    def _drawn_header(self, start: int, piece: str) -> str:
        """The header for a piece that begins in a table within a document, whose cells are parted by bars.

        One may go on over a page's end.
        """
        found = ""
        for number, row in enumerate(drawn.ROW.finditer(piece)):
            header = self._drawn.above(start + row.start(), row[0])
            if not number and piece.count("\n", 0, row.start()) <= _LOOK_LINES:
                found = header or ""
        return found


def _header(table: Table) -> str:
    names, delimiter = table.columns, ","
    if isinstance(table, DelimitedTable):
        names, delimiter = list(map(tidy, table.layout.header)), table.layout.delimiter
    return delimiter.join('"' + name.replace('"', '""') + '"' if delimiter in name else name for name in names)
