"""The map's cache: what a model has answered to an instruction on a text."""

import json
import time
from collections.abc import Iterable
from typing import Any

from rlm.store.database import Store

TABLES = ("answers", "old_answers")

_GIVEN = " UNION ALL ".join(f"SELECT run, answer, kept_at FROM {table} WHERE key = ?1" for table in TABLES)
# Its own, then the one that stood when it began, then the first that came later.
_FOR_A_RUN = f"""
    SELECT answer FROM ({_GIVEN}) given JOIN runs asker ON asker.id = ?2
    ORDER BY given.run != asker.id, kept_at > asker.created_at, abs(kept_at - asker.created_at)
"""


def recall(store: Store, key: bytes, run_id: str | None = None, *, only_own: bool = False) -> Any:
    """The cached answer for a key, or None. A run gets the same one each time, whatever later runs were told."""
    rows = [(payer, answer) for payer, answer, _ in store.rows(_GIVEN, (key,)) if payer == run_id or not only_own]
    if not rows:
        return None
    chosen = store.row(_FOR_A_RUN, (key, run_id)) if len(rows) > 1 else None
    return json.loads(chosen[0] if chosen else rows[0][1])


def keep(store: Store, run_id: str, answers: Iterable[tuple[bytes, object]]) -> None:
    """An answer that another run paid for is set aside, as that run may be resumed."""
    rows = [(key, run_id, json.dumps(answer), time.time()) for key, answer in answers]
    with store.transaction() as connection:
        connection.executemany(
            "INSERT OR REPLACE INTO old_answers SELECT * FROM answers WHERE key = ? AND run != ?",
            (row[:2] for row in rows),
        )
        connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)
