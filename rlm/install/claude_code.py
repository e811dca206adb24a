"""Adds rlm's hooks, server, skill, agents and commands to Claude Code, and takes them out again."""

import os
import re
import sys
from pathlib import Path

import rlm
from rlm.config.home import bundled
from rlm.errors import RLMError, UsageError
from rlm.hosts.entries import SERVER, section, server_roots, shell_command
from rlm.install import claude_settings as claude
from rlm.install.changes import Change, backup, contents, edited, parsed, remove_if_empty
from rlm.install.claude_settings import Scope
from rlm.install.records import (
    Outcome,
    Receipt,
    check_reachable,
    check_text,
    fingerprint,
    lost_roots,
    own_files,
    read_receipt,
    variable_warnings,
)

# A receipt may come with a cloned project, so it can name nothing but rlm's own places.
_OWN_FILE = re.compile(r"(skills/rlm/(references/)?|commands/rlm/|agents/rlm-)[\w-]+\.md")


def chosen_scope(project: bool) -> Scope:
    if not project:
        return claude.user_scope()
    scope = claude.project_scope(Path.cwd())
    if scope.folder.resolve() == claude.user_scope().folder.resolve():
        raise UsageError(f"{scope.folder} holds your own settings. Run this in a project, or leave out --project.")
    return scope


def install(scope: Scope, *, dry_run: bool = False) -> Outcome:
    python, old = sys.executable, read_receipt(scope.receipt)
    check_text(python)
    settings = [
        edited(scope.settings, lambda values: claude.set_hooks(values, claude.hook_groups(python, scope))),
        edited(scope.servers, lambda values: claude.set_server(values, claude.server_entry(python))),
    ]
    if os.name != "posix":
        raise RLMError("rlm's hooks need a POSIX shell. On Windows, run Claude Code and rlm under WSL.")
    check_reachable(python)
    wanted = _bundle(python)
    files, warnings = _file_changes(scope, old, wanted)
    present = section(parsed(scope.servers, settings[1].before).values(), "mcpServers").get(SERVER)
    warnings += [*lost_roots(server_roots(present), ["."]), *variable_warnings(python)]
    receipt = Receipt(
        version=rlm.__version__,
        python=python,
        files={name: fingerprint(data) for name, data in wanted.items()},
        created=sorted({*old.created, *(change.path.name for change in settings if change.before is None)}),
    )
    record = Change(scope.receipt, contents(scope.receipt), receipt.encoded())
    return _carry_out(scope, settings, [*files, record], warnings, dry_run)


def uninstall(scope: Scope, *, dry_run: bool = False) -> Outcome:
    old = read_receipt(scope.receipt)
    settings = [
        edited(path, edit, drop_empty=path.name in old.created and not path.is_symlink())
        for path, edit in (
            (scope.settings, lambda values: claude.set_hooks(values, {})),
            (scope.servers, lambda values: claude.set_server(values, None)),
        )
    ]
    # Without a receipt, a file is still known to be rlm's if it is what this version would write.
    old.files = {name: fingerprint(data) for name, data in _bundle(sys.executable).items()} | old.files
    files, warnings = _file_changes(scope, old, {})
    outcome = _carry_out(
        scope, settings, [*files, Change(scope.receipt, contents(scope.receipt), None)], warnings, dry_run
    )
    if not dry_run:
        remove_if_empty(scope.folder / folder for folder in ("skills/rlm/references", "skills/rlm", "commands/rlm"))
    return outcome


def _carry_out(
    scope: Scope, settings: list[Change], files: list[Change], warnings: list[str], dry_run: bool
) -> Outcome:
    own = scope.receipt.parent
    backups = [copy for change in settings for copy in backup(change, own)]
    changes = [change for change in (*backups, *files, *settings) if change.before != change.after]
    # The receipt is true of one machine only, and a backup may hold keys.
    ignore = [Change(own / ".gitignore", None, b"*\n")] if changes and not (own / ".gitignore").exists() else []
    outcome = Outcome(host="claude-code", title="Claude Code", scope=scope.name, warnings=warnings, dry_run=dry_run)
    return outcome.carry_out(changes, unlisted=ignore)


def _bundle(python: str) -> dict[str, bytes]:
    """The files to copy, by their place under Claude Code's folder."""
    source = Path(bundled("skills"), "rlm")
    files = {}
    for path in sorted(source.rglob("*.md")):
        name, data = path.relative_to(source).as_posix(), path.read_bytes()
        if name.startswith("commands/"):
            # rlm may not be on the agent's PATH. Any other character could mean something to YAML or Markdown.
            if re.fullmatch(r"[\w ./+@-]+", python):
                data = re.sub(rb"(?<=[`(])rlm(?= (status|doctor))", shell_command(python).encode(), data)
            files[f"commands/rlm/{path.name}"] = data
        else:
            files[name if name.startswith("agents/") else f"skills/rlm/{name}"] = data
    return files


def _file_changes(scope: Scope, old: Receipt, wanted: dict[str, bytes]) -> tuple[list[Change], list[str]]:
    written = {scope.folder / name: [old.files[name]] for name in filter(_OWN_FILE.fullmatch, old.files)}
    return own_files({scope.folder / name: data for name, data in wanted.items()}, written)
