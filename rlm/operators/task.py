"""What an operator asks of each item. The kernel adds the cache, packs, retries, order and flat memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Reply, Request


class Answer(NamedTuple):
    result: Any
    """None means that nothing was found."""
    quote: str | None = None


class Task(Protocol):
    output_each: int
    """The output tokens that one item's answer may need."""
    labels: Sequence[str] | None
    """The only results there can be, if they are known."""

    def identity(self, spec: ModelSpec) -> bytes:
        """All that an answer depends on besides the item's text. It keys the cache."""
        ...

    def request(self, texts: Sequence[str], spec: ModelSpec, complaint: str = "") -> tuple[Request, list[str]]:
        """The request about these items, and the id of each. A request with one item has no id."""
        ...

    def read(self, reply: Reply, ids: Sequence[str], sources: Sequence[str]) -> list[Answer | str]:
        """For each item, its answer or what is wrong. `sources` are the texts in which quotes must be found."""
        ...

    def for_parts(self) -> "Task":
        """The task for one piece of an item that is too long for a call."""
        ...
