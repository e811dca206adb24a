"""The settings that hooks need, from a JSON copy: parsing YAML on every tool call would take too long."""

import json
import os

from rlm.config.defaults import HOOK_DEFAULTS, RESPONSE_CHARS
from rlm.config.home import config_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FORMAT = 2


def hook_settings(home: str) -> "dict[str, Any]":
    """The `hooks` section, with `store` and the caps of a new `session`. Raises ValueError if the file is broken."""
    path = config_file(home)
    if path is None:
        return _values(HOOK_DEFAULTS, os.path.join(home, "world"), RESPONSE_CHARS, None)
    status = os.stat(path)
    stamp = [_FORMAT, home, path, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    copy = os.path.join(home, "config.copy.json")
    try:
        with open(copy, "rb") as file:
            kept = json.loads(file.read())
    except (OSError, ValueError):
        kept = None
    if not isinstance(kept, dict) or kept.get("stamp") != stamp:
        kept = _renew(home, copy, stamp)
    if "error" in kept:
        raise ValueError(kept["error"])
    return dict(kept["values"])


def _values(hooks: "dict[str, Any]", store: str, response_chars: int, peek_chars: int | None) -> "dict[str, Any]":
    """Builds the settings that hooks read. Where the user has set no cap on a peek, the host's is filled in later."""
    session = {
        "max_tool_calls": None,
        "max_chars_per_response": response_chars,
        "max_chars_per_peek": peek_chars,
        "chunk_cache_enabled": True,
        "model_hints": None,
    }
    return {**hooks, "store": store, "session": session}


def _renew(home: str, copy: str, stamp: object) -> "dict[str, Any]":
    from rlm.config.settings import load_settings
    from rlm.errors import RLMError

    kept: dict[str, Any] = {"stamp": stamp}
    try:
        settings = load_settings(home)
        chosen = "default_max_chars_per_peek" in settings.model_fields_set
        caps = settings.default_max_chars_per_response, settings.default_max_chars_per_peek if chosen else None
        kept["values"] = _values(settings.hooks.model_dump(), str(settings.store_dir), *caps)
    except RLMError as error:
        kept["error"] = str(error)
    os.makedirs(home, mode=0o700, exist_ok=True)
    with open(f"{copy}.{os.getpid()}", "w", encoding="utf-8") as file:
        json.dump(kept, file)
    try:
        os.replace(file.name, copy)
    except PermissionError:
        # On Windows, another hook is reading the old copy. A later one will renew it.
        os.unlink(file.name)
    return kept
