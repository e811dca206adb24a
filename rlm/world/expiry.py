"""Expires captures and unnamed sessions, by age and then by total size. A named session never expires."""

import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from rlm.errors import NotFoundError
from rlm.search.index import Index
from rlm.store import batches, documents, hook_state, purging, runs, sessions
from rlm.store.database import Store
from rlm.world.results import Result
from rlm.world.workspace import Workspace

_DAY = 24 * 3600


class Collected(Result):
    sessions: int
    captures: int
    freed_bytes: int
    dry_run: bool


def collect(world: Workspace, *, days: float, max_mb: float, spare_recent: bool, dry_run: bool) -> Collected:
    """With `spare_recent`, what was used in the last day stays however large it is."""
    store, now = world.store, time.time()
    unnamed = [row for row in sessions.every(store) if row.name is None and not _has_live_run(store, row.id)]
    holdings = documents.holdings(store)
    holders = Counter(blob for _, _, blob, *_ in holdings)
    pinned = {blob for _, _, blob, *_, named in holdings if named}
    sizes = {blob: size for _, _, blob, size, *_ in holdings}
    members: dict[str, dict[int, int]] = {row.id: {} for row in unnamed}
    # (time, session, document): a capture goes by its own age, and the rest with their session.
    queue: list[tuple[float, str, int]] = [(row.used_at, row.id, 0) for row in unnamed]
    for seq, session_id, blob, _, captured_at, _ in holdings:
        if session_id in members:
            members[session_id][seq] = blob
            queue += [(captured_at, session_id, seq)] if captured_at else []
    indexes = {row.id: _folder_bytes(store.path("indexes", row.id)) for row in unnamed}
    before = used = sum(indexes.values()) + sum(size for blob, size in sizes.items() if blob not in pinned)

    gone_sessions: list[str] = []
    gone_captures: dict[str, list[int]] = {}
    for moment, session_id, seq in sorted(queue, key=lambda entry: (entry[0], -entry[2])):
        too_much = used > max_mb * 2**20 and not (spare_recent and moment > now - _DAY)
        if moment > now - days * _DAY and not too_much:
            break
        if seq:
            gone_captures.setdefault(session_id, []).append(seq)
        else:
            gone_sessions.append(session_id)
            used -= indexes[session_id]
        for blob in filter(
            None, [members[session_id].pop(one, 0) for one in ([seq] if seq else [*members[session_id]])]
        ):
            holders[blob] -= 1
            used -= 0 if holders[blob] else sizes[blob]

    if not dry_run:
        for session_id, seqs in gone_captures.items():
            documents.delete(store, session_id, seqs)
            Index(store, session_id).purge(seqs)
        for session_id in gone_sessions:
            # The hooks' own gc may be running too.
            with suppress(NotFoundError):
                world.delete_session(session_id)
        _drop_stray_diaries(store, now - days * _DAY)
        _sweep_indexes(store)
        purging.purge_unused(store)
    used -= purging.sweep(store, dry_run=dry_run)
    captures = sum(map(len, gone_captures.values()))
    return Collected(sessions=len(gone_sessions), captures=captures, freed_bytes=before - used, dry_run=dry_run)


def is_running(store: Store, run_id: str) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(runs.lock_path(store, run_id), timeout=0):
            return False
    except Timeout:
        return True


def _has_live_run(store: Store, session_id: str) -> bool:
    if any(session == session_id for _, session, _ in batches.uncollected(store)):
        return True
    return any(is_running(store, run_id) for run_id in runs.unfinished(store, session_id))


def _folder_bytes(folder: str) -> int:
    size = 0
    for path in Path(folder).rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def _sweep_indexes(store: Store) -> None:
    """What a deletion had to leave, as a search had it open."""
    # Listed before the sessions are, so that a new session's index is not taken for a stray.
    names = [folder.name for folder in Path(store.path("indexes")).glob("*")]
    kept = {row.id for row in sessions.every(store)}
    for name in names:
        if name in kept:
            Index(store, name).sweep()
        else:
            Index(store, name).remove()


def _drop_stray_diaries(store: Store, cutoff: float) -> None:
    """Those of conversations that never had a session, or have closed it."""
    kept = {hook_state.HookState(store.folder, row.alias).folder for row in sessions.every(store) if row.alias}
    for folder in Path(store.path(hook_state.FOLDER)).glob("*"):
        with suppress(FileNotFoundError):
            if str(folder) not in kept and os.stat(folder).st_mtime < cutoff:
                shutil.rmtree(folder, ignore_errors=True)
