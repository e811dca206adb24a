"""Times fan-out, hooks and loading against an earlier release, turn and turn about.

python -m benchmarks.release PYTHON

PYTHON belongs to an environment that has the release installed.
"""

import json
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.fanout import CALLS, SECONDS, FanOut
from benchmarks.harness import announce, measure, scratch
from benchmarks.hooks import log

_FILES = 30_000
_LOG_MB = 400
_LOAD = """
import sys, time, rlm
session = rlm.World().session("benchmark")
began = time.perf_counter()
session.load(sys.argv[1])
print(time.perf_counter() - began)
"""


def compare(name: str, seconds: Callable[[str, int], float], release: str, rounds: int) -> None:
    times: dict[str, list[float]] = {sys.executable: [], release: []}
    for number in range(rounds):
        # Whichever writes a large file first waits longer for the disk.
        for python in reversed(times) if number % 2 else times:
            times[python].append(seconds(python, number))
    now, then = map(statistics.median, times.values())
    print(f"{name}: {now / then:.2f} times the release ({now:.3g} s and {then:.3g} s)", flush=True)


def fan_out(api: str, python: str, _: int) -> float:
    return FanOut(CALLS, SECONDS).run(api, python=python).seconds


def hook(folder: Path, env: dict[str, str], size: int, python: str, number: int) -> float:
    output = log(size, number) if size else "ok"
    (folder / "saved").write_text(output)
    saved = {"persistedOutputPath": str(folder / "saved")} if size > 30_000 else {}
    response = {"stdout": output[:30_000], "stderr": "", **saved}
    call = {"session_id": f"{size}-{number}", "cwd": "/", "tool_name": "Bash", "tool_input": {"command": "./serve"}}
    (folder / "call").write_text(json.dumps({**call, "tool_response": response}))
    home = {"RLM_HOME": str(folder / f"hooks-{python == sys.executable}")}
    return measure([python, "-m", "rlm", "hook", "claude-code", "posttooluse"], env | home, folder / "call").seconds


def load(source: Path, env: dict[str, str], python: str, _: int) -> float:
    shutil.rmtree(env["RLM_HOME"], ignore_errors=True)
    return float(measure([python, "-c", _LOAD, source], env).output)


def main(release: str) -> None:
    announce()
    with scratch() as (folder, env):
        for name, size in {"a small output": 0, "20 KB of log": 20_000, "300 KB of log": 300_000}.items():
            compare(f"Hook, {name}", partial(hook, folder, env, size), release, 21)
        with open(folder / "app.log", "w") as file:
            file.writelines([log(10**6, 0)] * _LOG_MB)
        for number in range(_FILES):
            (path := folder / "files" / str(number % 100)).mkdir(parents=True, exist_ok=True)
            (path / f"{number}.txt").write_text(f"note {number} of the day\n" * 50)
        compare(f"Loading {_LOG_MB} MB of log", partial(load, folder / "app.log", env), release, 8)
        compare(f"Loading {_FILES:,} small files", partial(load, folder / "files", env), release, 4)
    for api in ("openai", "anthropic"):
        compare(f"Fan-out of {CALLS:,} calls, {api}, whole process", partial(fan_out, api), release, 1)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
