"""One host in one scope: where rlm's parts go, and what they hold."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rlm.config.home import bundled, home_dir
from rlm.hosts import entries
from rlm.hosts.described import ROUTING
from rlm.install.changes import contents, parsed
from rlm.install.descriptions import CATALOG, Host, Part, described, names
from rlm.install.places import Machine
from rlm.install.records import fingerprint


@dataclass(frozen=True)
class Target:
    host: Host
    project: Path | None = None
    machine: Machine = field(default_factory=Machine.here)

    @property
    def scope(self) -> Literal["user", "project"]:
        return "project" if self.project else "user"

    @property
    def arguments(self) -> str:
        """What follows `rlm install` to name this."""
        return f"{self.host.name} --project" if self.project else self.host.name

    @property
    def receipt(self) -> Path:
        """The path of this install's receipt.

        Backups lie beside it. They may hold keys, so they stay out of the project.
        """
        folder = self.machine.folder(self.host)
        # A variable can give a host several sets of settings, each with an install of its own.
        moved = folder if folder != replace(self.machine, variables={}).folder(self.host) else None
        suffix = f"-{fingerprint(os.fsencode(place))[:12]}" if (place := self.project or moved) else ""
        return Path(home_dir(), "installs", self.host.name + suffix, "record.json")

    def path(self, part: Part | None) -> Path | None:
        choices = self.machine.paths(self.host, getattr(part, self.scope)) if part else []
        paths = [Path(self.project or "", choice).absolute() for choice in choices]
        # A file that rlm has written to stays the one, though the host may since have made another.
        there = list(filter(os.path.exists, paths))
        if len(there) > 1:
            there.sort(key=lambda path: not self._has_server(path))
        return next(iter(there or paths), None)

    def _has_server(self, path: Path) -> bool:
        try:
            return path.is_file() and bool(self.server_in(path))
        except ValueError:
            return False

    def values(self, path: Path) -> dict[str, Any]:
        """The values in a settings file. Raises ValueError."""
        return parsed(path, contents(path), comments=self.host.comments).values()

    def entry_in(self, path: Path) -> object:
        """The entry in this file of whatever server is named as rlm's is. Raises ValueError."""
        keys = self.host.server.keys if self.host.server else []
        return entries.section(self.values(path), *keys).get(entries.SERVER)

    def server_in(self, path: Path) -> list[str]:
        """The command line that an install left in this file, if any. Raises ValueError."""
        entry = self.entry_in(path)
        return entries.server_words(entry) if entries.is_installed_server(entry) else []

    def command(self, python: str, shell: str | None) -> str | None:
        if self.machine.system == "windows":
            return entries.windows_command(python, shell)
        return entries.shell_command(python)

    def server_arguments(self, roots: Sequence[str]) -> list[str]:
        assert self.host.server
        confined = [word for root in roots or [self.host.server.root[self.scope]] for word in ("--root", root)]
        return [*entries.ISOLATED, "rlm", "serve", *confined, "--tool-names", self.host.server.tool_names]

    def server_entry(self, python: str, roots: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keys that rlm sets, and the defaults."""
        assert self.host.server
        template = self.host.server.entry
        entry = _filled(template, {"{python}": python, "{args}": self.server_arguments(roots)})
        defaults = {key: value for key, value in entry.items() if value == template[key]}
        return {key: value for key, value in entry.items() if key not in defaults}, defaults

    def hook_entries(self, python: str) -> dict[str, Any]:
        """rlm's hook entries, by event. Empty if the host's shell could not be given the interpreter's path."""
        hooks, windows = self.host.hooks, self.machine.system == "windows"
        if not hooks or not (start := self.command(python, hooks.windows_shell)):
            return {}
        template = hooks.windows_entry if windows and hooks.windows_entry else hooks.entry
        # To many hosts, a hook that fails is a refusal of the tool call.
        quiet = "" if windows else f" 2>/dev/null || {entries.DRAIN}"
        return {
            event: _filled(
                extra | template,
                {"{event}": event, "{command}": f"{start} hook {self.host.name} {event.lower()}{quiet}"},
            )
            for event, extra in hooks.events.items()
        }

    def files(self, python: str) -> dict[Path, bytes]:
        """The contents of the files that are wholly rlm's, by path."""
        files = {}
        if skills := self.path(self.host.skill):
            source = Path(bundled("skills"))
            for path in (source / "rlm" / "SKILL.md", *sorted(source.glob("rlm/references/*.md"))):
                files[skills / path.relative_to(source)] = path.read_bytes()
        if instructions := self.path(self.host.instructions):
            files[instructions] = f"# rlm\n\n{ROUTING}\n".encode()
        if self.host.plugin and (plugin := self.path(self.host.plugin)):
            words = json.dumps([python, *entries.ISOLATED, "rlm", "hook", self.host.name])
            parts = self.host.plugin.template
            parts = [parts] if isinstance(parts, str) else parts
            template = "".join((CATALOG / part).read_text("utf-8") for part in parts)
            files[plugin] = re.sub(r"\bRLM_HOOK\b", lambda _: words, template).encode()
        return files


def all_targets() -> list[Target]:
    """Every host, for the user and for the project in the working directory."""
    here = Path.cwd()
    projects = [None] if here.resolve() == Path.home().resolve() else [None, here]
    return [Target(described(name), project) for name in names() for project in projects]


def _filled(template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [one for item in template for one in (values[item] if item == "{args}" else [_filled(item, values)])]
    return values.get(template, template)
