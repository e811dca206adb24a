"""Runs queries in child processes, which are killed at the time limit or when their caller gives up."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.limits import Limits
from rlm.ingest.workers import WorkerLost, Workers

_AT_ONCE = 2
_IDLE_SECONDS = 60

Progress = Callable[[str, int, int | None], None]


class TimedOut(UsageError):
    """A query ran past its time limit."""


@dataclass
class Job:
    """The limits of one query, and the means to stop it from another thread."""

    seconds: float = 120
    memory_mb: int = 2048
    progress: Progress = lambda *_: None
    building: Callable[[], AbstractContextManager[None]] = nullcontext
    """Surrounds the building of a table that is not cached, which has no time limit."""
    _cancelled: bool = False
    _using: list[Workers] = field(default_factory=list)

    def cancel(self) -> None:
        self._cancelled = True
        for workers in list(self._using):
            workers.close()

    def check(self) -> None:
        if self._cancelled:
            raise UsageError("The query was stopped.")

    def report(self, label: str, done: int, total: int) -> None:
        self.check()
        self.progress(label, done, total)

    @contextmanager
    def using(self, workers: Workers) -> Iterator[None]:
        self._using.append(workers)
        try:
            self.check()
            yield
        finally:
            self._using.remove(workers)
            self.check()


class Runner:
    """Keeps a process for a while after a query, since starting one takes longer than most queries do."""

    def __init__(self) -> None:
        self._room = threading.Semaphore(_AT_ONCE)
        self._idle: dict[Workers, threading.Timer] = {}
        weakref.finalize(self, _close_all, self._idle)

    def call(self, job: Job, function: str, *arguments: Any) -> Any:
        """Calls a function of `rlm.sql.confined`."""
        with self._room:
            workers = self._take()
            limits = Limits(job.memory_mb * 2**20)
            try:
                with job.using(workers):
                    reply = workers.call(f"rlm.sql.confined:{function}", list(arguments), job.seconds, limits)
            except BaseException as error:
                workers.close()
                if isinstance(error, WorkerLost):
                    raise _lost(job, late=error.late) from None
                raise
            self._put_back(workers)
            return reply

    def _take(self) -> Workers:
        try:
            workers, timer = self._idle.popitem()
        except KeyError:
            return Workers()
        timer.cancel()
        return workers

    def _put_back(self, workers: Workers) -> None:
        self._idle[workers] = timer = threading.Timer(_IDLE_SECONDS, _expire, (self._idle, workers))
        timer.daemon = True
        timer.start()


def _lost(job: Job, *, late: bool) -> UsageError:
    if late:
        return TimedOut(f"The query ran past its time limit of {job.seconds:g} s. The setting is sandbox.cell_seconds.")
    return UsageError(f"The query ran out of memory (sandbox.memory_mb is {job.memory_mb}), or crashed. Simplify it.")


def _expire(idle: dict[Workers, threading.Timer], workers: Workers) -> None:
    if timer := idle.pop(workers, None):
        timer.cancel()
        workers.close()


def _close_all(idle: dict[Workers, threading.Timer]) -> None:
    for workers in list(idle):
        _expire(idle, workers)
