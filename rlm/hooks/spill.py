"""Parses a payload too large to hold, by moving its longest strings to files."""

import codecs
import json
import os
import re
from collections.abc import Iterable
from typing import IO, Any

from rlm.hosts.events import Event
from rlm.store.database import valid_text

_KEPT_CHARS = 2**20
_MARK = "\0rlm-spilled\0"
# A string's characters and whole escapes. Half a surrogate pair at the very end waits for its other half.
_BODY = re.compile(
    r'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]..(?=[^\\]|\\.)(?:\\u....|(?!\\u))|\\u(?![dD][89abAB])....)*+', re.DOTALL
)


class Spill:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._paths: dict[str, str] = {}
        self._kept: list[str] = []
        self._string: str | None = None
        self._file: IO[bytes] | None = None

    def parse(self, blocks: Iterable[bytes]) -> Any:
        """Parses the JSON payload, moving long strings to files. A spilled string is left as its opening and a mark."""
        text = ""
        for piece in codecs.iterdecode(blocks, "utf-8-sig", "replace"):
            text, at = text + piece, 0
            while at < len(text):
                if self._string is None:
                    end = text.find('"', at) + 1 or len(text)
                    self._kept.append(text[at:end])
                    self._string, at = "" if text[end - 1] == '"' else None, end
                    continue
                end = _BODY.match(text, at).end()  # type: ignore[union-attr]
                self._extend(text[at:end])
                at = end
                if text[end : end + 1] != '"':
                    break
                self._end_string()
                at += 1
            text = text[at:]
        return json.loads("".join(self._kept))

    def _extend(self, escaped: str) -> None:
        assert self._string is not None
        if self._file is None:
            self._string = escaped = self._string + escaped
            if len(escaped) <= _KEPT_CHARS:
                return
            self._file = open(os.path.join(self._folder, str(len(self._paths))), "wb")  # noqa: SIM115 - spans calls
        self._file.write(valid_text(json.loads(f'"{escaped}"')).encode())

    def _end_string(self) -> None:
        string, self._string = self._string, None
        if self._file:
            self._file.close()
            string = f"{string}{json.dumps(_MARK)[1:-1]}"
            self._paths[json.loads(f'"{string}"')] = self._file.name
            self._file = None
        self._kept.append(f'{string}"')

    def restore(self, event: Event) -> bool:
        """Points the event at the file that holds its output. False if that is not the one string that was moved."""
        for opening, path in self._paths.items():
            if event.moment != "output" or len(self._paths) > 1 or event.saved or not event.text.startswith(opening):
                return False
            event.saved, event.text = path, event.text[len(opening) :].removeprefix("\n")
        return True
