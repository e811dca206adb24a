"""Works out from a table's first records what divides its cells and which record is its header."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from rlm.errors import UsageError
from rlm.ingest.tables.options import GUESSED, TableOptions
from rlm.ingest.tables.records import UNDELIMITED, Record, read_records
from rlm.store.text import StoredText

# Of two that fit equally, the one that is rarer within text comes first.
_DELIMITERS = "\t;,|"
_SAMPLE_RECORDS = 100
_SAMPLE_CHARS = 256 * 1024
_MOST_NOTES = 30
_MOST_HEADER_ROWS = 4

_DECLARED = re.compile(r'"?sep=([^\w\n"])"?[,;\t ]*\n', re.IGNORECASE)
_COMMENT = re.compile(r"#[#\s]|//|```|#\w+:")
_VALUE = re.compile(r"[-+(−$€£]{0,2}\.?\d[\d.,:/ \xa0TZ+-]*(?:[eE][-+]?\d+)?[%)€]?|N/?A|n/a|NaN|null|NULL|-")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}")
_PLAIN_NAME = re.compile(r"[\w #%./$?-]{1,40}(?:\([^()]*\))?")
_RULE = re.compile(r"[-:+ ]*---[-:+ ]*")

Cells = Sequence[str]


class _Seen(NamedTuple):
    start: int
    end: int
    line: int
    cells: list[str]
    after_gap: bool


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header: list[str]
    """Its cells are all empty if the table has none."""
    start: int
    """Where the rows begin."""
    sample: list[list[str]]
    """The first rows."""
    notes: int = 0
    """How many records stand above the header, comments aside."""
    lines: Sequence[int] = ()
    """Where each of the first rows begins."""
    groups: Cells = ()
    """The row just above the header, if that seems to name groups of columns."""

    @property
    def padded(self) -> bool:
        """Whether spaces follow the delimiters, and so are no part of the cells."""
        return _is_spaced(self.header if any(self.header) or not self.sample else self.sample[0])

    @property
    def agreement(self) -> float:
        """The share of rows that are as wide as the header."""
        same = sum(_span(self.header) <= len(row) and _span(row) <= len(self.header) for row in self.sample)
        return same / len(self.sample) if self.sample else 1

    @property
    def unmistakable(self) -> bool:
        """Whether this is a table even if its name does not say so."""
        named = [(at, name.strip()) for at, name in enumerate(self.header) if name.strip()]
        return (
            len(named) > 1
            and len(self.sample) > 1
            and self.notes <= 5
            and self.agreement >= 0.9
            and all(_PLAIN_NAME.fullmatch(name) and len(name.split()) <= 4 for _, name in named)
            and _is_names(self.header)
            and (not self.padded or heads_values(self.header, self.sample))
            # The first line of a log shares its level or its host with the next ones.
            and not any(name in column_of(self.sample[:2], at) for at, name in named)
        )


def find_layout(text: StoredText) -> Layout:
    head, end, options = text.read(0, _SAMPLE_CHARS), text.document.chars, TableOptions.of(text.document)

    def divided(mark: str, options: TableOptions, start: int = 0) -> Layout:
        return layout_of(read_records(text, start, end, mark), mark, end, options)

    declared = _DECLARED.match(head)
    if mark := options.delimiter or (declared and declared[1]):
        return divided(mark, options, declared.end() if declared else 0)
    tried = [divided(mark, options) for mark in _DELIMITERS if mark in head]
    if options.no_header:
        # With no header to go by, a mark is the delimiter only if nearly every row has as many.
        tried = [each for each in tried if _mostly([len(row) == len(each.sample[0]) > 1 for row in each.sample], 0.8)]
    if fitting := [layout for layout in tried if _divides(layout)]:
        return max(fitting, key=_merit)
    return divided(UNDELIMITED, options)


def _divides(layout: Layout) -> bool:
    """Whether the delimiter really divides cells.

    A comma in the first line alone, with a space after it, is punctuation.
    """
    alone = layout.sample and all(len(row) == 1 for row in layout.sample)
    return len(layout.header) > 1 and not (alone and layout.padded)


def _merit(layout: Layout) -> tuple[bool, int, float, int]:
    sound = bool(layout.sample) and layout.agreement >= 0.5 and len(layout.sample[0]) > 1
    return sound, -layout.notes if sound else 0, layout.agreement if layout.sample else 0, len(layout.header)


def layout_of(records: Iterable[Record], delimiter: str, end: int, options: TableOptions = GUESSED) -> Layout:
    seen, broken_at = _sample(records)
    if not seen:
        return Layout(delimiter, [], end if broken_at is None else broken_at, [])
    rows, lines = [record.cells for record in seen], [record.line for record in seen]
    if options.no_header:
        return Layout(delimiter, [""] * max(map(len, rows)), seen[0].start, rows, 0, lines)
    at = next((at for at in reversed(range(1, min(len(seen), _MOST_NOTES + 1))) if _is_header(seen, rows, at)), 0)
    if _is_data(rows[at], rows[at + 1 :]):
        return Layout(delimiter, [""] * len(rows[at]), seen[at].start, rows[at:], at, lines[at:])
    first, last = (at, at) if options.first_edition else _header_rows(seen, rows, at)
    header = _joined(rows[first : last + 1]) if last > first else rows[at]
    if delimiter == "|" and last + 1 < len(rows) and _RULE.fullmatch("".join(rows[last + 1])):
        last += 1
    elif not options.first_edition and at + 2 < len(rows) and rows[at + 2][0].startswith('{"ImportId":'):
        # Qualtrics puts each question's wording and its id below its name.
        header, last = rows[at], at + 2
    layout = Layout(delimiter, header, seen[last].end + 1, rows[last + 1 :], first, lines[last + 1 :])
    above = rows[first - 1] if first and not seen[first].after_gap else []
    return replace(layout, groups=above) if _filled(above) > 1 and not above[0].strip() else layout


def _header_rows(seen: Sequence[_Seen], rows: Sequence[Cells], at: int) -> tuple[int, int]:
    """The first and the last row of the header.

    A row is joined to the one that was found only where that alone names no column well.
    """
    first = last = at
    while last - first + 1 < _MOST_HEADER_ROWS and not _names_each(_joined(rows[first : last + 1]), rows[last + 1 :]):
        if first and not seen[first].after_gap and _names_groups(rows[first - 1], rows[first]):
            first -= 1
        elif (
            last + 2 < len(rows)
            and not seen[last + 1].after_gap
            and _names_groups(rows[last], rows[last + 1])
            and _are_subheadings(rows[last], rows[last + 1], rows[last + 2 :])
        ):
            last += 1
        else:
            break
    return first, last


def _names_each(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether each column that is used has a name of its own. A data frame's index has none."""
    names = [name.strip() for name in header if name.strip()]
    unnamed = (at for at in range(1, max(map(len, below), default=0)) if at >= len(header) or not header[at].strip())
    return len(set(names)) == len(names) and not any(column_of(below, at) for at in unnamed)


def _names_groups(upper: Cells, lower: Cells) -> bool:
    """Whether a name stands over several columns, repeated or with empty cells after it. A title does not."""
    if not _are_names_or_periods(upper):
        return False
    spread = _spread(upper, len(lower))
    spans = any(one and one == other for one, other in pairwise(spread))
    return spans and not upper[0].rstrip().endswith(":") and len(set(spread)) > 1


def _are_subheadings(upper: Cells, row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row continues the header above it.

    A wrong yes loses a row, so it must stand over numbers, repeat its names, or leave those above as they are.
    """
    if not _are_names_or_periods(row):
        return False
    names = [name for name in row if name.strip()]
    repeats = len(set(names)) < len(names) and all(name not in column_of(below, at) for at, name in enumerate(row))
    merged_down = row[0].strip() in ("", upper[0].strip()) and all(each[0].strip() for each in below)
    return repeats or merged_down or heads_values(row, below)


def _spread(upper: Cells, width: int) -> list[str]:
    """Each column's group. A sheet repeats a merged name, while CSV leaves the cells after it empty."""
    cells = [cell.strip() for cell in upper] + [""] * (width - len(upper))
    if any(one and one == other for one, other in pairwise(cells)):
        return cells
    for at in range(1, len(cells)):
        cells[at] = cells[at] or cells[at - 1]
    return cells


def _joined(rows: Sequence[Cells]) -> list[str]:
    """Joins header rows into one name for each column, such as Budget Q1."""
    width = max(map(len, rows))
    lowest = [cell.strip() for cell in rows[-1]] + [""] * (width - len(rows[-1]))
    used = [any(at < len(row) and row[at].strip() for row in rows) for at in range(width)]
    levels = zip(*(_spread(row, width) for row in rows[:-1]), lowest, strict=True)
    return [" ".join(dict.fromkeys(filter(None, names))) if used[at] else "" for at, names in enumerate(levels)]


def _sample(records: Iterable[Record]) -> tuple[list[_Seen], int | None]:
    """The first records that are neither blank nor opening comments, and where to read on to meet any damage."""
    seen: list[_Seen] = []
    gap, reached = False, 0
    # A quote that is broken under one delimiter may be sound under another. Reading the rows reports it.
    with suppress(UsageError):
        for start, end, line, cells in records:
            reached = end + 1
            if not _filled(cells) or (not seen and _is_comment(cells)):
                gap = True
                continue
            seen.append(_Seen(start, end, line, cells, gap))
            gap = False
            if len(seen) >= _SAMPLE_RECORDS or (len(seen) > 5 and end - seen[0].start > _SAMPLE_CHARS):
                break
        return seen, None
    return seen, reached


def _is_header(seen: Sequence[_Seen], rows: Sequence[Cells], at: int) -> bool:
    """Whether all that is above this record is notes. A wrong yes loses rows, so it takes evidence."""
    header, below = rows[at], rows[at + 1 :]
    if not _is_names(header) or _RULE.fullmatch("".join(header)):
        return False
    if _filled(header) == 1:
        # With one column, all that tells a title is its length and the one gap below it.
        lone_gap = seen[at].after_gap and not any(record.after_gap for record in seen[at + 1 :])
        if not (lone_gap and below and at <= 5 and all(_filled(row) == 1 for row in rows)):
            return False
        return _words(header) <= 3 and _words(header) < min(map(_words, rows[:at]))
    set_apart = seen[at].after_gap and not (below and seen[at + 1].after_gap)
    if not all(_is_note(row, header, below, set_apart) for row in rows[:at]):
        return False
    if heads_values(header, below):
        return _mostly([len(row) > 1 for row in below], 0.7)
    # Otherwise it may be one column of text with commas in it.
    if _is_spaced(header) and len(rows[0]) == 1:
        return False
    if not below:
        return len(header) > 2 or len(rows[0]) > 1
    return _mostly([len(row) > 1 for row in below], 0.8) and _mostly([len(row) == len(header) for row in below], 0.5)


def _is_note(row: Cells, header: Cells, below: Sequence[Cells], set_apart: bool) -> bool:
    filled, wanted = _filled(row), _filled(header)
    if _is_comment(row):
        return True
    if filled < wanted:
        if filled == wanted - 1 and _span(row) == _span(header) and header[0].strip() and not row[0].strip():
            # A data frame is saved with no name over its index.
            return False
        narrower = _span(row) < _span(header) and (set_apart or filled * 2 <= wanted)
        return filled == 1 or narrower or heads_values(header, below)
    if _is_spaced(row) and not _is_spaced(header):
        return set_apart or len(row) > len(header) or heads_values(header, below)
    if row[0].rstrip().endswith(":") and not header[0].rstrip().endswith(":"):
        return filled == 2 and (set_apart or heads_values(header, below))
    return filled == 2 and set_apart and any(map(is_value, row)) and heads_values(header, below)


def _is_data(first: Cells, below: Sequence[Cells]) -> bool:
    """Whether the first record has its numbers and dates just where the others do."""
    if _is_names(first) or (len(first) > 1 and list(first) == [str(number) for number in range(len(first))]):
        return False
    columns = [(cell, column_of(below, at)) for at, cell in enumerate(first) if cell.strip()]
    return all(is_value(cell) == holds_values(column) for cell, column in columns if column)


def _is_names(row: Cells) -> bool:
    """Whether a row's cells could all be column names. Years and dates may be names, after the first."""
    first, *rest = (cell.strip() for cell in row if cell.strip())
    return not is_value(first) and all(_PERIOD.fullmatch(cell) or not is_value(cell) for cell in rest)


def _are_names_or_periods(row: Cells) -> bool:
    return all(_PERIOD.fullmatch(cell.strip()) or not is_value(cell) for cell in row)


def heads_values(header: Cells, below: Sequence[Cells]) -> bool:
    """Whether a word stands over a column of numbers or dates."""
    words = (at for at, cell in enumerate(header) if cell.strip() and not is_value(cell))
    return any(holds_values(column_of(below, at)) for at in words)


def _is_comment(row: Cells) -> bool:
    """Whether a row is a comment. A header may begin with "# of items"."""
    return bool(_COMMENT.match(row[0])) and (_filled(row) == 1 or ":" in row[0] or _is_spaced(row))


def _is_spaced(row: Cells) -> bool:
    later = [cell for cell in row[1:] if cell]
    return bool(later) and all(cell.startswith(" ") for cell in later)


def is_value(cell: str) -> bool:
    return len(cell) < 60 and bool(_VALUE.fullmatch(cell.strip()))


def holds_values(column: Cells) -> bool:
    return _mostly([is_value(cell) for cell in column], 0.8)


def column_of(rows: Sequence[Cells], at: int) -> list[str]:
    return [cell for row in rows if at < len(row) and (cell := row[at].strip())]


def _mostly(facts: Sequence[bool], share: float) -> bool:
    return bool(facts) and sum(facts) >= share * len(facts)


def _filled(row: Cells) -> int:
    return sum(1 for cell in row if cell.strip())


def _span(row: Cells) -> int:
    return next((at + 1 for at in reversed(range(len(row))) if row[at].strip()), 0)


def _words(row: Cells) -> int:
    return len(" ".join(row).split())
