"""Checks the arguments of public functions against their annotations."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any, ParamSpec, TypeVar, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from rlm.errors import UsageError, did_you_mean

P = ParamSpec("P")
T = TypeVar("T")


def _as_list(given: object) -> object:
    if given is None:
        return ()
    return [given] if isinstance(given, str) else given


def refuse_flag(given: object) -> object:
    """Refuses a bool. pydantic would take True for the number 1."""
    if isinstance(given, bool):
        raise ValueError("Input should be a number")
    return given


NOT_A_FLAG = BeforeValidator(refuse_flag)
Strings = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
"""One string or several, as a tuple. A string is never taken for a list of its letters."""
Count = Annotated[int, Field(ge=0)]


def bad_argument(error: ValidationError, name: str | None = None) -> UsageError:
    """pydantic's first finding, as an error that names the argument."""
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    if not first["loc"] and not name:
        return UsageError(f"{message}.")
    given = (
        repr(first["input"]) if isinstance(first["input"], str | int | float | None) else type(first["input"]).__name__
    )
    return UsageError(f"Bad {name or first['loc'][0]} ({given[:60]}): {message}.")


def strings(given: str | Iterable[str] | None, name: str) -> tuple[str, ...]:
    """The argument `name` as `Strings`."""
    try:
        return _strings().validate_python(given)
    except ValidationError as error:
        raise bad_argument(error, name) from None


@functools.cache
def _strings() -> TypeAdapter[tuple[str, ...]]:
    return TypeAdapter(Strings)


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a wrong argument raise `UsageError`. Annotate with `SkipValidation` what the function checks itself."""
    signature = inspect.signature(function)

    @functools.cache
    def adapter(name: str) -> TypeAdapter[Any]:
        hint = get_type_hints(function, include_extras=True).get(name, Any)
        config = ConfigDict(arbitrary_types_allowed=True)
        return TypeAdapter(tuple[hint], config=config)  # type: ignore[valid-type]

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_unknown(kwargs, signature.parameters)
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            try:
                (bound.arguments[name],) = adapter(name).validate_python((value,))
            except ValidationError as error:
                raise bad_argument(error, name) from None
        return function(*bound.args, **bound.kwargs)

    return call


def known_keywords(function: Callable[P, T]) -> Callable[P, T]:
    """Makes an unknown keyword raise `UsageError`, with the nearest spelling."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_unknown(kwargs, known)
        return function(*args, **kwargs)

    return call


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in set(given).difference(known):
        raise UsageError(f'There is no option "{name}".{did_you_mean(name, list(known))}')
