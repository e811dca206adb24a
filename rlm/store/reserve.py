"""Keeps a little of the disk back. Opening the database and deleting from it both take space before any is freed."""

import os
from contextlib import suppress

from rlm.store import files

_NAME = "reserve"
_LEAST_BYTES = 256 * 1024
# More than SQLite lets its log hold before it moves the pages to the database, which may have to grow for them.
_MOST_BYTES = 6 * 2**20


def free_bytes(folder: str) -> int:
    if hasattr(os, "statvfs"):
        disk = os.statvfs(folder)
        # Some virtual file systems give no figures at all.
        return int(disk.f_bavail * disk.f_frsize) if disk.f_blocks else 2**62
    import shutil

    return shutil.disk_usage(folder).free


def top_up(folder: str, database_bytes: int, *, eagerly: bool = False) -> None:
    """Brings the reserve to its full size.

    Unless `eagerly`, it takes only from a disk with room to spare: another process may have just released it.
    """
    path = os.path.join(folder, _NAME)
    wanted = min(_MOST_BYTES, max(_LEAST_BYTES, database_bytes // _LEAST_BYTES * _LEAST_BYTES))
    with suppress(OSError):
        held = files.tree_bytes(path)
        if held > wanted:
            os.truncate(path, wanted)
        elif held < wanted and (eagerly or free_bytes(folder) > 2 * wanted + _LEAST_BYTES):
            with open(path, "ab", buffering=0) as file:
                # Zeros would take no space on a disk that compresses.
                file.write(os.urandom(wanted - held))


def release(folder: str, size: int = _MOST_BYTES) -> bool:
    """Frees up to `size` bytes of the reserve, and returns whether there was anything to release."""
    path = os.path.join(folder, _NAME)
    try:
        held = os.path.getsize(path)
        os.truncate(path, max(0, held - size))
    except OSError:
        return False
    return held > 0
