"""The public functions that call a model."""

from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar, Unpack

from rlm.api import start
from rlm.api.blocking import CallingThread
from rlm.api.start import LimitOptions, ResumeOptions, RunOptions
from rlm.api.start_map import MapOptions, sort_out, start_map
from rlm.engine.reporter import check_listener
from rlm.runs.results import RunResult
from rlm.world.load.sources import Sources

Options = TypeVar("Options", bound=LimitOptions)


async def arun(question: str, sources: Sources = (), **options: Unpack[RunOptions]) -> RunResult:
    """Answers a question over files, folders, globs and Texts. Cancelling it stops the spending."""
    return await start.start(question, sources, options)


async def aresume(run_id: str, **options: Unpack[ResumeOptions]) -> RunResult:
    """Carries on a run that stopped, paying only for what it had not finished. `run_id` may be "last"."""
    return await start.resume(run_id, options)


def run(question: str, sources: Sources = (), **options: Unpack[RunOptions]) -> RunResult:
    """`arun`, for code that is not async. Tools and `on_event` are called in the calling thread."""
    thread = CallingThread()
    return thread.wait_for(start.start(question, sources, _relayed(options, thread), thread))


def resume(run_id: str, **options: Unpack[ResumeOptions]) -> RunResult:
    """`aresume`, for code that is not async."""
    thread = CallingThread()
    return thread.wait_for(start.resume(run_id, _relayed(options, thread), thread))


async def amap(instruction: str, sources: Sources | Iterable[Any] = (), **options: Unpack[MapOptions]) -> RunResult:
    """Applies an instruction to every row, line, chunk or document of the sources, or to every one of `items`."""
    return await start_map(instruction, *sort_out(sources, options.get("items")), options)


def map(instruction: str, sources: Sources | Iterable[Any] = (), **options: Unpack[MapOptions]) -> RunResult:
    """`amap`, for code that is not async."""
    thread = CallingThread()
    paths, values = sort_out(sources, options.get("items"))
    return thread.wait_for(start_map(instruction, paths, values, _relayed(options, thread), thread))


def _relayed(options: Options, thread: CallingThread) -> Options:
    given: LimitOptions = options
    if listener := given.get("on_event"):
        check_listener(listener)
        given["on_event"] = partial(thread.post, listener)
    return options
