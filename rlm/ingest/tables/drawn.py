"""Reads the tables within a PDF, Office or HTML document, whose stored text has bars between their cells."""

import re
from collections.abc import Iterator

from rlm.ingest.formats.grids import is_label
from rlm.ingest.tables.columns import distinct_names
from rlm.ingest.tables.table import Row, Table
from rlm.store.text import StoredText

ROW = re.compile(r"(?m)^.*(?: \||\| ).*$")
_BAR = re.compile(r"(?<!\\)\|")


def cells_of(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(row)]


class Headers:
    """Takes a document's rows in order, and knows each one's header. A table may go on over a page's end."""

    def __init__(self) -> None:
        self._latest: dict[int, str] = {}
        """For a number of cells, the last header that had as many."""
        self._end = -2

    def above(self, start: int, row: str) -> str | None:
        """The row's header: empty if none fits, and None if the row is one."""
        cells, goes_on = cells_of(row), start <= self._end + 1
        self._end = start + len(row)
        if not goes_on and (len(cells) not in self._latest or all(map(is_label, filter(None, cells)))):
            self._latest[len(cells)] = row
            return None
        return self._latest.get(len(cells), "")


class DrawnTable(Table):
    """The rows of all its tables, each under its own header. `columns` are the first table's."""

    def __init__(self, text: StoredText) -> None:
        self.source = text.document.source
        self._text = text.read()
        first = ROW.search(self._text)
        self.columns = distinct_names(cells_of(first[0])) if first else []

    def rows(self, offset: int = 0) -> Iterator[Row]:
        headers, line, counted = Headers(), 1, 0
        for row in ROW.finditer(self._text):
            header = headers.above(row.start(), row[0])
            if header is not None and row.start() >= offset:
                line, counted = line + self._text.count("\n", counted, row.start()), row.start()
                cells = cells_of(row[0])
                names = distinct_names(cells_of(header) if header else [""] * len(cells))
                yield Row(*row.span(), line, dict(zip(names, cells, strict=True)))
