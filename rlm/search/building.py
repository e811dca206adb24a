"""Adds passages to an index and drops stale ones, in steps that survive a crash."""

import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import tantivy

from rlm.errors import RLMError
from rlm.ingest.pipes import is_broken
from rlm.search import shards
from rlm.search.manifest import Manifest
from rlm.search.passages import PASSAGE_CHARS, cut
from rlm.store.database import Store, new_id
from rlm.store.documents import Document
from rlm.store.text import StoredText

# A merge needs memory for every distinct term, and tantivy's merges cannot be limited. Shards of a fixed size keep
# memory flat and time linear. On two cores a shard has six segments, and tantivy merges no fewer than eight.
COMMIT_CHARS = 48 * 2**20
SHARD_CHARS = 3 * COMMIT_CHARS

_WRITER_BYTES = 200_000_000
_ONE_THREAD_CHARS = 2**21
_FIRST_SHOWING_SECONDS = 1.0


class Build:
    """One update, by the holder of the index's lock."""

    def __init__(self, store: Store, folder: Path, manifest: Manifest) -> None:
        self._store = store
        self._folder = folder
        self._manifest = manifest
        self._writer: tantivy.IndexWriter | None = None
        self._uncommitted = 0

    def prune(self, keep: Collection[int]) -> None:
        """Drops other documents, and whatever an interrupted build did not record."""
        manifest = self._manifest
        held = manifest.held
        if not manifest.dirty and held.issubset(keep):
            return
        manifest.whole.intersection_update(keep)
        manifest.begun = {seq: place for seq, place in manifest.begun.items() if seq in keep}
        kept = manifest.held
        manifest.labels = {seq: label for seq, label in manifest.labels.items() if seq in kept}
        manifest.dirty = True
        manifest.save(self._folder)
        stale = tantivy.Query.all_query().and_must_not_match(shards.recorded(manifest, held))
        for name in list(manifest.shards):
            index = shards.open_shard(self._path(name))
            searcher = index.searcher()
            count = searcher.search(stale, 1).count  # type: ignore[attr-defined]
            if count == searcher.num_docs:
                manifest.filled = SHARD_CHARS if name == manifest.shards[-1] else manifest.filled
                manifest.shards.remove(name)
            elif count:
                writer = index.writer(shards.LEAST_WRITER_BYTES, 1)
                writer.delete_documents_by_query(stale)
                writer.commit()
                writer.wait_merging_threads()
        manifest.dirty = False
        manifest.save(self._folder)
        for entry in self._path("").iterdir():
            if entry.name not in manifest.shards:
                shutil.rmtree(entry, ignore_errors=True)

    def add(self, adding: Sequence[Document], progress: Callable[[str, int, int], None], *, watched: bool) -> None:
        """Indexes these documents. If the index is `watched` while it grows, the first commits come early."""
        manifest = self._manifest
        manifest.dirty = True
        manifest.admit(document.seq for document in adding)
        manifest.newest = max(manifest.newest, *(document.seq for document in adding))
        manifest.save(self._folder)
        try:
            try:
                self._add(adding, progress, watched)
            except BaseException as error:
                # Work that was cancelled is kept. After a fault in tantivy there is nothing to commit to.
                if isinstance(error, RLMError) or not is_fault(error):
                    self._close()
                raise
            self._close()
        finally:
            # A traceback would keep the writer alive, and with it tantivy's lock.
            self._writer = None
        manifest.dirty = False
        manifest.save(self._folder)

    def _add(self, adding: Sequence[Document], progress: Callable[[str, int, int], None], watched: bool) -> None:
        manifest = self._manifest
        total, done = sum(document.chars for document in adding), manifest.chars(adding)
        began = time.monotonic()
        due = began + _FIRST_SHOWING_SECONDS if watched else math.inf
        for document in adding:
            label, path = manifest.label(document.seq), shards.path_words(document)
            offset, line = manifest.begun.get(document.seq, (0, 1))
            stream = StoredText(self._store, document).stream(offset)
            for start, first_line, text in cut(stream, PASSAGE_CHARS, offset=offset, line=line):
                manifest.begun[document.seq] = start, first_line
                if manifest.filled >= SHARD_CHARS:
                    self._close()
                elif self._uncommitted >= COMMIT_CHARS or time.monotonic() > due:
                    self._commit()
                    due += 3 * (time.monotonic() - began)
                passage = shards.passage(label, path, start, first_line, text)
                (self._writer or self._open(total - done)).add_document(passage)
                self._uncommitted += len(text)
                manifest.filled += len(text)
                done += len(text)
                progress("Indexing", done, total)
            manifest.whole.add(document.seq)
            manifest.begun.pop(document.seq, None)

    def _path(self, shard: str) -> Path:
        return self._folder / self._manifest.generation / shard

    def _open(self, chars: int) -> tantivy.IndexWriter:
        manifest = self._manifest
        if not manifest.shards or manifest.filled >= SHARD_CHARS:
            name = new_id("s")
            shards.create(self._path(name))
            manifest.shards.append(name)
            manifest.filled = 0
            manifest.save(self._folder)
        threads = 1 if chars < _ONE_THREAD_CHARS else min(4, os.cpu_count() or 1)
        self._writer = shards.open_shard(self._path(manifest.shards[-1])).writer(_WRITER_BYTES, threads)
        return self._writer

    def _commit(self) -> None:
        if self._writer:
            self._writer.commit()
            self._manifest.save(self._folder)
            if self._uncommitted >= COMMIT_CHARS // 2:
                _return_memory()
            self._uncommitted = 0

    def _close(self) -> None:
        self._commit()
        writer, self._writer = self._writer, None
        if writer:
            writer.wait_merging_threads()


def _return_memory() -> None:
    """Returns freed memory to the system.

    tantivy starts new threads at each commit, and glibc would keep what each of the old ones has freed.
    """
    if sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)


def is_fault(error: BaseException) -> bool:
    """Whether an error may mean that the index's files are bad.

    tantivy reports a bad file as a ValueError, or as a panic, which is no Exception.
    """
    if is_broken(error):  # from showing progress
        return False
    return isinstance(error, ValueError | OSError) or type(error).__name__ == "PanicException"
