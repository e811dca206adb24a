"""One running sandbox and its pipes. `choose_backend` keeps Windows from starting one."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from io import FileIO
from typing import Any, Self

from rlm.errors import SandboxError
from rlm.repl import launch, wire
from rlm.repl.cell import Limits
from rlm_sandbox.policy import KILL, MAX_MESSAGE_BYTES

_BLOCK = 2**16
# Enough blocks to empty a pipe, and few enough that a flood cannot hold the event loop.
_BLOCKS_PER_TURN = 16
_START_SECONDS = 60
_STOP_SECONDS = 30


class Process:
    """A sandbox's process and its pipes.

    Registers with the event loop only inside `pump`, so it belongs to no one loop.
    """

    def __init__(self, backend: str, limits: Limits, program: launch.Access | None = None) -> None:
        policy = launch.new_policy(backend, limits, program)
        self.scratch = None if backend == "bubblewrap" else policy["scratch"]
        self.ended = False
        self._inbox, self._outbox = bytearray(), bytearray()
        self._scanned = 0
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as undo:
            undo.callback(self._remove_scratch)

            def pipe(mode: str) -> tuple[FileIO, int]:
                near, far = os.pipe() if mode == "r" else reversed(os.pipe())
                theirs.callback(os.close, far)
                if sys.platform != "win32":
                    os.set_blocking(near, False)
                return undo.enter_context(FileIO(near, mode)), far

            self._orders, orders = pipe("w")
            self._to_worker, incoming = pipe("w")
            self._from_worker, outgoing = pipe("r")
            self._output, output = pipe("r")
            lifelines = [orders]
            # A fork of the host would keep the pipe open after the host's death.
            if sys.platform == "linux":
                with contextlib.suppress(AttributeError, OSError):
                    lifelines.append(os.pidfd_open(os.getpid()))
                    theirs.callback(os.close, lifelines[-1])
            self._warden = subprocess.Popen(
                launch.command(policy, lifelines, [incoming, outgoing]),
                env=launch.environment(policy),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[*lifelines, incoming, outgoing],
                start_new_session=True,
            )
            undo.pop_all()

    @classmethod
    async def start(
        cls, backend: str, limits: Limits, setup: dict[str, Any], program: launch.Access | None = None
    ) -> Self:
        """A sandbox that is ready for its first cell, or to run its program."""
        try:
            process = cls(backend, limits, program)
        except OSError as error:
            raise SandboxError(str(error)) from None
        said = bytearray()
        try:
            process.send(wire.encode({"libraries": {}, **setup, "memory_mb": limits.memory_mb}))
            with contextlib.suppress(TimeoutError, wire.GarbledError):
                async with asyncio.timeout(_START_SECONDS):
                    while not process.ended:
                        await process.pump(said.extend)
                        if process.receive():
                            return process
            process.drain(said.extend)
        except BaseException:
            await process.stop()
            raise
        status = await process.stop()
        lines = said.decode(errors="replace").strip().splitlines()
        raise SandboxError(lines[-1].rstrip(".") if lines else f"the worker ended with status {status} as it started")

    @property
    def unsent(self) -> int:
        return len(self._outbox)

    def order(self, order: bytes) -> None:
        # A warden that has gone shows as the end of the worker's pipe.
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._orders.write(order)

    def send(self, line: bytes) -> None:
        self._outbox += line
        self._flush()

    def receive(self) -> tuple[dict[str, Any], int] | None:
        """The next whole message that `pump` has read, and its size."""
        end = self._inbox.find(b"\n", self._scanned)
        self._scanned = len(self._inbox) if end < 0 else 0
        if max(end, self._scanned) > MAX_MESSAGE_BYTES:
            raise wire.GarbledError
        if end < 0:
            return None
        line = self._inbox[:end]
        del self._inbox[: end + 1]
        return wire.decode(line), end

    async def pump(
        self,
        on_output: Callable[[bytes], None],
        seconds: float | None = None,
        tasks: Collection[asyncio.Future[Any]] = (),
        listen: bool = True,
    ) -> None:
        """Waits until a pipe is ready, a task ends or the time passes, then moves what bytes it can."""
        loop = asyncio.get_running_loop()
        ready = loop.create_future()
        pipes = (self._output, self._from_worker) if listen else (self._output,)
        readers = [pipe.fileno() for pipe in pipes if not pipe.closed]
        writer = self._to_worker.fileno()

        def wake() -> None:
            if not ready.done():
                ready.set_result(None)

        for descriptor in readers:
            loop.add_reader(descriptor, wake)
        if self._outbox:
            loop.add_writer(writer, wake)
        try:
            await asyncio.wait([ready, *tasks], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for descriptor in readers:
                loop.remove_reader(descriptor)
            loop.remove_writer(writer)
        self._flush()
        if listen:
            _read(self._from_worker, self._inbox.extend)
        self.drain(on_output)
        # The warden holds the output pipe to its last breath, so its status is then the worker's.
        self.ended = self._output.closed

    def drain(self, on_output: Callable[[bytes], None]) -> None:
        _read(self._output, on_output)

    async def stop(self) -> int:
        """Ends every process in the sandbox, removes the scratch folder, and returns the exit status."""
        self.order(KILL)
        for pipe in (self._orders, self._to_worker, self._from_worker, self._output):
            pipe.close()
        # Once the program is ending, no work can be given to a thread.
        return await asyncio.to_thread(self._wait) if threading.main_thread().is_alive() else self._wait()

    def _wait(self) -> int:
        try:
            status = self._warden.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            if sys.platform != "win32":
                os.killpg(self._warden.pid, signal.SIGKILL)
            status = self._warden.wait()
        self._remove_scratch()
        return status if status >= 0 else 128 - status

    def _remove_scratch(self) -> None:
        """Removes the scratch folder, in case the warden never started, or was killed."""
        if self.scratch:
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _flush(self) -> None:
        try:
            while self._outbox and (written := self._to_worker.write(self._outbox[:_BLOCK])):
                del self._outbox[:written]
        except BrokenPipeError:
            self._outbox.clear()


def _read(pipe: FileIO, consume: Callable[[bytes], None]) -> None:
    for _ in range(_BLOCKS_PER_TURN):
        if pipe.closed or (block := pipe.read(_BLOCK)) is None:
            return
        if block:
            consume(block)
        else:
            pipe.close()
