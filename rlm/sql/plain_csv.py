"""Finds the stretches of CSV that DuckDB's reader takes exactly as rlm's does, and writes them out for it."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from rlm.ingest.tables.delimited import DelimitedTable
from rlm.store.text import StoredText

LEAST_CHARS = 2**19
"""How much is checked at a time. It stays in the processor's cache."""

_SPACE_BY_QUOTE = re.compile(r'"(?: |(?<= "))')


class Block(NamedTuple):
    path: str
    line: int
    lines: int
    end: int


class PlainBlocks:
    def __init__(self, table: DelimitedTable, text: StoredText, path: str, stop: int) -> None:
        self._text, self._stop = text, stop
        self._paths = itertools.cycle([f"{path}-a", f"{path}-b"])
        self._odd_line, self._padded_quote = _odd_line(table), _padded_quote(table.layout.delimiter)

    def write(self, start: int, size: int) -> Block | None:
        """Up to about `size` characters of whole lines, if they begin plainly. The file outlasts the next call."""
        path, at, lines = next(self._paths), start, 0
        # Truncating a file would make some file systems write it to the disk.
        Path(path).unlink(missing_ok=True)
        with open(path, "wb") as file:
            while at + LEAST_CHARS <= start + size:
                piece = self._text.read(at, min(at + LEAST_CHARS, self._stop))
                piece = piece[: piece.rfind("\n") + 1]
                if not piece or not self._is_plain("\n" + piece):
                    break
                file.write(piece.encode(errors="replace"))
                at, lines = at + len(piece), lines + piece.count("\n")
        return Block(path, self._text.line_at(start), lines, at) if lines else None

    def _is_plain(self, lines: str) -> bool:
        if "\r" in lines or lines[1] == "\ufeff" or self._odd_line.search(lines):
            return False
        spaced = '"' in lines and _SPACE_BY_QUOTE.search(lines)
        return not (spaced and self._padded_quote.search(lines))


def _odd_line(table: DelimitedTable) -> re.Pattern[str]:
    """Finds a line that may be blank, or the header again."""
    delimiter = re.escape(table.layout.delimiter)
    first = r"\s+".join(map(re.escape, table.columns[0].split()))
    padding = rf'(?:(?!{delimiter})[^\S\n]|["\ufeff])*+'
    blank = rf'(?:[^\S\n]|["{delimiter}])*+\n'
    opening = rf'(?=[\s"\ufeff{delimiter}{re.escape(table.columns[0][0])}])'
    return re.compile(rf"\n{opening}(?:{blank}|{padding}{first}{padding}{delimiter})", re.IGNORECASE)


def _padded_quote(delimiter: str) -> re.Pattern[str]:
    """The two readers differ on a quote with spaces outside it."""
    mark = re.escape(delimiter)
    return re.compile(rf'[\n{mark}] +"|" +[\n{mark}"]')
