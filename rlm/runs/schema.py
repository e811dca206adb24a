"""Reads the user's JSON Schema, and checks answers against it."""

import itertools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from rlm.errors import UsageError

_MOST_PROBLEMS = 8


class ClassSchema(dict[str, Any]):
    """A pydantic class's JSON Schema. A value must pass the class's own validators too."""

    def __init__(self, model: type[BaseModel]) -> None:
        try:
            super().__init__(_json_schema(model.model_json_schema()))
        except PydanticUserError as error:
            raise UsageError(f"The schema {model.__name__} cannot be written as JSON Schema: {error.message}") from None
        self.model = model

    def instance(self, value: Any) -> BaseModel:
        # As JSON, in which even a strict class takes a string for a date.
        return self.model.model_validate_json(json.dumps(value))

    def problems(self, value: Any) -> list[str]:
        try:
            self.instance(value)
        except ValidationError as error:
            return [f"{'.'.join(['$', *map(str, found['loc'])])}: {found['msg']}" for found in error.errors()]
        return []


def read_schema(given: object) -> dict[str, Any]:
    """A checked JSON Schema, from a pydantic class, a mapping, JSON text or a JSON file."""
    if isinstance(given, type) and issubclass(given, BaseModel):
        return ClassSchema(given)
    if not isinstance(given, Mapping | str | os.PathLike):
        raise UsageError(f"schema must be a pydantic class, a JSON Schema or the path of one, not {given!r:.60}.")
    if isinstance(given, str) and given.lstrip().startswith("{") and not os.path.exists(given):
        try:
            given = json.loads(given)
        except ValueError as error:
            raise UsageError(f"The schema is not valid JSON: {error}. In a shell, put it in single quotes.") from None
    return _json_schema(given)


def _json_schema(given: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    from jsonschema import SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    name = "The schema" if isinstance(given, Mapping) else f"The schema {os.fspath(given)}"
    try:
        schema = json.loads(
            json.dumps(dict(given)) if isinstance(given, Mapping) else Path(os.path.expanduser(given)).read_bytes()
        )
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}. Name a JSON Schema file.") from None
    except (ValueError, TypeError) as error:
        raise UsageError(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise UsageError(f'{name} must be a JSON object, such as {{"type": "integer"}}.')
    try:
        validators.validator_for(schema).check_schema(schema)
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise UsageError(f"{name} is not a valid JSON Schema at {error.json_path}: {error.message}.") from None
    except Unresolvable as error:
        raise UsageError(
            f'{name} refers to "{error.ref}", which is not in it. Put the definition under $defs.'
        ) from None
    return schema


def _references(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(reference := node.get("$ref"), str):
            yield reference
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _references(child)


@cache
def _formats() -> Any:
    """Checks the formats that providers enforce, and that need no further library. A time may lack its zone."""
    from jsonschema import FormatChecker

    formats = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
    for name, parse in (("date-time", datetime.fromisoformat), ("time", time.fromisoformat)):
        formats.checks(name, ValueError)(partial(_parses, parse))
    return formats


def _parses(parse: Callable[[str], object], value: object) -> bool:
    return not isinstance(value, str) or parse(value) is not None


def checker(schema: Mapping[str, Any]) -> Callable[[Any], list[str]]:
    """A function that says what is wrong with a value."""
    from jsonschema import validators
    from referencing import Registry

    # With a registry of its own, the validator fetches nothing.
    validator = validators.validator_for(schema)(schema, registry=Registry(), format_checker=_formats())

    def check(value: Any) -> list[str]:
        found = [
            f"{error.json_path}: {error.message if len(error.message) < 300 else '...' + error.message[-300:]}"
            for error in itertools.islice(validator.iter_errors(value), _MOST_PROBLEMS)
        ]
        return schema.problems(value)[:_MOST_PROBLEMS] if not found and isinstance(schema, ClassSchema) else found

    return check


def problems(value: Any, schema: Mapping[str, Any]) -> list[str]:
    return checker(schema)(value)


def embedded(schema: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A schema as part of a larger one: the part, and the definitions that must move to the new root."""
    part = {name: value for name, value in schema.items() if name not in ("$schema", "$id")}
    if any(not reference.startswith(("#/$defs/", "#/definitions/")) for reference in _references(part)):
        # It refers to its own root, which would now be another. It is still checked, only not enforced.
        return {}, {}
    return part, {name: part.pop(name) for name in ("$defs", "definitions") if name in part}


def closed(fields: dict[str, Any]) -> dict[str, Any]:
    """An object with exactly these fields."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def conform(value: Any, schema: Mapping[str, Any] | None) -> tuple[Any, list[str]]:
    """The value and what is wrong with it. A string of JSON stands for what it spells, if only that fits."""
    found = problems(value, schema) if schema else []
    if schema and found and isinstance(value, str):
        with suppress(ValueError):
            if not problems(parsed := json.loads(value), schema):
                return parsed, []
    return value, found
