"""Finds the output that a column of an answer was copied from, so that a cell which departs from it shows."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from rlm.runs.checking import dates
from rlm.runs.checking.claims import Claim
from rlm.runs.checking.grids import Cell
from rlm.runs.checking.sightings import Sighting, Sightings

_LEAST_PEERS = 2
_MOST_OF_THEM = 0.75
_TELLING = 0.3
_MOST_TIES = 50

_Source = dict[str, list[Sighting]]
"""A column of output, by the terms of its rows."""


class Columns:
    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._sources = [_indexed(column) for column in sightings.columns.values() if len(column) >= _LEAST_PEERS]
        self._departures = cache(self._departures_in)

    def source(self, claim: Claim, column: tuple[Cell, ...]) -> str:
        """The row of output that the figure's column follows, if that has another figure in its place."""
        return self._departures(column).get(claim, "") if len(column) > _LEAST_PEERS else ""

    def _departures_in(self, column: tuple[Cell, ...]) -> dict[Claim, str]:
        counts = Counter(term for cell in column for term in cell.row)
        keys = {cell: {term for term in cell.row if counts[term] < len(column)} for cell in column}
        borne_out: set[Cell] = set()
        departures: dict[Cell, str] = {}
        for source in self._sources:
            matches = {cell: found for cell, key in keys.items() if (found := self._closest(source, key))}
            taken = {cell: same for cell, found in matches.items() if (same := _same(cell, found))}
            if len(taken) < max(_LEAST_PEERS, _MOST_OF_THEM * (len(matches) - 1)):
                continue
            borne_out |= taken.keys()
            for cell in matches.keys() - taken.keys():
                free = [each for each in matches[cell] if not any(each in same for same in taken.values())]
                if free and self._contradicts(free, cell, keys[cell], source, len(taken)):
                    departures[cell] = free[0].shown
        return {cell.claim: row for cell, row in departures.items() if cell not in borne_out}

    def _contradicts(self, rows: list[Sighting], cell: Cell, key: set[str], source: _Source, peers: int) -> bool:
        """A table's row does. Lines of text share words by chance, and their figures need not keep their order."""
        if rows[0].stands_alone:
            return True
        records = {each.record for each in rows}
        near = [each for each in self._sightings.all if each.record in records]
        near += (each for term in key for each in source.get(term, ()))
        return peers > _LEAST_PEERS and not _same(cell, near)

    def _closest(self, source: _Source, key: set[str]) -> list[Sighting]:
        """Those whose rows hold most of the key."""
        shared = Counter(each for term in sorted(key) for each in source.get(term, ()))
        most = max(shared.values(), default=0)
        closest = [each for each, count in shared.items() if count == most][:_MOST_TIES]
        return [each for each in closest if self._sightings.weight(key & each.record) >= _TELLING]


def _indexed(column: Sequence[Sighting]) -> _Source:
    source: _Source = {}
    for each in column:
        for term in each.record:
            source.setdefault(term, []).append(each)
    return source


def _same(cell: Cell, among: Sequence[Sighting]) -> list[Sighting]:
    return [each for each in among if _is_same(cell, each)]


def _is_same(cell: Cell, sighting: Sighting) -> bool:
    claim = cell.claim
    if claim.form == "place":
        return sighting.term in re.findall(r"\d+", claim.text.rpartition(":")[2]) or f"{claim.text}:" in sighting.shown
    if claim.form == "time":
        # Elsewhere a time on the hour may stand for all of that hour.
        exact = not re.fullmatch(r"\d\d:00", claim.text) or sighting.text.startswith(claim.text)
        return exact and bool(re.search(dates.time_pattern(claim.text), sighting.text))
    if claim.form == "date":
        return all(re.search(pattern, sighting.text) for pattern in dates.date_patterns(claim.text))
    return sighting.supports(claim.text, cell.before, cell.after)
