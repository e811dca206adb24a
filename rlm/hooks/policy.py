"""Decides what to do about each event. The common case, a small output, ends here without opening the store."""

import os

from rlm.config.snapshot import hook_settings
from rlm.hosts.events import Decision, Event
from rlm.store.hook_state import HookState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OVERWRITE = (
    "rlm: you have seen only a digest of {path}, so this write would discard text that you have not read. "
    "Edit it instead, or first use {read}. If replacing all of it is intended, repeat the write."
)


def decide(event: Event, home: str) -> Decision:
    settings = hook_settings(home)
    if event.nested:
        event.session = _conversation_of(HookState(settings["store"], event.session)) or event.session
    state = HookState(settings["store"], event.session)
    if event.moment == "output":
        return _after_output(event, settings, state)
    if event.moment == "before" and event.tool != "rlm":
        unread = event.tool == "write" and state.unmark("digested", event.path) and os.path.exists(event.path)
        return Decision(refusal=_OVERWRITE.format(path=event.path, read=event.dialect.ranged_read) if unread else None)

    from rlm.hooks.conversation import Conversation

    conversation = Conversation(event, settings, state)
    if event.moment == "failure":
        from rlm.hooks.outputs import after_failure

        return after_failure(conversation)
    if event.moment in ("before", "child"):
        from rlm.hooks import routing

        return (routing.route_call if event.moment == "before" else routing.brief_child)(conversation)
    from rlm.hooks import memory

    return {"start": memory.start, "prompt": memory.note_request, "compact": memory.save}[event.moment](conversation)


def _conversation_of(parent: HookState) -> str:
    """The conversation that the parent descends from. Empty if the parent is no child itself."""
    return next(entry["of"] for entry in parent.entries() if "of" in entry) if parent.is_marked("descends") else ""


def _after_output(event: Event, settings: "dict[str, Any]", state: HookState) -> Decision:
    if event.tool in ("write", "edit"):
        state.add("edit", path=event.path)
    if event.tool in ("write", "edit", "rlm", ""):
        return Decision()
    if event.tool == "shell" and not event.status:
        state.note_pass(event.subject)
    reread = event.ranged and state.is_marked("digested", event.path)
    rerun = not event.ranged and state.unmark("stored", event.tool_name, event.subject, event.folder)
    least = 1024 * min(settings["repetitive_kb"], settings["other_kb"])
    large = event.saved or len(event.text[: int(least) + 1].encode("utf-8", "replace")) >= least
    if not (rerun or reread or large or event.status):
        return Decision()

    from rlm.hooks.conversation import Conversation
    from rlm.hooks.outputs import after_output

    return after_output(Conversation(event, settings, state), rerun=rerun)
