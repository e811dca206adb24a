"""Changes a set of files all together or not at all."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlm.errors import RLMError
from rlm.install.differences import difference, is_same
from rlm.install.json_settings import JsonSettings
from rlm.install.toml_settings import TomlSettings


@dataclass(frozen=True)
class Change:
    """A file's contents before and after a change. None stands for no file."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int = 0o644
    """For a new file. One that exists keeps its own."""
    diff: str = ""
    """For a settings file: the entries that change."""

    @property
    def action(self) -> str:
        return "created" if self.before is None else "removed" if self.after is None else "updated"


def contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RLMError(f"Cannot read {path}: {error.strerror}. Correct that, and try again.") from None


def parsed(path: Path, data: bytes | None, *, comments: bool = False) -> JsonSettings | TomlSettings:
    """Parses a JSON or TOML settings file. Raises ValueError."""
    try:
        text = (data or b"").decode()
    except UnicodeDecodeError:
        raise ValueError("It is not saved as UTF-8") from None
    return TomlSettings(text) if path.suffix == ".toml" else JsonSettings(text, comments=comments)


def edited(
    path: Path, edit: Callable[[dict[str, Any]], None], *, drop_empty: bool = False, comments: bool = False
) -> Change:
    """Plans the change that `edit` makes to a JSON or TOML file's values. It raises ValueError to refuse them."""
    before = contents(path)
    try:
        settings = parsed(path, before, comments=comments)
        values = settings.values()
        edit(values)
        if is_same(values, settings.values()):
            return Change(path, before, before)
        after = settings.rewritten(values).encode()
    except ValueError as error:
        cause = str(error).rstrip(".")
        raise RLMError(f"Cannot use {path}. {cause}. Nothing was changed: correct the file, and try again.") from None
    # Replacing a file takes no right to write to it, and root needs none.
    if before is not None and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise RLMError(f"{path} is read-only. Nothing was changed: make it writable, and try again.")
    # Comments count as something.
    dropped = drop_empty and not after.strip(b"{} \t\r\n")
    # Settings often come to hold keys.
    return Change(path, before, None if dropped else after, 0o600, difference(settings.values(), values, path.suffix))


def backup_path(path: Path, folder: Path) -> Path:
    return folder / f"{path.name.lstrip('.')}.bak"


def backup(change: Change, folder: Path) -> list[Change]:
    if change.before in (None, change.after):
        return []
    path = backup_path(change.path, folder)
    return [Change(path, contents(path), change.before, 0o600)]


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def apply(changes: Sequence[Change]) -> None:
    done: list[Change] = []
    try:
        for change in changes:
            if contents(change.path) != change.before:
                raise RLMError(f"Another program has just changed {change.path}. Nothing was changed: try again.")
            try:
                _write(change.path, change.after, change.mode)
            except OSError as error:
                raise RLMError(
                    f"Cannot write {change.path}: {error.strerror}. Nothing was changed: correct that, and try again."
                ) from None
            done.append(change)
    except BaseException:
        for change in reversed(done):
            with suppress(OSError):
                _write(change.path, change.before, change.mode)
        raise


def _write(path: Path, data: bytes | None, mode: int) -> None:
    if data is None and not path.is_symlink():
        return path.unlink()
    # A link stays a link: dotfiles are often kept elsewhere.
    target = Path(os.path.realpath(path))
    if data is None:
        return target.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    old = target.stat() if target.exists() else None
    descriptor, draft = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if old and hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(draft, old.st_uid, old.st_gid)
        os.chmod(draft, stat.S_IMODE(old.st_mode) if old else mode)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)
