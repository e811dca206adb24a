"""Sets each call's output limit: what its answer needs, and room to think, within what the model allows."""

from dataclasses import replace

from rlm.models.protocol import BYTES_PER_TOKEN, ModelError, Reply, Request, Tier
from rlm.models.spec import ModelSpec
from rlm.runs.journal import Journal

GROWTH = 4
"""How many times larger a limit is made after a cut."""

_LEAST_THINKING = 1024


class Room:
    """The tokens that a tier's calls get on top of what their answers need. It grows when that proves too little."""

    def __init__(self, tier: Tier, spec: ModelSpec, journal: Journal) -> None:
        self._journal = journal
        self._memo = f"room of {tier}"
        self.tokens: int = max(spec.thinking_room, journal.recall(self._memo) or 0)

    def learn(self, asked: int, cut_at: int, granted: int, reply: Reply) -> None:
        """Takes note of a reply that was whole at the limit `granted`, after one that was cut at `cut_at`."""
        enough = min(granted, 2 * max(cut_at, reply.tokens.output if reply.tokens else 0))
        if enough - asked > self.tokens:
            self.tokens = enough - asked
            self._journal.note(self._memo, self.tokens)


def least_thinking(spec: ModelSpec) -> int:
    """The room without which a model that thinks would not get as far as an answer, even at low effort."""
    return min(spec.thinking_room, _LEAST_THINKING) if spec.thinks or spec.effort else 0


def fitted(spec: ModelSpec, request: Request) -> Request:
    """The request as it goes into a batch. That reserves for all calls at once, so only a known thinker gets room."""
    room = spec.thinking_room if least_thinking(spec) else 0
    limit = min(request.max_tokens + room, most_output(spec, request))
    return replace(request, max_tokens=limit, effort=spec.effort)


def most_output(spec: ModelSpec, request: Request) -> int:
    """The highest limit that a request can have. Refuses a prompt that cannot fit, as some servers would cut it."""
    room = spec.context_window - int(request.size / BYTES_PER_TOKEN) - request.thought_tokens
    if room < min(request.max_tokens, 256):
        fitting = int(spec.context_window * BYTES_PER_TOKEN * 0.7)
        raise ModelError(
            f"The prompt is too long for the {spec.context_window:,}-token window of {spec.name}, and was not sent. "
            f"Split it into parts of at most {fitting:,} bytes, or {spec.window_advice}.",
            "too_long",
        )
    return min(room, spec.max_output_tokens)
