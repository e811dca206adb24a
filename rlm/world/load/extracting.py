"""Extracts documents in worker processes, several at once, so that one bad file stops only itself."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from rlm.config.settings import Settings
from rlm.ingest.formats import scans
from rlm.ingest.limits import MOST_MEMORY_BYTES, Limits
from rlm.ingest.reading import Formatted, Left, discard
from rlm.ingest.skips import PICTURE, TEXTLESS, Skip
from rlm.ingest.workers import WorkerLost, Workers
from rlm.store import blobs, files
from rlm.store.database import Store
from rlm.store.documents import Draft
from rlm.world.load.recognising import Recognition, uses_ocr

EXTRACT = "rlm.ingest.formats.extraction:extract"

_POLL_SECONDS = 0.1
_LEAST_MEMORY_BYTES = 600 * 2**20
# A workbook is compressed tenfold, and its parser holds a whole sheet.
_MEMORY_PER_BYTE = 100


class Extractions:
    """A load's extractions in progress.

    Results come in the order of submission, so that a load's order does not depend on timing.
    """

    def __init__(self, store: Store, settings: Settings, waiting: Callable[[], None], workers: Workers | None) -> None:
        self._store = store
        self._settings = settings
        self._waiting = waiting
        self._most = int(settings.max_file_size_mb * 2**20)
        self._workers = workers or Workers()
        self._width = self._workers.width or min(settings.max_concurrent_loads, os.cpu_count() or 1)
        self._threads = ThreadPoolExecutor(self._width)
        self.recognition = Recognition(store, settings)
        self._pending: deque[Future[Draft | Left]] = deque()

    def submit(self, part: Formatted, stamp: str | None, details: dict[str, object]) -> None:
        self._pending.append(self._threads.submit(self._extract, part, stamp, details))

    def finished(self, *, all: bool) -> Iterator[Draft | Left]:
        """Yields the results in order. Without `all`, waits only for as many as keeps the queue short."""
        while len(self._pending) > (0 if all else 8 * self._width):
            while not wait([self._pending[0]], _POLL_SECONDS).done:
                self._waiting()
            yield self._pending.popleft().result()

    def close(self) -> None:
        self._workers.close()
        self.recognition.workers.close()
        self._threads.shutdown()
        self.recognition.close()
        for future in self._pending:
            if not future.exception() and isinstance(draft := future.result(), Draft):
                draft.text.discard()

    def _extract(self, part: Formatted, stamp: str | None, details: dict[str, object]) -> Draft | Left:
        # A parser puts its own scratch files beside the text, and one that is killed leaves them there.
        folder = blobs.scratch_file(self._store)
        with self._store.explaining():
            os.mkdir(folder)
        out = os.path.join(folder, "text")
        seconds = self._settings.max_extract_seconds
        try:
            found = self._with_scans(part, out)
            text = blobs.stage(self._store, blobs.file_blocks(out))
        except Skip as skip:
            return _left(part, skip)
        except WorkerLost as lost:
            fate = (
                f"ran over {seconds:g} s (max_extract_seconds)"
                if lost.late
                else "crashed or ran out of memory (max_extract_memory_mb)"
            )
            return _left(part, Skip("unreadable", f"the {part.format} parser {fate}; the file may be damaged"))
        finally:
            files.remove_tree(folder)
            if part.temporary:
                discard(part.path)
        details = {
            **details,
            "format": part.format,
            **{name: found[name] for name in ("gaps", "warnings") if found[name]},
        }
        return Draft(part.source, text, part.source, stamp, details, found["marks"])

    def _with_scans(self, part: Formatted, out: str) -> Any:
        """Extracts, and again after OCR if the document asks for that and it is installed."""
        arguments = [part.path, part.format, out, part.encoding]
        limits = self._limits(part)
        try:
            found = self._bounded(self._workers, arguments, limits)
            if not self._calls_for_ocr(found["gaps"]):
                return found
        except Skip as skip:
            if not self._calls_for_ocr([skip.reason]):
                raise
        self.recognition.fill_cache(part, limits)
        return self._bounded(self.recognition.workers, [*arguments, self.recognition.cache], limits)

    def _calls_for_ocr(self, messages: list[str]) -> bool:
        return any(scans.NEEDS_OCR in message for message in messages) and uses_ocr(self._settings)

    def _limits(self, part: Formatted) -> Limits:
        memory = min(
            MOST_MEMORY_BYTES, _LEAST_MEMORY_BYTES + _MEMORY_PER_BYTE * files.tree_bytes(os.path.realpath(part.path))
        )
        if self._settings.max_extract_memory_mb:
            memory = int(self._settings.max_extract_memory_mb * 2**20)
        return Limits(memory, self._most + 1)

    def _bounded(self, workers: Workers, arguments: list[Any], limits: Limits) -> Any:
        """Extracts within the limits on memory and on the size of the text."""
        most, out = self._most, arguments[2]
        try:
            found = workers.call(EXTRACT, arguments, self._settings.max_extract_seconds, limits)
        except Skip:
            # A parser has its own words for a write that failed.
            if files.tree_bytes(out) <= most:
                raise
        if files.tree_bytes(out) > most:
            raise Skip("too large", f"File too large: its text is over max_file_size_mb, which is {most / 2**20:g}")
        return found


def _left(part: Formatted, skip: Skip) -> Left:
    """Records a part as left out.

    Most pictures are logos and screenshots, so one that is not read is no gap. A TIFF is taken for a scan.
    """
    if part.format == "picture" or skip.reason == TEXTLESS:
        skip = Skip("binary", PICTURE + skip.reason.removeprefix(PICTURE))
    return Left(part.source, skip)
