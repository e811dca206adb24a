"""Deletes rows in one transaction or, where the disk has no room for the log of that, a few at a time."""

import sqlite3
from collections.abc import Callable, Sequence

from rlm.errors import DiskFull
from rlm.store.database import Store

First = Callable[[sqlite3.Connection], None]
"""Runs at the start of each transaction. It may raise to refuse."""


def delete_rows(store: Store, table: str, condition: str, values: Sequence[object], first: First) -> int:
    """Deletes the rows that meet a condition, in steps.

    Each row goes together with those that depend on it. Returns how many went.
    """
    key = ", ".join(_key(store, table))
    sql = f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {condition} LIMIT ?)"
    deleted = 0

    def step(most: int) -> bool:
        nonlocal deleted
        with store.transaction() as connection:
            first(connection)
            count = connection.execute(sql, (*values, most)).rowcount
        deleted += count
        return count == most

    store.in_steps(step)
    return deleted


def delete_tree(store: Store, table: str, condition: str, values: Sequence[object], first: First) -> None:
    """Deletes rows on which very many others depend. On a full disk those go beforehand, the latest table's first."""
    try:
        with store.transaction() as connection:
            first(connection)
            connection.execute(f"DELETE FROM {table} WHERE {condition}", values)
    except DiskFull:
        dependents = store.rows(
            'SELECT t.name, k."from" FROM sqlite_master t, pragma_foreign_key_list(t.name) k '
            "WHERE t.type = 'table' AND k.\"table\" = ? AND k.on_delete = 'CASCADE' ORDER BY t.rowid DESC",
            (table,),
        )
        for dependent, column in dependents:
            among = f"{column} IN (SELECT {_key(store, table)[0]} FROM {table} WHERE {condition})"
            delete_tree(store, dependent, among, values, first)
        delete_rows(store, table, condition, values, first)


def _key(store: Store, table: str) -> list[str]:
    columns = store.rows("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (table,))
    return [name for (name,) in columns] or ["rowid"]
