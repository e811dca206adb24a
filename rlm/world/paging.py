"""Makes a reply fit a session's cap, whole, and say how to get the rest."""

import bisect
import json
from collections.abc import Callable
from typing import Any, TypeVar

from rlm.world.results import Page, Reply

R = TypeVar("R", bound=Reply)
P = TypeVar("P", bound=Page)

# Shorter than this, a string may be an id, a hash or a time.
_UNTOUCHED_CHARS = 70


def size(reply: Reply) -> int:
    """A reply's length as JSON with its usual spaces, which is no shorter than what is sent."""
    return len(json.dumps(reply.model_dump(mode="json"), ensure_ascii=False))


def largest(build: Callable[[int], R], most: int, cap: int) -> R:
    """The reply for the largest number up to `most` that fits, but at least for 1, so that paging moves on."""
    if size(whole := build(most)) <= cap or most <= 1:
        return whole
    fitting = bisect.bisect(range(1, most), False, key=lambda number: size(build(number)) > cap)
    return build(max(1, fitting))


def paged(reply: P, lists: tuple[str, ...], offset: int, total: int, cap: int) -> P:
    """Cuts the reply's lists, which begin at `offset` among `total` entries, to as many entries as fit."""
    held = max(len(getattr(reply, name)) for name in lists)

    def first(count: int) -> P:
        changes = {name: getattr(reply, name)[:count] for name in lists}
        if count and offset + count < total:
            changes |= {"next_offset": offset + count, "next": f"Call again with offset={offset + count}."}
        if "has_more" in type(reply).model_fields:
            changes["has_more"] = offset + count < total
        return reply.model_copy(update=changes | {"truncated": reply.truncated or count < held})

    # No entry is as short as 20 characters, so this spares measuring a list that cannot fit.
    return largest(first, min(held, cap // 20), cap)


def clipped(reply: Reply, cap: int) -> dict[str, Any]:
    """The reply as it is sent. If one entry alone is too long, such as by its path, its longest strings are cut."""
    whole = reply.model_dump(mode="json")

    def too_long(value: object) -> bool:
        return len(json.dumps(value, ensure_ascii=False)) > cap

    if not too_long(whole):
        return whole
    hint = f"{reply.next or ''} Long values are cut: a session with a higher max_chars_per_response shows them."
    ending = {"truncated": True, "next": hint.strip()}
    lengths = range(_UNTOUCHED_CHARS, cap)
    fitting = bisect.bisect(lengths, False, key=lambda length: too_long(_clip(whole, length) | ending))
    return _clip(whole, lengths[fitting - 1]) | ending if fitting else ending


def _clip(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {key: _clip(entry, length) for key, entry in value.items()}
    if isinstance(value, list):
        return [_clip(entry, length) for entry in value]
    return value[: length - 3] + "..." if isinstance(value, str) and len(value) > length else value
