"""Gathers rows into groups on disk, so that neither many groups nor one large group need fit in memory."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any, Self

from rlm.errors import StoreError
from rlm.ingest.tables.columns import folded
from rlm.operators.items import HELD_CHARS, Item
from rlm.runs.excerpts import as_text
from rlm.sql import cache
from rlm.store.database import Store
from rlm.store.text import StoredText

_LINES_PER_BLOCK = 500
_KEY_CHARS = 200
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE rows (key TEXT, text TEXT, cells TEXT, document INT, start INT, end INT, line INT, sheet TEXT);
"""
_GROUPS = "SELECT key, count(*), sum(length(text) + 1), min(rowid) FROM rows INDEXED BY by_key GROUP BY key ORDER BY 4"
_TEXTS = "SELECT text FROM rows WHERE key = ? AND text <> '' ORDER BY rowid"
_ROW = (
    "SELECT cells, document, start, end, line, sheet FROM rows WHERE key = ? AND instr(text, ?) ORDER BY rowid LIMIT 1"
)


@dataclass(slots=True)
class Group(Item):
    """The rows that share a key, one to a line. Its value is the key."""

    groups: "Groups" = field(kw_only=True)
    key: str = field(kw_only=True)

    def stream(self) -> Iterable[str]:
        return self.groups.lines(self.key) if self.text is None else [self.text]

    def fingerprint(self) -> bytes:
        digest = hashlib.sha256()
        for block in self.stream():
            digest.update(block.encode("utf-8", "replace"))
        return digest.digest()

    def header_for_part(self, opening: str) -> str:
        return self.header

    def row_with(self, quote: str) -> Item | None:
        """The first of its rows whose line holds the quote."""
        return self.groups.row_with(self.key, quote)


class Groups:
    """The groups of some rows, in the order in which each first shows. Close it to free the disk."""

    def __init__(self, store: Store, rows: Iterable[Item], by: Sequence[str], shown: Sequence[str]) -> None:
        self._by = by
        self._shown = shown
        self._stored: dict[int, StoredText] = {}
        with ExitStack() as stack:
            folder = stack.enter_context(cache.scratch(store))
            path = os.path.join(folder, "groups.db")
            self._db = stack.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
            try:
                self._db.executescript(_SCHEMA)
                self._db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(self._spooled, rows))
                self._db.execute("CREATE INDEX by_key ON rows (key)")
            except sqlite3.OperationalError as error:
                raise StoreError(f"The rows could not be grouped in {folder}: {error}. Free some space.") from None
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Group]:
        for key, count, chars, first in self._db.execute(_GROUPS):
            document, line = self._db.execute("SELECT document, line FROM rows WHERE rowid = ?", (first,)).fetchone()
            value = dict(zip(self._by, json.loads(key), strict=True))
            named = ", ".join(f"{name} = {_one_line(cell)[:_KEY_CHARS] or '(empty)'}" for name, cell in value.items())
            yield Group(
                "".join(self.lines(key)) if chars <= HELD_CHARS else None,
                value,
                self._stored[document],
                line=line,
                verbatim=False,
                header=f"Group: {named}. Rows: {count:,}\n\n",
                extra={"rows": count},
                groups=self,
                key=key,
            )

    def lines(self, key: str) -> Iterator[str]:
        found = self._db.execute(_TEXTS, (key,))
        while block := found.fetchmany(_LINES_PER_BLOCK):
            yield "".join(f"{text}\n" for (text,) in block)

    def row_with(self, key: str, quote: str) -> Item | None:
        if not (found := self._db.execute(_ROW, (key, quote)).fetchone()):
            return None
        cells, document, start, end, line, sheet = found
        extra = {"sheet": sheet} if sheet else {}
        return Item("", json.loads(cells), self._stored[document], start, end, line, verbatim=False, extra=extra)

    def _spooled(self, row: Item) -> tuple[Any, ...]:
        assert row.stored is not None
        self._stored[row.stored.document.seq] = row.stored
        values: dict[str, Any] = row.value
        spelt = [name if name in values else _spelling(name, values) for name in self._by]
        key = [_key(values.get(name)) for name in spelt]
        shown = [name if name in values else _spelling(name, values) for name in self._shown]
        shown = shown or [name for name in values if name not in spelt] or spelt
        cells = {name: values[name] for name in shown if values.get(name) not in (None, "")}
        text = " | ".join(
            _one_line(cell) if len(shown) == 1 else f"{name}: {_one_line(cell)}" for name, cell in cells.items()
        )
        place = (row.stored.document.seq, row.start, row.end, row.line, row.extra.get("sheet"))
        return json.dumps(key), text, json.dumps(cells, default=str), *place


def _spelling(name: str, values: dict[str, Any]) -> str:
    """How this row's table spells a column."""
    return next((own for own in values if folded(own) == folded(name)), name)


def _key(cell: Any) -> Any:
    """A cell as part of a group's key. Spaces around a cell make no other group, and an empty cell is no value."""
    return cell.strip() or None if isinstance(cell, str) else cell


def _one_line(cell: Any) -> str:
    return "" if cell is None else " ".join(as_text(cell).split())
