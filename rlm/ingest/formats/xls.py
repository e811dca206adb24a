"""Reads an Excel 97-2003 workbook through xlrd, which unlike calamine gives formats, errors and comments."""

import io
from collections.abc import Iterator
from functools import cache
from typing import Any

import xlrd

from rlm.ingest.formats import charsets, looks, workbooks
from rlm.ingest.formats.cells import Style, shown, style_of
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.sheets import Area, Facts, write_sheet
from rlm.ingest.formats.xlsx import BUILT_IN_FORMATS


def read(path: str, output: Output, encoding: str | None) -> None:
    try:
        book = xlrd.open_workbook(
            file_contents=charsets.whole(path),
            logfile=io.StringIO(),
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, LookupError, AssertionError):
        # Programs other than Excel leave out records that xlrd needs.
        return workbooks.read(path, output, encoding)
    cells = _Cells(book)
    for index in range(book.nsheets):
        sheet = book.sheet_by_index(index)
        facts = Facts(
            hidden=bool(sheet.visibility),
            merged=[Area(top + 1, left, bottom, right - 1) for top, bottom, left, right in sheet.merged_cells],
            hidden_rows=sorted(at + 1 for at, row in sheet.rowinfo_map.items() if row.hidden and at < sheet.nrows),
            hidden_columns=sorted(at for at, column in sheet.colinfo_map.items() if column.hidden),
            comments=[(row + 1, column, note.text) for (row, column), note in sheet.cell_note_map.items()],
        )
        write_sheet(output, sheet.name, cells.rows(sheet), facts)


class _Cells:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._style = cache(self._find_style)

    def rows(self, sheet: Any) -> Iterator[tuple[int, list[str]]]:
        for at in range(sheet.nrows):
            parts = sheet.rich_text_runlist_map
            yield at + 1, [self._text(cell, parts.get((at, column), [])) for column, cell in enumerate(sheet.row(at))]

    def _text(self, cell: Any, parts: list[tuple[int, int]]) -> str:
        """A cell's text, with its formatting spelt out. `parts` has the offset and the font of each run."""
        style, look = self._style(cell.xf_index)
        if cell.ctype == xlrd.XL_CELL_TEXT:
            starts = [(0, look), *((start, self._look(font)) for start, font in parts)]
            ends = [*(start for start, _ in parts), None]
            return looks.joined((cell.value[start:end], each) for (start, each), end in zip(starts, ends, strict=True))
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return shown(bool(cell.value))
        try:
            return "" if cell.value == "" else looks.spelt(style(cell.value), look)
        except (ValueError, OverflowError):
            return shown(cell.value)

    def _find_style(self, index: int) -> tuple[Style, looks.Look]:
        if not 0 <= index < len(self._book.xf_list):
            return shown, looks.PLAIN
        style = self._book.xf_list[index]
        stated = self._book.format_map.get(style.format_key)
        code = BUILT_IN_FORMATS.get(style.format_key) or (stated and stated.format_str) or ""
        return style_of(code, bool(self._book.datemode)), self._look(style.font_index)._replace(height=0)

    def _look(self, index: int) -> looks.Look:
        if index >= len(self._book.font_list):
            return looks.PLAIN
        font = self._book.font_list[index]
        return looks.Look({1: 1, 2: -1}.get(font.escapement, 0), bool(font.struck_out))
