"""The task of `--group-by`: one result for a group of rows, with the quotes that support it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rlm.operators.instruction import Instruction
from rlm.operators.task import Answer
from rlm.runs.quotes import find_quote

MOST_QUOTES = 5


class Summary(Instruction):
    """The task of `--group-by`. An answer's quote holds each checked quote on a line of its own."""

    template = "map_group"
    most_bytes = 60_000

    @cached_property
    def output_each(self) -> int:
        return super().output_each + 300

    def _fields(self, value: dict[str, Any]) -> dict[str, Any]:
        return {"quotes": {"type": "array", "items": {"type": "string"}}, "result": self._or_null(value)}

    def _entry(self, entry: Mapping[str, Any], source: str) -> Answer | str:
        answer = self._result(entry)
        if isinstance(answer, str) or answer.result is None:
            return answer
        given = entry.get("quotes", entry.get("quote"))
        listed = [quote for quote in (given if isinstance(given, list) else [given]) if isinstance(quote, str)]
        lines = [line for quote in listed for line in quote.splitlines() if line.strip()]
        found = [source[span[0] : span[1]] for line in lines if (span := find_quote(line, source))]
        if not found and (lines or self.cite):
            return "none of its quotes was in the group's rows"
        return Answer(answer.result, "\n".join(list(dict.fromkeys(found))[:MOST_QUOTES]) or None)
