"""The host's side of `save` and `out/`: a run keeps the files, and a session makes them artifacts."""

import base64
import binascii
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rlm.ingest.tables.formulas import inert_table
from rlm.repl import CallError, Noted, host_function
from rlm.store import artifacts, saved
from rlm.store.database import Store, new_id
from rlm.world.corpus import Corpus
from rlm_sandbox.policy import MAX_SAVED_BYTES

Base64 = Annotated[str, Field(max_length=MAX_SAVED_BYTES * 4 // 3 + 4)]

TABLES = (".csv", ".tsv", ".tab")

_INLINE_BYTES = 150_000


class RunFiles:
    """A run's files. It begins with those of the run that it follows up."""

    def __init__(self, store: Store, session_id: str, run_id: str, followed: str | None) -> None:
        self._store = store
        self._root = saved.folder(store, session_id, run_id)
        self._lock = threading.Lock()
        # A resumed run replays its cells, which must find the files as they were at first, not as they ended.
        self._current = saved.listing(saved.folder(store, session_id, followed)) if followed else {}
        with store.explaining():
            for name, path in self._current.items():
                if not (self._root / name).exists():
                    (self._root / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, self._root / name)

    @property
    def kept(self) -> dict[str, Path]:
        return saved.listing(self._root)

    @host_function()
    def save(self, name: str, data: Base64) -> str | Noted:
        name, content = _checked(name, data)
        with self._lock:
            replaces = name in self._current and self._current[name].read_bytes() != content
            saved.put(self._store, self._root, name, content)
            self._current[name] = self._root / name
        return Noted(name, f"[{name} replaced the saved file of that name.]") if replaces else name

    @host_function()
    def saved_names(self) -> list[str]:
        with self._lock:
            return sorted(self._current)

    @host_function()
    def saved_data(self, name: str) -> str:
        with self._lock:
            if name not in self._current:
                raise CallError(f"No file {name[:200]!r} has been saved.")
            return base64.b64encode(self._current[name].read_bytes()).decode()


class ArtifactFiles:
    """Makes each saved file an artifact of type "file", which gives its path and, if it is small, its content."""

    def __init__(self, current: Callable[[], Corpus]) -> None:
        self._current = current
        self._lock = threading.Lock()
        self._root: Path | None = None

    def begin_cell(self) -> None:
        """Starts a new cell. Each cell has a folder, so that the limits on files are a cell's."""
        self._root = None

    @host_function()
    def save(self, name: str, data: Base64) -> Noted:
        name, content = _checked(name, data)
        store, session_id = self._current().store, self._current().session_id
        with self._lock:
            root = self._root = self._root or saved.folder(store, session_id, new_id("x"))
            # Each version has a folder too, since an artifact never changes.
            version = f"{len(saved.listing(root)) + 1}/{name}"
            saved.put(store, root, version, content)
        record = {"name": name, "path": str(root / version), "bytes": len(content), **_inline(content)}
        artifact_id = artifacts.add(store, session_id, "file", record, None, {"tool": "rlm.exec.run"})
        return Noted(name, f"[Saved {name} as artifact {artifact_id}: {record['path']}]")


def _checked(name: str, data: str) -> tuple[str, bytes]:
    name = saved.checked_name(name)
    try:
        content = base64.b64decode(data, validate=True)
    except (binascii.Error, ValueError):
        raise CallError("save(): data must be base64.") from None
    return name, inert_table(content) if name.lower().endswith(TABLES) else content


def _inline(content: bytes) -> dict[str, Any]:
    if len(content) > _INLINE_BYTES:
        return {}
    try:
        return {"text": content.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}
