"""Keeps the latest faults of the hooks, which must stay silent, for `rlm doctor` to show."""

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

from rlm.digest.masking import mask

_FILE = "hook-faults.jsonl"
_MOST_BYTES = 256 * 1024
_SHOWN = 20


def record(home: str, host: str, event: str, error: Exception) -> str:
    """Appends a fault to the log, and returns it in words."""
    message = mask(f"{type(error).__name__}: {error}")[:500]
    entry = {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "host": host, "event": event, "error": message}
    path = os.path.join(home, _FILE)
    # The fault may be that nothing can be written. Hosts keep a hook's stderr in their debug log.
    with suppress(OSError):
        print(f"rlm hook: {message}", file=sys.stderr)
        os.makedirs(home, mode=0o700, exist_ok=True)
        full = os.path.exists(path) and os.path.getsize(path) > _MOST_BYTES
        with open(path, "w" if full else "a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
    return message


def recent(home: str) -> list[dict[str, Any]]:
    """The latest faults, oldest first."""
    entries = []
    with suppress(OSError), open(os.path.join(home, _FILE), "rb") as file:
        for line in file.readlines()[-_SHOWN:]:
            with suppress(ValueError):
                entries.append(json.loads(line))
    return entries
