"""Turns the values that cells make into JSON."""

import json
import math
import sys
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set
from enum import Enum
from typing import Any

_MAX_DEPTH = 100


class Portable:
    """One of the REPL's own objects, which knows how to leave the sandbox."""

    def _as_json(self) -> Any:
        return self._as_text()

    def _as_text(self) -> str:
        raise NotImplementedError


class Shown(str):
    """Reads the same whether it is printed or ends a cell."""

    def __repr__(self) -> str:
        return str(self)


def to_text(value: object) -> str:
    return value._as_text() if isinstance(value, Portable) else str(value)


def to_json(value: Any, *, as_text: bool = False, depth: int = 0) -> Any:
    """Converts a value to JSON types. With `as_text`, a hit becomes its text rather than its fields."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"This value contains itself, or is nested over {_MAX_DEPTH} deep, so it cannot become JSON.")

    def inner(item: Any) -> Any:
        return to_json(item, as_text=as_text, depth=depth + 1)

    if isinstance(value, Enum):
        return inner(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Portable):
        return value._as_text() if as_text else value._as_json()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        converted = {_key(inner(key)): inner(item) for key, item in value.items()}
        if len(converted) < len(value):
            raise ValueError('Two keys of this dict are the same in JSON, as 1 and "1" are. Use distinct strings.')
        return converted
    if isinstance(value, MappingView | Sequence | Iterator):
        return [inner(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, Set):
        return _sorted([inner(item) for item in value])
    return inner(_simplify(value))


def _key(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key, ensure_ascii=False)


def _sorted(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=json.dumps)


def _is(value: object, module: str, *names: str) -> bool:
    """isinstance without the import: a value's module is loaded already."""
    return module in sys.modules and any(isinstance(value, getattr(sys.modules[module], name)) for name in names)


def _simplify(value: Any) -> Any:
    if _is(value, "numpy", "generic", "ndarray") or _is(value, "pandas", "Index"):
        return value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    if _is(value, "pandas", "DataFrame"):
        return (value.reset_index() if any(value.index.names) else value).to_dict("records")
    if _is(value, "pandas", "Series"):
        return value.to_dict()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if _is(value, "datetime", "date", "time"):
        return value.isoformat()
    if _is(value, "decimal", "Decimal"):
        if not value.is_finite():
            return None
        return int(value) if value == value.to_integral_value() else float(value)
    if _is(value, "fractions", "Fraction"):
        return int(value) if value.denominator == 1 else float(value)
    if _is(value, "datetime", "timedelta") or _is(value, "pathlib", "PurePath") or _is(value, "uuid", "UUID"):
        return str(value)
    if _is(value, "ipaddress", "IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network"):
        return str(value)
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"A {type(value).__name__} cannot become JSON. Use strings, numbers, booleans, lists and dicts.")
