"""Finds what a store can lose with no loss to its user: caches, and old versions that nothing refers to."""

import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from rlm.store import files, jobs, purging
from rlm.store.database import Store
from rlm.store.sessions import SessionRow
from rlm.store.sizes import Holding

_DOC_ID = re.compile(r"\bd[0-9a-f]{14}\b")


class Cache(NamedTuple):
    used_at: float
    size: int
    path: str
    session: str | None
    """Whose search index it is, if it is one."""
    wanted: bool
    """Whether it serves a current document, or is there for one's next query to build on."""


def caches(store: Store, held: Sequence[Holding], idle: Sequence[SessionRow]) -> list[Cache]:
    """The caches that only idle sessions can use, least recently used first."""
    idle_ids = {row.id for row in idle}
    busy_places = {holding.place for holding in held if holding.session not in idle_ids}
    current = {holding.hash: holding.place for holding in held if holding.current}
    current_places, places = set(current.values()), {holding.hash: holding.place for holding in held}
    found, served, loading = [], set(), jobs.any_loading(store)
    for used_at, path, digest in sorted(_dated(purging.caches(store)), reverse=True):
        place = places.get(digest)
        if place not in busy_places and not (loading and purging.is_scan(path)):
            kind = os.path.dirname(path), os.path.basename(path)[len(digest) :], place
            wanted = digest in current or (place in current_places and kind not in served)
            served.add(kind)
            found.append(Cache(used_at, files.tree_bytes(path), path, None, wanted or purging.is_scan(path)))
    for row in idle:
        folder = store.path("indexes", row.id)
        parts = [entry for entry in files.entries(folder) if entry.is_dir()]
        if parts and not files.is_locked(os.path.join(folder, "lock")):
            with suppress(FileNotFoundError):
                used_at = max(row.used_at, os.path.getmtime(folder))
                found.append(Cache(used_at, files.tree_bytes(folder), folder, row.id, True))
    return sorted(found, key=lambda cache: cache.used_at)


def _dated(found: Sequence[tuple[str, str]]) -> list[tuple[float, str, str]]:
    dated = []
    for path, digest in found:
        with suppress(FileNotFoundError):
            dated.append((os.path.getmtime(path), path, digest))
    return dated


def read_by_runs(store: Store, session_id: str) -> set[int]:
    rows = store.rows(
        "SELECT value FROM runs, json_each(documents) WHERE session = ?1 "
        "UNION SELECT document FROM reads JOIN runs ON id = run WHERE session = ?1",
        (session_id,),
    )
    return {seq for (seq,) in rows}


def old_versions(store: Store, session_id: str, before: float) -> Collection[int]:
    """The versions that were superseded before this time, and that no run, span or artifact refers to."""
    rows = store.rows(
        "SELECT seq, id FROM (SELECT d.*, lead(d.created_at, 1, s.used_at) OVER (PARTITION BY lineage ORDER BY seq) "
        "AS superseded_at FROM documents d JOIN sessions s ON s.id = d.session WHERE d.session = ?) "
        "WHERE NOT current AND superseded_at <= ? AND json_extract(details, '$.capture') IS NULL "
        "AND NOT EXISTS (SELECT 1 FROM spans WHERE document = seq)",
        (session_id, before),
    )
    if not rows:
        return ()
    read = read_by_runs(store, session_id)
    findings = store.rows("SELECT content, provenance FROM artifacts WHERE session = ?", (session_id,))
    named = {doc_id for finding in findings for doc_id in _DOC_ID.findall(json.dumps(finding))}
    return {seq for seq, doc_id in rows if seq not in read and doc_id not in named}
