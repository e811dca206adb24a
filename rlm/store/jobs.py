"""Knows which sessions and documents a living process is working on."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Literal

from rlm.errors import InUse
from rlm.store import files, leases, runs, sessions
from rlm.store.database import Store

Kind = Literal["load", "start", "eval", "capture"]

_WORDS: dict[Kind, str] = {
    "load": "A load that is under way",
    "start": "A run that is starting",
    "eval": "An eval that is under way",
    "capture": "A command that rlm capture is running",
}


@contextmanager
def working(store: Store, session_id: str, kind: Kind) -> Iterator[None]:
    """Marks a session as in use by a job.

    Meanwhile neither the session nor any of its documents can be deleted. A run's own lock does that for it.
    """
    with store.explaining():
        lease = store.leases.take(f"{kind}-{session_id}")
    try:
        with store.transaction():
            sessions.get(store, session_id)
        yield
    finally:
        leases.release(lease)


def is_running(store: Store, run_id: str) -> bool:
    with store.explaining():
        return files.is_locked(runs.lock_path(store, run_id))


def any_loading(store: Store) -> bool:
    with store.explaining():
        return any(subject.startswith(("load-", "start-", "eval-")) for subject in store.leases.held())


def user_of(store: Store, session_id: str, seqs: Collection[int] | None = None) -> str | None:
    """The job that uses these documents or, without them, anything of the session, as the subject of a sentence."""
    # Leases first: a run takes its lock before it gives up its lease.
    with store.explaining():
        held = store.leases.held()
    for kind, words in _WORDS.items():
        if f"{kind}-{session_id}" in held:
            return words
    for run_id in runs.of_session(store, session_id):
        if is_running(store, run_id) and (seqs is None or not set(seqs).isdisjoint(runs.document_seqs(store, run_id))):
            return f"Run {run_id}, which is still running,"
    return None


def text_in_use(store: Store, digest: str) -> bool:
    """Whether a job may be reading the text with this hash, or a cache of it."""
    holders = store.rows("SELECT session, seq FROM documents JOIN blobs ON blobs.id = blob WHERE hash = ?", (digest,))
    return any(user_of(store, session_id, [seq]) for session_id, seq in holders)


def require_idle(store: Store, name: str, session_id: str, seqs: Collection[int] | None = None) -> None:
    """Raises InUse if a job is using the session or these documents. To be called in the transaction that deletes."""
    if user := user_of(store, session_id, seqs):
        raise InUse(f"{user} is using {name}, so it was not deleted. Wait for that to end, or stop it.")
