"""What `rlm gc` does: frees what is spare, and only then expires captures and unnamed sessions.

A named session never expires, and nothing is taken from a session that a job is using.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlm.errors import InUse, NotFoundError
from rlm.search.index import Index
from rlm.store import batches, documents, files, hook_state, jobs, purging, reserve, sessions, sizes
from rlm.store.database import Store
from rlm.store.sizes import Holding, Ledger
from rlm.world import spare
from rlm.world.results import Result
from rlm.world.workspace import Workspace

_DAY = 24 * 3600
_FULL_BYTES = 16 * 2**20


class Collected(Result):
    sessions: int
    captures: int
    versions: int
    """Superseded versions that nothing referred to."""
    caches: int
    """Search indexes and other caches, which are built again when they are needed."""
    leftover_bytes: int
    """What killed loads and deletions had left. It is part of `freed_bytes`."""
    freed_bytes: int
    dry_run: bool
    in_use: list[str]
    """A sentence for each session that was left alone."""


class _Expiring(NamedTuple):
    used_at: float
    session: str
    capture: int | None
    """None for the whole session."""
    held: list[Holding]


def collect(
    world: Workspace, *, days: float, max_mb: float, spare_recent: bool, dry_run: bool, all_caches: bool = False
) -> Collected:
    """Frees what is spare, and expires old text.

    With `spare_recent`, what was used in the last day stays however large it is.
    """
    store = world.store
    # The hooks' own gc must not undo, every day, the indexing of a disk that is always nearly full.
    all_caches = all_caches or (not spare_recent and reserve.free_bytes(store.folder) < _FULL_BYTES)
    with store.making_room():
        leftover = purging.sweep(store, dry_run=dry_run) + _sweep_session_folders(store, dry_run=dry_run)
        with store.explaining():
            plan = _Plan(store, days, max_mb * 2**20, spare_recent, all_caches)
        if not dry_run:
            _carry_out(world, plan)
            _drop_stray_hook_state(store, plan.too_old)
            purging.purge_unused(store)
    return Collected(
        sessions=sum(item.capture is None for item in plan.expiring),
        captures=sum(item.capture is not None for item in plan.expiring),
        versions=sum(map(len, plan.versions.values())),
        caches=len(plan.caches),
        leftover_bytes=leftover,
        freed_bytes=leftover + plan.freed_bytes(),
        dry_run=dry_run,
        in_use=list(plan.in_use.values()),
    )


class _Plan:
    """What is to go. It changes nothing, so a dry run says what a real one does."""

    def __init__(self, store: Store, days: float, most_bytes: float, spare_recent: bool, all_caches: bool) -> None:
        now = time.time()
        self.too_old, self._recent = now - days * _DAY, now - _DAY if spare_recent else float("inf")
        self._store = store
        every = sessions.every(store)
        self.in_use = _in_use(store, every)
        self._idle = [row for row in every if row.id not in self.in_use]
        self._used_at = {row.id: row.used_at for row in every}
        self._all = sizes.holdings(store)
        self._held: defaultdict[str, dict[int, Holding]] = defaultdict(dict)
        for holding in self._all:
            self._held[holding.session][holding.seq] = holding
        self._ledger = Ledger(self._all)
        self.versions = self._old_versions()
        queue = self._queue()
        self.expiring = [item for item in queue if item.used_at <= self.too_old]
        self._ledger.remove(holding for item in self.expiring for holding in item.held)

        # The limit is on what could be removed: a named session's text does not count.
        queue = queue[len(self.expiring) :]
        removable = [holding for item in queue for holding in item.held]
        excess = self._ledger.remove(removable) - most_bytes
        self._ledger.add(removable)
        self._caches = spare.caches(store, self._all, self._idle)
        self.caches = list(self._caches) if all_caches else self._spare_caches(excess)
        self.expiring += self._oldest(queue, excess)
        self._records = sizes.record_bytes(store, [item.session for item in self.expiring if item.capture is None])

    def _old_versions(self) -> dict[str, list[Holding]]:
        """The old versions to remove, by session.

        One that is only the start of a text that stays costs nothing, and so stays too.
        """
        found = [
            self._held[row.id][seq]
            for row in self._idle
            if not all(holding.current for holding in self._held[row.id].values())
            for seq in spare.old_versions(self._store, row.id, self._recent)
            if seq in self._held[row.id]
        ]
        self._ledger.remove(found)
        going = defaultdict(list)
        for holding in found:
            if holding.size > self._ledger.longest(holding.place):
                going[holding.session].append(self._held[holding.session].pop(holding.seq))
        self._ledger.add(holding for holding in found if holding.seq in self._held[holding.session])
        return dict(going)

    def _queue(self) -> list[_Expiring]:
        """What may expire, oldest first.

        A capture goes by its own age unless a run has read it, and the rest with their session.
        """
        queue = []
        for row in self._idle:
            if row.name is None:
                rest, captured = dict(self._held[row.id]), documents.capture_times(self._store, row.id)
                read = spare.read_by_runs(self._store, row.id) if captured else set()
                for seq, moment in captured.items():
                    if seq in rest and seq not in read:
                        queue.append(_Expiring(min(moment, row.used_at), row.id, seq, [rest.pop(seq)]))
                queue.append(_Expiring(row.used_at, row.id, None, list(rest.values())))
        return sorted(queue, key=lambda item: (item.used_at, item.capture is None))

    def _spare_caches(self, excess: float) -> list[spare.Cache]:
        going = [cache for cache in self._caches if not cache.wanted or cache.used_at <= self.too_old]
        rest = [cache for cache in self._caches if cache.wanted and cache.used_at > self.too_old]
        excess += sum(cache.size for cache in rest)
        for cache in rest:
            if excess > 0 and cache.used_at <= self._recent:
                going.append(cache)
                excess -= cache.size
        return going

    def _oldest(self, queue: list[_Expiring], excess: float) -> list[_Expiring]:
        """The oldest entries: as many as bring the text down to the limit, less those whose text would stay anyway."""
        tried = []
        for item in queue:
            if excess > 0 and item.used_at <= self._recent:
                tried.append(item)
                excess -= self._ledger.remove(item.held)
        going: list[_Expiring] = []
        ended = set()
        # Backwards, so that a session is decided before its captures.
        for item in reversed(tried):
            if self._ledger.add(item.held) or item.session in ended:
                self._ledger.remove(item.held)
                going.append(item)
                ended |= {item.session} if item.capture is None else set()
        return going[::-1]

    def require_unchanged(self, session_id: str) -> None:
        """Raises InUse if the session has been used. A job may have begun since the plan was made, or even ended."""
        jobs.require_idle(self._store, session_id, session_id)
        if sessions.get(self._store, session_id).used_at != self._used_at[session_id]:
            raise InUse(f"Session {session_id} has just been used.")

    def leave(self, session_id: str) -> None:
        """Drops from the plan a session that a job took up after the plan was made."""
        self.in_use |= _in_use(self._store, [row for row in self._idle if row.id == session_id])
        self.versions.pop(session_id, None)
        self.expiring = [item for item in self.expiring if item.session != session_id]

    def freed_bytes(self) -> int:
        gone = {holding.seq for held in self.versions.values() for holding in held}
        gone |= {holding.seq for item in self.expiring for holding in item.held}
        kept = [holding for holding in self._all if holding.seq not in gone]
        lost = {holding.hash for holding in self._all} - {holding.hash for holding in kept}
        touched = {item.session for item in self.expiring}
        caches = {
            *self.caches,
            *(cache for cache in self._caches if cache.session in touched or purging.cache_hash(cache.path) in lost),
        }
        records = sum(self._records[item.session] for item in self.expiring if item.capture is None)
        return Ledger(self._all).bytes - Ledger(kept).bytes + sum(cache.size for cache in caches) + records


def _in_use(store: Store, rows: list[sessions.SessionRow]) -> dict[str, str]:
    waiting = {session: f"Run {run}, which has a batch to collect," for run, session, _ in batches.uncollected(store)}
    users = ((row, jobs.user_of(store, row.id) or waiting.get(row.id)) for row in rows)
    return {
        row.id: f"{user} is using session {row.name or row.id}, so it was left alone." for row, user in users if user
    }


def _carry_out(world: Workspace, plan: _Plan) -> None:
    store = world.store
    # First, as they need no room in the database, and so make some.
    for cache in plan.caches:
        if cache.session:
            Index(store, cache.session).clear()
        else:
            files.remove_tree(cache.path)
    ending = {item.session for item in plan.expiring if item.capture is None}
    captures: defaultdict[str, list[int]] = defaultdict(list)
    for item in plan.expiring:
        captures[item.session] += [item.capture] if item.capture else []
    for session_id in {*captures, *plan.versions}:
        check = partial(plan.require_unchanged, session_id)
        try:
            if session_id in ending:
                world.delete_session(session_id, check)
                continue
            versions = [holding.seq for holding in plan.versions.get(session_id, ())]
            purging.delete(store, session_id, [*versions, *captures[session_id]], check)
            if captures[session_id]:
                Index(store, session_id).purge(captures[session_id])
        except InUse:
            plan.leave(session_id)
        except NotFoundError:  # The hooks' own gc may be running too.
            pass


def _sweep_session_folders(store: Store, *, dry_run: bool) -> int:
    """Removes what a deletion left, as it was killed or a search had the index open. Returns the bytes."""
    with store.explaining():
        # Listed before the sessions are, so that a new session's folder is not taken for a stray.
        indexes, saved = files.entries(store.path("indexes")), files.entries(store.path("saved"))
        kept = {row.id for row in sessions.every(store)}
        strays = [folder.path for folder in (*indexes, *saved) if folder.name not in kept]
        size = sum(map(files.tree_bytes, strays))
        if dry_run:
            return size
        for path in strays:
            files.remove_tree(path)
        for folder in indexes:
            Index(store, folder.name).sweep()
        return size - sum(map(files.tree_bytes, strays))


def _drop_stray_hook_state(store: Store, cutoff: float) -> None:
    """Removes the hook state of conversations that never had a session, or have closed it."""
    kept = {hook_state.HookState(store.folder, row.alias).folder for row in sessions.every(store) if row.alias}
    for folder in Path(store.path(hook_state.FOLDER)).glob("*"):
        with suppress(FileNotFoundError):
            if str(folder) not in kept and os.stat(folder).st_mtime < cutoff:
                files.remove_tree(str(folder))
