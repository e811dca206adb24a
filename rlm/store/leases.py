"""Says what running processes are using, so that deletion leaves it alone. A lease ends when its process does.

A process locks one file, `live/OWNER`. Its leases are empty files, `live/OWNER.SUBJECT.NONCE`, and its scratch files
are `incoming/OWNER.NONCE`. Whoever takes a lease then looks for its subject in a transaction, and whoever deletes
looks for leases in one, so at least one of the two sees the other.
"""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rlm.store import files

_OWNER = re.compile(r"p\d+-[0-9a-f]{8}(?=\.)")
# Scratch files of earlier releases name no owner.
_OWNERLESS_SECONDS = 3600


class Leases:
    def __init__(self, store_folder: str) -> None:
        self._folder = os.path.join(store_folder, "live")
        self._incoming = os.path.join(store_folder, "incoming")
        self._owner: tuple[str, int] | None = None
        self._lock = threading.Lock()

    def take(self, subject: str) -> str:
        """Takes a lease on the subject, and returns what to pass to `release`."""
        path = os.path.join(self._folder, f"{self._own()}.{subject}.{os.urandom(6).hex()}")
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        return path

    @contextmanager
    def holding(self, subject: str) -> Iterator[None]:
        lease = self.take(subject)
        try:
            yield
        finally:
            release(lease)

    def held(self) -> set[str]:
        """The subjects of every living process's leases."""
        leases = [entry.name.split(".") for entry in files.entries(self._folder) if "." in entry.name]
        living = set(filter(self._lives, {owner for owner, *_ in leases}))
        return {subject for owner, subject, *_ in leases if owner in living}

    def scratch_path(self) -> str:
        os.makedirs(self._incoming, exist_ok=True)
        return os.path.join(self._incoming, f"{self._own()}.{os.urandom(6).hex()}")

    def abandoned(self) -> list[str]:
        """The scratch files and folders of processes that have ended."""
        found = []
        for entry in files.entries(self._incoming):
            owner = _OWNER.match(entry.name)
            with suppress(FileNotFoundError):
                if not self._lives(owner[0]) if owner else entry.stat().st_mtime < time.time() - _OWNERLESS_SECONDS:
                    found.append(entry.path)
        return found

    def sweep(self) -> None:
        """Removes all that processes which have ended left behind."""
        for path in self.abandoned():
            files.remove_tree(path)
        for entry in files.entries(self._folder):
            if "." in entry.name:
                if not self._lives(entry.name.partition(".")[0]):
                    release(entry.path)
            else:
                files.remove_unless_locked(entry.path)

    def close(self) -> None:
        with self._lock:
            if self._owner:
                (name, descriptor), self._owner = self._owner, None
                os.close(descriptor)
                for entry in files.entries(self._folder):
                    if entry.name.startswith(name):
                        release(entry.path)

    def _own(self) -> str:
        with self._lock:
            while self._owner is None:
                os.makedirs(self._folder, exist_ok=True)
                self.sweep()
                name = f"p{os.getpid()}-{os.urandom(4).hex()}"
                path = os.path.join(self._folder, name)
                descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
                # Until it is locked, another process's sweep may remove it.
                if files.try_lock(descriptor) and os.path.exists(path):
                    self._owner = name, descriptor
                else:
                    os.close(descriptor)
            return self._owner[0]

    def _lives(self, owner: str) -> bool:
        return files.is_locked(os.path.join(self._folder, owner))


def release(lease: str) -> None:
    with suppress(OSError):
        os.unlink(lease)
