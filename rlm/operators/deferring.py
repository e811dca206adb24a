"""What a map needs from something that makes its calls later, as a batch queue does."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rlm.models.protocol import Reply, Request, Tier
from rlm.runs.budget import Stopped

WAITING = "not run: its batch has not been collected"


class Asked(NamedTuple):
    """An earlier call about an item."""

    id: str | None
    """The item's id, if it was in a pack."""
    outcome: Reply | str
    """The reply, or why there was none."""

    @property
    def cut_in_pack(self) -> bool:
        return self.id is not None and isinstance(self.outcome, Reply) and self.outcome.stop == "length"


class Deferrer(Protocol):
    stop: Stopped | None
    """Why it takes no more calls."""
    defers: bool
    """Whether it takes new calls, and does not only hold the answers to earlier ones."""

    def history(self, key: bytes) -> list[Asked] | str:
        """The calls about an item so far, or its error if it must not be asked about now."""
        ...

    async def defer(self, agent: str, tier: Tier, request: Request, items: Sequence[tuple[bytes, str | None]]) -> bool:
        """Takes a call for later. False if it is to be made directly."""
        ...
