"""The task of `--each`: every thing of a kind in an item, each with its own quote."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from rlm.operators.instruction import NOT_JSON, Instruction
from rlm.operators.task import Answer, Flawed
from rlm.runs.quotes import find_quote
from rlm.runs.schema import closed

_THINGS_EXPECTED = 4


class Extraction(Instruction):
    """An answer's result is a list of things, each with `result`, `quote` and `at`, the quote's offset in the item."""

    template = "map_each"
    # A model that reads much at once lists the first few things and the last, and overlooks the rest.
    most_bytes = 24_000

    @cached_property
    def output_each(self) -> int:
        return _THINGS_EXPECTED * super().output_each

    def join(self, parts: Sequence[tuple[int, Answer]]) -> Answer:
        return Answer([thing | {"at": start + thing["at"]} for start, part in parts for thing in part.result])

    def _fields(self, value: dict[str, Any]) -> dict[str, Any]:
        return {"found": {"type": "array", "items": closed({"quote": {"type": "string"}, "result": value})}}

    def _single(self, value: Any, text: str, source: str) -> Answer | str:
        if value is NOT_JSON:
            return "it was not JSON"
        return self._entry(value if isinstance(value, dict) else {"found": value}, source)

    def _entry(self, entry: Mapping[str, Any], source: str) -> Answer | str:
        listed = entry.get("found", entry.get("result", NOT_JSON))
        if not isinstance(listed, list | None):
            return 'it had no list under "found"'
        things: list[dict[str, Any]] = []
        problems: list[str] = []
        # Where each result's quote was last found, so that a thing which is there twice gets both places.
        reached: dict[str, int] = {}
        for given in listed or ():
            thing = self._thing(given, source, reached)
            if isinstance(thing, str):
                problems.append(thing)
            elif thing:
                things.append(thing)
        answer = Answer(sorted(things, key=lambda thing: thing["at"]))
        return Flawed(problems[0], answer) if problems else answer

    def _thing(self, given: object, source: str, reached: dict[str, int]) -> dict[str, Any] | str | None:
        """None for an entry that says nothing, or says again what is there only once."""
        if not isinstance(given, dict) or "result" not in given:
            return "an entry had no result"
        result, quote = given["result"], given.get("quote")
        if result is None or (isinstance(result, dict) and all(value is None for value in result.values())):
            return None
        checked = self._checked(result)
        if isinstance(checked, str):
            return checked
        if not isinstance(quote, str) or not (span := find_quote(quote, source)):
            return f"the quote {json.dumps(str(quote)[:80], ensure_ascii=False)} was not in the item's text"
        key = json.dumps([checked.result, source[span[0] : span[1]]])
        if key in reached:
            if not (later := find_quote(quote, source[reached[key] :])):
                return None
            span = reached[key] + later[0], reached[key] + later[1]
        reached[key] = span[1]
        return {"result": checked.result, "quote": source[span[0] : span[1]], "at": span[0]}
