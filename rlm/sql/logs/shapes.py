"""Gives each line its shape: the line with a 0 for each character of any word that has a digit, such as an id.

A log has far fewer shapes than lines, so what depends only on the shape is worked out once for each.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rlm.digest.grouping import with_outcomes_marked

# Small enough to stay in the processor's cache.
_BLOCK_BYTES = 2**17


def shapes_of(text: str) -> tuple[list[bytes], set[bytes]]:
    """Each line's shape, and the distinct ones. A status or an exit code that tells of failure stays apart."""
    shapes = plain_shapes(text.encode(errors="replace"))
    distinct = set(shapes)
    # The shapes, being few, are the quick place to look for such a code.
    failing = b"\n".join(distinct).decode().replace("0", "5")
    if with_outcomes_marked(failing) != failing:
        shapes = plain_shapes(with_outcomes_marked(text).encode(errors="replace"))
        distinct = set(shapes)
    return shapes, distinct


def plain_shapes(data: bytes) -> list[bytes]:
    """Each is as long as its line."""
    shapes, start = [], 0
    while start <= len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES)
        end = len(data) if end < 0 else end
        codes = np.frombuffer(data, np.uint8, end - start, start)
        as_digits = codes ^ ord("0")
        digits = as_digits < 10
        words = digits | ((codes | 32) - ord("a") < 26)
        varying = _spread(digits, words, "little") | _spread(digits, words, "big")
        shapes += (codes ^ (as_digits * varying)).tobytes().split(b"\n")
        start = end + 1
    return shapes


def _spread(marks: NDArray[np.bool_], runs: NDArray[np.bool_], order: Literal["little", "big"]) -> NDArray[np.uint8]:
    """Extends each mark to one end of its run. The carry of an addition does that, many times faster than a regex."""
    seeds, room = (int.from_bytes(np.packbits(bits, bitorder=order).data, order) for bits in (marks, runs))
    spread = ((room + seeds) ^ room) & room | seeds
    packed = np.frombuffer(spread.to_bytes((len(marks) + 7) // 8, order), np.uint8)
    return np.unpackbits(packed, count=len(marks), bitorder=order)
