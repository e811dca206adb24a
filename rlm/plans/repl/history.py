"""An agent's conversation. It only grows, so that providers can cache it, until it has to be compacted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlm.engine.prompts import Prompts
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import BYTES_PER_TOKEN, Message, Request, Thought
from rlm.runs.excerpts import head_and_tail

_TURN_OUTPUT_TOKENS = 8192
_WINDOW_SHARE = 0.7
_MOST_BYTES = 300_000
_NOTE_CHARS = 400


@dataclass(frozen=True, slots=True)
class Exchange:
    number: int
    reply: str
    feedback: str
    thought: Thought | None = None

    @property
    def size(self) -> int:
        thinking = int(self.thought.tokens * BYTES_PER_TOKEN) if self.thought else 0
        return _size(self.reply) + _size(self.feedback) + thinking

    def shortened(self, chars: int) -> "Exchange":
        return Exchange(self.number, head_and_tail(self.reply, chars), head_and_tail(self.feedback, chars))


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


class History:
    def __init__(self, spec: ModelSpec, prompts: Prompts, system: str, task: str) -> None:
        self.variables: tuple[str, ...] = ()
        self._prompts = prompts
        self._system = system
        self._task = task
        self._summary = ""
        self._folded: list[Exchange] = []
        self._recent: list[Exchange] = []
        fits = min(_MOST_BYTES, int(spec.context_window * BYTES_PER_TOKEN * _WINDOW_SHARE))
        self._room = max(2000, fits - _size(system) - _size(task))

    @property
    def last(self) -> Exchange | None:
        return self._recent[-1] if self._recent else None

    def request(self, closing: str = "") -> Request:
        texts = [f"{self._task}\n\n{self._summary}".strip()]
        for exchange in self._recent:
            texts += [exchange.reply, exchange.feedback]
        texts[-1] = f"{texts[-1]}\n\n{closing}".strip()
        return conversation(self._system, texts, [exchange.thought for exchange in self._recent], cache=not closing)

    def add(self, exchange: Exchange) -> None:
        self._recent.append(exchange)
        if self._used > self._room:
            self._compact()

    def shrink(self) -> bool:
        """Shortens the conversation when the provider finds it too long.

        Returns whether there was anything left to drop.
        """
        before = self._used
        self._room = before * 2 // 3
        self._compact()
        return self._used < before * 0.9

    @property
    def _used(self) -> int:
        return _size(self._summary) + sum(exchange.size for exchange in self._recent)

    def _compact(self) -> None:
        """Folds older turns into a summary. Goes well under the limit, so that the cache is broken seldom."""
        # Thinking is sealed to all that came before it, and the provider rejects it once any of that has changed.
        self._recent = [replace(exchange, thought=None) for exchange in self._recent]
        while len(self._recent) > 1 and sum(exchange.size for exchange in self._recent) > self._room // 3:
            self._folded.append(self._recent.pop(0).shortened(_NOTE_CHARS))
        if self._recent and self._recent[0].size > self._room * 2 // 3:
            self._recent[0] = self._recent[0].shortened(max(_NOTE_CHARS, self._room // 8))
        notes = list(self._folded)
        while sum(note.size for note in notes) > self._room // 4:
            notes.pop(0)
        if self._folded:
            self._summary = self._prompts.render(
                "compacted", count=len(self._folded), notes=notes, variables=self.variables
            )


def conversation(
    system: str, texts: list[str], thoughts: Sequence[Thought | None] = (), *, cache: bool = False
) -> Request:
    """Texts that the user and the model speak in turn. `thoughts` go with the model's, in order."""
    remaining = iter(thoughts)
    messages = tuple(
        Message("assistant", text, next(remaining, None)) if at % 2 else Message("user", text)
        for at, text in enumerate(texts)
    )
    return Request(messages, system, _TURN_OUTPUT_TOKENS, cache=cache, code=True)
