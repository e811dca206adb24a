"""Finds the conversation behind a call, in the hosts whose hooks cannot put it into the arguments."""

import os
from collections.abc import Mapping
from typing import Any


def conversation_of(meta: Mapping[str, Any] | None) -> str | None:
    """The id of the conversation behind a call.

    Codex sends it with each call. Qwen Code gives it once, when it starts the server.
    """
    turn = (meta or {}).get("x-codex-turn-metadata")
    named = turn.get("session_id") if isinstance(turn, dict) else os.environ.get("QWEN_CODE_SESSION_ID")
    return named if named and isinstance(named, str) else None
