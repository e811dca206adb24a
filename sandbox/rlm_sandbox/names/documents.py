"""`docs`: the documents, with their lines and rows, all read on demand."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

from rlm_sandbox.channel import Host
from rlm_sandbox.names.text import Reader, StoredText
from rlm_sandbox.values import Shown

_DOCUMENTS_PER_PAGE = 1000
_LINES_PER_PAGE = 2000
_ROWS_KEPT = 20_000
_SHOWN = 20
_SCREEN_LINES = 60

Item = TypeVar("Item")


class LazyList(Sequence[Item]):
    """Acts as a read-only list, given a length and a way to fetch a run of items."""

    _noun = "items"

    def _fetch(self, start: int, stop: int) -> list[Item]:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            places = range(len(self))[index]
            if not places:
                return []
            low, high = sorted((places[0], places[-1]))
            return self._fetch(low, high + 1)[:: places.step]
        at = operator.index(index)
        if not -len(self) <= at < len(self):
            raise IndexError(f"There are {len(self):,} {self._noun}, so index {at} is out of range.")
        at %= len(self)
        return self._fetch(at, at + 1)[0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | LazyList) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Sequence[Item]) -> list[Item]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Item]) -> list[Item]:
        return [*other, *self]

    def __repr__(self) -> str:
        more = f" (showing {_SHOWN} of {len(self):,} {self._noun})" if len(self) > _SHOWN else ""
        return f"{self[:_SHOWN]!r}{more}"


class Stream(LazyList[Item]):
    """Also works with next(), since code may take `lines()` or `rows()` for a generator."""

    _cursor: Iterator[Item] | None = None

    def _from_start(self) -> Iterator[Item]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Item]:
        return self._cursor or self._from_start()

    def __next__(self) -> Item:
        self._cursor = iter(self)
        return next(self._cursor)


class Lines(Stream[str]):
    _noun = "lines"

    def __init__(self, host: Host, reader: Reader, doc_id: str, chars: int, count: int) -> None:
        self._host, self._reader, self._doc_id, self._chars, self._count = host, reader, doc_id, chars, count

    def __len__(self) -> int:
        return self._count

    def _from_start(self) -> Iterator[str]:
        unfinished: list[str] = []
        for page in self._reader.pages(self._doc_id, 0, self._chars):
            *finished, rest = page.split("\n")
            if finished:
                finished[0] = "".join([*unfinished, finished[0]])
                unfinished.clear()
                yield from finished
            unfinished.append(rest)
        if last := "".join(unfinished):
            yield last

    def _fetch(self, start: int, stop: int) -> list[str]:
        lines: list[str] = []
        for at in range(start, stop, _LINES_PER_PAGE):
            last = min(at + _LINES_PER_PAGE, stop)
            lines += self._host.call("read_lines", doc_id=self._doc_id, first=at + 1, last=last).split("\n")[
                : last - at
            ]
        return lines


class Rows(Stream[dict[str, Any]]):
    _noun = "rows"

    def __init__(self, host: Host, doc_id: str) -> None:
        self._host, self._doc_id = host, doc_id
        self._count: int | None = None
        # list() asks for the length first, so without these even a small table would be fetched twice.
        self._first_pages: dict[int, Any] = {}

    def _from_start(self) -> Iterator[dict[str, Any]]:
        offset, count = 0, 0
        while offset is not None:
            page = self._first_pages.get(offset) or self._host.call("rows", doc_id=self._doc_id, offset=offset)
            if count < _ROWS_KEPT:
                self._first_pages[offset] = page
            yield from page["rows"]
            offset, count = page["next"], count + len(page["rows"])
        self._count = count

    def __len__(self) -> int:
        return sum(1 for _ in self._from_start()) if self._count is None else self._count

    def __bool__(self) -> bool:
        return bool(self._fetch(0, 1))

    def __getitem__(self, index: Any) -> Any:
        # A look at the first rows should not have to count a whole table.
        if isinstance(index, slice):
            start, stop = index.start or 0, index.stop
            if index.step is None and stop is not None and min(start, stop) >= 0:
                return self._fetch(start, stop)
        elif operator.index(index) >= 0 and (found := self._fetch(index, index + 1)):
            return found[0]
        return super().__getitem__(index)

    def _fetch(self, start: int, stop: int) -> list[dict[str, Any]]:
        return list(itertools.islice(self._from_start(), start, stop))


class Document(StoredText):
    def __init__(self, host: Host, reader: Reader, entry: dict[str, Any]) -> None:
        super().__init__(reader, entry["doc_id"], 0, entry["chars"])
        self.doc_id: str = entry["doc_id"]
        self.source: str = entry["source"]
        self._host, self._lines = host, entry["lines"]

    def lines(self, first: int | None = None, last: int | None = None) -> Sequence[str]:
        """The lines without their newlines: all, read on demand, or `first` to `last` inclusive, counting from 1."""
        lines = Lines(self._host, self._reader, self.doc_id, len(self), self._lines)
        if first is None and last is None:
            return lines
        if min(first or 0, last or 0) < 0:
            raise ValueError("Line numbers count from 1. For the last lines, slice: doc.lines()[-10:]")
        return list(lines[max(first or 1, 1) - 1 : last])

    def show(self, first: int = 1, last: int | None = None) -> str:
        """The lines `first` to `last` with their numbers, to print. Without `last`, a screenful."""
        first = max(operator.index(first), 1)
        lines = self.lines(first, first + _SCREEN_LINES - 1 if last is None else last)
        if not lines:
            return Shown(f"[{self.source} has {self._lines:,} lines]")
        return Shown("\n".join(f"{number}: {line}" for number, line in enumerate(lines, first)))

    def rows(self) -> Rows:
        """A table's rows as dicts, read on demand."""
        return Rows(self._host, self.doc_id)

    @cached_property
    def times(self) -> tuple[str, str | None] | None:
        """A log's earliest and latest timestamp, as written. None for any other document."""
        found = self._host.call("times", doc_id=self.doc_id)
        return (found[0], found[1]) if found else None

    def __repr__(self) -> str:
        return f"<doc {self.source}, {len(self):,} chars, {self._lines:,} lines>"


class Documents(LazyList[Document]):
    """Indexed by position, by doc_id, or by the end of a source."""

    _noun = "documents"

    def __init__(self, host: Host, reader: Reader) -> None:
        self._host, self._reader = host, reader
        self._count: int | None = None
        self._pages: dict[int, list[Document]] = {}

    def forget(self) -> None:
        """Called between cells, when the host may have loaded more."""
        self._count, self._pages = None, {}

    def __len__(self) -> int:
        if self._count is None:
            self._count = int(self._host.call("corpus")["documents"])
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._named(index) if isinstance(index, str) else super().__getitem__(index)

    def __iter__(self) -> Iterator[Document]:
        for offset in range(0, len(self), _DOCUMENTS_PER_PAGE):
            yield from self._page(offset)

    def __contains__(self, item: object) -> bool:
        return bool(self._matching(item.doc_id if isinstance(item, Document) else str(item)))

    def _fetch(self, start: int, stop: int) -> list[Document]:
        size = _DOCUMENTS_PER_PAGE
        return [self._page(at - at % size)[at % size] for at in range(start, stop)]

    def _page(self, offset: int) -> list[Document]:
        if offset not in self._pages:
            entries = self._host.call("documents", offset=offset, limit=_DOCUMENTS_PER_PAGE)
            self._pages[offset] = [Document(self._host, self._reader, entry) for entry in entries]
        return self._pages[offset]

    def _matching(self, name: str) -> list[Document]:
        exact = [doc for doc in self if name in (doc.doc_id, doc.source)]
        return exact or [doc for doc in self if doc.source.endswith(("/" + name, "\\" + name))]

    def _named(self, name: str) -> Document:
        found = self._matching(name) or [doc for doc in self if doc.source.endswith(name)]
        if len(found) == 1:
            return found[0]
        if not found:
            raise KeyError(f"No document's source ends in {name}. See [doc.source for doc in docs].")
        sources = ", ".join(doc.source for doc in found[:5])
        raise KeyError(f"{len(found)} documents match {name}, such as {sources}. Give more of the path.")
