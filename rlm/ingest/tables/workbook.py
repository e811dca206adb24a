"""Finds the sheets in a stored workbook, and gives their rows the numbers that they have there."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rlm.errors import UsageError
from rlm.ingest.formats.registry import FORMATS
from rlm.ingest.formats.sheets import COMMENT, HEADING, column_number
from rlm.ingest.tables.columns import folded, listed, nearest, unused
from rlm.ingest.tables.declared import DECLARING, DeclaredTable, read_declared
from rlm.ingest.tables.delimited import DelimitedTable
from rlm.ingest.tables.doubts import header_doubts
from rlm.ingest.tables.layout import Layout, layout_of
from rlm.ingest.tables.options import TableOptions
from rlm.ingest.tables.records import Record, read_records
from rlm.ingest.tables.table import Row, Table
from rlm.store.text import StoredText

_HEADINGS = "SELECT char, label FROM marks WHERE document = ? AND row IS NULL AND label LIKE 'sheet %' ORDER BY char"
_NUMBERS = "SELECT char, row FROM marks WHERE document = ? AND row IS NOT NULL AND char "
_FIRST_COMMENT = (
    "SELECT coalesce(min(char), ?) FROM marks WHERE document = ? AND char >= ? AND char < ? AND label LIKE 'comment %'"
)
_COMMENT = re.compile(f"(?m)^{COMMENT}([A-Z]+)([0-9]+): (.*)")
_MARKS_AT_ONCE = 1000
_ABOUT = ("read me", "readme", "about", "info", "instructions", "cover")


class Sheet(DelimitedTable):
    """One sheet of a workbook, as a table. The comments on a row's cells are its last column, if the sheet has any."""

    def __init__(self, text: StoredText, name: str, start: int, end: int) -> None:
        (rows_end,) = text._store.row(_FIRST_COMMENT, (end, text.document.seq, start, end))
        layout = layout_of(_numbered(text, start, rows_end), ",", rows_end, TableOptions.of(text.document))
        super().__init__(text, layout, rows_end)
        self.name = name
        self.has_rows = bool(layout.sample)
        self._comments: dict[int, list[str]] = {}
        for letters, row, comment in _COMMENT.findall(text.read(rows_end, end)):
            if layout.lines and int(row) >= layout.lines[0]:
                column = self._names[at] if (at := column_number(letters)) < len(self._names) else letters
                self._comments.setdefault(int(row), []).append(f"{column}: {comment}")
        self._comments_column = unused("comments", self._taken)[0]
        if self._comments:
            self.columns = [*self.columns, self._comments_column]

    def rows(self, offset: int = 0) -> Iterator[Row]:
        for row in super().rows(offset):
            if self._comments:
                row.values[self._comments_column] = "\n".join(self._comments.get(row.line, ()))
            yield row

    def _doubts(self) -> Iterable[str]:
        return (f'in sheet "{self.name}", {doubt}' for doubt in header_doubts(self.layout))

    def _records(self, start: int) -> Iterator[Record]:
        return _numbered(self._text, start, self.end)


def is_workbook(text: StoredText) -> bool:
    format = FORMATS.get(text.document.details.get("format", ""))
    return format is not None and format.sheets


def read_sheets(text: StoredText) -> Sequence[Sheet | DeclaredTable]:
    """A workbook's sheets. A database's tables count as its sheets."""
    if text.document.details["format"] in DECLARING:
        return read_declared(text)
    headings = text._store.rows(_HEADINGS, (text.document.seq,))
    ends = [*(char for char, _ in headings[1:]), text.document.chars]
    sheets = []
    for (char, label), end in zip(headings, ends, strict=False):
        name = label.removeprefix('sheet "').removesuffix('"')
        sheets.append(Sheet(text, name, char + len(HEADING) + len(name) + 1, end))
    return sheets


def data_sheets(text: StoredText) -> list[Sheet | DeclaredTable]:
    """The sheets that have rows, but for one that only says what the workbook is."""
    return _with_data(read_sheets(text))


def _with_data(sheets: Sequence[Sheet | DeclaredTable]) -> list[Sheet | DeclaredTable]:
    full = [sheet for sheet in sheets if sheet.has_rows]
    return [sheet for sheet in full if len(sheet.columns) > 1 or folded(sheet.name) not in _ABOUT] or full


def choose_sheet(text: StoredText, name: str | None) -> Table:
    sheets, source, end = read_sheets(text), text.document.source, text.document.chars
    if name is not None:
        names = [sheet.name for sheet in sheets]
        found = [sheet for sheet in sheets if sheet.name == name]
        found += [sheet for sheet in sheets if folded(sheet.name) == folded(name)]
        if not found:
            raise UsageError(f'{source} has no sheet "{name}".{nearest(name, names)} Its sheets are {listed(names)}.')
        return found[0]
    full = _with_data(sheets)
    if len(full) > 1:
        names = [sheet.name for sheet in full]
        raise UsageError(f"{source} has {len(full)} sheets with data: {listed(names)}. Choose one with --sheet.")
    headed = full or [sheet for sheet in sheets if sheet.columns]
    return headed[0] if headed else DelimitedTable(text, Layout(",", [], end, []), end)


def _numbered(text: StoredText, start: int, end: int) -> Iterator[Record]:
    """Records with the sheet's row numbers. A blank one stands for empty rows, which are not stored."""
    if start >= end:
        return
    before = text._store.row(_NUMBERS + "<= ? ORDER BY char DESC LIMIT 1", (text.document.seq, start))
    char, number = before or (start, 1)
    number += text.line_at(start) - text.line_at(char)
    marks = _marks_after(text, start)
    char, marked = next(marks, (end, 0))
    for at, stop, _, cells in read_records(text, start, end, ","):
        while char <= at:
            if char == at and marked != number:
                number = marked
                yield at, at, number, []
            char, marked = next(marks, (end, 0))
        yield at, stop, number, cells
        number += 1


def _marks_after(text: StoredText, char: int) -> Iterator[tuple[int, int]]:
    while marks := text._store.rows(_NUMBERS + "> ? ORDER BY char LIMIT ?", (text.document.seq, char, _MARKS_AT_ONCE)):
        yield from marks
        char = marks[-1][0]
