"""Loads sources into a session, reading only what has changed."""

import bisect
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from rlm.config.settings import Settings
from rlm.errors import UsageError
from rlm.ingest.addresses import Allowed
from rlm.ingest.encodings import known_encoding
from rlm.ingest.formats.registry import EDITION
from rlm.ingest.paths import Filters, Finder, Found, is_url, source_name, url_source
from rlm.ingest.pipes import open_pipe, pipe_reader
from rlm.ingest.reading import MEMBER_MARK, Formatted, Left, Part, Reader, Stream, discard
from rlm.ingest.skips import GAPS, Skip
from rlm.ingest.tables.options import GUESSED
from rlm.search.index import Progress
from rlm.store import archives, blobs, documents, jobs, network
from rlm.store.database import Store, new_id, valid_text
from rlm.store.documents import Document, Draft
from rlm.store.files import sqlite_journals
from rlm.world.load.recognising import uses_ocr
from rlm.world.load.rotation import renamed
from rlm.world.load.sources import STDIN, Loaded, Text, first_of, gaps_of, picture_gaps, table_doubts
from rlm.world.results import Skipped

if TYPE_CHECKING:
    from rlm.ingest.workers import Workers
    from rlm.world.load.extracting import Extractions

_BATCH_DOCUMENTS = 5000
_BATCH_BYTES = 8 * 2**20
_ROW_BYTES = 1024
_BLOCK = 2**20
_STDIN = "stdin"
_FILES_PER_TICK = 64
# A file changed this recently may change again within one tick of its file system's clock.
_SETTLED_NS = 50_000_000
_COARSE_SETTLED_NS = 2_000_000_000


class Loader:
    """One load. Each document is stored whole or not at all; small ones share a transaction."""

    def __init__(
        self, store: Store, settings: Settings, session_id: str, encoding: str | None, progress: Progress
    ) -> None:
        documents.require_open(store, session_id)
        self.tokens: int | None = None
        """The client's own count of tokens, for each document that is added from now on."""
        self.table = GUESSED
        """How the tables among the documents that are added from now on are laid out."""
        self.finder = Finder(Filters())
        """Its rules hold within archives too."""
        self.parsers: Workers | None = None
        """Where documents are extracted, if not in child processes."""
        self._store = store
        self._settings = settings
        self._session_id = session_id
        self._encoding = known_encoding(encoding) if encoding else None
        self._most = int(settings.max_file_size_mb * 2**20)
        self._readers = f"{EDITION}+ocr" if uses_ocr(settings) else f"{EDITION}"
        """Part of every stamp, so that a file is read again once it would be read better."""
        self._progress = progress
        self._reader = Reader(
            self._spool, lambda *member: self.finder.member(*member), self._most, settings.max_archive_ratio
        )
        self._loaded: dict[str, Document | None] = {}
        self._skipped: dict[str, Skipped] = {}
        self._named: set[str] = set()
        """The sources that the user named, as against those found in a folder or an archive."""
        self._drafts: dict[str, Draft] = {}
        self._opened: dict[str, list[str]] = {}
        """The archives that were read, with the sources of their members."""
        self._ended: dict[str, str | None] = {}
        """Those that were read to their end, with their stamps."""
        self._working = ExitStack()
        self._pipes = {_STDIN}
        self._newest = documents.newest_seq(store)
        self._pending_bytes = self._done = 0

    def __enter__(self) -> Self:
        self._working.enter_context(jobs.working(self._store, self._session_id, "load"))
        return self

    def __exit__(self, *_: object) -> None:
        if "_extractions" in vars(self):
            self._extractions.close()
        for draft in self._drafts.values():
            draft.text.discard()
        self._working.close()

    @cached_property
    def _known(self) -> dict[str | None, Document]:
        return {document.lineage: document for document in documents.current(self._store, self._session_id)}

    @cached_property
    def _known_members(self) -> list[str]:
        return sorted(lineage for lineage in self._known if lineage and MEMBER_MARK in lineage)

    @cached_property
    def _known_archives(self) -> dict[str, tuple[str, Any]]:
        return archives.recall(self._store, self._session_id)

    @cached_property
    def _extractions(self) -> "Extractions":
        from rlm.world.load.extracting import Extractions

        return Extractions(self._store, self._settings, self._tick, self.parsers)

    def load(self, located: Sequence[str | Text], filters: Filters) -> Loaded:
        self.finder = Finder(filters, avoid=self._store.folder)
        for source in located:
            if isinstance(source, Text):
                self.text(source, versioned=True)
            elif source == STDIN:
                self._stdin()
            elif is_url(source):
                self.url(source, True)
            else:
                self.files(self.finder.find(source))
        return self.finish()

    def finish(self) -> Loaded:
        if "_extractions" in vars(self):
            self._collect(all=True)
        self._flush()
        for source, members in self._opened.items():
            if source not in self._pipes:
                self._settle_archive(source, members)
        loaded = [document for document in self._loaded.values() if document]
        if "_known" in vars(self):
            others = (document for source, document in self._known.items() if source not in self._loaded)
            documents.retire(self._store, self._session_id, [each.seq for each in renamed(self._store, loaded, others)])
        skipped = [
            skip.model_copy(update={"kind": "unreadable"}) if skip.kind == "binary" and source in self._named else skip
            for source, skip in self._skipped.items()
            if not self._loaded.get(source) and source not in self._ended
        ]
        doubts = table_doubts(self._store, loaded)
        pictures = [gap for gap in picture_gaps(loaded) if gap.source not in self._named]
        spared = {gap.source for gap in pictures}
        skipped += [gap for gap in gaps_of(loaded) if gap.source not in spared]
        if pictures:
            doubts.append(first_of(pictures))
        unchanged = sum(document.seq <= self._newest for document in loaded)
        warning = network.first_warning(self._store.folder) if loaded else None
        return Loaded(loaded, skipped, unchanged, warning, doubts)

    def text(self, text: Text, *, versioned: bool) -> None:
        body = valid_text(text.body)
        blocks = (body[at : at + _BLOCK].encode() for at in range(0, len(body), _BLOCK))
        try:
            staged = blobs.stage(self._store, self._metered(blocks))
        except Skip as skip:
            return self.skip(text.name, skip)
        # A name makes versions, and nameless text is known by its content. Within one load, every text counts.
        lineage = f"text:{staged.hash if text.name == Text.name else valid_text(text.name)}"
        if lineage in self._loaded:
            lineage += f":{len(self._loaded)}"
        self._queue(Draft(text.name, staged, lineage if versioned else new_id("text:"), None, self._hint))
        self._tick()

    def url(self, url: str, allowed: Allowed) -> None:
        from rlm.ingest.urls import fetch

        source = valid_text(url_source(url))
        try:
            with fetch(url, self._settings.urls, allowed, self._tick) as download:
                self._stream(
                    Stream(source, download.name, download.read, None, self._encoding or download.encoding), None
                )
        except Skip as skip:
            self.skip(source, skip.as_gap())
        self._tick()

    def files(self, found: Iterable[Found]) -> None:
        loaded, known = self._loaded, self._known
        for number, (path, status, named) in enumerate(found):
            source = source_name(path)
            if named:
                self._named.add(source)
            if not number % _FILES_PER_TICK:
                self._tick()
            try:
                if isinstance(status, Skip):
                    raise status
                stamp, document = self._stamp(status), known.get(source)
                now = self._with_journals(stamp, path) if document and document.is_sqlite else stamp
                if document and now and document.stamp == now:
                    loaded[source] = document
                elif source not in loaded and source not in self._opened and not self._recall_archive(source, stamp):
                    self._file(source, path, status, stamp, named)
            except Skip as skip:
                self.skip(source, skip.as_gap() if named else skip)

    def skip(self, source: str, skip: Skip) -> None:
        self._skipped[source] = Skipped(source=valid_text(source), reason=valid_text(skip.reason), kind=skip.kind)

    def _stdin(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError('The source "-" reads a pipe, but none is attached. Pipe text in, or name a file.')
        try:
            self._stream(Stream(_STDIN, "", pipe_reader(sys.stdin.buffer, self._tick), None, self._encoding), None)
        except Skip as skip:
            self.skip(_STDIN, skip.as_gap())

    def _file(self, source: str, path: str, status: os.stat_result, stamp: str | None, named: bool) -> None:
        self._check_size(status.st_size)
        if pipe := stat.S_ISFIFO(status.st_mode):
            self._pipes.add(source)
        try:
            with open(path, "rb", buffering=0, opener=open_pipe if pipe else None) as file:
                # A link could have been swapped in since the path was checked against the roots.
                if self.finder.confined and not os.path.samestat(os.fstat(file.fileno()), status):
                    raise Skip("unreadable", "it was replaced while it was being loaded; load it again")
                read = pipe_reader(file, self._tick) if pipe else _file_reader(file.read, status.st_size)
                name = source[source.rfind(os.sep) + 1 :]
                self._stream(Stream(source, name, read, None if pipe else path, self._encoding, named), stamp)
        except OSError as error:
            raise Skip.unreadable(error) from error

    def _stream(self, stream: Stream, stamp: str | None) -> None:
        single = False
        if stream.named:
            self._named.add(stream.source)
        for part in self._reader.parts(stream):
            if single := part.source == stream.source:
                self._part(part, stamp)
                continue
            self._opened.setdefault(stream.source, []).append(part.source)
            try:
                self._part(part, stamp)
            except Skip as skip:
                # A limit that is met while a member is read holds for the whole archive.
                if skip.kind == "too large" and not isinstance(part, Left):
                    raise
                self.skip(part.source, skip)
            self._tick()
        if not single:
            self._opened.setdefault(stream.source, [])
            self._ended[stream.source] = stamp

    def _part(self, part: Part, stamp: str | None) -> None:
        if isinstance(part, Left):
            raise part.skip
        if isinstance(part, Formatted):
            self._loaded.setdefault(part.source, None)
            if part.format == "sqlite" and not part.temporary:
                stamp = self._with_journals(stamp, part.path)
            self._extractions.submit(part, stamp, self._hint)
            return self._collect(all=False)
        staged = blobs.stage(self._store, self._metered(part.blocks))
        if staged.size or part.source != _STDIN:
            self._queue(Draft(part.source, staged, part.source, stamp, part.decoder.details | self._hint))

    def _collect(self, *, all: bool) -> None:
        for result in self._extractions.finished(all=all):
            if isinstance(result, Left):
                self.skip(*result)
            else:
                self._done += result.text.size
                self._queue(result)

    def _recall_archive(self, source: str, stamp: str | None) -> bool:
        """Takes an unchanged archive's members from the session, if they are all still there."""
        if source not in self._known_archives:
            return False
        known_stamp, (members, skipped) = self._known_archives[source]
        if not stamp or known_stamp != f"{stamp}{self.finder.rules}" or not all(map(self._known.get, members)):
            return False
        self._loaded |= {member: self._known[member] for member in members}
        self._skipped |= {skip["source"]: Skipped(**skip) for skip in skipped}
        return True

    def _settle_archive(self, source: str, members: list[str]) -> None:
        """Remembers an archive's members, and retires those that are gone.

        An archive that could not be read in full is remembered with no stamp, and so is tried again.
        """
        held = [member for member in members if self._loaded.get(member)]
        skipped = [self._skipped[member].model_dump() for member in members if member in self._skipped]
        if source in self._ended:
            documents.retire(self._store, self._session_id, self._gone(source, set(members)))
        stamp = self._ended.get(source)
        whole = stamp and not any(skip["kind"] in GAPS for skip in skipped)
        archives.remember(
            self._store, self._session_id, source, f"{stamp}{self.finder.rules}" if whole else "", [held, skipped]
        )

    def _gone(self, source: str, members: set[str]) -> Iterator[int]:
        """What the archive no longer holds. A member that was only left out this time stays, as in a folder."""
        known, prefix = self._known_members, source + MEMBER_MARK
        for at in range(bisect.bisect_left(known, prefix), len(known)):
            if not known[at].startswith(prefix):
                break
            # An inner archive that was left out stands for all its members.
            inner = known[at]
            while inner not in members and len(inner) > len(source):
                inner = inner.rpartition(MEMBER_MARK)[0]
            if inner != known[at] and not (inner in members and inner in self._skipped):
                yield self._known[known[at]].seq

    def _spool(self, head: bytes, read: Callable[[int], bytes]) -> str:
        """A copy on disk, for the formats that cannot be read from front to back."""
        path = blobs.scratch_file(self._store)
        try:
            with self._store.explaining(), open(path, "wb") as file:
                file.write(head)
                file.writelines(self._metered(iter(lambda: read(_BLOCK), b"")))
        except BaseException:
            discard(path)
            raise
        return path

    def _tick(self) -> None:
        """Reports progress, and so learns of a cancellation."""
        ocr = self._extractions.recognition if "_extractions" in vars(self) else None
        if ocr and ocr.done < ocr.total:
            self._progress("Reading scanned pages", ocr.done, ocr.total)
        else:
            self._progress("Loading", self._done, None)

    def _stamp(self, status: os.stat_result) -> str | None:
        if not stat.S_ISREG(status.st_mode):
            return None
        modified, changed = status.st_mtime_ns, status.st_ctime_ns
        # On Windows, `changed` is when the file was created.
        now, tick = time.time_ns(), _SETTLED_NS if modified % 10**9 else _COARSE_SETTLED_NS
        if -tick < now - changed < tick or -tick < now - modified < tick:
            return f"{status.st_size}:{modified}:{new_id('unsettled')}"
        how = f"{self._encoding or ''}:{self.tokens or ''}:{self._readers}{self.table.details or ''}"
        return f"{status.st_size}:{modified}:{changed}:{status.st_ino}:{how}"

    def _with_journals(self, stamp: str | None, database: str) -> str | None:
        """A SQLite database can change while its own file does not."""
        return stamp and "\n".join([stamp, *filter(None, map(self._stamp, sqlite_journals(database).values()))])

    def _metered(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        size = 0
        for block in blocks:
            size += len(block)
            self._done += len(block)
            self._check_size(size)
            if size > blobs.CHECKPOINT_BYTES:
                self._tick()
            yield block

    def _check_size(self, size: int) -> None:
        if size > self._most:
            raise Skip("too large", f"File too large: over max_file_size_mb, which is {self._most / 2**20:g}")

    @property
    def _hint(self) -> dict[str, object]:
        return self.table.details | ({} if self.tokens is None else {"tokens": self.tokens})

    def _queue(self, draft: Draft) -> None:
        key = draft.lineage or ""
        if self._loaded.get(key) or key in self._drafts:
            return draft.text.discard()
        # What is piped in is no new version of what was piped in before.
        piped = key.partition(MEMBER_MARK)[0] in self._pipes
        self._drafts[key] = draft._replace(lineage=f"{key}:{draft.text.hash}") if piped else draft
        self._loaded[key] = None
        self._pending_bytes += draft.text.size
        if len(self._drafts) >= _BATCH_DOCUMENTS or self._pending_bytes >= _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._drafts:
            self._store.require_room(sum(len(draft.text.body) + _ROW_BYTES for draft in self._drafts.values()))
            added = documents.add(self._store, self._session_id, list(self._drafts.values()))
            self._loaded.update(zip(self._drafts, added, strict=True))
            self._drafts, self._pending_bytes = {}, 0
            self._store.bound_log()


def _file_reader(read: Callable[[int], bytes], expected: int) -> Callable[[int], bytes]:
    """Wraps a file's `read`.

    Asks for no more than the file is thought to hold, since a large buffer costs more than a small file.
    """
    ended = False

    def reading(size: int) -> bytes:
        nonlocal ended, expected
        if ended:
            return b""
        asked = min(size, expected + 1)
        data = read(asked)
        if 0 < len(data) == expected < asked:
            ended = True
        # It has grown, or it is one of the kernel's files, whose size says nothing.
        while not ended and len(data) < size:
            more = read(size - len(data))
            data, ended = data + more, not more
        expected = max(0, expected - len(data))
        return data

    return reading
