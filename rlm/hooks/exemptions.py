"""Which outputs always reach the model whole, and are never stored."""

import os
import re
from typing import Any

from rlm.digest.commands import turns_rlm_off
from rlm.hosts.events import Event
from rlm.ingest.secrets import named_like_a_secret

_INSTRUCTIONS = frozenset(
    {"claude.md", "claude.local.md", "agents.md", "gemini.md", "qwen.md", "skill.md", "contributing.md"}
    | {"agents.override.md", "copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules"}
)
_INSTRUCTION_FOLDERS = (
    *("/.claude/", "/.codex/", "/.copilot/", "/.gemini/", "/.opencode/", "/.qwen/"),
    *("/.cursor/rules/", "/.github/instructions/", "/skills/"),
)
_OWN_COMMAND = r"(?<![\w.-])rlm(?:\.exe)?['\"]?\s+(?:peek|search|capture|status|doctor)\b"
_RANGED_COMMAND = r"\s*(?:nl\s[^|;&]*\|\s*|cat\s[^|;&]*\|\s*)?sed\s+-n\s+['\"]?\d+,\d+p['\"]?[^|;&]*"


def is_exempt(event: Event, settings: dict[str, Any]) -> bool:
    paths = [event.path, os.path.realpath(event.path)] if event.path else []
    if event.tool == "shell":
        command = event.subject
        if ("rlm" in command and re.search(_OWN_COMMAND, command)) or _matches([command], settings["exclude_commands"]):
            return True
        if turns_rlm_off(command):
            return True
        if "sed" in command and not event.saved and re.fullmatch(_RANGED_COMMAND, command):
            return True
        # A word counts as a file only if it is one: `jq .key` names no secret.
        words = (os.path.join(event.folder, os.path.expanduser(word)) for word in _words(command))
        paths = [
            os.path.normpath(word)
            for word in words
            if os.path.isfile(word) or os.path.basename(word).startswith(".env")
        ]
    return (
        event.ranged
        or _matches([event.tool_name], settings["exclude_tools"])
        or any(map(_is_special, paths))
        or _is_excluded(paths, settings["exclude_paths"])
    )


def _is_excluded(paths: list[str], globs: list[str]) -> bool:
    if not globs:
        return False
    from rlm.ingest.names import comparable

    forms = [form for glob in map(comparable, globs) for form in (glob, f"*/{glob}")]
    return _matches(list(map(comparable, paths)), forms)


def _words(command: str) -> list[str]:
    return command[:2000].translate(str.maketrans("'\"<>|;&()=\0", " " * 11)).split()


def _is_special(path: str) -> bool:
    path = path.replace(os.sep, "/").lower()
    name = path.rpartition("/")[2]
    guidance = name.endswith((".md", ".mdc")) and any(folder in path for folder in _INSTRUCTION_FOLDERS)
    return guidance or name in _INSTRUCTIONS or named_like_a_secret(name)


def _matches(texts: list[str], globs: list[str]) -> bool:
    if not globs:
        return False
    from fnmatch import fnmatchcase

    return any(fnmatchcase(text, glob) for text in texts for glob in globs)
