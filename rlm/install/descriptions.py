"""Reads the catalog, where each host but Claude Code is described by one TOML file.

A path may begin with `~`, `$VARIABLE` or `{folder}`, and a project's is relative. In an entry, `{python}` is the
interpreter, an item `{args}` the server's arguments, `{command}` a hook's command line and `{event}` its event.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from rlm.errors import UsageError, did_you_mean

CATALOG = Path(__file__).with_name("catalog")

System = Literal["linux", "macos", "windows"]
Paths = str | list[str]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Part(_Strict):
    """Where one part of an install goes, for the user and for a project.

    Of several paths, one that a variable gives is used, or else the first that exists, or else the first.
    """

    user: Paths = []
    project: Paths = []


class Server(Part):
    keys: list[str] = ["mcpServers"]
    entry: dict[str, Any] = {"command": "{python}", "args": ["{args}"]}
    """A key without a placeholder is a default, which the user may change."""
    paste: str = ""
    """Says where the entry goes, if rlm has no path for the file or cannot edit it."""
    tool_names: Literal["dotted", "underscore"] = "underscore"
    root: dict[Literal["user", "project"], str] = {}
    """How the host names the open project: `.` if it starts servers there. Without it, a folder is fixed at install."""


class Hooks(Part):
    keys: list[str] = ["hooks"]
    one_list: bool = False
    """`keys` leads to a list for all events, and not to a list for each."""
    entry: dict[str, Any] = {"hooks": [{"type": "command", "command": "{command}"}]}
    windows_entry: dict[str, Any] | None = None
    windows_shell: Literal["powershell", "cmd"] | None = None
    events: dict[str, dict[str, Any]]
    """Each with what it adds to `entry`, such as a matcher."""
    required: dict[str, Any] = {}
    """What the file must hold besides."""


class Plugin(Part):
    template: Paths
    """Files in the catalog, to be joined. `RLM_HOOK` becomes the JSON list of the words before a hook's event."""


class Works(_Strict):
    """The host's cells in docs/hosts.md."""

    replaces: str = "no"
    context: str = "no"


class Host(_Strict):
    name: str
    title: str
    run: str = ""
    """The version that was run. Empty if all this was taken from `sources`."""
    sources: list[str]
    programs: list[str] = []
    folder: Paths | dict[System, Paths] = []
    """The first whose variable is set. The host counts as found if this exists, or a program is on PATH."""
    comments: bool = True
    """Whether its JSON files may have comments."""
    steps: list[str] = []
    """What the user must still do. `{rlm}` is the command that starts rlm, and `{roots}` its --root options."""
    project_steps: list[str] = []
    works: Works = Works()
    server: Server | None = None
    skill: Part | None = None
    """The folder of skills."""
    instructions: Part | None = None
    """A file of rlm's own, which the host adds to every conversation."""
    hooks: Hooks | None = None
    plugin: Plugin | None = None


def names() -> list[str]:
    return sorted(path.stem for path in CATALOG.glob("*.toml"))


@cache
def described(name: str) -> Host:
    if name not in names():
        known = ["claude-code", *names()]
        # "gemini" is closer in spelling to other names than to "gemini-cli".
        close = [one for one in known if one.startswith(f"{name}-")][:1]
        hint = f' Did you mean "{close[0]}"?' if close else did_you_mean(name, known)
        raise UsageError(f'rlm knows no host "{name}".{hint} Choose from {", ".join(known)}.')
    return Host(name=name, **tomllib.loads((CATALOG / f"{name}.toml").read_text("utf-8")))
