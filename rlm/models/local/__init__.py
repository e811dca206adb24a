"""A small model that runs on this machine, for use without an API key."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlm.config.settings import Settings
    from rlm.models.catalog import ModelSpec
    from rlm.models.protocol import Connection

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

Progress = Callable[[str, int, int | None], None]
"""Told what is under way, how many bytes of it are done, and of how many."""


async def start(spec: "ModelSpec", settings: "Settings", progress: Progress) -> "Connection":
    """Fetches the model if need be, and serves it until `aclose` or the end of this process."""
    # The catalog and the server's process import this package, and neither should pay for an SDK.
    from rlm.models.local.client import launch

    return await launch(spec, settings, progress)
