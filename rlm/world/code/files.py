"""Decides which files a one-off command is shown, and under what names."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rlm.config.settings import Settings
from rlm.errors import NotFoundError, UsageError
from rlm.ingest.names import slashed
from rlm.ingest.paths import source_name
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText
from rlm.world.code.output import SOURCE_PREFIX

_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
_NAME_BYTES = 240


class Privacy:
    """The folders that no command is shown, whatever is asked for."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._own = [os.path.realpath(folder) for folder in (settings.home, store.folder)]
        self._home = os.path.realpath(os.path.expanduser("~"))

    def folders(self) -> list[str]:
        return [*self._own, self._home, os.path.join(self._home, ".local")]

    def objection(self, path: str) -> str | None:
        """Why this resolved path cannot be shown. Landlock cannot hide a part of a folder, so it is all or nothing."""
        place = Path(path)
        if Path(self._home).is_relative_to(place):
            return "it holds the user's whole home folder"
        if any(Path(folder).is_relative_to(place) for folder in self._own):
            return "it holds rlm's own data"
        if any(map(place.is_relative_to, self._own)):
            return "it is part of rlm's own data"
        if Path(os.path.realpath(tempfile.gettempdir())).is_relative_to(place):
            return "it holds other programs' temporary files"
        if any(map(place.is_relative_to, _KERNEL_FOLDERS)):
            return "it belongs to the kernel"
        return None


def checked_path(given: str, allowed: Callable[[str], str], privacy: Privacy) -> tuple[str, str]:
    """The name that a file or folder asks for, and where it really is."""
    if not given or "\0" in given:
        raise UsageError(f"{given[:200]!r} is not a path. Name a file or a folder.")
    try:
        path = os.path.realpath(allowed(given))
        mode = os.stat(path).st_mode
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "not a valid name")
        raise NotFoundError(
            f"File not found: {given[:200]!r} ({cause}). Name a file or a folder, not a glob."
        ) from None
    objection = privacy.objection(path)
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        objection = "it is a pipe, socket or device"
    if objection:
        raise UsageError(f'Commands cannot be shown "{source_name(path)}": {objection}. Name just the files needed.')
    return _base_name(given) or _base_name(path), path


@contextmanager
def shown(store: Store, named: Sequence[Document], paths: Sequence[tuple[str, str]]) -> Iterator[dict[str, str]]:
    """The files of documents and then the paths, each by a name of its own."""
    given: dict[str, str] = {}
    with ExitStack() as stack:
        for document in named:
            path = stack.enter_context(StoredText(store, document).as_file())
            name = "" if document.source.startswith(SOURCE_PREFIX) else _base_name(document.source)
            given[_unique(name or document.id, given)] = os.path.realpath(path)
        for name, path in paths:
            given[_unique(name, given)] = path
        yield given


def _base_name(source: str) -> str:
    name = slashed(source).rstrip("/").rpartition("/")[2].replace("\0", "")
    name = name.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")
    return "" if name in (".", "..") else name


def _unique(name: str, taken: dict[str, str]) -> str:
    stem, suffix = os.path.splitext(name)
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}{suffix}"
    return name
