"""Prepares a run's saved files: a chart as an image, a table as its first rows, and other text as text."""

import base64
import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlm.digest.masking import MASK, mask, mask_field
from rlm.ingest.tables.formulas import delimiter_of
from rlm.report.text import line, shown
from rlm.store import saved
from rlm.store.database import Store
from rlm.world.saving import TABLES

_FILE_BYTES = 4 * 2**20
_PAGE_BYTES = 12 * 2**20
_HEAD_BYTES = 2**18
_ROWS = 100
_COLUMNS = 30
_CELL_CHARS = 200
_TEXT_CHARS = 20_000
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}
# What runs nothing when it is opened from the reader's disk.
_DOWNLOADS = (*TABLES, ".json", ".jsonl", ".txt", ".md", ".log", ".png", ".jpg", ".jpeg", ".gif", ".webp")
_NUMBER = re.compile(r"[-+]?[\d.,]+%?|")


@dataclass(frozen=True, slots=True)
class File:
    name: str
    bytes: int
    image: str | None = None
    """A data: address. As an image, an SVG can neither run a script nor fetch anything."""
    download: str | None = None
    rows: list[list[str]] = field(default_factory=list)
    """The heading first."""
    more_rows: bool = False
    text: str | None = None

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers."""
        columns = itertools.zip_longest(*self.rows, fillvalue="")
        return [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]


def saved_files(store: Store, session_id: str, run_id: str) -> Iterator[File]:
    """Yields the run's saved files, charts first. Only what fits in the page's allowance is embedded."""
    room = _PAGE_BYTES
    paths = saved.listing(saved.folder(store, session_id, run_id))
    for name in sorted(paths, key=lambda name: paths[name].suffix.lower() not in _IMAGES):
        size = paths[name].stat().st_size
        whole = size <= min(room, _FILE_BYTES)
        room -= size if whole else 0
        yield _prepared(File(name, size), paths[name], whole)


def _prepared(file: File, path: Path, whole: bool) -> File:
    suffix = path.suffix.lower()
    with open(path, "rb") as source:
        data = source.read(None if whole else _HEAD_BYTES)
    is_text = b"\0" not in data[:1000] and (suffix not in _IMAGES or suffix == ".svg")
    text = data.decode("utf-8-sig", "replace") if is_text else ""
    safe = mask(text)
    if suffix in TABLES and is_text:
        file = _with_rows(file, text[:_HEAD_BYTES])
    elif suffix in _IMAGES and whole:
        file = replace(file, image=_address(f"image/{_IMAGES[suffix]}", _standalone(safe) if is_text else data))
    elif is_text and suffix not in _IMAGES:
        file = replace(file, text=shown(text, _TEXT_CHARS))
    # A download would give away what the page masks.
    if whole and suffix in _DOWNLOADS and safe == text and not any(MASK in "".join(row) for row in file.rows):
        file = replace(file, download=_address("application/octet-stream", data))
    return file


def _with_rows(file: File, text: str) -> File:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter_of(text))
        rows += itertools.islice(filter(None, reader), _ROWS + 2)
    if not rows:
        return file
    more = len(rows) > _ROWS + 1 or file.bytes > _HEAD_BYTES or any(len(row) > _COLUMNS for row in rows)
    names = [*rows[0], *[""] * _COLUMNS][:_COLUMNS]
    body = [[mask_field(name, cell) for name, cell in zip(names, row, strict=False)] for row in rows[1 : _ROWS + 1]]
    cut = [[line(cell, _CELL_CHARS) for cell in row] for row in (rows[0][:_COLUMNS], *body)]
    return replace(file, rows=cut, more_rows=more)


def _standalone(svg: str) -> bytes:
    """The SVG as an image file. An SVG that was written as if for a page lacks the namespace that an image needs."""
    if "http://www.w3.org/2000/svg" not in svg:
        svg = svg.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
    return svg.lstrip().encode()


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
