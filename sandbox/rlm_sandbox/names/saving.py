"""`save` and the folder `out/`: the files that the user is given."""

import base64
import contextlib
import csv
import io
import json
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

from rlm_sandbox.channel import Host
from rlm_sandbox.policy import MAX_SAVED_BYTES
from rlm_sandbox.values import Portable, to_json

_MOST_ERRORS = 5


class Folder(Protocol):
    """Where a sandbox holds `out/`. Names have `/` between their parts."""

    def make(self) -> None: ...

    def changed(self) -> list[str]:
        """The files that code has written since this was last asked."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None: ...


class Saver:
    """The host has a copy of each file in the folder, as of the end of the last cell."""

    def __init__(self, host: Host, folder: Folder, functions: Collection[str]) -> None:
        self._host, self._folder = host, folder
        self.names: dict[str, Any] = {"save": self.save} if "save" in functions else {}
        """What it adds to the REPL. Where the host takes no files, there is no folder either."""
        self._to_restore = "saved_names" in functions

    def save(self, name: str, data: Any) -> str:
        """Gives the user a file of text, bytes or rows, or a chart."""
        if not isinstance(name, str | os.PathLike):
            raise TypeError(f"save(name, data) takes the file's name first, not a {type(name).__name__}.")
        content = _content(os.path.splitext(name)[1].lower(), data)
        name = self._send(os.fspath(name), content)
        # It is there for later code to read. The host has it, whether or not this works.
        with contextlib.suppress(OSError):
            self._folder.write(name, content)
        return name

    def prepare(self) -> None:
        """Called before each cell. A new sandbox gets the files that have been saved so far."""
        if self.names:
            with contextlib.suppress(OSError):
                self._folder.make()
        if self._to_restore:
            self._to_restore = False
            for name in self._host.call("saved_names"):
                self._folder.write(name, base64.b64decode(self._host.call("saved_data", name=name)))

    def collect(self, error: str | None) -> str | None:
        """Called after each cell, with its error. Sends what has changed, and adds to the error what was refused."""
        errors = [error] if error else []
        for name in self._folder.changed() if self.names else ():
            try:
                self._send(f"out/{name}", self._folder.read(name))
            except (OSError, RuntimeError, ValueError) as refusal:
                errors.append(f"{type(refusal).__name__}: {refusal}")
        return "\n".join(errors[:_MOST_ERRORS]) or None

    def _send(self, name: str, content: bytes) -> str:
        """The host checks the name, and gives it back as it stands within the folder."""
        _check_size(name, len(content))
        return str(self._host.call("save", name=name, data=base64.b64encode(content).decode()))


class DiskFolder:
    def __init__(self, path: str) -> None:
        self._path = path
        self._known: dict[str, tuple[int, ...]] = {}

    def make(self) -> None:
        if os.path.islink(self._path):
            os.unlink(self._path)
        os.makedirs(self._path, exist_ok=True)

    def changed(self) -> list[str]:
        if os.path.islink(self._path):
            return [""]
        known, self._known = self._known, {}
        for folder, folders, files in os.walk(self._path):
            for path in (os.path.join(folder, name) for name in (*files, *folders)):
                with contextlib.suppress(OSError):
                    if not stat.S_ISDIR((status := os.lstat(path)).st_mode):
                        self._known[os.path.relpath(path, self._path).replace(os.sep, "/")] = _version(status)
        return sorted(name for name, version in self._known.items() if known.get(name) != version)

    def read(self, name: str) -> bytes:
        path = os.path.normpath(os.path.join(self._path, name))
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            raise ValueError(f"out/{name} was not kept, as it is a link or a device. Write a plain file.")
        _check_size(f"out/{name}", status.st_size)
        with open(path, "rb") as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        path = os.path.join(self._path, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)  # It may be a link.
        try:
            with open(path, "wb") as file:
                file.write(content)
        finally:
            self._known[name] = _version(os.lstat(path))


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _check_size(name: str, size: int) -> None:
    if size > MAX_SAVED_BYTES:
        raise ValueError(f"{name} was not kept: it has {size:,} bytes, and the limit is {MAX_SAVED_BYTES >> 20} MB.")


def _content(suffix: str, data: Any) -> bytes:
    if hasattr(data, "savefig"):
        data.savefig(picture := io.BytesIO(), format=suffix[1:] or None, bbox_inches="tight")
        return picture.getvalue()
    if isinstance(data, io.BytesIO | io.StringIO):
        data = data.getvalue()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if hasattr(data, "reset_index"):  # pandas
        data = to_json(data.reset_index() if data.ndim == 1 or data.index.dtype.kind not in "iu" else data)
    text = to_json(data, as_text=True) if isinstance(data, str | Portable) else _written_as(suffix, data)
    return text.encode(errors="replace")


def _written_as(suffix: str, data: Any) -> str:
    if suffix == ".json":
        return json.dumps(to_json(data), ensure_ascii=False, indent=2) + "\n"
    if not isinstance(data, Iterable):
        raise TypeError(f"save() takes text, bytes, rows or a chart, not a {type(data).__name__}.")
    rows = to_json(data.items() if isinstance(data, Mapping) else data)
    if suffix in (".jsonl", ".ndjson"):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    if suffix in (".txt", ".md", ".log") and all(isinstance(row, str) for row in rows):
        return "".join(f"{row}\n" for row in rows)
    if suffix not in (".csv", ".tsv"):
        raise ValueError("Rows can be saved as .csv, .tsv, .json or .jsonl. For another kind, give text or bytes.")
    if isinstance(data, Mapping):
        rows = _keyed(rows)
    elif all(isinstance(row, dict) for row in rows):
        columns = list(dict.fromkeys(name for row in rows for name in row)) or getattr(data, "columns", [])
        rows = [columns, *([row.get(name) for name in columns] for row in rows)] if columns else []
    writer = csv.writer(table := io.StringIO(), delimiter="," if suffix == ".csv" else "\t")
    writer.writerows(map(_cell, row if isinstance(row, list) else [row]) for row in rows)
    return table.getvalue()


def _keyed(pairs: list[list[Any]]) -> list[list[Any]]:
    """A dict of equally long lists is a table by columns. Any other dict has a row for each key."""
    columns = [value for _, value in pairs]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [[name for name, _ in pairs], *map(list, zip(*columns, strict=True))]
    return [["key", "value"], *pairs]


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
