"""Keeps a sample's records from replacing those of a whole map."""

import hashlib
import os

from rlm.engine.context import RunContext
from rlm.store import answers


def target_for(run: RunContext, out: str, *, sampled: bool) -> str:
    """The file to write. A sample goes beside any file that an earlier sample did not write."""
    stem, extension = os.path.splitext(out)
    path, number = out, 0
    while sampled and out != "-" and os.path.exists(path) and not _is_a_sample(run, path):
        number += 1
        path = f"{stem}.sample{number if number > 1 else ''}{extension}"
    if path != out:
        run.warn(f"{out} is not from a sample, so it stays as it is. This sample goes to {path}.")
    return path


def note_sample(run: RunContext, path: str) -> None:
    """Remembers that this file, as it is now, holds only a sample."""
    if path != "-":
        answers.keep(run.corpus.store, run.id, [(_key(path), _stamp(path))])


def _is_a_sample(run: RunContext, path: str) -> bool:
    return bool(answers.recall(run.corpus.store, _key(path)) == _stamp(path))


def _key(path: str) -> bytes:
    return hashlib.sha256(b"sample\0" + os.fsencode(os.path.realpath(path))).digest()[:16]


def _stamp(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns]
