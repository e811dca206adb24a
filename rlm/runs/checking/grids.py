"""Reads an answer's tables and lists as grids, so that a figure can be set beside the others of its column."""

import itertools
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rlm.runs.checking.claims import Claim
from rlm.runs.checking.terms import terms

_MOST_ROWS = 200
_MOST_COLUMNS = 20
_MOST_CELLS = 1000
_LEAST_RANKS = 3
_LEAD_CHARS = 4000
_ITEM = re.compile(r"\s*(?:[-*|]|\d+[.)] )")
_ORDINAL = re.compile(r"st|nd|rd|th|\. \w")
_WORD_AFTER = re.compile(r"\** [^\W\d]+")
_RANKS = re.compile(r"(?i) *(?:#|rank|no\.?)? *")
_ROW = re.compile(r" *+(?:(\|)(?![\s|:-]*+\Z)|([-*]) |\d++(\.) )")


class Cell(NamedTuple):
    claim: Claim
    before: str
    after: str
    """A few words on each side."""
    row: frozenset[str]
    """The terms of the rest of its row."""


def columns(text: str, claims: Sequence[Claim]) -> dict[Claim, tuple[Cell, ...]]:
    """For each figure in a table or a list, those that have the same place in each row, itself among them."""
    found: dict[Claim, tuple[Cell, ...]] = {}
    starts = [claim.start for claim in claims]
    for lines in _grids(text):
        rows = [claims[bisect_left(starts, line.start()) : bisect_left(starts, line.end())] for line in lines]
        if sum(map(len, rows)) > _MOST_CELLS:
            continue
        places: dict[tuple[object, ...], list[Cell]] = {}
        for line, row in zip(lines, rows, strict=True):
            for place, cell in _cells(text, line[0], row) if len(row) <= _MOST_COLUMNS else ():
                places.setdefault(place, []).append(cell)
        for column in map(tuple, places.values()):
            found |= {cell.claim: column for cell in column}
    return found


def _cells(text: str, line: str, claims: Sequence[Claim]) -> Iterator[tuple[tuple[object, ...], Cell]]:
    """A list has no bars, so there the word after a figure says which column it is in."""
    in_row: Counter[str] = Counter(terms(line))
    earlier: Counter[object] = Counter()
    for claim in claims:
        before, after = claim.beside(text)
        word = terms(unit[0]) if "|" not in before and (unit := _WORD_AFTER.match(after)) else []
        place = before.count("|"), "ordinal" if _ORDINAL.match(after) else claim.form, *word
        earlier[place] += 1
        rest = frozenset(in_row - Counter(terms(claim.text)))
        yield (earlier[place], *place), Cell(claim, *claim.near(text), rest)


def out_of_turn(claim: Claim, text: str) -> str:
    """Objects to the one row that is misnumbered. It may tie with the row above."""
    if not re.fullmatch(r" *\| *", claim.beside(text)[0]) or not _RANKS.fullmatch(heading(claim, text)):
        return ""
    for lines in (lines for lines in _grids(text) if lines[0].start() <= claim.start < lines[-1].end()):
        ranks = [line[0].split("|")[1].strip() for line in lines]
        odd = [at for at, rank in enumerate(ranks) if rank != str(at + 1)]
        if len(ranks) > _LEAST_RANKS and len(odd) == 1 and claim.start in range(*lines[odd[0]].span()):
            return "" if odd[0] and claim.text == ranks[odd[0] - 1] else f"it numbers row {odd[0] + 1}"
    return ""


def heading(claim: Claim, text: str) -> str:
    """The heading of its column if it is in a table, or the line that leads to its list."""
    *earlier, before = text[max(0, claim.start - _LEAD_CHARS) : claim.start].split("\n")
    if not _ITEM.match(before):
        return ""
    if not before.lstrip().startswith("|"):
        return next((line for line in reversed(earlier) if line.strip() and not _ITEM.match(line)), "")
    table = text.rfind("\n", 0, max(text.rfind(rule, 0, claim.start) for rule in ("|--", "| --", "|:-", "| :-")))
    cells = text[text.rfind("\n", 0, max(0, table)) + 1 : max(0, table)].split("|")
    return "".join(cells[before.count("|") :][:1])


def _grids(text: str) -> Iterator[list[re.Match[str]]]:
    def kind(line: re.Match[str]) -> int | None:
        return row.lastindex if (row := _ROW.match(line[0])) else None

    for is_row, group in itertools.groupby(re.finditer(r"(?m)^.*", text), kind):
        if is_row and len(lines := list(group)) <= _MOST_ROWS:
            yield lines
