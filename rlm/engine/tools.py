"""Offers the caller's own functions to the REPL. They run on the host, and never twice for one call."""

import asyncio
import inspect
import json
import keyword
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from rlm.errors import UsageError
from rlm.repl import CallError
from rlm.runs.budget import Stopped
from rlm.runs.excerpts import head_and_tail
from rlm.runs.journal import Journal

Tools = Mapping[str, Callable[..., Any]]

# Do not add to these: a program whose tool has the name of a later built-in keeps working, since the tool hides it.
_TAKEN = frozenset(
    {"context", "docs", "search", "grep", "chunks", "rank", "patterns", "cite", "answer"}
    | {"llm_query", "llm_query_batched", "llm_map", "rlm_query", "rlm_query_batched"}
    | {"FINAL", "FINAL_VAR", "SUBMIT", "SHOW_VARS"}
)
_UNFINISHED = "This call was cut short when the run stopped. It may or may not have taken effect, and was not repeated."


def describe_tools(tools: Tools) -> dict[str, str]:
    """Each tool's signature and docstring, for the prompt."""
    if not isinstance(tools, Mapping):
        raise UsageError('tools must map names to functions, as in {"lookup_user": lookup_user}.')
    described = {}
    for name, function in tools.items():
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name in _TAKEN:
            raise UsageError(f"A tool cannot be called {name!r}. Choose a Python name that the REPL does not use.")
        if not callable(function):
            raise UsageError(f"The tool {name} is not a function.")
        try:
            signature = str(inspect.signature(function))
        except ValueError:
            signature = "(...)"
        about = " ".join((inspect.getdoc(function) or "").split())[:1000]
        described[name] = f"`{name}{signature}`: {about}" if about else f"`{name}{signature}`"
    return described


class Toolbox:
    def __init__(self, tools: Tools, journal: Journal, executor: Executor | None) -> None:
        self._tools = tools
        self._journal = journal
        self._executor = executor

    async def call(self, agent: str, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        place = self._journal.place(agent, "tool", name, args, kwargs)
        outcome = self._journal.recall(place)
        if outcome is None:
            if name not in self._tools:
                raise Stopped("error", f"The run needs its tool {name}. Resume it with rlm.resume(run_id, tools=...).")
            self._journal.note(place, {"error": _UNFINISHED})
            outcome = await self._outcome(self._tools[name], args, kwargs)
            self._journal.note(place, outcome)
        if "error" in outcome:
            raise CallError(f"{name}: {outcome['error']}")
        return outcome["value"]

    async def _outcome(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            call = partial(function, *args, **kwargs)
            if inspect.iscoroutinefunction(function):
                value = call()
            elif self._executor:
                value = await asyncio.get_running_loop().run_in_executor(self._executor, call)
            else:
                value = await asyncio.to_thread(call)
            value = await value if inspect.isawaitable(value) else value
            return {"value": json.loads(json.dumps(to_jsonable_python(value, inf_nan_mode="null")))}
        except Exception as error:  # noqa: BLE001 - the caller's code may raise anything, and the model should hear of it
            return {"error": head_and_tail(f"{type(error).__name__}: {error}", 1000)}
