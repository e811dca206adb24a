"""A persistent Python REPL in a sandbox, which is replaced when a cell breaks it."""

import asyncio
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from rlm.errors import SandboxError
from rlm.repl import libraries
from rlm.repl.backends import choose_backend, python_gaps
from rlm.repl.calls import Calls, HostFunction
from rlm.repl.cell import Cell, Limits
from rlm.repl.exchange import Exchange
from rlm.repl.output import Mask, Sink
from rlm.repl.wire import encode
from rlm.repl.worker import Worker, start_worker
from rlm_sandbox.policy import KILL, OUT_OF_MEMORY, OVERCROWDED

_MAX_VARIABLES = 201
_MAX_NAMED = 50


class Repl:
    def __init__(
        self,
        backend: str,
        functions: Mapping[str, HostFunction],
        limits: Limits = Limits(),  # noqa: B008 - frozen
        *,
        tools: Sequence[str] = (),
        context: Any = None,
        with_libraries: bool = True,
    ) -> None:
        self._backend, self._limits = backend, limits
        self._calls = Calls(functions)
        self._setup = {"functions": list(functions), "tools": list(tools), "context": context}
        if with_libraries and backend != "monty":
            self._setup["libraries"] = libraries.paths()
        self._mask = Mask()
        self._lock = asyncio.Lock()
        self._process: Worker | None = None
        self._closed = False
        self._cells = 0
        self._variables: tuple[str, ...] = ()
        self._untold: list[str] = []

    @property
    def gaps(self) -> str:
        """What this REPL's Python lacks, once a cell has run."""
        return python_gaps(self._backend)

    @property
    def live(self) -> bool:
        return self._process is not None

    async def run(self, code: str, *, seconds: float | None = None, sink: Sink | None = None) -> Cell:
        """Runs a cell, and returns its result.

        With a sink, what the cell prints goes there, and its `output` holds only its error and rlm's notes.
        """
        limits = self._limits if seconds is None else replace(self._limits, cell_seconds=seconds)
        async with self._lock:
            try:
                process = self._process or await self._start()
                self._cells += 1
                exchange = Exchange(process, self._calls, limits, self._mask, sink)
                done = await exchange.run(code, self._cells)
                self._require_open()
            except BaseException:
                if self._process:
                    self._untold = [f"[An earlier cell was stopped. {self._lose_variables()}]"]
                    await self._stop()
                raise
            cell = await self._conclude(exchange, done)
            timed_out = exchange.timed_out and not exchange.flooded and not cell.final
            return replace(cell, timed_out=timed_out, printed=not exchange.output.blank)

    async def release(self, reason: str) -> None:
        """Ends the sandbox once no cell is running. The next cell gets a new one, and is told why."""
        async with self._lock:
            if self._process:
                self._untold = [f"[{reason} {self._lose_variables()}]"]
                await self._stop()

    async def aclose(self) -> None:
        """Ends the sandbox, and closes the REPL. A cell that is still running ends with SandboxError."""
        self._closed = True
        if self._process:
            self._process.order(KILL)
        async with self._lock:
            await self._stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _require_open(self) -> None:
        if self._closed:
            raise SandboxError("This REPL has been closed. Open a new one.")

    async def _start(self) -> Worker:
        self._require_open()
        self._backend = backend = await asyncio.to_thread(choose_backend, self._backend)
        try:
            self._process = await start_worker(backend, self._limits, self._setup)
        except SandboxError as error:
            raise SandboxError(
                f"The {backend} sandbox did not start: {error}. "
                "Check sandbox.memory_mb in the settings, and that the machine has memory and disk space free."
            ) from None
        self._require_open()
        self._mask.scratch = self._process.scratch
        self._mask.spare(encode(self._setup))
        return self._process

    async def _stop(self) -> int:
        process, self._process = self._process, None
        return await process.stop() if process else 0

    async def _conclude(self, exchange: Exchange, done: dict[str, Any] | None) -> Cell:
        notes, self._untold = [*self._untold, *exchange.notes()], []
        if done is None:
            cause = self._cause(exchange, await self._stop())
            notes.append(f"[{cause} {self._lose_variables()}]")
            return Cell(exchange.output.render(notes), True, False, None, ())

        self._variables = _labels(done["variables"], _MAX_VARIABLES)
        failed, final = done["error"] is not None, done["final"]
        if failed:
            exchange.output.write_line(done["error"])
        if exchange.timed_out and not final:
            failed = True
            # An interrupt reaches the main thread only, and the others would go on running.
            if done["threads"]:
                notes.append(f"[{self._cause(exchange, await self._stop())} {self._lose_variables()}]")
            else:
                notes.append(f"[{self._cause(exchange, 0)} It was interrupted, and the variables are kept.]")
        if self._process and not final and (names := _labels(done["overwritten"], _MAX_NAMED)):
            notes.append(f"[Built-in names are restored before each cell, so use another name for: {', '.join(names)}]")
        return Cell(exchange.output.render(notes), failed, final, done["value"] if final else None, self._variables)

    def _cause(self, exchange: Exchange, status: int) -> str:
        if exchange.garbled:
            return "The cell corrupted the sandbox's connection to rlm."
        if status == OUT_OF_MEMORY:
            return f"The cell ran out of memory (the limit is {self._limits.memory_mb} MB)."
        if status == OVERCROWDED:
            return f"The cell started over {self._limits.processes} processes or {self._limits.threads} threads."
        if exchange.flooded:
            return "The cell printed too much."
        if exchange.timed_out:
            return f"The cell ran past its time limit of {exchange.limits.cell_seconds:g} s."
        names = {128 + number: number.name for number in signal.Signals}
        if status in names:
            return f"The Python process was killed by {names[status]}."
        return f"The Python process exited with status {status}."

    def _lose_variables(self) -> str:
        names = [variable.partition(":")[0] for variable in self._variables]
        self._variables = ()
        listed = ", ".join(names[:_MAX_NAMED]) + (", ..." if len(names) > _MAX_NAMED else "")
        gone = "The sandbox was restarted, so its imports, files and variables are gone"
        return f"{gone}: {listed}." if names else f"{gone}."


def _labels(items: list[Any], limit: int) -> tuple[str, ...]:
    return tuple(item[:120] for item in items[:limit] if isinstance(item, str))
