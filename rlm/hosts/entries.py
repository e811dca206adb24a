"""How any host starts rlm, and how rlm's entries are told from the user's in its settings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

SERVER = "rlm"
# -E and -P keep out a project's own `rlm`, whether it lies in the working directory or on PYTHONPATH.
ISOLATED = ("-E", "-P", "-m")
# A host may take a closed pipe for a failure.
DRAIN = "cat >/dev/null"


def shell_command(python: str, module: str = "rlm") -> str:
    return shlex.join([python, *ISOLATED, module])


def windows_command(python: str, shell: str | None) -> str | None:
    """The command that starts rlm in a Windows shell.

    None if the path needs quotes and the shell is not known, or cannot quote it.
    """
    rest = " ".join([*ISOLATED, "rlm"])
    if shell == "powershell":
        # PowerShell takes curly quotes for straight ones.
        quoted = re.sub("['‘’‚‛]", r"\g<0>\g<0>", python)
        return f"& '{quoted}' {rest}"
    if re.fullmatch(r"[\w:\\/.~-]+", python):
        # cmd, PowerShell and Git Bash all read this alike.
        return python.replace("\\", "/") + f" {rest}"
    return f'"{python}" {rest}' if shell == "cmd" and "%" not in python else None


def hook_mark(host: str) -> str:
    """The text that every hook command for this host holds."""
    return f" -m rlm hook {host} "


def server_words(entry: object) -> list[str]:
    """The command line of an entry that runs `rlm serve`, even one written by hand. Empty for any other."""
    if not isinstance(entry, dict):
        return []
    command, arguments = entry.get("command"), entry.get("args")
    given = command if isinstance(command, list) else [command, *arguments] if isinstance(arguments, list) else []
    words = list(map(str, given))
    program = [re.split(r"[\\/]", word)[-1].removesuffix(".exe") for word in words[:1]]
    return words if ("rlm", "serve") in pairwise([*program, *words[1:]]) else []


def server_roots(entry: object) -> list[str]:
    words = [part for word in server_words(entry) for part in re.split(r"(?<=^--root)=", word)]
    return [root for option, root in pairwise(words) if option == "--root"]


def is_installed_server(entry: object) -> bool:
    return server_words(entry)[1 : 1 + len(ISOLATED)] == list(ISOLATED)


def set_server(
    settings: dict[str, Any], keys: Sequence[str], wanted: dict[str, Any] | None, defaults: dict[str, Any] | None = None
) -> None:
    with _editing(settings, keys) as servers:
        present = servers.get(SERVER)
        if wanted is None:
            # One that the user wrote by hand is theirs to remove.
            if is_installed_server(present):
                del servers[SERVER]
        elif present is None or server_words(present):
            # The user's own additions, such as env, stay.
            entry = servers[SERVER] = (present or {}) | wanted
            entry |= {key: value for key, value in (defaults or {}).items() if key not in entry}
        else:
            raise ValueError(f'It already has another server named "{SERVER}"')


def set_hooks(settings: dict[str, Any], keys: Sequence[str], wanted: dict[str, list[Any]], mark: str) -> None:
    """Leaves exactly `wanted` as rlm's entries in the lists under `keys`. Only what this empties is removed."""
    with _editing(settings, keys) as lists:
        for name in {**lists, **wanted}:
            entries = lists.get(name, [])
            if not isinstance(entries, list):
                if name in wanted:
                    raise ValueError(f'"{".".join([*keys, name])}" is not a list')
                continue
            own = [entry for entry in entries if any(hook_commands(entry, mark))]
            if own != wanted.get(name, []):
                kept = [entry for entry in entries if entry not in own or _keeps_others(entry, mark)]
                lists[name] = kept + wanted.get(name, [])
                if not lists[name]:
                    del lists[name]


def hook_commands(entry: object, mark: str) -> Iterator[str]:
    """rlm's commands in a hook, or in a group or list of them."""
    if isinstance(entry, dict | list):
        for value in entry.values() if isinstance(entry, dict) else entry:
            yield from hook_commands(value, mark)
    elif isinstance(entry, str) and mark in entry:
        yield entry


def section(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = settings.get(key)
        if value is not None and not isinstance(value, dict):
            raise ValueError(f'"{key}" is not an object')
        settings = value or {}
    return settings


def _keeps_others(group: Any, mark: str) -> bool:
    """Takes rlm's hooks out of a group, and says whether any of the user's are left."""
    if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
        return False
    group["hooks"] = [hook for hook in group["hooks"] if not any(hook_commands(hook, mark))]
    return bool(group["hooks"])


@contextmanager
def _editing(settings: dict[str, Any], keys: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The object under `keys`, which is made if it gains entries, and removed if it loses its last."""
    if not keys:
        yield settings
        return
    inner = section(settings, keys[0])
    had_entries = bool(inner)
    with _editing(inner, keys[1:]) as innermost:
        yield innermost
    if inner:
        settings[keys[0]] = inner
    elif had_entries:
        del settings[keys[0]]
