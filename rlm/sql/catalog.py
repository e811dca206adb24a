"""Finds the tables among documents, and names them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from rlm.ingest.names import slashed
from rlm.ingest.tables import Table, is_table, open_table
from rlm.ingest.tables.workbook import is_workbook, read_sheets
from rlm.store.text import StoredText

EVENTS = "events"

_PACKED = re.compile(r"(?:\.(?:gz|bz2|xz|zst|lz4))+\Z")


@dataclass(frozen=True)
class TableSource:
    text: StoredText
    sheet: int | None = None
    """Its place among the document's sheets."""
    suffix: str = ""
    """What the sheet adds to the table's name."""

    def open(self) -> Table:
        return open_table(self.text, None) if self.sheet is None else read_sheets(self.text)[self.sheet]


def sources_in(text: StoredText) -> list[TableSource]:
    if not is_workbook(text):
        return [TableSource(text)] if text.document.chars and is_table(text) else []
    sheets = [(at, sheet.name) for at, sheet in enumerate(read_sheets(text)) if sheet.columns]
    if len(sheets) == 1 and text.document.details["format"] != "sqlite":
        return [TableSource(text, sheets[0][0])]
    return [TableSource(text, at, f"_{_plain(name)}") for at, name in sheets]


def stem_of(source: str) -> str:
    return _parts(source)[1]


def name_tables(tables: Iterable[TableSource], taken: Iterable[str]) -> dict[str, TableSource]:
    """Tables that clash get their folders' names in front, or their extensions behind if they share a folder."""
    choices = {table: _names(table) for table in tables}
    while True:
        uses = Counter([*taken, *(names[0] for names in choices.values())])
        clashing = [table for table, names in choices.items() if uses[names[0]] > 1 and len(names) > 1]
        if not clashing:
            break
        neighbours = Counter((_parts(table.text.document.source)[0], choices[table][0]) for table in clashing)
        for table in clashing:
            folders, _, extension = _parts(table.text.document.source)
            names = choices[table]
            if neighbours[folders, names[0]] > 1 and extension and not names[0].endswith(f"_{extension}"):
                choices[table] = [f"{name}_{extension}" for name in names]
            else:
                choices[table] = names[-1:] if neighbours[folders, names[0]] > 1 else names[1:]
    named: dict[str, TableSource] = {}
    for table, names in choices.items():
        name, number = names[0], 1
        while name in named or name in taken:
            number += 1
            name = f"{names[0]}_{number}"
        named[name] = table
    return named


def _names(table: TableSource) -> list[str]:
    folders, stem, _ = _parts(table.text.document.source)
    return ["_".join([*folders[at:], stem]) + table.suffix for at in range(len(folders), -1, -1)]


def _parts(source: str) -> tuple[tuple[str, ...], str, str]:
    """The folders, the stem and the extension, each fit for a name."""
    path = urlsplit(source).path if "://" in source and "!/" not in source else slashed(source)
    *folders, name = path.replace("!/", "/").split("/")
    name = _PACKED.sub("", name.lower())
    stem, dot, extension = name.rpartition(".")
    if not (dot and stem):
        stem, extension = name, ""
    return tuple(_plain(folder) for folder in folders if folder), _plain(stem) or "data", _plain(extension)


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name.lower())
