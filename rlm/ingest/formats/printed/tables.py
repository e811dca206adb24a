"""Finds the tables on a page by where their text stands, and writes each row as one line."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from statistics import median

from rlm.ingest.formats.grids import is_label, row_line
from rlm.ingest.formats.printed.paragraphs import SPLIT
from rlm.ingest.formats.printed.phrases import Phrase, Rules, Word, find_lines, runs_leftwards

Line = list[Phrase]
Cells = dict[int, list[Phrase]]
"""The phrases of a line or a row, by column."""

_MARKER = re.compile(r"[^\w\s]|o|\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]+)[.)]|\d+(?:\.\d+)+\.?|\[\w+\]")
_FIGURE = re.compile(r"[^\w\s]{0,2} ?\d(?:[\d.,/: -]*\d)? ?[^\w\s/,-]?")
_CURRENCIES = ("$", "€", "£", "¥")
_HEADER_LINES = 3


@dataclass(slots=True)
class _Column:
    left: float
    right: float
    lines: set[int] = field(default_factory=set)


class Tables:
    """Finds the tables on a document's pages.

    Remembers the last tables' columns, for a table's next part may have no header and leave a column empty.
    """

    def __init__(self) -> None:
        self._recent: deque[list[_Column]] = deque(maxlen=4)

    def find(self, phrases: list[Phrase], upright: Rules, level: Rules) -> Iterator[tuple[list[Phrase], str]]:
        """Each table's phrases and its text."""
        parts = (part for stretch in _stretches(find_lines(phrases), upright) for part in _parts(stretch))
        for lines, columns in parts:
            columns = _mended(columns, lines, upright)
            # One line of two phrases is a page's heading, more often than a row.
            recent = self._recent if len(columns) > 2 or sum(map(_has_cells, lines)) > 1 else ()
            if earlier := next((each for each in recent if _fit_within(columns, each)), None):
                self._recent.remove(earlier)
                columns = earlier
            if len(columns) > 2:
                # Even one line, since a header may be the last on its page.
                self._recent.appendleft(columns)
            if not earlier and not _is_table(lines, columns, upright):
                continue
            edges = [column.left for column in columns], [column.right for column in columns]
            cells = [_cells(line, *edges) for line in lines]
            _spread_across(cells, columns, upright)
            merged = _take_merged_down(cells, columns, upright, level)
            rows = _rows(list(filter(None, cells)), level)
            for column, bottom, top, cell in merged:
                for row in [row for row in rows if bottom < next(iter(row.values()))[0].y < top]:
                    row[column] = cell
            # A last line with one phrase is the table's only if it ends a cell.
            while (
                len(rows) > 1
                and sum(map(len, rows[-1].values())) == 1
                and (0 in rows[-1] or rows[-1].keys() - rows[0].keys())
            ):
                rows.pop()
            texts = [[_cell_text(row.get(at, [])) for at in range(len(columns))] for row in rows]
            if runs_leftwards("".join(texts[0])):
                texts = [row[::-1] for row in texts]
            taken = [phrase for row in rows for cell in row.values() for phrase in cell]
            yield taken, "\n".join(map(row_line, texts))


def _has_cells(line: Line) -> bool:
    """Whether a line has several cells. A clause after its number has none."""
    if len(line) != 2:
        return len(line) > 2
    label, text = line[0].text, line[1].text
    return not (
        (_MARKER.fullmatch(label) and not _FIGURE.fullmatch(text)) or (label.isdecimal() and text.count(" ") > 5)
    )


def _is_boxed(line: Line, upright: Rules) -> bool:
    y = line[0].y
    return bool(upright.between(-inf, line[0].left + 1, y, y + 1) and upright.between(line[0].right - 1, inf, y, y + 1))


def _stretches(lines: list[Line], upright: Rules) -> Iterator[list[Line]]:
    """Runs of lines that have several cells, with the narrow lines among and after them."""
    run: list[Line] = []
    fullest: Line = []
    unused = 0
    for at, line in enumerate(lines):
        several, first = _has_cells(line), line[0]
        if run:
            drop = (run[-1][0].y - first.y) / first.size
            if several:
                goes_on = drop < 5
            else:
                met = sum(cell.left < line[-1].right and first.left < cell.right for cell in fullest)
                within = fullest[0].left - 4 * first.size < first.left < fullest[-1].right
                goes_on = met <= 1 and drop < 3.5 and within and line[-1].right < fullest[-1].right + 12 * first.size
            if not goes_on or (drop > 1.5 and _is_boxed(fullest, upright) and not _is_boxed(line, upright)):
                yield run
                run, fullest, unused = [], [], at
        if several and not run and at > unused and len(before := lines[at - 1]) == 1:
            # The upper half of a cell that is centred on its row, or a name over several columns.
            drop = (before[0].y - first.y) / first.size
            over = drop < 2.5 and before[0].left > first.right and before[0].size < 1.3 * first.size
            if drop < 0.8 or (over and _is_boxed(before, upright)):
                run.append(before)
        if several or run:
            run.append(line)
            fullest = line if len(line) > len(fullest) else fullest
    if run:
        yield run


def _parts(lines: list[Line]) -> Iterator[tuple[list[Line], list[_Column]]]:
    """Splits lines into tables, each with its columns.

    One table may follow another with other columns. They part at the widest space.
    """
    columns = _columns(lines)
    placed = Counter(number for column in columns for number in column.lines)
    misfits = sum(
        placed[number] < len(line) for number, line in enumerate(lines) if number >= _HEADER_LINES and len(line) > 1
    )
    drops = [above[0].y - below[0].y for above, below in pairwise(lines)]
    if misfits < 2 or max(drops) < 1.3 * median(drops):
        yield lines, columns
    else:
        at = drops.index(max(drops)) + 1
        yield from _parts(lines[:at])
        yield from _parts(lines[at:])


def _columns(lines: list[Line]) -> list[_Column]:
    """Finds the columns that the lines' phrases fall into.

    The fullest lines go first, so that a phrase which spans columns is known for what it is.
    """
    columns: list[_Column] = []
    lefts: list[float] = []
    rights: list[float] = []
    for number in sorted(range(len(lines)), key=lambda number: (-len(lines[number]), -number)):
        for phrase in lines[number]:
            first, end = bisect_right(rights, phrase.left), bisect_left(lefts, phrase.right)
            if first == end and len(lines[number]) > 1:
                columns.insert(first, _Column(phrase.left, phrase.right, {number}))
                lefts.insert(first, phrase.left)
                rights.insert(first, phrase.right)
            elif first + 1 == end:
                column = columns[first]
                column.lines.add(number)
                if phrase.left < column.left:
                    column.left = lefts[first] = phrase.left
                if phrase.right > column.right:
                    column.right = rights[first] = phrase.right
    return columns


def _mended(columns: list[_Column], lines: list[Line], upright: Rules) -> list[_Column]:
    """Joins neighbours that are one column: a header that does not stand over its values, or a sign and its amounts."""

    def distance(pair: int) -> float | None:
        one, other = columns[pair], columns[pair + 1]
        middle = lines[max(one.lines)][0].y
        if upright.between(one.right - 1, other.left + 1, middle, middle + 1):
            return None
        if one.lines & other.lines:
            signs = (each.text for at in one.lines for each in lines[at] if one.left <= each.left <= one.right)
            return 0 if all(sign in _CURRENCIES for sign in signs) else None
        tops = sorted((one, other), key=lambda column: min(column.lines))
        headless = max(tops[0].lines) < min(_HEADER_LINES, *tops[1].lines)
        ruled = 2 * len(upright.between(columns[0].right, columns[-1].left + 1, middle, middle + 1)) >= len(columns)
        return other.left - one.right if headless or ruled else None

    while pairs := [(found, at) for at in range(len(columns) - 1) if (found := distance(at)) is not None]:
        at = min(pairs)[1]
        one, other = columns[at : at + 2]
        columns[at : at + 2] = [_Column(one.left, other.right, one.lines | other.lines)]
    return columns


def _fit_within(columns: list[_Column], earlier: list[_Column]) -> bool:
    """Whether these are some of an earlier table's columns, with the others empty."""
    if not max(2, len(earlier) / 2) <= len(columns) < len(earlier):
        return False
    # Lines of prose with a wide space in them would otherwise fit by chance.
    ends = [(old.left, old.right, old.left + old.right) for old in earlier]
    for new in columns:
        if not any(
            abs(a - b) < 2
            for old in ends
            for a, b in zip(old, (new.left, new.right, new.left + new.right), strict=True)
        ):
            return False
    met = [[at for at, old in enumerate(earlier) if old.left < new.right and new.left < old.right] for new in columns]
    return all(len(each) == 1 for each in met) and len({each[0] for each in met}) == len(met)


def _is_table(lines: list[Line], columns: list[_Column], upright: Rules) -> bool:
    """Whether these lines and columns make a table.

    The wide spaces of justified prose do not fall one below another.
    """
    several = [at for at, line in enumerate(lines) if _has_cells(line)]
    fitting = [
        at for at in several if sum(at in column.lines for column in columns) >= max(2, len(lines[at]) / 2 + 0.5)
    ]
    if len(columns) < 2 or not fitting:
        return False
    size, y = lines[fitting[0]][0].size, lines[fitting[0]][0].y
    ruled = upright.between(columns[0].right - 1, columns[-1].left + 1, y, y + 1)
    if len(fitting) < max(2, len(several) / 2) and not (ruled and len(several) == 1 < len(lines)):
        return False
    prose = sum(len(line) == 1 and line[0].left < columns[0].right for line in lines[: several[-1]])
    if prose > 2 * len(several):
        return False
    gutter = max(other.left - one.right for one, other in pairwise(columns))
    return bool(ruled) or gutter > 1.5 * size or (len(fitting) > 2 and gutter > 0.5 * size)


def _cells(line: Line, lefts: list[float], rights: list[float]) -> Cells:
    def nearest(left: float, right: float) -> int:
        at = bisect_right(rights, left)
        return at - 1 if at == len(lefts) or (at and left - rights[at - 1] < lefts[at] - right) else at

    cells: Cells = {}
    for phrase in line:
        at = bisect_right(rights, phrase.left)
        if at + 1 < len(lefts) and lefts[at + 1] < phrase.right and 2 * len(line) >= len(lefts):
            # Full cells come as near to each other as words do.
            parts: dict[int, list[Word]] = {}
            for word in phrase.words:
                parts.setdefault(nearest(word.left, word.right), []).append(word)
            if not any(
                other.left < rights[column] and column in parts
                for other in line
                if other is not phrase
                for column in [nearest(other.left, other.right)]
            ):
                for column, words in parts.items():
                    cells.setdefault(column, []).append(Phrase.of(words, phrase.order))
                continue
        inside = at < len(lefts) and lefts[at] < phrase.right
        cells.setdefault(at if inside else nearest(phrase.left, phrase.right), []).append(phrase)
    return cells


def _rows(lines: list[Cells], level: Rules) -> list[Cells]:
    """Puts together the lines of each row whose cells wrap."""
    heads = [next(iter(line.values()))[0] for line in lines]
    orders = [[phrase.order for cell in line.values() for phrase in cell] for line in lines]
    ruled = [
        bool(level.between(below.y + 0.6 * below.size, above.y, below.left, below.right))
        for above, below in pairwise(heads)
    ]
    pitches = sorted(above.y - below.y for above, below in pairwise(heads))
    pitch = pitches[3 * len(pitches) // 4] if pitches else 0
    # A row is drawn cell by cell, so its lines are those whose phrases are drawn among each other.
    groups: list[list[Cells]] = [[lines[0]]]
    reach = max(orders[0])
    for at in range(1, len(lines)):
        line, above, head = lines[at], lines[at - 1], heads[at]
        drop = (heads[at - 1].y - head.y) / head.size
        wraps = 0 not in line and not any(_FIGURE.fullmatch(cell[0].text) for cell in line.values())
        if wraps:
            only_rules_part_rows = sum(ruled) > max(2, len(ruled) / 5)
            wraps = only_rules_part_rows or all(
                cell[0].text[0].islower() or (column in above and cell[0].order == above[column][-1].order + 1)
                for column, cell in line.items()
            )
        if not wraps and heads[at - 1].y - head.y < 0.88 * pitch:
            wraps = len(line) < max(map(len, groups[-1])) and any(cell[0].text[0].islower() for cell in line.values())
        if not ruled[at - 1] and drop < 1.7 and (min(orders[at]) < reach or drop < 0.8 or wraps):
            groups[-1].append(line)
        else:
            groups.append([line])
            reach = 0
        reach = max(reach, *orders[at])
    return [row for group in groups for row in (group if len(group) == 1 else _merged(group))]


def _merged(group: list[Cells]) -> list[Cells]:
    """One row, unless these lines are rows of their own that were drawn column by column."""
    row: Cells = {}
    for line in group:
        for column, cell in line.items():
            row.setdefault(column, []).extend(cell)
    figures = max(
        sum(bool(_FIGURE.fullmatch(line[column][0].text)) for line in group if column in line) for column in row
    )
    going_on = any(cell[0].text[0].islower() and " " in cell[0].text for line in group[1:] for cell in line.values())
    full = sum(2 * len(line) > len(row) and min(row) in line and len(line) > 1 for line in group)
    entries = sum(0 in line and any(_FIGURE.fullmatch(line[at][0].text) for at in line if at) for line in group)
    return group if figures > 1 or entries > 1 or (full > 2 and not going_on) else [row]


def _cell_text(phrases: list[Phrase]) -> str:
    text = phrases[0].text if len(phrases) == 1 else " ".join([phrase.text for phrase in phrases])
    return text.replace(f"{SPLIT} ", "-").replace(SPLIT, "-")


def _spread_across(lines: list[Cells], columns: list[_Column], upright: Rules) -> None:
    """Repeats a name that stands over several columns in each of them, as far as its rules or else its text reach."""
    for number, line in enumerate(lines[: _HEADER_LINES - 1]):
        below = {at for each in lines[number + 1 : number + 3] for at, cell in each.items() if is_label(cell[0].text)}
        for phrase in [cell[0] for cell in line.values() if len(cell) == 1 and is_label(cell[0].text)]:
            left, right = phrase.left, phrase.right
            before = upright.between(-inf, left + 1, phrase.y, phrase.y + 1)
            after = upright.between(right - 1, inf, phrase.y, phrase.y + 1)
            if before and after:
                left, right = before[-1][0] + 1, after[0][0] - 1
            for at in below:
                if columns[at].left < right and left < columns[at].right:
                    line.setdefault(at, [phrase])


def _take_merged_down(
    lines: list[Cells], columns: list[_Column], upright: Rules, level: Rules
) -> list[tuple[int, float, float, list[Phrase]]]:
    """Takes out the cells whose rules enclose several of their neighbours' rows: column, bottom, top and phrases."""
    merged = []
    for at, column in enumerate(columns if level.lines and upright.lines else ()):
        if all(at in line for line in lines):
            continue
        beside = columns[at + 1 if at + 1 < len(columns) else at - 1]
        own, others = (
            [y for y, _, _ in level.between(-inf, inf, middle, middle)]
            for middle in ((each.left + each.right) / 2 for each in (column, beside))
        )
        for bottom, top in pairwise(own):
            if not any(bottom + 3 < y < top - 3 for y in others):
                continue
            within = [line for line in lines if at in line and bottom < line[at][0].y < top]
            cell = [phrase for line in within for phrase in line[at]]
            if cell and cell[-1].order - cell[0].order < len(cell) <= 3 and _is_boxed(cell[:1], upright):
                merged.append((at, bottom, top, cell))
                for line in within:
                    del line[at]
    # A cell with no row beside it stays where it was.
    for entry in list(merged):
        at, bottom, top, cell = entry
        if not any(bottom < phrases[0].y < top for line in lines for phrases in line.values()):
            merged.remove(entry)
            lines.insert(sum(1 for line in lines if not line or next(iter(line.values()))[0].y > top), {at: cell})
    return merged
