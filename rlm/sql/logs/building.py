"""Builds the cached entries of logs, part by part. A log that has grown takes over the parts of its earlier text."""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

import duckdb

from rlm.errors import StoreError
from rlm.ingest.workers import WorkerLost, Workers
from rlm.sql import cache
from rlm.sql.engine import connect
from rlm.sql.logs.detection import Log
from rlm.sql.logs.entries import parse
from rlm.sql.logs.parts import Reading, write_part
from rlm.sql.runner import Job
from rlm.store import files, jobs, purging
from rlm.store.blobs import CHECKPOINT_BYTES
from rlm.store.database import Store
from rlm.store.growth import shared_starts

PART_BYTES = 4 * 2**20
SAMPLE_BYTES = 256 * 1024

_WINDOWS = (4096, 2**20)
_MOST_WORKERS = 4
_PART_SECONDS = 600
_MEMORY_MB = 1024
_LOGS_AT_ONCE = 64


class _Part(NamedTuple):
    start: int
    end: int
    """In bytes."""
    line: int

    @property
    def file(self) -> str:
        return f"{self.start}.parquet"


def folder_of(store: Store, log: Log, reading: Reading, text_hash: str | None = None) -> str:
    return cache.folder_of(store, "events", text_hash or log.text.document.hash, [log.dialect, reading])


def cached_logs(store: Store, logs: Sequence[Log], job: Job, wanted: Reading = "whole") -> list[cache.Cached]:
    """A log that is cached whole, or is small, is given whole, whatever is `wanted`."""
    found: dict[str, cache.Cached] = {}
    missing: dict[str, tuple[Log, Reading]] = {}
    folders = []
    for log in logs:
        reading: Reading = "whole"
        known = cache.find(folder := folder_of(store, log, reading))
        if not known and wanted != reading and log.text.document.size > 4 * SAMPLE_BYTES:
            reading = wanted
            known = cache.find(folder := folder_of(store, log, reading))
        folders.append(folder)
        if known:
            found[folder] = known
        else:
            missing[folder] = log, reading
    if missing:
        with job.building(), store.explaining(), ExitStack() as stack:
            total = sum(2 * SAMPLE_BYTES if how == "ends" else log.text.document.size for log, how in missing.values())
            builder = _Builder(store, job, total, stack)
            waiting = list(missing.items())
            for at in range(0, len(waiting), _LOGS_AT_ONCE):
                found |= builder.build(dict(waiting[at : at + _LOGS_AT_ONCE]))
    return [found[folder] for folder in folders]


class _Builder:
    def __init__(self, store: Store, job: Job, total: int, stack: ExitStack) -> None:
        self._store, self._job, self._total, self._done = store, job, total, 0
        self._apart = total > PART_BYTES
        self._connection = None if self._apart else stack.enter_context(connect("", _MEMORY_MB, threads=1))
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS) if self._apart else 1)
        self._workers = Workers()
        stack.enter_context(job.using(self._workers))
        stack.callback(self._stop)

    def _stop(self) -> None:
        self._workers.close()
        self._threads.shutdown(cancel_futures=True)

    def build(self, logs: dict[str, tuple[Log, Reading]]) -> dict[str, cache.Cached]:
        with ExitStack() as stack:
            folders = [stack.enter_context(cache.scratch(self._store)) for _ in logs]
            try:
                begun = [self._begin(*log, built) for log, built in zip(logs.values(), folders, strict=True)]
                return {
                    folder: self._finish(folder, built, reading, *state)
                    for (folder, (_, reading)), built, state in zip(logs.items(), folders, begun, strict=True)
                }
            except BaseException:
                # Before the folders go, or a worker would write into them again.
                self._stop()
                raise

    def _begin(self, log: Log, reading: Reading, built: str) -> tuple[list[Any], str | None, list[Future[Any]]]:
        kept, earlier = ([], None) if reading == "ends" else _take_over(self._store, log, reading, built)
        first = _Part(kept[-1]["end"], 0, kept[-1]["next_line"]) if kept else _Part(0, 0, 1)
        self._done += first.start
        parts = _ends(log) if reading == "ends" else _parts(log, first)
        return (
            kept,
            earlier,
            [self._threads.submit(self._write, log, reading, part, line, built) for part, line in parts],
        )

    def _write(self, log: Log, reading: Reading, part: _Part, next_line: int, built: str) -> dict[str, Any]:
        path, text = os.path.join(built, part.file), log.text
        if self._connection:
            content = text.read_bytes(part.start, part.end).decode(errors="replace")
            try:
                facts = write_part(self._connection, reading, content, part.line, log.dialect, path)
            except duckdb.IOException as error:
                # As the store explains it. DuckDB gives the cause only in words.
                full = os.strerror(errno.ENOSPC) in str(error)
                raise OSError(errno.ENOSPC if full else errno.EIO, str(error)) from error
        else:
            source = list(text.extent) if text.document.size > CHECKPOINT_BYTES else text.read()
            try:
                arguments = [reading, source, *part, log.dialect, path]
                facts = self._workers.call("rlm.sql.logs.parts:write_in_worker", arguments, _PART_SECONDS)
            except WorkerLost:
                raise StoreError(
                    f"The entries of {text.document.source} from line {part.line:,} could not be stored. "
                    "Check that the machine has memory and disk space free."
                ) from None
        return {**facts, "file": part.file, "start": part.start, "end": part.end, "next_line": next_line}

    def _finish(
        self,
        folder: str,
        built: str,
        reading: Reading,
        parts: list[Any],
        earlier: str | None,
        writing: list[Future[Any]],
    ) -> cache.Cached:
        for future in writing:
            parts.append(future.result())
            self._done += parts[-1]["end"] - parts[-1]["start"]
            self._job.report("Reading logs", min(self._done, self._total), self._total)
        kept = cache.keep(built, folder, {"parts": parts, "reading": reading})
        # A run on the earlier text may be reading its parts. `rlm gc` then removes them later.
        if earlier and not jobs.text_in_use(self._store, purging.cache_hash(earlier)):
            files.remove_tree(earlier)
        return kept


def _take_over(store: Store, log: Log, reading: Reading, built: str) -> tuple[list[Any], str | None]:
    """Links the parts that an earlier text shares with this one. Gives them, and the folder that they replace."""
    for shared in shared_starts(store, log.text.document):
        if old := cache.find(folder_of(store, log, reading, shared.hash)):
            # The last entry may have gained lines, and what follows a part decided where it ends.
            parts = [part for part in old.facts["parts"][:-1] if part["end"] + _WINDOWS[0] <= shared.size]
            try:
                for part in parts:
                    _link(old.path(part["file"]), os.path.join(built, part["file"]))
            except FileNotFoundError:
                for entry in files.entries(built):
                    files.remove(entry.path)
                continue
            return parts, old.folder if old.facts["parts"][-1]["end"] <= log.text.document.size else None
    return [], None


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _parts(log: Log, first: _Part) -> Iterator[tuple[_Part, int]]:
    """Each part from there on, with the line that follows it."""
    start, line = first.start, first.line
    for point in log.text.checkpoints(max(1, PART_BYTES // CHECKPOINT_BYTES))[1:]:
        if point.byte > start and (following := _entry_after(log, point.byte, point.line)):
            yield _Part(start, following[0], line), following[1]
            start, line = following
    yield _Part(start, log.text.document.size, line), 0


def _ends(log: Log) -> Iterator[tuple[_Part, int]]:
    points, size = log.text.checkpoints(1), log.text.document.size
    step = SAMPLE_BYTES // CHECKPOINT_BYTES
    head, tail = (_entry_after(log, point.byte, point.line) for point in (points[step], points[-step]))
    yield _Part(0, head[0] if head else points[step].byte, 1), 0
    if head and tail and tail[0] >= head[0]:
        yield _Part(tail[0], size, tail[1]), 0


def _entry_after(log: Log, byte: int, line: int) -> tuple[int, int] | None:
    """The byte and line at which an entry begins soon after this place. None if the log ends first."""
    for size in _WINDOWS:
        window = log.text.read_bytes(byte, byte + size)
        cut, *lines = window.split(b"\n")[:-1] or [window]
        entries = parse(b"\n".join(lines).decode(errors="replace"), 0, log.dialect)
        timed = [at for at, minute in zip(entries.lines, entries.column("minute"), strict=True) if minute]
        # The first may be the middle of an entry.
        if starts := (timed or entries.lines)[1:]:
            return byte + len(cut) + 1 + sum(len(each) + 1 for each in lines[: starts[0]]), line + 1 + starts[0]
    if len(window) < size:
        return None
    # An entry of over a megabyte is cut, so that memory stays flat.
    return (byte + len(cut) + 1, line + 1) if b"\n" in window else (byte, line)
