"""What runs on a Dask worker. It finds keys and endpoints in its own environment and config.yaml."""

import asyncio
import os
import tempfile
import threading
import zlib
from collections import Counter
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rlm.config.settings import Settings, load_settings
from rlm.errors import RLMError, UsageError
from rlm.ingest.limits import Limits
from rlm.ingest.skips import Skip
from rlm.ingest.workers import WorkerLost, Workers
from rlm.models.catalog import ModelSpec, resolve
from rlm.models.connect import connect
from rlm.models.protocol import Connection, ModelError, Reply, Request

T = TypeVar("T")

UNKNOWN_PASS = "unknown pass"
MOST_BYTES = 32 * 2**20
"""A larger file or text does not travel, since Dask holds each task whole in memory."""

_IDLE_SECONDS = 600


class Wanted(NamedTuple):
    """A model as the coordinator knows it.

    Its reservations rest on this, so it holds whatever a worker's own settings say.
    """

    name: str
    context_window: int
    max_output_tokens: int
    params: dict[str, Any]


@dataclass
class _Guest:
    """One coordinator's models. They close when idle, since a coordinator that is killed never says goodbye."""

    settings: Settings
    specs: dict[str, ModelSpec]
    models: dict[str, Connection] = field(default_factory=dict)
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    busy: Counter[str] = field(default_factory=Counter)
    timer: asyncio.TimerHandle | None = None

    async def model(self, name: str) -> Connection:
        async with self.opening:
            if name not in self.models:
                self.models[name] = await connect(self.specs[name], self.settings, lambda *_: None)
            if self.timer is None:
                self._close_later()
            return self.models[name]

    async def complete(self, name: str, request: Request) -> Reply:
        self.busy[name] += 1
        try:
            return await (await self.model(name)).complete(request)
        finally:
            self.busy[name] -= 1
            self._close_later()

    def _close_later(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = _loop().call_later(_IDLE_SECONDS, lambda: _loop().create_task(self.close_idle()))

    async def close_idle(self) -> None:
        async with self.opening:
            for name in list(self.models):
                if not self.busy[name]:
                    await self.models.pop(name).aclose()


_guests: dict[str, _Guest] = {}
_parsers = Workers()
_parsing = threading.Semaphore(os.cpu_count() or 1)
_starting = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _started_loop()


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    """Starts an event loop in a thread. It is not Dask's own, whose heartbeats must not wait for an SDK."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rlm", daemon=True).start()
    return loop


def _wait(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


async def admit(pass_: str, wanted: Sequence[Wanted]) -> int | str:
    """Gets the models ready. Gives the number of cores, or what is wrong.

    The pass lives in this process alone. A task that Dask runs again on a restarted worker is therefore turned away.
    """

    async def prepare() -> int | str:
        try:
            settings = load_settings()
            specs = {one.name: replace(resolve(one.name, settings), **one._asdict()) for one in wanted}
            guest = _Guest(settings, specs)
            for name in specs:
                await guest.model(name)
        except (RLMError, OSError) as error:
            return str(error)
        _guests[pass_] = guest
        return os.cpu_count() or 1

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(prepare(), _loop()))


def dismiss(passes: Sequence[str]) -> None:
    for guest in filter(None, (_guests.pop(pass_, None) for pass_ in passes)):
        asyncio.run_coroutine_threadsafe(guest.close_idle(), _loop())


def complete(pass_: str, name: str, request: Request) -> object:
    """Makes one call on this worker.

    A failure is returned, not raised, so that no setting of Dask's can make it try again.
    """
    if (guest := _guests.get(pass_)) is None:
        return UNKNOWN_PASS
    try:
        return _wait(guest.complete(name, request))
    except ModelError as error:
        return [str(error), error.fault, error.retry_after, error.billed, error.tokens, error.request_id]
    except Exception as error:  # noqa: BLE001 - the outermost edge
        return [f"{type(error).__name__}: {error}", "fatal", None, True, None, None]


def extract(
    pass_: str, target: str, content: bytes, format: str, encoding: str | None, seconds: float, limits: list[Any]
) -> object:
    if pass_ not in _guests:
        return UNKNOWN_PASS
    try:
        with _parsing, tempfile.TemporaryDirectory(prefix="rlm-") as folder:
            source, out = Path(folder, "source"), Path(folder, "text")
            source.write_bytes(content)
            found = _parsers.call(target, [str(source), format, str(out), encoding], seconds, Limits(*limits))
            if out.stat().st_size > MOST_BYTES:
                return ["declined"]
            return ["text", found, zlib.compress(out.read_bytes(), 1)]
    except Skip as skip:
        return ["skip", skip.kind, skip.reason]
    except WorkerLost as lost:
        return ["lost", lost.late]
    except (UsageError, OSError):
        # Such as a full disk here, which is no fault of the file's.
        return ["declined"]
