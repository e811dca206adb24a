"""What a cascade asks of the run around it: the model's answers, embeddings, and a memory that outlives a crash."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from rlm.runs.budget import Stopped
from rlm.search.encoder import Vectors


class Teacher(Protocol):
    @property
    def stop(self) -> Stopped | None:
        """Why the model is asked no more."""

    def halt(self, stop: Stopped) -> None:
        """From now on, only the cache answers."""

    async def label(self) -> None:
        """Gives every assigned text an outcome, if only that it was not run."""

    async def embed(self, ids: Sequence[int]) -> Vectors:
        """Embeds the texts. Raises `Stopped` when the time is up."""

    async def remembered(self, compute: Callable[[], Awaitable[Any]], *name: object) -> Any:
        """What this gave the first time, so that a resumed job sees the same."""
