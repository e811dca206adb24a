"""Takes text that no document holds any longer off the disk, with the caches that were made from it."""

import os
import sqlite3

from rlm.errors import StoreError
from rlm.store import files, text_files
from rlm.store.database import Store, valid_text

_UNUSED = "NOT EXISTS (SELECT 1 FROM documents WHERE blob = blobs.id)"
_HASH_CHARS = 64


def purge_unused(store: Store) -> None:
    """Raises StoreError if another program keeps some of that text on the disk."""
    with store.transaction() as connection:
        _hand_on_bodies(connection)
        deleted = connection.execute(f"DELETE FROM blobs WHERE {_UNUSED}").rowcount
    held = trim_files(store)
    for path, digest in caches(store) if deleted else ():
        if not store.row("SELECT 1 FROM blobs WHERE hash = ?", (valid_text(digest),)):
            files.remove_tree(path)
    store.scrub()
    if held:
        raise StoreError(
            f"The documents are deleted, but text of theirs is still in {held[0]}, "
            "which another program has open. Close that program, then run rlm gc."
        )


def trim_files(store: Store) -> list[str]:
    """Cuts files back to their longest text, and removes those with none. Returns those that could not be removed."""
    with store.transaction() as connection:
        gone, shortened = _cut_back(store, connection)
    # Files change only once their rows have changed for good.
    with store.transaction():
        for file_id in shortened:
            text_files.end_with_tail(store, file_id)
    with store.explaining():
        return [path for path in gone if not files.remove(path)]


def caches(store: Store) -> list[tuple[str, str]]:
    """The path of each file or folder that was made from one text and can be made again, with that text's hash."""
    kinds = files.entries(store.path("cache"))
    return [(entry.path, entry.name[:_HASH_CHARS]) for kind in kinds for entry in files.entries(kind.path)]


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


def _cut_back(store: Store, connection: sqlite3.Connection) -> tuple[list[str], list[int]]:
    """Makes each file's row end with its longest text. Returns the paths that have none, and the ids of the others."""
    gone, shortened = [], []
    leased = store.leases.held()
    rows = connection.execute(
        "SELECT id, name, (SELECT max(size) FROM extents WHERE file = id) AS needed FROM files WHERE needed IS NOT size"
    )
    for file_id, name, needed in rows.fetchall():
        if text_files.growing(file_id) in leased or text_files.shown(file_id) in leased:
            continue
        if needed is None:
            connection.execute("DELETE FROM files WHERE id = ?", (file_id,))
            gone.append(text_files.path_of(store, name))
        else:
            connection.execute("UPDATE files SET size = ? WHERE id = ?", (needed, file_id))
            connection.execute("DELETE FROM checkpoints WHERE file = ? AND byte > ?", (file_id, needed))
            shortened.append(file_id)
    return gone, shortened


def sweep(store: Store, *, dry_run: bool) -> int:
    """Removes the files that a killed or failed load or deletion left behind, and returns their bytes."""
    with store.explaining():
        freed = sum(map(files.tree_bytes, store.leases.abandoned()))
        if not dry_run:
            store.leases.sweep()
        for folder in files.entries(store.path("blobs")):
            # Under the lock, since a load moves a file into place before its row is committed.
            with store.transaction():
                for entry in files.entries(folder.path):
                    if not store.row("SELECT 1 FROM files WHERE name = ?", (valid_text(entry.name),)):
                        size = os.path.getsize(entry.path)
                        freed += size if dry_run or files.remove(entry.path) else 0
    return freed
