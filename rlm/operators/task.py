"""What an operator asks of each item. The kernel adds the cache, packs, retries, order and flat memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Reply, Request


class Answer(NamedTuple):
    result: Any
    """None means that nothing was found."""
    quote: str | None = None


class Flawed(str):
    """What is wrong with a reply, of which a part is good. That part is kept if no later attempt does better."""

    answer: Answer

    def __new__(cls, problem: str, answer: Answer) -> Self:
        flawed = super().__new__(cls, problem)
        flawed.answer = answer
        return flawed


class Task(Protocol):
    most_bytes: int
    """An item that is longer is read in parts, however large the model's window."""

    @property
    def output_each(self) -> int:
        """The output tokens that one item's answer may need."""
        ...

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

    def join(self, parts: Sequence[tuple[int, Answer]]) -> Answer | None:
        """The answer for a long item from those for its parts, each with its offset. None if that takes a model."""
        ...
