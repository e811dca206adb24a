"""Finds and counts a pattern's matches in stored documents, in blocks, on every core."""

import itertools
import os
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass

from rlm.errors import UsageError
from rlm.ingest.workers import WorkerLost, Workers
from rlm.search.index import Progress
from rlm.search.patterns import Pattern
from rlm.search.scan_blocks import Block, Tally, Task, Window, tally
from rlm.store.blobs import CHECKPOINT_BYTES
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText

BLOCK_CHECKPOINTS = 32
PROCESSES_FROM_BYTES = 32 * 2**20
"""Below this, starting processes takes longer than the scan."""

_BATCH_BYTES = 2**20
_MOST_CORES = 16
_MOST_VALUES = 1_000_000
# re2 lets go of the GIL while it looks, but every match takes it again. Past this many in a block, threads only queue.
_DENSE_MATCHES = 200
_WORKER_SECONDS = 600

Part = tuple[StoredText, Block]


@dataclass(frozen=True, slots=True)
class Place:
    document: Document
    start: int
    end: int


class Scan:
    """Searches documents for one pattern. With `by_line`, a line counts once however many matches it holds."""

    def __init__(self, store: Store, pattern: Pattern, *, by_line: bool = False) -> None:
        self._store = store
        self._task = Task(pattern, by_line)

    def run(
        self, documents: Sequence[Document], limit: int, offset: int, progress: Progress, *, count: bool = True
    ) -> tuple[list[Place], int]:
        """One page of the matches, in the order of the text, and the count of them all, or of those up to there."""
        page: list[Place] = []
        total = 0
        with closing(self._tallies(documents, self._task, progress)) as tallies:
            for (text, block), resume, found in tallies:
                if found.matches and len(page) < limit and total + found.matches > offset:
                    window, skip = Window(text.read_bytes, block, self._task, found.reach), max(0, offset - total)
                    wanted = itertools.islice(window.matches(resume), skip, skip + limit - len(page))
                    page += [Place(text.document, *map(window.offset, spans[0])) for spans in wanted]
                total += found.matches
                if not count and len(page) == limit:
                    break
        return page, total

    def count_by(self, documents: Sequence[Document], group: int | str, progress: Progress) -> Counter[str]:
        """How often each text is captured by a group."""
        task = Task(self._task.pattern, False, self._task.pattern.group_number(group))
        counts: Counter[str] = Counter()
        with closing(self._tallies(documents, task, progress)) as tallies:
            for _, _, found in tallies:
                counts.update(found.values)
                if len(counts) > _MOST_VALUES:
                    raise UsageError(f"The group has over {_MOST_VALUES:,} different values. Capture less of each.")
        return counts

    def count_in(self, documents: Sequence[Document], progress: Progress) -> Counter[Document]:
        """The matches in each document that has any."""
        counts: Counter[Document] = Counter()
        with closing(self._tallies(documents, self._task, progress)) as tallies:
            for (text, _), _, found in tallies:
                counts[text.document] += found.matches
        return +counts

    def _tallies(
        self, documents: Sequence[Document], task: Task, progress: Progress
    ) -> Generator[tuple[Part, int, Tally], None, None]:
        """Yields each block's tally, in order.

        Blocks are counted apart, and again in the rare case that a match reached in from the one before.
        """
        size = sum(document.size for document in documents)
        done = resume = 0
        with closing(self._apart(_batches(self._parts(documents)), task, size)) as batches:
            for batch in batches:
                for (text, block), found in batch:
                    resume = resume if block.start else 0
                    found = tally(text.read_bytes, block, task, resume) if resume else found
                    yield (text, block), resume, found
                    resume = text.line_start(text.line_at(found.resume) + 1) if found.open_line else found.resume
                    done += block.end - block.start
                progress("Scanning", done, size)

    def _parts(self, documents: Sequence[Document]) -> Iterator[Part]:
        for document in documents:
            text = StoredText(self._store, document)
            starts = text.checkpoints(every=BLOCK_CHECKPOINTS)
            for start, end in zip(starts, [*(point.byte for point in starts[1:]), document.size], strict=True):
                yield text, Block(start.char, start.byte, end, document.size)

    def _apart(
        self, batches: Iterator[list[Part]], task: Task, size: int
    ) -> Generator[list[tuple[Part, Tally]], None, None]:
        crowded = not task.pattern.fast

        def count(text: StoredText, block: Block) -> Tally:
            nonlocal crowded
            if crowded and size >= PROCESSES_FROM_BYTES and block.total > CHECKPOINT_BYTES:
                arguments = [text.extent, block, task.pattern.arguments, task.by_line, task.group]
                # If the worker is lost, doing the work here either succeeds or says what is wrong.
                with suppress(WorkerLost):
                    return Tally(*workers.call("rlm.search.scan_blocks:tally_file", arguments, _WORKER_SECONDS))
                if stopped:
                    return Tally(0, 0, False, 0, {})
            found = tally(text.read_bytes, block, task, 0)
            crowded = crowded or found.matches > _DENSE_MATCHES or task.pattern.fell_back
            return found

        def work(batch: list[Part]) -> list[tuple[Part, Tally]]:
            return [(part, count(*part)) for part in batch]

        stopped, cores = False, min(_MOST_CORES, os.cpu_count() or 1)
        pending: deque[Future[list[tuple[Part, Tally]]]] = deque()
        with ThreadPoolExecutor(cores) as threads, Workers() as workers:
            try:
                for batch in batches:
                    # Many small documents, or many matches in a small corpus, go quickest in one thread.
                    if len(batch) > 32 or size < 2 * _BATCH_BYTES or (crowded and size < PROCESSES_FROM_BYTES):
                        pending.append(Future())
                        pending[-1].set_result(work(batch))
                    else:
                        pending.append(threads.submit(work, batch))
                    while pending and (len(pending) > 2 * cores or pending[0].done()):
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                stopped = True
                threads.shutdown(wait=False, cancel_futures=True)


def _batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    size = 0
    for part in parts:
        batch.append(part)
        size += part[1].end - part[1].start + 1024
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
