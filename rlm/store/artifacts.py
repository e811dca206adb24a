"""Artifacts: JSON findings kept in a session, each tied to the span that it came from, if any."""

import json
import time
from typing import Any, NamedTuple

from rlm.errors import NotFoundError, UsageError
from rlm.store import packs
from rlm.store.database import Store, new_id, valid_text
from rlm.store.documents import require_open

MOST_CHARS = 2**20

_SELECT = "SELECT id, session, coalesce(span, pack), type, created_at, provenance, {content} FROM artifacts"


class ArtifactRow(NamedTuple):
    id: str
    session: str
    span_id: str | None
    """Of a span or a pack."""
    type: str
    created_at: float
    provenance: dict[str, Any] | None
    content: Any


def _artifact(row: tuple[Any, ...]) -> ArtifactRow:
    return ArtifactRow(*row[:5], *map(json.loads, row[5:]))


def encode(value: object) -> str:
    try:
        text = valid_text(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"An artifact must be JSON: {error}.") from None
    if len(text) > MOST_CHARS:
        raise UsageError(f"An artifact may have at most {MOST_CHARS:,} characters. Load longer text as a document.")
    return text


def add(
    store: Store, session_id: str, type: str, content: object, span_id: str | None, provenance: dict[str, Any] | None
) -> str:
    artifact_id = new_id("a")
    span, pack = (None, span_id) if packs.is_pack(span_id or "") else (span_id, None)
    with store.transaction() as connection:
        require_open(store, session_id)
        connection.execute(
            "INSERT INTO artifacts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (artifact_id, session_id, span, valid_text(type), encode(content), encode(provenance), time.time(), pack),
        )
    return artifact_id


def get(store: Store, artifact_id: str) -> ArtifactRow:
    row = store.row(f"{_SELECT.format(content='content')} WHERE id = ?", (valid_text(artifact_id),))
    if row is None:
        raise NotFoundError(f'Artifact not found: "{artifact_id}". rlm.artifact.list gives the ids.')
    return _artifact(row)


def listing(store: Store, session_id: str, *, span_id: str | None = None, type: str | None = None) -> list[ArtifactRow]:
    """A session's artifacts, oldest first, without their content."""
    rows = store.rows(
        _SELECT.format(content="'null'")
        + " WHERE session = ?1 AND (?2 IS NULL OR ?2 IN (span, pack)) AND (?3 IS NULL OR type = ?3) ORDER BY seq",
        (session_id, span_id and valid_text(span_id), type and valid_text(type)),
    )
    return [_artifact(row) for row in rows]
