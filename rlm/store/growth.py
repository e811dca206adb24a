"""Finds the stored texts that begin as a document does, so that work done on them need not be done again."""

from typing import NamedTuple

from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText


class SharedStart(NamedTuple):
    hash: str
    """The other text's."""
    size: int
    """How many bytes the two have in common, at least. They may end in the middle of a line."""
    chars: int
    lines: int
    """The line breaks among them."""


def shared_starts(store: Store, document: Document) -> list[SharedStart]:
    """The stored texts that begin as this document does, longest first.

    A text that is small enough to live in the database has none.
    """
    rows = store.rows(
        "SELECT b.hash, e.size, b.chars, e.tail, own.size, own.tail FROM extents own "
        "JOIN extents e ON e.file = own.file AND e.blob != own.blob JOIN blobs b ON b.id = e.blob "
        "WHERE own.blob = ? ORDER BY min(e.size, own.size) DESC, e.blob DESC",
        (document.blob,),
    )
    text, found = StoredText(store, document), []
    for digest, size, chars, tail, own_size, own_tail in rows:
        size, chars = min((size, chars - len(tail)), (own_size, document.chars - len(own_tail)))
        found.append(SharedStart(digest, size, chars, text.line_at(chars) - 1))
    return found
