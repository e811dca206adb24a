"""The child process that fetches a model and serves it on loopback until its standard input closes.

It reads one line of JSON, and writes lines of JSON: progress, then a path and an address, or an error. All that is
slow, noisy or native happens here, so the parent can cancel it at any moment, and prints nothing.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from rlm.errors import RLMError, UsageError
from rlm.ingest.pipes import is_ready

_MAX_THREADS = 8
_CLEAN_UP_SECONDS = 2


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1, encoding="ascii")
    os.dup2(2, 1)
    order = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    serving = threading.Event()
    watcher = threading.Thread(target=_end_with_parent, args=(serving,), daemon=True)
    watcher.start()

    def tell(**message: object) -> None:
        replies.write(json.dumps(message) + "\n")

    try:
        from rlm.models.local.weights import obtain

        path = obtain(
            order["model"], Path(order["folder"]), lambda label, done, total: tell(label=label, done=done, total=total)
        )
    except RLMError as error:
        tell(error=str(error), usage=isinstance(error, UsageError))
        return
    tell(path=str(path))
    serving.set()
    server = _serve(path, order["window"], order["key"])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    tell(address=server.listening_address)
    watcher.join()


def _end_with_parent(serving: threading.Event) -> None:
    """Ends this process when its input closes. The pipe closes however the parent ends, even by SIGKILL."""
    # On Windows, a read that waits would hold up each library that looks at the standard input as it loads.
    while not is_ready(0, 1) or os.read(0, 1):
        pass
    if not serving.is_set():
        # Unwinding the main thread removes a half-written download or conversion.
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGTERM)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(_CLEAN_UP_SECONDS)
    os._exit(0)


def _serve(path: Path, window: int, key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.cors_origins = "localhost"
    params.n_ctx = window
    # With one slot, a reply does not depend on what else is in the batch.
    params.n_parallel = 1
    params.cache_ram_mib = 0
    params.warmup = False
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    return xllamacpp.Server(params)


def _threads() -> int:
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    # Beyond a few, half of the cores are likely to be hyperthreads or efficiency cores, which slow the rest down.
    return cores if cores <= 4 else min(max(cores // 2, 4), _MAX_THREADS)
