"""Replaces, removes, locks and appends to files that other processes may have open, which Windows takes care over."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

# Enough for a reader or a virus scanner to let go.
_PAUSES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.3, 0.5)
# Windows' codes for access denied, a sharing violation, a lock violation and a mapped file.
_IN_USE = (5, 32, 33, 1224)
# Windows' locks keep readers out too, so this one lies beyond the data.
_LOCKED_BYTE = 2**31 - 2


def in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE


def cause(error: OSError) -> str:
    """Why a file could not be written."""
    if in_use(error) or (sys.platform == "win32" and isinstance(error, PermissionError)):
        return "another program has it open, or it is read-only"
    return error.strerror or str(error)


def replace(source: "str | os.PathLike[str]", target: "str | os.PathLike[str]") -> None:
    _patiently(lambda: os.replace(source, target))


def remove(path: str) -> bool:
    """Removes a file, if it exists. False if the file stays because another process keeps it open."""
    try:
        _patiently(lambda: os.unlink(path))
    except FileNotFoundError:
        pass
    except OSError as error:
        if not in_use(error):
            raise
        return False
    return True


def remove_tree(path: str) -> None:
    """Removes a file or a folder, as far as it can be removed."""
    import shutil

    try:
        os.unlink(path)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def entries(folder: str) -> "list[os.DirEntry[str]]":
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def tree_bytes(path: str) -> int:
    """The size of a file, or of all that is in a folder. What has gone meanwhile counts as nothing."""
    if os.path.isdir(path) and not os.path.islink(path):
        return sum(tree_bytes(entry.path) for entry in entries(path))
    try:
        return os.lstat(path).st_size
    except FileNotFoundError:
        return 0


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Locks a file without waiting, and says whether that worked.

    The lock lasts until the file is closed. Not filelock, which takes a hook too long to import.
    """
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return not try_lock(file.fileno(), shared=True)
    except FileNotFoundError:
        return False


def remove_unless_locked(path: str) -> None:
    try:
        if sys.platform == "win32":
            # Windows removes no file that is open.
            os.unlink(path)
        else:
            with open(path, "rb") as file:
                if try_lock(file.fileno(), shared=True):
                    os.unlink(path)
    except (FileNotFoundError, PermissionError):
        pass


def _patiently(change: Callable[[], None]) -> None:
    for pause in _PAUSES:
        try:
            return change()
        except OSError as error:
            if not in_use(error):
                raise
        time.sleep(pause)
    change()


def append(descriptor: int, data: bytes) -> None:
    """Appends to a file opened with O_APPEND.

    On Windows that is a seek and then a write, and another can come between.
    """
    if sys.platform == "win32":
        import msvcrt

        msvcrt.setmode(descriptor, os.O_BINARY)
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        for pause in _PAUSES:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                break
            except OSError:
                time.sleep(pause)
        else:
            msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
        try:
            os.write(descriptor, data)
        finally:
            os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
    else:
        os.write(descriptor, data)


def sqlite_journals(path: str) -> dict[str, os.stat_result]:
    """The journals that hold part of a SQLite database's state, by path. They lie beside the file, not a link to it."""
    found = {}
    for journal in (os.path.realpath(path) + end for end in ("-wal", "-journal")):
        with suppress(OSError):
            found[journal] = os.stat(journal)
    return {journal: status for journal, status in found.items() if status.st_size}
