"""What a cell's operators and built-in functions become, so that they work on stand-ins and may call the host."""

import itertools
import re
from typing import Any

from rlm_sandbox.monty.remote import (
    Documents,
    Lazy,
    Piece,
    Record,
    Remote,
    Rows,
    Text,
    ask,
    extras,
    markers,
    packed,
    slow,
)

_TICKS_PER_POLL = 500
_CALLABLES = ("function", "builtin_function_or_method", "method", "type", "partial")
_ESCAPES = {"\\n": "\n", "\\r": "\r", "\\t": "\t"}
_ticks = 0


def tick() -> None:
    """Lets the host interrupt a loop, which Monty cannot do without spoiling the variables."""
    global _ticks
    _ticks += 1
    if _ticks >= _TICKS_PER_POLL:
        _ticks = 0
        try:  # noqa: SIM105 - Monty has no contextlib
            ask("poll")
        except NotImplementedError:
            pass


def local(value: Any) -> Any:
    return value.local() if isinstance(value, Lazy) else value


def pairs(value: Any) -> Any:
    """What to give dict() in the value's place."""
    return value._fields if isinstance(value, Record) else local(value)


def item(value: Any, index: Any) -> Any:
    if isinstance(value, Remote):
        return value._item(index)
    if slow and id(value) in slow:
        try:
            return slow[id(value)]._item(index)
        except NotImplementedError:
            pass
    return value[index]


def attribute(value: Any, name: str, *default: Any) -> Any:
    if isinstance(value, Remote) and not hasattr(value, name):
        try:
            return value._attribute(name)
        except AttributeError:
            if not default:
                raise
    elif (found := extras(value)) and name in found[1]:
        return found[1][name]
    return getattr(value, name, *default)


def has_attribute(value: Any, name: str) -> bool:
    return attribute(value, name, tick) is not tick


def contains(part: Any, whole: Any) -> Any:
    if isinstance(whole, Documents):
        return ask("contains", whole._ref, packed(part))
    return part in (whole.local() if isinstance(whole, Lazy) else whole)


def truth(value: Any) -> Any:
    if isinstance(value, Remote):
        return value._item(slice(0, 1)) if isinstance(value, Rows) else value._length()
    return value


def length(value: Any) -> Any:
    return value._length() if isinstance(value, Remote) else len(value)


def represented(value: Any) -> Any:
    if id(value) in markers:
        return markers[id(value)][2]
    if isinstance(value, Remote) and not isinstance(value, Text):
        return ask("repr", packed(value), None)
    found = extras(value)
    return ask("repr", packed(value), found) if found else repr(value)


def printable(value: Any) -> Any:
    """What to give str() in the value's place."""
    if isinstance(value, Piece):
        return value.local()
    if id(value) in markers:
        return markers[id(value)][1]
    return represented(value) if isinstance(value, Remote) or extras(value) else value


def formattable(value: Any) -> Any:
    return value.local() if isinstance(value, Text) else printable(value)


def field(value: Any, conversion: str, spec: str) -> Any:
    """One field of an f-string."""
    if conversion == "r":
        value = represented(value)
    elif conversion:
        value = f"{value!a}" if conversion == "a" else str(printable(value))
    return format(formattable(value), spec)


def say(*values: Any, **options: Any) -> None:
    print(*[printable(value) for value in values], **options)


def show(value: Any) -> None:
    if value is not None:
        print(represented(value))


class _Zipped(Lazy):
    def __init__(self, sources: Any) -> None:
        self._sources = [iter(source) for source in sources]

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        items = []
        for source in self._sources:
            items.append(next(source))
        return tuple(items)


class _Numbered(Lazy):
    def __init__(self, source: Any, start: int) -> None:
        self._source, self._number = iter(source), start - 1

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        self._number += 1
        return self._number, next(self._source)


def zipped(*sources: Any, strict: bool = False) -> Any:
    if not strict and any(isinstance(source, Lazy) for source in sources):
        return _Zipped(sources)
    return iter(zip(*[local(source) for source in sources], strict=strict))


def numbered(iterable: Any, start: int = 0) -> Any:
    return _Numbered(iterable, start) if isinstance(iterable, Lazy) else iter(enumerate(iterable, start))


def islice(source: Any, *bounds: Any) -> Any:
    stop = slice(*bounds).stop
    if isinstance(source, Lazy) and stop is not None:
        source = [pair[1] for pair in _Zipped([range(stop), source])]
    return itertools.islice(local(source), *bounds)


def flattened(sources: Any) -> Any:
    return iter([value for source in sources for value in source])


def is_callable(value: Any) -> bool:
    return type(value).__name__ in _CALLABLES or hasattr(value, "__call__")  # noqa: B004


def _callable(function: Any) -> Any:
    return (lambda value: str(printable(value))) if function is str else function


def mapped(function: Any, *sources: Any) -> Any:
    function = _callable(function)
    if len(sources) == 1:
        return iter([function(value) for value in sources[0]])
    return iter([function(*values) for values in zipped(*sources)])


def filtered(function: Any, source: Any) -> Any:
    return iter([value for value in source if truth(value if function is None else function(value))])


def ordered(source: Any, key: Any = None, reverse: bool = False) -> Any:
    items = list(local(source))
    if key is None:
        return sorted(items, reverse=reverse)
    keys = [key(value) for value in items]
    return [items[at] for at in sorted(range(len(items)), key=lambda at: keys[at], reverse=reverse)]


def sort(items: Any, **options: Any) -> Any:
    if type(items) is not list:
        return items.sort(**options)
    items[:] = ordered(items, **options)
    return None


def _extreme(pick: Any) -> Any:
    def extreme(*values: Any, key: Any = None, **options: Any) -> Any:
        if key is None and len(values) != 1:
            return pick(*values, **options)
        items = list(local(values[0]) if len(values) == 1 else values)
        if key is None or not items:
            return pick(items, **options)
        keys = [key(value) for value in items]
        return items[pick(range(len(items)), key=lambda at: keys[at])]

    return extreme


def sub(owner: Any, *args: Any, **options: Any) -> Any:
    """`re.sub` and a pattern's `sub`, which in Monty take no function and leave escapes such as \\n as they are."""
    module = type(owner) is type(re)
    if not (module or isinstance(owner, re.Pattern)):
        return owner.sub(*args, **options)
    names = ("pattern", "repl", "string", "count", "flags")[0 if module else 1 :]
    given = {"pattern": owner, **dict(zip(names, args, strict=False)), **options}
    if "repl" not in given or "string" not in given:
        return owner.sub(*args, **options)
    function = given["repl"]
    if isinstance(function, str):
        if "\\" in function:
            given["repl"] = "".join([_ESCAPES.get(part, part) for part in re.findall(r"(?s)\\.|.", function)])
        return re.sub(**given)
    text, parts, end = given["string"], [], 0
    matches = list(re.finditer(given["pattern"], text, given.get("flags", 0)))
    for match in matches[: given.get("count") or None]:
        parts += [text[end : match.start()], function(match)]
        end = match.end()
    return "".join([*parts, text[end:]])


REPLACED = {
    "len": length,
    "callable": is_callable,
    "print": say,
    "repr": represented,
    "getattr": attribute,
    "hasattr": has_attribute,
    "zip": zipped,
    "enumerate": numbered,
    "map": mapped,
    "filter": filtered,
    "sorted": ordered,
    "min": _extreme(min),
    "max": _extreme(max),
}
