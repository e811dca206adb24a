"""Runs one script in a sandbox of its own, which ends with it."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from rlm.errors import SandboxError
from rlm.repl.backends import choose_script_backend
from rlm.repl.cell import Limits
from rlm.repl.interpreters import Interpreter, Toolbox
from rlm.repl.launch import Access
from rlm.repl.output import Sink
from rlm.repl.process import Process
from rlm_sandbox.policy import OVERCROWDED

_TIMED_OUT = 124  # As timeout(1) reports it.


@dataclass(frozen=True)
class Exit:
    status: int
    timed_out: bool = False
    note: str = ""


@dataclass(frozen=True)
class Scripts:
    """What the scripts of one request have in common."""

    backend: str
    limits: Limits
    toolbox: Toolbox
    given: Mapping[str, str]
    """Files and folders to show read-only, by the name that each gets. They are a script's arguments."""
    folder: str | None = None
    """A folder to show read-only and to start in. Without one, a script starts among the given files."""

    async def run(self, interpreter: Interpreter, code: str, sink: Sink, stop: asyncio.Future[None]) -> Exit:
        """Runs a script, and returns how it ended.

        The script is killed if `stop` completes, or if this is cancelled.
        """
        process = await self._start(interpreter, code)
        deadline = time.monotonic() + self.limits.cell_seconds
        try:
            process.send(b"\n")
            while not (process.ended or sink.full or stop.done()) and (left := deadline - time.monotonic()) > 0:
                await process.pump(sink.write, left, [stop], listen=False)
        finally:
            status = await process.stop()
        if not (process.ended or sink.full or stop.done()):
            note = f"[The command ran past its time limit of {self.limits.cell_seconds:g} s, and was stopped.]"
            return Exit(_TIMED_OUT, True, note)
        if status == OVERCROWDED:
            most = f"{self.limits.processes} processes or {self.limits.threads} threads"
            return Exit(status, note=f"[The sandbox gives status {status} to a command that starts over {most}.]")
        return Exit(status)

    async def _start(self, interpreter: Interpreter, code: str) -> Process:
        backend = await asyncio.to_thread(choose_script_backend, self.backend)
        access = Access([*self.toolbox.readable, *([self.folder] if self.folder else [])], self.given)
        setup = {
            "interpreter": interpreter.name,
            "suffix": interpreter.suffix,
            "from_stdin": interpreter.from_stdin,
            "code": code,
            "tools": self.toolbox.programs,
            "folder": self.folder,
        }
        try:
            return await Process.start(backend, self.limits, setup, access)
        except SandboxError as error:
            raise SandboxError(
                f"The {backend} sandbox did not start: {error}. "
                "Check that the given files can be read, and that the machine has memory and disk space free."
            ) from None
