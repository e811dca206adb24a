"""Collects what a cell prints in bounded memory, cuts it to size, and masks what would differ between runs."""

import codecs
import re
from typing import Protocol

# What is held beyond the limit at each end, so that masking still leaves enough to show.
_MARGIN_CHARS = 100_000
_MAX_QUOTED = 100_000
_ADDRESS = re.compile(r" at 0x([0-9a-f]{6,16})(?=[>,; ])")
_ADDRESS_BYTES = re.compile(_ADDRESS.pattern.encode())


class Sink(Protocol):
    """Takes all that code prints, as it is. The code is stopped once the sink is full."""

    @property
    def full(self) -> bool: ...

    def write(self, data: bytes) -> None: ...


class Mask:
    """Hides the worker's memory addresses and scratch path."""

    def __init__(self) -> None:
        self.scratch: str | None = None
        self._quoted: set[str] = set()

    def spare(self, sent: bytes) -> None:
        """Exempts the addresses in this text from masking.

        An address in text that the host sent, such as a log, is data and stays as it is.
        """
        for match in _ADDRESS_BYTES.finditer(sent):
            if len(self._quoted) >= _MAX_QUOTED:
                return
            self._quoted.add(match[1].decode())

    def __call__(self, text: str) -> str:
        if self.scratch:
            text = text.replace(self.scratch, ".")
        return _ADDRESS.sub(lambda match: match[0] if match[1] in self._quoted else " at 0x...", text)


class Output:
    def __init__(self, limit: int, mask: Mask) -> None:
        self._limit, self._mask = limit, mask
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = limit + _MARGIN_CHARS
        self._head = self._tail = ""
        self._dropped = 0

    @property
    def blank(self) -> bool:
        return not (self._head.strip() or self._tail)

    def write(self, data: bytes) -> None:
        self._add(self._decoder.decode(data))

    def write_line(self, text: str) -> None:
        """Adds text that begins on a line of its own."""
        self._add(self._decoder.decode(b"", final=True))
        self._add(("" if (self._tail or self._head)[-1:] in ("", "\n") else "\n") + text + "\n")

    def render(self, notes: list[str]) -> str:
        self._add(self._decoder.decode(b"", final=True))
        text = self._mask(self._head + self._tail)
        if len(text) > self._limit or self._dropped:
            head = self._limit // 2
            tail = self._limit - head
            left_out = len(text) + self._dropped - self._limit
            text = f"{text[:head]}\n[... {left_out:,} characters left out ...]\n{text[len(text) - tail :]}"
        if notes:
            text += ("" if text[-1:] in ("", "\n") else "\n") + "".join(f"{note}\n" for note in notes)
        return text.encode(errors="replace").decode()

    def _add(self, text: str) -> None:
        if room := self._held - len(self._head):
            self._head += text[:room]
        self._tail += text[room:]
        if len(self._tail) > 2 * self._held:
            self._dropped += len(self._tail) - self._held
            self._tail = self._tail[-self._held :]
