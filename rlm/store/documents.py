"""Adds immutable documents to a session, each a version of its source, and finds them again."""

import itertools
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from rlm.errors import NotFoundError, UsageError
from rlm.store import blobs, deleting, files
from rlm.store.database import Store, new_id, valid_text

_SELECT = (
    "SELECT d.seq, d.id, d.session, d.source, d.lineage, d.current, d.stamp, d.details, "
    "b.id, b.hash, b.size, b.chars, b.lines FROM documents d JOIN blobs b ON b.id = d.blob"
)
_IS_CAPTURE = "json_extract(d.details, '$.capture') IS NOT NULL"


class Document(NamedTuple):
    seq: int
    id: str
    session: str
    source: str
    lineage: str | None
    current: bool
    stamp: str | None
    details_json: str
    blob: int
    hash: str
    size: int
    chars: int
    lines: int

    @property
    def details(self) -> dict[str, Any]:
        """How the text was got from its source, such as the encoding."""
        details: dict[str, Any] = json.loads(self.details_json)
        return details

    @property
    def is_sqlite(self) -> bool:
        return '"format": "sqlite"' in self.details_json

    @property
    def stale(self) -> bool:
        """Whether its file has changed or gone since it was stored."""
        if self.stamp is None:
            return False
        now = [stamp_now(self.source) or stamp_now(self.source.partition("!/")[0])]
        now += map(stamp_now, files.sqlite_journals(self.source) if self.is_sqlite else ())
        return [":".join(line.split(":")[:2]) for line in self.stamp.split("\n")] != now


def stamp_now(path: str) -> str | None:
    """A file's size and time, with which every stamp begins. A database's stamp has a further line for each journal."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


class Draft(NamedTuple):
    """A document about to be added. It supersedes the current one of the same lineage, if their texts differ."""

    source: str
    text: blobs.Staged
    lineage: str | None = None
    stamp: str | None = None
    details: dict[str, Any] | None = None
    marks: Sequence[Sequence[Any]] = ()
    """Each is (char, page, label, row)."""


def add(store: Store, session_id: str, drafts: Sequence[Draft]) -> list[Document]:
    """Stores all the drafts or none. No two may share a lineage."""
    try:
        with store.transaction() as connection:
            require_open(store, session_id)
            added = _add(store, connection, session_id, drafts)
            _revise(connection, session_id)
            return added
    finally:
        for draft in drafts:
            draft.text.discard()


def require_open(store: Store, session_id: str) -> None:
    row = store.row("SELECT closed_at FROM sessions WHERE id = ?", (session_id,))
    if row is None:
        raise NotFoundError(f'Session not found: "{session_id}" has been deleted. Create another.')
    if row[0] is not None:
        raise UsageError(f'Session already closed: "{session_id}" can be read but not changed. Create another.')


def _add(store: Store, connection: sqlite3.Connection, session_id: str, drafts: Sequence[Draft]) -> list[Document]:
    blob_ids = blobs.commit(store, connection, [draft.text for draft in drafts])
    lineages = [draft.lineage and valid_text(draft.lineage) for draft in drafts]
    rows = connection.execute(
        "SELECT lineage, seq, d.id, blob, details FROM json_each(?) j CROSS JOIN documents d "
        "ON session = ? AND current = 1 AND lineage = j.value",
        (json.dumps(lineages), session_id),
    )
    before = {lineage: rest for lineage, *rest in rows}
    seqs, now = itertools.count(blobs.next_id(connection, "documents")), time.time()
    # Ids that begin alike lie together in their index, which makes a large batch much quicker to insert.
    stem, noise = new_id("d")[:4], os.urandom(6 * len(drafts)).hex()
    added, new, same, superseded = [], [], [], []
    for number, (draft, lineage) in enumerate(zip(drafts, lineages, strict=True)):
        source, blob = valid_text(draft.source), blob_ids[draft.text.hash]
        details = json.dumps(draft.details) if draft.details else "{}"
        seq, doc_id, old_blob, old_details = before.get(lineage, (0, "", 0, ""))
        if old_blob == blob and _table_options(old_details) == _table_options(details):
            same.append((draft.stamp, details, now, seq))
        else:
            if seq:
                superseded.append((seq,))
            if seq and old_blob != blob:
                blobs.share_body(connection, old_blob, blob, draft.text.body)
            seq, doc_id = next(seqs), stem + noise[12 * number : 12 * number + 11]
            new.append((seq, doc_id, session_id, source, lineage, blob, draft.stamp, details, now))
        added.append(
            Document(seq, doc_id, session_id, source, lineage, True, draft.stamp, details, blob, *draft.text[:4])
        )
    connection.executemany("UPDATE documents SET stamp = ?, details = ?, created_at = ? WHERE seq = ?", same)
    connection.executemany("UPDATE documents SET current = 0 WHERE seq = ?", superseded)
    connection.executemany("INSERT INTO documents VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?, ?)", new)
    for draft, document in zip(drafts, added, strict=True):
        if draft.marks:
            connection.execute("DELETE FROM marks WHERE document = ?", (document.seq,))
            marks = ((document.seq, char, page, valid_text(label), row) for char, page, label, row in draft.marks)
            connection.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", marks)
    return added


def _table_options(details: str) -> object:
    """The same text with another delimiter has other rows, and so is another version."""
    return json.loads(details).get("table") if '"table"' in details else None


def _revise(connection: sqlite3.Connection, session_id: str) -> None:
    connection.execute(
        "UPDATE sessions SET revision = revision + 1, used_at = ? WHERE id = ?", (time.time(), session_id)
    )


def retire(store: Store, session_id: str, seqs: Iterable[int]) -> None:
    """Takes documents out of the session's current set. They can still be read."""
    rows = [(seq,) for seq in seqs]
    if rows:
        with store.transaction() as connection:
            connection.executemany("UPDATE documents SET current = 0 WHERE seq = ?", rows)
            _revise(connection, session_id)


def retire_lineage(store: Store, session_id: str, lineage: str) -> None:
    sql = "SELECT seq FROM documents WHERE session = ? AND current = 1 AND lineage = ?"
    retire(store, session_id, [seq for (seq,) in store.rows(sql, (session_id, valid_text(lineage)))])


def delete(store: Store, session_id: str, seqs: Iterable[int], check: Callable[[], None] = lambda: None) -> None:
    """Deletes documents from a session.

    `check` may raise to refuse. Their text stays on the disk until unused blobs are purged.
    """

    def first(connection: sqlite3.Connection) -> None:
        check()
        connection.execute("UPDATE sessions SET revision = revision + 1 WHERE id = ?", (session_id,))

    deleting.delete_tree(store, "documents", "seq IN (SELECT value FROM json_each(?))", [json.dumps([*seqs])], first)


def find(store: Store, doc_id: str) -> Document | None:
    row = store.row(f"{_SELECT} WHERE d.id = ?", (valid_text(doc_id),))
    return Document._make(row) if row else None


def get(store: Store, doc_id: str) -> Document:
    document = find(store, doc_id)
    if document is None:
        raise NotFoundError(f'Document not found: "{doc_id}". A search, or rlm.docs.list, gives each doc_id.')
    return document


def by_seq(store: Store, seqs: Sequence[int]) -> list[Document]:
    """The documents with these numbers, in the order given, leaving out those that have been deleted."""
    rows = store.rows(f"{_SELECT} JOIN json_each(?) j ON j.value = d.seq ORDER BY j.key", (json.dumps(list(seqs)),))
    return list(map(Document._make, rows))


def current(store: Store, session_id: str) -> list[Document]:
    rows = store.rows(f"{_SELECT} WHERE d.session = ? AND d.current = 1 ORDER BY d.seq", (session_id,))
    return list(map(Document._make, rows))


def current_seqs(store: Store, session_id: str) -> list[int]:
    rows = store.rows("SELECT seq FROM documents WHERE session = ? AND current = 1", (session_id,))
    return sorted(seq for (seq,) in rows)


def listed_seqs(store: Store, session_id: str, source: str) -> list[int]:
    """The current documents and all captures whose source holds this text: a handle must never go missing."""
    rows = store.rows(
        f"SELECT seq FROM documents d WHERE session = ? AND (current OR {_IS_CAPTURE}) "
        "AND instr(lower(source), lower(?)) ORDER BY seq",
        (session_id, valid_text(source)),
    )
    return [seq for (seq,) in rows]


def capture_seqs(store: Store, session_id: str) -> list[int]:
    """Every stored output, current or not, oldest first."""
    rows = store.rows(f"SELECT seq FROM documents d WHERE session = ? AND {_IS_CAPTURE} ORDER BY seq", (session_id,))
    return [seq for (seq,) in rows]


def capture_times(store: Store, session_id: str) -> dict[int, float]:
    return dict(
        store.rows(f"SELECT seq, created_at FROM documents d WHERE session = ? AND {_IS_CAPTURE}", (session_id,))
    )


def totals(store: Store, session_id: str) -> tuple[int, int, int]:
    """The number of current documents, their characters and their estimated tokens."""
    count, chars, tokens = store.row(
        "SELECT count(*), total(b.chars), total(coalesce(json_extract(d.details, '$.tokens'), (b.chars + 3) / 4)) "
        "FROM documents d JOIN blobs b ON b.id = d.blob WHERE d.session = ? AND d.current = 1",
        (session_id,),
    )
    return count, int(chars), int(tokens)


def newest_seq(store: Store) -> int:
    return int(store.row("SELECT coalesce(max(seq), 0) FROM documents")[0])
