"""Packs: small spans, of one document or many, that are handed out and answered under one id."""

import hashlib
import json
from collections.abc import Sequence

from rlm.store import spans
from rlm.store.database import Store, valid_text

_PREFIX = "k"


def is_pack(object_id: str) -> bool:
    return object_id.startswith(_PREFIX)


def add(store: Store, session_id: str, span_ids: Sequence[str]) -> str:
    """Stores a pack of spans, and returns its id. The same spans give the same id."""
    listed = json.dumps(list(span_ids))
    pack_id = _PREFIX + hashlib.sha256(listed.encode()).hexdigest()[:14]
    with store.transaction() as connection:
        connection.execute("INSERT OR IGNORE INTO packs VALUES (?, ?, ?)", (pack_id, session_id, listed))
    return pack_id


def spans_under(store: Store, object_id: str) -> list[spans.Span]:
    """The span with this id, or those of the pack that has it, less any whose document has been deleted."""
    row = store.row("SELECT spans FROM packs WHERE id = ?", (valid_text(object_id),)) if is_pack(object_id) else None
    found = (spans.find(store, span_id) for span_id in (json.loads(row[0]) if row else [object_id]))
    return [span for span in found if span]
