"""Stand-ins for the objects of `rlm_sandbox.names`, which stay on the host, and the values that pass between the two.

Monty has no properties, and most of its special methods cannot call the host. So these have plain methods, and
`operations` calls them where a cell uses an operator or a built-in function.
"""

import collections
import datetime
import decimal
import pathlib
import re
from typing import Any

_MAX_DEPTH = 100
_KEPT_RESULTS = 200
_KEPT_ROWS = 300_000
_PLAIN = (str, int, float, bytes, datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
_LIBRARY = (decimal.Decimal, pathlib.Path)
# Monty walks a text that is not ASCII to slice it. From about this length, asking the host is faster.
_SLOW_CHARS = 4_000_000

host: list[Any] = []
slow: dict[int, Any] = {}
"""The stand-in for each long text that is held, by the text's id."""
markers: dict[int, Any] = {}
"""Each citation, or list of them, with its marker, by its id. It is a plain dict here, as Monty cannot subclass one."""
_held: dict[str, Any] = {}
_empty: dict[int, Any] = {}
_results: dict[int, Any] = {}
"""The latest results of `sql`, by their ids. An older one acts as a plain list, and its memory can be freed."""


def ask(request: str, *arguments: Any) -> Any:
    return _received(host[0](request, *arguments))


class Lazy:
    """A stand-in that needs the host to be read. `local` gives the str or list that it stands for."""

    def local(self: Any) -> Any:
        return [item for item in self]  # noqa: C416 - list() could not call the host


class Cursor(Lazy):
    def __init__(self, ref: Any) -> None:
        self._ref, self._offset, self._at, self._size = ref, 0, 0, 0
        self._page: list[Any] = []

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        at = self._at
        if at == self._size:
            self._page = ask("page", self._ref, self._offset)
            self._size, self._at, at = len(self._page), 0, 0
            self._offset += self._size
            if not self._size:
                raise StopIteration
        self._at = at + 1
        return self._page[at]


class Remote(Lazy):
    _ref: Any
    _size: int | None
    _shown: str

    def __repr__(self) -> str:
        return self._shown

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Remote) and self._ref == other._ref

    def __hash__(self) -> int:
        return hash(self._ref)

    def _length(self) -> Any:
        return ask("len", self._ref) if self._size is None else self._size

    def _item(self, index: Any) -> Any:
        return ask("item", self._ref, packed(index))

    def _attribute(self, name: str) -> Any:
        return ask("attribute", self._ref, name)


class Listed(Remote):
    def __eq__(self, other: object) -> bool:
        return bool(self.local() == other) if isinstance(other, list) else Remote.__eq__(self, other)

    def __hash__(self) -> int:
        return hash(self._ref)

    def index(self, *arguments: Any) -> Any:
        return self.local().index(*arguments)

    def count(self, item: Any) -> Any:
        return self.local().count(item)


class Documents(Listed):
    def __iter__(self) -> Any:
        return Cursor(self._ref)


class Stream(Listed):
    _cursor: Any = None

    def __iter__(self) -> Any:
        return Cursor(self._ref) if self._cursor is None else self._cursor

    def __next__(self) -> Any:
        self._cursor = iter(self)
        return next(self._cursor)


class Lines(Stream):
    pass


class Rows(Stream):
    pass


class Text(Remote):
    def __iter__(self) -> Any:
        return iter(self.local())

    def local(self) -> Any:
        """The text, fetched from the host and cached. Keeps one text only, as `Reader.remembered` does."""
        if "text" not in _held or _held["text"][0] != self:
            hold("text", self, ask("attribute", self._ref, "text"))
        return _held["text"][1]

    def _attribute(self, name: str) -> Any:
        return self.local() if name == "text" else ask("attribute", self._ref, name)


class Document(Text):
    def lines(self, first: Any = None, last: Any = None) -> Any:
        return ask("lines", self._ref, first, last)

    def show(self, first: Any = 1, last: Any = None) -> Any:
        return ask("show", self._ref, first, last)

    def rows(self) -> Any:
        return ask("rows", self._ref)


class Piece(Text):
    pass


class ContextView(Text):
    pass


class Record:
    """A record copied from the host, so that reading it never needs the host."""

    _fields: dict[str, Any]
    _shown: str
    _text: str
    _list: Any = None

    def __repr__(self) -> str:
        return self._shown

    def __str__(self) -> str:
        return self._text

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, str) and name in self._fields:
            return self._fields[name]
        return _refuse_key(self, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(self._shown)

    def get(self, name: str, default: Any = None) -> Any:
        return self._fields.get(name, default)

    def keys(self) -> list[str]:
        return list(self._fields)


class Hit(Record):
    def __contains__(self, part: str) -> bool:
        return part in self._fields["text"]


class Pattern(Record):
    pass


_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Documents, Lines, Rows, Document, Piece, ContextView, Hit, Pattern)
}


def _refuse_key(record: Record, name: Any) -> None:
    fields = ", ".join("." + field for field in record._fields)
    raise KeyError(f"A {type(record).__name__.lower()} has {fields}, and no [{name}].")


def connect(function: Any, text_methods: list[str]) -> None:
    host.append(function)
    for name in text_methods:
        setattr(Text, name, eval(f"lambda self, *args, **kwargs: self.local().{name}(*args, **kwargs)"))


def hold(role: str, stand_in: Any, text: Any) -> None:
    if role in _held:
        slow.pop(id(_held[role][1]), None)
    _held[role] = (stand_in, text)
    if isinstance(text, str) and len(text) >= _SLOW_CHARS and not text.isascii():
        slow[id(text)] = stand_in


def extras(items: Any) -> Any:
    """The kind and attributes of a list from the host, such as `.total`, or None.

    Monty cannot subclass list, and a real list serves cells best. So its records carry these for it.
    """
    if type(items) is not list:
        return None
    if id(items) in _results:
        return _results[id(items)][1]
    if id(items) in _empty:
        return _empty[id(items)][1]
    for item in items:
        if not isinstance(item, Record):
            break
        if item._list is not None and item._list[0] is items:
            return item._list[1]
    return None


def _received(sent: Any) -> Any:
    tag = sent[0]
    if tag == "value":
        return sent[1]
    if tag == "counter":
        return collections.Counter(sent[1])
    if tag == "cited":
        cited = [_received(item) for item in sent[1]] if isinstance(sent[1], list) else sent[1]
        markers[id(cited)] = (cited, sent[2], sent[3])
        return cited
    if tag == "result":
        return _kept_result(sent[1], sent[2])
    if tag == "object":
        made = _KINDS[sent[1]]()
        for name, value in sent[2].items():
            setattr(made, name, value)
        if isinstance(made, Record):
            made._fields = sent[3]
            for name, value in sent[3].items():
                setattr(made, name, value)
        return made
    items = [_received(item) for item in sent[1]]
    if sent[2]:
        owner = (items, sent[2])
        for item in items:
            item._list = owner
        if not items:
            _empty[id(items)] = owner
    return items


def _kept_result(rows: Any, attributes: Any) -> Any:
    while len(_results) >= _KEPT_RESULTS or sum([len(kept[0]) for kept in _results.values()]) > _KEPT_ROWS:
        _results.pop(list(_results)[0])  # noqa: RUF015 - Monty has no next() of a dict's keys
    _results[id(rows)] = (rows, attributes)
    return rows


def packed(value: Any, depth: int = 0) -> Any:
    """Encodes a value to send to the host.

    Monty would send what it cannot convert as its repr. Here each such value is a tuple that begins with a tag.
    """
    if value is None or isinstance(value, _PLAIN) or isinstance(value, _LIBRARY):  # noqa: SIM101
        return value
    if depth > _MAX_DEPTH:
        raise ValueError(f"This value contains itself, or is nested over {_MAX_DEPTH} deep, so it cannot become JSON.")
    depth += 1
    if isinstance(value, Record):
        return ("record", type(value).__name__, value._fields)
    if isinstance(value, Remote) and getattr(value, "_cursor", None) is None:
        return ("remote", value._ref)
    if id(value) in _results:
        return ("result", [packed(row, depth) for row in value], _results[id(value)][1])
    if isinstance(value, dict):
        return ("dict", [[packed(key, depth), packed(item, depth)] for key, item in value.items()])
    if isinstance(value, slice):
        return ("slice", value.start, value.stop, value.step)
    if isinstance(value, re.Pattern):
        return ("regex", value.pattern, value.flags)
    if hasattr(value, "__dataclass_fields__"):
        return ("dict", [[name, packed(getattr(value, name), depth)] for name in value.__dataclass_fields__])
    try:
        each = iter(value)
    except TypeError:
        return ("other", type(value).__name__, str(value))
    items = [item if type(item) is str else packed(item, depth) for item in each]
    if isinstance(value, (set, frozenset)):
        return ("set", items)
    return ("tuple", items) if isinstance(value, tuple) else items
