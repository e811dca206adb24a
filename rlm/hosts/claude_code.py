"""Translates Claude Code's hook payloads to events, and decisions to its replies."""

import os

from rlm.hosts.calls import WITH_OUTPUT, size
from rlm.hosts.claude_events import read_event, reply
from rlm.hosts.events import Decision, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Tool

HOOKS: dict[str, str | None] = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "^(Write|mcp__.*__rlm_.*)$",
    "PostToolUse": "^(Bash|PowerShell|Read|Grep|Glob|WebFetch|Write|Edit|MultiEdit|NotebookEdit|mcp__.*)$",
    "PostToolUseFailure": "^(Bash|PowerShell|Read)$",
    "SubagentStart": None,
    "PreCompact": None,
}
"""The events to register, each with its matcher."""
TIMEOUT_SECONDS = 30
"""After this the host goes on without the hook. Its own default is ten minutes."""
SHOWN_SHELL_CHARS = 30_000
SHOWN_FAILURE_CHARS = 10_000

_TOOLS: "dict[str, Tool]" = {
    "Bash": "shell",
    "PowerShell": "shell",
    "Read": "read",
    "Grep": "grep",
    "Glob": "glob",
    "WebFetch": "fetch",
    "Write": "write",
    "Edit": "edit",
    "MultiEdit": "edit",
    "NotebookEdit": "edit",
}
_OWN_SERVERS = ("mcp__plugin_rlm_world__", "mcp__rlm__")

# Past these sizes the host shows a preview and a path, not the output.
_PREVIEW_BYTES = 2240
_SHOWN_CHARS = {"shell": SHOWN_SHELL_CHARS, "grep": 20_000}
_DEFAULT_SHOWN_CHARS = 50_000
_SAVED_TO = "Output has been saved to "
# Blocks that the host adds to a server's result. They are for the model, and no part of the output.
_HOST_NOTES = ("[Image: source: ", "\n\n[OUTPUT TRUNCATED - ")
_NOTE_CHARS = 1000


def read(name: str, payload: "dict[str, Any]") -> Event | None:
    event = read_event(name, payload, _TOOLS, _OWN_SERVERS)
    if event is None:
        return None
    event.project = os.environ.get("CLAUDE_PROJECT_DIR") or event.folder
    # Like a range, it says how much the agent means to read.
    event.ranged |= event.tool == "read" and bool(event.arguments.get("allow_large"))
    if event.moment == "output" and event.tool in WITH_OUTPUT:
        _read_output(event, payload["tool_response"])
    elif event.moment == "failure":
        event.cut = " truncated] ..." in event.text
        event.too_large = event.text.startswith("File content (") and "exceeds maximum allowed" in event.text
    return event


def _read_output(event: Event, response: "Any") -> None:
    if event.tool == "mcp":
        event.text = (
            response if isinstance(response, str) else "\n".join(map(_text_of, filter(_is_text, _blocks(response))))
        )
        event.saved = _saved_result(response) if isinstance(response, str) else ""
    elif event.tool == "shell":
        if not response.get("isImage"):
            event.saved = response.get("persistedOutputPath") or ""
            event.text = "\n".join(filter(None, ("" if event.saved else response["stdout"], response.get("stderr"))))
    elif event.tool == "read":
        if response.get("type") == "text":
            file = response["file"]
            event.saved = event.path if file.get("truncatedByTokenCap") else ""
            event.text = "" if event.saved else file["content"]
            # The host numbers each line.
            event.shown = size(file["content"]) + file["numLines"] * (len(str(file["numLines"])) + 1)
        return
    elif event.tool == "fetch":
        event.text = response["result"]
    else:
        event.text = response.get("content") or "\n".join(response.get("filenames") or ())
    # A result with an image is never cut to a preview.
    pictured = event.tool == "mcp" and isinstance(response, list) and any(b.get("type") == "image" for b in response)
    whole = pictured or len(event.text) <= _SHOWN_CHARS.get(event.tool, _DEFAULT_SHOWN_CHARS)
    event.shown = size(event.text) if whole and not (event.saved and event.tool == "shell") else _PREVIEW_BYTES
    if event.saved and event.tool == "mcp":
        event.text = ""


def _blocks(response: "Any") -> "list[Any]":
    return response if isinstance(response, list) else response.get("content") or []


def _is_text(block: "Any") -> bool:
    if block.get("type") != "text":
        return False
    return not (len(block["text"]) < _NOTE_CHARS and block["text"].startswith(_HOST_NOTES))


def _text_of(block: "Any") -> str:
    return str(block["text"])


def _saved_result(message: str) -> str:
    """The file in which the host left a result. A server could send the same words, so only the host's own count."""
    first = message[:2000].partition("\n")[0]
    if not first.startswith("Error: result (") or _SAVED_TO not in first:
        return ""
    path = os.path.realpath(first.partition(_SAVED_TO)[2].removesuffix("."))
    folder, name = os.path.split(path)
    return path if os.path.basename(folder) == "tool-results" and name.startswith("mcp-") else ""


def write(name: str, payload: "dict[str, Any]", event: Event, decision: Decision) -> "dict[str, Any] | None":
    specific: dict[str, Any] = {}
    if decision.output is not None:
        specific["updatedToolOutput"] = _replaced(event, payload["tool_response"], decision.output)
    if decision.arguments is not None:
        specific["updatedInput"] = decision.arguments
    if decision.permit:
        specific["permissionDecision"] = "allow"
    if decision.exports and (path := os.environ.get("CLAUDE_ENV_FILE")):
        import shlex

        with open(path, "a", encoding="utf-8", newline="") as file:
            file.writelines(f"export {key}={shlex.quote(value)}\n" for key, value in decision.exports.items())
    return reply(name, decision, specific)


def _replaced(event: Event, response: "Any", text: str) -> "Any":
    """The tool's response, with this text as its output.

    The host ignores a replacement that lacks the tool's own shape.
    """
    lines = text.count("\n") + 1
    if event.tool == "mcp":
        if isinstance(response, str):
            return text
        return [{"type": "text", "text": text}, *(block for block in _blocks(response) if not _is_text(block))]
    if event.tool == "shell":
        kept = {key: value for key, value in response.items() if not key.startswith("persistedOutput")}
        return kept | {"stdout": text, "stderr": ""}
    if event.tool == "read":
        file = {key: value for key, value in response["file"].items() if key != "truncatedByTokenCap"}
        return response | {"file": file | {"content": text, "numLines": lines}}
    if event.tool == "fetch":
        return response | {"result": text}
    if response.get("content"):
        return response | {"content": text, "numLines": lines}
    if response.get("truncated"):
        # The host's own notice would count the digest's lines as files.
        listed, total = len(response["filenames"]), response.get("totalMatches")
        among = f" of {'' if response.get('countIsComplete') else 'at least '}{total}" if total else ""
        text += f"\n[The host listed only {listed}{among} matching files. A narrower pattern finds the rest.]"
        response = response | {"truncated": False}
    return response | {"filenames": text.split("\n")}
