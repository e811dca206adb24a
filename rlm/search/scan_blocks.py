"""Finds a pattern's matches in one block of a document. It needs no store, so a worker process can do it."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rlm.search.patterns import Pattern, TooSlow
from rlm.store.blobs import char_start, count_chars
from rlm.store.extents import Extent

REACH_BYTES = 64 * 1024
"""How far past its block a match is looked for. One that is still going there is followed further."""

_FURTHEST_BYTES = 64 * 2**20
_BEHIND_BYTES = 1024
_GROUP_CHARS = 500
_CLOCK_EVERY = 64

Read = Callable[[int, int], bytes]


class Block(NamedTuple):
    char: int
    start: int
    end: int
    """`start` and `end` are in bytes, and `char` is `start` in characters."""
    total: int
    """The document's bytes."""


class Task(NamedTuple):
    pattern: Pattern
    by_line: bool
    group: int | None = None
    """The group whose values are counted."""


class Tally(NamedTuple):
    matches: int
    resume: int
    """The offset before which later blocks must not match, if a match here reaches into them."""
    open_line: bool
    """Whether the line at `resume` has matched already, and goes on from there."""
    reach: int
    values: dict[str, int]


class _Outgrown(Exception):
    """A match runs to the end of what was read."""


class Window:
    """A block with some text on either side. It owns the matches that start within the block."""

    def __init__(self, read: Read, block: Block, task: Task, reach: int) -> None:
        behind = min(block.start, _BEHIND_BYTES)
        stop = block.end + reach
        if behind:
            before = read(block.start - behind, block.start)
            behind -= next((at for at, byte in enumerate(before) if byte & 0xC0 != 0x80), behind)
        if stop < block.total:
            stop += char_start(read(stop - 3, stop + 1), 3) - 3
        data = read(block.start - behind, stop)
        self._origin = block.char - count_chars(data[:behind])
        first = _line_aligned(data, behind) if block.start else 0
        last = _line_aligned(data, behind + block.end - block.start) if block.end < block.total else len(data)

        self._by_line = task.by_line
        self._may_grow = stop < block.total and reach < _FURTHEST_BYTES
        self._more = stop < block.total
        self._deadline = time.monotonic() + 2 + 4 * len(data) / 2**20
        self.subject, self._find = task.pattern.over(data, task.group)
        if isinstance(self.subject, str):
            first, last = count_chars(data[:first]), count_chars(data[:last])
        self._first, self._last = first, last
        self._counted = (0, 0)
        self.resume, self.open_line = 0, False

    def offset(self, position: int) -> int:
        """The document's offset for a position here. Positions come in rising order, so counting carries on."""
        if isinstance(self.subject, str):
            return self._origin + position
        known, chars = self._counted if self._counted[0] <= position else (0, 0)
        self._counted = position, chars + count_chars(self.subject[known:position])
        return self._origin + self._counted[1]

    def matches(self, resume: int) -> Iterator[Any]:
        """For each match, the spans of the whole and of its groups."""
        subject: Any = self.subject
        find, last, size, by_line = self._find, self._last, len(subject), self._by_line
        newline = "\n" if isinstance(subject, str) else b"\n"
        at, seen = self._first, 0
        if resume > self._origin:
            ahead = resume - self._origin
            at = max(at, ahead if isinstance(subject, str) else len(subject.decode()[:ahead].encode()))
            self.resume = resume if at > last else 0
        while at < last:
            spans = find(at)
            start, at = spans[0]
            if not 0 <= start < last:
                return
            if at == size and self._may_grow:
                raise _Outgrown
            seen += 1
            if not seen % _CLOCK_EVERY and time.monotonic() > self._deadline:
                raise TooSlow
            if by_line:
                at = subject.find(newline, at - 1 if at > start else start) + 1
                if not at:
                    at, self.open_line = size, self._more
            elif at == start:
                at += 1
                while isinstance(subject, bytes) and at < size and subject[at] & 0xC0 == 0x80:
                    at += 1
            if at > last:
                self.resume = max(self.resume, self.offset(at))
            yield spans


def _line_aligned(data: bytes, position: int) -> int:
    """Moves a block's edge on to the next line, if one is near, so that few matches cross it."""
    return data.find(b"\n", position - 1, position + REACH_BYTES // 2) + 1 or position


def tally(read: Read, block: Block, task: Task, resume: int) -> Tally:
    reach = REACH_BYTES
    while True:
        window = Window(read, block, task, reach)
        values: dict[str, int] = {}
        try:
            if task.group is None:
                count = sum(1 for _ in window.matches(resume))
            else:
                count, values = _values(window, task.group, resume)
        except _Outgrown:
            reach *= 4
        else:
            return Tally(count, window.resume, window.open_line, reach, values)


def _values(window: Window, group: int, resume: int) -> tuple[int, dict[str, int]]:
    """Counts a group's captures, in all and by value. A match in which the group took no part counts for no value."""
    subject = window.subject
    found = Counter(
        subject[start:end] for spans in window.matches(resume) for start, end in [spans[group]] if start >= 0
    )
    values: Counter[str] = Counter()
    for value, count in found.items():
        values[(value.decode() if isinstance(value, bytes) else value)[:_GROUP_CHARS]] += count
    return found.total(), values


@functools.lru_cache(maxsize=4)
def _compiled(*arguments: Any) -> Pattern:
    text, literal, ignore_case, multiline = arguments
    return Pattern(text, literal=literal, ignore_case=ignore_case, multiline=multiline, longest=len(text))


def tally_file(extent: list[Any], block: list[int], pattern: list[Any], by_line: bool, group: int | None) -> Tally:
    """What a worker process is called with."""
    return tally(Extent(*extent).read, Block(*block), Task(_compiled(*pattern), by_line, group), 0)
