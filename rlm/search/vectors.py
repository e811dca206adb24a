"""The vector index: a file of passages' vectors for each stored text. It is a cache, and rebuilds itself."""

import itertools
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlm.pretrained import Progress
from rlm.search.encoder import Encoder, knows
from rlm.search.passages import PASSAGE_CHARS, cut
from rlm.store import blobs, documents, files
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.growth import shared_starts
from rlm.store.text import StoredText

Records = NDArray[Any]

_FORMAT = 1
_BATCH = 16
_SAVED_EVERY = 32 * _BATCH
_CHECKSUM_BYTES = 4


def to_index(held: Sequence[Document], most_mb: float) -> list[Document]:
    """The smallest documents that fit, so that a huge log leaves the manuals beside it indexed.

    If those are not most of the documents, none: a sliver of a large corpus is not worth its cost.
    """
    ordered = sorted((document for document in held if document.chars), key=lambda document: document.chars)
    sizes = itertools.accumulate(document.chars for document in ordered)
    fitting = [document for document, size in zip(ordered, sizes, strict=True) if size <= most_mb * 10**6]
    return fitting if 2 * len(fitting) >= len(ordered) else []


def reached(records: Records) -> int:
    """How many characters of their text these records stand for."""
    return int(records["end"][-1]) if len(records) else 0


class VectorFiles:
    """Reads and writes one encoder's vector files.

    A file holds the first passages of its text, and is only ever replaced whole, so writers need no lock.
    """

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self._store = store
        self._encoder = encoder
        width = encoder.encode([]).shape[1]
        self._record = np.dtype([("start", "<i8"), ("end", "<i8"), ("line", "<i8"), ("vector", "<f2", width)])

    def read(self, digest: str) -> Records:
        """A text's stored records, or none if the file is missing or damaged."""
        with suppress(OSError, ValueError):
            saved = self._path(digest).read_bytes()
            if saved[:_CHECKSUM_BYTES] == _checksum(saved[_CHECKSUM_BYTES:]):
                return np.frombuffer(saved, self._record, offset=_CHECKSUM_BYTES)
        return np.empty(0, self._record)

    def build(self, wanted: Sequence[Document], progress: Progress) -> None:
        done, total = 0, sum(document.chars for document in wanted)
        for document in wanted:
            parts = [self._inherited(document)]
            offset = reached(parts[0])
            if offset < document.chars:
                text = StoredText(self._store, document)
                passages = cut(text.stream(offset), PASSAGE_CHARS, offset=offset, line=text.line_at(offset))
                while batch := list(itertools.islice(passages, _BATCH)):
                    progress("Embedding", done + batch[0][0], total)
                    parts.append(self._embedded(batch))
                    if len(parts) * _BATCH % _SAVED_EVERY == 0:
                        self._save(document, np.concatenate(parts))
                self._save(document, np.concatenate(parts))
            done += document.chars

    def _inherited(self, document: Document) -> Records:
        """Its own records, or those of the text that it grew from, which it takes over."""
        records = self.read(document.hash)
        for shared in [] if len(records) else shared_starts(self._store, document):
            earlier = self.read(shared.hash)
            if len(records := earlier[earlier["start"] + PASSAGE_CHARS < shared.chars]):
                if reached(earlier) < document.chars:
                    self._save(document, records)
                    files.remove(str(self._path(shared.hash)))
                break
        return records

    def _embedded(self, batch: Sequence[tuple[int, int, str]]) -> Records:
        """Embeds a batch of passages as records.

        A passage in a language that the encoder does not know gets zeros, which are near nothing.
        """
        records = np.zeros(len(batch), self._record)
        records["start"], records["line"] = [start for start, _, _ in batch], [line for _, line, _ in batch]
        records["end"] = [start + len(text) for start, _, text in batch]
        known = [at for at, (_, _, text) in enumerate(batch) if knows(self._encoder, text)]
        records["vector"][known] = self._encoder.encode([batch[at][2] for at in known])
        return records

    def _save(self, document: Document, records: Records) -> None:
        path, data = self._path(document.hash), records.tobytes()
        with self._store.explaining():
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = blobs.scratch_file(self._store)
            try:
                Path(scratch).write_bytes(_checksum(data) + data)
                files.replace(scratch, path)
            finally:
                files.remove(scratch)
        # A deletion that came while this was being built could not remove it.
        if not documents.by_seq(self._store, [document.seq]):
            files.remove(str(path))

    def touch(self, digest: str) -> None:
        """Marks a text's vector file as just used. `rlm gc` removes the caches that were used longest ago."""
        with suppress(OSError):
            os.utime(self._path(digest))

    def _path(self, digest: str) -> Path:
        return Path(self._store.path("cache", "vectors", f"{digest}.{_FORMAT}.{self._encoder.name}"))


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
