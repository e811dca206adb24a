"""Finds the logs that rotation has renamed, so that a session does not count their entries under both names."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from rlm.ingest.logs import live_name, rotated_from
from rlm.ingest.reading import MEMBER_MARK
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText

_FIRST_BYTES, _MOST_BYTES = 256, 2**20
# What a log that was caught in the middle of a character or a line end has at its end.
_TORN = ("\ufffd", "\r")


def renamed(store: Store, loaded: Iterable[Document], earlier: Iterable[Document]) -> Iterator[Document]:
    """The earlier logs whose file has gone, and whose whole text a rotated file of the same log begins with."""
    files = list(filter(_is_a_file, earlier))
    rotated = defaultdict[str, list[StoredText]](list)
    for document in filter(_is_a_file, loaded) if files else ():
        if name := rotated_from(document.source):
            rotated[name].append(StoredText(store, document))
    for document in files if rotated else ():
        heirs = rotated.get(live_name(document.source))
        if heirs and not os.path.lexists(document.source):
            text = StoredText(store, document)
            if any(heir.document.source != document.source and _begins_with(heir, text) for heir in heirs):
                yield document


def _is_a_file(document: Document) -> bool:
    return bool(document.stamp) and document.lineage == document.source and MEMBER_MARK not in document.source


def _begins_with(text: StoredText, start: StoredText) -> bool:
    last = start.read(max(0, start.document.chars - 1))
    size = start.document.size - len(last.encode() if last in _TORN else b"")
    at, step = 0, _FIRST_BYTES
    while at < size <= text.document.size:
        end = min(size, at + step)
        if text.read_bytes(at, end) != start.read_bytes(at, end):
            break
        at, step = end, _MOST_BYTES
    return at == size
