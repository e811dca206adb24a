"""What either kind of lookup hands back."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Quote:
    doc_id: str
    start: int
    text: str


@dataclass(frozen=True, slots=True)
class Finding:
    chars_read: int
    quote: Quote | None = None
    """None where nothing supports an answer."""
    answer: Any = None
