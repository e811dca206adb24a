"""The events and replies that Claude Code defined, and that Codex and Qwen Code also use."""

from rlm.hosts.calls import read_call
from rlm.hosts.events import Decision, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Moment, Tool

_EVENTS: "dict[str, tuple[str, Moment]]" = {
    "sessionstart": ("SessionStart", "start"),
    "userpromptsubmit": ("UserPromptSubmit", "prompt"),
    "pretooluse": ("PreToolUse", "before"),
    "posttooluse": ("PostToolUse", "output"),
    "posttoolusefailure": ("PostToolUseFailure", "failure"),
    "subagentstart": ("SubagentStart", "child"),
    "precompact": ("PreCompact", "compact"),
}


def read_event(
    name: str, payload: "dict[str, Any]", tools: "dict[str, Tool]", own: tuple[str, ...] = ("mcp__rlm__",)
) -> Event | None:
    """Reads a payload into an event, except for a tool's output, whose shape is each host's own."""
    if name.lower() not in _EVENTS:
        return None
    event = Event(_EVENTS[name.lower()][1], payload["session_id"])
    event.agent = payload.get("agent_id") or ""
    event.project = event.folder = payload.get("cwd") or ""
    event.resumed = payload.get("source") in ("compact", "resume")
    if event.moment == "prompt":
        event.text = payload["prompt"]
    elif event.moment in ("before", "output", "failure"):
        tool = payload["tool_name"]
        kind: Tool = "mcp" if tool.startswith("mcp__") else tools.get(tool, "")
        read_call(event, tool, payload.get("tool_input") or {}, kind, own)
        event.call_id = payload.get("tool_use_id") or ""
    if event.moment == "failure" and not payload.get("is_interrupt"):
        event.text = payload["error"]
    return event


def reply(name: str, decision: Decision, specific: "dict[str, Any]") -> "dict[str, Any]":
    """The context, the refusal and the notice, added to what only one host understands."""
    if decision.context:
        specific = specific | {"additionalContext": decision.context}
    if decision.refusal:
        specific = specific | {"permissionDecision": "deny", "permissionDecisionReason": decision.refusal}
    whole: dict[str, Any] = {"systemMessage": decision.notice} if decision.notice else {}
    if specific:
        whole["hookSpecificOutput"] = specific | {"hookEventName": _EVENTS[name.lower()][0]}
    return whole


def reply_by_stopping(name: str, payload: "dict[str, Any]", event: Event, decision: Decision) -> "dict[str, Any]":
    """Builds a reply that replaces an output by stopping.

    After a tool, a stop only puts its reason in place of the output: the turn goes on.
    """
    if decision.output is not None:
        return {"continue": False, "stopReason": decision.output}
    return reply(name, decision, {})
