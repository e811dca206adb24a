"""`cite`: pointing at the text, the row or the query that a claim rests on."""

from collections.abc import Collection, Mapping
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.names.finding import Hit
from rlm_sandbox.names.patterns import Pattern
from rlm_sandbox.names.subcalls import Subcalls
from rlm_sandbox.names.text import Piece
from rlm_sandbox.values import to_json

_SHOWN_CHARS = 200
_LINE_CHARS = 1000


class Citation(dict[str, Any]):
    """Its place and its quote, as a dict. In a text it is its marker."""

    marker = "[?]"

    def __str__(self) -> str:
        return self.marker

    def __format__(self, spec: str) -> str:
        return format(self.marker, spec)

    def __add__(self, text: object) -> str:
        return f"{self}{text}"

    def __radd__(self, text: object) -> str:
        return f"{text}{self}"

    def __repr__(self) -> str:
        place = f"{self['source']}:{self['line']}: " if self["line"] else ""
        return f"{self.marker} {place}{self['quote'][:_SHOWN_CHARS]}"


class Citations(list[Any]):
    def __str__(self) -> str:
        return "".join(dict.fromkeys(map(str, self)))


class Citer:
    def __init__(self, host: Host, subcalls: Subcalls, functions: Collection[str]) -> None:
        self._host, self._maps = host, subcalls.maps
        # In a run that release 0.1.0 began, a cell has to print just what it did then.
        self._text_only = "cite_row" not in functions

    def cite(self, hit_or_quote: Any, doc: Any = None, line: int | None = None) -> Any:
        """Cites a hit, a piece, a quote, a pattern, a row, a query's result or a map's, or each in a list."""
        what, doc = hit_or_quote, to_json(getattr(doc, "doc_id", doc))
        if self._text_only and not isinstance(what, list | tuple | Hit | Piece | str):
            raise TypeError(f"cite() takes a hit, a piece or an exact quote, not a {type(what).__name__}.")
        if not self._text_only and doc is None and (item := self._mapped(what)) is not None:
            return self._cite_result(what, item)
        if isinstance(what, list) and (query := getattr(what, "query", None)):
            return self._ask("cite_query", query=query)
        if isinstance(what, list | tuple):
            if self._text_only:
                return [self.cite(each, doc) for each in what]
            return Citations(self.cite(each, doc, line) for each in what if each is not None)
        if isinstance(what, Hit | Piece):
            return self._ask("cite", quote=what.text, doc=what.doc_id, start=what.start)
        if isinstance(what, Pattern):
            source = doc or getattr(what, "source", None)
            return self._ask("cite_example", example=what.example, doc=source, line=what.line)
        if isinstance(what, Mapping):
            return self._ask("cite_row", row=to_json(what), doc=doc)
        if not isinstance(what, str):
            return self._ask("cite_other", kind=type(what).__name__)
        return self._ask("cite", quote=what, doc=doc, start=None, **({} if line is None else {"line": line}))

    def _mapped(self, value: Any) -> Any:
        """The item that `llm_map` gave this result for, if it is one."""
        for items, results in reversed(self._maps):
            # Monty hands over copies, so there only a result that is like no other can be told.
            found = [at for at, result in enumerate(results) if result is value]
            if not found and isinstance(value, dict):
                found = [at for at, result in enumerate(results) if result == value]
            if len(found) == 1 and items[found[0]] is not value:
                return items[found[0]]
        return None

    def _cite_result(self, result: Any, item: Any) -> Any:
        """Words that a result took from its item, or else the whole item."""
        quote = result.get("quote") if isinstance(result, dict) else result
        if isinstance(result, dict) and isinstance(quote, str) and "item" in result and not isinstance(item, Mapping):
            return self._cite_evidence(quote, result.get("at"), item)
        if isinstance(item, Hit | Piece) and isinstance(quote, str) and " " in quote.strip() and quote in item.text:
            return self._ask("cite", quote=quote, doc=item.doc_id, start=item.start + item.text.index(quote))
        return self.cite(item)

    def _cite_evidence(self, quote: str, at: int | None, item: Any) -> Any:
        """A quote that the map has checked against its item."""
        if isinstance(item, str):
            # A line says better than a few of its words where it is from.
            return self.cite(item if "\n" not in item.strip() and len(item) <= _LINE_CHARS else quote)
        if not hasattr(item, "doc_id"):
            return self.cite(quote)
        offset = at if at is not None else max(0, item.text.find(quote))
        start = offset + (item.start if isinstance(item, Hit | Piece) else 0)
        return self._ask("cite", quote=quote, doc=item.doc_id, start=start)

    def _ask(self, function: str, **arguments: Any) -> Any:
        fields = self._host.call(function, **arguments)
        if self._text_only:
            return fields
        marker = fields.pop("marker")
        citation = Citation(fields)
        citation.marker = marker
        return citation
