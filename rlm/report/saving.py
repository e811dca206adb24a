"""Puts a run's page in a file, whole or not at all, and never over something that the run read or wrote."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from rlm.errors import UsageError
from rlm.report.page import render
from rlm.runs.spec import RunSpec
from rlm.runs.trajectory import outline
from rlm.store import documents, files, runs
from rlm.store.database import Store, new_id

_OWN_MARK = b'<meta name="generator" content="rlm '


def save(store: Store, reference: str, path: str) -> None:
    row = runs.get(store, reference)
    if not path:
        raise UsageError("--html needs the name of a file, such as report.html.")
    try:
        target = Path(os.path.realpath(os.path.expanduser(path)))
        if target.is_dir() or path.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise UsageError(f"{path} is a folder or a device. Name a file, or give - for stdout.")
        if target.is_relative_to(os.path.realpath(store.folder)):
            raise UsageError(f"{path} lies in rlm's own store. Name another file.")
        if not target.parent.exists():
            raise UsageError(f"The folder of {path} does not exist. Create it, or name another file.")
        if target.exists():
            _refuse_if_precious(store, row, path, target)
            os.close(os.open(target, os.O_WRONLY))
        draft = target.with_name(f".{new_id('rlm-')}.tmp")
        try:
            with open(draft, "x", encoding="utf-8", newline="") as file:
                file.write(render(store, row.id))
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            files.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {files.cause(error)}. Name another file.") from None


def _refuse_if_precious(store: Store, row: runs.RunRow, path: str, target: Path) -> None:
    setup, seqs = RunSpec.model_validate_json(row.setup), runs.document_seqs(store, row.id)
    held = documents.by_seq(store, seqs)
    cited = outline(store, row).citations if len(held) < len(seqs) else []
    with open(target, "rb") as file:
        is_report = _OWN_MARK in file.read(1000)
    # An earlier report that the run passed over may be replaced.
    sources = {each.source for group in (held, cited, [] if is_report else setup.skipped) for each in group}
    # A member of an archive is named archive!/member.
    if any(_same(name, target) for name in sources | {source.partition("!/")[0] for source in sources}):
        raise UsageError(f"{path} is a source of run {row.id}, and would be overwritten. Name another file.")
    if setup.map and setup.map.out and _same(setup.map.out, target):
        raise UsageError(f"{path} holds the results of run {row.id}, and would be overwritten. Name another file.")
    if len(held) < len(seqs) and not is_report:
        raise UsageError(f"{path} exists, and may be one of the deleted sources of run {row.id}. Name a new file.")


def _same(name: str, target: Path) -> bool:
    try:
        return os.path.isabs(name) and target.samefile(name)
    except (OSError, ValueError):
        return False
