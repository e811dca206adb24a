"""Measures what digests keep, how much they shrink, and their time and memory: python -m benchmarks.digests"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import CHECKOUT, announce, measure, scratch
from rlm.digest.kinds import classify
from rlm.digest.summary import summarize

BUDGET, EVIDENCE, FOOTER = 1900, 5500, 450
ROUTINE_KINDS = ("log", "test", "build", "json", "table", "grep", "listing")
SYSTEMS = ("HDFS", "Hadoop", "Spark", "Zookeeper", "BGL")
# Model-written. Each is a message and, between braces, the part that has to survive.
MESSAGES = (
    "{Failed to flush journal} to /data/7/edits: No space left on device",
    "{java.lang.OutOfMemoryError: GC overhead limit} exceeded",
    "{checksum mismatch on segment 4417}, expected 9f3a got 11c0",
    "{certificate for ledger.internal has expired}",
    "worker 12 {was reaped by the kernel} after using 31 GiB",
    "{replica lag is 9120 seconds} and climbing",
    "{filesystem remounted read-only}",
    "{clock jumped backwards} by 41 s",
    "{giving up on peer gamma} after 30 attempts",
    "{Segmentation fault (core dumped)}",
    "{quorum went away}; stepping down",
    "{payment batch 88 rolled back}",
    "{fan 3 stopped spinning}, temperature 97C",
    "{could not bind to port 8020}: address in use",
    "{keytab is unreadable}",
    "{Deadlock detected between} transactions 71 and 93",
    "{watchdog bit}",
    "while replaying the write-ahead log of shard 19 for tenant acme in region west, after the nightly compaction and "
    "before the snapshot was taken, {the index turned out to be corrupt} and the shard was taken out of service",
)
# The ranking's weights were chosen on the messages above, and never on these.
HELD_OUT = (
    "{lease on volume vol-7c1 was stolen} by another host",
    "{NullPointerException in BlockScanner.verify}",
    "{TLS handshake with 10.4.4.9 failed}: unknown CA",
    "{too many open files}",
    "{disk /dev/sdq is 100% used}",
    "{task 551 did not respond} within 600 s",
    "{snapshot 0x9a is older than} the last one applied",
    "{kerberos ticket renewal was denied}",
    "{ECC uncorrectable on DIMM B2}",
    "{split brain: two leaders} in epoch 14",
    "{shuffle file vanished} before it was fetched",
    "{schema version 31 is not supported}",
    "{Connection reset by peer} while sending block 12",
    "{container exited with code 137}",
    "{power supply 2 went offline}",
    "{circuit breaker opened} for the billing service",
)
PYTEST_OPTIONS = (
    *("", "-q", "-v", "-x", "--tb=short", "--tb=no", "--tb=line", "-q --tb=no", "-rN", "-vv -rA", "-s"),
    *("--color=yes", "-v --color=yes", "-n 2", "-n 2 -v"),
)
_SUITE = """
import logging, pytest

@pytest.fixture
def database():
    raise ConnectionError("no database on port 5432")

@pytest.mark.parametrize("number", range(150))
def test_passes(number):
    print("checked", number)

def test_totals_add_up():
    logging.error("ledger.py is out of step")
    assert {"a": 1, "b": 2} == {"a": 1, "b": 3}

def test_needs_a_database(database): ...

class TestRefunds:
    def test_rounds_half_even(self):
        assert round(2.5) == 3

CASES = [f"{n} - a long description of [the] input, " + "and more " * 7 for n in range(7)]

@pytest.mark.parametrize("case", CASES, ids=CASES)
def test_parses_every_kind_of_invoice_line(case):
    raise ValueError(case * 9)
"""
FAILING = (
    "test_totals_add_up",
    "test_needs_a_database",
    "test_rounds_half_even",
    *(
        f"test_parses_every_kind_of_invoice_line[{n} - a long description of [the] input, {'and more ' * 7}]"
        for n in range(7)
    ),
)
_TIMED = """
import sys, time
text = open(sys.argv[1], newline="").read(300_000)
import re
began = time.process_time()
from rlm.digest.kinds import classify
from rlm.digest.summary import summarize
summarize([text], classify(text[:65536]), 1900)
print((time.process_time() - began) * 1000)
"""
_STREAMED = """
import sys
from rlm.digest.summary import summarize
file = open(sys.argv[1], newline="")
summarize(iter(lambda: file.read(2**20), ""), sys.argv[2], 1900)
"""


def digest(text: str, command: str = "") -> str:
    return summarize([text], classify(text[:65536], command=command), BUDGET, EVIDENCE)


def planted(log: str, trials: int, seed: int, messages: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    """For each planted line, its style and whether the digest holds what it says."""
    chance, original = random.Random(seed), log.split("\n")
    for _ in range(trials):
        lines, wanted = list(original), []
        for message in chance.sample(messages, chance.randint(1, 3)):
            at = chance.randrange(len(lines) - 5)
            level = chance.choice(["FATAL", "ERROR", "WARN", "INFO", ""])
            header = re.match(r"(.*?)(?:INFO|WARN|ERROR|FATAL)\w*( +\[.*\] -|.*?\w: | )", original[at])
            text = message.replace("{", "").replace("}", "")
            if header and level and chance.random() < 0.6:
                lines.insert(at, f"{header[1]}{level}{header[2].rstrip()} {text}")
                style = f"own format, {level}"
            else:
                lines.insert(at, f"{chance.choice(['', '2031-04-05T06:07:08Z '])}{level} {text}".strip())
                style = f"foreign, {level or 'no level'}"
            wanted.append((style, message[message.index("{") + 1 : message.index("}")]))
        summary = digest("\n".join(lines))
        yield from ((style, part in summary) for style, part in wanted)


def pytest_output(folder: Path, options: str) -> str:
    suite = folder / "tests" / "integration" / "billing" / "test_invoices_and_refunds.py"
    suite.parent.mkdir(parents=True, exist_ok=True)
    suite.write_text(_SUITE)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plugins = ["-p", "xdist.plugin"] if "-n" in options.split() else []
    command = [sys.executable, "-m", "pytest", *plugins, *options.split()]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout


def shrinkage(data: Path, total: int) -> float:
    texts = [(data / "loghub" / f"{system}_2k.log").read_text() for system in SYSTEMS]
    texts = [(text * 2)[:300_000] for text in texts] + [records(1500)[:300_000], records(2200, lines=True)[:300_000]]
    pieces = [texts[at % len(texts)] for at in range(total // 300_000 + 1)]
    return 1 - sum(len(digest(piece).encode()) + FOOTER for piece in pieces) / len("".join(pieces).encode())


def records(count: int, *, lines: bool = False) -> str:
    rows = [
        {"id": n, "user": {"name": f"user{n * 7919 % 1000}", "admin": n % 50 == 0}, "total": n * 1.25}
        | {"state": "failed" if n == 777 else "paid", "tags": ["a", "b"][: n % 3], "url": f"https://shop.test/o/{n}"}
        for n in range(count)
    ]
    return "\n".join(map(json.dumps, rows)) if lines else json.dumps({"orders": rows}, indent=2)


def misjudged(files: list[Path]) -> Iterator[tuple[Path, str]]:
    """The source files taken for a program's output when nothing but their text is known, plain or numbered."""
    for path in files:
        text = path.read_bytes()[:65536].decode(errors="replace")
        numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(text.split("\n"), 1))
        kinds = [kind for sample in (text, numbered[:65536]) if (kind := classify(sample)) in ROUTINE_KINDS]
        yield from ((path, kind) for kind in kinds[:1])


def _large(chance: random.Random) -> Iterator[tuple[str, str, Iterator[str]]]:
    letters = bytes(97 + code % 26 if code > 40 else 32 for code in range(256))

    def words(width: int) -> Iterator[str]:
        while True:
            text = chance.randbytes(2**20).translate(letters).decode()
            yield "".join(text[at : at + width] + "\n" for at in range(0, len(text), width))

    yield "distinct lines of 80 characters", "log", words(80)
    yield "distinct lines of 20 characters", "log", words(20)
    yield "one line", "log", iter(lambda: "x" * 2**20, "")
    yield "one JSON value", "json", (("" if at else "[") + '{"a": [1, 2], "b": "c"},' * 40_000 for at in range(200))
    yield "a table", "table", iter(lambda: "17,north,2.50,paid in full\n" * 40_000, "")
    yield "grep output", "grep", ("".join(f"src/{at}/{n}.py:1:import os\n" for n in range(9999)) for at in range(999))
    yield "code", "code", iter(lambda: Path(json.decoder.__file__).read_text() * 80, "")


def main() -> None:
    announce()
    data = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data")).resolve()
    logs = {system: data / "loghub" / f"{system}_2k.log" for system in SYSTEMS}
    for system, path in logs.items():
        for label, messages in {"tuning": MESSAGES, "held-out": HELD_OUT}.items():
            results = list(planted(path.read_text(), 150, 1, messages))
            missed = Counter(style for style, kept in results if not kept)
            share = 1 - missed.total() / len(results)
            print(f"{system}: {share:.1%} of {len(results)} {label} lines; missed {dict(missed)}")
    print(f"10 MB in 300 KB pieces shrinks by {shrinkage(data, 10**7):.2%}")
    library = Path(sysconfig.get_path("stdlib"))
    files = [*library.rglob("*.py"), *Path("/usr/include").rglob("*.h"), *Path("/usr/lib").rglob("*.js")]
    files = sorted(path for path in files if path.is_file() and path.stat().st_size > 8000)
    wrong = list(misjudged(files))
    print(f"{len(wrong)} of {len(files):,} source files over 8 KB are taken for output without their path {wrong[:5]}")
    with scratch() as (folder, env):
        for options in PYTEST_OPTIONS:
            summary = digest(pytest_output(folder, options))
            names = FAILING[:1] if options == "-x" else FAILING
            print(f"pytest {options}: {sum(name in summary for name in names)} of {len(names)} names")
        (folder / "orders.json").write_text(records(1200))
        for name, path in {**logs, "JSON": folder / "orders.json"}.items():
            times = [float(measure([sys.executable, "-c", _TIMED, path], env).output) for _ in range(7)]
            print(f"Up to 300 KB of {name}, in a new process with re loaded: {statistics.median(times):.0f} ms of CPU")
        for name, kind, pieces in _large(random.Random(1)):
            with open(folder / "large", "w") as file:
                while file.tell() < 10**8:
                    file.write(next(pieces))
            run = measure([sys.executable, "-c", _STREAMED, folder / "large", kind], env)
            print(f"100 MB of {name}: {run.seconds:.1f} s, {run.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
