"""Finds where a row that code holds stands in the stored text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.tables import Row, is_table, open_table
from rlm.ingest.tables.drawn import DrawnTable
from rlm.ingest.tables.workbook import is_workbook, read_sheets
from rlm.runs.checking.numbers import readings
from rlm.search.scan import Place
from rlm.store.documents import Document
from rlm.store.text import StoredText
from rlm.world.corpus import Corpus

_ROW = re.compile(r'(?:(?<![^,;\t|])"(?:[^"]|"")*+"|[^\n])*+')
_RUN_ON = 2**16
_SHEET_KEYS = ("sheet", "rlm_sheet")


def named_line(corpus: Corpus, row: Mapping[str, Any]) -> tuple[Document, int] | None:
    """The line that a row says it is from, as a log's events and a map's records do."""
    for source, line in ((row.get("_source"), row.get("_line")), (row.get("source"), row.get("line"))):
        if isinstance(source, str) and str(line).isdecimal():
            with suppress(UsageError):
                document = corpus.document(source)
                if 1 <= int(str(line)) <= document.lines:
                    return document, int(str(line))
    return None


def whole_row(corpus: Corpus, document: Document, line: int) -> Place:
    """The line, with the rest of a table's row if a quoted cell runs on."""
    text = corpus.text(document)
    start, end = text.line_start(line), text.line_start(line + 1)
    if text.read(start, end).count('"') % 2 and is_table(text) and (row := _ROW.match(text.read(start, end + _RUN_ON))):
        end = start + row.end()
    return Place(document, start, end - 1 if text.read(end - 1, end) == "\n" else end)


def matching_rows(corpus: Corpus, values: Mapping[str, Any], within: Sequence[Document], limit: int) -> list[Place]:
    """The first rows of any table that have these values. A row that has no others is as good as its twins."""
    found = []
    for document in within:
        text = corpus.text(document)
        for wanted, row in _candidates(text, values):
            if all(_same(value, row.values.get(name)) for name, value in wanted.items()):
                words = text.read(row.start, row.end).rstrip()
                found.append(Place(document, row.start + len(words) - len(words.lstrip()), row.start + len(words)))
                if len(found) == limit or (len(found) == 1 and len(wanted) >= len(row.values)):
                    return found
    return found


def _candidates(text: StoredText, values: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], Row]]:
    """The rows of those of a document's tables that have the columns, each with the values to compare."""
    if not is_table(text):
        if "format" in text.document.details:
            yield from ((values, row) for row in DrawnTable(text).rows() if values.keys() <= row.values.keys())
        return
    for table in read_sheets(text) if is_workbook(text) else [open_table(text, None)]:
        wanted = {name: value for name, value in values.items() if name in table.columns or name not in _SHEET_KEYS}
        if wanted and wanted.keys() <= set(table.columns):
            yield from ((wanted, row) for row in table.rows())


def _same(value: Any, stored: Any) -> bool:
    """A query gives as a number what the table has as text."""
    if value == stored or (value is None and stored == ""):
        return True
    if isinstance(value, int | float) and isinstance(stored, str):
        digits = stored.strip()
        sign = -1 if digits.startswith("-") else 1
        return any(sign * reading.value == value for reading in readings(digits.lstrip("+-")))
    return False
