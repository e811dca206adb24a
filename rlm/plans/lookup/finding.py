"""What either kind of lookup hands back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rlm.world.corpus import Hit, Hits

NOT_FOUND = "not found"
CLOSEST = 3


@dataclass(frozen=True, slots=True)
class Quote:
    doc_id: str
    start: int
    text: str

    @classmethod
    def of(cls, hit: Hit) -> "Quote":
        return cls(hit.doc_id, hit.start, hit.text)


@dataclass(frozen=True, slots=True)
class Finding:
    searched: Hits
    """What was read."""
    quotes: Sequence[Quote] = ()
    """None where nothing supports an answer."""
    answer: Any = None
    closest: Sequence[Quote] | None = None
    """What came nearest to answering, if that is not simply the best hits."""
