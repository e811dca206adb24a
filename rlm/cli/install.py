"""The commands that register rlm with an agent host, and check that it works."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from rlm.cli import options as o
from rlm.cli.output import inert, relative, say, say_json, warn
from rlm.errors import UsageError

if TYPE_CHECKING:
    from rlm.install.records import Outcome

_HOST = "Such as claude-code, codex or cursor. rlm install alone lists them."
_PLANNED = {"created": "would create", "updated": "would update", "removed": "would remove"}

Project = Annotated[bool, Option("--project", help="For the project in this folder, not for the user.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the change, and write nothing.")]
Roots = Annotated[
    list[Path] | None,
    Option("--root", metavar="DIR", help="Let the server read files here, in place of the project. Repeatable."),
]


def install(
    host: Annotated[str | None, Argument(metavar="HOST", help=_HOST, show_default=False)] = None,
    project: Project = False,
    root: Roots = None,
    dry_run: DryRun = False,
    json: o.Json = False,
) -> None:
    """Register rlm's server, hooks and skill with an agent host, or list the hosts."""
    from rlm.install import catalog_hosts, claude_code

    _check_folder()
    if host is None:
        return _list_hosts(json)
    if host != "claude-code":
        outcome = catalog_hosts.install(catalog_hosts.chosen_target(host, project), roots=root or (), dry_run=dry_run)
    elif root:
        raise UsageError("In Claude Code the server reads the folder that it starts in. Leave out --root.")
    else:
        outcome = claude_code.install(claude_code.chosen_scope(project), dry_run=dry_run)
    done = f"Installed. Restart {outcome.title} to use it; rlm doctor checks it."
    _report(outcome, json, done, "Already installed; nothing was changed.")


def uninstall(
    host: Annotated[str, Argument(metavar="HOST", help=_HOST)],
    project: Project = False,
    dry_run: DryRun = False,
    json: o.Json = False,
) -> None:
    """Remove what rlm install added. Stored text stays."""
    from rlm.install import catalog_hosts, claude_code

    _check_folder()
    if host == "claude-code":
        outcome = claude_code.uninstall(claude_code.chosen_scope(project), dry_run=dry_run)
    else:
        outcome = catalog_hosts.uninstall(catalog_hosts.chosen_target(host, project), dry_run=dry_run)
    absent = f"rlm is not installed for this {outcome.scope}; nothing was changed."
    _report(outcome, json, f"Uninstalled. Restart {outcome.title}.", absent)


def doctor(json: o.Json = False) -> None:
    """Try each install's hooks and server, and check the store, the sandbox and the keys."""
    from rlm.install.doctor import examine

    _check_folder()
    report = examine()
    if json:
        say_json(report)
    else:
        width = max(len(check.name) for check in report.checks)
        for check in report.checks:
            say(f"{check.status:7} {check.name:{width}}  {inert(check.detail)}")
            if check.fix:
                say(f"{'':7} {'':{width}}  Fix: {inert(check.fix)}")
    raise Exit(0 if report.ok else 1)


def _check_folder() -> None:
    try:
        Path.cwd()
    except FileNotFoundError:
        raise UsageError("The working directory has been deleted. Change to another, and try again.") from None


def _list_hosts(json: bool) -> None:
    from rlm.install.survey import survey

    listing = survey()
    if json:
        return say_json(listing)
    found = [host for host in listing.hosts if host.found or host.installed]
    for host in found:
        state = f"rlm is installed for this {' and '.join(host.installed)}" if host.installed else "found"
        say(f"{host.name:18} {host.title:27} {state}")
    say("To add rlm to one: rlm install HOST" if found else "No agent host was found.")
    if others := [host.name for host in listing.hosts if host not in found]:
        say(f"rlm install also knows: {', '.join(others)}")


def _report(outcome: "Outcome", json: bool, done: str, unchanged: str) -> None:
    if json:
        return say_json(outcome)
    for change in outcome.changes:
        say(f"{_PLANNED[change.action] if outcome.dry_run else change.action} {relative(change.path)}")
        for line in getattr(change, "diff", "").splitlines():
            say(f"    {inert(line)}")
    warn(outcome.warnings)
    if outcome.by_hand:
        say(f"rlm does not write to {outcome.title}'s settings, so nothing was changed.")
    elif not outcome.changes:
        say(unchanged)
    else:
        say("This was a dry run; nothing was changed." if outcome.dry_run else done)
    for text in filter(None, (*outcome.steps, outcome.snippet)):
        say(text)
