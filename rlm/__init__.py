"""Recursive Language Models: let a model work on text far larger than its window."""

# Nothing is imported here, not even `typing`: hooks start this package on every tool call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rlm.api.execute import RunError
    from rlm.api.functions import amap, aresume, arun, map, resume, run
    from rlm.errors import NotFoundError, RLMError, SandboxError, StoreError, UsageError
    from rlm.models.custom import FunctionModel
    from rlm.models.protocol import Message, Model, Reply, Request, Tokens
    from rlm.runs.events import Event
    from rlm.runs.results import (
        Audit,
        Cascade,
        Citation,
        Coverage,
        Estimate,
        RunResult,
        SavedFile,
        Share,
        Unchecked,
        Usage,
    )
    from rlm.server.app import run_server
    from rlm.version import __version__ as __version__
    from rlm.world.load.sources import Text
    from rlm.world.results import Skipped, SpanRef
    from rlm.world.session import Session
    from rlm.world.world import World

__all__ = [
    "Audit",
    "Cascade",
    "Citation",
    "Coverage",
    "Estimate",
    "Event",
    "FunctionModel",
    "Message",
    "Model",
    "NotFoundError",
    "RLMError",
    "Reply",
    "Request",
    "RunError",
    "RunResult",
    "SandboxError",
    "SavedFile",
    "Session",
    "Share",
    "Skipped",
    "SpanRef",
    "StoreError",
    "Text",
    "Tokens",
    "Unchecked",
    "Usage",
    "UsageError",
    "World",
    "amap",
    "aresume",
    "arun",
    "map",
    "resume",
    "run",
    "run_server",
]

_HOMES = {
    "api.execute": ("RunError",),
    "api.functions": ("run", "arun", "map", "amap", "resume", "aresume"),
    "errors": ("RLMError", "NotFoundError", "SandboxError", "StoreError", "UsageError"),
    "models.custom": ("FunctionModel",),
    "models.protocol": ("Message", "Model", "Reply", "Request", "Tokens"),
    "runs.events": ("Event",),
    "runs.results": (
        "Audit",
        "Cascade",
        "Citation",
        "Coverage",
        "Estimate",
        "RunResult",
        "SavedFile",
        "Share",
        "Unchecked",
        "Usage",
    ),
    "server.app": ("run_server",),
    "version": ("__version__",),
    "world.load.sources": ("Text",),
    "world.results": ("Skipped", "SpanRef"),
    "world.session": ("Session",),
    "world.world": ("World",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(__import__(f"rlm.{module}", fromlist=[name]), name)
    raise AttributeError(f"module 'rlm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
