"""Measures SQL over a table and over a log, each beside its peer, and the reading of Loghub's labelled logs.

python -m benchmarks.sql [table] [events] [loghub] [growth] [--release PYTHON] [--inputs FOLDER]

With no names it runs all but `growth`, which goes from 1 GB to 10 GB and needs 25 GB of disk. `events` needs ripgrep,
and compares `patterns` with release 0.1.0 if given a Python that has it. Inputs are made in FOLDER, or found there.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchmarks.corpus import GB, Row, best, write_log
from benchmarks.harness import CHECKOUT, announce, measure, scratch

ROWS = 3_000_000
SUMS = "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 1"
COUNTS = "SELECT level, date_trunc('minute', time), count(*) FROM events GROUP BY ALL"
PATTERNS = "print(sum(group.count for group in patterns(docs[0])))"
# Release 0.1.0 has no `session.exec`, so this calls what its REPL called.
RELEASED_PATTERNS = """sum(group[1] for group in __import__("asyncio").run(
    __import__("rlm.world.functions", fromlist=["_"]).corpus_functions(session._corpus)["patterns"](
        doc_id=session._corpus().documents[0].id, lines=[], numbers=[], known=[]))["groups"])"""
CLOCKS = {
    "BGL": ("{Time}", "%Y-%m-%d-%H.%M.%S.%f"),
    "HDFS": ("{Date} {Time}", "%y%m%d %H%M%S"),
    "Hadoop": ("{Date} {Time}", "%Y-%m-%d %H:%M:%S,%f"),
    "Spark": ("{Date} {Time}", "%y/%m/%d %H:%M:%S"),
    "Zookeeper": ("{Date} {Time}", "%Y-%m-%d %H:%M:%S,%f"),
}

# Runs each step in turn, and prints their seconds, the last one's value, and the peak memory of the process tree.
STEPS = """
import glob, json, os, sys, threading, time, rlm
session = rlm.World().session("benchmark")
peak = 0
def resident(pid):
    try:
        children = [child for path in glob.glob(f"/proc/{pid}/task/*/children") for child in open(path).read().split()]
        return int(open(f"/proc/{pid}/statm").read().split()[1]) * 4096 + sum(map(resident, children))
    except OSError:
        return 0
def watch():
    global peak
    while not time.sleep(0.2):
        peak = max(peak, resident(os.getpid()))
threading.Thread(target=watch, daemon=True).start()
seconds = []
for step in sys.argv[1:]:
    began = time.perf_counter()
    value = eval(step)
    seconds.append(time.perf_counter() - began)
print(json.dumps([seconds, value, peak / 2**20]))
"""


def steps(path: Path, *expressions: str, python: str = sys.executable) -> tuple[list[float], object, float]:
    """Loads the file into a new store first, as step 0."""
    with scratch() as (_, env):
        load = f"session.load({str(path)!r})"
        seconds, value, peak = json.loads(measure([python, "-c", STEPS, load, *expressions], env).output)
    return seconds, value, peak


def query(text: str) -> str:
    return f"session.sql({text!r}, timeout=3600).rows"


def sales(folder: Path) -> Path:
    if not (path := folder / "sales.csv").exists():
        rng = random.Random(0)
        regions = ("north", "south", "east", "west", '"coast, upper"')
        with open(path, "w") as file:
            file.write("id,day,region,product,amount\n")
            for number in range(ROWS):
                day = f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
                file.write(f"{number},{day},{rng.choice(regions)},item-{rng.randrange(900)},{rng.random() * 500:.2f}\n")
    return path


def log(folder: Path, gigabytes: int) -> Path:
    if not (path := folder / f"{gigabytes}gb.log").exists():
        write_log(path, gigabytes * GB)
    return path


def table(options: argparse.Namespace) -> Iterator[Row]:
    import duckdb

    path = sales(options.inputs)
    bare = SUMS.replace("sales", f"'{path}'")
    peer = best(lambda: duckdb.connect().execute(bare).fetchall())
    (load, first, *later), rows, _ = steps(path, *[query(SUMS)] * 4)
    expected = [round(total, 2) for _, total in duckdb.connect().execute(bare).fetchall()]
    assert [row["total"] for row in rows] == expected
    figure = (
        f"{first / peer:.1f} times DuckDB on the bare file ({first:.2f} s and {peer:.2f} s; loading took {load:.2f} s)"
    )
    yield f"Sum by group over {ROWS:,} rows of CSV: the first query", figure, "8"
    yield "Later ones", f"{min(later) / peer:.2f} times ({min(later):.2f} s)", "1"


def events(options: argparse.Namespace) -> Iterator[Row]:
    path = log(options.inputs, 1)
    peer = best(lambda: subprocess.run(["rg", "-c", r"T\d\d:\d\d.* WARN ", path], capture_output=True, check=True))
    (load, build, *counts), _, peak = steps(path, query("SELECT count(*) FROM events"), *[query(COUNTS)] * 3)
    figure = f"{build / load:.1f} times its load ({build:.1f} s and {load:.1f} s); {peak:.0f} MB"
    yield "Building `events` for 1 GB of log", figure, "5"
    figure = f"{min(counts) / peer:.2f} times ripgrep counting one regex ({min(counts):.2f} s and {peer:.2f} s)"
    yield "Then a count by level and minute", figure, "under 1"
    grouping = f"session.exec({PATTERNS!r}, timeout=3600).output"
    (_, now), counted, _ = steps(path, grouping)
    figure = f"{now:.1f} s"
    if options.release:
        (_, before), counted_before, _ = steps(path, RELEASED_PATTERNS, python=options.release)
        assert int(counted) == counted_before
        figure = f"{before / now:.1f} times as fast as 0.1.0 ({now:.1f} s and {before:.1f} s)"
    yield "`patterns` over 1 GB, with nothing cached", figure, "2"


def growth(options: argparse.Namespace) -> Iterator[Row]:
    (small, _, _), (large, _, peak) = (steps(log(options.inputs, size), query(COUNTS)) for size in (1, 10))
    figure = f"{large[1] / small[1]:.1f} times ({small[1]:.0f} s to {large[1]:.0f} s); {peak:.0f} MB in all processes"
    yield "From 1 GB to 10 GB: building `events` and counting", figure, "12; 1 GB"


def loghub(_: argparse.Namespace) -> Iterator[Row]:
    folder = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data")) / "loghub"
    times = levels = total = 0
    accuracies = {}
    for system, (spelling, format) in CLOCKS.items():
        with open(folder / f"{system}_2k.log_structured.csv", newline="") as file:
            labels = list(csv.DictReader(file))
        _, rows, _ = steps(folder / f"{system}_2k.log", query("SELECT time, level, pattern FROM events ORDER BY line"))
        found, wanted = defaultdict(list), defaultdict(list)
        for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
            times += row["time"] == str(datetime.strptime(spelling.format(**label), format))
            levels += row["level"] == label["Level"]
            found[row["pattern"]].append(number)
            wanted[label["EventId"]].append(number)
        total += len(labels)
        # Loghub's measure: a line is right if its group holds just the lines of its template.
        accuracies[system] = sum(len(group) for group in found.values() if group in wanted.values()) / len(labels)
    yield f"Loghub's {total:,} lines: times and levels", f"{times / total:.2%} and {levels / total:.2%}", "99.5%"
    each = ", ".join(f"{system} {accuracy:.2f}" for system, accuracy in accuracies.items())
    yield "Their grouping accuracy", f"{sum(accuracies.values()) / len(accuracies):.2f} ({each})", ""


def main() -> None:
    parts = {part.__name__: part for part in (table, events, loghub, growth)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--release")
    parser.add_argument("--inputs", type=lambda name: Path(name).resolve())
    options = parser.parse_args()
    if set(options.names) - set(parts):
        sys.exit(__doc__)
    announce()
    print("| Measure | Figure | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="rlm-benchmark-") as folder:
        options.inputs = options.inputs or Path(folder)
        for name in options.names or list(parts)[:-1]:
            for row in parts[name](options):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
