"""Keeps some of a map's records with the run, so that its report has rows wherever the output went."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rlm.runs.records import Record

SHOWN_ROWS = "map.rows"
"""The run's memo that holds them."""

_FIRST_ROWS = 2000
_FIRST_CHARS = 1_500_000
_OF_EACH_LABEL = 50
_OF_ALL_LABELS = 3000
_FAILURES = 200
_MOST_CAUSES = 100
_VALUE_CHARS = 1000
_MOST_KEYS = 50


class ShownRows:
    """The first rows, and past those the first few of each label and of the failures."""

    def __init__(self, labels: int) -> None:
        self.total = 0
        self._rows: list[dict[str, Any]] = []
        self._of_each = min(_OF_EACH_LABEL, _OF_ALL_LABELS // max(1, labels))
        self._kept: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()
        self._failed = self._chars = 0

    def offer(self, record: Record, labels: Sequence[str]) -> None:
        self.total += 1
        wanted = self.total <= _FIRST_ROWS and self._chars < _FIRST_CHARS
        if record.error:
            self._failed += 1
            wanted = wanted or self._failed <= _FAILURES
            if record.error in self._causes or len(self._causes) < _MOST_CAUSES:
                self._causes[record.error] += 1
        if wanted or any(self._kept[label] < self._of_each for label in labels):
            self._kept.update(labels)
            row = {name: _shortened(value) for name, value in record.as_dict().items()}
            self._rows.append(row | {"labels": list(labels)})
            self._chars += len(str(row))

    def as_json(self) -> dict[str, Any]:
        return {"rows": self._rows, "total": self.total, "failed": self._failed, "causes": self._causes}


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(entry) for name, entry in list(value.items())[:_MOST_KEYS]}
    if isinstance(value, list):
        return list(map(_shortened, value[:_MOST_KEYS]))
    return value[:_VALUE_CHARS] if isinstance(value, str) else value
