"""What every install keeps and reports, and how it knows its own files."""

import hashlib
import os
import re
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

import rlm
from rlm.errors import RLMError
from rlm.install.changes import Change, apply, contents


class Receipt(BaseModel):
    """What an install wrote, so that a later one can tell rlm's files from the user's."""

    version: str = ""
    python: str = ""
    files: dict[str, str] = {}
    """The fingerprint of each file that is wholly rlm's."""
    created: list[str] = []
    settings: dict[str, str] = {}
    """The fingerprint of each settings file as rlm last left it."""
    roots: list[str] = []

    def encoded(self) -> bytes:
        return self.model_dump_json(indent=2, exclude_defaults=True).encode() + b"\n"


class ChangedFile(BaseModel):
    path: str
    action: str


class PlannedFile(ChangedFile):
    diff: str


class Outcome(BaseModel):
    host: str
    title: str
    scope: str
    dry_run: bool = False
    changes: list[PlannedFile | ChangedFile] = []
    warnings: list[str] = []
    by_hand: bool = False
    """rlm writes nothing for this host."""
    steps: list[str] = []
    """What is left for the user to do or to know."""
    snippet: str = ""

    def carry_out(self, changes: Sequence[Change], *, unlisted: Sequence[Change] = ()) -> Self:
        changes = [change for change in changes if change.before != change.after]
        if self.dry_run:
            self.changes = [PlannedFile(path=str(one.path), action=one.action, diff=one.diff) for one in changes]
        else:
            apply([*unlisted, *changes])
            self.changes = [ChangedFile(path=str(one.path), action=one.action) for one in changes]
        return self


def read_receipt(path: Path) -> Receipt:
    try:
        return Receipt.model_validate_json(contents(path) or b"{}")
    except ValidationError:
        return Receipt()


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def own_files(wanted: Mapping[Path, bytes], written: Mapping[Path, Collection[str]]) -> tuple[list[Change], list[str]]:
    """Plans for `wanted` to replace `written`, and warns of each file that has none of its fingerprints."""
    changes, warnings = [], []
    for path in sorted({*wanted, *written}):
        before, after = contents(path), wanted.get(path)
        if before is None or before == after or fingerprint(before) in written.get(path, ()):
            changes.append(Change(path, before, after))
        else:
            advice = " Delete it and install again to get rlm's." if after else ""
            warnings.append(f"{path} is not as rlm wrote it, so it was left alone.{advice}")
    return changes, warnings


def check_text(*paths: str | Path) -> None:
    for path in map(str, paths):
        if re.search("[\ud800-\udfff]", path):
            raise RLMError(f"The path {path!a} is not UTF-8, so settings cannot hold it. Rename it, and try again.")


def variable_warnings(*paths: str) -> list[str]:
    """Warns of each path that a host may take to hold a variable.

    Many hosts fill in variables throughout their settings, and have no way to quote one.
    """
    return [
        f"The host may take {found[0]} in {path} for a variable. If rlm does not start, use a path without it."
        for path in paths
        if os.path.exists(path) and (found := re.search(r"\$\{[^}]+\}|\$[A-Za-z_]\w*", path))
    ]


def lost_roots(old: Sequence[str], new: Sequence[str]) -> list[str]:
    return [f"The server's entry had --root {root}, which this install drops." for root in old if root not in new]


def check_reachable(python: str) -> None:
    """Raises unless this interpreter imports this copy of rlm.

    A host starts rlm with no help from the working directory or PYTHONPATH.
    """
    code = "import os, sys, rlm; sys.stdout.buffer.write(os.fsencode(rlm.__file__))"
    found = subprocess.run([python, "-E", "-P", "-c", code], capture_output=True)
    if os.path.realpath(os.fsdecode(found.stdout)) != os.path.realpath(rlm.__file__):
        raise RLMError(
            f"This copy of rlm ({os.path.dirname(rlm.__file__)}) is not installed in {python}, so a host could not "
            "start it. Install it with pip or pipx, and use that rlm. Claude Code's plugin needs no rlm install."
        )
