"""A cascade's distinct texts, and what is known of each. They are kept on disk, so that memory stays flat."""

import hashlib
import random
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rlm.operators.items import Item
from rlm.operators.packing import ITEM_OVERHEAD, size
from rlm.store.database import valid_text

_PAGE = 200
_EMBEDDED_CHARS = 4000
"""More than the encoder's window holds."""
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE texts (
    id INTEGER PRIMARY KEY, key BLOB UNIQUE, bytes INT, cached INT, rows INT DEFAULT 1,
    assigned INT DEFAULT 0, label INT, error TEXT, guess INT, doubt REAL
);
CREATE TABLE bodies (id INTEGER PRIMARY KEY, header TEXT, text TEXT);
"""
_PENDING = """
SELECT id, header, text FROM texts JOIN bodies USING (id)
WHERE id > ? AND assigned AND label IS NULL AND error IS NULL ORDER BY id LIMIT ?
"""


class Text(NamedTuple):
    key: bytes
    bytes: int
    """What it adds to a request."""
    cached: bool
    """Whether the model's answer was there before the cascade began."""
    rows: int
    """How many items have this text."""
    assigned: bool
    """Whether it is the model's to label. Otherwise it is the proxy's."""
    label: int | None
    """The model's, by its number."""
    error: str | None
    guess: int | None
    """The proxy's label."""


_COLUMNS = ", ".join(Text._fields)


class Texts:
    """A cascade's distinct texts. They are numbered from 0, in the order in which each first shows."""

    def __init__(self, path: str) -> None:
        self._db = sqlite3.connect(path)
        self._db.executescript(_SCHEMA)
        self._unheld: dict[int, Item] = {}
        self._digest = hashlib.sha256()
        self.count = self.rows = 0
        self.close = self._db.close

    @property
    def fingerprint(self) -> str:
        return self._digest.hexdigest()

    def add(self, key: bytes, item: Item, *, cached: bool) -> None:
        self.rows += 1
        self._digest.update(key)
        if self._db.execute("UPDATE texts SET rows = rows + 1 WHERE key = ?", (key,)).rowcount:
            return
        text = item.text
        if text is None:
            self._unheld[self.count] = item
            text = next(iter(item.stream()))[:_EMBEDDED_CHARS]
        length = ITEM_OVERHEAD + (item.end - item.start if item.text is None else size(item.header + text))
        self._db.execute(
            "INSERT INTO texts (id, key, bytes, cached) VALUES (?, ?, ?, ?)", (self.count, key, length, cached)
        )
        self._db.execute("INSERT INTO bodies VALUES (?, ?, ?)", (self.count, item.header, valid_text(text)))
        self.count += 1

    def __iter__(self) -> Iterator[Text]:
        return map(Text._make, self._db.execute(f"SELECT {_COLUMNS} FROM texts"))

    def __getitem__(self, id: int) -> Text:
        return Text._make(self._db.execute(f"SELECT {_COLUMNS} FROM texts WHERE id = ?", (id,)).fetchone())

    def find(self, key: bytes) -> Text:
        return Text._make(self._db.execute(f"SELECT {_COLUMNS} FROM texts WHERE key = ?", (key,)).fetchone())

    def openings(self, ids: Iterable[int]) -> list[str]:
        """What the encoder reads of each."""
        query = f"SELECT substr(header || text, 1, {_EMBEDDED_CHARS}) FROM bodies WHERE id = ?"
        return [self._db.execute(query, (id,)).fetchone()[0] for id in ids]

    @property
    def unassigned_rows(self) -> int:
        return self._total("rows", "NOT assigned")

    @property
    def failed_rows(self) -> int:
        return self._total("rows", "error IS NOT NULL")

    @property
    def uncached(self) -> int:
        return self._total("1", "NOT cached")

    @property
    def pending(self) -> int:
        return self._total("1", "assigned AND label IS NULL AND error IS NULL")

    def draw_rows(self, count: int, rng: random.Random) -> list[int]:
        """A simple random sample of the unassigned rows. It gives each one's text, so a text may come many times."""
        total = self.unassigned_rows
        places = sorted(rng.sample(range(total), min(count, total)), reverse=True)
        drawn, passed = list[int](), 0
        for id, rows in self._db.execute("SELECT id, rows FROM texts WHERE NOT assigned ORDER BY id"):
            passed += rows
            while places and places[-1] < passed:
                places.pop()
                drawn.append(id)
        return drawn

    def assign(self, ids: Iterable[int]) -> None:
        self._db.executemany("UPDATE texts SET assigned = 1 WHERE id = ?", zip(ids))

    def assign_from(self, doubt: float) -> None:
        """Assigns to the model all that the proxy is not sure enough of, and all that the model has answered before."""
        self._db.execute("UPDATE texts SET assigned = 1 WHERE cached OR doubt IS NULL OR doubt >= ?", (doubt,))

    def pending_items(self) -> Iterator[Item]:
        """Yields the texts that are assigned and have no outcome. An item's value is its text's number."""
        last = -1
        while page := self._db.execute(_PENDING, (last, _PAGE)).fetchall():
            for last, header, text in page:
                yield (
                    replace(self._unheld[last], value=last) if last in self._unheld else Item(text, last, header=header)
                )

    def put_outcome(self, id: int, label: int | None, error: str | None) -> None:
        self._db.execute("UPDATE texts SET label = ?, error = ? WHERE id = ?", (label, error, id))

    def put_guesses(self, ids: Sequence[int], labels: Sequence[int], doubts: Sequence[float]) -> None:
        self._db.executemany(
            "UPDATE texts SET guess = ?, doubt = ? WHERE id = ?", zip(labels, doubts, ids, strict=True)
        )

    def _total(self, value: str, condition: str) -> int:
        return int(self._db.execute(f"SELECT total({value}) FROM texts WHERE {condition}").fetchone()[0])
