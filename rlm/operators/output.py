"""Writes a map's records as JSON Lines, CSV, a workbook or Parquet, and puts the file in place once whole."""

import csv
import errno
import json
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Literal, Self, TextIO

from rlm.errors import RLMError, UsageError
from rlm.ingest.pipes import is_broken
from rlm.operators.typed_files import Column, write_parquet, write_workbook
from rlm.runs.grid import Grid, Shape
from rlm.runs.records import Record, to_json
from rlm.store import files

# JSON allows these bare, but they end a line for some readers, drive a terminal, or have no UTF-8.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNPAIRED = re.compile("[\ud800-\udfff]")
_ENDINGS = (".jsonl", ".csv", ".xlsx", ".parquet")
_FORMS: dict[str, Literal["csv", "xlsx", "values"]] = {"csv": "csv", "xlsx": "xlsx", "parquet": "values"}


def check_output(path: str, inputs: Sequence[str]) -> None:
    """Refuses an output that cannot be written, or is an input. It leaves nothing behind, and changes no file."""
    if path == "-":
        return
    if not path.lower().endswith(_ENDINGS):
        raise UsageError(
            f"The output {path} must end in .jsonl, .csv, .xlsx or .parquet. Give - for JSON Lines on stdout."
        )
    try:
        target = os.path.realpath(path)
        with suppress(FileNotFoundError):
            status = os.stat(target)
            if not os.path.isfile(target):
                raise UsageError(f"The output {path} is a folder or a device. Name a file.")
            if source := next((source for source in inputs if _is_read_from(source, status)), None):
                raise UsageError(
                    f"The output {path} is also an input ({source}), and would be overwritten. "
                    "Choose another --out, or leave it out of the sources with --exclude."
                )
            os.close(os.open(target, os.O_WRONLY))
        with _open_beside(target) as trial:
            pass
        os.unlink(trial.name)
    except FileNotFoundError:
        raise UsageError(f"The folder of the output {path} does not exist. Create it, or choose another.") from None
    except (OSError, ValueError) as error:
        reason = files.cause(error) if isinstance(error, OSError) else error
        raise UsageError(f"The output {path} cannot be written: {reason}. Choose another --out.") from None


def _is_read_from(source: str, status: os.stat_result) -> bool:
    for name in (source, *(source[: member.start()] for member in re.finditer("!/", source))):
        with suppress(OSError, ValueError):
            if os.path.samestat(os.stat(name), status):
                return True
    return False


def _open_beside(target: str) -> TextIO:
    name = os.path.join(os.path.dirname(target), f".rlm-{os.urandom(6).hex()}.tmp")
    return open(name, "x", encoding="utf-8", errors="backslashreplace", newline="")


def _open_nameless(target: str) -> IO[str]:
    """A file that a killed map does not leave behind. The system's folder for them may be in memory."""
    folder = os.path.dirname(target)
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="", dir=folder)


class Output:
    def __init__(self, path: str, shape: Shape) -> None:
        self.path = path
        # A link keeps pointing at the output.
        self._target = os.path.realpath(path)
        self.replaces = path != "-" and os.path.exists(self._target)
        self._name = shape.name
        self._kind = path.lower().rpartition(".")[2]
        self._grid = Grid(shape, _FORMS[self._kind]) if self._kind in _FORMS else None
        self._types: defaultdict[int, Column] = defaultdict(Column)
        self._cleanup = ExitStack()
        try:
            self._file = sys.stdout if path == "-" else self._cleanup.enter_context(_open_nameless(self._target))
        except OSError as error:
            raise self._failure(error) from None
        self._write_row = csv.writer(self._file).writerow if self._kind == "csv" else self._spool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._cleanup.close()

    def write(self, record: Record) -> None:
        try:
            if self._grid:
                self._write_row(self._grid.cells(record))
            else:
                line = to_json(record.as_dict(self._name))
                self._file.write((line if line.isascii() else _UNSAFE.sub(_escape, line)) + "\n")
        except OSError as error:
            raise self._failure(error) from None

    def finish(self) -> None:
        try:
            self._file.flush()
            if self.path == "-":
                return
            with _open_beside(self._target) as whole:
                self._cleanup.callback(Path(whole.name).unlink, missing_ok=True)
                # Before any data is in it, since the old file may be private. Some file systems have no modes.
                with suppress(OSError):
                    shutil.copymode(self._target, whole.name)
                self._file.seek(0)
                if self._grid and self._kind != "csv":
                    self._convert_to(whole.name, self._grid)
                else:
                    self._copy_to(whole)
                whole.flush()
                os.fsync(whole.fileno())
            files.replace(whole.name, self._target)
        except OSError as error:
            raise self._failure(error) from None

    def _spool(self, cells: list[Any]) -> None:
        """Keeps a row until every column's type is known."""
        for at, value in enumerate(cells):
            if value is not None:
                self._types[at].see(value)
        self._file.write(_UNPAIRED.sub("\ufffd", to_json(cells)) + "\n")

    def _convert_to(self, path: str, grid: Grid) -> None:
        kinds = [self._types[at].kind for at in range(grid.width)]
        write = write_workbook if self._kind == "xlsx" else write_parquet
        with tempfile.TemporaryDirectory(prefix=".rlm-", dir=os.path.dirname(path)) as folder:
            write(made := os.path.join(folder, "made"), folder, grid.header(), kinds, map(json.loads, self._file))
            with open(made, "rb") as source, open(path, "r+b") as target:
                shutil.copyfileobj(source, target)

    def _copy_to(self, whole: TextIO) -> None:
        """Writes the header, which is known only now as columns may show late, and then the rows."""
        if grid := self._grid:
            whole.write("\ufeff")
            csv.writer(whole).writerow(grid.header())
        if grid and grid.grown:
            csv.writer(whole).writerows(row + [""] * (grid.width - len(row)) for row in csv.reader(self._file))
        else:
            shutil.copyfileobj(self._file, whole)

    def _failure(self, error: OSError) -> Exception:
        if is_broken(error):
            # The reader has had enough, as with `| head`, which is no fault.
            return error
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        reason, remedy = ("the disk is full", "Free some space") if full else (files.cause(error), "Check the path")
        name = "The output" if self.path == "-" else f"The output {self.path}"
        kept = " The old file is unchanged." if self.replaces else ""
        return RLMError(f"{name} could not be written: {reason}.{kept} {remedy}, then run it again.")


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
