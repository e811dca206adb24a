"""The map's cache: what a model has answered to an instruction on a text."""

import json
from collections.abc import Iterable
from typing import Any

from rlm.store.database import Store


def recall(store: Store, key: bytes, run_id: str | None) -> Any:
    """The cached answer for a key, or None. With a run's id, only an answer that this run was given."""
    row = store.row("SELECT answer FROM answers WHERE key = ?1 AND (?2 IS NULL OR run = ?2)", (key, run_id))
    return json.loads(row[0]) if row else None


def keep(store: Store, run_id: str, answers: Iterable[tuple[bytes, object]]) -> None:
    with store.transaction() as connection:
        rows = ((key, run_id, json.dumps(answer)) for key, answer in answers)
        connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)
