"""Splits delimited text into records of cells, and refuses a quote that would swallow the records after it."""

import csv
import re
from collections.abc import Iterator

from rlm.errors import UsageError
from rlm.ingest.tables.table import MOST_ROW_CHARS
from rlm.store.text import StoredText

Record = tuple[int, int, int, list[str]]
"""Start, end, line and cells. A plain tuple, since there may be millions."""

UNDELIMITED = "\n"
"""The delimiter of a file with one column: no line holds it."""

_OPENING = re.compile(' *"')
_QUOTED = re.compile('[^"]*(?:""[^"]*)*')
_CLOSING = re.compile('" *')
_BACKSLASHED = re.compile(r'"((?:[^"]|(?<=\\)")*)"')


class _Unclosed(Exception):
    pass


class _Lines:
    def __init__(self, text: StoredText, start: int, end: int) -> None:
        self._text = text
        self._pieces = text.stream(start, end)
        self._partial = ""
        self.ahead: list[str] = []
        """The next line is the last, so that lines are cheap to take and to put back."""

    def refill(self) -> bool:
        for piece in self._pieces:
            *lines, self._partial = (self._partial + piece).split("\n")
            if lines:
                self.ahead += reversed(lines)
                return True
            if len(self._partial) > MOST_ROW_CHARS:
                raise UsageError(f"{self._text.document.source} is not a table: it has a line of over 64 MB.")
        if self._partial:
            self.ahead.append(self._partial)
            self._partial = ""
        return bool(self.ahead)


def read_records(text: StoredText, start: int, end: int, delimiter: str, width: int = 0) -> Iterator[Record]:
    """Yields the records in a range of the text, blank ones too. `width` is the header's, if that is known."""
    lines, number = _Lines(text, start, end), text.line_at(start)
    ahead, previous = lines.ahead, 0
    dialect = None if delimiter == UNDELIMITED else csv.reader((), delimiter=delimiter, strict=True).dialect
    while ahead or lines.refill():
        line = ahead.pop()
        stop, height, cells = start + len(line), 1, None
        if '"' not in line:
            cells = line.split(delimiter)
        elif dialect and ' "' not in line:
            # The csv module is quick, but only right for a well-formed line with no space before a quote.
            try:  # noqa: SIM105
                cells = next(csv.reader((line,), dialect))
            except csv.Error:
                pass
        if cells is None:
            try:
                cells, further = _with_quotes(line, lines, delimiter, width or previous)
            except _Unclosed:
                raise UsageError(
                    f"{text.document.source} has a quote that is not closed properly in the row on line {number}, "
                    'and would swallow the rows after it. Close it, and write a quote within a cell as "".'
                ) from None
            stop += sum(map(len, further)) + len(further)
            height += len(further)
        yield start, stop, number, cells
        start, number, previous = stop + 1, number + height, len(cells)


def _with_quotes(line: str, lines: _Lines, delimiter: str, width: int) -> tuple[list[str], list[str]]:
    """The cells of the record that begins with this line, and the further lines that it takes."""
    further: list[str] = []
    try:
        cells = _split(line, lines, further, delimiter)
    except _Unclosed:
        if delimiter != "\t" and any(map(str.strip, further)):
            raise
    else:
        # Many programs write TSV with no quoting, so lines that are each a whole row are not one cell.
        doubtful = further and delimiter == "\t" and width > 1
        if not (doubtful and all(each.count("\t") == width - 1 for each in (line, *further))):
            return cells, further
    lines.ahead += reversed(further)
    return _split(line, None, [], delimiter), []


def _split(line: str, lines: _Lines | None, further: list[str], delimiter: str) -> list[str]:
    """Splits a record into cells. Without `lines`, a quote that this line does not close is text."""
    cells, at = [], 0
    while at <= len(line):
        if opening := _OPENING.match(line, at):
            stop = _end(_QUOTED, line, opening.end())
            parts = [line[opening.end() : stop]]
            held = 0
            while lines and stop == len(line):
                if held > MOST_ROW_CHARS or not (lines.ahead or lines.refill()):
                    raise _Unclosed
                line = lines.ahead.pop()
                further.append(line)
                stop = _end(_QUOTED, line, 0)
                parts.append(line[:stop])
                held += stop + 1
            after = _end(_CLOSING, line, stop)
            if after > stop and line[after : after + 1] in ("", delimiter):
                cell, stop = "\n".join(parts).replace('""', '"'), after
            elif len(parts) > 1:
                raise _Unclosed
            else:
                cell, stop = _with_stray_quotes(line, at, delimiter)
        else:
            stop = _cell_end(line, at, delimiter)
            cell = line[at:stop]
        cells.append(cell)
        at = stop + 1
    return cells


def _with_stray_quotes(line: str, at: int, delimiter: str) -> tuple[str, int]:
    """A cell such as `"Hi, you" she said`, and its end: the first delimiter that no pair of quotes holds."""
    first = stop = _cell_end(line, at, delimiter)
    quotes = line.count('"', at, stop) - line.count('\\"', at, stop)
    while quotes % 2 and stop < len(line):
        before, stop = stop, _cell_end(line, stop + 1, delimiter)
        quotes += line.count('"', before, stop) - line.count('\\"', before, stop)
    if quotes % 2:
        return line[at:first], first
    escaped = _BACKSLASHED.fullmatch(line, at, stop)
    return escaped[1].replace('\\"', '"') if escaped else line[at:stop], stop


def _cell_end(line: str, at: int, delimiter: str) -> int:
    found = line.find(delimiter, at)
    return len(line) if found < 0 else found


def _end(pattern: re.Pattern[str], line: str, at: int) -> int:
    found = pattern.match(line, at)
    return found.end() if found else at
