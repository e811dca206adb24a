"""`artifacts`: the findings that agents have stored in the session."""

from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.values import to_json


class Gatherer:
    def __init__(self, host: Host) -> None:
        self._host = host

    def artifacts(self, type: str | None = None) -> list[dict[str, Any]]:
        """Oldest first. Each has artifact_id, type, content and span_id, and its span's doc_id, source and line."""
        found: list[dict[str, Any]] = []
        while page := self._host.call("artifacts", type=to_json(type), offset=len(found)):
            found += page
        return found
