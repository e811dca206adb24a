"""Finds the output that a column of an answer's table was copied from, so that a cell which departs from it shows."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property

from rlm.runs.checking.claims import Claim
from rlm.runs.checking.numbers import FIGURE, Numbers

_MOST_ROWS = 200
_LEAST_PEERS = 2
_MOST_OF_THEM = 0.75
_TOKEN = re.compile(r"[^\W\d_]{3,}|\d+(?:[.:]\d+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ROW = re.compile(r" *+\|(?![\s|:-]*+\Z)")


class Columns:
    def __init__(self, tables: Sequence[Sequence[str]]) -> None:
        """Takes the rows of each table that the model saw."""
        self._tables = tables
        self._layout = cache(_layout)
        self._departures = cache(self._departures_in)

    def source(self, claim: Claim, text: str) -> str:
        """The row of output that the figure's column follows, if the figure is not in it."""
        before, after = claim.beside(text)
        rows, at = self._layout(text).get(claim.start - len(before), ((), 0))
        if not rows or _figure(before.rpartition("|")[2] + claim.text + after.partition("|")[0]) != claim.text:
            return ""
        return self._departures(rows, before.count("|")).get(at, "")

    def _departures_in(self, rows: tuple[str, ...], column: int) -> dict[int, str]:
        cells = [row.split("|") for row in rows]
        figures = [_figure("".join(row[column : column + 1])) for row in cells]
        others = [_tokens(" ".join(row[:column] + row[column + 1 :])) for row in cells]
        counts = Counter(token for tokens in others for token in tokens)
        keys = {at: {token for token in others[at] if counts[token] == 1} for at, each in enumerate(figures) if each}
        borne_out: set[int] = set()
        departures: dict[int, str] = {}
        for table in self._indexed:
            matches = {at: found for at, key in keys.items() if (found := _closest(table, key))}
            agreeing = {at for at, found in matches.items() if Numbers(found).support(figures[at])}
            if len(agreeing) >= _LEAST_PEERS:
                borne_out |= agreeing
                if len(agreeing) >= _MOST_OF_THEM * (len(matches) - 1):
                    departures |= {at: found[0] for at, found in matches.items()}
        return {at: row for at, row in departures.items() if at not in borne_out}

    @cached_property
    def _indexed(self) -> list[dict[str, list[str]]]:
        """For each table, the rows that hold each token."""
        tables: list[dict[str, list[str]]] = [{} for _ in self._tables]
        for index, table in zip(tables, self._tables, strict=True):
            for row in table:
                for token in _tokens(row):
                    index.setdefault(token, []).append(row)
        return tables


def _layout(text: str) -> dict[int, tuple[tuple[str, ...], int]]:
    """For the start of each row in a table, all the rows under that header, and its own place among them."""
    layout: dict[int, tuple[tuple[str, ...], int]] = {}
    for is_row, group in itertools.groupby(re.finditer(r"(?m)^.*", text), lambda line: bool(_ROW.match(line[0]))):
        if is_row and len(lines := list(group)) <= _MOST_ROWS:
            rows = tuple(line[0] for line in lines)
            layout |= {line.start(): (rows, at) for at, line in enumerate(lines)}
    return layout


def _figure(cell: str) -> str:
    """The number in a cell that holds only that, and perhaps a unit."""
    found = FIGURE.match(cell := cell.strip(" *`$€£"))
    return found[0] if found and re.fullmatch(r" ?[^\W\d]{0,5}", cell[found.end() :]) else ""


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(_THOUSANDS.sub("", text).lower()))


def _closest(table: dict[str, list[str]], key: set[str]) -> list[str]:
    """The rows that hold most of the key. Small numbers alone are too common to go by."""
    shared = Counter(row for token in sorted(key) for row in table.get(token, ()))
    if not any(token in table for token in key if len(token) > 2):
        return []
    most = max(shared.values())
    return [row for row, count in shared.items() if count == most]
