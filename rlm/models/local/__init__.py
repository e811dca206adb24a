"""A small model that runs on this machine, for use without an API key."""

from collections.abc import Callable

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

Progress = Callable[[str, int, int | None], None]
"""Told what is under way, how many bytes of it are done, and of how many."""
