"""One event of a host's conversation, with its settings, its state and its session in the store."""

import os
import sys
from functools import cached_property
from typing import Any

from rlm.hosts.events import Decision, Event
from rlm.store import sessions
from rlm.store.database import Store
from rlm.store.hook_state import HookState

# A tool call is waiting. If the store is that busy, the original output is the better answer.
_BUSY_TIMEOUT_SECONDS = 1.0


class Conversation:
    def __init__(self, event: Event, settings: dict[str, Any], state: HookState) -> None:
        if not isinstance(event.session, str) or not event.session:
            raise ValueError("The payload has no session id.")
        self.event = event
        self.settings = settings
        self.state = state

    @cached_property
    def store(self) -> Store:
        return Store(self.settings["store"], busy_timeout=_BUSY_TIMEOUT_SECONDS)

    @cached_property
    def session_id(self) -> str:
        config = self.settings["session"]
        config = config | {"max_chars_per_peek": config["max_chars_per_peek"] or self.event.dialect.peek_chars}
        return sessions.ensure(self.store, self.event.session, named=False, config=config).id

    def is_first_report(self) -> bool:
        """Whether this is the first report of the call. With two installs, each reports the same call."""
        event = self.event
        return not event.call_id or self.state.once_in(2, "call", event.call_id, event.subject, str(len(event.text)))

    def telling(self, context: str) -> Decision:
        """Adds text to the model's context, and counts it against the savings."""
        self.state.add("told", bytes=len(context.encode()))
        return Decision(context=context)


def shell_command() -> str:
    """How the agent's shell can start rlm."""
    if command := os.environ.get("RLM_COMMAND"):
        return command
    program = "rlm.exe" if sys.platform == "win32" else "rlm"
    if any(os.path.isfile(os.path.join(folder, program)) for folder in os.get_exec_path()):
        return "rlm"
    if sys.platform == "win32":
        from rlm.hosts.entries import windows_command

        return windows_command(sys.executable, None) or f'"{sys.executable}" -P -m rlm'
    import shlex

    return f"{shlex.quote(sys.executable)} -P -m rlm"
