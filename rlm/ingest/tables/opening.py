"""Tells which kind of table a stored document is, if any, and opens it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.tables.delimited import DelimitedTable
from rlm.ingest.tables.drawn import DrawnTable
from rlm.ingest.tables.layout import find_layout
from rlm.ingest.tables.objects import JsonTable
from rlm.ingest.tables.options import TableOptions
from rlm.ingest.tables.scanner import SPACE
from rlm.ingest.tables.table import Row, RowTooLong, Table
from rlm.ingest.tables.workbook import choose_sheet, is_workbook, read_sheets
from rlm.store.text import StoredText

_PAGE_CHARS = 2**20
_HEAD_CHARS = 64 * 1024
_CHEAP_CHARS = 2**20

_DELIMITED = ("csv", "tsv", "tab", "psv")
_JSON_LINES = ("jsonl", "ndjson")
# Such a name says nothing about the content. Exports called .xls are often TSV.
_UNTELLING = ("", "txt", "dat", "data", "xls")
_SUFFIX = re.compile(r"\.(\w+)\Z")
_OBJECTS = re.compile(r'(?:\[\s*)?\{\s*["}]')
_ARRAY = re.compile(r'\[\s*(?:[\[\]{"]|(?:-?\d[\d.eE+-]*|true|false|null)\s*[,\]])')
_WRAPPED = re.compile(r'"\s*:\s*\[\s*\{')


def open_table(text: StoredText, sheet: str | None) -> Table:
    """Opens a document as a table. `sheet` is ignored for a file that is no workbook."""
    if is_workbook(text):
        return choose_sheet(text, sheet)
    is_document = "format" in text.document.details and not TableOptions.of(text.document).first_edition
    if is_document and (drawn := DrawnTable(text)).columns:
        return drawn
    suffix = _suffix(text)
    if _is_json(suffix, _head(text)):
        return JsonTable(text, one_per_line=suffix in _JSON_LINES)
    return DelimitedTable(text, find_layout(text), text.document.chars)


def is_table(text: StoredText) -> bool:
    """Whether rows are plainly what the document is made of. In doubt, no."""
    if "format" in text.document.details:
        return is_workbook(text)
    suffix = _suffix(text)
    if suffix in _DELIMITED or suffix in _JSON_LINES:
        return True
    options = TableOptions.of(text.document)
    if not options.delimiter and suffix != "json" and suffix not in _UNTELLING:
        return False
    head = _head(text)
    try:
        if _is_json(suffix, head):
            return _is_json_table(text, head)
        layout = find_layout(text)
        if options.delimiter or options.no_header:
            divided = [len(row) > 1 for row in layout.sample]
            return len(layout.header) > 1 and sum(divided) >= 0.8 * len(divided) and layout.agreement >= 0.8
        return layout.unmistakable
    except RowTooLong:
        # So that reading it says why it cannot be read.
        return head.startswith("[")
    except UsageError:
        return False


def doubts_of(text: StoredText) -> list[str]:
    """What had to be guessed about the header, if the document is named like a table with one."""
    with suppress(UsageError):
        if is_workbook(text):
            return [doubt for sheet in read_sheets(text) for doubt in sheet.doubts]
        if _suffix(text) in _DELIMITED:
            return open_table(text, None).doubts
    return []


def read_rows(text: StoredText, offset: int) -> tuple[list[Any], int | None]:
    """A page of rows, and the offset of the next page."""
    page: list[Any] = []
    limit = 0
    for row in _sheet_rows(text, offset) if is_workbook(text) else open_table(text, None).rows(offset):
        if not page:
            limit = row.start + _PAGE_CHARS
        elif row.start >= limit:
            return page, row.start
        page.append(row.values)
    return page, None


def _sheet_rows(text: StoredText, offset: int) -> Iterator[Row]:
    sheets = [sheet for sheet in read_sheets(text) if sheet.has_rows]
    key = "rlm_sheet" if any("sheet" in sheet.columns for sheet in sheets) else "sheet"
    for sheet in sheets:
        for row in sheet.rows(offset):
            yield row._replace(values={key: sheet.name, **row.values}) if len(sheets) > 1 else row


def _is_json_table(text: StoredText, head: str) -> bool:
    if head.startswith("{") and text.document.chars > _CHEAP_CHARS and not re.search(r"\}[ \t]*\n\s*\{", head):
        # Too long to read through for this, and at this size an early array of objects is the data.
        return bool(_WRAPPED.search(head))
    table = JsonTable(text, one_per_line=False)
    kind, start, end = table.shape
    if kind == "wrapped":
        # Settings and single records hold arrays too, but more besides.
        return table.columns not in ([], ["value"]) and (end - start) * 2 > text.document.chars
    rows = table.rows()
    return kind == "array" or (next(rows, None) is not None and next(rows, None) is not None)


def _is_json(suffix: str, head: str) -> bool:
    if suffix == "json" or suffix in _JSON_LINES or _OBJECTS.match(head):
        return True
    return suffix not in _DELIMITED and bool(_ARRAY.match(head))


def _head(text: StoredText) -> str:
    return SPACE.sub("", text.read(0, _HEAD_CHARS), count=1)


def _suffix(text: StoredText) -> str:
    source = text.document.source.lower()
    if "://" in source and "!/" not in source:
        source = re.split("[?#]", source)[0]
    name = re.sub(r"(?:\.(?:gz|bz2|xz|zst))+\Z", "", source)
    found = _SUFFIX.search(name)
    return found[1] if found else ""
