"""Compares paths as the system does: macOS and Windows know one file by many spellings."""

import functools
import os
import stat
import sys
import unicodedata
from contextlib import suppress

CASELESS = sys.platform in ("darwin", "win32")
BACKSLASHES = os.sep == "\\"


def slashed(path: str) -> str:
    return path.replace("\\", "/") if BACKSLASHES else path


def folded(text: str) -> str:
    """The text without the differences that the system overlooks: of case, and of how an accent is composed."""
    return unicodedata.normalize("NFC", text).lower() if CASELESS else text


def comparable(path: str) -> str:
    return folded(slashed(path))


def as_listed(path: str) -> str:
    """An absolute path with each name as its folder lists it, so that one file is one source. Links stay."""
    if not CASELESS:
        return path
    folder, name = os.path.split(path)
    if not name:
        return path.upper() if path[1:2] == ":" else path
    folder = as_listed(folder)
    path = os.path.join(folder, name)
    with suppress(OSError):
        spellings = _spellings(folder, os.stat(folder).st_mtime_ns).get(folded(name), [name])
        # A disk or a folder can be set to tell cases apart.
        if name not in spellings and os.path.lexists(path):
            return os.path.join(folder, spellings[0])
    return path


@functools.lru_cache(maxsize=32)
def _spellings(folder: str, modified: int) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        found.setdefault(folded(name), []).append(name)
    return found


def is_link(path: str) -> bool:
    """Whether the path is a symbolic link or a junction, which Windows passes off as a folder."""
    if sys.platform == "win32":
        with suppress(OSError):
            if os.lstat(path).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
                return True
    return os.path.islink(path)
