"""Translates Codex's hook payloads to events, and decisions to its replies."""

import json
import os
import time

from rlm.hosts.calls import only_text, size
from rlm.hosts.claude_events import read_event, reply_by_stopping
from rlm.hosts.events import Dialect, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHOWN_MCP_BYTES = 12_000
_CUT = "Warning: truncated output ("
# The transcript keeps this much of a command's output, less a part of a character at each side of the cut.
_KEPT_BYTES = 65_536 - 8
_TAIL_BYTES = 2 * 2**20
_WORTH_WAITING_BYTES = 4096
_WAITS = (0.02, 0.1, 0.3)


class _Codex(Dialect):
    peek_chars = 10_000
    ranged_read = ""
    # It takes a rewritten call only together with a permission.
    fills_session = False


def read(name: str, payload: "dict[str, Any]") -> Event | None:
    event = read_event(name, payload, {"Bash": "shell"})
    if event is None or (event.moment == "prompt" and event.agent):
        return None
    event.dialect = _Codex()
    if event.moment == "output" and event.tool == "shell":
        return _with_command_output(event, payload)
    if event.moment == "output" and event.tool == "mcp":
        response = payload["tool_response"]
        text = only_text(response.get("content"))
        if text is None or response.get("isError"):
            return None
        # Structured content is what the host shows, where there is any.
        structured = response.get("structuredContent")
        event.text = json.dumps(structured, ensure_ascii=False, separators=(",", ":")) if structured else text
        event.shown = min(size(event.text), _SHOWN_MCP_BYTES)
    return event


def _with_command_output(event: Event, payload: "dict[str, Any]") -> Event | None:
    """Adds a command's output and exit status to the event, from the transcript.

    The payload has no exit status, and a replacement removes it from the result. So without one, all passes.
    """
    given, transcript = payload["tool_response"], payload.get("transcript_path")
    if not transcript:
        return None
    event.shown = size(given)
    record = _record(transcript, event.call_id)
    # The host writes its transcript in the background.
    for seconds in _WAITS if event.shown > _WORTH_WAITING_BYTES else ():
        if record is None:
            time.sleep(seconds)
            record = _record(transcript, event.call_id)
    if record is None or type(record.get("exit_code")) is not int:
        return None
    event.status, event.text, event.cut = record["exit_code"], given, given.startswith(_CUT)
    if event.cut and size(kept := record.get("aggregated_output") or "") > event.shown:
        event.text, event.cut = kept, size(kept) >= _KEPT_BYTES
    return event


def _record(transcript: str, call_id: str) -> "dict[str, Any] | None":
    """The transcript's entry for a command that has ended."""
    try:
        with open(transcript, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            # The last piece is empty, or a line that is still being written.
            lines = file.read().split(b"\n")[:-1]
    except FileNotFoundError:
        return None
    for line in reversed(lines):
        if line.startswith(b'{"timestamp"') and call_id.encode() in line:
            item = json.loads(line).get("payload", {}).get("item") or {}
            if item.get("type") == "CommandExecution" and item.get("id") == call_id:
                return dict(item)
    return None


write = reply_by_stopping
