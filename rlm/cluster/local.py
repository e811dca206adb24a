"""Starts a scheduler and workers on loopback, which end with this process however it ends.

Dask's LocalCluster would import the caller's main module again, and would let any user of the machine run code.
"""

import asyncio
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any

from distributed import Scheduler, Security, Worker

from rlm.cluster import ClusterError
from rlm.ingest.workers import python_command

_MOST_WORKERS = 8
_PLACE = {"host": "127.0.0.1", "protocol": "tls", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@asynccontextmanager
async def local_cluster(calls: int) -> AsyncIterator[tuple[str, Security]]:
    """Starts a local cluster. Gives the address, and the certificate that is needed to connect."""
    workers = min(calls, _MOST_WORKERS, os.cpu_count() or 1)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="rlm-cluster-", ignore_cleanup_errors=True))
        scheduler, *others = processes = [_spawn(stack) for _ in range(1 + workers)]
        security: Any = await asyncio.to_thread(Security.temporary)
        order = {"certificate": security.tls_ca_file, "key": security.tls_client_key, "folder": folder}
        (address,) = await _started([scheduler], order)
        await _started(others, order | {"scheduler": address, "threads": math.ceil(calls / workers)})
        try:
            yield address, security
        finally:
            for process in processes:
                process.kill()


def _spawn(stack: ExitStack) -> "subprocess.Popen[str]":
    process = subprocess.Popen(
        python_command(__name__, "serve"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


async def _started(processes: "list[subprocess.Popen[str]]", order: dict[str, Any]) -> list[str]:
    def start(process: "subprocess.Popen[str]") -> str:
        assert process.stdin and process.stdout
        with suppress(OSError):
            print(json.dumps(order), file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    addresses = await asyncio.gather(*(asyncio.to_thread(start, process) for process in processes))
    for address in addresses:
        if not address.startswith("tls://"):
            raise ClusterError(f"The local cluster did not start: {address or 'a process ended'}.")
    return addresses


def serve() -> None:
    order = json.loads(sys.stdin.readline())
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    try:
        asyncio.run(_serve(order))
    except Exception as error:  # noqa: BLE001 - the outermost edge
        print(repr(error.__cause__ or error), flush=True)


async def _serve(order: dict[str, Any]) -> None:
    parts = (("cert", order["certificate"]), ("key", order["key"]))
    files = {f"tls_{role}_{name}": text for role in ("client", "scheduler", "worker") for name, text in parts}
    security = Security(require_encryption=True, tls_ca_file=order["certificate"], **files)
    options: dict[str, Any] = {**_PLACE, "security": security, "local_directory": order["folder"]}
    if "scheduler" in order:
        node: Any = Worker(order["scheduler"], nthreads=order["threads"], memory_limit=0, **options)
    else:
        node = Scheduler(port=0, **options)
    await node
    print(node.address, flush=True)
    await node.finished()
