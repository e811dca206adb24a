"""Writes a sheet's rows as CSV, with marks that keep each line's row number true."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm.ingest.formats.grids import is_label
from rlm.ingest.formats.output import Output, clean, listed_ranges
from rlm.ingest.skips import Skip

HEADING = "# Sheet: "
COMMENT = "Comment on "
COLUMNS = 16_384

_NEEDS_QUOTES = re.compile(f'[",\r\n]|^{HEADING}')
_AMOUNT = re.compile(r"-?[^\w\s]?\d[\d.:-]*(?: ?\D{1,4})?")
# One stray cell far to the right must not add thousands of commas to every row after it.
_MOST_PADDING = 256
_MOST_NAMED = 5

Rows = Iterable[tuple[int, list[str]]]


class Area(NamedTuple):
    """A rectangle of cells. Rows count from 1 and columns from 0. Both ends are inside."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Facts:
    """What a sheet holds besides values. A reader may add to it while its rows are written."""

    hidden: bool = False
    merged: list[Area] = field(default_factory=list)
    """Each must be here by the time that its first row is given."""
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    comments: list[tuple[int, int, str]] = field(default_factory=list)
    """Row, column and text."""


def write_sheet(output: Output, name: str, rows: Rows, facts: Facts | None = None) -> None:
    """Writes a sheet's heading and rows. Empty rows are left out. Short ones are filled to the widest so far."""
    name = " ".join(name.splitlines())
    label = f'sheet "{name}"'
    output.mark(label)
    output.write(f"{HEADING}{name}\n")
    repeated: list[str] = []
    tables = TableStarts()
    expected, width = None, 0
    for number, cells in _unmerged(rows, facts.merged, repeated) if facts else rows:
        while cells and not cells[-1]:
            cells.pop()
        if not cells:
            continue
        if facts:
            tables.see(number, cells)
        output.expect(sum(map(len, cells)))
        width = max(width, min(len(cells), _MOST_PADDING))
        record = ",".join(map(_field, cells)) + "," * (width - len(cells))
        for line in clean(record).split("\n"):
            if number != expected:
                output.mark(label, row=number)
            output.write(line + "\n")
            expected = number + 1
    if facts:
        for row, column, text in sorted(facts.comments, key=lambda comment: comment[:2]):
            cell = f"{column_letters(column)}{row}"
            output.mark(f"comment on {label}, cell {cell}")
            output.write(f"{COMMENT}{cell}: {' '.join(text.split())}\n")
        for warning in _warnings(facts, width, repeated, tables.found):
            output.warn(f"{label} {warning}")


def _warnings(facts: Facts, width: int, repeated: list[str], tables: list[str]) -> Iterator[str]:
    if facts.hidden:
        yield "is hidden in the workbook, and was read too"
    columns = [column for column in facts.hidden_columns if column < width]
    hidden = [f"rows ({listed_ranges(facts.hidden_rows)})"] if facts.hidden_rows else []
    hidden += [f"columns ({listed_ranges(columns, column_letters)})"] if columns else []
    if hidden:
        yield f"has hidden {' and '.join(hidden)}, which were read too"
    if repeated:
        yield f"has numbers merged down ({', '.join(repeated)}), which stand in each row, so a sum counts them again"
    if tables:
        yield f"seems to hold another table from {', '.join(tables)}, which is read as part of the first"


def _unmerged(rows: Rows, areas: list[Area], repeated: list[str]) -> Rows:
    """Repeats a merged cell in the rows that it covers, and a label in its columns too. Empties `areas`."""
    waiting: dict[int, list[Area]] = {}
    reaching: list[tuple[int, int, list[str]]] = []
    for number, cells in rows:
        while areas:
            area = areas.pop()
            waiting.setdefault(area.top, []).append(area)
        if not any(cells):
            continue
        if reaching:
            reaching = [each for each in reaching if each[0] >= number]
        for top, left, bottom, right in waiting.pop(number, ()):
            if text := cells[left] if left < len(cells) else "":
                is_title = not reaching and sum(map(bool, cells)) == 1
                across = min(right - left + 1, _MOST_PADDING) if is_label(text) and not is_title else 1
                reaching.append((bottom, left, [text] * across))
                if bottom > top and len(repeated) < _MOST_NAMED and _AMOUNT.fullmatch(text):
                    repeated.append(f"{column_letters(left)}{top}")
        for _, left, texts in reaching:
            cells += [""] * (left + len(texts) - len(cells))
            for column, text in enumerate(texts, left):
                cells[column] = cells[column] or text
        yield number, cells


class TableStarts:
    """Notices a second table: names over numbers below an empty row, or names beyond an empty column."""

    def __init__(self) -> None:
        self.found: list[str] = []
        self._header: list[str] | None = None
        self._last: tuple[int, list[str]] = (0, [])
        self._rows = 0
        self._names: tuple[int, list[str], list[str]] | None = None
        """A row that may be a header, with its number and the row before it."""

    def see(self, number: int, cells: list[str]) -> None:
        """Takes each row that is not empty."""
        if self._names and len(self.found) < _MOST_NAMED:
            at, names, above = self._names
            heads = any(
                name and _AMOUNT.fullmatch(cell)
                for row in (above, cells)
                for name, cell in zip(names, row, strict=False)
            )
            if heads or len(above) != len(names) == len(cells):
                self.found.append(f"row {at}")
        self._names = None
        after_gap = number > self._last[0] + 1
        if (after_gap or self._header is None) and _are_names(cells):
            if self._header is None or not self._rows:
                self._header = cells
            elif cells != self._header:
                self._names = number, cells, self._last[1]
        elif self._header and sum(map(bool, cells)) > 1:
            if not self._rows:
                self._see_beside(self._header, cells)
            self._rows += 1
        # A title may stand between two tables.
        if sum(map(bool, cells)) > 1:
            self._last = number, cells

    def _see_beside(self, header: list[str], first: list[str]) -> None:
        for at in range(2, min(len(header), len(first)) - 2):
            if all(header[at - 2 : at]) and not header[at] and not first[at] and all(header[at + 1 : at + 3]):
                self.found.append(f"column {column_letters(at + 1)}")
                return


def _are_names(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and all(map(is_label, filled)) and not any(map(_AMOUNT.fullmatch, filled[:1]))


def _field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def column_number(letters: str) -> int:
    number = 0
    for letter in letters[:4].upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    if not 0 < number <= COLUMNS:
        raise Skip("unreadable", f"damaged: it has a cell in column {letters[:8]}, which no sheet has")
    return number - 1
