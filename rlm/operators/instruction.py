"""What a map asks of a model, and which replies it accepts."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from rlm.engine.prompts import Prompts
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Message, Reply, Request
from rlm.operators.labels import Labels
from rlm.operators.task import Answer
from rlm.runs.journal import digest
from rlm.runs.quotes import find_quote
from rlm.runs.schema import checker, closed, embedded

_ID_CHARS = 4
# Output limits in tokens. Some models think before they answer, within the same limit.
_BASE_OUTPUT = 1024
_LABEL_OUTPUT, _VALUE_OUTPUT, _QUOTE_OUTPUT = 32, 400, 150
_EXAMPLE = re.compile(r"\s*(?:[-*]\s+)?(.*\S)\s*(?:->|=>|→)\s*(.*\S)\s*")
_THOUGHT = re.compile(r"\A.*</(?:think|thinking|reasoning)>", re.DOTALL)


class Instruction:
    """The task of a map: an instruction, with labels or a schema for its results.

    With `multi`, a result is a list of labels. With `part`, each item is a piece of something longer, so it may hold
    no answer even where there are labels.
    """

    template = "map"
    most_bytes = 400_000

    def __init__(
        self,
        prompts: Prompts,
        instruction: str,
        labels: Labels | None,
        schema: Mapping[str, Any] | None,
        *,
        cite: bool = False,
        multi: bool = False,
        part: bool = False,
    ) -> None:
        self._again = partial(type(self), prompts, instruction, labels, schema, cite=cite, multi=multi)
        self.prompts = prompts
        described = {label: meaning for label, meaning in (labels or {}).items() if meaning}
        if described or multi:
            instruction += "\n\n" + prompts.render("map_labels", described=described, multi=multi)
        self.instruction = instruction
        self.labels = list(labels) if labels and not multi else None
        self.schema = {"type": "array", "items": {"type": "string", "enum": list(labels or ())}} if multi else schema
        self.cite = cite
        self.part = part
        self._multi = multi
        self._nullable = part or not self.labels
        self._by_folding = {label.casefold(): label for label in labels or ()}
        self._problems = checker(schema) if schema else None

    @cached_property
    def output_each(self) -> int:
        value = _LABEL_OUTPUT if self.labels else 3 * _LABEL_OUTPUT if self._multi else _VALUE_OUTPUT
        return value + (_QUOTE_OUTPUT if self.cite else 0)

    def for_parts(self) -> "Instruction":
        return self._again(part=True)

    def join(self, parts: Sequence[tuple[int, Answer]]) -> Answer | None:
        first = parts[0][1]
        if self._multi:
            found = {label for _, part in parts for label in part.result}
            quote = next((part.quote for _, part in parts if part.quote), None)
            return Answer([label for label in self._by_folding.values() if label in found], quote)
        return first if self.labels and all(part.result == first.result for _, part in parts) else None

    def identity(self, spec: ModelSpec) -> bytes:
        return digest(spec.name, dict(spec.params), self._systems, self.labels, self.schema).encode()

    @cached_property
    def _systems(self) -> tuple[str, str]:
        """The system prompts: for one item, and for a pack."""
        values = {name: getattr(self, name) for name in ("instruction", "labels", "schema", "cite", "part")}
        single, packed = (self.prompts.render(self.template, **values, packed=packed) for packed in (False, True))
        return single, packed

    @cached_property
    def _reply_schemas(self) -> tuple[dict[str, Any], dict[str, Any]]:
        value, shared = embedded(self.schema or {"type": "string", **({"enum": [*self.labels]} if self.labels else {})})
        fields = self._fields(value)
        entries = {"type": "array", "items": closed({"id": {"type": "string"}, **fields})}
        return closed(fields) | shared, closed({"results": entries}) | shared

    def _fields(self, value: dict[str, Any]) -> dict[str, Any]:
        """The schemas of the fields of one item's entry, given that of a result."""
        quote = {"quote": {"type": ["string", "null"]}} if self.cite else {}
        return {**quote, "result": self._or_null(value)}

    def _or_null(self, value: dict[str, Any]) -> dict[str, Any]:
        return {"anyOf": [value, {"type": "null"}]} if self._nullable else value

    @cached_property
    def _drill(self) -> Request:
        """The start of every request to a small model.

        A small model learns a task from examples that are past turns, and a grammar leaves it only the labels.
        """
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
        if len(texts) == 1 and spec.can.grammar and not self._nullable and not self.cite and self.template == "map":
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
            refused = f"the model {reply.refused}. Another model may answer it"
            flaws = {"length": "it was cut at the output limit", "refusal": refused, "end": "it was empty"}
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
        """Reads the reply about one item. Where the provider enforces no shape, it is often the bare result."""
        if isinstance(value, dict) and "result" in value and value.keys() <= {"result", "quote", "quotes", "id"}:
            return self._entry(value, source)
        if value is NOT_JSON and self.schema is None and not text.lstrip().startswith(("{", "[", "```")):
            return self._entry({"result": _THOUGHT.sub("", text).strip()}, source)
        return "it was not JSON" if value is NOT_JSON else self._entry({"result": value}, source)

    def _entry(self, entry: Mapping[str, Any], source: str) -> Answer | str:
        """Reads one item's entry, and finds its quote in the source."""
        answer, quote = self._result(entry), entry.get("quote")
        if isinstance(answer, str) or not self.cite or answer.result is None or (self._multi and not answer.result):
            return answer
        span = find_quote(quote, source) if isinstance(quote, str) else None
        return Answer(answer.result, source[span[0] : span[1]]) if span else "the quote was not in the item's text"

    def _result(self, entry: Mapping[str, Any]) -> Answer | str:
        if "result" not in entry:
            return "it had no result"
        if entry["result"] is None and self._nullable:
            return Answer([] if self._multi else None)
        return self._checked(entry["result"])

    def _checked(self, result: Any) -> Answer | str:
        """The result as it is kept, if it has the form that was asked for."""
        if self._multi:
            found = set(map(self._label, result if isinstance(result, list) else [result]))
            chosen = [label for label in self._by_folding.values() if label in found]
            return "the result was not a list of the labels" if None in found else Answer(chosen)
        if self.labels:
            return Answer(label) if (label := self._label(result)) else "the result was not one of the labels"
        if self._problems:
            problems = self._problems(result)
            return f"the result did not fit the schema: {problems[0]}" if problems else Answer(result)
        if isinstance(result, dict | list):
            return "the result was not text"
        return Answer(result if isinstance(result, str) else json.dumps(result))

    def _label(self, given: Any) -> str | None:
        spelt = (given if isinstance(given, str) else json.dumps(given)).casefold()
        return self._by_folding.get(spelt.strip()) or self._by_folding.get(spelt.strip(" .*\"'"))


def _ids(texts: Sequence[str]) -> list[str]:
    """An id for each text. They depend on the whole pack, so no item can name another's, nor a model count to one."""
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
