"""Walks through JSON of any size, holding one value at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.tables.table import MOST_ROW_CHARS, RowTooLong
from rlm.store.database import valid_text
from rlm.store.text import StoredText

# Joining files leaves their byte order marks in the middle, and copying from a chat leaves code fences.
SPACE = re.compile(r"(?:[\s\ufeff]+|(?://|```)[^\n]*)*")

_PIECE_CHARS = 256 * 1024
# A number or a word that ends this near to the end of what is held may have been cut short.
_MARGIN = 16
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# NaN and Infinity are not JSON, so no provider or later reader could be given them.
_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode

Found = tuple[int, int, int, Any]
"""Start, end, line and value."""


class Scanner:
    def __init__(self, text: StoredText, start: int) -> None:
        self._text = text
        self._held = ""
        self._base = start
        self._at = self._counted = 0
        self._line = text.line_at(start)
        self._surrogates = False

    @property
    def offset(self) -> int:
        return self._base + self._at

    def peek(self) -> str:
        """The next character that is neither space nor comment. Empty at the end."""
        while True:
            mark = self._held[self._at : self._at + 1]
            if mark and mark in '{,"':
                return mark
            space = SPACE.match(self._held, self._at)
            assert space is not None
            if space.end() + _MARGIN < len(self._held) or not self._read_on():
                self._at = space.end()
                return self._held[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        """Steps over this character, if it is next."""
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> Found:
        """Parses the next value, and returns it with its place. Call `peek` first."""
        while True:
            try:
                value, end = _decode(self._held, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos + _MARGIN >= len(self._held) or error.msg.startswith("Unterminated")
                if not (cut and self._read_on()):
                    raise self.broken(error.msg.removesuffix(" at").removesuffix(" starting")) from None
            except (ValueError, RecursionError):
                raise self.broken("A value is nested too deeply, or a number is too long") from None
            else:
                if end + _MARGIN < len(self._held) or not self._read_on():
                    break
        if self._surrogates and _SURROGATE.search(self._held, self._at, end):
            value = json.loads(valid_text(json.dumps(value, ensure_ascii=False)))
        found = self._base + self._at, self._base + end, self._current_line(), value
        self._at = end
        return found

    def elements(self) -> Iterator[Found]:
        """The rest of an array that has been entered."""
        while (mark := self.peek()) != "]":
            if not mark:
                raise self.broken("The file ends inside an array")
            yield self.value()
            if not self.take(",") and self.peek() not in ("]", ""):
                raise self.broken("Expecting ',' or ']'")
        self._at += 1

    def broken(self, reason: str) -> UsageError:
        return UsageError(
            f"{self._text.document.source} is not valid JSON from line {self._current_line()} on: "
            f"{reason[0].lower()}{reason[1:]}. Mend it there."
        )

    def _current_line(self) -> int:
        self._line += self._held.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _read_on(self) -> bool:
        """Reads more text, and says whether there was any.

        Doubles what is held of a long value, so that it is parsed only a few times.
        """
        end, kept = self._base + len(self._held), len(self._held) - self._at
        if end >= self._text.document.chars:
            return False
        line = self._current_line()
        if kept > MOST_ROW_CHARS + _MARGIN:
            raise RowTooLong(f"{self._text.document.source} has a row of over 64 MB on line {line}. Read it in chunks.")
        more = min(max(_PIECE_CHARS, kept), MOST_ROW_CHARS + 2 * _MARGIN - kept)
        self._held = self._held[self._at :] + self._text.read(end, end + more)
        self._base += self._at
        self._at = self._counted = 0
        self._surrogates = bool(_SURROGATE.search(self._held))
        return True
