"""The arguments of each tool: how they are checked, and how they are described in few bytes."""

import json
from contextlib import suppress
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from rlm.config.settings import explain
from rlm.errors import UsageError, did_you_mean
from rlm.world.load.requests import SOURCE_TYPES
from rlm.world.searching import METHODS

MOST_REQUEST_CHARS = 16 * 2**20
# JSON libraries give up at about 200 levels, so anything near that could be stored but never sent back.
_MOST_LEVELS = 100


def _choice(*names: str, **options: Any) -> Any:
    """A field with fixed choices.

    It is listed as an enum, but checked by the world, whose message is the better one.
    """
    return Field(json_schema_extra={"enum": list(names)}, **options)


def _no_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _shallow(value: object) -> object:
    level = [value]
    for _ in range(_MOST_LEVELS):
        nested = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        level = [entry for entries in nested for entry in entries]
    if level:
        raise ValueError(f"Input should be nested less than {_MOST_LEVELS} levels deep")
    return value


def _decoded(value: object) -> object:
    """An object or a list that was sent as a JSON string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


Number = Annotated[int, Field(ge=-(2**53), le=2**53), BeforeValidator(_no_bool)]
Count = Annotated[int, Field(ge=0, le=2**53), BeforeValidator(_no_bool)]
Id = Annotated[str, Field(max_length=200)]
Ids = Annotated[list[Id], Field(max_length=10_000)]


class Nested(BaseModel):
    """As in rlm-mcp, unknown keys within an argument are dropped."""

    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: object, info: ValidationInfo) -> object:
        """Reads an argument as the client meant it.

        Some clients send an object as a JSON string, or null for what they leave out. Text stays text.
        """
        field = cls.model_fields[info.field_name or ""]
        if value is None and not field.is_required():
            return field.get_default(call_default_factory=True)
        return value if _takes_text(field.annotation) else _decoded(value)


def _takes_text(annotation: Any) -> bool:
    return annotation is str or (type(None) in get_args(annotation) and get_args(annotation)[0] in (str, Id))


class Arguments(Nested):
    def session_hints(self) -> list[str]:
        """Ids that tell which session is meant."""
        return []


class InSession(Arguments):
    session_id: Id | None = None


class Compactable(InSession):
    compact: bool = False


class Hints(Nested):
    root_model: str | None = None
    subcall_model: str | None = None
    bulk_model: str | None = None


class Config(Nested):
    max_tool_calls: Number | None = None
    max_chars_per_response: Number | None = None
    max_chars_per_peek: Number | None = None
    chunk_cache_enabled: bool | None = None
    model_hints: Hints | None = None


class Create(Arguments):
    name: Id | None = None
    config: Config | None = None


class ListSessions(Arguments):
    limit: Count = 50
    offset: Count = 0


class Source(Nested):
    type: str = _choice(*SOURCE_TYPES, default="file")
    path: str | None = Field(default=None, max_length=8000, description="Path, glob or URL")
    url: str | None = Field(default=None, max_length=8000)
    content: str | None = Field(default=None, description="For inline")
    name: Id | None = Field(default=None, description="Labels inline text")
    recursive: bool = False
    include_pattern: str | None = Field(default=None, description="Regex on the path")
    exclude_pattern: str | None = None
    token_count_hint: Count | None = None
    delimiter: str | None = Field(default=None, max_length=8)
    no_header: bool = False


class Load(Compactable):
    sources: list[Annotated[Source, BeforeValidator(_decoded)]] = Field(max_length=10_000)
    offset: Count = Field(default=0, description="Pages the reply's lists")


class ListDocuments(Compactable):
    source: str = Field(default="", description="Part of a path or command")
    limit: Count = 100
    offset: Count = 0


class Peek(InSession):
    doc_id: Id
    start: Number = 0
    end: Number = Field(default=-1, description="Exclusive; -1 is the end")
    start_line: Number | None = Field(default=None, description="From 1; in place of start and end")
    end_line: Number | None = Field(default=None, description="Inclusive")
    line_numbers: bool = False

    def session_hints(self) -> list[str]:
        return [self.doc_id]


class Strategy(Nested):
    type: str = _choice("fixed", "lines", "delimiter")
    chunk_size: Number = Field(default=50_000, description="fixed: characters")
    line_count: Number = 100
    overlap: Number = 0
    delimiter: str | None = Field(default=None, description="Regex; each match starts a chunk")
    max_chunks: Number | None = None


class CreateChunks(Compactable):
    doc_id: Id | None = None
    doc_ids: Ids = []
    path: str | None = Field(default=None, max_length=1000, description="Glob; * is all")
    strategy: Strategy
    offset: Count = 0

    def session_hints(self) -> list[str]:
        return [self.doc_id] if self.doc_id else self.doc_ids


class GetSpans(Compactable):
    span_ids: Ids
    offset: Count = 0

    def session_hints(self) -> list[str]:
        return self.span_ids


class Search(Compactable):
    query: str = Field(coerce_numbers_to_str=True)
    method: str = _choice(*METHODS, default_factory=str)
    doc_ids: Ids = []
    path: str | None = Field(default=None, max_length=1000, description="Glob, or part of a source")
    limit: Count = 10
    offset: Count = 0
    context_chars: Count = 200

    def session_hints(self) -> list[str]:
        return self.doc_ids


class Range(Nested):
    doc_id: Id | None = None
    start: Number | None = None
    end: Number | None = None


class Provenance(Nested):
    model: Id | None = None
    prompt_hash: Id | None = None
    tool: Id | None = None
    timestamp: Id | None = None


class StoreArtifact(InSession):
    type: Id = Field(description="Such as summary, extraction, classification")
    content: Annotated[dict[str, Any], BeforeValidator(_shallow)]
    span_id: Id | None = None
    span: Range | None = None
    provenance: Provenance | None = None

    def session_hints(self) -> list[str]:
        return list(filter(None, [self.span_id, self.span.doc_id if self.span else None]))


class ListArtifacts(Compactable):
    span_id: Id | None = None
    type: Id | None = None
    content: bool = False
    missing: bool = False
    offset: Count = 0

    def session_hints(self) -> list[str]:
        return [self.span_id] if self.span_id else []


class GetArtifact(InSession):
    artifact_id: Id
    offset: Count = 0

    def session_hints(self) -> list[str]:
        return [self.artifact_id]


class Command(Nested):
    code: str
    language: Id | None = None


class Execute(InSession):
    code: str | None = None
    language: Id = Field(default="python", description="python, sql, shell, or an interpreter on PATH")
    commands: list[Annotated[Command, BeforeValidator(lambda one: {"code": one} if isinstance(one, str) else one)]] = (
        Field(default=[], description="Several, run in order, in place of code")
    )
    doc_ids: Ids = []
    paths: Annotated[list[str], Field(max_length=1000)] = []
    timeout: float | None = Field(default=None, gt=0, le=3600, description="Seconds")

    def session_hints(self) -> list[str]:
        return self.doc_ids


def parse(model: type[Arguments], given: dict[str, Any]) -> Arguments:
    known = list(model.model_fields)
    for name in given.keys() - known:
        raise UsageError(
            f'Unknown argument "{name[:60]}".{did_you_mean(name[:60], known)} It takes: {", ".join(known)}.'
        )
    if _chars(given) > MOST_REQUEST_CHARS:
        raise UsageError(
            f"The request is over {MOST_REQUEST_CHARS:,} characters. Load the text from a file, or in parts."
        )
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise UsageError(
            f"Bad arguments, and nothing was done. Correct them and call again: {explain(error)}."
        ) from None


def _chars(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(len, value)) + sum(map(_chars, value.values()))
    if isinstance(value, list):
        return sum(map(_chars, value))
    return len(value) if isinstance(value, str) else 1


def input_schema(model: type[Arguments]) -> dict[str, Any]:
    """A tool's input schema.

    It is flat and plain, as every agent pays for it on every request, and some hosts reject $ref and anyOf.
    """
    whole = model.model_json_schema()

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in node:
            node = node | plain(node["anyOf"][0])
        if "$ref" in node:
            node = node | _without_docstring(whole["$defs"][node["$ref"].rpartition("/")[2]])
        kept: dict[str, Any] = {key: node[key] for key in ("type", "enum", "description", "required") if key in node}
        if node.get("default"):
            kept["default"] = node["default"]
        if "items" in node:
            kept["items"] = plain(node["items"])
        if "properties" in node:
            kept["properties"] = {name: plain(field) for name, field in node["properties"].items()}
        return kept

    return plain(_without_docstring(whole))


def _without_docstring(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key != "description"}
