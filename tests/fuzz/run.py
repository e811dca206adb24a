"""Fuzzes one group of parsers, guided by coverage. Needs Linux, and `pip install atheris`.

python -m tests.fuzz.run streams|documents|tables|logs|replies SECONDS FOLDER

FOLDER keeps the inputs that reached new code, so a later run goes on from them. It also gets, as `finding-*`, the
shortest input for each place that raised or was slow, and the run goes on. The exit status is 1 if there were any.
"""

import importlib
import pkgutil
import random
import signal
import subprocess
import sys
import traceback
from pathlib import Path

SLOW_SECONDS = 2
PACKAGES = ("rlm.ingest", "rlm.digest", "rlm.sql.logs")


class Slow(BaseException):
    pass


def fuzz(name, seconds, folder):
    import atheris

    slow = []

    def interrupt(_, frame):
        # A reader may turn the exception into an error of its own.
        slow.append(traceback.extract_stack(frame))
        raise Slow

    with atheris.instrument_imports(include=["rlm"]):
        from tests.fuzz.targets import TARGETS

        for package in map(importlib.import_module, PACKAGES):
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)

    def attempt(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
        try:
            TARGETS[name](data)
        except (Exception, Slow) as error:  # noqa: BLE001 - any is a finding
            if not slow:
                record(folder, data, repr(error), traceback.extract_tb(error.__traceback__))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if slow:
            record(folder, data, "Slow()", slow.pop())

    def mutate(data, most, seed):
        """Now and then a few bytes are repeated to the full length, which is what shows up quadratic time."""
        chance = random.Random(seed)
        if len(data) < 2 or chance.random() > 0.01:
            return atheris.Mutate(data, min(most, 2 * len(data) + 64))
        start = chance.randrange(1, len(data))
        piece = data[start : start + chance.choice([1, 1, 2, 3, 5, 12])]
        return (data[:start] + piece * ((most - len(data)) // len(piece)) + data[start:])[:most]

    (inputs := folder / "inputs").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[name].encoded_seeds()):
        (inputs / f"seed-{number}").write_bytes(seed)
    signal.signal(signal.SIGVTALRM, interrupt)
    options = [
        f"-max_total_time={seconds}",
        f"-max_len={TARGETS[name].most_bytes}",
        "-rss_limit_mb=900",
        "-len_control=0",
    ]
    atheris.Setup(
        [sys.argv[0], str(inputs), *options, f"-artifact_prefix={folder}/finding-"], attempt, custom_mutator=mutate
    )
    atheris.Fuzz()


def record(folder, data, error, stack):
    own = [frame for frame in stack if "/rlm/" in frame.filename and "/site-packages/" not in frame.filename]
    frame = (own or stack)[-1]
    path = folder / f"finding-{error.partition('(')[0]}-{Path(frame.filename).stem}-{frame.name}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        (folder / f"why-{path.name}").write_text("".join(stack.format()[-8:]) + ascii(error[:500]))


if __name__ == "__main__":
    if sys.argv[1] == "--here":
        fuzz(sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
    # libFuzzer ends its process itself.
    status = subprocess.run([sys.executable, "-m", __spec__.name, "--here", *sys.argv[1:]]).returncode
    findings = sorted(path.name for path in Path(sys.argv[3]).glob("finding-*"))
    print(*findings, sep="\n")
    sys.exit(bool(status or findings))
