"""Keeps a session's index in step with its documents. The index is a cache, and rebuilds itself."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tantivy

from rlm.errors import RLMError, StoreError
from rlm.search.building import COMMIT_CHARS, Build, is_fault
from rlm.search.inheriting import inherit
from rlm.search.manifest import DISCARDED, Manifest
from rlm.search.shards import open_shard
from rlm.store import documents, files, sessions
from rlm.store.database import Store, new_id

Progress = Callable[[str, int, int | None], None]
"""Called with a label, the work done and the total. It may raise to stop the work."""

_FULL_CODES = (39, 112) if sys.platform == "win32" else (errno.EDQUOT, errno.EFBIG)
_NO_ROOM = tuple(
    form.format(code) for code in (errno.ENOSPC, *_FULL_CODES) for form in ("os error {})", "code: {},", "[Errno {}]")
)


class Damaged(StoreError):
    """tantivy could not use its files, which have been discarded."""


class Index:
    """A session's BM25 index on disk. One thread of one process writes at a time. Readers never wait for it."""

    def __init__(self, store: Store, session_id: str) -> None:
        self._store = store
        self._session_id = session_id
        self._folder = Path(store.path("indexes", session_id))

    def manifest(self) -> Manifest:
        return Manifest.read(self._folder)

    def snapshot(self) -> tuple[Manifest, list[tantivy.Searcher]]:
        """A searcher for each shard. They hold at least what the manifest says."""
        # `rlm gc` goes by when an index was last used.
        with suppress(OSError):
            os.utime(self._folder)
        while True:
            manifest = self.manifest()
            with self.guarded(manifest):
                try:
                    folder = self._folder / manifest.generation
                    searchers = [open_shard(folder / name).searcher() for name in manifest.shards]
                except (ValueError, OSError):
                    if self.manifest() == manifest:
                        raise
                    continue
            if self.manifest() == manifest:
                return manifest, searchers

    def catch_up(self, wanted: Collection[int], progress: Progress, *, watched: bool = False) -> bool:
        """Indexes whichever of these documents are missing, and says whether there were any."""
        try:
            return self._catch_up(wanted, progress, watched)
        except Damaged:
            return self._catch_up(wanted, progress, watched)

    def purge(self, seqs: Collection[int]) -> None:
        """Discards the index if it may hold these documents.

        tantivy only hides a deleted passage until some later merge, so the index goes, to be built again.
        """
        manifest = self.manifest()
        if not manifest.generation or any(seq <= manifest.newest for seq in seqs):
            self._discard("g*")

    def clear(self) -> None:
        """Discards all of the index but the lock, which a build may be about to take."""
        for entry in files.entries(str(self._folder)):
            if entry.is_dir():
                self._discard(entry.name)

    def remove(self) -> None:
        self._discard("g*")
        shutil.rmtree(self._folder, ignore_errors=True)

    def sweep(self) -> None:
        """Removes what could not be removed when it was discarded."""
        for mark in list(self._folder.glob(f"g*/{DISCARDED}")):
            self._discard(mark.parent.name)

    @contextmanager
    def guarded(self, manifest: Manifest) -> Iterator[None]:
        """Discards the files of this manifest if tantivy cannot use them."""
        try:
            yield
        except BaseException as error:
            if isinstance(error, RLMError) or not is_fault(error):
                raise
            problem = f"Cannot use the search index under {self._store.folder}"
            if any(sign in str(error) for sign in _NO_ROOM):
                raise StoreError(f"{problem}: the disk is full. Free some space, and indexing will go on.") from error
            if manifest.generation:
                self._discard(manifest.generation)
            raise Damaged(f"{problem}: {error}. Check that the disk is not full.") from error

    def _catch_up(self, wanted: Collection[int], progress: Progress, watched: bool) -> bool:
        sessions.get(self._store, self._session_id)
        with self._locked(progress):
            manifest = self.manifest()
            with self.guarded(manifest):
                adding = documents.by_seq(self._store, sorted(set(wanted) - manifest.whole))
                if not adding:
                    return False
                if not manifest.generation:
                    self._discard("g*")
                    manifest.generation = new_id("g")
                    (self._folder / manifest.generation).mkdir()
                keep = {*wanted, *documents.current_seqs(self._store, self._session_id)}
                inherit(self._store, self._folder, manifest, adding, keep)
                build = Build(self._store, self._folder, manifest)
                build.prune(keep)
                # One huge document must not keep all the others from being found.
                build.add(sorted(adding, key=lambda document: document.chars > COMMIT_CHARS), progress, watched=watched)
                return True

    def _discard(self, generations: str) -> None:
        """Removes the generations that match this glob.

        Needs no lock: once the folder is renamed, a build that is writing to it fails, and starts afresh.
        """
        for folder in list(self._folder.glob(generations)):
            with suppress(OSError):
                folder = folder.rename(self._folder / new_id("gone"))
            shutil.rmtree(folder, ignore_errors=True)
            # Windows neither renames nor removes what a reader has mapped. `sweep` comes back for it.
            with suppress(OSError):
                (folder / DISCARDED).touch()

    @contextmanager
    def _locked(self, progress: Progress) -> Iterator[None]:
        from filelock import FileLock, Timeout  # Slow to import, and a server must start quickly.

        lock = FileLock(self._folder / "lock")
        with self._store.explaining():
            self._folder.mkdir(parents=True, exist_ok=True)
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=0.1)
                except Timeout:
                    progress("Waiting for the index", 0, None)
        try:
            yield
        finally:
            lock.release()
