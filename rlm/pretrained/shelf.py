"""Turns a small model's name into a network that is ready to run, fetching and converting it the first time."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

from rlm.errors import NotFoundError, RLMError, UsageError
from rlm.pretrained import Progress
from rlm.pretrained.network import CONFIG, GRAPH, TOKENIZER, Network

_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "model.onnx", "onnx/model.onnx")
_CHECKPOINT = "model.safetensors"
_POOLING = "1_Pooling/config.json"

_Fetch = Callable[[str], Path]


def open_network(name: str, folder: Path, progress: Progress) -> Network:
    """`name` is a hub repository or a folder. What is kept under `folder` needs no network again."""
    given = Path(name).expanduser()
    is_path = given.is_absolute() or name.startswith(".") or given.is_dir()
    if is_path and not given.is_dir():
        raise NotFoundError(f"No folder {given}. Name a model's folder, or a Hugging Face repository as OWNER/NAME.")
    kept = folder / (_fingerprint(given) if is_path else re.sub(r"[^\w.-]", "--", name))
    if kept.is_dir():
        with suppress(RLMError), _readable(kept, ""):
            return _opened(kept)
        shutil.rmtree(kept, ignore_errors=True)
    if is_path:
        names = (*_GRAPHS, _CHECKPOINT, _POOLING, CONFIG, TOKENIZER)
        _keep(name, [file for file in names if (given / file).is_file()], given.joinpath, kept, progress)
    else:
        from rlm.pretrained import hub

        _keep(name, hub.list_files(name), partial(hub.download, name, progress=progress), kept, progress)
    return _opened(kept)


@lru_cache(maxsize=4)
def _opened(folder: Path) -> Network:
    return Network(folder)


def _fingerprint(folder: Path) -> str:
    """It changes with the model, so that nothing is kept from the one before."""
    files = sorted([*folder.glob("*.*"), *folder.glob("onnx/*")])
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    return f"folder-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]}"


def _keep(name: str, files: Collection[str], fetch: _Fetch, kept: Path, progress: Progress) -> None:
    if CONFIG not in files or TOKENIZER not in files:
        raise UsageError(f"rlm cannot run {name}: it has no {CONFIG} or no {TOKENIZER}. Name another model.")
    try:
        kept.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent, suffix=".partial") as scratch:
            made = Path(scratch, kept.name)
            made.mkdir()
            _assemble(name, files, fetch, made, progress)
            try:
                os.rename(made, kept)
            except OSError:
                if not kept.is_dir():  # Otherwise another process was quicker.
                    raise
    except OSError as error:
        raise RLMError(
            f"Cannot store {name} in {kept.parent}: {error.strerror or error}. "
            "Free some disk space there, or set RLM_HOME to another place."
        ) from None


def _assemble(name: str, files: Collection[str], fetch: _Fetch, made: Path, progress: Progress) -> None:
    from rlm.pretrained import conversion

    def read_json(file: str) -> dict[str, object]:
        path = fetch(file)
        with _readable(path, name):
            return dict(json.loads(path.read_bytes()))

    config = read_json(CONFIG) | (read_json(_POOLING) if _POOLING in files else {})
    (made / CONFIG).write_text(json.dumps(config), "ascii")
    (made / TOKENIZER).write_text(json.dumps(read_json(TOKENIZER)), "ascii")
    choices = (_CHECKPOINT, *_GRAPHS) if conversion.can_convert(config) else _GRAPHS
    chosen = next((file for file in choices if file in files), None)
    if chosen is None:
        raise UsageError(
            f"rlm cannot run {name}: it has no ONNX file, and only the safetensors of "
            f"{', '.join(conversion.GRAPHS)} are converted. Name another model."
        )
    weights = fetch(chosen)
    progress(f"Preparing {name}", 0, None)
    with _readable(weights, name):
        graph = conversion.to_onnx(config, weights) if chosen == _CHECKPOINT else weights.read_bytes()
    (made / GRAPH).write_bytes(graph)
    with _readable(weights, name):
        Network(made).run(["A trial."])


@contextmanager
def _readable(file: Path, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the libraries' errors have no other base
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][-200:].rstrip(".")
        raise RLMError(
            f"A file of {name} is damaged or cannot be run ({cause}). "
            f"Delete {file.resolve()} and fetch it again, or name another model."
        ) from None
