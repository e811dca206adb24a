"""One running Monty worker, driven by a thread, with the methods of `rlm.repl.process.Process`."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection
from typing import Any, Self

from pydantic_monty import Monty, MontyCrashedError, MontyError, OSPolicy, ResourceLimits

from rlm.errors import SandboxError
from rlm.repl import wire
from rlm.repl.cell import Limits
from rlm.repl.monty.cells import Cells
from rlm.repl.monty.link import Ended, Link
from rlm_sandbox.policy import INTERRUPT, KILL, OUT_OF_MEMORY, RESUME

_POLICY: OSPolicy = {"sleep": "call_host", "random_start": {"seed": 0}}
# rlm keeps a cell's time. Monty's own clock, set above any cell's, only ends a worker that has outlived rlm.
_ORPHAN_SECONDS = 3600

if sys.platform == "win32":
    _KILL = signal.SIGTERM  # os.kill makes this TerminateProcess.
else:
    _KILL = signal.SIGKILL


class MontyProcess:
    scratch = None
    unsent = 0

    def __init__(self, limits: Limits, setup: dict[str, Any]) -> None:
        self.ended = False
        self._link = Link()
        self._pid: int | None = None
        self._status: int | None = None
        self._fault = ""
        self._thread = threading.Thread(target=self._work, args=(limits, setup), name="rlm-monty", daemon=True)
        self._thread.start()

    @classmethod
    async def start(cls, limits: Limits, setup: dict[str, Any]) -> Self:
        """A sandbox that is ready for its first cell."""
        process = cls(limits, json.loads(wire.encode({**setup, "memory_mb": limits.memory_mb})))
        try:
            while not process.ended:
                await process.pump(lambda _: None)
                if process.receive():
                    return process
            raise SandboxError(process._fault.rstrip("."))
        except BaseException:
            await process.stop()
            raise

    def order(self, order: bytes) -> None:
        """Resumes, interrupts or kills the worker. Nothing runs between cells, so there is nothing to pause."""
        if order == RESUME and not self._link.closed:
            self._link.interrupted.clear()
        elif order == INTERRUPT:
            self._link.interrupted.set()
            # Wakes a cell that is waiting for a call.
            self._link.inbox.put({})
        elif order == KILL:
            pid, self._pid = self._pid, None
            if pid:
                with contextlib.suppress(OSError):
                    os.kill(pid, _KILL)
            self._link.close()

    def send(self, line: bytes) -> None:
        self._link.inbox.put({**json.loads(line), "size": len(line)})

    def receive(self) -> tuple[dict[str, Any], int] | None:
        if not self._link.outbox:
            return None
        line = self._link.outbox.popleft()
        return wire.decode(line), len(line)

    async def pump(
        self,
        on_output: Callable[[bytes], None],
        seconds: float | None = None,
        tasks: Collection[asyncio.Future[Any]] = (),
        listen: bool = True,
    ) -> None:
        """Waits until the worker has something to say, a task ends or the time passes."""
        loop, link = asyncio.get_running_loop(), self._link
        ready = loop.create_future()

        def settle() -> None:
            if not ready.done():
                ready.set_result(None)

        def wake() -> None:
            # The loop that last waited may have closed since.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(settle)

        link.wake = wake
        if link.has_output or (listen and link.outbox) or self._status is not None:
            loop.call_soon(settle)
        await asyncio.wait([ready, *tasks], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        self.ended = self._status is not None
        self.drain(on_output)

    def drain(self, on_output: Callable[[bytes], None]) -> None:
        if output := self._link.take_output():
            on_output(output)

    async def stop(self) -> int:
        """Ends the worker, and returns its exit status."""
        self.order(KILL)
        await asyncio.to_thread(self._thread.join)
        return self._status or 0

    def _work(self, limits: Limits, setup: dict[str, Any]) -> None:
        status = 1
        try:
            self._serve(limits, setup)
        except Ended:
            status = 0
        except MemoryError:
            status, self._fault = OUT_OF_MEMORY, "it ran out of memory"
        except (MontyError, OSError, RuntimeError, ValueError) as error:
            self._fault = str(error)
            if isinstance(error, MontyCrashedError):
                status = error.exit_status or 1
            elif isinstance(error, MontyError) and isinstance(error.exception(), MemoryError):
                status = OUT_OF_MEMORY
        finally:
            self._status = status
            self._link.wake()

    def _serve(self, limits: Limits, setup: dict[str, Any]) -> None:
        if sys.platform != "win32":
            # The worker shares rlm's process group, and inherits this. Ctrl-C is for rlm to handle.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        resources: ResourceLimits = {
            "max_memory": limits.memory_mb * 2**20,
            "max_suspensions": 2**62,
            "max_turn_duration_secs": max(_ORPHAN_SECONDS, limits.cell_seconds) + limits.grace_seconds + 1,
        }
        with (
            Monty(min_processes=0, max_processes=1, max_checkouts_per_worker=1) as pool,
            # Each line is sent at once, or a worker that is killed would lose its last.
            pool.checkout(limits=resources, os_policy=_POLICY, print_flush_interval=0) as session,
        ):
            try:
                self._pid = session.worker_pid
                cells = Cells(session, self._link, setup)
                self._link.send({"kind": "ready"})
                while True:
                    order = self._link.next_order()
                    if "code" in order:
                        self._link.send(cells.run(order["code"], order["number"]))
            finally:
                self._pid = None
