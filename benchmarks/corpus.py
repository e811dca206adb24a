"""Measures search, loading and scanning through the public API, each beside its peer or baseline.

python -m benchmarks.corpus [ranked] [load] [files] [scan] [growth]

With no names it runs all but `growth`, which goes from 1 GB to 10 GB and needs 35 GB of disk. `scan` needs ripgrep.
"""

import hashlib
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import announce, measure, scratch
from tests.provider import Provider

Row = tuple[str, str, str]

GB = 2**30
RARE = "quorum lost on shard"
REGEXES = {"rare": r"(timeout|refused) after \d+ ms", "on one line in four": r"\d+\.\d+\.\d+\.\d+"}
MESSAGES = (
    "INFO http served GET /orders/{a} to 10.{b}.{c}.7 in {c} ms",
    "INFO cache miss for key {a:x} in region {b}, fetched {c} bytes from the origin",
    "DEBUG queue worker-{b} took batch {a} with {c} items waiting",
    "WARN payments retrying charge {a}, attempt {b}: the gateway is slow",
)

# Each runs in a new process, with its arguments in sys.argv, and prints its own time after the imports.
TIMED = """
import sys, threading, time, rlm
session = rlm.World().session("benchmark")
import rlm.api.functions
peak = 0
def watch():
    global peak
    while not time.sleep(0.05):
        peak = max(peak, int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]))
threading.Thread(target=watch, daemon=True).start()
began = time.perf_counter()
value = {}
print(time.perf_counter() - began, peak / 1024, value)
"""
LOAD = "session.load(sys.argv[1]).total_loaded"
COUNT = "session.search(sys.argv[1], method=sys.argv[2]).total_matches"
INDEX = "session.search(sys.argv[1]).total_matches"
# The value is the bytes that had to come from the disk.
COLD_COUNT = f"({COUNT}, int(open('/proc/self/io').read().split('read_bytes:')[1].split()[0]))[1]"
RUN = "rlm.run('q', session='benchmark', model='gpt-6-luna').answer"
ROOT = f"```repl\nhits = grep({RARE!r})\ncite(search({RARE!r})[0])\nprint(context[-99:])\nFINAL(hits.total)\n```"


def write_log(path: Path, size: int) -> None:
    """One block of lines, over and over, with new request ids each time, as a real log's vocabulary keeps growing."""
    rng = random.Random(0)
    lines = [
        f"2026-01-01T@@:{n // 200 % 60:02}.{n % 1000:03} req=#{n % 500:03} "
        + rng.choice(MESSAGES).format(a=rng.randrange(10**7), b=rng.randrange(40), c=rng.randrange(250))
        for n in range(11_000)
    ]
    lines[5000] += f"; timeout after 30 ms; {RARE}"
    block = ("\n".join(lines) + "\n").encode()
    with open(path, "wb") as file:
        for number in range(size // len(block)):
            clock = b"%02d:%02d" % (number // 60 % 24, number % 60)
            file.write(block.replace(b"@@", clock).replace(b"#", b"%x" % rng.getrandbits(24)))
            if file.tell() >= size:
                break
    os.sync()


def timed(code: str, env: dict[str, str], *arguments: str | Path) -> tuple[float, float, int, float]:
    """Seconds, peak heap in MB, the value, and peak resident MB."""
    done = measure([sys.executable, "-c", TIMED.format(code), *arguments], env)
    seconds, heap, value = done.output.split()
    return float(seconds), float(heap), int(value), done.peak_mb


def best(work: Callable[[], object], rounds: int = 3) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(rounds))


def read_and_hash(path: str | Path) -> None:
    with open(path, "rb") as file:
        hashlib.file_digest(file, "sha256")


def load() -> Iterator[Row]:
    with scratch() as (folder, env):
        write_log(folder / "app.log", GB)
        baseline = best(lambda: read_and_hash(folder / "app.log"), 2)
        seconds, _, _, peak = timed(LOAD, env, folder / "app.log")
        yield (
            "Loading 1 GB of log",
            f"{seconds / baseline:.1f} times reading and hashing ({seconds:.1f} s); {peak:.0f} MB",
            "8; 200 MB",
        )


def files() -> Iterator[Row]:
    with scratch() as (folder, env):
        rng = random.Random(0)
        for number in range(100_000):
            if not number % 500:
                (inner := folder / "files" / str(number)).mkdir(parents=True)
            (inner / f"note{number}.txt").write_text(f"note {number} of the day\n" * rng.randint(10, 90))
        os.sync()

        def every() -> None:
            for parent, _, names in os.walk(folder / "files"):
                for name in names:
                    with open(os.path.join(parent, name), "rb") as file:
                        hashlib.sha256(file.read()).hexdigest()

        # The three take turns, and each counts at its best, as a shared machine's speed drifts.
        rounds = []
        for number in range(3):
            fresh = env | {"RLM_HOME": str(folder / f"home{number}")}
            rounds.append((best(every, 1), *(timed(LOAD, fresh, folder / "files") for _ in range(2))))
        baseline, first, again = map(min, zip(*rounds, strict=True))
        for label, target, (seconds, _, count, peak) in (
            ("Loading 100,000 small files", "5", first),
            ("Loading them again, unchanged", "1.5", again),
        ):
            assert count == 100_000
            yield label, f"{seconds / baseline:.2f} times reading and hashing ({seconds:.1f} s); {peak:.0f} MB", target


def scan() -> Iterator[Row]:
    with scratch() as (folder, env):
        write_log(log := folder / "app.log", GB)
        timed(LOAD, env, log)
        cases = [
            ("a rare literal", RARE, "literal", "4"),
            *((f"a regex, {n},", p, "regex", "10") for n, p in REGEXES.items()),
        ]
        for label, query, method, target in cases:
            # rlm's search ignores case, so ripgrep does too.
            command = ["rg", "--count-matches", "-i", *(["-F"] if method == "literal" else []), query, log]
            expected = int(subprocess.check_output(command))
            baseline = best(lambda command=command: subprocess.check_output(command))
            seconds, _, count, _ = min(timed(COUNT, env, query, method) for _ in range(2))
            assert count == expected
            yield f"Counting {label} over 1 GB", f"{seconds / baseline:.1f} times ripgrep ({seconds:.2f} s)", target


def growth(*names: str) -> Iterator[Row]:
    # At 10 GB, a count may have to wait for the disk until the system has cached the text.
    counts = {f"count {number}": (COLD_COUNT, RARE, "literal") for number in range(1, 5)}
    steps = {"load": (LOAD, "app.log"), **counts, "index": (INDEX, RARE), "run": (RUN,)}
    results: dict[str, list[tuple[float, float, int, float]]] = {name: [] for name in names or steps}
    for size in (GB, 10 * GB):
        with scratch() as (folder, env), Provider(lambda seen: ROOT) as provider:
            write_log(folder / "app.log", size)
            for name, measured in results.items():
                measured.append(timed(steps[name][0], env | provider.env(), *steps[name][1:]))
                (folder / "app.log").unlink(missing_ok=True)
    for name, (small, large) in results.items():
        figure = f"{large[0] / small[0]:.1f} times ({small[0]:.2f} s to {large[0]:.1f} s); {large[1]:.0f} MB of heap"
        if name in counts:
            figure += f"; {small[2] / GB:.1f} and {large[2] / GB:.1f} GB read from the disk"
        yield f"From 1 GB to 10 GB: {name}", figure, "12; 500 MB"


def ranked() -> Iterator[Row]:
    from benchmarks.ranked import rows

    return rows()


def main() -> None:
    parts = {part.__name__: part for part in (ranked, load, files, scan, growth)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    announce()
    print("| Measure | Figure | Target |\n|---|---|---|")
    for name in sys.argv[1:] or list(parts)[:-1]:
        for row in parts[name]():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
