"""Recursive Language Models: let a model work on text far larger than its window."""

# Nothing is imported here, not even `typing`: hooks start this package on every tool call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rlm.api.functions import amap, aresume, arun, map, resume, run
    from rlm.errors import RLMError
    from rlm.runs.events import Event
    from rlm.runs.results import RunResult
    from rlm.server.app import run_server
    from rlm.world.load.sources import Text
    from rlm.world.results import SpanRef
    from rlm.world.session import Session
    from rlm.world.world import World

__version__ = "0.1.0"

__all__ = [
    "Event",
    "RLMError",
    "RunResult",
    "Session",
    "SpanRef",
    "Text",
    "World",
    "amap",
    "aresume",
    "arun",
    "map",
    "resume",
    "run",
    "run_server",
]

_MODULES = {
    "Event": "runs.events",
    "RLMError": "errors",
    "RunResult": "runs.results",
    "Session": "world.session",
    "SpanRef": "world.results",
    "Text": "world.load.sources",
    "World": "world.world",
    "run_server": "server.app",
    **dict.fromkeys(("run", "arun", "map", "amap", "resume", "aresume"), "api.functions"),
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'rlm' has no attribute {name!r}")
    return getattr(__import__(f"rlm.{_MODULES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
