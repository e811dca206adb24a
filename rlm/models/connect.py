"""Opens the model that a spec describes, importing only the SDK that it needs."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from rlm.config.settings import Settings
from rlm.models.apis import APIS
from rlm.models.protocol import Connection
from rlm.models.spec import ModelSpec

if TYPE_CHECKING:
    from rlm.models.batches.queue import Queue


async def connect(spec: ModelSpec, settings: Settings, progress: Callable[[str, int, int | None], None]) -> Connection:
    """Opens a model, and sends it nothing. `progress` hears of a download: what, how much is done, and of how much."""
    connection: Connection = await resolve_name(APIS[spec.api].connect)(spec, settings, progress)
    return connection


@asynccontextmanager
async def open_queue(spec: ModelSpec, settings: Settings) -> AsyncIterator["Queue"]:
    """The batch queue of a model that has one."""
    queue = APIS[spec.api].queue
    assert queue is not None
    async with aclosing(await connect(spec, settings, lambda *_: None)) as connection:
        yield resolve_name(queue)(connection)
