"""What the hooks have kept out of an agent's window, net of all that rlm put into it."""

from collections import Counter
from collections.abc import Iterable

from rlm.store import documents, follow_ups, sizes, tool_calls
from rlm.store.database import Store
from rlm.store.hook_state import HookState
from rlm.store.sessions import SessionRow
from rlm.world.results import Result, estimate_tokens

FOLLOW_UP_BYTES = 20_000
"""The charge for a call that only a digest made necessary: the model reads the whole conversation again to make it."""


class Status(Result):
    """What the hooks have saved, and what the store takes. Sizes are in bytes."""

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
    follow_ups: dict[str, int]
    """For each kind of output, the calls that went back to one for more than its digest."""
    follow_up_bytes: int
    """The charge for those whose output the host would have shown whole."""
    stopped_kinds: list[str]
    """The kinds that a conversation read back so often that they now pass."""
    tool_list_bytes: int
    """The tools' descriptions, once for each conversation."""
    net_saved_bytes: int
    net_saved_tokens_est: int
    disk_bytes: int
    """What these sessions take: their text, indexes and records."""
    store_bytes: int
    """What the whole store takes."""


def status(store: Store, rows: Iterable[SessionRow], *, alone: bool, tool_list_bytes: int) -> Status:
    ids, entries, read_back, held = [], [], 0, 0
    asked: list[follow_ups.FollowUp] = []
    stopped: set[str] = set()
    tools = 0
    for row in rows:
        own = HookState(store.folder, row.alias).entries() if row.alias else []
        if own or alone:
            ids.append(row.id)
            entries += own
            held += documents.totals(store, row.id)[0]
        if own:
            read_back += tool_calls.bytes_read(store, row.id)
            tools += tool_list_bytes
            found = follow_ups.find(store, row.id, own)
            asked += found
            stopped.update(follow_ups.kinds_read_back(own, found))
    digests = [entry for entry in entries if entry["kind"] == "digest"]
    shown, digested, size = (sum(entry[name] for entry in digests) for name in ("shown", "bytes", "size"))
    routing = sum(entry["bytes"] for entry in entries if entry["kind"] == "told")
    read_back += sum(entry["bytes"] for entry in entries if entry["kind"] == "reread")
    charge = FOLLOW_UP_BYTES * sum(follow_up.avoidable for follow_up in asked)
    net = shown - digested - routing - read_back - charge - tools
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
        follow_ups=dict(Counter(follow_up.kind for follow_up in asked).most_common()),
        follow_up_bytes=charge,
        stopped_kinds=sorted(stopped),
        tool_list_bytes=tools,
        net_saved_bytes=net,
        net_saved_tokens_est=estimate_tokens(net),
        disk_bytes=sum(sizes.by_session(store, ids).values()),
        store_bytes=sizes.whole(store),
    )
