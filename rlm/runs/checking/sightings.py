"""Finds each number, date and time in what a model saw, with the row and the column that it stood in."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from rlm.runs.checking.numbers import Numbers
from rlm.runs.checking.terms import TOKEN, is_number, terms, terms_of

_MOST_CHARS = 200_000
_MOST_SIGHTINGS = 5000
_NEAR_CHARS = 40
_LISTING = 5
_LEADING = re.compile(r"\A\d{1,9}(?= (?!\| )(?! *[-\d. ]+\Z)|\Z)")
_MARGIN = re.compile(r"\A((?:\S{0,80}\d:? )) *+>? *+(\d{1,6}) \|(?= |\Z)")
_NUMBER_CELL = re.compile(r" *[-+]?[\d.,]+%? *")
# As Python prints them: the gap between two pairs or rows, and that between a counter's entries.
_BETWEEN_RECORDS = re.compile(r"(?<=[)\]}]),? (?=[(\[{])")
_BETWEEN_ENTRIES = re.compile(r"""(?<=[)\]}]),? (?=[(\[{])|(?<=\d), (?=['"][^'"]{1,200}['"]: )""")
_LABEL = re.compile(r"[^(\[{]{0,60}(?=[(\[{])")
_KEY = re.compile(r"""['"]([^'"]+)['"]: ?\Z""")
_ENDS_A_VALUE = re.compile(r"%?(?:\Z|[,)\]}]| +[\d(\[{]| (?:row|hit)s?\])")
_BEFORE_A_LINE = re.compile(r"(?:\.[A-Za-z]\w*(?::(?:\d+:)?|\((?:\d+,)?)|\bline['\"]?[:=]? ?)\Z")
_ENDS_A_NAME = re.compile(r"[^\W\d][-_#@\[/]?\Z|\d[-/_]\Z")


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    text: str
    term: str
    """Empty for a date or a time."""
    shown: str
    """With the text on each side of it."""
    beside: frozenset[str]
    """The terms right next to it, and those of its column's name."""
    record: frozenset[str]
    """The terms of its row, its pair or its line."""
    block: int
    """The same within one table, or one run of lines."""
    column: tuple[int, ...]
    stands_alone: bool
    """Whether it is a whole cell or value, and not a part of some text."""
    unlabelled: bool
    in_a_name: bool
    of_a_line: bool

    def supports(self, figure: str, before: str, after: str) -> bool:
        return bool(self.term) and _supports(self.text, figure, before, after)


@lru_cache(maxsize=2**15)
def _supports(seen: str, figure: str, before: str, after: str) -> bool:
    return _numbers(seen).support(figure, before, after)


@lru_cache(maxsize=2**15)
def _numbers(text: str) -> Numbers:
    return Numbers([text])


class Sightings:
    def __init__(self, shown: str) -> None:
        """It finds none in very long output: weighing them all is slow, and a part would mislead."""
        found = list(_sightings(shown)) if len(shown) <= _MOST_CHARS else []
        self.all = found if len(found) <= _MOST_SIGHTINGS else []
        self.columns: dict[tuple[int, ...], list[Sighting]] = {}
        self.blocks: dict[int, set[str]] = {}
        for each in self.all:
            self.columns.setdefault(each.column, []).append(each)
            self.blocks.setdefault(each.block, set()).add(each.term)
        self._counts = Counter(term for record in {each.record for each in self.all} for term in record)

    def weight(self, shared: Iterable[str]) -> float:
        """How much these terms tell one record from the others. One that is in a single record is worth 1."""
        return sum(
            (min(1, (len(term) + 1) / 4) if is_number(term) else 1) / (1 + math.log(self._counts[term] or 1))
            for term in sorted(shared)
        )


def _sightings(shown: str) -> Iterator[Sighting]:
    for block, ((separator, _), group) in enumerate(itertools.groupby(_numbered_alike(shown), shape)):
        lines = list(group)
        if separator:
            first = lines[0].split(separator)
            header = [""] * len(first) if any(map(_NUMBER_CELL.fullmatch, first)) else first
            for line in lines:
                yield from _in_row(line, separator, header, block)
        else:
            for number, line in enumerate(lines):
                yield from _in_line(line, block, number)


def _numbered_alike(shown: str) -> list[str]:
    """Its lines. The numbers of a listing, and those in a compiler's margin, are put as `show()` puts them."""
    lines = [_MARGIN.sub(r"\1 line \2: ", line) for line in shown.split("\n")]
    numbers = [int(found[0]) if (found := _LEADING.match(line)) else -2 for line in lines]
    for at, number in enumerate(numbers):
        if at >= _LISTING and numbers[at - _LISTING : at] == list(range(number - _LISTING, number)):
            lines[at - _LISTING : at + 1] = (_LEADING.sub(r"\g<0>:", line) for line in lines[at - _LISTING : at + 1])
    return lines


def shape(line: str) -> tuple[str, int]:
    """The separator of a table's cells, and how often the line has it. A blank line ends a run of other lines."""
    separator = " | " if " | " in line else "," if line.count(",") > 1 and ", " not in line else ""
    return separator, line.count(separator) if separator else bool(line.strip())


def _in_row(line: str, separator: str, header: list[str], block: int) -> Iterator[Sighting]:
    cells = line.split(separator)
    record = frozenset(term for cell in cells for term in terms(cell))
    for at, (name, cell) in enumerate(zip(header, cells, strict=True)):
        yield from _in_piece(cell, line, record, name, (block, at))


def _in_line(line: str, block: int, number: int) -> Iterator[Sighting]:
    pieces = (_BETWEEN_RECORDS if line.count("{") > 1 else _BETWEEN_ENTRIES).split(line)
    label = terms(found[0]) if (found := _LABEL.match(line)) else []
    if found and len(pieces) > 1:
        yield from _in_piece(found[0], line, frozenset(label), "", (block, 0))
        pieces[0] = pieces[0][found.end() :]
    for piece in pieces:
        column = (block, -1 - number) if len(pieces) > 1 else (block, 0)
        yield from _in_piece(piece, piece, frozenset([*label, *terms(piece)]), "", column)


def _in_piece(piece: str, whole: str, record: frozenset[str], name: str, column: tuple[int, int]) -> Iterator[Sighting]:
    """A piece is a cell of the `whole` row, or a record by itself."""
    tokens = [(token, found) for token in TOKEN.finditer(piece) if (found := terms_of(token))]
    figures = [at for at, (token, _) in enumerate(tokens) if not token["word"]]
    worded = not all(is_number(term) or term in ("row", "hit") for term in record)
    for nth, at in enumerate(reversed(figures)):
        token, own = tokens[at]
        before, after = piece[max(0, token.start() - _NEAR_CHARS) : token.start()], piece[token.end() :][:_NEAR_CHARS]
        named = terms(key[1] if (key := _KEY.search(before)) else name)
        near = [term for _, found in (*tokens[max(0, at - 2) : at], *tokens[at + 1 : at + 2]) for term in found]
        begins_a_value = before[-1:] in ("", *" ([=") and not before.count("'") % 2
        yield Sighting(
            text=token[0] + ("%" if after.startswith("%") else ""),
            term=own[0] if token["number"] else "",
            shown=whole if len(whole) <= 3 * _NEAR_CHARS else f"...{before}{token[0]}{after}...",
            beside=frozenset([*named, *near]),
            record=record,
            block=column[0],
            column=(*column, nth),
            stands_alone=begins_a_value and (before.endswith("=") or bool(_ENDS_A_VALUE.match(after))),
            unlabelled=not (worded or named),
            in_a_name=bool(_ENDS_A_NAME.search(before)) or after[:1].isalpha(),
            of_a_line=bool(_BEFORE_A_LINE.search(before)) or (not before and after[:1] == ":") or "lin" in named,
        )
