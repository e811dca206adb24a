"""What the engine asks of a model, and the ways in which that fails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from rlm.errors import RLMError

Tier = Literal["root", "subcall", "bulk"]
TIERS: tuple[Tier, ...] = ("root", "subcall", "bulk")

Effort = Literal["low", "medium", "high"]

BYTES_PER_TOKEN = 3.5
"""An estimate, for fitting a window. No limit on spending rests on it."""


@dataclass(frozen=True, slots=True)
class Thought:
    """A reply's thinking, in the form in which its provider wants it back on later turns."""

    blocks: str
    """As JSON."""
    tokens: int


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant"]
    content: str
    thought: Thought | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Request:
    """One call to a model. `Request("Hello")` is short for a single message from the user."""

    messages: tuple[Message, ...]
    """The conversation so far, which ends with the message to answer."""
    system: str = ""
    max_tokens: int = 4096
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the reply, enforced where the provider can. The caller still validates."""
    grammar: str | None = None
    """A GBNF grammar for the reply. Only a local model obeys it."""
    cache: bool = False
    """Whether the next request will repeat this one as its prefix."""
    cache_system: bool = False
    """Whether other requests will have the same system prompt."""
    code: bool = False
    """Whether the reply is a turn in a REPL, whose code will be run."""
    effort: Effort | None = None
    """How hard to think. None leaves that to the model."""

    def __post_init__(self) -> None:
        given: object = self.messages
        if isinstance(given, str):
            object.__setattr__(self, "messages", (Message("user", given),))

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return self.messages[-1].content

    @property
    def size(self) -> int:
        """The bytes of all its text."""
        texts = (self.system, *(message.content for message in self.messages))
        return sum(len(text.encode("utf-8", "replace")) for text in texts)

    @property
    def thought_tokens(self) -> int:
        """The earlier thinking that goes with it, which counts as input."""
        return sum(message.thought.tokens for message in self.messages if message.thought)


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    """All input, cached or not."""
    output: int
    cache_read: int = 0
    cache_write: int = 0
    thinking: int = 0
    """The part of the output that was thinking."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model answered. `Reply("text")` is a whole answer."""

    text: str
    stop: Literal["end", "length", "refusal"] = "end"
    """Why it ends: it is whole, it was cut at the output limit, or the model declined."""
    tokens: Tokens | None = None
    """None where the provider reported no usage."""
    refusal: str = ""
    """The category of a refusal, and its explanation, where the provider gives them."""
    thought: Thought | None = field(default=None, repr=False)

    @property
    def refused(self) -> str:
        """A refusal in words."""
        reason = " ".join(self.refusal.split())[:300].rstrip(".")
        return f"refused to answer ({reason})" if reason else "refused to answer"


@dataclass(frozen=True, slots=True)
class Delta:
    """The latest piece of a reply that is being streamed."""

    text: str
    thinking: bool = False
    tokens: Tokens | None = None
    """The input, from a provider that reports it at the start."""


OnText = Callable[[Delta], None]


Fault = Literal[
    "throttled",  # a rate limit or an overload: slow down, then try again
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
        self.tokens: Tokens | None = None
        """What it was charged for, if the provider said."""
        self.detail = ""
        """The provider's own words."""
        self.request_id: str | None = None

    @property
    def with_id(self) -> str:
        """The message and the id that the provider's support asks for. `str` has none, so that like errors group."""
        return f"{self} Request id: {self.request_id}" if self.request_id else str(self)


@runtime_checkable
class Model(Protocol):
    """A model of your own, to pass as `model=`. Only `complete` is required.

    It may also have `name`, `input_price` and `output_price` (USD per million tokens; free if left out),
    `context_window` and `max_output_tokens`, and an `aclose()` method, which is called at the end of each run.
    """

    async def complete(self, request: Request) -> Reply | str:
        """Answers one request. An exception stops the run, which can be resumed."""


class Connection(Protocol):
    """An open model, as the engine calls it."""

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Makes one attempt, with no retry. Raises only ModelError. `on_text` may hear the reply as it comes."""

    async def aclose(self) -> None: ...
