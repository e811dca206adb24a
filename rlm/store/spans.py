"""Spans: ranges of a document that have an id and a hash."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rlm.errors import UsageError
from rlm.store.database import Store, new_id, valid_text
from rlm.store.documents import Document
from rlm.store.text import StoredText

_SELECT = "SELECT s.id, d.id, d.session, s.start, s.end, s.hash FROM spans s JOIN documents d ON d.seq = s.document"


class Span(NamedTuple):
    id: str
    doc_id: str
    session: str
    start: int
    end: int
    hash: str


def check_range(document: Document, start: int, end: int) -> None:
    if not 0 <= start <= end <= document.chars:
        raise UsageError(
            f"The range {start}..{end} is not within document {document.id}. "
            f"Give 0 <= start <= end <= {document.chars}."
        )


def add(
    store: Store, document: Document, ranges: Sequence[tuple[int, int]], reached: Callable[[int], object] = int
) -> list[Span]:
    """Stores a span for each range, and returns the spans.

    A range that already has a span keeps it. `reached` hears how far the hashing has come.
    """
    text = StoredText(store, document)
    rows = []
    for start, end in ranges:
        check_range(document, start, end)
        digest = hashlib.sha256()
        for piece in text.stream(start, end):
            digest.update(piece.encode())
            reached(start)
        rows.append((new_id("p"), document.seq, start, end, digest.hexdigest()))
    with store.transaction() as connection:
        connection.executemany("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?)", rows)
        same_range = f"{_SELECT} WHERE s.document = ? AND s.start = ? AND s.end = ?"
        return [Span._make(store.row(same_range, row[1:4])) for row in rows]


def find(store: Store, span_id: str) -> Span | None:
    row = store.row(f"{_SELECT} WHERE s.id = ?", (valid_text(span_id),))
    return Span._make(row) if row else None


def count(store: Store, document: Document) -> int:
    return int(store.row("SELECT count(*) FROM spans WHERE document = ?", (document.seq,))[0])


def chunking(store: Store, document: Document, strategy: object) -> list[str] | None:
    """The ids of the spans that this strategy gave, if it has been used on the document."""
    row = store.row(
        "SELECT spans FROM chunkings WHERE document = ? AND strategy = ?", (document.seq, json.dumps(strategy))
    )
    return list(json.loads(row[0])) if row else None


def keep_chunking(store: Store, document: Document, strategy: object, ids: list[str]) -> None:
    with store.transaction() as connection:
        row = (document.seq, json.dumps(strategy), json.dumps(ids))
        connection.execute("INSERT OR REPLACE INTO chunkings VALUES (?, ?, ?)", row)


def latest_chunks(store: Store, seqs: Sequence[int]) -> list[str]:
    """The ids from the chunking that was kept last for each of these documents, each once."""
    rows = store.rows(
        "SELECT spans, max(rowid) FROM chunkings WHERE document IN (SELECT value FROM json_each(?)) "
        "GROUP BY document ORDER BY document",
        (json.dumps(list(seqs)),),
    )
    return list(dict.fromkeys(span_id for ids, _ in rows for span_id in json.loads(ids)))
