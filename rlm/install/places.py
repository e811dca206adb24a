"""Turns the catalog's paths into those of one machine, without touching its disk."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from rlm.install.descriptions import Host, Paths, System

_SYSTEMS: dict[str, System] = {"darwin": "macos", "win32": "windows"}


@dataclass(frozen=True)
class Machine:
    system: System
    home: str
    variables: Mapping[str, str]

    @classmethod
    def here(cls) -> "Machine":
        return cls(_SYSTEMS.get(sys.platform, "linux"), str(Path.home()), os.environ)

    def folder(self, host: Host) -> PurePath | None:
        choices = host.folder.get(self.system, []) if isinstance(host.folder, dict) else host.folder
        return next(iter(self._resolved(choices, None)), None)

    def paths(self, host: Host, choices: Paths) -> list[PurePath]:
        """Resolves a host's choices of path on this machine.

        A choice that begins with a variable is left out if that is not set, and is the only one if it is.
        """
        return self._resolved(choices, self.folder(host))

    def _resolved(self, choices: Paths, folder: PurePath | None) -> list[PurePath]:
        kind = PureWindowsPath if self.system == "windows" else PurePosixPath
        paths: list[PurePath] = []
        for choice in [choices] if isinstance(choices, str) else choices:
            first, _, rest = choice.partition("/")
            start = folder if first == "{folder}" else self.variables.get(first[1:]) if first[0] == "$" else first
            if start:
                path = kind(start, rest)
                paths.append(kind(self.home, *path.parts[1:]) if path.parts[:1] == ("~",) else path)
                if first[0] == "$":
                    return paths[-1:]
        return paths
