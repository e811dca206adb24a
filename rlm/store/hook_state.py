"""What the hooks remember of one conversation, in plain files: most hooks cannot afford to open the database."""

import json
import os
import time
from binascii import crc32

from rlm.config.home import make_private
from rlm.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "conversations"


def file_name(key: str) -> str:
    """A file name for any text. hashlib takes too long to import, and a rare clash costs only a second look."""
    data = key.encode("utf-8", "replace")
    return f"{crc32(data):08x}{crc32(data[::-1]):08x}"


class HookState:
    def __init__(self, store_folder: str, conversation: str) -> None:
        self.folder = os.path.join(store_folder, FOLDER, file_name(conversation))

    def add(self, kind: str, **facts: object) -> None:
        """Adds an entry in one short append, which parallel hooks cannot interleave."""
        descriptor = self._create("diary.jsonl", os.O_APPEND)
        try:
            files.append(descriptor, b"\n" + json.dumps({"kind": kind, **facts}).encode())
        finally:
            os.close(descriptor)

    def note_pass(self, command: str) -> None:
        """Closes the command's failure, if it has one."""
        if self.unmark("failed", command):
            self.add("mended", key=file_name(command))

    def entries(self) -> "list[dict[str, Any]]":
        try:
            with open(os.path.join(self.folder, "diary.jsonl"), "rb") as file:
                lines = file.read().split(b"\n")
        except FileNotFoundError:
            return []
        # A full disk can leave a line unfinished.
        return list(filter(None, map(_parsed, lines)))

    def mark(self, *key: str) -> bool:
        """Sets a mark, and returns whether it was this call that set it."""
        try:
            os.close(self._create(file_name("\0".join(key)), os.O_EXCL))
        except FileExistsError:
            return False
        return True

    def is_marked(self, *key: str) -> bool:
        return os.path.exists(os.path.join(self.folder, file_name("\0".join(key))))

    def unmark(self, *key: str) -> bool:
        """Clears a mark, and returns whether it was set."""
        try:
            os.unlink(os.path.join(self.folder, file_name("\0".join(key))))
        except FileNotFoundError:
            return False
        return True

    def once_in(self, seconds: float, *key: str) -> bool:
        """Claims a key for this many seconds.

        True for only one of the hooks that report the same event, as two installs do.
        """
        if self.mark(*key):
            return True
        age = time.time() - os.stat(os.path.join(self.folder, file_name("\0".join(key)))).st_mtime
        return age > seconds and self.unmark(*key) and self.mark(*key)

    def _create(self, name: str, flags: int) -> int:
        path, flags = os.path.join(self.folder, name), flags | os.O_WRONLY | os.O_CREAT
        try:
            return os.open(path, flags, 0o600)
        except FileNotFoundError:
            make_private(self.folder)
            return os.open(path, flags, 0o600)


def _parsed(line: bytes) -> "Any":
    try:
        return json.loads(line)
    except ValueError:
        return None
