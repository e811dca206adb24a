"""Keeps the files that code saves for the user, in a folder of their session's."""

import filecmp
import itertools
import os
import re
import shutil
import unicodedata
from pathlib import Path

from rlm.errors import UsageError
from rlm.store import files
from rlm.store.database import Store, new_id

MOST_FILES = 200
MOST_BYTES = 500 * 2**20
"""For all of one run's files together."""

_NAME_BYTES = 200
# What is no file name on some system. A name with a dot in front could be a tool's settings where it is copied to.
_BAD_PART = re.compile(
    r"\A(?:\.|\Z|(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))|[. ]\Z"
    r'|[\\:*?"<>|\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]',
    re.IGNORECASE,
)


def folder(store: Store, session_id: str, owner: str = "") -> Path:
    """Where the files of a run or a cell are kept, or with no owner, all of a session's."""
    return Path(os.path.abspath(store.path("saved", session_id)), owner)


def checked_name(given: str) -> str:
    """The name within the folder, with `/` between its parts."""
    name = given.removeprefix("./").removeprefix("out/")
    if name.startswith(("/", "~")) or ".." in re.split(r"[/\\]", name):
        raise UsageError(f"{given[:200]!r} lies outside out/. Give a plain name, such as errors.csv.")
    if len(name.encode()) > _NAME_BYTES or any(map(_BAD_PART.search, name.split("/"))):
        raise UsageError(
            f"{given[:200]!r} cannot be a saved file's name. Use at most {_NAME_BYTES} bytes, with no dot in front "
            'and none of \\ : * ? " < > |.'
        )
    return name


def listing(root: Path) -> dict[str, Path]:
    """The files by name, in order. One that is still being written has a dot in front."""
    paths = sorted(path for path in root.rglob("[!.]*") if path.is_file())
    return {path.relative_to(root).as_posix(): path for path in paths}


def put(store: Store, root: Path, name: str, data: bytes) -> None:
    """Writes a file whole or not at all, in place of any of that name."""
    others = {other: path for other, path in listing(root).items() if other != name}
    if len(others) >= MOST_FILES:
        raise UsageError(f"{name} was not kept: at most {MOST_FILES} files can be saved. Put them together.")
    if len(data) + sum(path.stat().st_size for path in others.values()) > MOST_BYTES:
        raise UsageError(f"{name} was not kept: the saved files may hold {MOST_BYTES >> 20} MB in all. Save less.")
    for other in others:
        shorter, longer = sorted((f"{_folded(name)}/", f"{_folded(other)}/"), key=len)
        if longer.startswith(shorter):
            raise UsageError(f"{name} was not kept, as it clashes with the saved file {other}. Give another name.")
    target = root / name
    draft = target.with_name(f".{new_id('x')}")
    with store.explaining():
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            files.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def check_out_dir(path: str | os.PathLike[str]) -> str:
    """Makes the path absolute. Refuses one where no folder can be, before anything is spent."""
    target = Path(os.path.abspath(os.path.expanduser(path)))
    existing = next(place for place in (target, *target.parents) if os.path.lexists(place))
    if not os.fspath(path) or not existing.is_dir():
        raise UsageError(f'--out-dir needs a folder, and "{existing if os.fspath(path) else ""}" is not one.')
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(f"--out-dir cannot be written, as {existing} is read-only. Name another folder.")
    return str(target)


def copy_out(source: Path, wanted: Path) -> Path:
    """Copies a file to this path, or if another file is there, beside it as name-2, name-3 and so on."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    target = wanted
    for number in itertools.count(2):
        if not os.path.lexists(target):
            break
        if target.is_file() and filecmp.cmp(source, target, shallow=False):
            return target
        target = wanted.with_stem(f"{wanted.stem}-{number}")
    with open(source, "rb") as original, open(target, "xb") as copy:
        try:
            shutil.copyfileobj(original, copy)
            copy.flush()
        except OSError:
            target.unlink(missing_ok=True)
            raise
    return target


def _folded(name: str) -> str:
    """The name folded as macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()
