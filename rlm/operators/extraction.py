"""The task of `--each`: every thing of a kind in an item, each with its own quote."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from rlm.operators.instruction import NOT_JSON, Instruction
from rlm.operators.task import Answer, Flawed
from rlm.runs.quotes import find_quote
from rlm.runs.schema import closed

_THINGS_EXPECTED = 4

Thing = dict[str, Any]
Span = tuple[int, int]


class Extraction(Instruction):
    """The task of `--each`.

    An answer's result is a list of things, each with `result`, `quote` and `at`, the quote's offset in the item.
    """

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
        things: list[Thing] = []
        problems: list[str] = []
        for given in listed or ():
            thing = self._thing(given, source, things)
            if isinstance(thing, str):
                problems.append(thing)
            elif thing:
                things.append(thing)
        answer = Answer(sorted(things, key=lambda thing: thing["at"]))
        return Flawed(problems[0], answer) if problems else answer

    def _thing(self, given: object, source: str, earlier: list[Thing]) -> Thing | str | None:
        """Reads one entry as a thing, or says what is wrong with it.

        None for an entry that says nothing, or says again what is there only once.
        """
        if not isinstance(given, dict) or "result" not in given:
            return "an entry had no result"
        result, quote = given["result"], given.get("quote")
        if result is None or (isinstance(result, dict) and all(value is None for value in result.values())):
            return None
        checked = self._checked(result)
        if isinstance(checked, str):
            return checked
        if not isinstance(quote, str) or not find_quote(quote, source):
            return f"the quote {json.dumps(str(quote)[:80], ensure_ascii=False)} was not in the item's text"
        if not (place := _place(quote, checked.result, source, earlier)):
            return None
        return {"result": checked.result, "quote": source[place[0] : place[1]], "at": place[0]}


def _place(quote: str, result: Any, source: str, earlier: list[Thing]) -> Span | None:
    """Which of a quote's places is meant, since words such as "30 days" may be there many times.

    Things are listed in the text's order, so it is the next one that is still free. None if this result has them all.
    """
    onward = max(0, earlier[-1]["at"] - len(quote) + 1) if earlier else 0
    quoted = set(map(_span, earlier))
    if free := next((place for place in _places(quote, source, onward) if place not in quoted), None):
        return free
    own = {_span(thing) for thing in earlier if thing["result"] == result}
    return next((place for at in (onward, 0) for place in _places(quote, source, at) if place not in own), None)


def _places(quote: str, source: str, at: int) -> Iterator[Span]:
    while span := find_quote(quote, source[at:]):
        yield at + span[0], at + span[1]
        at += span[1]


def _span(thing: Thing) -> Span:
    return thing["at"], thing["at"] + len(thing["quote"])
