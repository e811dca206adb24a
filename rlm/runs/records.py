"""A map's record: one row of its results."""

import json
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

RESULT = "result"

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


class Record(NamedTuple):
    source: str
    line: int | None
    page: int | None
    item: Any
    result: Any
    quote: str | None
    error: str | None
    extra: Mapping[str, Any] = MappingProxyType({})
    """Fields that only some maps have, such as `sheet`."""

    def as_dict(self, name: str = RESULT) -> dict[str, Any]:
        """The record as a dict. `name` is what the result is called."""
        source, line, page, item, result, quote, error, extra = self
        return {
            "source": source,
            "line": line,
            "page": page,
            "item": item,
            name: result,
            "quote": quote,
            "error": error,
            **extra,
        }


def to_json(value: Any) -> str:
    """The value as strict JSON, in which a number that is not finite is null."""
    try:
        return _encode(value)
    except ValueError:
        return _encode(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
