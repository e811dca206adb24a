"""What a REPL needs of its running sandbox, and the start of one on any backend."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any, Protocol

from rlm.repl.cell import Limits
from rlm.repl.process import Process


class Worker(Protocol):
    """The interface of a running sandbox. `Process` describes each member."""

    ended: bool

    @property
    def scratch(self) -> str | None: ...

    @property
    def unsent(self) -> int: ...

    def order(self, order: bytes) -> None: ...

    def send(self, line: bytes) -> None: ...

    def receive(self) -> tuple[dict[str, Any], int] | None: ...

    async def pump(
        self,
        on_output: Callable[[bytes], None],
        seconds: float | None = None,
        tasks: Collection[asyncio.Future[Any]] = (),
        listen: bool = True,
    ) -> None: ...

    def drain(self, on_output: Callable[[bytes], None]) -> None: ...

    async def stop(self) -> int: ...


async def start_worker(backend: str, limits: Limits, setup: dict[str, Any]) -> Worker:
    if backend != "monty":
        return await Process.start(backend, limits, setup)
    from rlm.repl.monty.process import MontyProcess  # pydantic-monty is optional on Linux

    return await MontyProcess.start(limits, setup)
