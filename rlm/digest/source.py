"""Reads a text, cut anywhere, as blocks of clean lines of bounded length."""

import re
from collections.abc import Iterable, Iterator

from rlm.digest.masking import mask, mask_key_blocks
from rlm.digest.severe import SevereLines

LINE_CHARS = 2000

_BLOCK_CHARS = 2**18
_KEY_CHARS = 2**14
_TAIL_LINES = 12
_ESCAPE = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]{0,500}+(?:\x07|\x1b\\)|[()][A-Z0-9])"
_CONTROLS = bytes([*range(9), *range(11, 32), 127])


def clean(text: str) -> str:
    """Without colours, control characters and lone surrogates, and with the same line feeds."""
    if "\x1b" in text:
        text = re.sub(_ESCAPE, "", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", " ")
    return text.encode(errors="replace").translate(None, _CONTROLS).decode()


class Source:
    """Reads a text as blocks of lines, in one pass over its pieces.

    The counts and the tail are final once `blocks` is exhausted.
    """

    def __init__(self, pieces: Iterable[str], *, masked: bool = True) -> None:
        self.bytes = self.lines = 0
        self.tail: list[tuple[int, str]] = []
        self.head = ""
        """The first `head_chars` characters, as they were given."""
        self.head_chars = 0
        self.beyond_head = False
        self.line_chars = LINE_CHARS
        self.severe: SevereLines | None = None
        """If set, it sees every line."""
        self._pieces, self._masked = pieces, masked

    def blocks(self) -> Iterator[tuple[int, list[str]]]:
        """The number of a block's first line, and its lines."""
        held = ""
        for text in self._even_pieces():
            held += text
            end = held.rfind("\n") + 1
            key = held.rfind("-----BEGIN ", max(0, end - _KEY_CHARS), end)
            if key >= 0 and held.find("-----END ", key, end) < 0:
                end = held.rfind("\n", 0, key) + 1
            if end:
                yield self._block(held[: end - 1])
            held = held[end:]
            if len(held) > 2 * _KEY_CHARS:
                held = held[: held.rfind("\n") + 1 + _KEY_CHARS]
        if held:
            yield self._block(held.removesuffix("\n"))

    def _even_pieces(self) -> Iterator[str]:
        """Yields the text in pieces of a fixed size.

        Blocks fall in the same places however the text was cut, so the digest does not depend on that.
        """
        parts: list[str] = []
        room = _BLOCK_CHARS
        for piece in self._pieces:
            at = 0
            while len(piece) - at >= room:
                yield self._counted("".join([*parts, piece[at : at + room]]))
                parts, at, room = [], at + room, _BLOCK_CHARS
            parts.append(piece[at:])
            room -= len(piece) - at
        yield self._counted("".join(parts))

    def _counted(self, text: str) -> str:
        self.bytes += len(text) if text.isascii() else len(text.encode(errors="replace"))
        room = self.head_chars - len(self.head)
        self.head += text[:room]
        self.beyond_head |= len(text) > room
        return text

    def _block(self, text: str) -> tuple[int, list[str]]:
        text = clean(text + "\n")[:-1]
        lines = (mask_key_blocks(text) if self._masked else text).split("\n")
        if max(map(len, lines)) > self.line_chars:
            lines = [line if len(line) <= self.line_chars else self._shortened(line) for line in lines]
        first = self.lines + 1
        self.lines += len(lines)
        if self.severe:
            self.severe.add(lines, first)
        last = lines[-4 * _TAIL_LINES :]
        self.tail += [(number, line) for number, line in enumerate(last, self.lines - len(last) + 1) if line.strip()]
        del self.tail[:-_TAIL_LINES]
        return first, lines

    def _shortened(self, line: str) -> str:
        # What is left of a credential at the cut would no longer be recognised, so the last word goes as well.
        kept = line[: self.line_chars - 1]
        if not self._masked:
            return kept + "…"
        space = kept.rfind(" ", self.line_chars // 2)
        return (kept[:space] if space > 0 else mask(kept)[:-250]) + "…"
