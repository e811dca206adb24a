"""Takes text that no document holds any longer off the disk, with the caches that were made from it."""

import os
import sqlite3

from rlm.errors import StoreError
from rlm.store import deleting, files, jobs, text_files
from rlm.store.database import Store, valid_text

_UNUSED = "NOT EXISTS (SELECT 1 FROM documents WHERE blob = blobs.id)"
_NEEDED = (
    "SELECT name, id, (SELECT coalesce(max(blobs.size), 0) FROM extents JOIN blobs ON blobs.id = blob "
    f"WHERE file = files.id AND NOT {_UNUSED}) FROM files"
)
_HASH_CHARS = 64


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
    heirs = connection.execute(
        "SELECT base, blob, max(size) FROM bodies JOIN blobs ON id = blob "
        f"WHERE base IS NOT NULL AND NOT {_UNUSED} "
        "AND NOT EXISTS (SELECT 1 FROM documents d WHERE d.blob = base) GROUP BY base"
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
