"""What the adapters share: reading a tool call's name, arguments and text into an event."""

import json
import os

from rlm.hosts.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rlm.hosts.events import Tool

WITH_OUTPUT = ("shell", "read", "grep", "glob", "fetch", "mcp")

OWN_NOUNS = ("session_", "docs_", "search_", "chunk_", "span_", "artifact_", "exec_")
_PATHS = ("file_path", "filePath", "notebook_path", "path", "dir_path")
_RANGES = ("offset", "limit", "pages", "start_line", "end_line", "view_range")


def read_call(event: Event, name: str, arguments: "dict[str, Any]", tool: "Tool", own: tuple[str, ...]) -> None:
    """Fills in the event from a tool call's name and arguments.

    `own` has the prefixes that the host gives to the tools of the server that was installed with these hooks.
    """
    event.tool, event.tool_name, event.arguments = tool, name, arguments
    path = next((arguments[key] for key in _PATHS if type(arguments.get(key)) is str), "")
    if tool == "mcp":
        prefix, _, rest = name.rpartition("rlm_")
        if prefix.endswith(("_", "-")) and rest.startswith(OWN_NOUNS):
            event.tool, event.tool_name, event.local = "rlm", rest, prefix in own
        else:
            event.subject, event.path = json.dumps(arguments, ensure_ascii=False, sort_keys=True), path
    elif tool:
        event.path = os.path.normpath(os.path.join(event.folder, path)) if path else ""
        about = (arguments.get("command"), arguments.get("url"), arguments.get("pattern"), arguments.get("glob"))
        event.subject = " ".join(word for word in (*about, event.path) if word and isinstance(word, str))
        event.ranged = tool == "read" and any(arguments.get(key) is not None for key in _RANGES)


def size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def only_text(blocks: "Any") -> str | None:
    """The text of a result's content blocks.

    None if there is more than text, such as an image, which a replacement would lose.
    """
    if isinstance(blocks, str):
        return blocks
    if not isinstance(blocks, list) or not all(isinstance(block, dict) and "text" in block for block in blocks):
        return None
    return "\n".join(block["text"] for block in blocks)


def briefed(event: Event, brief: str) -> "dict[str, Any]":
    """The arguments that start a child, for a host that has no other way to tell it anything."""
    prompt = event.arguments["prompt"]
    return event.arguments | {"prompt": prompt if brief in prompt else f"{prompt}\n\n{brief}"}
