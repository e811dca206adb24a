"""What the hooks have kept out of an agent's window, net of all that rlm put into it."""

from collections.abc import Iterable

from rlm.store import documents, sizes, tool_calls
from rlm.store.database import Store
from rlm.store.hook_state import HookState
from rlm.store.sessions import SessionRow
from rlm.world.results import Result, estimate_tokens


class Status(Result):
    """Sizes are in bytes."""

    session_id: str | None
    sessions: int
    documents: int
    captures: int
    captured_bytes: int
    would_have_shown_bytes: int
    """What the host would have put in the window, which is less than the output where the host cuts it."""
    digest_bytes: int
    routing_bytes: int
    """Notes for children, after failures and after compaction."""
    read_back_bytes: int
    """Every reply of rlm's tools and of its commands that read, and what the host's tools gave of a digested output."""
    net_saved_bytes: int
    net_saved_tokens_est: int
    disk_bytes: int
    """What these sessions take: their text, indexes and records."""
    store_bytes: int
    """What the whole store takes."""


def status(store: Store, rows: Iterable[SessionRow], *, alone: bool) -> Status:
    ids, entries, read_back, held = [], [], 0, 0
    for row in rows:
        own = HookState(store.folder, row.alias).entries() if row.alias else []
        if own or alone:
            ids.append(row.id)
            entries += own
            held += documents.totals(store, row.id)[0]
            read_back += tool_calls.bytes_read(store, row.id) if own else 0
    digests = [entry for entry in entries if entry["kind"] == "digest"]
    shown, digested, size = (sum(entry[name] for entry in digests) for name in ("shown", "bytes", "size"))
    routing = sum(entry["bytes"] for entry in entries if entry["kind"] == "told")
    read_back += sum(entry["bytes"] for entry in entries if entry["kind"] == "reread")
    net = shown - digested - routing - read_back
    return Status(
        session_id=ids[0] if alone else None,
        sessions=len(ids),
        documents=held,
        captures=len(digests),
        captured_bytes=size,
        would_have_shown_bytes=shown,
        digest_bytes=digested,
        routing_bytes=routing,
        read_back_bytes=read_back,
        net_saved_bytes=net,
        net_saved_tokens_est=estimate_tokens(net),
        disk_bytes=sum(sizes.by_session(store, ids).values()),
        store_bytes=sizes.whole(store),
    )
