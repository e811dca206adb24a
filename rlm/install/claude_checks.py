"""Finds each install of rlm in Claude Code, and tries it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import rlm
from rlm.errors import RLMError
from rlm.hosts.entries import SERVER, section, server_words
from rlm.install import claude_settings as claude
from rlm.install.changes import contents
from rlm.install.checks import Check
from rlm.install.claude_settings import Scope
from rlm.install.json_settings import JsonSettings
from rlm.install.records import read_receipt
from rlm.install.smoke_tests import SmokeTest

_INSTALL_SECONDS = 300


def check_installs() -> Iterator[Check]:
    user = claude.user_scope()
    project = claude.project_scope(Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()))
    scopes = [user] if project.folder.resolve() == user.folder.resolve() else [user, project]
    found: list[Check] = []
    settings: dict[str, Any] = {}
    plugins: dict[str, Any] = {}
    for path in (*(scope.settings for scope in scopes), project.folder / "settings.local.json"):
        try:
            layer = _read(path)
            plugins |= section(layer, "enabledPlugins")
            settings |= layer
        except (RLMError, ValueError) as error:
            yield Check(name="claude-code", status="broken", detail=str(error), fix=f"Correct {path}.")
            return
    for scope in scopes:
        try:
            found += _check_scope(scope)
        except (RLMError, ValueError) as error:
            found.append(Check(name=f"{scope.name} install", status="broken", detail=str(error)))
    names = {check.name for check in found}
    superseded = any(scope.receipt.exists() and f"{scope.name} install" in names for scope in scopes)
    try:
        found += _check_plugin(user, plugins, superseded)
    except (RLMError, ValueError, LookupError, TypeError) as error:
        detail = f"Its files are missing or damaged: {error}"
        found.append(Check(name="plugin", status="broken", detail=detail, fix="Install the plugin again."))
    if found and settings.get("disableAllHooks"):
        found.append(Check(name="claude-code", status="warning", detail="disableAllHooks is set, so no hook runs."))
    yield from found or [
        Check(name="claude-code", status="note", detail="rlm is not installed. rlm install claude-code does that.")
    ]


def _read(path: Path) -> dict[str, Any]:
    try:
        return JsonSettings((contents(path) or b"").decode()).values()
    except ValueError as error:
        raise RLMError(f"{path} cannot be parsed. {error}.") from None


def _check_scope(scope: Scope) -> Iterator[Check]:
    hooks, receipt = claude.own_hooks(_read(scope.settings)), read_receipt(scope.receipt)
    server: Any = section(_read(scope.servers), "mcpServers").get(SERVER)
    if not (hooks or receipt.python):
        return
    name, fix = f"{scope.name} install", f"Run: rlm install {scope.arguments}"
    python, *arguments = server_words(server) or [receipt.python]
    if python and not os.path.exists(python):
        detail = f"{scope.settings} and {scope.servers} run {python}, which has been moved or deleted."
        yield Check(name=name, status="broken", detail=detail, fix=fix)
        return
    if not server_words(server) or not {"SessionStart", "PostToolUse"} <= hooks.keys():
        lacking = (
            f"{scope.settings} lacks rlm's hooks" if server_words(server) else f"{scope.servers} lacks rlm's server"
        )
        yield Check(name=name, status="broken", detail=f"{lacking}.", fix=fix)
        return
    command = [python, *arguments]
    expected = {event: claude.hook_command(python, event, scope) for event in claude.hook_groups(python, scope)}
    as_written = hooks == expected and arguments == claude.server_entry(python)["args"]
    absent = [file for file in receipt.files if not (scope.folder / file).exists()]
    if python != sys.executable:
        detail = f"It runs {python}, but this rlm runs in {sys.executable}."
    elif receipt.version != rlm.__version__:
        detail = f"It was made by rlm {receipt.version or 'on another machine'}, and this is {rlm.__version__}."
    elif not as_written:
        detail = "Its commands are not those that this version writes."
    else:
        detail = f"{scope.folder / absent[0]} is missing." if absent else ""
    # A project's settings may have come with a clone. Claude Code asks before it runs them, and doctor cannot.
    trusted = scope.name == "user" or (as_written and python == sys.executable)
    if detail:
        yield Check(name=name, status="warning", detail=detail + ("" if trusted else " It was not tried."), fix=fix)
    else:
        yield Check(name=name, status="ok", detail=str(scope.settings))
    if trusted:
        yield from _try(scope.name, hooks, command, {}, f"Install rlm again, then run: rlm install {scope.arguments}")


def _check_plugin(user: Scope, enabled: dict[str, Any], superseded: bool) -> Iterator[Check]:
    place = _plugin_place(user, enabled)
    if place is None:
        return
    if superseded:
        yield Check(name="plugin", status="note", detail="It is idle, as what rlm install registered takes its place.")
        return
    root, data = place
    manifest = _read(root / ".claude-plugin" / "plugin.json")
    if not manifest:
        raise RLMError(f"{root} has been moved or deleted.")
    yield Check(name="plugin", status="ok", detail=str(root))
    hooks = {
        event: groups[0]["hooks"][0]["command"] for event, groups in _read(root / manifest["hooks"])["hooks"].items()
    }
    server = manifest["mcpServers"]["world"]
    command = [server["command"], *(word.replace("${CLAUDE_PLUGIN_ROOT}", str(root)) for word in server["args"])]
    variables = {"CLAUDE_PLUGIN_ROOT": str(root), "CLAUDE_PLUGIN_DATA": str(data)}
    # Claude Code gives its settings' variables to the plugin, and a terminal does not have them.
    if python := section(_read(user.settings), "env").get("RLM_PYTHON"):
        variables["RLM_PYTHON"] = str(python)
    # On its first start, this waits for the plugin's dependencies. The trials will show any failure.
    with suppress(subprocess.TimeoutExpired):
        # A copy of the plugin that has not been updated may still have it in bin.
        folder = "launcher" if (root / "launcher").is_dir() else "bin"
        prepare = ["sh", str(root / folder / "rlm"), "--version"]
        environment = os.environ | variables | {"RLM_PLUGIN_DATA": str(data)}
        subprocess.run(prepare, env=environment, capture_output=True, timeout=_INSTALL_SECONDS)
    yield from _try("plugin", hooks, command, variables, f"Delete {data} to have it built again, or set RLM_PYTHON.")


def _plugin_place(user: Scope, enabled: dict[str, Any]) -> tuple[Path, Path] | None:
    """The plugin's code and its data."""
    if root := os.environ.get("RLM_PLUGIN_ROOT"):
        return Path(root).resolve(), Path(os.environ["RLM_PLUGIN_DATA"])
    folder = user.folder / "plugins"
    for name, entries in section(_read(folder / "installed_plugins.json"), "plugins").items():
        if name.startswith("rlm@") and enabled.get(name) and entries:
            source = _read(folder / "known_marketplaces.json").get(name.partition("@")[2], {}).get("source", {})
            # From a marketplace that is a local folder, Claude Code runs the plugin where it lies.
            in_place = source.get("source") == "directory" and name == "rlm@rlm"
            return Path(source["path"] if in_place else entries[0]["installPath"]), folder / "data" / name.replace(
                "@", "-"
            )
    return None


def _try(name: str, hooks: dict[str, str], server: list[str], variables: dict[str, str], fix: str) -> list[Check]:
    checks = []
    with tempfile.TemporaryDirectory(prefix="rlm-doctor-") as scratch:
        trial = SmokeTest(Path(scratch), variables)
        for part, attempt in (("hooks", partial(trial.hooks, hooks)), ("server", partial(trial.server, server))):
            try:
                checks.append(Check(name=f"{name} {part}", status="ok", detail=attempt()))
            except RLMError as error:
                checks.append(Check(name=f"{name} {part}", status="broken", detail=str(error), fix=fix))
    return checks
