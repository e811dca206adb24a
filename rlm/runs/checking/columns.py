"""Finds the output that a column of an answer was copied from, so that a cell which departs from it shows."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from rlm.runs.checking import dates
from rlm.runs.checking.claims import Claim
from rlm.runs.checking.grids import Cell
from rlm.runs.checking.numbers import Numbers
from rlm.runs.checking.sightings import Sighting, Sightings

_LEAST_PEERS = 2
_MOST_OF_THEM = 0.75
_TELLING = 0.3


class Columns:
    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._sources = [column for column in sightings.columns.values() if len(column) >= _LEAST_PEERS]
        self._departures = cache(self._departures_in)

    def source(self, claim: Claim, column: tuple[Cell, ...]) -> str:
        """The row of output that the figure's column follows, if that has another figure in its place."""
        return self._departures(column).get(claim, "") if len(column) > _LEAST_PEERS else ""

    def _departures_in(self, column: tuple[Cell, ...]) -> dict[Claim, str]:
        counts = Counter(term for cell in column for term in cell.row)
        keys = {cell.claim: {term for term in cell.row if counts[term] < len(column)} for cell in column}
        borne_out: set[Claim] = set()
        departures: dict[Claim, str] = {}
        for source in self._sources:
            matches = {claim: found for claim, key in keys.items() if (found := self._closest(source, key))}
            agreeing = {claim for claim, found in matches.items() if any(is_same(claim, each) for each in found)}
            if len(agreeing) < max(_LEAST_PEERS, _MOST_OF_THEM * (len(matches) - 1)):
                continue
            borne_out |= agreeing
            taken = {each for claim in agreeing for each in matches[claim] if is_same(claim, each)}
            for claim in matches.keys() - agreeing:
                free = [each for each in matches[claim] if each not in taken]
                if free and (free[0].stands_alone or (len(agreeing) > _LEAST_PEERS and not self._nearby(claim, free))):
                    departures[claim] = free[0].shown
        return {claim: row for claim, row in departures.items() if claim not in borne_out}

    def _nearby(self, claim: Claim, found: Sequence[Sighting]) -> bool:
        """Whether it is elsewhere in a line of text, whose figures need not keep their order from line to line."""
        lines = {each.record for each in found}
        return any(each.record in lines and is_same(claim, each) for each in self._sightings.all)

    def _closest(self, source: Sequence[Sighting], key: set[str]) -> list[Sighting]:
        """Those whose rows hold most of the key."""
        shared = {each: terms for each in source if (terms := key & each.record)}
        most = max(map(len, shared.values()), default=0)
        closest = (each for each, terms in shared.items() if len(terms) == most)
        return [each for each in closest if self._sightings.weight(shared[each]) >= _TELLING]


def is_same(claim: Claim, sighting: Sighting) -> bool:
    if claim.form == "place":
        return sighting.term == re.split("[-–]", claim.text.rpartition(":")[2].lstrip("L"))[0]
    if claim.form == "time":
        # Elsewhere a time on the hour may stand for all of that hour.
        exact = not re.fullmatch(r"\d\d:00", claim.text) or sighting.text.startswith(claim.text)
        return exact and bool(re.search(dates.time_pattern(claim.text), sighting.text))
    if claim.form == "date":
        return all(re.search(pattern, sighting.text) for pattern in dates.date_patterns(claim.text))
    return bool(sighting.term) and Numbers([sighting.text]).support(claim.text)
