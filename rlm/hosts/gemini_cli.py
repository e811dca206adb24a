"""Translates Gemini CLI's hook payloads to events, and decisions to its replies."""

import os

from rlm.hosts.calls import WITH_OUTPUT, briefed, only_text, read_call, size
from rlm.hosts.events import Decision, Dialect, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Moment, Tool

_MOMENTS: "dict[str, Moment]" = {
    "sessionstart": "start",
    "beforeagent": "prompt",
    "beforetool": "before",
    "aftertool": "output",
}
_TOOLS: "dict[str, Tool]" = {
    "run_shell_command": "shell",
    "read_file": "read",
    "grep_search": "grep",
    "glob": "glob",
    "write_file": "write",
    "replace": "edit",
}
_SHOWN_BYTES = {"shell": 40_000, "mcp": 40_000}
_DEFAULT_SHOWN_BYTES = 65_536
# The host fences what comes from outside, so that the model takes no orders from it.
_FENCE, _FENCE_END = "<untrusted_context", "</untrusted_context>"
# Instructions for a folder come once, with the first file that is read there.
_INSTRUCTIONS = "\n\n--- Newly Discovered Project Context ---\n"
_OVERFLOW = "[GEMINI_CLI_WARNING: Output truncated"


class _Gemini(Dialect):
    peek_chars = 32_000
    prefix = "mcp_rlm_"
    ranged_read = "read_file with start_line and end_line"
    replaces_as_error = True


def read(name: str, payload: "dict[str, Any]") -> Event | None:
    moment = _MOMENTS.get(name.lower())
    if moment is None:
        return None
    event = Event(moment, payload["session_id"])
    event.dialect = _Gemini()
    event.folder = payload.get("cwd") or ""
    event.project = os.environ.get("GEMINI_PROJECT_DIR") or event.folder
    event.resumed = payload.get("source") == "resume"
    if moment == "prompt":
        event.text = payload["prompt"].rpartition("</hook_context>")[2]
    elif moment != "start":
        tool = payload["tool_name"]
        kind: Tool = "mcp" if tool.startswith("mcp_") else _TOOLS.get(tool, "")
        read_call(event, tool, payload.get("tool_input") or {}, kind, (_Gemini.prefix,))
        event.call_id = payload.get("timestamp") or ""
        # A payload does not say who called. Unless it ran a command, it may be a child with no way to read by handle.
        event.agent = "" if kind in ("shell", "") else "any"
        if moment == "before" and tool == "invoke_agent":
            event.moment = "child"
    if moment == "output":
        response = payload["tool_response"]
        if response.get("error") or (event.tool in WITH_OUTPUT and not _read_output(event, response)):
            return None
    return event


def _read_output(event: Event, response: "dict[str, Any]") -> bool:
    """Reads the tool's output into the event. False if the output is to pass unchanged."""
    text = only_text(response["llmContent"])
    if text is None or _INSTRUCTIONS in text:
        return False
    event.shown = min(size(text), _SHOWN_BYTES.get(event.tool, _DEFAULT_SHOWN_BYTES))
    if event.tool != "read" and text.startswith(_FENCE):
        text = text.partition("\n")[2].rpartition(f"\n{_FENCE_END}")[0].replace(f"\n{_FENCE_END}\n{_FENCE}>", "")
    event.text = text
    if event.tool == "shell":
        return _read_command(event, response.get("returnDisplay"))
    if event.tool == "read" and str(response.get("returnDisplay")).startswith("Read lines ") and not event.ranged:
        event.saved, event.text = event.path, ""
    elif event.tool in ("grep", "glob"):
        event.cut = "results limited to" in text.partition("\n")[0]
    return True


def _read_command(event: Event, display: object) -> bool:
    """Reads a command's output and exit status into the event.

    False for a command that was ended, is still running, or has left others running.
    """
    if not event.text.startswith("Output: "):
        return False
    text, _, last = event.text.removeprefix("Output: ").rpartition("\nProcess Group PGID: ")
    if not last.isdecimal():
        return False
    # The user's copy, where it is plain text, tells the host's last line from one that the command printed.
    output, _, last = ("", "", "") if display == text else text.rpartition("\n")
    if last.startswith(("Signal: ", "Background PIDs: ")):
        return False
    code = last.removeprefix("Exit Code: ")
    event.status, event.text = (int(code), output) if code != last and code.lstrip("-").isdecimal() else (0, text)
    event.cut = _OVERFLOW in event.text[-1000:]
    return True


def write(name: str, payload: "dict[str, Any]", event: Event, decision: Decision) -> "dict[str, Any]":
    if decision.output is not None:
        fenced = (only_text(payload["tool_response"]["llmContent"]) or "").startswith(_FENCE)
        return {"decision": "deny", "reason": _fenced(decision.output) if fenced else decision.output}
    if decision.refusal:
        return {"decision": "deny", "reason": decision.refusal}
    reply: dict[str, Any] = {"systemMessage": decision.notice} if decision.notice else {}
    arguments = briefed(event, decision.context) if event.moment == "child" and decision.context else decision.arguments
    if arguments is not None:
        reply["hookSpecificOutput"] = {"hookEventName": "BeforeTool", "tool_input": arguments}
    elif decision.context:
        reply["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": decision.context}
    return reply


def _fenced(digest: str) -> str:
    """Wraps a digest's quoted lines in the host's tags for untrusted text.

    A digest's first and last lines are rlm's own. The rest quotes the output.
    """
    opening, *quoted, closing = digest.split("\n")
    inside = (line.replace(_FENCE_END, "[/untrusted_context]") for line in quoted)
    return "\n".join([opening, f"{_FENCE}>", *inside, _FENCE_END, closing])
