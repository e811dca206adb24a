"""Keeps a conversation and all its children on one session."""

from collections.abc import Iterator
from typing import Any

from rlm.hooks.conversation import Conversation, shell_command
from rlm.hosts.events import Decision
from rlm.store import sessions
from rlm.store.hook_state import HookState

_READ_ONLY = ("session_info", "docs_list", "docs_peek", "search_query", "span_get", "artifact_list", "artifact_get")
# These add to the session, but read nothing outside it and replace nothing in it.
_HARMLESS = (*_READ_ONLY, "chunk_create", "artifact_store")
_SESSIONLESS = ("session_create", "session_list")
_MOST_IDS = 50
_FEW_LINES = 10


def route_call(conversation: Conversation) -> Decision:
    """Fills in the session of a call to rlm's own server, and permits the call if it stays within that session."""
    event = conversation.event
    if not event.local or event.tool_name in _SESSIONLESS:
        return Decision()
    own, harmless = conversation.session_id, event.tool_name in _HARMLESS
    if named := event.arguments.get("session_id"):
        session = sessions.find(conversation.store, named) if isinstance(named, str) else None
        return Decision(permit=harmless and session is not None and session.id == own)
    holders = {sessions.holder(conversation.store, object_id) for object_id in _ids(event.arguments)}
    if holders - {own, None}:
        # The server finds that session from the id, and the user's own rules decide.
        return Decision()
    defaults = {"line_numbers": True} if event.tool_name == "docs_peek" and not _is_short(event.arguments) else {}
    return Decision(arguments={**defaults, **event.arguments, "session_id": event.session}, permit=harmless)


def _is_short(peek: dict[str, Any]) -> bool:
    """Whether it names so few lines that their numbers are plain without being printed."""
    first, last = peek.get("start_line") or 1, peek.get("end_line")
    return isinstance(first, int) and isinstance(last, int) and 0 <= last - first < _FEW_LINES


def _ids(arguments: dict[str, Any]) -> Iterator[str]:
    span = arguments.get("span")
    values = [arguments.get(name) for name in ("doc_id", "span_id", "artifact_id", "doc_ids", "span_ids")]
    for value in [*values, span.get("doc_id") if isinstance(span, dict) else None]:
        yield from (one for one in (value if isinstance(value, list) else [value])[:_MOST_IDS] if isinstance(one, str))


def brief_child(conversation: Conversation) -> Decision:
    event = conversation.event
    if event.agent and not conversation.state.once_in(2, "child", event.agent):
        return Decision()
    sessions.touch(conversation.store, conversation.session_id)
    if event.nested:
        # Its own children will name it as their parent.
        own = HookState(conversation.settings["store"], event.agent)
        own.add("descent", of=event.session)
        own.mark("descends")
    dialect, tool = event.dialect, f"{event.dialect.prefix}rlm_"
    default = "default to this session" if dialect.fills_session else "take that as session_id"
    shell = f"`{shell_command()} peek DOC_ID -n --lines A-B`"
    without = " or ".join(filter(None, (shell, dialect.ranged_read)))
    return conversation.telling(
        f"The user's rlm hooks are on. This task shares rlm session {event.session} with its parent: the same "
        "documents, artifacts and Python variables. Large tool output is stored there and arrives as a digest with a "
        f"doc_id. Where rlm's tools are available they {default}: {tool}docs_list, {tool}docs_peek, {tool}search_query "
        f"and {tool}span_get read, {tool}exec_run computes, and {tool}artifact_store leaves findings for the parent. "
        f"Without them, {without} gives the full text."
    )
