"""Gives the records below a header as rows, each cell under its own column's name."""

from collections.abc import Iterable, Iterator

from rlm.errors import UsageError
from rlm.ingest.tables.columns import distinct_names, folded, tidy, unused
from rlm.ingest.tables.doubts import header_doubts, second_table_doubts
from rlm.ingest.tables.layout import Layout
from rlm.ingest.tables.options import TableOptions
from rlm.ingest.tables.records import Record, read_records
from rlm.ingest.tables.table import Row, Table
from rlm.store.text import StoredText


class DelimitedTable(Table):
    def __init__(self, text: StoredText, layout: Layout, end: int) -> None:
        self.source = text.document.source
        self.start, self.end = layout.start, end
        """Of the rows."""
        self._text = text
        self.layout = layout
        header = layout.header
        self._names = distinct_names(header)
        self._taken = set(map(folded, self._names))
        self._header = [folded(cell) for cell in header if tidy(cell)]
        named = [at for at, cell in enumerate(header) if tidy(cell)]
        # A margin or a trailing delimiter is no column, though what turns up in it is kept.
        unnamed = range(named[-1] if named else len(header))
        used = [at for at in unnamed if any(at < len(row) and row[at].strip() for row in layout.sample)]
        self._kept = {*named, *used}
        self.columns = [self._names[at] for at in sorted(self._kept)]

    @property
    def doubts(self) -> list[str]:
        if TableOptions.of(self._text.document).no_header or not self.layout.sample:
            return []
        return list(self._doubts())

    def _doubts(self) -> Iterable[str]:
        return [*header_doubts(self.layout), *second_table_doubts(self.layout)]

    @property
    def is_regular(self) -> bool:
        """Whether a record that is as wide as the header gives its cells, as they are, to the columns in order."""
        return len(self.columns) == len(self.layout.header) > 1 and not self.layout.padded

    def rows(self, offset: int = 0) -> Iterator[Row]:
        columns, width, padded = self.columns, len(self._kept), self.layout.padded
        first = min(self._kept, default=0)
        plain = self._kept == set(range(width))
        headings = {*self._header, *(f"\ufeff{name}" for name in self._header), *map(str.casefold, columns)}
        headings |= {f'\ufeff"{name}"' for name in self._header}
        for start, end, line, cells in self._records(max(offset, self.layout.start)):
            lead = cells[first].strip() if first < len(cells) else ""
            if not lead:
                if not "".join(cells).strip():
                    continue
            elif lead.casefold() in headings and self._repeats_header(cells, line):
                continue
            elif lead == "```" and end - start == len(lead) and end + 2 >= self.end:
                # The fence that closes a table copied from a chat.
                return
            if padded:
                cells = [cell.strip(" ") for cell in cells]
            values = dict(zip(columns, cells, strict=False)) if plain and len(cells) == width else self._ragged(cells)
            yield Row(start, end, line, values)

    def every_column(self) -> list[str]:
        longer = (name for cells in self.layout.sample for name in self._ragged(cells))
        return list(dict.fromkeys([*self.columns, *longer]))

    def _records(self, start: int) -> Iterator[Record]:
        return read_records(self._text, start, self.end, self.layout.delimiter, len(self.layout.header))

    def _ragged(self, cells: list[str]) -> dict[str, str]:
        while len(self._names) < len(cells):
            self._names.append(unused(f"column {len(self._names) + 1}", self._taken)[0])
        values = dict.fromkeys(self.columns, "")
        for at, cell in enumerate(cells):
            if at in self._kept or cell.strip():
                values[self._names[at]] = cell
        return values

    def _repeats_header(self, cells: list[str], line: int) -> bool:
        # A byte order mark before the first cell keeps its quotes from being read as such.
        names = [tidy(cell).strip('"') if cell.startswith("\ufeff") else tidy(cell) for cell in cells if tidy(cell)]
        if len(self._header) == 1:
            # One word is weak evidence, so it must be spelt alike.
            return names == self.columns
        found = list(map(folded, names))
        if found != self._header and sorted(found) == sorted(self._header):
            raise UsageError(
                f"{self.source} repeats its header on line {line} with the columns in another order. "
                "Give the tables that were joined as separate files."
            )
        return found == self._header
