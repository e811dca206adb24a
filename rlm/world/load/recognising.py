"""Runs OCR for a load: on this machine, a page to each core, and never twice for one page."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from rlm.config.settings import Settings
from rlm.ingest.formats import scans
from rlm.ingest.limits import Limits
from rlm.ingest.reading import Formatted
from rlm.ingest.workers import WorkerLost, Workers
from rlm.store import blobs
from rlm.store.database import Store

_FIND_SCANS = "rlm.ingest.formats.extraction:find_scans"
_RECOGNISE = "rlm.ingest.ocr:recognise"


def uses_ocr(settings: Settings) -> bool:
    return settings.ocr and os.environ.get("RLM_OCR", "").lower() not in ("0", "false") and scans.is_installed()


class Recognition:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.cache = os.path.join(store.folder, "cache", "ocr")
        self.workers = Workers()
        """Never a cluster's."""
        self.done = self.total = 0
        """In pages."""
        self._store = store
        self._seconds = settings.max_extract_seconds
        self._counting = threading.Lock()
        self._threads = ThreadPoolExecutor(min(settings.max_concurrent_loads, os.cpu_count() or 1))

    def fill_cache(self, part: Formatted, limits: Limits) -> None:
        """Recognises those of a document's scans that the cache lacks. A page that fails stays a gap."""
        spool = blobs.scratch_file(self._store)
        try:
            with self._store.explaining():
                os.mkdir(spool)
            arguments = [part.path, part.format, part.encoding, self.cache, spool]
            jobs = self.workers.call(_FIND_SCANS, arguments, self._seconds, limits)
            with self._counting:
                self.total += len(jobs)
            for _ in self._threads.map(self._recognise, jobs):
                pass
        finally:
            shutil.rmtree(spool, ignore_errors=True)

    def _recognise(self, job: scans.Job) -> None:
        with suppress(WorkerLost):
            self.workers.call(_RECOGNISE, list(job), self._seconds)
        with self._counting:
            self.done += 1

    def close(self) -> None:
        self.workers.close()
        self._threads.shutdown()
