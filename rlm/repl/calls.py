"""Checks the calls that a cell makes, and passes them to the host's functions.

The arguments come from untrusted code. A function's annotations are the whole check: pydantic holds each argument to
them in strict mode, so bounds on sizes belong there too.
"""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, Field, ValidationError, validate_call

from rlm.errors import UsageError

HostFunction = Callable[..., Any]
Function = TypeVar("Function", bound=HostFunction)

Count = Annotated[int, Field(ge=0, le=2**62)]
Positive = Annotated[int, Field(ge=1, le=2**62)]

_MARK = "free_time"
_SHOULD_BE = "Input should be "
_STRICT = ConfigDict(strict=True)


class CallError(Exception):
    """Raised by a host function; the cell sees a RuntimeError with the same message."""


@dataclass(frozen=True)
class Noted:
    """A host function's result, with a note for the end of the cell's output."""

    value: Any
    note: str


def host_function(*, free_time: bool = False) -> Callable[[Function], Function]:
    """Marks a method that cells may call. One that is not async runs in a thread.

    With `free_time` the cell's clock stops during the call. That is for waiting on a model or a tool: a cell could
    loop for ever on any other call that took no time.
    """

    def mark(function: Function) -> Function:
        setattr(function, _MARK, free_time)
        return function

    return mark


def host_functions(*owners: object) -> dict[str, HostFunction]:
    """The marked methods of these objects, by name. A later owner's method replaces an earlier one's."""
    return {
        name: getattr(owner, name)
        for owner in owners
        for name, member in inspect.getmembers(type(owner))
        if hasattr(member, _MARK)
    }


class Calls:
    def __init__(self, functions: Mapping[str, HostFunction]) -> None:
        self._functions = dict(functions)
        self._validated: dict[str, HostFunction] = {}

    def stops_clock(self, name: str) -> bool:
        return getattr(self._functions.get(name), _MARK, False)

    async def answer(self, name: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
        """The reply for the worker, and any note."""
        try:
            result = await self._call(name, arguments)
        except (CallError, UsageError) as error:
            return {"error": str(error)}, None
        return ({"value": result.value}, result.note) if isinstance(result, Noted) else ({"value": result}, None)

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in self._functions:
            raise CallError(f"{name[:80]}() is not available here.")
        function = self._functions[name]
        if name not in self._validated:
            self._validated[name] = validate_call(config=_STRICT)(function)
        try:
            if inspect.iscoroutinefunction(function):
                return await self._validated[name](**arguments)
            return await asyncio.to_thread(lambda: self._validated[name](**arguments))
        except ValidationError as error:
            raise CallError(f"{name}(): {_first_problem(error, function)}") from None


def _first_problem(error: ValidationError, function: HostFunction) -> str:
    """What is wrong with the first wrong argument. A union gives one finding for each of its types."""
    findings = error.errors(include_url=False)
    first = findings[0]
    argument = str(first["loc"][0])[:80] if first["loc"] else "an argument"
    takes = f"It takes {', '.join(inspect.signature(function).parameters) or 'nothing'}."
    if first["type"] == "unexpected_keyword_argument":
        return f"got an unexpected keyword argument {argument!r}. {takes}"
    if first["type"].startswith("missing"):
        return f"{argument} is missing. {takes}"
    if not first["msg"].startswith(_SHOULD_BE):
        return f"{argument}: {first['msg']}."
    messages = dict.fromkeys(finding["msg"] for finding in findings if finding["loc"][:1] == first["loc"][:1])
    wanted = " or ".join(message.removeprefix(_SHOULD_BE) for message in messages)
    return f"{argument} must be {wanted}, not {first['input']!r:.80}."
