"""Runs the async core from ordinary code, whether or not an event loop is running, as one is in a notebook."""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from rlm.engine.interrupts import INTERRUPT, Interrupt

P = ParamSpec("P")
T = TypeVar("T")


class CallingThread(Executor):
    """Runs callbacks in the caller's thread.

    The core runs in a thread of its own, and hands callbacks back to the thread that waits for it.

    So no signal handler is needed, Ctrl-C lands outside the core, and a callback may use what belongs to the caller's
    thread, such as a SQLite connection.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()

    def post(self, function: Callable[..., object], *args: object) -> None:
        """Queues a call for the waiting thread.

        If the function raises, the work is cancelled and the caller gets the exception.
        """
        self._jobs.put(partial(function, *args))

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self.post(_settle, future, partial(function, *args, **kwargs))
        return future

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        # On Windows, a loop made in the main thread takes over its wake-up on signals, and would not give it back.
        with ThreadPoolExecutor(1) as elsewhere:
            loop = elsewhere.submit(asyncio.new_event_loop).result()
        interrupt, context = Interrupt(), contextvars.copy_context()
        context.run(INTERRUPT.set, interrupt)
        task = loop.create_task(work, context=context)

        def drive() -> None:
            try:
                with asyncio.Runner(loop_factory=lambda: loop) as runner:
                    runner.run(asyncio.wait([task]))
            finally:
                self._jobs.put(None)

        thread = threading.Thread(target=drive, name="rlm", daemon=True)
        thread.start()
        try:
            try:
                self._serve()
            except KeyboardInterrupt:
                # Calls in flight are paid for, so they may finish. A second Ctrl-C does not wait for them.
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(interrupt.request, task)
                    self._serve()
                raise
        except BaseException as error:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)
            thread.join()
            if isinstance(error, KeyboardInterrupt):
                # The last events say how to resume.
                self._jobs.put(None)
                self._serve()
            raise
        thread.join()
        return task.result()

    def _serve(self) -> None:
        while True:
            try:
                # With a timeout, as Windows lets no Ctrl-C into an endless wait.
                job = self._jobs.get(timeout=0.2)
            except queue.Empty:
                continue
            if job is None:
                return
            job()


def _settle(future: Future[T], function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except Exception as error:  # noqa: BLE001 - whoever waits for the future gets it
            future.set_exception(error)
