"""Counts a session's tool calls against its budget, and keeps their trace."""

import json
import time
from collections.abc import Iterator
from typing import Any

from rlm.errors import DiskFull
from rlm.store.database import Store, valid_text

_PAGE = 1000


def charge(store: Store, session_id: str, most: int | None) -> bool:
    """Takes one call from the budget, if there is one. A single statement, so no two processes take the last.

    On a full disk the call goes uncounted, so that reading still works.
    """
    sql = (
        "UPDATE sessions SET tool_calls = tool_calls + 1, used_at = ?1 "
        "WHERE id = ?2 AND (?3 IS NULL OR tool_calls < ?3)"
    )
    try:
        with store.transaction() as connection:
            return bool(connection.execute(sql, (time.time(), session_id, most)).rowcount)
    except DiskFull:
        return True


def record(store: Store, session_id: str, entry: dict[str, Any]) -> None:
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO trace (session, entry) SELECT id, ? FROM sessions WHERE id = ?",
            (valid_text(json.dumps(entry, ensure_ascii=False)), session_id),
        )


def trace(store: Store, session_id: str) -> Iterator[str]:
    """Yields a session's trace, oldest first, each entry as a line of JSON."""
    sql, last = "SELECT id, entry FROM trace WHERE session = ? AND id > ? ORDER BY id LIMIT ?", 0
    while rows := store.rows(sql, (session_id, last, _PAGE)):
        last = rows[-1][0]
        yield from (entry for _, entry in rows)


def record_read(store: Store, session_id: str, command: str, size: int, doc_id: str | None = None) -> None:
    """Adds to the trace a read by the command line, which an agent without rlm's tools uses."""
    moment = time.strftime("%Y-%m-%dT%H:%M:%S.000000", time.gmtime())
    entry = {"timestamp": moment, "operation": command, "success": True, "reply_bytes": size}
    record(store, session_id, entry | {"arguments": {"doc_id": doc_id}} if doc_id else entry)


def bytes_read(store: Store, session_id: str) -> int:
    sql = "SELECT total(json_extract(entry, '$.reply_bytes')) FROM trace WHERE session = ?"
    return int(store.row(sql, (session_id,))[0])
