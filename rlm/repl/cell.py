"""The limits that a cell runs under, and its result."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 2048
    cell_seconds: float = 120
    output_chars: int = 8000
    file_mb: int = 512
    processes: int = 32
    threads: int = 1024
    # How long an interrupted cell has to stop before the sandbox is restarted.
    grace_seconds: float = 2


@dataclass(frozen=True)
class Cell:
    output: str
    failed: bool
    final: bool
    value: Any
    variables: tuple[str, ...]
    timed_out: bool = False
    printed: bool = False
    """Whether the output holds more than rlm's own notes."""
