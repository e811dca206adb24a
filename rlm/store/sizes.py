"""Measures what sessions take on the disk, and what deleting some of their documents would free."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rlm.store import files, purging
from rlm.store.database import Store

_ROW_BYTES = 100
_OF_RUN = "JOIN runs r ON r.id = t.run"
# Each table that can grow large: how a row leads to its session, and the row's long columns.
_RECORDS = {
    "documents": ("", "source", "lineage", "lineage", "stamp", "details"),
    "spans": ("JOIN documents r ON r.seq = t.document", "hash"),
    "artifacts": ("", "content", "provenance"),
    "trace": ("", "entry"),
    "runs": ("", "question", "setup", "documents", "result"),
    "calls": (_OF_RUN, "key", "key", "prompt", "reply"),
    "turns": (_OF_RUN, "reply", "cells"),
    "memos": (_OF_RUN, "value"),
    "answers": (_OF_RUN, "answer"),
    "old_answers": (_OF_RUN, "answer"),
}


class Holding(NamedTuple):
    """A document's text. A session's saved files are one more, with a negative number and no hash."""

    seq: int
    session: str
    current: bool
    hash: str
    size: int
    place: int | str
    """The same for texts that are stored as one, which take up as much as the longest of them."""


def holdings(store: Store, session_ids: Sequence[str] | None = None) -> list[Holding]:
    rows = store.rows(
        "SELECT d.seq, d.session, d.current, b.hash, b.size, coalesce(-e.file, o.base, b.id) FROM documents d "
        "JOIN blobs b ON b.id = d.blob LEFT JOIN extents e ON e.blob = b.id LEFT JOIN bodies o ON o.blob = b.id "
        + ("" if session_ids is None else "WHERE d.session IN (SELECT value FROM json_each(?))"),
        () if session_ids is None else (json.dumps(list(session_ids)),),
    )
    found = list(map(Holding._make, rows))
    with store.explaining():
        for number, folder in enumerate(files.entries(store.path("saved")), 1):
            if session_ids is None or folder.name in session_ids:
                found.append(Holding(-number, folder.name, True, "", files.tree_bytes(folder.path), folder.name))
    return found


class Ledger:
    """The bytes that some documents' text takes, as documents are added and taken away."""

    def __init__(self, held: Iterable[Holding] = ()) -> None:
        self._sizes: defaultdict[int | str, Counter[int]] = defaultdict(Counter)
        self.bytes = 0
        self.add(held)

    def add(self, held: Iterable[Holding]) -> int:
        """Counts these texts in, and returns how much more is taken."""
        return self._change(held, 1)

    def remove(self, held: Iterable[Holding]) -> int:
        """Takes these texts out, and returns how much is freed."""
        return -self._change(held, -1)

    def longest(self, place: int | str) -> int:
        return max(self._sizes[place], default=0)

    def _change(self, held: Iterable[Holding], step: int) -> int:
        before: dict[int | str, int] = {}
        for holding in held:
            if holding.place not in before:
                before[holding.place] = self.longest(holding.place)
            sizes = self._sizes[holding.place]
            sizes[holding.size] += step
            if not sizes[holding.size]:
                del sizes[holding.size]
        change = sum(self.longest(place) - size for place, size in before.items())
        self.bytes += change
        return change


def by_session(store: Store, session_ids: Sequence[str]) -> dict[str, int]:
    """The bytes that each session takes: its text in all versions, index, caches, files and records.

    What two sessions share counts for both.
    """
    held: dict[str, list[Holding]] = {session_id: [] for session_id in session_ids}
    for holding in holdings(store, session_ids):
        held[holding.session].append(holding)
    cached: Counter[str] = Counter()
    with store.explaining():
        for path, digest in purging.caches(store):
            cached[digest] += files.tree_bytes(path)
        found = {
            session_id: Ledger(own).bytes
            + files.tree_bytes(store.path("indexes", session_id))
            + sum(cached[digest] for digest in {holding.hash for holding in own})
            for session_id, own in held.items()
        }
    for session_id, size in record_bytes(store, session_ids).items():
        found[session_id] += size
    return found


def record_bytes(store: Store, session_ids: Sequence[str]) -> Counter[str]:
    """About what each session's runs, artifacts and other rows take in the database."""
    found: Counter[str] = Counter()
    for table, (join, *columns) in _RECORDS.items():
        lengths = " + ".join(f"total(length(CAST(t.{column} AS BLOB)))" for column in columns)
        session = "r.session" if join else "t.session"
        sql = (
            f"SELECT {session}, count(*) * {_ROW_BYTES} + {lengths} FROM {table} t {join} "
            f"WHERE {session} IN (SELECT value FROM json_each(?)) GROUP BY 1"
        )
        found.update({session_id: int(size) for session_id, size in store.rows(sql, (json.dumps(list(session_ids)),))})
    return found


def whole(store: Store) -> int:
    with store.explaining():
        return files.tree_bytes(store.folder)
