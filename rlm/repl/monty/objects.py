"""Does what Monty's stand-ins ask of the objects of `rlm_sandbox.names`. No request is trusted.

A stand-in holds all that is needed to build its object again, so nothing has to be kept for it.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.names import offered
from rlm_sandbox.names.citing import Citation, Citations
from rlm_sandbox.names.documents import Document, Documents, Lines, Rows
from rlm_sandbox.names.finding import Hit, Hits, Passages
from rlm_sandbox.names.patterns import Pattern, Patterns
from rlm_sandbox.names.querying import Result
from rlm_sandbox.names.saving import Saver
from rlm_sandbox.names.text import PAGE_CHARS, ContextView, Piece, Reader, StoredText
from rlm_sandbox.values import Portable, Shown, to_text

# They run inside Monty. On the host, `format` could read any attribute, and `center` could fill the memory.
TEXT_METHODS = [name for name in dir(str) if not name.startswith("_")]

_COMPUTED = ("text", "times", "page", "location")
_STORED = ("doc_id", "source", "start", "end", "line")
_LISTS: dict[str, tuple[type[Any], tuple[str, ...]]] = {
    "Hits": (Hits, ("total",)),
    "Passages": (Passages, ("total",)),
    "Patterns": (Patterns, ("ungrouped",)),
    "Result": (Result, ("query", "columns", "total")),
}
"""The kinds of list that have attributes, which Monty's own lists cannot hold."""
_KEPT = 16
_FIRST_PAGE = 100
_PAGE = 5000

Ref = tuple[Any, ...]


class _Placed(Portable):
    def __init__(self, at: int, value: object) -> None:
        self.at, self._value = at, value

    def _as_text(self) -> str:
        return to_text(self._value)


class Objects:
    def __init__(self, host: Host, functions: list[str], tools: list[str], out: Saver) -> None:
        self._host, self._reader = host, Reader(host)
        self.names = out.names | offered(host, functions, tools)
        self._built = functools.lru_cache(_KEPT)(self._build)
        self._cursors: dict[tuple[Ref, int], Iterator[Any]] = {}
        self.requests: dict[str, Callable[..., Any]] = {
            "docs": lambda: self.names["docs"],
            "call": lambda name, args, kwargs: self.names[name](*self.unpacked(args), **self.unpacked(kwargs)),
            "len": lambda ref: len(self._built(ref)),
            "item": lambda ref, index: self._built(ref)[self.unpacked(index)],
            "contains": lambda ref, part: self.unpacked(part) in self._built(ref),
            "lines": lambda ref, first, last: self._built(ref).lines(first, last),
            "show": lambda ref, first, last: self._built(ref).show(first, last),
            "rows": lambda ref: self._built(ref).rows(),
            "attribute": self._attribute,
            "page": self._page,
            "rank": self._rank,
            "repr": self._repr,
        }

    def forget(self) -> None:
        """Drops the cursors and cached objects. Called between cells, when the host may have loaded more."""
        self._cursors.clear()
        self._built.cache_clear()
        if isinstance(docs := self.names.get("docs"), Documents):
            docs.forget()

    def attributes_of(self, kind: str) -> str:
        """What the names say of a missing attribute, for a stand-in of this kind."""
        blanks = {"Document": ("Document", "", "", 0, 0), "Piece": ("Piece", "", "", 0, 0, 0)}
        if kind not in blanks:
            return ""
        return f"It has {self._build(blanks[kind])._own_attributes()}."

    def unpacked(self, value: Any) -> Any:
        """The reverse of `rlm_sandbox.monty.remote.packed`."""
        match value:
            case list():
                return [item if type(item) is str else self.unpacked(item) for item in value]
            case ("remote", ref):
                return self._built(ref)
            case ("record", kind, fields):
                plain = {name: item for name, item in fields.items() if not name.startswith("_")}
                return Hit(plain) if kind == "Hit" else Pattern(**plain)
            case ("result", rows, extras):
                return _with_extras(self.unpacked(rows), extras)
            case ("dict", pairs):
                return {self.unpacked(key): self.unpacked(item) for key, item in pairs}
            case ("tuple", items):
                return tuple(self.unpacked(items))
            case ("set", items):
                return frozenset(self.unpacked(items))
            case ("slice", start, stop, step):
                return slice(start, stop, step)
            case ("regex", pattern, flags):
                return re.compile(pattern, flags & (re.IGNORECASE | re.MULTILINE | re.DOTALL))
            case ("other", kind, text):
                return type(kind, (), {"__str__": lambda _: text})()
        return value

    def _build(self, ref: Ref) -> Any:
        match ref:
            case ("Documents",):
                return self.names["docs"]
            case ("Document", str(doc_id), str(source), int(chars), int(lines)):
                entry = {"doc_id": doc_id, "source": source, "chars": chars, "lines": lines}
                return Document(self._host, self._reader, entry)
            case ("Piece", str(doc_id), str(source), int(start), int(end), int(line)):
                return Piece(self._reader, doc_id, source, start, end, line)
            case ("ContextView", int(chars)):
                return ContextView(self._reader, None, 0, chars)
            case ("Lines", str(doc_id), int(chars), int(count)):
                return Lines(self._host, self._reader, doc_id, chars, count)
            case ("Rows", str(doc_id)):
                return Rows(self._host, doc_id)
        raise TypeError("This is not one of the REPL's objects.")

    def _attribute(self, ref: Ref, name: str) -> Any:
        if name not in _COMPUTED:
            raise AttributeError(f"{ref[0]!r} object has no attribute {name!r}")
        return getattr(self._built(ref), name)

    def _page(self, ref: Ref, offset: int) -> list[Any]:
        items = self._cursors.pop((ref, offset), None) or itertools.islice(self._built(ref), offset, None)
        page, chars = [], 0
        for item in itertools.islice(items, _PAGE if offset else _FIRST_PAGE):
            page.append(item)
            chars += len(item) if isinstance(item, str) else 0
            if chars >= PAGE_CHARS:
                break
        self._cursors[ref, offset + len(page)] = items
        if len(self._cursors) > _KEPT:
            del self._cursors[next(iter(self._cursors))]
        return page

    def _rank(self, query: Any, items: list[Any], limit: int | None) -> list[int]:
        placed = list(itertools.starmap(_Placed, enumerate(self.unpacked(items))))
        return [item.at for item in self.names["rank"](self.unpacked(query), placed, limit)]

    def _repr(self, value: Any, extras: tuple[str, dict[str, Any]] | None) -> str:
        value = self.unpacked(value)
        return repr(_with_extras(value, extras) if extras else value)


def _with_extras(items: list[Any], extras: tuple[str, dict[str, Any]]) -> Any:
    kind, names = _LISTS[extras[0]]
    made = kind(items)
    vars(made).update({name: extras[1][name] for name in names})
    return made


def sent(value: Any) -> tuple[Any, ...]:
    """A result, as `rlm_sandbox.monty.remote` receives it."""
    kind = type(value).__name__
    if isinstance(value, Citation | Citations):
        return ("cited", dict(value) if isinstance(value, dict) else list(map(sent, value)), str(value), repr(value))
    if isinstance(value, Hit | Pattern):
        return ("object", kind, {"_shown": repr(value), "_text": str(value)}, vars(value))
    if isinstance(value, StoredText):
        stored = {name: vars(value)[name] for name in _STORED if name in vars(value)}
        return ("object", kind, {**stored, "_ref": (kind, *_place(value)), "_size": len(value), "_shown": repr(value)})
    if isinstance(value, Documents | Lines | Rows):
        size = len(value) if isinstance(value, Lines) else None
        return ("object", kind, {"_ref": (kind, *_place(value)), "_size": size, "_shown": f"<{value._noun}>"})
    if isinstance(value, Hits | Patterns | Result):
        extras = (kind, {name: getattr(value, name) for name in _LISTS[kind][1]})
        return (
            ("result", list(value), extras) if isinstance(value, Result) else ("list", list(map(sent, value)), extras)
        )
    if isinstance(value, Shown):
        return ("cited", str(value), str(value), str(value))
    if isinstance(value, list) and value and isinstance(value[0], Portable):
        return ("list", list(map(sent, value)), None)
    return ("counter", dict(value)) if isinstance(value, Counter) else ("value", value)


def _place(value: object) -> Ref:
    match value:
        case Document():
            return (value.doc_id, value.source, len(value), value._lines)
        case Piece():
            return (value.doc_id, value.source, value.start, value.end, value.line)
        case ContextView():
            return (len(value),)
        case Lines():
            return (value._doc_id, value._chars, len(value))
        case Rows():
            return (value._doc_id,)
    return ()
