"""Measures a store in daily use, and files that expand.

python -m benchmarks.store [month] [next_day] [bombs]

`next_day` needs 4 GB of disk. `bombs` needs Linux.
"""

import gzip
import json
import os
import re
import resource
import struct
import subprocess
import sys
import tarfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import rlm
from benchmarks.corpus import GB, INDEX, LOAD, RARE, timed, write_log
from benchmarks.harness import run_parts, scratch
from rlm.store.files import tree_bytes
from tests.provider import Provider

MB = 2**20
QUERY = "sum(row['n'] for row in session.sql('select level, count(*) n from events group by 1').rows)"
CELL = f"```repl\ncite(search({RARE!r})[0])\nFINAL(sql('select count(*) n from events')[0]['n'])\n```"
CAP_BYTES = 900 * MB


def grow(log: Path, source: Path, size: int) -> None:
    """Appends from `source`, up to this size. The last line is mostly cut short, as in a log that is being written."""
    with open(log, "ab") as file, open(source, "rb") as rest:
        rest.seek(file.tell())
        while block := rest.read(min(MB, size - file.tell())):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())


def month() -> None:
    with scratch() as (folder, env):
        os.environ.update(env)
        log, store = folder / "app.log", folder / "home" / "world"
        write_log(folder / "whole", 30 * MB)
        for day in range(30):
            grow(log, folder / "whole", int(20 * MB * 1.01**day))
            result = rlm.run("How many entries?", [log], model=rlm.FunctionModel(lambda _: CELL))
            # A last line that is cut within its time belongs to the entry before it.
            entries = len(re.findall(rb"(?m)^2026-01-01T\d\d:\d\d:\d\d", log.read_bytes()))
            assert (result.status, result.answer) == ("complete", entries), (
                day,
                entries,
                result.answer,
                result.message,
            )
        size = log.stat().st_size
        shares = {name: tree_bytes(str(store / name)) / size for name in ("blobs", "indexes", "cache", "")}
        print(f"30 daily questions on a log that grows 1% a day, to {size / MB:.0f} MB, as multiples of the log:")
        print("text {blobs:.3f} (target 1.2), index {indexes:.2f}, events {cache:.2f},".format_map(shares), end=" ")
        print(f"the whole store {shares['']:.2f}\n")


def next_day() -> None:
    with scratch() as (folder, env):
        log = folder / "app.log"
        write_log(log, GB + GB // 100 + MB)
        with open(log, "r+b") as file:
            file.seek(GB)
            later = file.read(GB // 100)
            file.truncate(GB)
        days = []
        for addition in (b"", later):
            with open(log, "ab") as file:
                file.write(addition)
            days.append([timed(code, env, argument)[0] for code, argument in ((LOAD, log), (INDEX, RARE), (QUERY, ""))])
        print("| 1 GB of log, seconds | Load | First search | First query | Together |\n|---|---|---|---|---|")
        for name, seconds in zip(("First day", "Next day, 1% longer"), days, strict=True):
            print(f"| {name} | {' | '.join(f'{part:.1f}' for part in [*seconds, sum(seconds)])} |")
        print(f"\nThe next day takes {sum(days[1]) / sum(days[0]):.3f} of the first (target 0.25).\n")


def shared_string(path: Path) -> None:
    import xlsxwriter  # type: ignore[import-untyped, unused-ignore]

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row in range(20_000):
            sheet.write_string(row, 0, "a" * 30_000)


def understated(method: int) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", method) as archive, archive.open("a.txt", "w") as member:
            for _ in range(1000):
                member.write(bytes(MB))
        data = bytearray(path.read_bytes())
        for at in (22, data.rindex(b"PK\x01\x02") + 24):
            struct.pack_into("<I", data, at, 100)
        path.write_bytes(data)

    return write


def long_name(path: Path) -> None:
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 1000 * MB
    path.write_bytes(gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * 10 * MB) * 100)


BOMBS: dict[str, Callable[[Path], object]] = {
    "shared-string.xlsx": shared_string,
    "long-name.tar.gz": long_name,
    "columns.csv": lambda path: path.write_text(",".join(["name"] * 20_000) + "\n" + ",".join(["1"] * 20_000) + "\n"),
    "nested.html": lambda path: path.write_text("<html><body>" + "<div>" * 200_000 + "text" + "</div>" * 200_000),
    "row.jsonl": lambda path: path.write_text('{"a": "b"}\n' + json.dumps({"a": "b" * 100 * MB}) + "\n"),
    "row.json": lambda path: path.write_text(json.dumps([{"a": "b"}, {"a": "b" * 100 * MB}])),
    "bzip2.zip": understated(zipfile.ZIP_BZIP2),
    "lzma.zip": understated(zipfile.ZIP_LZMA),
}


def bombs() -> None:
    """Each is loaded beside a good file and, if it is a table, then mapped and queried."""
    print(
        "| Under a 900 MB cap on memory | Command | Seconds | CPU | Exit status | It says |\n|---|---|---|---|---|---|"
    )
    for name, write in BOMBS.items():
        with scratch() as (folder, env), Provider(lambda seen: "") as provider:
            env |= provider.env()
            write(folder / name)
            (folder / "good.txt").write_text("good\n")
            commands = [["load", name, "good.txt", "--session", "s"]]
            if name.endswith((".csv", ".json", ".jsonl")):
                commands += [["map", "Say it.", name, "--dry-run", "--model", "gpt-6-luna"], ["tables", name]]
            for command in commands:
                began, used = time.perf_counter(), sum(os.times()[2:4])
                done = subprocess.run(
                    [sys.executable, "-m", "rlm", *command],
                    env=env,
                    cwd=folder,
                    capture_output=True,
                    text=True,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES)),
                )
                times = f"{time.perf_counter() - began:.1f} | {sum(os.times()[2:4]) - used:.1f}"
                assert "Traceback" not in done.stderr and (command[0] != "load" or "good.txt" in done.stdout), done
                said = " ".join(done.stderr.replace(str(folder), "").split())[:200]
                print(f"| {name} | {command[0]} | {times} | {done.returncode} | {said} |", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, month, next_day, bombs)
