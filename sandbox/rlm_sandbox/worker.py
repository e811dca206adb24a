"""Runs the cells that the host sends, one after another, in one namespace."""

import contextlib
import io
import os
import random
import signal
import site
import sys
import threading
from typing import Any

from rlm_sandbox import libraries
from rlm_sandbox.channel import Channel
from rlm_sandbox.namespace import Namespace
from rlm_sandbox.policy import OUT_OF_MEMORY
from rlm_sandbox.source import Source, Stop, explain, remember

_THREAD_STACK_BYTES = 2 * 2**20


class Interrupted(Stop):
    """The cell ran out of time."""


def serve(incoming: int, outgoing: int) -> None:
    # Stacks count against the memory limit, and the default size would leave room for few threads.
    threading.stack_size(_THREAD_STACK_BYTES)
    host = Channel(incoming, outgoing)
    setup = host.next_order()
    libraries.offer(setup["libraries"])
    worker = Worker(host, Namespace(host, setup))
    random.seed(0)
    site.setquit()
    site.sethelper()
    sys.argv[:] = [""]
    host.send({"kind": "ready"})
    try:
        while True:
            order = host.next_order()
            host.send(worker.run(order["code"], order["number"]))
    except MemoryError:
        os._exit(OUT_OF_MEMORY)


class Worker:
    def __init__(self, host: Channel, namespace: Namespace) -> None:
        self._host, self._namespace = host, namespace
        self._own_threads = threading.active_count()
        self._in_cell = False
        self._stream = _open_output()
        self._spare_output = os.dup(1)

    def run(self, code: str, number: int) -> dict[str, Any]:
        namespace = self._namespace
        namespace.restore()
        self._restore_output()
        if sys.platform != "win32":
            signal.signal(signal.SIGUSR1, self._interrupt)
        remember(code, number)
        error = self._attempt(code, number)
        with contextlib.suppress(OSError, ValueError):
            self._stream.flush()
        if self._host.forked:
            os._exit(0 if error is None else 1)
        namespace.flush_files()
        error = namespace.out.collect(error)
        namespace.lower_ready()
        return {
            "kind": "done",
            "error": error,
            "final": bool(namespace.given),
            "value": namespace.given[0] if namespace.given else None,
            "variables": namespace.variables(),
            "overwritten": namespace.overwritten(),
            "threads": threading.active_count() > self._own_threads,
        }

    def _attempt(self, code: str, number: int) -> str | None:
        """The report of the cell's error, if it had one."""
        try:
            try:
                self._in_cell = True
                self._execute(Source(code, number))
            finally:
                self._in_cell = False
        except MemoryError:
            raise
        except BaseException as error:  # noqa: BLE001 - whatever a cell raises is its result
            if type(error) is Stop or (isinstance(error, SystemExit) and not error.code):
                return None
            return explain(error) + self._hint(error)
        return None

    def _execute(self, source: Source) -> None:
        self._namespace.out.prepare()
        self._namespace.prepare(source)
        exec(source.body, self._namespace.globals)
        if source.last and (value := eval(source.last, self._namespace.globals)) is not None:
            print(repr(value), file=self._stream)
        self._namespace.take_ready_answer()

    def _hint(self, error: BaseException) -> str:
        if isinstance(error, NameError):
            return "\n" + self._namespace.known_names()
        if isinstance(error, ModuleNotFoundError):
            return "\nOnly Python's standard library can be imported."
        return ""

    def _interrupt(self, *_: object) -> None:
        if self._in_cell:
            raise Interrupted

    def _restore_output(self) -> None:
        """Restores standard output and standard error. An earlier cell may have closed or redirected it."""
        os.dup2(self._spare_output, 1)
        os.dup2(self._spare_output, 2)
        try:
            self._stream.flush()
        except ValueError:
            self._stream = _open_output()
        # One stream for both keeps their lines in order.
        sys.stdout = sys.stderr = self._stream


def _open_output() -> io.TextIOWrapper:
    return open(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
