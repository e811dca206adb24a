"""How much of a map goes into one call."""

from dataclasses import dataclass

from rlm.errors import UsageError
from rlm.models.protocol import BYTES_PER_TOKEN
from rlm.models.spec import ModelSpec
from rlm.operators.task import Task

ITEM_OVERHEAD = 30
"""The bytes that an item gains in a pack."""
LEAST_CACHED_BYTES = 2048
"""No provider caches an instruction that is shorter."""

# Models lose track of items in a very long prompt, long before their window is full.
_PACK_BYTES = 24_000
_WINDOW_SHARE = 0.6
_LEAST_ITEM_BYTES = 400


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


def thinking_each(spec: ModelSpec) -> int:
    """The most that a model is expected to think about one item: its room to think, shared out over a usual pack."""
    return spec.thinking_room // spec.can.pack


@dataclass(frozen=True, slots=True)
class Packing:
    items: int
    pack_bytes: int
    item_bytes: int
    """An item that is longer is read in parts."""

    @classmethod
    def of(cls, task: Task, spec: ModelSpec, pack: int | None) -> "Packing":
        system = size(task.request(["", ""], spec)[0].system)
        room = min(task.most_bytes, int(spec.context_window * BYTES_PER_TOKEN * _WINDOW_SHARE) - system)
        if room < _LEAST_ITEM_BYTES:
            raise UsageError(f"The instruction leaves no room for an item in the window of {spec.name}. Shorten it.")
        fitting = max(1, spec.max_output_tokens // (task.output_each + (thinking_each(spec) if spec.thinks else 0)))
        default = min(fitting, spec.can.pack)
        return cls(pack or default, room if pack else min(room, _PACK_BYTES), room)

    def full(self, count: int, held_bytes: int, next_bytes: int) -> bool:
        """Whether a pack must go before the next item can join one."""
        return count >= self.items or (count > 0 and held_bytes + next_bytes > self.pack_bytes)
