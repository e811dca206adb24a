"""Where Claude Code keeps its settings, and what rlm's entries in them look like."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlm.hosts import entries
from rlm.hosts.claude_code import HOOKS, TIMEOUT_SECONDS
from rlm.hosts.entries import DRAIN, ISOLATED, shell_command

# launcher/rlm looks for this too.
_MARK = entries.hook_mark("claude-code")
_YIELD_TO_PROJECT = (
    '[ -f "$CLAUDE_PROJECT_DIR/.claude/rlm/project.json" ] && '
    f'grep -qsF "{_MARK}" "$CLAUDE_PROJECT_DIR/.claude/settings.json" && exec {DRAIN}; '
)


@dataclass(frozen=True)
class Scope:
    name: str
    folder: Path
    """Holds settings.json, skills, agents and commands."""
    servers: Path

    @property
    def settings(self) -> Path:
        return self.folder / "settings.json"

    @property
    def receipt(self) -> Path:
        return self.folder / "rlm" / f"{self.name}.json"

    @property
    def arguments(self) -> str:
        """What follows `rlm install` to name this scope."""
        return "claude-code --project" if self.name == "project" else "claude-code"


def user_scope() -> Scope:
    if chosen := os.environ.get("CLAUDE_CONFIG_DIR"):
        folder = Path(chosen).absolute()
        return Scope("user", folder, folder / ".claude.json")
    return Scope("user", Path.home() / ".claude", Path.home() / ".claude.json")


def project_scope(project: Path) -> Scope:
    return Scope("project", project / ".claude", project / ".mcp.json")


def server_entry(python: str) -> dict[str, Any]:
    """The settings entry that starts rlm's server. Claude Code starts a server in the project's folder."""
    return {"type": "stdio", "command": python, "args": [*ISOLATED, "rlm", "serve", "--root", "."]}


def hook_command(python: str, event: str, scope: Scope) -> str:
    first = _YIELD_TO_PROJECT if scope.name == "user" else ""
    run = f"{shell_command(python)} hook claude-code {event.lower()} 2>/dev/null"
    if event != "SessionStart":
        return f"{first}{run} || {DRAIN}"
    notice = (
        f"rlm is not working: {python} is gone, or lacks rlm or its dependencies. "
        f"Install rlm again, then run: rlm install {scope.arguments}"
    )
    check = f"{shell_command(python, 'rlm.install.requirements')} 2>/dev/null"
    say = f"printf '%s\\n' {shlex.quote(json.dumps({'systemMessage': notice}))}"
    return f"{first}{check} && {run} || {{ {say}; {DRAIN}; }}"


def hook_groups(python: str, scope: Scope) -> dict[str, dict[str, Any]]:
    return {
        event: ({"matcher": matcher} if matcher else {})
        | {"hooks": [{"type": "command", "command": hook_command(python, event, scope), "timeout": TIMEOUT_SECONDS}]}
        for event, matcher in HOOKS.items()
    }


def own_hooks(settings: dict[str, Any]) -> dict[str, str]:
    """rlm's command for each event that has one."""
    hooks = entries.section(settings, "hooks")
    return {event: command for event, groups in hooks.items() for command in entries.hook_commands(groups, _MARK)}


def set_hooks(settings: dict[str, Any], wanted: dict[str, dict[str, Any]]) -> None:
    entries.set_hooks(settings, ["hooks"], {event: [group] for event, group in wanted.items()}, _MARK)


def set_server(settings: dict[str, Any], wanted: dict[str, Any] | None) -> None:
    entries.set_server(settings, ["mcpServers"], wanted)
