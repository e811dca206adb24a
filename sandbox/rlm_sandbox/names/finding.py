"""`search`, `grep`, `chunks` and `rank`: finding text."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.names.text import Piece, Reader, StoredText
from rlm_sandbox.values import Portable, to_json, to_text

_FIELDS = ("doc_id", "source", "line", "page", "location", "start", "end", "text")
_INLINE_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_SHOWN_CHARS = 300


class Hit(Portable):
    doc_id: str
    source: str
    line: int
    page: int | None
    location: str | None
    start: int
    end: int
    text: str

    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update(dict.fromkeys(_FIELDS), **fields)

    def _as_json(self) -> dict[str, Any]:
        return dict(vars(self))

    def _as_text(self) -> str:
        return self.text

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str) or name not in vars(self):
            raise KeyError(f"A hit has {', '.join('.' + field for field in vars(self))}, and no [{name}].")
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)

    def keys(self) -> list[str]:
        return list(vars(self))

    def __contains__(self, part: str) -> bool:
        return part in self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hit) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.doc_id, self.start, self.end))

    def _place(self) -> str:
        return f"{self.source}:{self.line}" + (f" ({self.location})" if self.location else "")

    def _lines(self) -> dict[int, str]:
        """With `context`, the hit and the lines around it, numbered as grep numbers them."""
        before, after = self.get("before", []), self.get("after", [])
        around = {**dict(enumerate(before, self.line - len(before))), **dict(enumerate(after, self.line + 1))}
        lines = {number: f"{number}- {text[:_SHOWN_CHARS]}" for number, text in around.items()}
        return dict(sorted((lines | {self.line: f"{self.line}: {self.text[:_SHOWN_CHARS]}"}).items()))

    def __str__(self) -> str:
        return repr(self) if "before" in vars(self) else f"{self._place()}: {self.text}"

    def __repr__(self) -> str:
        if "before" in vars(self):
            return "\n".join([self._place(), *self._lines().values()])
        text = self.text.strip().replace("\n", "\\n")
        if len(text) > _SHOWN_CHARS:
            text = f"{text[:_SHOWN_CHARS]}... ({len(self.text):,} chars in .text)"
        return f"{self._place()}: {text}"


class Hits(list[Hit]):
    """`total` counts every match, including those beyond the limit."""

    total = 0

    def __repr__(self) -> str:
        if len(self) < self.total:
            count = f"showing {len(self):,} of {self.total:,} hits"
        else:
            count = f"{len(self):,} hit{'' if len(self) == 1 else 's'}"
        shown = _in_context(self) if self and all(_has_context(hit) for hit in self) else map(repr, self)
        return "\n".join([f"[{count}]", *shown])


class Passages(Hits):
    """What `search` ranked. A passage needs only one of the query's words, so `total` counts nothing in the text."""

    def __repr__(self) -> str:
        count = {0: "no passages", 1: "the best passage"}.get(len(self), f"the {len(self):,} best passages")
        return "\n".join([f"[{count}; search only ranks, so count with grep or sql]", *map(repr, self)])


def _has_context(hit: object) -> bool:
    return isinstance(hit, Hit) and "before" in vars(hit)


def _in_context(hits: list[Hit]) -> Iterable[str]:
    """Under its source, each line once, with a rule where lines are left out."""
    for source, together in itertools.groupby(hits, lambda hit: hit.source):
        group = list(together)
        lines = {number: line for hit in group for number, line in hit._lines().items()}
        lines |= {hit.line: hit._lines()[hit.line] for hit in group}
        yield source
        for number in sorted(lines):
            if number - 1 not in lines and number > group[0].line:
                yield "--"
            yield lines[number]


class Finder:
    def __init__(self, host: Host, reader: Reader, functions: Collection[str]) -> None:
        self._host, self._reader = host, reader
        # In a run that release 0.1.0 began, a cell has to print just what it did then.
        self._ranked = Passages if "sql" in functions else Hits

    def search(self, query: str, limit: int = 10, **options: Any) -> Hits:
        """The passages that best match the words of `query`."""
        return _hits(self._host.call("search", query=to_json(query), limit=limit, **to_json(options)), self._ranked)

    def grep(self, pattern: str | re.Pattern[str], limit: int = 100, **options: Any) -> Hits | Counter[str]:
        """The lines that match a regular expression; `.total` counts them all.

        `context` adds that many lines `.before` and `.after`. `count_by` gives a Counter of a group, or of "source".
        """
        if isinstance(pattern, re.Pattern):
            flags = "".join(letter for letter, flag in _INLINE_FLAGS.items() if pattern.flags & flag)
            pattern = (f"(?{flags})" if flags else "") + to_json(pattern.pattern)
        reply = self._host.call("grep", pattern=to_json(pattern), limit=limit, **to_json(options))
        return Counter(reply["counts"]) if "counts" in reply else _hits(reply)

    def chunks(self, size: int = 50_000) -> list[Piece]:
        """The corpus in pieces of at most `size` characters."""
        return [Piece(self._reader, *place) for place in self._host.call("chunks", size=size)]

    def rank(self, query: str, items: Iterable[Any], limit: int | None = None) -> list[Any]:
        """The items that match `query`, best first."""
        if isinstance(items, str | StoredText):
            raise TypeError("rank(query, items) takes a list of items, not one text.")
        items = list(items)
        order = self._host.call("rank", query=to_json(query), items=[to_text(item) for item in items])
        return [items[index] for index in order[:limit]]


def _hits(reply: dict[str, Any], kind: type[Hits] = Hits) -> Hits:
    hits = kind(map(Hit, reply["hits"]))
    hits.total = reply["total"]
    return hits
