"""Creates, finds and deletes sessions."""

import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rlm.errors import NotFoundError, did_you_mean
from rlm.store import answers, deleting
from rlm.store.database import Store, new_id, valid_text
from rlm.store.documents import require_open

PROJECT_ALIAS = "project:"
"""With the folder after it, the alias of the session for calls that name none."""

_SELECT = "SELECT id, name, alias, config, created_at, used_at, closed_at, revision, tool_calls FROM sessions"


class SessionRow(NamedTuple):
    id: str
    name: str | None
    alias: str | None
    config: dict[str, Any]
    created_at: float
    used_at: float
    closed_at: float | None
    revision: int
    tool_calls: int


def _session(row: tuple[Any, ...]) -> SessionRow:
    return SessionRow._make((*row[:3], json.loads(row[3]), *row[4:]))


def create(
    store: Store, *, name: str | None = None, alias: str | None = None, config: dict[str, Any] | None = None
) -> SessionRow:
    session_id, now = new_id("s"), time.time()
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO sessions (id, name, alias, config, created_at, used_at) VALUES (?, ?, ?, ?, ?, ?)",
            (session_id, name and valid_text(name), alias and valid_text(alias), json.dumps(config or {}), now, now),
        )
        return get(store, session_id)


def find(store: Store, reference: str) -> SessionRow | None:
    """Finds a session by id, alias or name. Names can repeat: an open session wins, and then the newest."""
    row = store.row(
        f"{_SELECT} WHERE id = ?1 OR alias = ?1 OR name = ?1 "
        "ORDER BY id = ?1 DESC, closed_at IS NULL DESC, created_at DESC LIMIT 1",
        (valid_text(reference),),
    )
    return _session(row) if row else None


def get(store: Store, reference: str) -> SessionRow:
    session = find(store, reference)
    if session is None:
        names = [name for (name,) in store.rows("SELECT DISTINCT name FROM sessions WHERE name IS NOT NULL")]
        raise NotFoundError(
            f'Session not found: "{reference}".{did_you_mean(reference, names)} '
            "rlm sessions (over MCP, rlm.session.list) lists them."
        )
    return session


def ensure(store: Store, reference: str, *, named: bool, config: dict[str, Any] | None = None) -> SessionRow:
    """Finds the session, or creates it with the reference as its name or as its alias."""
    if session := find(store, reference):
        return session
    with store.transaction():
        return find(store, reference) or create(
            store, name=reference if named else None, alias=None if named else reference, config=config
        )


def every(store: Store, limit: int | None = None, offset: int = 0) -> list[SessionRow]:
    page = (-1 if limit is None else limit, offset)
    return [_session(row) for row in store.rows(f"{_SELECT} ORDER BY used_at DESC LIMIT ? OFFSET ?", page)]


def count(store: Store) -> int:
    return int(store.row("SELECT count(*) FROM sessions")[0])


def holder(store: Store, object_id: str) -> str | None:
    """The id of the session that holds a document, a span, a pack or an artifact."""
    row = store.row(
        "SELECT session FROM documents WHERE id = ?1 UNION ALL SELECT session FROM artifacts WHERE id = ?1 "
        "UNION ALL SELECT session FROM packs WHERE id = ?1 "
        "UNION ALL SELECT d.session FROM spans s JOIN documents d ON d.seq = s.document WHERE s.id = ?1",
        (valid_text(object_id),),
    )
    return str(row[0]) if row else None


def close(store: Store, session_id: str) -> tuple[float, int, int]:
    """Closes a session, and returns the time and the numbers of spans and artifacts.

    Its alias is freed, for a new session to take.
    """
    now = time.time()
    with store.transaction() as connection:
        require_open(store, session_id)
        connection.execute("UPDATE sessions SET closed_at = ?, alias = NULL WHERE id = ?", (now, session_id))
    spans, artifacts = store.row(
        "SELECT (SELECT count(*) FROM spans s JOIN documents d ON d.seq = s.document WHERE d.session = ?1), "
        "(SELECT count(*) FROM artifacts WHERE session = ?1)",
        (session_id,),
    )
    return now, spans, artifacts


def touch(store: Store, session_id: str) -> None:
    with store.transaction() as connection:
        connection.execute("UPDATE sessions SET used_at = ? WHERE id = ?", (time.time(), session_id))


def delete(store: Store, session_id: str, check: Callable[[], None]) -> None:
    """Deletes a session and its rows.

    `check` may raise to refuse. The map's answers quote the documents, so they go with the runs that paid.
    """
    if store.row("SELECT 1 FROM runs WHERE session = ?", (session_id,)):
        paid = "run IN (SELECT id FROM runs WHERE session = ?)"
        for table in reversed(answers.TABLES):
            deleting.delete_rows(store, table, paid, [session_id], lambda _: check())
    deleting.delete_tree(store, "sessions", "id = ?", [session_id], lambda _: check())
