"""Reads an answer's tables and lists as grids, so that a figure can be set beside the others of its column."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rlm.runs.checking.claims import Claim
from rlm.runs.checking.terms import terms

_MOST_ROWS = 200
_LEAST_RANKS = 3
_LEAD_CHARS = 4000
_ITEM = re.compile(r"\s*(?:[-*|]|\d+[.)] )")
_ORDINAL = re.compile(r"st|nd|rd|th|\. \w")
_ROW = re.compile(r" *+(?:(\|)(?![\s|:-]*+\Z)|([-*]) |\d++(\.) )")


class Cell(NamedTuple):
    claim: Claim
    row: frozenset[str]
    """The terms of the rest of its row."""


def columns(text: str, claims: Sequence[Claim]) -> dict[Claim, tuple[Cell, ...]]:
    """For each figure in a table or a list, those that have the same place in each row, itself among them."""
    found: dict[Claim, tuple[Cell, ...]] = {}
    for lines in _grids(text):
        within = [claim for claim in claims if lines[0].start() <= claim.start < lines[-1].end()]
        places: dict[tuple[int, str, int], list[Cell]] = {}
        for line in lines:
            earlier: Counter[tuple[int, str]] = Counter()
            for claim in (claim for claim in within if line.start() <= claim.start < line.end()):
                before, after = claim.beside(text)
                place = before.count("|"), "ordinal" if _ORDINAL.match(after) else claim.form
                earlier[place] += 1
                cell = Cell(claim, frozenset(terms(f"{before} {after}")))
                places.setdefault((*place, earlier[place]), []).append(cell)
        for column in map(tuple, places.values()):
            found |= {cell.claim: column for cell in column}
    return found


def out_of_turn(claim: Claim, text: str) -> str:
    """Objects to the one row that is misnumbered. It may tie with the row above."""
    if not re.fullmatch(r" *\| *", claim.beside(text)[0]):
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
