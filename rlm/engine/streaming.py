"""Follows a reply as it is streamed: to show what the model is doing, and to know what a broken stream has cost."""

import time
from dataclasses import replace

from rlm.models.protocol import Delta, Tokens
from rlm.search.index import Progress

# Well above what any model that hides its thinking is served at.
_MOST_TOKENS_PER_SECOND = 500


class StreamWatcher:
    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress
        self._label = ""
        self._reported: Tokens | None = None
        self._bytes = 0
        self._thinking_since: float | None = None

    def expect_thinking(self) -> None:
        """Shows that the model is thinking from the start, as some providers send nothing while it does."""
        if self._progress:
            self._label = "Thinking"
            self._progress(self._label, 0, None)

    def __call__(self, delta: Delta) -> None:
        self._reported = delta.tokens or self._reported
        self._bytes += len(delta.text.encode("utf-8", "replace"))
        if delta.thinking and self._thinking_since is None:
            self._thinking_since = time.monotonic()
        if self._progress and (delta.text or delta.thinking):
            self._label = "Thinking" if delta.thinking else "Writing"
            self._progress(self._label, self._bytes, None)

    def close(self) -> None:
        if self._progress and self._label:
            self._progress(self._label, self._bytes, self._bytes)

    def used(self, limit: int, *, cancelled: bool) -> Tokens | None:
        """The input that a broken stream had reported, and the most output that it can have had by then.

        None if it had reported nothing. A token is at least a byte, but thinking is not shown in full: it is bounded
        by the clock where rlm hung up, and otherwise only by the output limit.
        """
        if self._reported is None:
            return None
        output = self._bytes
        if self._thinking_since is not None:
            output += int((time.monotonic() - self._thinking_since) * _MOST_TOKENS_PER_SECOND) if cancelled else limit
        return replace(self._reported, output=min(output, limit))
