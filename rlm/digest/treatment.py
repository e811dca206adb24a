"""Decides how much of an output its reader gets: all of it, all but the routine, or a summary."""

from collections.abc import Mapping
from typing import Any, Literal

Treatment = Literal["pass", "trim", "summarize"]

_RUNNING = ("log", "test", "build")


def treatment(kind: str, size: int, shown: int, settings: Mapping[str, Any]) -> Treatment:
    """Chooses whether to pass, trim or summarize an output.

    `shown` is how many of its bytes the reader would get without rlm.
    """
    least, most = 1024 * settings["repetitive_kb"], 1024 * settings["other_kb"]
    if size < (least if kind in _RUNNING else min(least, most)):
        return "pass"
    if size >= most:
        return "summarize"
    if size <= shown:
        return "trim"
    # Most of a file is better than its outline. What a run printed last, or only once, may be in any part.
    return "pass" if 2 * shown >= size and kind not in _RUNNING else "summarize"
