"""Finds the calls with which an agent went back for what a digest had left out."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rlm.store.database import Store

_LEAST_READ_BACK = 3


class FollowUp(NamedTuple):
    kind: str
    """Of the output that was digested."""
    doc_id: str
    avoidable: bool
    """Whether the host would have shown that output whole, so that the call is rlm's doing."""


def find(store: Store, session_id: str, entries: list[dict[str, Any]]) -> list[FollowUp]:
    """The follow-ups to a conversation's digests.

    The hooks' entries tell of repeats and ranged reads, and the session's trace of reads by handle.
    """
    digests = {entry["doc_id"]: entry for entry in entries if entry["kind"] == "digest" and "doc_id" in entry}
    calls = [[entry.get("doc_id")] for entry in entries if entry["kind"] == "reread"]
    found = []
    for doc_ids in [*calls, *_named_in_calls(store, session_id)] if digests else ():
        if digest := next((digests[doc_id] for doc_id in doc_ids if doc_id in digests), None):
            found.append(FollowUp(digest["of"], digest["doc_id"], digest["shown"] >= digest["size"]))
    return found


def _named_in_calls(store: Store, session_id: str) -> Iterator[list[Any]]:
    sql = (
        "SELECT json_extract(entry, '$.arguments.doc_id'), json_extract(entry, '$.arguments.doc_ids[0]') FROM trace "
        "WHERE session = ? AND json_extract(entry, '$.success')"
    )
    yield from map(list, store.rows(sql, (session_id,)))


def kinds_read_back(entries: list[dict[str, Any]], follow_ups: list[FollowUp]) -> list[str]:
    """The kinds whose digests cost more than they save: three, and a third of them, needed a follow-up."""
    kinds = []
    for kind in sorted({follow_up.kind for follow_up in follow_ups}):
        read_back = {follow_up.doc_id for follow_up in follow_ups if follow_up.kind == kind and follow_up.avoidable}
        given = {entry["doc_id"] for entry in entries if entry.get("of") == kind and entry["shown"] >= entry["size"]}
        if len(read_back) >= max(_LEAST_READ_BACK, len(given) / 3):
            kinds.append(kind)
    return kinds
