"""Translates Qwen Code's hook payloads to events, and decisions to its replies."""

import os

from rlm.hosts.calls import WITH_OUTPUT, only_text, size
from rlm.hosts.claude_events import read_event, reply_by_stopping
from rlm.hosts.events import Dialect, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Tool

_TOOLS: "dict[str, Tool]" = {
    "run_shell_command": "shell",
    "read_file": "read",
    "grep_search": "grep",
    "glob": "glob",
    "write_file": "write",
    "edit": "edit",
}
_SAVED = "Tool output was too large and has been truncated.\nThe full output has been saved to: "
_DISPLAY_END = "\nOutput too long and was saved to:"
_OVERFLOW = "[Output exceeded the maximum captured size"
# Past these sizes the host shows less than the hook is given.
_SHOWN_MCP_CHARS = 25_000
_PREVIEW_BYTES = 2300
_SHOWN_SEARCH_BYTES = 20_000


class _Qwen(Dialect):
    peek_chars = 20_000
    prefix = "mcp__rlm__"
    ranged_read = "read_file with offset and limit"
    # It ignores a rewritten call.
    fills_session = False
    replaces_as_error = True


def read(name: str, payload: "dict[str, Any]") -> Event | None:
    event = read_event(name, payload, _TOOLS)
    # Each tool's result is also reported as an empty prompt.
    if event is None or (event.moment == "prompt" and (event.agent or not event.text)):
        return None
    event.dialect = _Qwen()
    event.project = os.environ.get("QWEN_PROJECT_DIR") or event.folder
    if event.moment == "failure" and event.tool == "shell":
        _read_failure(event)
    elif event.moment == "output" and event.tool in WITH_OUTPUT and not _read_output(event, payload["tool_response"]):
        return None
    return event


def _read_output(event: Event, response: "dict[str, Any]") -> bool:
    """Reads the tool's output into the event. False if the output is to pass unchanged."""
    text, display = only_text(response["llmContent"]), response.get("returnDisplay")
    if text is None or not isinstance(display, str):
        return False
    event.text, event.shown = text, size(text)
    # What the user is shown is whole, even where the model's copy is cut.
    whole = display.rpartition(_DISPLAY_END)[0] if text.startswith(_SAVED) else display
    if event.tool == "shell":
        event.status, event.text, event.cut = _status(text), whole, _OVERFLOW in whole[-1000:]
        return event.status is not None
    if event.tool == "mcp":
        event.text = whole or text
        event.shown = event.shown if len(text) <= _SHOWN_MCP_CHARS else _PREVIEW_BYTES
    elif event.tool == "read":
        if display.startswith(("Read lines ", "Read all ")) and not event.ranged:
            event.saved, event.text = event.path, ""
        # Anything else is no plain text: a notebook, a PDF, or a note that the file has not changed.
        return bool(event.saved) or event.ranged or not display
    else:
        event.cut, event.shown = "(truncated)" in display, min(event.shown, _SHOWN_SEARCH_BYTES)
    return True


def _status(text: str) -> int | None:
    """The exit status in a command's output. None for a command that was ended, or is still running."""
    code, _, rest = text.rpartition("\nExit Code: ")[2].partition("\n")
    return int(code) if code.isdecimal() and rest.startswith("Signal: (none)\nProcess Group PGID: ") else None


def _read_failure(event: Event) -> None:
    if event.text.startswith(_SAVED):
        path = os.path.realpath(event.text[len(_SAVED) :].partition("\n")[0])
        name = os.path.basename(path)
        event.saved = path if name.startswith("run_shell_command_") and name.endswith(".output") else ""
        event.cut = not event.saved
    if (status := _status(event.text)) is not None:
        # As other hosts word a failure: the status, and then the output.
        output = event.text.rpartition("\nError: ")[0].split("\nOutput: ", 1)[-1]
        event.text = f"Exit code {status}\n{output}"


write = reply_by_stopping
