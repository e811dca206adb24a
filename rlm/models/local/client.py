"""Starts the local server's process, talks to it, and ends it."""

import asyncio
import importlib.util
import json
import os
import secrets
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from dataclasses import replace
from typing import IO

from rlm.config.settings import Settings
from rlm.errors import RLMError, UsageError
from rlm.ingest.workers import apart, python_command
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Connection, ModelError, OnText, Reply, Request
from rlm.pretrained import Progress

_EXTRA = ("xllamacpp", "gguf", "huggingface_hub")
_GRACE_SECONDS = 5


class LocalModel:
    """A model whose server is a child of this process."""

    def __init__(self, name: str, address: str, endpoint: Connection, process: Process) -> None:
        self.address = address
        self._name = name
        self._endpoint = endpoint
        self.process = process

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        try:
            return await self._endpoint.complete(request, on_text)
        except ModelError:
            if self.process.returncode is None:
                raise
            raise ModelError(
                f"The server of {self._name} ended with status {self.process.returncode}. "
                "It may have run out of memory: free some, or name a smaller model.",
                "fatal",
            ) from None

    async def aclose(self) -> None:
        try:
            await self._endpoint.aclose()
        finally:
            await _end(self.process)


async def start(spec: ModelSpec, settings: Settings, progress: Progress) -> Connection:
    """Fetches the model if need be, and serves it until `aclose` or the end of this process."""
    if not all(importlib.util.find_spec(name) for name in _EXTRA):
        raise UsageError(
            f'{spec.name} needs the "local" extra, which is not installed. Run pip install ".[local]" in rlm\'s '
            "checkout, or set ANTHROPIC_API_KEY or OPENAI_API_KEY to use a hosted model."
        )
    key = secrets.token_urlsafe(32)
    order = {"model": spec.id, "folder": str(settings.home / "models"), "window": spec.context_window, "key": key}
    with _open_log() as log:
        process = await asyncio.create_subprocess_exec(
            *python_command("rlm.models.local.server", "main"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=log,
            env=_environment(),
            # The terminal's Ctrl-C is for this process, which then ends the child in good order.
            **apart(),
        )
        try:
            assert process.stdin
            process.stdin.write(json.dumps(order).encode() + b"\n")
            # The SDK takes a second to import, which the model spends loading.
            from rlm.models.openai import OpenAIModel

            address = await _await_address(process, spec, log, progress)
            greedy = replace(spec, params={"temperature": 0, **spec.params})
            return LocalModel(spec.name, address, OpenAIModel(greedy, base_url=f"{address}/v1", api_key=key), process)
        except BaseException:
            await _end(process)
            raise


def _open_log() -> IO[bytes]:
    try:
        return tempfile.TemporaryFile()
    except OSError as error:
        raise RLMError(f"Cannot make a temporary file: {error.strerror}. Free some space, or set TMPDIR.") from None


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    # Threads that spin while they wait starve each other as soon as anything else wants a core.
    return {"OMP_WAIT_POLICY": "PASSIVE", **inherited, "PYTHONPATH": os.pathsep.join(sys.path)}


async def _await_address(process: Process, spec: ModelSpec, log: IO[bytes], progress: Progress) -> str:
    assert process.stdout
    path = spec.id
    async for line in process.stdout:
        match json.loads(line):
            case {"label": label, "done": done, "total": total}:
                progress(label, done, total)
            case {"path": str(path)}:
                pass
            case {"address": str(address)}:
                return address
            case {"error": message, "usage": usage}:
                raise UsageError(message) if usage else RLMError(message)
    status = await process.wait()
    raise RLMError(
        f"llama.cpp could not load {path}: {_last_words(log) or f'it ended with status {status}'}. "
        "If the file is damaged, delete it and fetch it again; if it does not fit in memory, name a smaller model."
    )


def _last_words(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 16_384))
    lines = log.read().decode(errors="replace").strip().splitlines()
    # llama.cpp names the cause first, and then each caller adds that it has failed too.
    causes = [line.partition("error loading model: ")[2] for line in lines]
    return next(filter(None, causes), lines[-1] if lines else "")[:300].rstrip(". ")


async def _end(process: Process) -> None:
    """Ends the server's process.

    Closing its input asks the child to go, and lets it remove a half-written file first.
    """
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
    except TimeoutError:
        process.kill()
        await process.wait()
