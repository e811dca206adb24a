"""The built-in names among a cell's variables, and the ways to give the answer."""

import collections
from typing import Any

from rlm_sandbox import answers
from rlm_sandbox.monty.operations import REPLACED, local, printable
from rlm_sandbox.monty.remote import Text, ask, extras, hold, packed

_SIZED = (str, bytes, list, tuple, dict, set, frozenset, collections.deque)

built_in: dict[str, Any] = {}
answer: dict[str, Any] = {"content": "", "ready": False}
_look_up: list[Any] = []


def offer(functions: list[str], look_up: Any) -> None:
    """Sets up the built-in names. `look_up` gives the value of a cell's variable."""
    _look_up.append(look_up)
    for name in functions:
        built_in[name] = ask("docs") if name == "docs" else _rank if name == "rank" else _function(name)
    built_in.update({"FINAL": _final, "SUBMIT": _final, "FINAL_VAR": _final_var, "SHOW_VARS": _show_vars})


def load_context() -> None:
    built_in["context"] = ask("context")
    hold("context", ask("context_view"), built_in["context"])


def _function(name: str) -> Any:
    return lambda *args, **kwargs: ask("call", name, packed(args), packed(kwargs))


def _rank(query: Any, items: Any, limit: Any = None) -> Any:
    """Ranks items on the host. The items themselves come back, and not the host's copies."""
    if isinstance(items, (str, Text)):
        return ask("call", "rank", packed((query, items)), packed({}))
    items = list(local(items))
    texts = [packed(item) if hasattr(item, "_shown") else str(printable(item)) for item in items]
    return [items[at] for at in ask("rank", packed(query), texts, limit)]


def take_ready_answer(given: Any) -> None:
    if answers.is_ready(given):
        ask("give", packed(given["content"]))


def _final(value: Any) -> None:
    ask("give", packed(answers.content_of(answer) if value is answer else value))
    # The one exception that `except Exception` lets through.
    raise KeyboardInterrupt


def _final_var(name: Any) -> None:
    if not isinstance(name, str):
        _final(name)
    name = answers.variable_name(name)
    try:
        value = _look_up[0](name) if name.isidentifier() else _look_up
    except (NameError, SyntaxError):
        value = _look_up
    if value is _look_up:
        raise answers.no_variable(name)
    _final(value)


def _show_vars(scope: dict[str, Any]) -> str:
    return answers.listing(answers.listed(_own(scope), _describe))


def conclude(scope: dict[str, Any]) -> Any:
    """The variables, and the built-in names that were overwritten."""
    for given in (answer, scope["answer"]):
        if answers.is_ready(given):
            given["ready"] = False
    overwritten = [name for name, value in built_in.items() if scope.get(name, value) is not value]
    return answers.listed(_own(scope), _describe), overwritten


def _own(scope: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in scope.items()
        if not name.startswith("_")
        and name not in built_in
        and value is not REPLACED.get(name, scope)
        and type(value).__name__ != "module"
        and (name != "answer" or value is not answer)
    }


def _describe(value: Any) -> str:
    found = extras(value)
    kind = found[0] if found else type(value).__name__
    if isinstance(value, Text):
        return f"{kind}[{value._size}]"
    return f"{kind}[{len(value)}]" if isinstance(value, _SIZED) else kind
