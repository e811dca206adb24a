"""Holds all that a command prints, in flat memory, and turns what is large into a document and a digest."""

import bisect
import codecs
import json
import os
import tempfile
from collections.abc import Iterator

from rlm.digest.kinds import classify
from rlm.digest.masking import mask
from rlm.digest.source import clean
from rlm.digest.summary import summarize
from rlm.store import blobs, documents
from rlm.store.database import Store

SOURCE_PREFIX = "exec: "
MOST_BYTES = 256 * 2**20
INLINE_CHARS = 4000

_DIGEST_CHARS = 2400
_SAMPLE_CHARS = 2**16
_ENDING = "\nThe output ends:\n"
_BLOCK = 2**20


def cost(text: str) -> int:
    """The characters that a text adds to a JSON reply."""
    return len(json.dumps(text, ensure_ascii=False)) - 2


class Transcript:
    """A command's output.

    It is kept as valid UTF-8 in a file with no name, so that nothing is left behind if the server is killed.
    """

    def __init__(self, store: Store) -> None:
        self.chars = 0
        self.head = self.tail = ""
        self.full = self.noted = False
        self._store = store
        self._room = MOST_BYTES
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._file = tempfile.SpooledTemporaryFile(_BLOCK, dir=store.folder)  # noqa: SIM115 - see `close`

    def write(self, data: bytes) -> None:
        if not self.full:
            encoded = self._decoder.decode(data).encode()
            self.full = len(encoded) > self._room
            kept = encoded[: blobs.char_start(encoded, self._room)]
            self._room -= len(kept)
            self._add(kept.decode())

    def end(self, *notes: str) -> None:
        """Adds each note on a line of its own, however full the transcript is."""
        if self.full:
            notes = (*notes, f"[Output was stopped at the limit of {MOST_BYTES / 2**20:g} MB. Print less.]")
        else:
            self._add(self._decoder.decode(b"", final=True))
        for note in filter(None, notes):
            self.noted = True
            self._add(("" if self.tail[-1:] in ("", "\n") else "\n") + note.removesuffix("\n") + "\n")

    def keep(self, session_id: str, code: str) -> str:
        """Stores it as a document that its id reads, but that is no part of the session's corpus."""
        first_line = mask(code.lstrip().partition("\n")[0])[:80].rstrip()
        staged = blobs.stage(self._store, (text.encode() for text in self.texts()))
        draft = documents.Draft(SOURCE_PREFIX + first_line, staged, details={"capture": "exec"})
        try:
            with self._store.transaction():
                (document,) = documents.add(self._store, session_id, [draft])
                documents.retire(self._store, session_id, [document.seq])
        finally:
            draft.text.discard()
        return document.id

    def close(self) -> None:
        self._file.close()

    def _add(self, text: str) -> None:
        with self._store.explaining():
            self._file.seek(0, os.SEEK_END)
            self._file.write(text.encode())
        self.chars += len(text)
        self.head += text[: INLINE_CHARS - len(self.head)]
        self.tail = (self.tail + text[-INLINE_CHARS:])[-INLINE_CHARS:]

    def texts(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8")()
        self._file.seek(0)
        while block := self._file.read(_BLOCK):
            yield decoder.decode(block)


def digest(transcript: Transcript, room: int, *, failed: bool) -> str:
    """Stands in for an output that is too large to return, at a `cost` of at most `room`."""
    room = min(room, _DIGEST_CHARS)
    ending = ""
    if failed or transcript.noted:
        # A traceback or a note comes last, whatever kind of text came before it.
        last = mask(clean(transcript.tail))[-INLINE_CHARS // 2 :]
        ending = _ENDING + _opening(last[::-1], room // 3 - cost(_ENDING))[::-1]
    room -= cost(ending)
    kind = classify(next(transcript.texts(), "")[:_SAMPLE_CHARS])
    # JSON spends a second character on each quote and line break.
    return _opening(summarize(transcript.texts(), kind, room * 7 // 8), room) + ending


def _opening(text: str, room: int) -> str:
    """As much as fits, ending before a line break unless that loses over half."""
    if cost(text) <= room:
        return text
    fits = bisect.bisect_right(range(1, len(text) + 1), room, key=lambda end: cost(text[:end]))
    line_end = text.rfind("\n", fits // 2, fits + 1)
    return text[: fits if line_end < 0 else line_end]
