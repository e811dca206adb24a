"""Models that users bring as Python objects."""

import asyncio
import contextvars
import inspect
import math
import secrets
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from rlm.config.settings import ModelSettings, explain
from rlm.errors import UsageError
from rlm.models.apis import APIS
from rlm.models.prices import FREE, override
from rlm.models.protocol import BYTES_PER_TOKEN, Connection, Model, ModelError, OnText, Reply, Request, Tokens
from rlm.models.spec import ModelSpec
from rlm.models.wire import well_formed

PROVIDER = "python"

_WINDOW = 128_000
_MAX_OUTPUT = 16_384
_ATTRIBUTES = ("input_price", "output_price", "context_window", "max_output_tokens")
# The run's concurrency bounds the calls. The event loop's own pool is small, and the store's work waits in it.
_threads = ThreadPoolExecutor(4096, "rlm-model")
_marks: dict[int, str] = {}


class FunctionModel:
    """A model made of a function, to call a service of your own or to test your code with no server.

    Args:
        reply: Takes a `Request` and returns the reply's text, or a `Reply`. It may be async. If it is not, it runs
            in a thread, and several calls may run at once.
        name: What results and reports call it. By default, the function's name.
        input_price: USD per million input tokens.
        output_price: USD per million output tokens.
        context_window: The most tokens that a call can hold.

    Example:
        model = rlm.FunctionModel(lambda request: "billing" if "refund" in request.prompt else "other")
        rlm.map("Which team?", tickets, labels=["billing", "other"], model=model)
    """

    def __init__(
        self,
        reply: Callable[[Request], str | Reply | Awaitable[str | Reply]],
        *,
        name: str | None = None,
        input_price: float = 0,
        output_price: float = 0,
        context_window: int = _WINDOW,
    ) -> None:
        if not callable(reply):
            raise UsageError(f"reply must be a function that takes a request, not {type(reply).__name__}.")
        self.reply = reply
        self.name = getattr(reply, "__name__", "function").strip("<>") if name is None else name
        self.input_price = input_price
        self.output_price = output_price
        self.context_window = context_window
        describe(self)

    async def complete(self, request: Request) -> Reply | str:
        reply: Reply | str = await _call(self.reply, request)
        return reply


def describe(model: Model, stored_name: str | None = None) -> ModelSpec:
    """The spec of a user's model. A resumed run gives the name that it stored, as its journal is keyed by that."""
    if isinstance(model, type) or not callable(getattr(model, "complete", None)):
        raise UsageError(
            f"A model is a name, or an object with a complete(request) method, not {model!r:.80}. "
            "Wrap a function in rlm.FunctionModel."
        )
    label = getattr(model, "name", None) or type(model).__name__
    if not isinstance(label, str):
        raise UsageError(f"A model's name must be a string, not {type(label).__name__}.")
    try:
        given = ModelSettings.model_validate({key: getattr(model, key, None) for key in _ATTRIBUTES}, strict=True)
    except ValidationError as error:
        raise UsageError(f"The model {label} has a wrong {explain(error)}.") from None
    name = stored_name or f"{PROVIDER}:{label}@{_mark(model.reply if type(model) is FunctionModel else model)}"
    window = given.context_window or _WINDOW
    return ModelSpec(
        name=name,
        provider=PROVIDER,
        api=PROVIDER,
        id=label,
        base_url=None,
        api_key_env=None,
        context_window=window,
        max_output_tokens=given.max_output_tokens or min(_MAX_OUTPUT, window // 4),
        params={},
        prices=override(FREE, given, write_markup=1),
        can=APIS[PROVIDER].can,
        model=model,
    )


def _mark(owner: object) -> str:
    """Tells an object from every other. Cached answers are kept by a model's name, and two may be named alike."""
    if id(owner) in _marks:
        return _marks[id(owner)]
    mark = secrets.token_hex(6)
    # An object that takes no weak reference gets a new mark each time.
    with suppress(TypeError):
        weakref.finalize(owner, _marks.pop, id(owner), None)
        _marks[id(owner)] = mark
    return mark


async def connect(spec: ModelSpec, *_: object) -> Connection:
    assert spec.model is not None
    return _Custom(spec.id, spec.model)


class _Custom:
    """Holds a user's model to what the engine expects of a connection."""

    def __init__(self, name: str, model: Model) -> None:
        self._name = name
        self._model = model

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        try:
            given = await _call(self._model.complete, request)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"The model {self._name} raised {type(error).__name__}: {error}", "fatal") from error
        reply = given if isinstance(given, Reply) else Reply(given)
        if not isinstance(reply.text, str):
            raise ModelError(f"The model {self._name} returned {type(reply.text).__name__}, not text.", "fatal")
        text = well_formed(reply.text)
        output = min(request.max_tokens, math.ceil(len(text.encode()) / BYTES_PER_TOKEN))
        estimate = Tokens(math.ceil(request.size / BYTES_PER_TOKEN), output)
        return replace(reply, text=text, tokens=reply.tokens or estimate)

    async def aclose(self) -> None:
        if close := getattr(self._model, "aclose", None):
            await _call(close)


async def _call(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls a function that may or may not be async, without holding up the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)

    def run() -> Any:
        try:
            return function(*arguments)
        except StopIteration as error:
            # A future cannot carry this one, and would never finish.
            raise RuntimeError("StopIteration: it has no reply left") from error

    result = await asyncio.get_running_loop().run_in_executor(_threads, contextvars.copy_context().run, run)
    return await result if inspect.isawaitable(result) else result
