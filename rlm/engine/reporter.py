"""Delivers a run's events on its event loop, and stops its worker threads when it ends."""

import asyncio
import time

from rlm.runs.events import Event, Listener, Progressed, Warned

_PROGRESS_SECONDS = 0.1


class Abandoned(Exception):
    """Raised in a worker thread whose run has ended."""


class Reporter:
    def __init__(self, listener: Listener | None) -> None:
        self.warnings: list[str] = []
        self._listener = listener
        self._failure: Exception | None = None
        self._loop = asyncio.get_running_loop()
        self._shown = ("", 0.0)
        self._closed = False

    def emit(self, event: Event) -> None:
        if failure := self._failure:
            self._failure = None
            raise failure
        if self._listener and not self._closed:
            self._listener(event)

    def _emit_queued(self, event: Event) -> None:
        """Emits from the event loop, which would only log what the listener raises: the next event raises it."""
        try:
            self.emit(event)
        except Exception as error:  # noqa: BLE001 - raised again by emit
            self._failure = error

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.emit(Warned(message))

    def progress(self, label: str, done: int, total: int | None) -> None:
        """Reports how far some work is. Any thread may call this, as often as it likes."""
        if self._closed:
            raise Abandoned
        now = time.monotonic()
        if self._listener and (label != self._shown[0] or now > self._shown[1] + _PROGRESS_SECONDS or done == total):
            self._shown = label, now
            self._loop.call_soon_threadsafe(self._emit_queued, Progressed(label, done, total))

    def close(self) -> None:
        self._closed = True
