"""Tells whether a folder is on a network file system, where SQLite's locks and shared memory cannot be trusted."""

import os
import re
import sys
from contextlib import suppress

_MOUNTS = "/proc/self/mounts"
_REMOTE = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|webdav|davfs|9p|afs|ceph|glusterfs|lustre|gpfs|beegfs|panfs|ncpfs|vboxsf"
    r"|fuse\.(sshfs|rclone|s3fs|gcsfuse|glusterfs|ceph-fuse|juicefs|mountpoint-s3|blobfuse\d?)"
)
_DRIVE_REMOTE = 4


def warning(folder: str) -> str | None:
    kind = _file_system(os.path.realpath(folder))
    if not _REMOTE.fullmatch(kind):
        return None
    return (
        f"The store at {folder} is on a network file system ({kind}), where it can be damaged, above all if two "
        "machines use it. Set RLM_HOME to a folder on a local disk."
    )


def first_warning(store_folder: str) -> str | None:
    """Any warning of a network file system, but only the first time that a store is asked about."""
    try:
        os.close(os.open(os.path.join(store_folder, "disk-checked"), os.O_CREAT | os.O_EXCL, 0o600))
    except OSError:
        return None
    return warning(store_folder)


def _file_system(path: str) -> str:
    if sys.platform == "win32":
        import ctypes

        root = os.path.splitdrive(path)[0] + "\\"
        return "smb" if ctypes.windll.kernel32.GetDriveTypeW(root) == _DRIVE_REMOTE else ""
    else:
        holders = [(place, kind) for place, kind in _mounts() if os.path.commonpath([path, place]) == place]
        # A later mount hides an earlier one at the same place.
        return max(reversed(holders), key=lambda mount: len(mount[0]), default=("", ""))[1]


def _mounts() -> list[tuple[str, str]]:
    """Each mount's place and kind. None where the system does not say."""
    with suppress(OSError):
        if sys.platform == "darwin":
            import subprocess

            listing = subprocess.run(["/sbin/mount"], capture_output=True, check=False).stdout
            return re.findall(r" on (/.*) \((\w+)", os.fsdecode(listing))
        with open(_MOUNTS, "rb") as file:
            found = re.findall(r"^\S+ (/\S*) (\S+)", os.fsdecode(file.read()), re.MULTILINE)
        return [(re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), place), kind) for place, kind in found]
    return []
