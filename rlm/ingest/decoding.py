"""Streams bytes in any encoding as stored text: UTF-8, no byte order mark, LF line ends."""

import codecs
import re
from collections.abc import Callable, Iterator

from rlm.ingest import encodings
from rlm.ingest.skips import ICON, Skip

_BLOCK_BYTES = 2**20
_EVIDENCE_BLOCKS = 4
_PLAIN_ASCII = bytes([9, 10, *range(32, 127)])
_HOLE = bytes(64)
# A line that another program appended in its own encoding, as Windows PowerShell's >> does.
_NARROW_LINE = re.compile(rb"\n(?:[!-~]++ ++){3}[ -~]*+\r?\n")
_WIDE_LINE = re.compile(rb"\n\0?(?:[ -~]\0){20}")
_REPLACEMENT = "\ufffd"
# Stands for an undecodable byte until it has been counted. No codec yields a lone surrogate.
_STRAY = "\udfff"

codecs.register_error("rlm-stray", lambda error: (_STRAY, getattr(error, "end", 0)))


class Decoder:
    """Iterates over blocks of stored text. Afterwards, `details` says how they were decoded."""

    def __init__(self, read: Callable[[int], bytes], encoding: str | None = None, head: bytes | None = None) -> None:
        """Prepares to decode a stream. `head` is the first block, if that has been read already."""
        self._head = head
        self._read = read
        self._encoding = encoding
        self._replaced = 0
        self._doubtful = self._mixed = False

    @property
    def details(self) -> dict[str, object]:
        """How the text was decoded. Empty for clean UTF-8."""
        if self._encoding is None and not self._mixed:
            return {}
        found = {"encoding": self._encoding, "replaced": self._replaced, "warnings": self.warnings}
        return {name: value for name, value in found.items() if value not in (None, "utf-8", 0, [])}

    @property
    def warnings(self) -> list[str]:
        doubt = f"read as {self._encoding} on little evidence; if letters look wrong, give --encoding"
        mixed = "only some of its lines are in UTF-16, so part of it is garbled, and search and SQL miss that part"
        return [warning for warning, holds in ((doubt, self._doubtful), (mixed, self._mixed)) if holds]

    def __iter__(self) -> Iterator[bytes]:
        head = self._head
        if head and len(head) < _BLOCK_BYTES and not self._encoding and not head.translate(None, _PLAIN_ASCII):
            # Most small files need nothing done, and there can be a great many.
            return iter((head,))
        return self._with_plain_line_ends()

    def _with_plain_line_ends(self) -> Iterator[bytes]:
        held = b""
        lone_returns: bool | None = None
        for block in self._utf8():
            block = held + block
            if b"\0" in block and _WIDE_LINE.search(block):
                self._mixed = True
            if lone_returns is None and block:
                block = block.removeprefix(codecs.BOM_UTF8)
                # Elsewhere a lone CR is a progress bar's, and must not shift the line numbers.
                lone_returns = b"\n" not in block and b"\r" in block[:-1]
            held = b""
            if b"\r" in block:
                if block.endswith(b"\r"):
                    block, held = block[:-1], b"\r"
                block = block.replace(b"\r\n", b"\n")
                block = block.replace(b"\r", b"\n") if lone_returns else block
            yield block
        if held:
            yield b"\n" if lone_returns else held

    def _next(self) -> bytes:
        try:
            return self._read(_BLOCK_BYTES)
        except OSError as error:
            raise Skip.unreadable(error) from error

    def _utf8(self) -> Iterator[bytes]:
        block, self._head = self._next() if self._head is None else self._head, None
        if block.startswith(_HOLE):
            block = self._past_hole(block)
        declared = encodings.declared(block)
        if self._encoding in ("utf-16", "utf-32"):
            # These two refuse a stream that has no byte order mark.
            same = declared and declared.startswith(self._encoding)
            self._encoding = declared if same else f"{self._encoding}-le"
        self._encoding = self._encoding or declared
        if not encodings.is_wide(self._encoding) and (kind := encodings.binary_kind(block)):
            raise Skip("binary", {"binary": "not text", "PNG": ICON, "GIF": ICON}.get(kind, f"not text ({kind} file)"))

        # Clean UTF-8 passes as it is. The first fault decides, with what follows it, what the file really is.
        first, proven = True, False
        while block and self._encoding in (None, "utf-8"):
            used = len(block)
            if not block.isascii():
                try:
                    used = codecs.utf_8_decode(block, "strict", False)[1]
                except UnicodeDecodeError:
                    break
            following = self._next()
            if used < len(block) and not following:
                break
            proven = proven or not block[:used].isascii()
            yield block[:used]
            block, first = block[used:] + following, False
        if not block:
            return
        if self._encoding is None:
            block += b"".join(self._next() for _ in range(0 if proven else _EVIDENCE_BLOCKS))
            self._encoding, self._doubtful = ("utf-8", False) if proven else encodings.guess(block, whole=first)
        decoder = codecs.getincrementaldecoder(self._encoding)("rlm-stray")
        while block:
            if encodings.is_wide(self._encoding) and _NARROW_LINE.search(block):
                self._mixed = True
            yield self._counted(decoder.decode(block))
            block = self._next()
        yield self._counted(decoder.decode(b"", final=True))

    def _past_hole(self, block: bytes) -> bytes:
        """Skips the zeros at the start of a file.

        A log that was truncated under its writer, as copytruncate does, begins with zeros up to its old length.
        """
        while block and not block.strip(b"\0"):
            block = self._next()
        if not block:
            raise Skip("binary", "not text")
        return block.lstrip(b"\0") + self._next()

    def _counted(self, text: str) -> bytes:
        self._replaced += text.count(_STRAY)
        return text.replace(_STRAY, _REPLACEMENT).encode("utf-8", "replace")
