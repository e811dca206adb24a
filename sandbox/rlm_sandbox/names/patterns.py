"""`patterns`: log lines grouped by pattern, with counts."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.names.documents import Document, Documents, Lines
from rlm_sandbox.names.finding import Hit
from rlm_sandbox.names.text import PAGE_CHARS, Piece, StoredText
from rlm_sandbox.values import Portable, to_json, to_text

_BATCH_LINES = 50_000
_BATCH_CHARS = 2_000_000
_LINE_CHARS = 4000
_SHOWN = 30
_SHOWN_CHARS = 200


class Pattern(Portable):
    def __init__(self, pattern: str, count: int, example: str, line: int, source: str | None = None) -> None:
        self.pattern, self.count, self.example, self.line = pattern, count, example, line
        if source is not None:
            self.source = source

    def _as_json(self) -> dict[str, Any]:
        return dict(vars(self))

    def _as_text(self) -> str:
        return self.pattern

    def __getitem__(self, name: str) -> Any:
        if name not in vars(self):
            raise KeyError(f"A pattern has .pattern, .count, .example and .line, and no [{name}].")
        return vars(self)[name]

    def __repr__(self) -> str:
        more = "..." if len(self.pattern) > _SHOWN_CHARS else ""
        place = f"{self.source}:{self.line}" if "source" in vars(self) else f"line {self.line}"
        return f"{self.count:,}x from {place}: {self.pattern[:_SHOWN_CHARS]}{more}"


class Patterns(list[Pattern]):
    """`ungrouped` counts the lines whose pattern came after there were too many to hold."""

    ungrouped = 0

    def __repr__(self) -> str:
        count = f"{len(self):,} pattern{'' if len(self) == 1 else 's'}"
        count = f"showing {_SHOWN} of {count}; the rarest are last" if len(self) > _SHOWN else count
        more = f"; {self.ungrouped:,} more lines are too varied to group" if self.ungrouped else ""
        return "\n".join([f"[{count}{more}]", *map(repr, self[:_SHOWN])])


class Grouper:
    def __init__(self, host: Host, functions: Collection[str]) -> None:
        self._host, self._knows_logs = host, "log_patterns" in functions

    def patterns(self, lines: Any) -> Patterns:
        """Groups documents, a text, or any lines or hits by pattern, commonest first. A log goes by whole entries."""
        found = Patterns()
        if (
            self._knows_logs
            and (ids := _document_ids(lines))
            and (reply := self._host.call("log_patterns", doc_ids=ids))
        ):
            found += [Pattern(*group) for group in reply["groups"]]
            found.ungrouped = reply["ungrouped"]
            return found
        known: list[Any] = []
        for batch in _batches(lines):
            # The host keeps nothing between calls, so each batch brings the groups so far.
            reply = self._host.call("patterns", **{"doc_id": None, "lines": [], "numbers": [], **batch}, known=known)
            known = reply["groups"]
            found.ungrouped += reply["ungrouped"]
        found += [Pattern(*group) for group in known]
        return found


def _is_document(given: Any) -> bool:
    return isinstance(given, Document) or (isinstance(given, Lines) and given._cursor is None)


def _document_ids(given: Any) -> list[str]:
    """Empty unless whole documents, and nothing else, are given."""
    items: Iterable[Any] = given if isinstance(given, list | tuple | Documents) else [given]
    return [item._doc_id for item in items] if all(map(_is_document, items)) else []


def _batches(given: Any) -> Iterator[dict[str, Any]]:
    if _is_document(given):
        yield {"doc_id": given._doc_id}
        return
    lines: list[str] = []
    numbers: list[int] = []
    chars = 0
    for number, line in _numbered([given] if isinstance(given, str | StoredText | Hit) else given):
        lines.append(line[:_LINE_CHARS])
        numbers.append(number)
        chars += len(line)
        if len(lines) >= _BATCH_LINES or chars >= _BATCH_CHARS:
            yield {"lines": to_json(lines), "numbers": numbers}
            lines, numbers, chars = [], [], 0
    yield {"lines": to_json(lines), "numbers": numbers}


def _numbered(items: Iterable[Any]) -> Iterator[tuple[int, str]]:
    """Hits, pieces and documents know their lines. Other items count on from the one before."""
    number = 0
    for item in items:
        if isinstance(item, str) and "\n" not in item:
            number += 1
            yield number, item
            continue
        first = item.line if isinstance(item, Hit | Piece) else 1 if isinstance(item, Document) else number + 1
        for number, line in enumerate(_split(item if isinstance(item, StoredText) else to_text(item)), first):
            yield number, line


def _split(text: str | StoredText) -> Iterator[str]:
    rest = ""
    for at in range(0, len(text), PAGE_CHARS):
        *lines, rest = (rest[:_LINE_CHARS] + text[at : at + PAGE_CHARS]).split("\n")
        yield from lines
    if rest:
        yield rest
