"""Extracts documents on a cluster's workers, for a load that is not async."""

import asyncio
import os
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlm.cluster import worker
from rlm.cluster.connection import Cluster, Lost, open_cluster
from rlm.ingest.limits import Limits
from rlm.ingest.skips import Skip
from rlm.ingest.workers import USUAL_LIMITS, WorkerLost, Workers

_MOST_AT_ONCE = 128
_TRIES = 3
# Files over this size take turns, so that the coordinator's memory does not grow with the cluster.
_LARGE_BYTES = 2 * 2**20
_LARGE_AT_ONCE = 4


class ClusterParsers(Workers):
    """Extracts documents on a cluster's workers. What is too large to travel is extracted here."""

    def __init__(self, address: str, warn: Callable[[str], None]) -> None:
        super().__init__()
        self._here = threading.Semaphore(os.cpu_count() or 1)
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        opened: Future[Cluster] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._hold(address, warn, opened)], daemon=True)
        self._thread.start()
        self._cluster = opened.result()
        # One more than a worker has cores, so that a file is on its way while another is parsed.
        rooms = (min(member.threads, member.cores) + 1 for member in list(self._cluster.members.values()))
        self.width = min(_MOST_AT_ONCE, sum(rooms))

    async def _hold(self, address: str, warn: Callable[[str], None], opened: Future[Cluster]) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with open_cluster(address, [], os.cpu_count() or 1, warn) as cluster:
                opened.set_result(cluster)
                await self._closing.wait()
        except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
            if not opened.done():
                opened.set_exception(error)

    def call(self, target: str, arguments: list[Any], seconds: float, limits: Limits = USUAL_LIMITS) -> Any:
        path, format, out, encoding = arguments
        try:
            sending = self._send(target, Path(path), format, encoding, seconds, list(limits))
            kind, *values = asyncio.run_coroutine_threadsafe(sending, self._loop).result()
        except OSError as error:
            raise Skip.unreadable(error) from error
        except (CancelledError, RuntimeError):
            sending.close()
            raise WorkerLost(False) from None
        if kind == "text":
            Path(out).write_bytes(zlib.decompress(values[1]))
            return values[0]
        if kind != "declined":
            raise Skip(*values) if kind == "skip" else WorkerLost(*values)
        with self._here:
            return super().call(target, arguments, seconds, limits)

    async def _send(self, target: str, path: Path, *arguments: object) -> Any:
        size = path.stat().st_size
        if size > worker.MOST_BYTES:
            return ["declined"]
        async with self._large if size > _LARGE_BYTES else asyncio.Lock():
            content = path.read_bytes()
            for _ in range(_TRIES):
                async with self._cluster.member(lambda member: min(member.threads, member.cores)) as member:
                    with suppress(Lost):
                        return await self._cluster.run(member, worker.extract, target, content, *arguments)
        return ["lost", False]

    def close(self) -> None:
        super().close()
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
