"""Deletes documents, and takes text that none holds any longer off the disk, with the caches made from it."""

import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from functools import partial

from rlm.errors import DiskFull, StoreError
from rlm.store import deleting, documents, files, jobs, sessions, text_files
from rlm.store.database import Store, valid_text

_UNUSED = "NOT EXISTS (SELECT 1 FROM documents WHERE blob = blobs.id)"
_NEEDED = (
    "SELECT name, id, (SELECT coalesce(max(blobs.size), 0) FROM extents JOIN blobs ON blobs.id = blob "
    f"WHERE file = files.id AND NOT {_UNUSED}) FROM files"
)
_ONLY_THEIRS = (
    "SELECT id, name FROM files WHERE NOT EXISTS (SELECT 1 FROM extents JOIN documents USING (blob) "
    "WHERE file = files.id AND (session != ?1 OR (?2 IS NOT NULL AND seq NOT IN (SELECT value FROM json_each(?2)))))"
)
_HASH_CHARS = 64


def delete(store: Store, session_id: str, seqs: Sequence[int] | None, check: Callable[[], None]) -> None:
    """Deletes these documents of a session or, with None, the session. `check` may raise to refuse."""
    rows = (
        partial(sessions.delete, store, session_id)
        if seqs is None
        else partial(documents.delete, store, session_id, seqs)
    )
    try:
        rows(check)
    except DiskFull:
        # Even the reserve is gone, so the files that only these documents need must go before their rows.
        with store.transaction():
            check()
            leased = store.leases.held()
            for file_id, name in store.rows(_ONLY_THEIRS, (session_id, None if seqs is None else json.dumps(seqs))):
                if not text_files.is_leased(file_id, leased):
                    files.remove(text_files.path_of(store, name))
        rows(check)


def purge_unused(store: Store) -> None:
    """Raises StoreError if another program keeps some of that text on the disk."""
    deleted = deleting.delete_rows(store, "blobs", _UNUSED, (), _hand_on_bodies)
    held = text_files.trim(store)
    loading = jobs.any_loading(store)
    for path, digest in caches(store):
        if is_scan(path):
            # Nothing says which document a page came from, so any may be the deleted one's.
            if deleted and not loading:
                files.remove_tree(path)
        elif not store.row("SELECT 1 FROM blobs WHERE hash = ?", (valid_text(digest),)):
            files.remove_tree(path)
    store.scrub()
    if held:
        raise StoreError(
            f"The documents are deleted, but text of theirs is still in {held[0]}, "
            "which another program has open. Close that program, then run rlm gc."
        )


def caches(store: Store) -> list[tuple[str, str]]:
    """The path of each file or folder that was made from one text and can be made again, with that text's hash."""
    kinds = files.entries(store.path("cache"))
    return [(entry.path, cache_hash(entry.path)) for kind in kinds for entry in files.entries(kind.path)]


def is_scan(path: str) -> bool:
    """Whether a cache is what OCR read from a page, which is named for no stored text."""
    return os.path.basename(os.path.dirname(path)) == "ocr"


def cache_hash(path: str) -> str:
    return os.path.basename(path)[:_HASH_CHARS]


def _hand_on_bodies(connection: sqlite3.Connection) -> None:
    """Where a body that is about to go holds earlier versions too, the longest of them takes it over."""
    # Blobs may go in several transactions, and between two of them a load may take up one that has lost its base.
    connection.execute(f"DELETE FROM blobs WHERE id IN (SELECT blob FROM bodies WHERE base IS NOT NULL) AND {_UNUSED}")
    heirs = connection.execute(
        "SELECT base, blob, max(size) FROM bodies JOIN blobs ON id = blob "
        "WHERE base IS NOT NULL AND NOT EXISTS (SELECT 1 FROM documents d WHERE d.blob = base) GROUP BY base"
    )
    for base, heir, size in heirs.fetchall():
        (body,) = connection.execute("SELECT body FROM bodies WHERE blob = ?", (base,)).fetchone()
        connection.execute("UPDATE bodies SET base = NULL, body = ? WHERE blob = ?", (body[:size], heir))
        connection.execute("UPDATE bodies SET base = ? WHERE base = ?", (heir, base))


def sweep(store: Store, *, dry_run: bool) -> int:
    """Removes the files that killed loads and deletions left. Returns their bytes, with what a purge will free."""
    with store.explaining():
        freed = sum(map(files.tree_bytes, store.leases.abandoned()))
        if not dry_run:
            store.leases.sweep()
    # Under the lock, since a load moves a file into place before its row is committed.
    with store.transaction():
        leased = store.leases.held()
        known = {name: rest for name, *rest in store.rows(_NEEDED)}
        for entry in (entry for folder in files.entries(store.path("blobs")) for entry in files.entries(folder.path)):
            size = files.tree_bytes(entry.path)
            if entry.name not in known:
                freed += size if dry_run or files.remove(entry.path) else 0
                continue
            file_id, needed = known[entry.name]
            if size > needed and not text_files.is_leased(file_id, leased):
                freed += size - needed
                if not dry_run:
                    text_files.end_with_tail(store, file_id)
        freed += int(store.row(f"SELECT total(length(body)) FROM bodies JOIN blobs ON id = blob WHERE {_UNUSED}")[0])
    return freed
