"""Collects a document's text as it is extracted, with marks that say where each part came from."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rlm.ingest.formats.scans import Scans
from rlm.ingest.skips import Skip

Mark = tuple[int, int | None, str, int | None]
"""From this offset on: the page, the label, and the sheet row of the line that begins here."""

_NOT_TEXT = re.compile("[\0\ud800-\udfff\ufffe\uffff]")
_MOST_RANGES = 20
_MOST_RATIO = 500
_FREE_CHARS = 32 * 2**20


def clean(text: str) -> str:
    """Normalizes line ends, and replaces characters that are not text.

    Cleaning twice changes nothing, so offsets may be counted in cleaned text.
    """
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _NOT_TEXT.sub("\ufffd", text)


def listed_ranges(numbers: list[int], name: Callable[[int], str] = str) -> str:
    """Lists numbers as ranges, such as "2, 5-7"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    listed = ", ".join(name(a) if a == b else f"{name(a)}-{name(b)}" for a, b in runs[:_MOST_RANGES])
    return f"{listed}, ... ({len(numbers):,} in all)" if len(runs) > _MOST_RANGES else listed


def numbered(noun: str, numbers: list[int]) -> str:
    """The start of a sentence: "page 2 has", or "pages 2, 5-7 have"."""
    return f"{noun} {numbers[0]} has" if len(numbers) == 1 else f"{noun}s {listed_ranges(numbers)} have"


class Output:
    def __init__(self, file: TextIO, folder: str, size: int, scans: Scans) -> None:
        """Starts an empty output that writes to `file`. `size` is that of the document's file."""
        self.scans = scans
        self._most_chars = max(_FREE_CHARS, _MOST_RATIO * size)
        self.folder = folder
        """Where a reader may put scratch files, which are then cleared away even if it is killed."""
        self._file = file
        self._within: list[str] = []
        self.chars = 0
        self.marks: list[Mark] = []
        self.gaps: list[str] = []
        self.warnings: list[str] = []

    @property
    def depth(self) -> int:
        return len(self._within)

    def expect(self, chars: int) -> None:
        """Refuses the document if this much more text would be too much."""
        if self.chars + chars > self._most_chars:
            raise Skip("too large", f"its text is over {_MOST_RATIO} times its size, as a bomb's is")

    def write(self, text: str) -> None:
        self.expect(len(text))
        text = clean(text)
        self._file.write(text)
        self.chars += len(text)

    def paragraph(self, text: str, heading: int = 0) -> None:
        """Writes the text, if there is any, and a blank line. With the level of a `heading`, it begins a section."""
        if text.strip():
            if heading:
                self.mark(f'section "{" ".join(text.split())[:80]}"')
                text = f"{'#' * min(heading, 9)} {text}"
            self.write(text.strip("\n") + "\n\n")

    def mark(self, label: str, page: int | None = None, row: int | None = None) -> None:
        if self.marks and self.marks[-1][0] == self.chars:
            self.marks.pop()
        self.marks.append((self.chars, page, clean(", ".join(filter(None, [*self._within, label]))), row))

    def gap(self, message: str) -> None:
        self.gaps.append(clean(": ".join([*self._within, message])))

    def warn(self, message: str) -> None:
        self.warnings.append(clean(": ".join([*self._within, message])))

    @contextmanager
    def scratch(self, data: bytes) -> Iterator[str]:
        """The path of a file with this content, for a reader that needs one."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            path = os.path.join(folder, "content")
            with open(path, "wb") as file:
                file.write(data)
            yield path

    @contextmanager
    def within(self, label: str) -> Iterator[None]:
        """Enters a document inside another: its marks, gaps and warnings begin with this label."""
        self._within.append(label)
        self.mark("")
        try:
            yield
        finally:
            self._within.pop()
            self.mark("")
