"""What a map asks of a model, and which replies it accepts."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from rlm.engine.prompts import Prompts
from rlm.errors import UsageError
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Message, Reply, Request
from rlm.operators.task import Answer
from rlm.runs.journal import digest
from rlm.runs.quotes import find_quote
from rlm.runs.schema import checker, closed, embedded

_MOST_LABELS = 500
_ID_CHARS = 4
# Output limits in tokens. Some models think before they answer, within the same limit.
_BASE_OUTPUT = 1024
_LABEL_OUTPUT, _VALUE_OUTPUT, _QUOTE_OUTPUT = 32, 400, 150
_EXAMPLE = re.compile(r"\s*(?:[-*]\s+)?(.*\S)\s*(?:->|=>|→)\s*(.*\S)\s*")
_THOUGHT = re.compile(r"\A.*</(?:think|thinking|reasoning)>", re.DOTALL)


def checked_labels(given: object) -> list[str]:
    """The labels without their outer spaces. Raises unless they are distinct strings."""
    labels = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [None]
    if not all(isinstance(label, str) for label in labels):
        raise UsageError('labels must be a list of strings, such as ["billing", "auth"].')
    clean = [str.strip(label or "") for label in labels]
    if not 2 <= len(clean) <= _MOST_LABELS or not all(clean) or len({label.casefold() for label in clean}) < len(clean):
        raise UsageError(
            f"Give 2 to {_MOST_LABELS} labels, none empty and no two alike, as in --labels billing,auth,other."
        )
    return clean


class Instruction:
    """The task of a map: an instruction, with labels or a schema for its results.

    With `part`, each item is a piece of something longer, so it may hold no answer even where there are labels.
    """

    def __init__(
        self,
        prompts: Prompts,
        instruction: str,
        labels: Sequence[str] | None,
        schema: Mapping[str, Any] | None,
        *,
        cite: bool = False,
        part: bool = False,
    ) -> None:
        self.prompts = prompts
        self.instruction = instruction
        self.labels = labels
        self.schema = schema
        self.cite = cite
        self.part = part
        self.output_each = (_LABEL_OUTPUT if labels else _VALUE_OUTPUT) + (_QUOTE_OUTPUT if cite else 0)
        self._nullable = part or not labels
        self._by_folding = {label.casefold(): label for label in labels or ()}
        self._problems = checker(schema) if schema else None

    def for_parts(self) -> "Instruction":
        return Instruction(self.prompts, self.instruction, self.labels, self.schema, cite=self.cite, part=True)

    def identity(self, spec: ModelSpec) -> bytes:
        return digest(spec.name, dict(spec.params), self._systems, self.labels, self.schema).encode()

    @cached_property
    def _systems(self) -> tuple[str, str]:
        """For one item, and for a pack."""
        values = {name: getattr(self, name) for name in ("instruction", "labels", "schema", "cite", "part")}
        single, packed = (self.prompts.render("map", **values, packed=packed) for packed in (False, True))
        return single, packed

    @cached_property
    def _reply_schemas(self) -> tuple[dict[str, Any], dict[str, Any]]:
        value, shared = embedded(self.schema or {"type": "string", **({"enum": [*self.labels]} if self.labels else {})})
        fields: dict[str, Any] = {"quote": {"type": ["string", "null"]}} if self.cite else {}
        fields["result"] = {"anyOf": [value, {"type": "null"}]} if self._nullable else value
        entries = {"type": "array", "items": closed({"id": {"type": "string"}, **fields})}
        return closed(fields) | shared, closed({"results": entries}) | shared

    @cached_property
    def _drill(self) -> Request:
        """A small model learns a task from examples that are past turns, and a grammar leaves it only the labels."""
        turns: list[Message] = []
        words = []
        for line in self.instruction.splitlines():
            example = _EXAMPLE.fullmatch(line)
            if example and (label := self._by_folding.get(example[2].casefold())):
                turns += [Message("user", example[1]), Message("assistant", label)]
            elif line.strip(" :").casefold() not in ("examples", "example"):
                words.append(line)
        system = self.prompts.render("map_small", instruction="\n".join(words).strip(), labels=self.labels)
        choices = " | ".join(json.dumps(label, ensure_ascii=False) for label in self.labels or ())
        return Request(tuple(turns), system, 256, grammar=f"root ::= {choices}")

    def request(self, texts: Sequence[str], spec: ModelSpec, complaint: str = "") -> tuple[Request, list[str]]:
        if len(texts) == 1 and spec.can.grammar and not self._nullable and not self.cite:
            return replace(self._drill, messages=(*self._drill.messages, Message("user", texts[0]))), []
        if len(texts) == 1:
            system = f"{self._systems[0]}\n\n{complaint}".strip()
            limit = (_BASE_OUTPUT + 2 * self.output_each) * (4 if complaint else 1)
            return Request((Message("user", texts[0]),), system, limit, self._reply_schemas[0]), []
        ids = _ids(texts)
        lines = (json.dumps({"id": id, "text": text}, ensure_ascii=False) for id, text in zip(ids, texts, strict=True))
        limit = _BASE_OUTPUT + self.output_each * len(texts)
        return Request((Message("user", "\n".join(lines)),), self._systems[1], limit, self._reply_schemas[1]), ids

    def read(self, reply: Reply, ids: Sequence[str], sources: Sequence[str]) -> list[Answer | str]:
        if reply.stop != "end" or not reply.text.strip():
            flaws = {"length": "it was cut at the output limit", "refusal": "the model refused", "end": "it was empty"}
            return [flaws[reply.stop]] * len(sources)
        value = parse_json(reply.text)
        if not ids:
            return [self._single(value, reply.text, sources[0])]
        listed = value.get("results") if isinstance(value, dict) else value
        entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
        counts = Counter(str(entry.get("id")) for entry in entries)
        # Of two entries with one id, either could be another item's, so neither counts.
        by_id = {str(entry.get("id")): entry for entry in entries if counts[str(entry.get("id"))] == 1}
        return [
            self._entry(by_id[id], source) if id in by_id else "it had no one entry for this item"
            for id, source in zip(ids, sources, strict=True)
        ]

    def _single(self, value: Any, text: str, source: str) -> Answer | str:
        """Where the provider does not enforce the shape, a model often gives the bare result."""
        if isinstance(value, dict) and "result" in value and value.keys() <= {"result", "quote", "id"}:
            return self._entry(value, source)
        if value is NOT_JSON and self.schema is None and not text.lstrip().startswith(("{", "[", "```")):
            return self._entry({"result": _THOUGHT.sub("", text).strip()}, source)
        return "it was not JSON" if value is NOT_JSON else self._entry({"result": value}, source)

    def _entry(self, entry: Mapping[str, Any], source: str) -> Answer | str:
        if "result" not in entry:
            return "it had no result"
        result, quote = entry["result"], entry.get("quote")
        if result is None and self._nullable:
            return Answer(None)
        if self.labels:
            spelt = result if isinstance(result, str) else json.dumps(result)
            result = self._by_folding.get(spelt.strip().casefold()) or self._by_folding.get(
                spelt.strip(" .*\"'").casefold()
            )
            if result is None:
                return "the result was not one of the labels"
        elif self._problems:
            if found := self._problems(result):
                return f"the result did not fit the schema: {found[0]}"
        elif isinstance(result, dict | list):
            return "the result was not text"
        elif not isinstance(result, str):
            result = json.dumps(result)
        if not self.cite:
            return Answer(result)
        span = find_quote(quote, source) if isinstance(quote, str) else None
        return Answer(result, source[span[0] : span[1]]) if span else "the quote was not in the item's text"


def _ids(texts: Sequence[str]) -> list[str]:
    """They depend on every text in the pack, so no item can name another's. Nor can a model count its way to one."""
    seed, ids = hashlib.sha256("\0".join(texts).encode("utf-8", "replace")).digest(), dict[str, None]()
    while len(ids) < len(texts):
        seed = hashlib.sha256(seed).digest()
        ids |= dict.fromkeys(seed.hex()[at : at + _ID_CHARS] for at in range(0, 64, _ID_CHARS))
    return list(ids)[: len(texts)]


NOT_JSON: Any = object()


def parse_json(text: str) -> Any:
    """The JSON in a reply, despite a fence, reasoning or a sentence around it."""
    text = text.strip()
    if not text.startswith(("{", "[")):
        text = _THOUGHT.sub("", text).strip()
        if fenced := re.search(r"```(?:json)?\s*\n(.*)\n\s*```", text, re.DOTALL):
            text = fenced[1]
    for candidate in (text, text[text.find("{") : text.rfind("}") + 1]):
        with suppress(ValueError, RecursionError):
            value = json.loads(candidate, parse_constant=_refuse)
            # A lone surrogate could be written to no file.
            return (
                json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
                if "\\ud" in text.lower()
                else value
            )
    return NOT_JSON


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
