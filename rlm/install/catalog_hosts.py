"""Adds rlm to a host of the catalog, and takes it out again."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import rlm
from rlm.config.home import make_private
from rlm.errors import RLMError, UsageError
from rlm.hosts import entries
from rlm.install.changes import Change, backup, backup_path, contents, edited, parsed, remove_if_empty
from rlm.install.descriptions import described
from rlm.install.differences import is_same, rendered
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
from rlm.install.targets import Target


def chosen_target(name: str, project: bool) -> Target:
    target = Target(described(name), Path.cwd() if project else None)
    server = target.host.server
    if project and Path.cwd().resolve() == Path.home().resolve():
        raise UsageError(f"{Path.home()} holds your own settings. Run this in a project, or leave out --project.")
    if project and server and server.user and not server.project:
        raise UsageError(f"rlm knows of no project settings in {target.host.title}. Leave out --project.")
    return target


def install(target: Target, *, roots: Sequence[Path] = (), dry_run: bool = False) -> Outcome:
    host, python, old = target.host, sys.executable, read_receipt(target.receipt)
    folders = _roots(target, roots, old)
    outcome = Outcome(host=host.name, title=host.title, scope=target.scope, dry_run=dry_run)
    check_text(python, *folders, *_settings_files(target), target.receipt)
    outcome.steps, outcome.warnings = _steps(target, python, folders), variable_warnings(python, *folders)
    if not roots and any(Path.home().resolve().is_relative_to(os.path.realpath(folder)) for folder in folders):
        outcome.warnings.append("The server can read your whole home folder. --root DIR narrows that.")
    if not roots and (server := host.server):
        outcome.warnings += lost_roots(_present_roots(target), folders or [server.root[target.scope]])
    check_reachable(python)
    if _is_by_hand(target):
        outcome.by_hand = True
        if host.server:
            outcome.steps.append(host.server.paste)
            outcome.snippet = _snippet(target, python, folders)
        return outcome
    try:
        settings = [
            edited(path, partial(_edit, target, path, python, folders), comments=host.comments)
            for path in _settings_files(target)
        ]
    except RLMError as error:
        if host.server and host.server.paste:
            raise RLMError(f"{error}\n{host.server.paste}\n{_snippet(target, python, folders)}") from None
        raise
    wanted, others = target.files(python), _other_receipts(target)
    shared = {name for other in others for name in other.files}
    written = _written([old, *others], {*map(str, wanted), *(old.files.keys() - shared)})
    files, warnings = own_files(wanted, written)
    outcome.warnings += warnings
    if target.path(host.hooks) and not target.hook_entries(python):
        outcome.warnings.append(
            f"No hooks were added: rlm cannot quote {python} for {host.title}'s shell. "
            "Install rlm under a path with no spaces or signs to get them."
        )
    if os.environ.get("RLM_HOME"):
        outcome.steps.append(f"RLM_HOME is set here. {host.title} and its server need it too, to use the same store.")
    made = {name for other in others for name in other.created}
    receipt = Receipt(
        version=rlm.__version__,
        python=python,
        files={str(path): fingerprint(data) for path, data in wanted.items()},
        created=sorted(
            str(one.path) for one in settings if one.before is None or str(one.path) in {*old.created, *made}
        ),
        settings={
            str(one.path): old.settings.get(str(one.path), "")
            if one.before == one.after
            else fingerprint(one.after or b"")
            for one in settings
        },
        roots=folders,
    )
    return _carry_out(target, outcome, settings, files, receipt.encoded())


def uninstall(target: Target, *, dry_run: bool = False) -> Outcome:
    host, old, others = target.host, read_receipt(target.receipt), _other_receipts(target)
    outcome = Outcome(host=host.name, title=host.title, scope=target.scope, dry_run=dry_run)
    if _is_by_hand(target):
        outcome.by_hand, outcome.steps = True, [f"Remove the server {entries.SERVER} in {host.title}'s own settings."]
        return outcome
    shared = {name for other in others for name in (*other.files, *other.settings)}
    settings = [_removal(target, path, old) for path in _settings_files(target) if str(path) not in shared]
    # Without a receipt, a file is still known to be rlm's if it is what this version would write.
    current = Receipt(files={str(path): fingerprint(data) for path, data in target.files(sys.executable).items()})
    written = _written([old, current], {*old.files, *current.files} - shared)
    files, outcome.warnings = own_files({}, written)
    if shared.intersection([*old.files, *old.settings]):
        outcome.steps = ["What another host's install also uses stays until that is uninstalled."]
    _carry_out(target, outcome, settings, files, None)
    if not dry_run:
        folders = {path.parent for path in written if "rlm" in (path.parent.name, path.parent.parent.name)}
        remove_if_empty([*sorted(folders, reverse=True), target.receipt.parent])
    return outcome


def _is_by_hand(target: Target) -> bool:
    return not target.path(target.host.server)


def _settings_files(target: Target) -> list[Path]:
    return list(dict.fromkeys(filter(None, map(target.path, (target.host.server, target.host.hooks)))))


def _roots(target: Target, given: Sequence[Path], old: Receipt) -> list[str]:
    """The root folders to give the server. Empty where the host itself names the open project."""
    server = target.host.server
    for root in given:
        if not os.path.isdir(os.path.expanduser(root)):
            raise UsageError(f"The root {root} is not a folder. Give --root a folder that exists.")
    if given:
        return [os.path.abspath(os.path.expanduser(root)) for root in given]
    # The user may have edited the entry. But until an install, a project's may have come with a clone.
    present = _present_roots(target) if old.version or not target.project else []
    kept = [root for root in present or old.roots if os.path.isdir(root) or not os.path.isabs(root)]
    if server and target.scope in server.root:
        return [] if kept == [server.root[target.scope]] else kept
    # An application's working directory may be anything, even /.
    return kept or [str(Path.cwd())]


def _present_roots(target: Target) -> list[str]:
    with suppress(ValueError):
        if path := target.path(target.host.server):
            return entries.server_roots(target.entry_in(path))
    return []


def _steps(target: Target, python: str, roots: list[str]) -> list[str]:
    join = subprocess.list2cmdline if target.machine.system == "windows" else shlex.join
    options = join(word for root in roots for word in ("--root", root))
    steps = [*target.host.steps, *(target.host.project_steps if target.project else ())]
    steps = [
        step.replace("{roots}", options).replace("{rlm}", target.command(python, "powershell") or "") for step in steps
    ]
    confined = (
        f"The server reads files only within {', '.join(roots)}. To choose: rlm install {target.arguments} --root DIR"
    )
    return [confined, *steps] if roots else steps


def _snippet(target: Target, python: str, roots: list[str]) -> str:
    assert target.host.server
    values: dict[str, Any] = {}
    entries.set_server(values, target.host.server.keys, *target.server_entry(python, roots))
    return rendered(values, ".json")


def _edit(target: Target, path: Path, python: str | None, roots: list[str], values: dict[str, Any]) -> None:
    """Sets rlm's entries in one file's values. With no interpreter, removes them."""
    server, hooks = target.host.server, target.host.hooks
    if server and path == target.path(server):
        entries.set_server(values, server.keys, *(target.server_entry(python, roots) if python else (None, None)))
    if hooks and path == target.path(hooks):
        by_event = target.hook_entries(python) if python else {}
        keys, wanted = hooks.keys, {event: [entry] for event, entry in by_event.items()}
        if hooks.one_list:
            keys, wanted = keys[:-1], {keys[-1]: list(by_event.values())} if by_event else {}
        if wanted:
            values |= {key: value for key, value in hooks.required.items() if key not in values}
        entries.set_hooks(values, keys, wanted, entries.hook_mark(target.host.name))


def _removal(target: Target, path: Path, old: Receipt) -> Change:
    created = str(path) in old.created and not path.is_symlink()

    def remove(values: dict[str, Any]) -> None:
        _edit(target, path, None, [], values)
        if created and target.host.hooks and values == target.host.hooks.required:
            values.clear()

    change = edited(path, remove, drop_empty=created, comments=target.host.comments)
    if change.after is None or fingerprint(change.before or b"") != old.settings.get(str(path)):
        return change
    # Nobody has touched the file since. Its backup knows more than its values: a list that was empty, say.
    with suppress(ValueError):
        if (copy := contents(backup_path(path, target.receipt.parent))) is not None and not created:
            earlier = parsed(path, copy, comments=target.host.comments)
            remove(values := earlier.values())
            if is_same(values, earlier.values()):
                return replace(change, after=copy)
    return change


def _other_receipts(target: Target) -> list[Receipt]:
    own = target.receipt
    return [read_receipt(path) for path in own.parent.parent.glob(f"*/{own.name}") if path != own]


def _written(receipts: list[Receipt], names: set[str]) -> dict[Path, list[str]]:
    return {Path(name): [receipt.files[name] for receipt in receipts if name in receipt.files] for name in names}


def _carry_out(
    target: Target, outcome: Outcome, settings: list[Change], files: list[Change], receipt: bytes | None
) -> Outcome:
    folder = target.receipt.parent
    backups = [copy for change in settings for copy in backup(change, folder)]
    if not outcome.dry_run and (receipt or backups):
        try:
            make_private(str(folder))
        except OSError as error:
            raise RLMError(f"Cannot create {folder}: {error.strerror}. Nothing was changed.") from None
    return outcome.carry_out([*backups, *files, Change(target.receipt, contents(target.receipt), receipt), *settings])
