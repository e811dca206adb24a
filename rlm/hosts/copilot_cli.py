"""Translates Copilot CLI's hook payloads to events, and decisions to its replies."""

import json
import os

from rlm.hosts.calls import WITH_OUTPUT, read_call, size
from rlm.hosts.events import Decision, Dialect, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Moment, Tool

_MOMENTS: "dict[str, Moment]" = {
    "sessionstart": "start",
    "userpromptsubmitted": "prompt",
    "pretooluse": "before",
    "posttooluse": "output",
    "subagentstart": "child",
}
# Its searches are left alone: it thins out their matches itself, without a sign of what is missing.
_TOOLS: "dict[str, Tool]" = {
    "bash": "shell",
    "powershell": "shell",
    "view": "read",
    "create": "write",
    "edit": "edit",
}
_SAVED = "Output too large to read at once ("
_ENDED = " completed with exit code "


class _Copilot(Dialect):
    peek_chars = 10_000
    prefix = "rlm-"
    ranged_read = "view with view_range"


def read(name: str, payload: "dict[str, Any]") -> Event | None:
    moment, parent = _MOMENTS.get(name.lower()), payload.get("parentAgentId")
    if moment is None or (parent and moment in ("start", "prompt")):
        return None
    event = Event(moment, parent or payload["sessionId"])
    event.dialect = _Copilot()
    event.agent, event.nested = (payload.get("agentId") or "", True) if parent else ("", False)
    event.project = event.folder = payload.get("cwd") or ""
    event.resumed = payload.get("source") == "resume"
    if moment == "prompt":
        event.text = payload["prompt"]
    elif moment in ("before", "output"):
        tool, arguments = payload["toolName"], payload.get("toolArgs") or {}
        # A server's tool is named SERVER-TOOL, and none of the host's own has a hyphen.
        if kind := "mcp" if "-" in tool else _TOOLS.get(tool, ""):
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            read_call(event, tool, arguments, kind, (_Copilot.prefix,))
        event.call_id = str(payload.get("timestamp") or "")
    if moment == "output" and event.tool in WITH_OUTPUT and not _read_output(event, payload["toolResult"]):
        return None
    return event


def _read_output(event: Event, result: "dict[str, Any]") -> bool:
    """Reads the tool's output into the event. False if the output is to pass unchanged."""
    text = event.text = result["textResultForLlm"]
    event.shown = size(text)
    if result["resultType"] != "success" or result.get("binaryResultsForLlm"):
        return False
    if event.tool == "shell":
        output, _, last = text.rpartition("\n<shellId: ")
        code = last.partition(_ENDED)[2].removesuffix(">")
        if not code.lstrip("-").isdecimal():
            # It is still running, and the result says how to go on.
            return False
        event.status, event.text = int(code), output
    if text.startswith(_SAVED):
        # A command or a server could print the same words, so only the host's own files count.
        path = os.path.realpath(text.partition("\n")[0].partition("Saved to: ")[2])
        if "-copilot-tool-output-" in os.path.basename(path):
            event.saved, event.text = path, ""
    return True


def write(name: str, payload: "dict[str, Any]", event: Event, decision: Decision) -> "dict[str, Any]":
    if decision.output is not None:
        return {"modifiedResult": payload["toolResult"] | {"textResultForLlm": decision.output}}
    if decision.refusal:
        return {"permissionDecision": "deny", "permissionDecisionReason": decision.refusal}
    if decision.arguments is not None:
        return {"modifiedArgs": decision.arguments}
    return {"additionalContext": decision.context} if decision.context else {}
