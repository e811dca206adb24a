"""Turns a model's name into a GGUF file on this machine, fetching and converting it the first time."""

import errno
import os
import re
from pathlib import Path

from filelock import FileLock, Timeout

from rlm.errors import NotFoundError, RLMError, UsageError
from rlm.pretrained import Progress
from rlm.store.files import replace

_QUANTISATIONS = ("q4_k_m", "q8_0", "q5_k_m", "q6_k", "q4_0")
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")


def obtain(name: str, folder: Path, progress: Progress) -> Path:
    """The path of a model's GGUF file, fetched if need be. `name` is a GGUF file or a hub repository."""
    if (
        name.lower().endswith(".gguf")
        or name.startswith(("/", ".", "~"))
        or os.path.isabs(name)
        or os.path.isfile(name)
    ):
        return _checked(Path(name).expanduser(), "Download it again, or name another model.")
    stem = re.sub(r"[^\w.-]", "--", name)
    converted, pointer = folder / f"{stem}.gguf", folder / f"{stem}.path"
    try:
        if not (path := _kept(converted, pointer)):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            lock = FileLock(folder / f"{stem}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                progress(f"Waiting for another run to fetch {name}", 0, None)
                lock.acquire()
            try:
                path = _kept(converted, pointer) or _fetch(name, converted, pointer, progress)
            finally:
                lock.release()
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise RLMError(
            f"Cannot store {name} in {folder}: {error.strerror or error}. "
            f"{'Free some disk space' if full else 'Make that folder writable'}, or set RLM_HOME to another place."
        ) from None
    return _checked(path, f"Delete {path.resolve()}, and the next run will fetch it again.")


def _kept(converted: Path, pointer: Path) -> Path | None:
    path = Path(pointer.read_text("utf-8")) if pointer.is_file() else converted
    return path if path.is_file() else None


def _fetch(repo: str, converted: Path, pointer: Path, progress: Progress) -> Path:
    from rlm.models.local import convert
    from rlm.pretrained import hub

    try:
        names = hub.list_files(repo)
    except hub.Unreachable as error:
        raise RLMError(f"{error} Or use --model local:FILE.gguf, or set an API key.") from None
    if ready := choose_gguf(names):
        first, *_ = [hub.download(repo, name, progress) for name in ready]
        pointer.write_text(str(first.absolute()), "utf-8")
        return first
    shards = sorted(name for name in names if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", name))
    if not shards or not set(convert.DESCRIPTIONS) <= set(names):
        raise convert.unsupported(repo, "it holds neither GGUF files nor safetensors with a tokenizer")
    # The small files settle whether the large ones are worth downloading.
    small = [name for name in (*convert.DESCRIPTIONS, convert.TEMPLATE) if name in names]
    description = convert.describe(repo, {name: hub.download(repo, name) for name in small})
    files = [hub.download(repo, name, progress) for name in shards]
    partial = converted.with_suffix(".partial")
    try:
        convert.write_gguf(description, files, partial, progress)
        replace(partial, converted)
        pointer.unlink(missing_ok=True)
    finally:
        partial.unlink(missing_ok=True)
    return converted


def choose_gguf(names: list[str]) -> list[str]:
    """The files of one quantisation, a common one if there is a choice; several where the model is split."""
    models = sorted(name for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower())
    if not models:
        return []
    chosen = next((name for kind in _QUANTISATIONS for name in models if kind in name.lower()), models[0])
    return [name for name in models if _SHARD.sub("", name) == _SHARD.sub("", chosen)]


def _checked(path: Path, remedy: str) -> Path:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except FileNotFoundError:
        raise NotFoundError(
            f"No model file {path}. Give local: the path of a GGUF file, or a Hugging Face repository as OWNER/NAME."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give local: a readable GGUF file.") from None
    if magic != b"GGUF":
        raise UsageError(f"{path} is damaged, or is not a GGUF file. {remedy}")
    return path
