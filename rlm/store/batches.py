"""Keeps a run's batches, and which call asked about which item. A batch's calls have its name as their key."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from rlm.store.database import Store, new_id

LAPSED = "lapsed"
"""The `stop` of a call that failed through no fault of its items."""

_CALLS = "run = ?1 AND key = ?2"


class BatchRow(NamedTuple):
    name: str
    tier: str
    state: str
    """`draft` while nothing can have been charged, then `offered`, `accepted` once its id is known, `closed` once its
    replies are in the journal, and `read` once their answers are in the cache."""
    id: str | None
    calls: int
    size: int
    offered_at: float


def draft(store: Store, run_id: str, tier: str) -> str:
    name = new_id("rlm")
    with store.transaction() as connection:
        connection.execute("INSERT INTO batches VALUES (?, ?, ?, 'draft', NULL, 0, 0, 0)", (run_id, name, tier))
    return name


def offer(store: Store, name: str, calls: int, size: int) -> None:
    """Marks a batch as offered.

    That is written through to the disk: were it lost to a power cut, the batch would be paid for again.
    """
    store.rows("PRAGMA synchronous=FULL")
    try:
        update(store, name, state="offered", calls=calls, size=size, offered_at=time.time())
    finally:
        store.rows("PRAGMA synchronous=NORMAL")


def update(store: Store, name: str, **changes: object) -> None:
    columns = ", ".join(f"{column} = ?" for column in changes)
    with store.transaction() as connection:
        connection.execute(f"UPDATE batches SET {columns} WHERE name = ?", (*changes.values(), name))


def unclosed(store: Store, run_id: str) -> list[BatchRow]:
    rows = store.rows(
        f"SELECT {', '.join(BatchRow._fields)} FROM batches WHERE run = ? AND state NOT IN ('closed', 'read') "
        "ORDER BY rowid",
        (run_id,),
    )
    return list(map(BatchRow._make, rows))


def mark_read(store: Store, run_id: str) -> None:
    with store.transaction() as connection:
        connection.execute("UPDATE batches SET state = 'read' WHERE run = ? AND state = 'closed'", (run_id,))


def any_for(store: Store, run_id: str) -> bool:
    return bool(store.row("SELECT 1 FROM batches WHERE run = ? LIMIT 1", (run_id,)))


def uncollected(store: Store) -> list[Any]:
    """The (id, session, question) of each run that has paid for results which only a resume of it can use."""
    return store.rows(
        "SELECT DISTINCT run, session, question FROM batches JOIN runs ON runs.id = run "
        "WHERE state IN ('offered', 'accepted', 'closed')"
    )


def queued(store: Store, run_id: str, name: str) -> dict[int, int]:
    """The id of each call that has no outcome yet, by its place in the batch."""
    return dict(store.rows(f"SELECT occurrence, id FROM calls WHERE {_CALLS} AND state = 'queued'", (run_id, name)))


def add_items(store: Store, run_id: str, call: int, items: Iterable[tuple[bytes, str | None]]) -> None:
    with store.transaction() as connection:
        connection.executemany("INSERT INTO asked VALUES (?, ?, ?, ?)", ((run_id, key, call, id) for key, id in items))


def asked(store: Store, run_id: str, key: bytes) -> list[Any]:
    """Rows of (its id in the pack, state, reply, stop, error) for each call about an item, oldest first."""
    return store.rows(
        "SELECT asked.id, state, reply, stop, error FROM asked JOIN calls ON calls.id = call "
        "WHERE asked.run = ? AND asked.key = ? ORDER BY call",
        (run_id, key),
    )


def unask(store: Store, run_id: str, name: str) -> None:
    """The items of the batch's calls that have no outcome count as never asked."""
    with store.transaction() as connection:
        connection.execute(
            f"DELETE FROM asked WHERE run = ?1 AND call IN (SELECT id FROM calls WHERE {_CALLS} AND state = 'queued')",
            (run_id, name),
        )


def withdraw(store: Store, run_id: str, name: str) -> None:
    """Deletes a batch that the provider never took, with its calls."""
    with store.transaction() as connection:
        unask(store, run_id, name)
        connection.execute(f"DELETE FROM calls WHERE {_CALLS}", (run_id, name))
        connection.execute("DELETE FROM batches WHERE name = ?", (name,))


def forget_items(store: Store, run_id: str) -> None:
    with store.transaction() as connection:
        connection.execute("DELETE FROM asked WHERE run = ?", (run_id,))
