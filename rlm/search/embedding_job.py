"""Builds a session's vector index in a process of its own, which outlives the command that wanted it."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from filelock import FileLock, Timeout

from rlm.config.settings import Settings, load_settings
from rlm.errors import RLMError
from rlm.ingest.workers import apart, python_command
from rlm.search.encoder import open_encoder
from rlm.search.vectors import VectorFiles, to_index
from rlm.store import documents, files, sessions
from rlm.store.database import Store


def start(store: Store, settings: Settings, session_id: str) -> None:
    """Starts the process that embeds a session's documents.

    A store has one such process at a time. If it is busy with another session, a later search starts this one.
    """
    if files.is_locked(_lock_path(store)):
        return
    command = [*python_command(__name__, "main"), str(settings.home.absolute()), session_id]
    silent = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, **apart())
    threading.Thread(target=process.wait, name="rlm-embedding", daemon=True).start()


def main() -> None:
    home, session_id = sys.argv[1:]
    if sys.platform != "win32":
        os.nice(19)
    settings = load_settings(home)
    store = Store(settings.store_dir)

    def go_on(*_: object) -> None:
        """Raises once the session or the store has been deleted."""
        os.stat(store.folder)
        sessions.get(store, session_id)

    with suppress(Timeout, RLMError, OSError):
        go_on()
        with FileLock(_lock_path(store), timeout=1):
            held = documents.by_seq(store, documents.current_seqs(store, session_id))
            vectors = VectorFiles(store, open_encoder(settings, go_on))
            vectors.build(to_index(held, settings.search.vector_mb), go_on)


def _lock_path(store: Store) -> str:
    return store.path("locks", "embedding")
