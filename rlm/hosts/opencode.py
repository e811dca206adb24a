"""Translates what rlm's OpenCode plugin sends to events, and decisions to what it applies."""

from rlm.hosts.calls import WITH_OUTPUT, briefed, read_call, size
from rlm.hosts.events import Decision, Dialect, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Moment, Tool

_MOMENTS: "dict[str, Moment]" = {"tool.execute.before": "before", "tool.execute.after": "output"}
_TOOLS: "dict[str, Tool]" = {
    "bash": "shell",
    "read": "read",
    "grep": "grep",
    "glob": "glob",
    "write": "write",
    "edit": "edit",
}
_SHOWN_MCP_BYTES = 50 * 1024


class _OpenCode(Dialect):
    prefix = "rlm_"
    ranged_read = "read with offset and limit"


def read(name: str, payload: "dict[str, Any]") -> Event | None:
    moment = _MOMENTS.get(name)
    if moment is None:
        return None
    call, output = payload["input"], payload["output"]
    event = Event(moment, payload["conversation"])
    event.dialect = _OpenCode()
    event.agent = "" if call["sessionID"] == event.session else call["sessionID"]
    event.project = event.folder = payload["directory"]
    event.call_id, tool = call["callID"], call["tool"]
    # Only a server's result has blocks.
    served = tool.startswith(_OpenCode.prefix) or isinstance(output.get("content"), list)
    arguments = (output if moment == "before" else call).get("args") or {}
    read_call(event, tool, arguments, "mcp" if served else _TOOLS.get(tool, ""), (_OpenCode.prefix,))
    if moment == "before" and tool == "task":
        # The caller is not the child that is about to start.
        event.moment, event.agent = "child", ""
    if moment == "output" and event.tool in WITH_OUTPUT and not _read_output(event, output):
        return None
    return event


def _read_output(event: Event, output: "dict[str, Any]") -> bool:
    """Reads the tool's output into the event. False if the output is to pass unchanged."""
    if event.tool == "mcp":
        event.text = "\n".join(block["text"] for block in output["content"] if block["type"] == "text")
        event.shown = min(size(event.text), _SHOWN_MCP_BYTES)
        return not output.get("isError")
    facts = output.get("metadata") or {}
    event.shown = size(output["output"])
    if event.tool == "read":
        file = facts.get("display") or {}
        event.saved = event.path if facts.get("truncated") and not event.ranged else ""
        event.text = "" if event.saved else file.get("text", "")
        # Instructions for a folder come once, with the first file that is read there.
        return file.get("type") == "file" and not facts.get("loaded")
    event.saved = facts.get("outputPath") or ""
    event.text = "" if event.saved else output["output"]
    if event.tool == "shell":
        # There is none after a time-out.
        event.status = facts.get("exit")
        return event.status is not None
    limited = "(more matches available)" in output["output"].partition("\n")[0]
    event.cut = limited or (bool(facts.get("truncated")) and not event.saved)
    return True


def write(name: str, payload: "dict[str, Any]", event: Event, decision: Decision) -> "dict[str, Any]":
    if decision.output is not None and event.tool == "mcp":
        others = [block for block in payload["output"]["content"] if block["type"] != "text"]
        return {"result": {"content": [{"type": "text", "text": decision.output}, *others]}}
    if decision.output is not None:
        return {"result": {"output": decision.output}}
    if decision.refusal:
        return {"refusal": decision.refusal}
    arguments = briefed(event, decision.context) if decision.context else decision.arguments
    return {} if arguments is None else {"args": arguments}
