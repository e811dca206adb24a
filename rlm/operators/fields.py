"""Turns a short list of fields, such as `party, days int`, into a JSON Schema."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from rlm.errors import UsageError, did_you_mean
from rlm.runs.schema import closed

_TYPES = {
    **dict.fromkeys(("str", "string", "text"), "string"),
    **dict.fromkeys(("int", "integer"), "integer"),
    **dict.fromkeys(("float", "number"), "number"),
    **dict.fromkeys(("bool", "boolean"), "boolean"),
    "date": "date",
}
_EXAMPLE = "--fields 'party, days int'"
# A schema that has none of these lets every value through.
_CONSTRAINTS = frozenset(
    {"type", "properties", "items", "enum", "const", "required", "$ref", "anyOf", "oneOf", "allOf", "not", "if"}
    | {"pattern", "minimum", "maximum", "minLength", "maxLength", "additionalProperties", "patternProperties"}
)
_ANNOTATIONS = frozenset({"title", "description", "default", "format", "$comment", "$schema", "$id"})


def fields_schema(given: object) -> dict[str, Any]:
    """The schema of fields written as `NAME [TYPE][: DESCRIPTION]`.

    They are separated by commas or, so that a description can hold one, by semicolons or line breaks.
    """
    if isinstance(given, str):
        given = re.split(r"[;\n]" if re.search(r"[;\n]", given.strip()) else ",", given)
    elif isinstance(given, Mapping):
        given = [f"{name} {getattr(kind, '__name__', kind)}" for name, kind in given.items()]
    entries = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(entry, str) for entry in entries):
        raise UsageError(f"fields must be a string or a list of strings, as in {_EXAMPLE}.")
    fields: dict[str, Any] = {}
    for name, field in (_field(entry) for entry in map(str, entries) if entry.strip()):
        if name.casefold() in map(str.casefold, fields):
            raise UsageError(f'--fields names "{name}" twice.')
        fields[name] = field
    if not fields:
        raise UsageError(f"--fields names no field. Write it as {_EXAMPLE}.")
    return closed(fields)


def _field(entry: str) -> tuple[str, dict[str, Any]]:
    head, _, about = (part.strip() for part in entry.partition(":"))
    if about.lower() in _TYPES and " " not in head:
        head, about = f"{head} {about}", ""
    name, *kind = head.split() or [""]
    if not name or name.startswith(("{", "[")):
        raise UsageError(f"--fields takes names, as in {_EXAMPLE}. A JSON Schema goes in --schema.")
    if len(kind) > 1 or (kind and kind[0].lower() not in _TYPES):
        typed = kind[-1].lower() in _TYPES
        joined = "_".join([name, *kind[:-1]]) + (" " if typed else "_") + kind[-1]
        nearest = "" if typed else did_you_mean(kind[-1].lower(), list(_TYPES))
        raise UsageError(
            f'The field "{head}" is not one name and a type.{nearest} The types are str, int, float, bool and date. '
            f"Put commas between fields, and write a longer name as {joined}."
        )
    type = _TYPES[kind[0].lower() if kind else "str"]
    # A model that may not say null makes a value up.
    field: dict[str, Any] = (
        {"type": ["string", "null"], "format": "date"} if type == "date" else {"type": [type, "null"]}
    )
    return name, field | ({"description": about} if about else {})


def refuse_would_be_schema(schema: Mapping[str, Any], option: str = "--fields ") -> None:
    """Refuses `{"party": "string"}` and its like. It is a valid JSON Schema, but one that checks nothing."""
    unknown = {name: value for name, value in schema.items() if name not in _CONSTRAINTS | _ANNOTATIONS}
    if not schema or (_CONSTRAINTS & schema.keys() and not any(map(_names_a_type, unknown.values()))):
        return
    if not unknown and not all(map(_names_a_type, schema.values())):
        return
    fields = ", ".join(f"{name} {_type_of(value)}".removesuffix(" str") for name, value in schema.items())
    raise UsageError(
        f"The schema lists fields, which JSON Schema would ignore. Write {option}{shlex.quote(fields)}, "
        'or put them under {"type": "object", "properties": {...}}.'
    )


def _names_a_type(value: object) -> bool:
    return isinstance(value, str) and value in _TYPES


def _type_of(value: object) -> str:
    """The short name of the type that a would-be schema gives a field, by name or by example."""
    named = value.get("type") if isinstance(value, Mapping) else value
    spelt = named if _names_a_type(named) else type(named).__name__
    return next((short for short, kind in _TYPES.items() if kind == _TYPES.get(str(spelt))), "str")
