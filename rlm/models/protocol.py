"""What the engine asks of a model, and the ways in which that fails."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from rlm.errors import RLMError

Tier = Literal["root", "subcall", "bulk"]
TIERS: tuple[Tier, ...] = ("root", "subcall", "bulk")


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    system: str = ""
    max_tokens: int = 4096
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the reply, enforced where the provider can. The caller still validates."""
    grammar: str | None = None
    """A GBNF grammar for the reply. Only a local model obeys it."""
    cache: bool = False
    """Whether the next request will repeat this one as its prefix."""


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    """All input, cached or not."""
    output: int
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    stop: Literal["end", "length", "refusal"]
    tokens: Tokens | None
    """None where the provider reported no usage."""


Fault = Literal[
    "throttled",  # 429 or 529: slow down, then try again
    "transient",  # a server error, a timeout or a dropped connection: try again
    "unreachable",  # no connection was made: try again
    "too_long",  # the prompt does not fit the window
    "rejected",  # this request can never succeed, though others may
    "fatal",  # no request can succeed: a refused key, a spent quota, an unknown model
]


class ModelError(RLMError):
    """A call gave no reply."""

    def __init__(self, message: str, fault: Fault, *, retry_after: float | None = None, billed: bool = False) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.status: int | None = None
        """The HTTP status of a refusal."""
        self.billed = billed
        """Whether the provider may have charged for it: the request left, and no refusal came back."""


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Makes one attempt, with no retry. Raises only ModelError."""

    async def aclose(self) -> None: ...
