"""Notices when an agent asks again for an output that it was given as a digest."""

from typing import Any

from rlm.hooks.conversation import Conversation


def is_repeat(conversation: Conversation, key: str, doc_id: str, *, whole: bool) -> bool:
    """Whether this call asks for what its last digest left out. If so, that is noted as a follow-up.

    After an edit it is a new run. So is a command whose output has changed and would be cut by the host anyway.
    """
    event = conversation.event
    digest, since = _last_digest(conversation, key)
    if digest is None or any(entry["kind"] == "edit" for entry in since):
        return False
    if digest["doc_id"] != doc_id:
        answered = any(entry["kind"] == "reread" and entry.get("doc_id") == digest["doc_id"] for entry in since)
        if answered or (event.tool == "shell" and not whole):
            return False
    _note(conversation, digest)
    return True


def note_reread(conversation: Conversation, key: str) -> None:
    """Notes a follow-up to the last digest.

    For a call that passes anyway: a ranged read, or a command that turns rlm off.
    """
    digest, _ = _last_digest(conversation, key)
    if digest:
        _note(conversation, digest)


def _last_digest(conversation: Conversation, key: str) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """The entry of the last digest with this key, and the entries after it.

    With two installs, the other may already have noted this very call.
    """
    event = conversation.event
    entries = [
        entry for entry in conversation.state.entries() if not event.call_id or entry.get("call_id") != event.call_id
    ]
    for at in reversed(range(len(entries))):
        if {"kind": "digest", "key": key, "agent": event.agent}.items() <= entries[at].items():
            return entries[at], entries[at + 1 :]
    return None, []


def _note(conversation: Conversation, digest: dict[str, Any]) -> None:
    event = conversation.event
    if conversation.is_first_report():
        conversation.state.add("reread", bytes=event.shown, doc_id=digest["doc_id"], call_id=event.call_id)
