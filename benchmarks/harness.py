"""Runs a benchmark's subject in a process of its own, with a scratch home and no provider's settings."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent

# A child's peak memory starts from its parent's, so a small process stands between this one and the subject.
_MEASURER = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[2:])
_, status, usage = os.wait4(child.pid, 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float
    output: str


@contextmanager
def scratch(config: Mapping[str, object] | None = None) -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder, and an environment whose homes lie in it."""
    with tempfile.TemporaryDirectory(prefix="rlm-benchmark-") as name:
        folder = Path(name)
        (folder / "home").mkdir()
        if config:
            (folder / "home" / "config.yaml").write_text(json.dumps(config))
        homes = {"HOME": name, "RLM_HOME": str(folder / "home")}
        yield folder, {**homes, "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "RLM_SEARCH_METHOD": "bm25"}


def measure(command: Sequence[str | Path], env: Mapping[str, str], stdin: Path | None = None) -> Measured:
    with tempfile.NamedTemporaryFile("r") as report, open(stdin or os.devnull, "rb") as source:
        wrapped = [sys.executable, "-S", "-c", _MEASURER, report.name, *command]
        done = subprocess.run(wrapped, env=env, cwd=env["HOME"], stdin=source, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command[:4]} ended with status {done.returncode}:\n{done.stderr[-3000:]}")
        seconds, peak = map(float, report.read().split())
    return Measured(seconds, peak, done.stdout)


def announce() -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {time.strftime('%F')}\n")


def run_parts(usage: str | None, *known: Callable[[], None]) -> None:
    """Those that the command line names, or else all."""
    parts = {part.__name__: part for part in known}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(usage)
    announce()
    for name in sys.argv[1:] or parts:
        parts[name]()
