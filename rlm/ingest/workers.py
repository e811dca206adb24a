"""Calls functions in child processes: for parsers that can crash or hang, and for work that would fight over the GIL.

multiprocessing would import the caller's main module again, which a library must not do.
"""

import importlib
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, Self

from rlm.errors import UsageError
from rlm.ingest.limits import Guard, Limits
from rlm.ingest.skips import Skip

USUAL_LIMITS = Limits()


def python_command(module: str, function: str) -> list[str]:
    """Starts a function of this very copy of rlm, which need not be an installed one."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    # The first entry is the script's folder or the working directory, where anything may lie.
    path = [*filter(None, sys.path[not sys.flags.safe_path :]), package]
    return [sys.executable, "-P", "-c", f"import sys; sys.path[:] = {path!a}; import {module}; {module}.{function}()"]


def apart() -> dict[str, Any]:
    """Options for a child that the terminal's Ctrl-C must not reach, and that opens no window."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    else:
        return {"start_new_session": True}


class WorkerLost(Exception):
    def __init__(self, late: bool) -> None:
        super().__init__()
        self.late = late


class _Process(subprocess.Popen[bytes]):
    """A worker, with what tells it that this process has ended."""

    def __init__(self) -> None:
        theirs, ours = (os.getpid(), None) if sys.platform == "win32" else os.pipe()
        self.lifeline = None if ours is None else open(ours, "wb", buffering=0)  # noqa: SIM115 - closed by _end
        try:
            super().__init__(
                [*python_command(__name__, "serve"), str(theirs)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs] if self.lifeline else [],
                **apart(),
            )
        finally:
            if self.lifeline:
                os.close(theirs)


class Workers:
    """A pool of worker processes.

    Each thread that calls at the same time gets a process. One that is lost is replaced by the next call.
    """

    width: int | None = None
    """How many calls to make at once, where that is not this machine's number of cores."""

    def __init__(self) -> None:
        self._idle: list[_Process] = []
        self._all: set[_Process] = set()
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, target: str, arguments: list[Any], seconds: float, limits: Limits = USUAL_LIMITS) -> Any:
        """Calls a function in a worker process, and returns its result.

        `target` is "module:function". Arguments and result are JSON; Skip and UsageError pass through.
        """
        process = self._take()
        assert process.stdin and process.stdout
        late = threading.Event()

        def give_up() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            process.stdin.write(json.dumps([target, arguments, limits]).encode() + b"\n")
            process.stdin.flush()
            kind, value = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            self._end(process)
            raise WorkerLost(late.is_set()) from None
        finally:
            timer.cancel()
        if late.is_set():
            self._end(process)
        else:
            self._idle.append(process)
        if kind != "value":
            raise Skip(*value) if kind == "skip" else UsageError(value)
        return value

    def close(self) -> None:
        """Ends every worker. Calls that are running end with WorkerLost."""
        with self._lock:
            self._closed = True
            for process in list(self._all):
                process.kill()
            while self._idle:
                self._end(self._idle.pop())

    def _take(self) -> _Process:
        with self._lock:
            if self._closed:
                raise WorkerLost(False)
            if self._idle:
                return self._idle.pop()
            process = _Process()
            self._all.add(process)
            return process

    def _end(self, process: _Process) -> None:
        process.kill()
        with suppress(OSError), process:
            self._all.discard(process)
        if process.lifeline:
            process.lifeline.close()


def serve() -> None:
    # A parser in C may print.
    replies = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    guard = Guard(int(sys.argv[1]))
    for line in sys.stdin:
        target, arguments, limits = json.loads(line)
        module, _, name = target.partition(":")
        guard.impose(Limits(*limits))
        try:
            reply = ["value", getattr(importlib.import_module(module), name)(*arguments)]
        except Skip as skip:
            reply = ["skip", [skip.kind, skip.reason]]
        except UsageError as error:
            reply = ["usage", str(error)]
        print(json.dumps(reply), file=replies, flush=True)
