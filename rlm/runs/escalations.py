"""Counts the items that a weaker tier failed and a stronger, dearer one was asked about."""

from rlm.runs.journal import Journal

_MEMO = "escalated items"


class Escalations:
    """Counts the items that went up a tier.

    An item that was answered is cached and never asked about again, so those are counted across resumes.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        stored = journal.recall(_MEMO) or (0, "")
        self._answered: int = stored[0]
        self._model: str = stored[1]
        self._failed: set[bytes] = set()

    def add(self, key: bytes, model: str, *, answered: bool) -> None:
        self._model = model
        if answered:
            self._failed.discard(key)
            self._answered += 1
            self._journal.note(_MEMO, (self._answered, model))
        else:
            self._failed.add(key)

    @property
    def count(self) -> int:
        return self._answered + len(self._failed)

    @property
    def warning(self) -> str:
        items = "1 item" if self.count == 1 else f"{self.count:,} items"
        return f"{items} failed and went up a tier, to {self._model}, which answered {self._answered:,}."
