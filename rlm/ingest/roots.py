"""Keeps a server's file sources within the folders that it was given."""

import os
from collections.abc import Sequence

from rlm.errors import UsageError
from rlm.ingest.names import as_listed


class Roots:
    """The folders that file sources must lie within.

    With no folders, `anywhere` decides between every path and none.
    """

    def __init__(self, folders: Sequence[str | os.PathLike[str]] = (), *, anywhere: bool = True) -> None:
        self.folders = [as_listed(os.path.realpath(os.path.expanduser(folder))) for folder in folders]
        self._drives = {_drive(os.path.abspath(folder)) for folder in (*folders, *self.folders)}
        self.confining = bool(self.folders) or not anywhere
        for folder in self.folders:
            if not os.path.isdir(folder):
                raise UsageError(f"The root {folder} is not a folder. Give --root a folder that exists.")
        self.project = self.folders[0] if self.folders else os.path.realpath(os.getcwd())
        """Where relative paths start."""

    def holds(self, real_path: str) -> bool:
        return not self.confining or self._spells_a_root(real_path) or self._spells_a_root(as_listed(real_path))

    def _spells_a_root(self, path: str) -> bool:
        return any(os.path.join(path, "").startswith(os.path.join(folder, "")) for folder in self.folders)

    def check(self, path: str) -> str:
        """The path with its links resolved, if it is within a root. The error is the same whether or not it exists."""
        if "\0" in path:
            raise UsageError(f"{path!r} is not a path. Name a file, a folder or a glob.")
        whole = os.path.join(self.project, os.path.expanduser(path))
        # Merely to resolve \\host\share, Windows would connect to that host and sign in as the user.
        if self.confining and len(drive := _drive(whole)) > len("c:") and drive not in self._drives:
            raise UsageError(self.refusal)
        real = os.path.realpath(whole)
        if not self.holds(real):
            raise UsageError(self.refusal)
        return real

    @property
    def refusal(self) -> str:
        if not self.folders:
            return "Over HTTP, file sources need a root. Start the server with --root DIR, or send the text inline."
        return f"It lies outside the server's roots ({', '.join(self.folders)}). Name a path within them."


def _drive(path: str) -> str:
    return os.path.normcase(os.path.splitdrive(path)[0])
