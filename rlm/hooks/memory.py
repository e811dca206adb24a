"""Carries the user's requests, the files edited, the open failures and the handles across compaction."""

import os
import time
from collections.abc import Iterable
from typing import Any

from rlm.digest.masking import mask
from rlm.hooks.conversation import Conversation
from rlm.hosts.events import Decision
from rlm.store import artifacts, documents, sessions
from rlm.store.database import valid_text

_REQUEST_CHARS = 1000
_SAVED_ENTRIES = 200
# With the headings, these stay under 2 KB.
_SECTIONS = (
    ("requests", "The user's requests (the first, then the latest)", 640, 240),
    ("edited", "Files edited", 300, 100),
    ("failures", "Commands that failed and have not passed since", 300, 150),
    ("handles", "Stored output", 340, 85),
)
_SWEEP_SECONDS = 24 * 3600


def note_request(conversation: Conversation) -> Decision:
    text = " ".join(conversation.event.text[: 20 * _REQUEST_CHARS].split())
    # The host sends its own notices, in tags, by the same way as the user's words.
    if text and not text.startswith(("<task-notification", "<system-reminder", "/compact")):
        conversation.state.add("request", text=mask(text)[:_REQUEST_CHARS])
    return Decision()


def save(conversation: Conversation) -> Decision:
    """Keeps the state as an artifact, which holds more than can be put back into the context."""
    state = {name: entries[:_SAVED_ENTRIES] for name, entries in _state(conversation).items()}
    if any(state.values()) and conversation.state.once_in(2, "compact"):
        artifacts.add(conversation.store, conversation.session_id, "compaction_note", state, None, None)
    return Decision()


def start(conversation: Conversation) -> Decision:
    """Handles a conversation's start, and gives a resumed one its saved state.

    A new conversation is told nothing: a digest explains itself, and one that never sees any should pay nothing.
    """
    sessions.touch(conversation.store, conversation.session_id)
    note = _note(_state(conversation), conversation.event.dialect.prefix) if conversation.event.resumed else ""
    decision = conversation.telling(note) if note else Decision()
    decision.exports = {"RLM_SESSION": conversation.event.session}
    _sweep_daily(conversation.store.path("swept"))
    return decision


def _state(conversation: Conversation) -> dict[str, list[str]]:
    """The lists to carry across compaction. Each list has first what matters most."""
    entries = conversation.state.entries()

    def latest(values: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(reversed(list(values))))

    failures: dict[str, Any] = {}
    for entry in entries:
        if entry["kind"] in ("failure", "mended"):
            failures.pop(entry["key"], None)
            failures |= {entry["key"]: entry} if entry["kind"] == "failure" else {}
    requests = [entry["text"] for entry in entries if entry["kind"] == "request"]
    project = os.path.join(conversation.event.project, "")
    held = documents.current(conversation.store, conversation.session_id)
    return {
        "requests": list(dict.fromkeys([*requests[:1], *latest(requests)])),
        "edited": latest(mask(entry["path"].removeprefix(project)) for entry in entries if entry["kind"] == "edit"),
        "failures": latest(f"{entry['command'][:80]} -> {entry['error']}" for entry in failures.values()),
        "handles": latest(f"{document.id} {mask(document.source.removeprefix(project))}" for document in held),
    }


def _note(state: dict[str, list[str]], prefix: str) -> str:
    lines = []
    for name, heading, room, each in _SECTIONS:
        shown = []
        for entry in state[name]:
            data = " ".join(valid_text(entry).split()).encode()
            cut = data if len(data) <= each else data[: each - 3] + b"..."
            room -= len(cut) + 3
            if room < 0:
                break
            shown.append(f"- {cut.decode(errors='ignore')}")
        if shown:
            more = len(state[name]) - len(shown)
            lines += [f"{heading}; {more:,} more not shown:" if more else f"{heading}:", *shown]
    opening = f"rlm's notes on this conversation so far. {prefix}rlm_docs_list finds any stored output by its command."
    return "\n".join([opening, *lines]) if lines else ""


def _sweep_daily(marker: str) -> None:
    """Starts `rlm gc` and does not wait for it."""
    first = not os.path.exists(marker)
    if first or time.time() - os.stat(marker).st_mtime > _SWEEP_SECONDS:
        with open(marker, "w", encoding="utf-8") as file:
            file.write("rlm gc last started at this file's time\n")
        if not first:
            import subprocess

            from rlm.ingest.workers import apart, python_command

            subprocess.Popen(
                [*python_command("rlm.__main__", "main"), "gc", "--spare-recent"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                **apart(),
            )
