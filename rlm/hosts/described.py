"""Translates the payloads and replies of each host that is described in payloads/HOST.json.

A description has `events` and `fields`, and the rest if the host lets output be replaced:

    events    each event's `moment`, and its `reply`: for each part of a decision, what the host is sent,
              with "{value}" in its place. A part that is not listed is dropped, and none can grant a permission
    fields    where the payload holds `session`, `folder`, `tool`, `arguments`, `call`, `output` and `saved`:
              dotted paths, of which the first with a value counts. JSON within a string is looked into
    tools     the kind of each tool whose output may be replaced. A name that ends in * is a prefix
    pass_if   paths that have a value if the output must pass unchanged, as a failure's does
    cut_if    paths that have a value if the host cut the output. It then passes, unless there is a `saved` copy
"""

import json
import os

from rlm.hosts.calls import OWN_NOUNS, size
from rlm.hosts.events import Decision, Dialect, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ROUTING = (
    "The user has installed rlm, an MCP server that holds text too large to read whole, such as logs, data files and "
    "many documents. rlm_docs_load stores files by path, rlm_search_query and rlm_docs_peek read parts of them, and "
    "rlm_exec_run computes over them in Python, so that only the results enter this conversation."
)
_FOLDER = os.path.join(os.path.dirname(__file__), "payloads")
_OWN_TOOLS = [f"rlm_{noun}" for noun in OWN_NOUNS]


class _Unmeasured(Dialect):
    peek_chars = 10_000


class Adapter:
    def __init__(self, host: str) -> None:
        if f"{host}.json" not in os.listdir(_FOLDER):
            raise ValueError("Unknown host. Use: rlm hook HOST EVENT, as rlm install writes it.")
        with open(os.path.join(_FOLDER, f"{host}.json"), "rb") as file:
            self._description: dict[str, Any] = json.load(file)

    def read(self, name: str, payload: "dict[str, Any]") -> Event | None:
        described = self._description["events"].get(name.lower())
        if described is None:
            return None
        event = Event(described["moment"], self._field(payload, "session"))
        if not isinstance(event.session, str):
            raise ValueError("The payload has no session id.")
        event.dialect = _Unmeasured()
        event.project = event.folder = self._field(payload, "folder") or ""
        return event if event.moment != "output" or self._read_output(event, payload) else None

    def _read_output(self, event: Event, payload: "dict[str, Any]") -> bool:
        """Reads the tool's output into the event. False if the output is to pass unchanged."""
        name = event.tool_name = self._field(payload, "tool") or ""
        for known, kind in self._description["tools"].items():
            if name == known or (known.endswith("*") and name.startswith(known[:-1])):
                event.tool = kind
        if not event.tool or any(own in name for own in _OWN_TOOLS) or _first(payload, self._description["pass_if"]):
            return False
        event.saved = self._field(payload, "saved") or ""
        output = self._field(payload, "output")
        if isinstance(output, list) and all(isinstance(one, dict) and one.get("type") == "text" for one in output):
            output = "\n".join(block["text"] for block in output)
        # A result with an image passes too.
        if not isinstance(output, str) or (_first(payload, self._description.get("cut_if", [])) and not event.saved):
            return False
        event.text, event.shown = "" if event.saved else output, size(output)
        event.call_id = self._field(payload, "call") or ""
        arguments = event.arguments = _opened(self._field(payload, "arguments"))
        about = {key: value for key, value in arguments.items() if isinstance(value, str)}
        if path := about.get("path") or about.get("file_path"):
            event.path = os.path.normpath(os.path.join(event.folder, path))
        words = (about.get("command"), about.get("url"), about.get("pattern"), event.path)
        whole = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
        event.subject = whole if event.tool == "mcp" else " ".join(filter(None, words))
        return True

    def write(self, name: str, payload: "dict[str, Any]", event: Event, decision: Decision) -> "dict[str, Any] | None":
        parts = {"output": decision.output, "context": decision.context, "notice": decision.notice}
        if event.moment == "start" and not decision.notice:
            parts["context"] = _routing(event)
        reply: dict[str, Any] = {}
        for part, template in self._description["events"][name.lower()]["reply"].items():
            if value := parts[part]:
                reply |= _filled(template, value)
        return reply or None

    def _field(self, payload: "dict[str, Any]", name: str) -> "Any":
        return _first(payload, self._description["fields"].get(name, []))


def _routing(event: Event) -> str | None:
    """The text that tells the model of rlm, or None if it has been told.

    These hosts show few digests or none, so the model is told of rlm. Once: in some, every prompt is a start.
    """
    from rlm.config.home import home_dir
    from rlm.config.snapshot import hook_settings
    from rlm.store.hook_state import HookState

    state = HookState(hook_settings(home_dir())["store"], event.session)
    if not state.mark("routed"):
        return None
    state.add("told", bytes=len(ROUTING))
    return ROUTING


def _first(payload: "Any", paths: list[str]) -> "Any":
    for path in paths:
        value = payload
        for key in path.split("."):
            value = _opened(value).get(key)
        if value:
            return value
    return None


def _opened(value: "Any") -> "dict[str, Any]":
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def _filled(template: "Any", value: str) -> "Any":
    if isinstance(template, dict):
        return {key: _filled(item, value) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, value) for item in template]
    return value if template == "{value}" else template
