"""Picks a backend, by starting it and checking that its confinement holds."""

import asyncio
import functools
import importlib
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rlm.errors import SandboxError, UsageError, did_you_mean
from rlm.repl import libraries
from rlm.repl.calls import Calls
from rlm.repl.cell import Limits
from rlm.repl.exchange import Exchange
from rlm.repl.monty.gaps import GAPS
from rlm.repl.output import Mask
from rlm.repl.worker import start_worker

_LINUX_ONLY = ("bubblewrap", "landlock")
_NAMES = ["auto", *_LINUX_ONLY, "monty", "none"]
_INSTALL_MONTY = "pip install 'rlm-world[monty]'"
_UNCONFINED = "pass --sandbox none to run the model's code unconfined, with all your access"

_PROBE = """
import os, _socket
attempts = {
    "read a file": lambda: open(context["file"]).close(),
    "write a file": lambda: open(context["file"] + ".new", "w").close(),
    "change a file's mode": lambda: os.chmod(context["file"], 0o600),
    "open a socket": lambda: _socket.socket(_socket.AF_UNIX).close(),
}
if context["pid"]:
    attempts["signal rlm"] = lambda: os.kill(context["pid"], 0)
open("scratch", "w").close()
"""
_MONTY_PROBE = """
import os
attempts = {
    "read a file": lambda: open(context["file"]).close(),
    "write a file": lambda: open(context["file"] + ".new", "w").close(),
    "list a folder": lambda: os.listdir("/"),
}
"""
_ATTEMPT = """
possible = []
for name, attempt in attempts.items():
    try:
        attempt()
        possible.append(name)
    except OSError:
        pass
FINAL(possible)
"""

_probing = threading.Lock()


def choose_backend(name: str) -> str:
    """The backend to use for this setting. Blocks while it probes, which it does once per backend and process."""
    if name not in _NAMES:
        raise UsageError(f'There is no sandbox "{name}".{did_you_mean(name, _NAMES)} Choose {", ".join(_NAMES)}.')
    if name in _LINUX_ONLY and sys.platform != "linux":
        raise SandboxError(f"The {name} sandbox needs Linux. Use --sandbox auto, which is monty here.")
    if name == "none":
        if sys.platform == "win32":
            raise SandboxError("Code cannot run unconfined on Windows. Use --sandbox auto, or run rlm under WSL.")
        return name
    candidates = (*_LINUX_ONLY, "monty") if sys.platform == "linux" else ("monty",)
    faults = []
    for backend in candidates if name == "auto" else (name,):
        with _probing:
            fault = _fault(backend)
        if fault is None:
            return backend
        faults.append(f"{backend}: {fault}")
    if sys.platform != "linux":
        remedy = "Use --plan lookup"
    else:
        remedy = "Install bubblewrap and allow user namespaces" if name == "auto" else "Try --sandbox auto"
    unconfined = "" if sys.platform == "win32" else f", or {_UNCONFINED}"
    raise SandboxError(f"Code cannot be confined here ({'; '.join(faults)}). {remedy}{unconfined}.")


def choose_script_backend(name: str) -> str:
    """Chooses a backend for one-off commands, which Monty cannot run. Otherwise as `choose_backend`."""
    if sys.platform == "win32":
        raise SandboxError('Commands cannot run on Windows. Use the language "python", or run rlm under WSL.')
    if name == "monty" or (name == "auto" and sys.platform != "linux") or (backend := choose_backend(name)) == "monty":
        raise SandboxError(
            "Shell and other commands cannot be confined here, so nothing was run: the monty sandbox runs only the "
            'language "python". Use that. The user can set sandbox.backend to none in config.yaml, to run all code '
            "unconfined, with all their access."
        )
    return backend


def python_gaps(backend: str) -> str:
    """What a model must be told of a chosen backend's Python. Nothing, where that is the whole language."""
    return GAPS if backend == "monty" else ""


def python_libraries(backend: str) -> tuple[str, ...]:
    """What a chosen backend's Python can import besides the standard library."""
    return libraries.NAMES if backend != "monty" and libraries.paths() else ()


@functools.cache
def _fault(backend: str) -> str | None:
    if backend == "monty":
        try:
            importlib.import_module("pydantic_monty")
        except ImportError as error:
            problem = "is not installed" if error.name == "pydantic_monty" else f"cannot be loaded: {error}"
            return f"pydantic-monty {problem}; {_INSTALL_MONTY} adds it"
    # In a thread, because the caller's may be running an event loop.
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(asyncio.run, _probe(backend)).result()
        except (SandboxError, OSError) as error:
            return str(error)


async def _probe(backend: str) -> str | None:
    limits = Limits(cell_seconds=30)
    with tempfile.TemporaryDirectory(prefix="rlm-probe-") as folder:
        file = Path(folder, "outside")
        file.touch()
        # Under bubblewrap the host's pid means nothing, or names one of the sandbox's own processes.
        context = {"file": str(file), "pid": None if backend == "bubblewrap" else os.getpid()}
        process = await start_worker(backend, limits, {"functions": [], "tools": [], "context": context})
        try:
            code = (_MONTY_PROBE if backend == "monty" else _PROBE) + _ATTEMPT
            done = await Exchange(process, Calls({}), limits, Mask()).run(code, 1)
        finally:
            status = await process.stop()
    if done is None:
        return f"the worker ended with status {status} during the check"
    if not done["final"]:
        return f"the check failed with {str(done['error']).splitlines()[-1]}"
    return f"code could still {', '.join(done['value'])}" if done["value"] else None
