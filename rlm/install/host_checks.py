"""Checks each install in a host of the catalog."""

import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import rlm
from rlm.errors import RLMError
from rlm.hosts import entries
from rlm.install.checks import Check
from rlm.install.records import read_receipt
from rlm.install.smoke_tests import SmokeTest
from rlm.install.survey import is_installed
from rlm.install.targets import Target, all_targets


def check_hosts() -> Iterator[Check]:
    sound = False
    for target in filter(is_installed, all_targets()):
        name, fix = f"{target.host.name} {target.scope} install", f"Run: rlm install {target.arguments}"
        try:
            warning = _examine(target)
        except RLMError as error:
            yield Check(name=name, status="broken", detail=str(error), fix=fix)
            continue
        if warning:
            yield Check(name=name, status="warning", detail=warning, fix=fix)
            continue
        yield Check(name=name, status="ok", detail=str(target.path(target.host.server)))
        sound = True
    if sound:
        # They all start this same server, so no command is taken from a file.
        with tempfile.TemporaryDirectory(prefix="rlm-doctor-") as scratch:
            try:
                detail = SmokeTest(Path(scratch), {}).server([sys.executable, *entries.ISOLATED, "rlm", "serve"])
            except RLMError as error:
                yield Check(name="hosts' server", status="broken", detail=str(error), fix="Install rlm again.")
            else:
                yield Check(name="hosts' server", status="ok", detail=detail)


def _examine(target: Target) -> str | None:
    """Checks one install. Gives a warning, or raises RLMError if the install cannot work."""
    host, receipt = target.host, read_receipt(target.receipt)
    python, commands = "", list[str]()
    server_file, hooks_file = target.path(host.server), target.path(host.hooks)
    mark = entries.hook_mark(host.name)
    try:
        if path := server_file:
            python, *arguments = target.server_in(path) or [""]
        if path := hooks_file:
            commands = list(entries.hook_commands(target.values(path), mark))
    except ValueError as error:
        raise RLMError(f"{path} cannot be parsed. {error}. Correct it first.") from None
    if not python:
        raise RLMError(f"{server_file} lacks rlm's server.")
    if not os.path.exists(python):
        raise RLMError(f"{server_file} runs {python}, which has been moved or deleted.")
    for option, root in pairwise(arguments):
        if option == "--root" and os.path.isabs(root) and not os.path.isdir(root):
            raise RLMError(f"The server cannot start: its root, {root}, has been moved or deleted.")
    expected = list(entries.hook_commands(target.hook_entries(python), mark)) if hooks_file else []
    if expected and not commands:
        raise RLMError(f"{hooks_file} lacks rlm's hooks.")
    if python != sys.executable:
        return f"It runs {python}, but this rlm runs in {sys.executable}."
    if receipt.version != rlm.__version__:
        return f"It was made by rlm {receipt.version or 'elsewhere'}, and this is {rlm.__version__}."
    if sorted(commands) != sorted(expected):
        return "Its hooks are not those that this version writes."
    return next((f"{name} is missing." for name in receipt.files if not os.path.exists(name)), None)
