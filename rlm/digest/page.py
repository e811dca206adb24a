"""Fits lines into a budget of bytes, masking each before it is cut."""

import re
from collections.abc import Iterable

from rlm.digest.masking import mask
from rlm.digest.source import Source, clean

NOTE_BYTES = 90
"""Kept free for the last line, which says what was left out."""

_LABELS = {"test": "test output", "build": "build output", "grep": "grep output", "listing": "file listing"}
_SEVERE_BYTES = 220


def size(text: str) -> int:
    return len(text.encode())


def tidy(text: str) -> str:
    """One masked line."""
    return mask(" ".join(without_c1(clean(text)).split()))


def without_c1(text: str) -> str:
    """The control characters beyond ASCII are too slow to take out of every line that is read."""
    return text if text.isascii() else re.sub("[\x80-\x9f]", "", text)


def cut(text: str, room: int, *, ending: float = 0) -> str:
    """At most `room` bytes of a tidy line, of which the share `ending` comes from its end."""
    data = text.encode()
    if len(data) <= room:
        return text
    if room < 4:
        return ""
    after = int((room - 3) * ending)
    return data[: room - 3 - after].decode(errors="ignore") + "…" + data[len(data) - after :].decode(errors="ignore")


def clip(text: str, room: int, *, ending: float = 0) -> str:
    return cut(tidy(text), room, ending=ending)


def _around(word: str, line: str, room: int) -> str:
    """The line, or as much as fits from shortly before the word."""
    line = tidy(line)
    start = min(line.find(word) - room // 4, len(line) - room)
    return cut("…" + line[start + 3 :] if start > 0 else line, room, ending=0.3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


class Page:
    """A digest being written within a budget of bytes.

    Opens with the kind, the size and any rare severe lines. Whatever is added must already be masked.
    """

    def __init__(self, kind: str, source: Source, budget: int, detail: str = "") -> None:
        amount, unit = (source.bytes / 1e6, "MB") if source.bytes >= 1e6 else (source.bytes / 1e3, "KB")
        facts = [f"{amount:,.1f} {unit}", counted(source.lines, "line"), detail]
        self._lines = [f"{_LABELS.get(kind, kind)}: {', '.join(filter(None, facts))}"]
        self.room = budget - size(self._lines[0]) - NOTE_BYTES
        if source.severe:
            width = min(_SEVERE_BYTES, self.room // 4)
            rows = (f"L{number} {_around(word, line, width)}" for number, line, word in source.severe.rare())
            self.section("Severe:", rows, min(self.room // 3, 4 * _SEVERE_BYTES))

    def add(self, line: str) -> bool:
        fits = size(line) < self.room
        if fits:
            self._lines.append(line)
            self.room -= size(line) + 1
        return fits

    def section(self, title: str, lines: Iterable[str], room: int | None = None) -> int:
        """Adds lines until one does not fit, under the title if there are any, and says how many."""
        taken = fitting(lines, min(self.room, self.room if room is None else room) - size(title) - 1)
        for line in [title, *taken] if taken and title else taken:
            self.add(line)
        return len(taken)

    def close(self, left_out: str) -> str:
        return "\n".join([*self._lines, cut(f"Left out: {left_out}.", NOTE_BYTES - 1)])


def fitting(lines: Iterable[str], room: int) -> list[str]:
    taken = []
    for line in lines:
        room -= size(line) + 1
        if room < 0:
            break
        taken.append(line)
    return taken


def ending(source: Source, count: int, room: int) -> list[str]:
    """The last lines that are not blank, as many as fit."""
    width = min(room - 12, max(90, room // count - 12))
    lines = (f"L{number} {clip(line, width, ending=0.6)}" for number, line in reversed(source.tail[-count:]))
    return fitting(lines, room)[::-1] if width > 20 else []
