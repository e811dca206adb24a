"""Spreads a few planted lines through a stream of filler."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from rlm.errors import UsageError

_WHO = ("The night porter", "A surveyor", "The new clerk", "An inspector", "The caretaker", "A courier", "The foreman")
_DID = ("repainted", "measured", "photographed", "asked about", "swept around", "walked past", "locked", "sketched")
_WHAT = ("the loading bay", "the north stairs", "an empty cabinet", "the old ledger room", "a side gate", "the canteen")
_WHEN = ("before lunch", "after the storm", "during the audit", "late in the week", "at dawn", "without a word")


@dataclass(frozen=True, slots=True)
class Puzzle:
    question: str
    lines: Iterator[str]
    answer: Callable[[], Any]
    """To be called once the lines have been read."""


def prose(random: Random) -> str:
    return f"{random.choice(_WHO)} {random.choice(_DID)} {random.choice(_WHAT)} {random.choice(_WHEN)}."


def plant(random: Random, chars: int, planted: Sequence[str], filler: Callable[[], str]) -> Iterator[str]:
    """Lines that add up to `chars`, give or take one. The planted ones keep their order, at uniformly random places."""
    room = chars - sum(len(line) + 1 for line in planted)
    if room < chars // 2:
        raise UsageError(f"{chars // 4:,} tokens are too few to hide this task in. Give larger --sizes.")
    waiting = deque(zip(sorted(random.randrange(room) for _ in planted), planted, strict=True))
    written = 0
    while written < room:
        line = filler()
        yield line
        written += len(line) + 1
        while waiting and waiting[0][0] < written:
            yield waiting.popleft()[1]
