"""Monty's folder `out/`, which is held in memory, so that its code touches no real file."""

from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import NOT_HANDLED, OSAccess

from rlm_sandbox.policy import MAX_SAVED_BYTES

_OUT = PurePosixPath("/out")
_MOST_BYTES = 4 * MAX_SAVED_BYTES


class MemoryFolder:
    """An `rlm_sandbox.names.saving.Folder`."""

    def __init__(self) -> None:
        self._system = OSAccess(max_total_file_bytes=_MOST_BYTES)
        self._known: dict[str, object] = {}

    def answer(self, *, name: Any, args: tuple[Any, ...], **rest: Any) -> Any:
        """Does what Monty asks of the system, if it is about this folder."""
        paths = [PurePosixPath(getattr(each, "path", each)) for each in args[: 2 if name == "Path.rename" else 1]]
        inside = all(path.is_relative_to(_OUT) and ".." not in path.parts for path in paths)
        if inside and self._system.path_is_dir(_OUT):
            return self._system(name=name, args=args, **rest)
        return NOT_HANDLED

    def make(self) -> None:
        self._system.path_mkdir(_OUT, parents=False, exist_ok=True)

    def changed(self) -> list[str]:
        files = (file for file in self._system.files if self._system.path_is_file(file.path))
        now = {str(file.path.relative_to(_OUT)): file.read_content() for file in files}
        known, self._known = self._known, dict(now)
        return sorted(name for name, content in now.items() if known.get(name) != content)

    def read(self, name: str) -> bytes:
        return self._system.path_read_bytes(_OUT / name)

    def write(self, name: str, content: bytes) -> None:
        self._system.path_mkdir((_OUT / name).parent, parents=True, exist_ok=True)
        self._system.path_write_bytes(_OUT / name, content)
        self._known[name] = content
