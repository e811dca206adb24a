"""Fits a JSON Schema to the subset that the providers' structured output accepts."""

from collections.abc import Mapping
from typing import Any

_KEPT = ("type", "enum", "const", "description", "title", "required")
_FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
# These give a value its shape. Without them, the model could be forced into a reply that the schema forbids.
_SHAPING = frozenset(
    ("allOf", "oneOf", "not", "if", "patternProperties", "prefixItems", "dependentSchemas", "definitions")
)


class _Unsupported(Exception):
    pass


def enforceable(schema: Mapping[str, Any], *, optional_fields: bool) -> dict[str, Any] | None:
    """The schema with its objects closed and its bounds left to the caller's validation, or None if it cannot fit."""
    if schema.get("type") != "object" or "anyOf" in schema or "$ref" in schema:
        return None
    try:
        return _fit(schema, optional_fields)
    except (_Unsupported, TypeError, AttributeError):
        return None


def _fit(node: object, optional_fields: bool) -> dict[str, Any]:
    if not isinstance(node, Mapping) or not _SHAPING.isdisjoint(node):
        raise _Unsupported
    if not any(keyword in node for keyword in ("type", "enum", "const", "anyOf", "$ref")):
        raise _Unsupported
    if "$ref" in node:
        # OpenAI rejects a reference that has any other keyword beside it, even a description.
        return {"$ref": node["$ref"]}
    fitted = {keyword: node[keyword] for keyword in _KEPT if keyword in node}
    if node.get("format") in _FORMATS:
        fitted["format"] = node["format"]
    for keyword in ("properties", "$defs"):
        if keyword in node:
            fitted[keyword] = {name: _fit(child, optional_fields) for name, child in node[keyword].items()}
    if "anyOf" in node:
        fitted["anyOf"] = [_fit(child, optional_fields) for child in node["anyOf"]]
    types = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    if "array" in types:
        fitted["items"] = _fit(node.get("items"), optional_fields)
    if "object" in types:
        fields, required = set(node.get("properties", ())), set(node.get("required", ()))
        if not fields or node.get("additionalProperties", False) is not False or required - fields:
            raise _Unsupported
        if fields - required and not optional_fields:
            raise _Unsupported
        fitted["additionalProperties"] = False
    return fitted
