"""Writes a table within a document: a line for each row, with every value in its own column."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MOST_ACROSS = 256
_LONGEST_LABEL = 80


class Cell(NamedTuple):
    text: str | None
    """None where the cell above goes on."""
    across: int = 1
    down: int = 1


def row_line(cells: Sequence[str]) -> str:
    """A row's cells joined by bars, or nothing if all are empty."""
    if not any(cells):
        return ""
    return " |".join(" " + cell.replace("|", "\\|") if cell else "" for cell in cells).removeprefix(
        " " if cells[0] else ""
    )


def is_label(text: str) -> bool:
    """Whether a cell that is merged across columns is repeated in each. An amount would then count twice."""
    year = len(text) == 4 and text.isdecimal() and text.startswith(("19", "20"))
    return year or (len(text) <= _LONGEST_LABEL and not text[:1].isdigit() and any(map(str.isalpha, text)))


class Grid:
    """Takes rows one at a time, each without the cells that earlier ones reach down over."""

    def __init__(self) -> None:
        self._above: list[str] = []
        self._reaching: dict[int, int] = {}
        """For a column, how many more rows its cell covers."""

    def line(self, cells: Sequence[Cell]) -> str:
        covered = {column: self._above[column] for column in self._reaching}
        self._reaching = {column: rows - 1 for column, rows in self._reaching.items() if rows > 1}
        is_title = len(cells) == 1 and not covered
        row: list[str] = []
        for cell in cells:
            while len(row) in covered:
                row.append(covered[len(row)])
            start, across = len(row), max(1, min(cell.across, _MOST_ACROSS))
            if cell.text is None:
                row += (self._above[start : start + across] + [""] * across)[:across]
                continue
            text = " ".join(cell.text.split())
            row += [text] + [text if is_label(text) and not is_title else ""] * (across - 1)
            if cell.down > 1:
                self._reaching |= dict.fromkeys(range(start, len(row)), cell.down - 1)
        row += [covered.get(column, "") for column in range(len(row), max(covered, default=-1) + 1)]
        self._above = row
        return row_line(row)


def table_text(rows: Iterable[Sequence[Cell]]) -> str:
    return "\n".join(filter(None, map(Grid().line, rows)))


def whole_number(text: str | None, otherwise: int = 1) -> int:
    """An attribute that counts something."""
    text = (text or "").strip()
    return int(text[:9]) if text.removeprefix("-").isdecimal() else otherwise
