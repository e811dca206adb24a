"""Writes a map's records as JSON Lines or as CSV for Excel, and puts the file in place only when it is whole."""

import csv
import errno
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TextIO
from urllib.parse import unquote

from rlm.errors import RLMError, UsageError
from rlm.ingest.pipes import is_broken
from rlm.ingest.tables.columns import folded
from rlm.ingest.tables.formulas import inert_cell
from rlm.store import files

_EXCEL_CELL = 32_767
_PART = 32_000
# Rows whose keys are themselves data would otherwise add columns without end.
_MOST_LATE_COLUMNS = 200
_MOST_REMEMBERED = 1000
# Whose a column is. Of two that want one name, the earlier kind keeps it.
_TABLE, _SCHEMA, _OWN = range(3)

# JSON allows these bare, but they end a line for some readers, drive a terminal, or have no UTF-8.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


class Record(NamedTuple):
    source: str
    line: int | None
    page: int | None
    item: Any
    result: Any
    quote: str | None
    error: str | None


def check_output(path: str, inputs: Sequence[str]) -> None:
    """Leaves nothing behind, and changes no file that is there."""
    if path == "-":
        return
    if not path.lower().endswith((".jsonl", ".csv")):
        raise UsageError(f"The output {path} must end in .jsonl or .csv. Give - for JSON Lines on stdout.")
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
    """A killed map leaves no such file behind. The system's folder for them is avoided, as it may be in memory."""
    folder = os.path.dirname(target)
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="", dir=folder)


class Output:
    """`columns` are the input table's, or None if the items are not rows."""

    def __init__(self, path: str, columns: list[str] | None, schema: Mapping[str, Any] | None) -> None:
        self._path = path
        # A link keeps pointing at the output.
        self._target = os.path.realpath(path)
        self.replaces = path != "-" and os.path.exists(self._target)
        self._grid = _Grid(columns, schema) if path.lower().endswith(".csv") else None
        self._cleanup = ExitStack()
        try:
            self._file = sys.stdout if path == "-" else self._cleanup.enter_context(_open_nameless(self._target))
        except OSError as error:
            raise self._failure(error) from None
        self._write_row = csv.writer(self._file).writerow if self._grid else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._cleanup.close()

    def write(self, record: Record) -> None:
        try:
            if self._grid and self._write_row:
                self._write_row(self._grid.cells(record))
            else:
                line = _json(record._asdict())
                self._file.write((line if line.isascii() else _UNSAFE.sub(_escape, line)) + "\n")
        except OSError as error:
            raise self._failure(error) from None

    def finish(self) -> None:
        try:
            self._file.flush()
            if self._path == "-":
                return
            with _open_beside(self._target) as whole:
                self._cleanup.callback(Path(whole.name).unlink, missing_ok=True)
                # Before any data is in it, since the old file may be private. Some file systems have no modes.
                with suppress(OSError):
                    shutil.copymode(self._target, whole.name)
                self._copy_to(whole)
                whole.flush()
                os.fsync(whole.fileno())
            files.replace(whole.name, self._target)
        except OSError as error:
            raise self._failure(error) from None

    def _copy_to(self, whole: TextIO) -> None:
        """The header is known only now, as columns may show late."""
        self._file.seek(0)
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
        name = "The output" if self._path == "-" else f"The output {self._path}"
        kept = " The old file is unchanged." if self.replaces else ""
        return RLMError(f"{name} could not be written: {reason}.{kept} {remedy}, then run it again.")


class _Grid:
    """Lays records out in columns. What fits none of them gets a new one at the right."""

    def __init__(self, columns: list[str] | None, schema: Mapping[str, Any] | None) -> None:
        fields = list(dict.fromkeys(_fields(schema, schema, set())))
        self._spread = {_TABLE: columns is not None, _SCHEMA: bool(fields)}
        items = [(_OWN, "item")] if columns is None else [(_TABLE, name) for name in dict.fromkeys(columns)]
        results = [(_SCHEMA, name) for name in fields] or [(_OWN, "result")]
        before, after = [(_OWN, name) for name in ("source", "line", "page")], [(_OWN, "quote"), (_OWN, "error")]
        self._columns = [*before, *items, *results, *after]
        self._places = {column: at for at, column in enumerate(self._columns)}
        self._planned = len(self._columns)
        self._remembered: dict[tuple[Any, ...], list[int | None]] = {}

    @property
    def width(self) -> int:
        return len(self._columns)

    @property
    def grown(self) -> bool:
        return self.width > self._planned

    def header(self) -> list[str]:
        names, taken = [""] * self.width, set[str]()
        for at, (kind, name) in sorted(enumerate(self._columns), key=lambda entry: entry[1][0]):
            while kind != _TABLE and folded(name) in taken:
                name = f"rlm_{name}"
            taken.add(folded(name))
            names[at] = inert_cell(name[: _PART // 2])
        return names

    def cells(self, record: Record) -> list[Any]:
        row: list[Any] = [""] * len(self._columns)
        row[1:3] = record.line, record.page
        self._put(row, 0, record.source)
        for kind, name, value in ((_TABLE, "item", record.item), (_SCHEMA, "result", record.result)):
            if self._spread[kind] and isinstance(value, dict):
                self._put_each(row, kind, name, value)
            elif value is not None:
                self._put(row, self._place(_OWN, name), value)
        if record.quote:
            self._put(row, self._planned - 2, record.quote)
        if record.error:
            self._put(row, self._planned - 1, record.error)
        return row

    def _put_each(self, row: list[Any], kind: int, name: str, values: dict[Any, Any]) -> None:
        keys = (kind, *values)
        if (places := self._remembered.get(keys)) is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            places = self._remembered[keys] = self._match(kind, list(map(str, values)))
        rest = {}
        for at, (key, value) in zip(places, values.items(), strict=True):
            if at is None:
                rest[key] = value
            elif value is not None:
                self._put(row, at, value)
        if rest:
            self._put(row, self._place(_OWN, f"{name} (other keys)"), rest)

    def _match(self, kind: int, keys: list[str]) -> list[int | None]:
        """Two keys of one row never share a column, even if they differ only in case."""
        exact = set(keys)
        free = {folded(name): at for (of, name), at in self._places.items() if of == kind and name not in exact}
        places = []
        for key in keys:
            at = self._places[kind, key] if (kind, key) in self._places else free.pop(folded(key), None)
            if at is None and self.width - self._planned < _MOST_LATE_COLUMNS:
                at = self._place(kind, key)
            places.append(at)
        return places

    def _place(self, kind: int, name: str) -> int:
        if (kind, name) not in self._places:
            self._places[kind, name] = len(self._columns)
            self._columns.append((kind, name))
        return self._places[kind, name]

    def _put(self, row: list[Any], at: int, value: Any) -> None:
        text = value if isinstance(value, str) else _json(value)
        if at >= len(row):
            row += [""] * (at + 1 - len(row))
        row[at] = cell = text if text[:1].isalnum() else inert_cell(text)
        # Excel counts an emoji as two characters, and spills a cell that is too long into rows of its own.
        if len(cell) * 2 > _EXCEL_CELL and (units := len(cell.encode("utf-16-le", "replace")) // 2) > _EXCEL_CELL:
            step = _PART if units == len(cell) else _PART // 2
            row[at] = inert_cell(text[:step])
            for number, start in enumerate(range(step, len(text), step), 2):
                place = self._place(_OWN, f"{self._columns[at][1]} (part {number})")
                while place < len(row) and row[place]:
                    # A table's column and a schema's field of the same name are both long.
                    place = self._place(_OWN, f"rlm_{self._columns[place][1]}")
                self._put(row, place, text[start : start + step])


def _fields(node: Any, root: Any, followed: set[str]) -> Iterator[str]:
    """The properties of an object schema, through references and alternatives."""
    if not isinstance(node, Mapping):
        return
    reference = node.get("$ref")
    if isinstance(reference, str) and reference.startswith("#/") and reference not in followed:
        followed.add(reference)
        target = root
        for step in unquote(reference).split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, Mapping) else None
        yield from _fields(target, root, followed)
    for keyword in ("allOf", "anyOf", "oneOf"):
        for branch in node.get(keyword, ()):
            yield from _fields(branch, root, followed)
    yield from node.get("properties", ())


def _json(value: Any) -> str:
    try:
        return _encode(value)
    except ValueError:
        return _encode(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
