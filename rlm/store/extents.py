"""Reads a large text from the file that it shares with its other versions. Needs no database, so a worker can do it."""

from typing import NamedTuple


class Extent(NamedTuple):
    """A text is the first `size` bytes of a file, and then its tail."""

    path: str
    size: int
    tail: str
    """Its last characters, which the next version may change: a log can be caught in the middle of a character."""

    def read(self, start: int, end: int) -> bytes:
        """Reads a range of the text's bytes, like a slice. Raises OSError if the file is gone or cut short."""
        wanted = max(0, min(end, self.size) - start)
        with open(self.path, "rb") as file:
            file.seek(start)
            data = file.read(wanted)
        if len(data) < wanted:
            raise OSError(f"{self.path} is cut short")
        if end <= self.size:
            return data
        return data + self.tail.encode()[max(0, start - self.size) : end - self.size]
