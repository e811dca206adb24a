"""Keeps what was built from a text as Parquet files in a folder, with a manifest that shows up any damage."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from rlm.store import files
from rlm.store.blobs import scratch_file
from rlm.store.database import Store

# Raise this when the same text would be built differently.
_VERSION = 3
_MANIFEST = "manifest.json"


class Cached(NamedTuple):
    folder: str
    facts: dict[str, Any]

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)


def folder_of(store: Store, kind: str, text_hash: str, variant: object) -> str:
    """The name begins with the text's hash, by which `rlm gc` and `rlm delete` know it."""
    suffix = hashlib.sha256(json.dumps([_VERSION, variant], sort_keys=True).encode()).hexdigest()[:12]
    return store.path("cache", kind, f"{text_hash}.{suffix}")


def find(folder: str) -> Cached | None:
    """None if it is missing, or is not as it was written."""
    try:
        with open(os.path.join(folder, _MANIFEST), encoding="utf-8") as file:
            written = json.load(file)
        if written["check"] != _check(folder, written["facts"]):
            return None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    with suppress(OSError):
        os.utime(folder)
    return Cached(folder, written["facts"])


@contextmanager
def scratch(store: Store) -> Iterator[str]:
    """A new folder on the store's disk, which goes afterwards unless it was kept."""
    folder = scratch_file(store)
    try:
        with store.explaining():
            os.mkdir(folder)
        yield folder
    finally:
        files.remove_tree(folder)


def keep(built: str, folder: str, facts: dict[str, Any]) -> Cached:
    """Moves a finished folder into place. If another process got there first, its copy stays."""
    with open(os.path.join(built, _MANIFEST), "w", encoding="utf-8") as file:
        json.dump({"facts": facts, "check": _check(built, facts)}, file)
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    if found := find(folder):
        return found
    files.remove_tree(folder)
    try:
        os.rename(built, folder)
    except OSError:
        if found := find(folder):
            return found
        raise
    return Cached(folder, facts)


def _check(folder: str, facts: object) -> str:
    """Parquet has no checksums, so a file that was written to must be told by its time."""
    parts = [entry for entry in os.scandir(folder) if entry.name.endswith(".parquet")]
    stamps = sorted((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns) for entry in parts)
    return hashlib.sha256(json.dumps([facts, stamps]).encode()).hexdigest()
