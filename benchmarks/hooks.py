"""Measures the PostToolUse hook against a bare start of Python, and its memory on a 100 MB output.

python -m benchmarks.hooks
"""

import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import announce, measure, scratch

ROUNDS = 41
HOOK = [Path(sys.executable).with_name("rlm"), "hook", "claude-code", "posttooluse"]
BARE = [sys.executable, "-c", "pass"]
MESSAGES = (
    "served GET /orders/{} in {} ms",
    "cache miss for key {:x}, {} bytes",
    "worker-{} took batch {}",
    "retry {} of {}",
)


def log(size: int, seed: int) -> str:
    rng = random.Random(seed)
    lines = (
        f"2026-01-01T10:{rng.randrange(60):02}:{rng.randrange(60):02}Z {rng.choice(['INFO'] * 9 + ['WARN'])} "
        + rng.choice(MESSAGES).format(rng.randrange(10**6), rng.randrange(999))
        for _ in range(size // 50)
    )
    return "\n".join(lines)[:size]


def payload(stdout: str, saved: Path | None = None) -> bytes:
    response = {"stdout": stdout, "stderr": "", **({"persistedOutputPath": str(saved)} if saved else {})}
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": response}
    return json.dumps({"session_id": "benchmark", "cwd": "/", **call}).encode()


def timed(command: list, env: dict[str, str], data: bytes, replaced: bool = False) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, input=data, env=env, capture_output=True, check=True)
    seconds = time.perf_counter() - began
    assert (b"doc_id=" in done.stdout, done.stderr) == (replaced, b""), done
    return seconds


def main() -> None:
    announce()
    for label, config in (("no config file", None), ("with a config file", {"hooks": {"other_kb": 41}})):
        with scratch(config) as (folder, env):
            rounds = []
            for seed in range(ROUNDS):
                # New text each time, so that it is really stored.
                (folder / "saved").write_text(text := log(300_000, seed))
                small = timed(HOOK, env, payload("ok").replace(b"make", b"ls"))
                rounds.append(
                    (timed(BARE, env, b""), small, timed(HOOK, env, payload(text[:30_000], folder / "saved"), True))
                )
            bare, small, large = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{label}: a small output {small / bare:.2f}, 300 KB {large / bare:.2f} "
                f"times a bare start ({bare * 1000:.0f} ms)"
            )
    with scratch() as (folder, env):
        with open(folder / "saved", "w") as file:
            file.writelines(log(10**6, seed) + "\n" for seed in range(100))
        ways = {
            "in the host's saved copy": payload("", folder / "saved"),
            # Another command, as a repeat of the first would pass unchanged.
            "on stdin": payload((folder / "saved").read_text()).replace(b"make", b"ninja", 1),
        }
        for way, data in ways.items():
            (folder / "payload").write_bytes(data)
            done = measure(HOOK, env, folder / "payload")
            assert "doc_id=" in done.output
            print(f"100 MB {way}: {done.peak_mb:.0f} MB of memory, {done.seconds:.1f} s")


if __name__ == "__main__":
    main()
