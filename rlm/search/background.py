"""Builds indexes in threads, for callers who can wait only a little."""

import atexit
import threading
import time
from collections.abc import Collection

from rlm.search.index import Index, Progress
from rlm.store import documents
from rlm.store.database import Store

_POLL_SECONDS = 0.1


class _Stopped(Exception):
    """Unwinds a build that is no longer wanted."""


class _Job(threading.Thread):
    def __init__(self, index: Index, seqs: set[int], previous: "_Job | None") -> None:
        super().__init__(name="rlm-index", daemon=True)
        self.seqs = seqs
        self.stopping = threading.Event()
        self.report: tuple[str, int, int | None] = ("Indexing", 0, None)
        self.failure: Exception | None = None
        self._index = index
        self._previous = previous

    def run(self) -> None:
        if self._previous:
            self._previous.stopping.set()
            self._previous.join()
            self._previous = None
        try:
            self._index.catch_up(self.seqs, self._progress, watched=True)
        except _Stopped:
            pass
        except Exception as error:  # noqa: BLE001 - the edge of a thread; the next caller raises it
            self.failure = error

    def _progress(self, label: str, done: int, total: int | None) -> None:
        if self.stopping.is_set():
            raise _Stopped
        self.report = label, done, total


class Background:
    """Runs index builds in threads, at most one for each session of a world."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()

    def build(self, session_id: str, seqs: Collection[int], seconds: float, progress: Progress) -> None:
        """Starts or joins a build of these documents' index, and waits at most `seconds`.

        The build goes on afterwards, even if `progress` raises.
        """
        deadline = time.monotonic() + seconds
        with self._lock:
            job = self._running(session_id)
            if job is None or not job.seqs.issuperset(seqs):
                wanted = {*seqs, *documents.current_seqs(self._store, session_id)}
                job = self._jobs[session_id] = _Job(Index(self._store, session_id), wanted, job)
                job.start()
                # A thread that is still inside tantivy when Python ends would abort the process.
                atexit.unregister(self.close)
                atexit.register(self.close)
        while job and (left := deadline - time.monotonic()) > 0:
            progress(*job.report)
            job.join(min(left, _POLL_SECONDS))
            with self._lock:
                job = self._running(session_id)

    def stop(self, session_id: str) -> None:
        """Returns once the build has saved its work and let go of the index."""
        with self._lock:
            job = self._jobs.pop(session_id, None)
        if job:
            job.stopping.set()
            job.join()

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._lock:
            jobs = dict(self._jobs)
        for job in jobs.values():
            job.stopping.set()
        for session_id in jobs:
            self.stop(session_id)

    def _running(self, session_id: str) -> _Job | None:
        """Raises, once, what ended the last build."""
        job = self._jobs.get(session_id)
        if job is None or job.is_alive():
            return job
        del self._jobs[session_id]
        if job.failure:
            raise job.failure
        return None
