"""The APIs that rlm speaks, and what a model behind each can do. A new API is one module and one entry here."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What the plans and the engine may ask of a model."""

    grammar: bool = False
    """Whether it obeys `Request.grammar`, and any JSON Schema."""
    write_code: bool = True
    """Whether it is strong enough to drive the REPL, and to write an answer in its own words."""
    most_concurrent: int | None = None
    """The most calls that it should have at once, if that is not for the user to say."""
    pack: int = 25
    """How many of a map's items go into one call, unless the user says."""
    effort: bool = True
    """Whether it may be told how hard to think."""
    silence_seconds: float = 600
    """How long a stream may bring nothing before the call counts as lost."""
    batch: bool = False
    """Whether its API has a batch queue."""
    cluster: bool = True
    """Whether another process can open it by its name."""


@dataclass(frozen=True, slots=True)
class Api:
    """An API that rlm speaks. Its parts are named as `module:attribute`, so that only the SDK in use is imported."""

    connect: str
    """An async function of a spec, the settings and a progress callback, which gives a `Connection`."""
    can: Capabilities
    queue: str | None = None
    """A `Queue` class, which takes that connection."""


APIS = {
    "anthropic": Api(
        "rlm.models.anthropic:connect",
        Capabilities(batch=True, silence_seconds=180),
        "rlm.models.batches.anthropic:AnthropicQueue",
    ),
    # Unlike Anthropic's API, this one sends nothing at all while a model thinks.
    "openai": Api("rlm.models.openai:connect", Capabilities(batch=True), "rlm.models.batches.openai:OpenAIQueue"),
    # A local model shares this machine's cores, so calls at once only slow each other.
    "local": Api(
        "rlm.models.local.client:start",
        Capabilities(grammar=True, write_code=False, most_concurrent=1, pack=1, effort=False),
    ),
    # With one item to a call, a user's function need not know how a pack is written.
    "python": Api("rlm.models.custom:connect", Capabilities(pack=1, effort=False, cluster=False)),
}
