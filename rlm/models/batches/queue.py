"""What the engine asks of a batch queue, whichever provider keeps it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import httpx2

from rlm.models.endpoint import EndpointModel, about_schema
from rlm.models.protocol import ModelError, Reply, Request
from rlm.models.wire import decode, dig, encode

CLOCK_SKEW_SECONDS = 3600
NO_SUCH_API = (404, 405, 501)

Outcome = tuple[str, Reply | ModelError]
"""A request's id, and what became of it. A transient fault means that it may be submitted again as it is."""


@dataclass(frozen=True, slots=True)
class Status:
    ended: bool
    done: int
    results: tuple[str, ...] = ()
    """The paths to fetch, once it has ended."""
    files: tuple[str, ...] = ()
    """The paths to delete, once it is collected."""
    failure: ModelError | None = None
    """Why none of it ran."""
    answered: int = 0
    """How many requests the provider says that it has answered, and so charged for."""


class Undecided(Exception):
    """A batch that may be the one sought cannot be told from another until it ends."""


class Queue(ABC):
    """A provider's batch queue. Every method makes one attempt, and raises ModelError."""

    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]

    def __init__(self, model: EndpointModel) -> None:
        self._model = model
        self._schemas = True

    def line(self, id: str, request: Request) -> bytes:
        """One request, as a line of the file that `upload` and `create` take."""
        body = self._model.body(request if self._schemas else replace(request, schema=None))
        return encode(self._entry(id, body)) + b"\n"

    async def upload(self, file: Path) -> str:
        """Does all that can be done before anything is charged. `create` takes what it returns."""
        return str(file)

    @abstractmethod
    async def create(self, name: str, uploaded: str) -> str:
        """Creates the batch, and gives the provider's id for it."""

    @abstractmethod
    async def find(self, name: str, requests: int, since: float) -> str | None:
        """The id of the batch whose requests' ids begin with `name`, if the provider has it. Raises Undecided."""

    @abstractmethod
    async def status(self, id: str) -> Status: ...

    async def results(self, status: Status) -> AsyncGenerator[Outcome]:
        for path in status.results:
            response = await self._model.exchange("get", path, stream=True)
            try:
                async for line in _lines(response):
                    if isinstance(id := dig(entry := decode(line), "custom_id"), str):
                        yield id, self._outcome(entry)
            except httpx2.HTTPError as error:
                raise self._model.faults.broken(error) from None
            finally:
                await response.aclose()

    def files(self, uploaded: str) -> tuple[str, ...]:
        """The paths to delete if no batch is made of an upload."""
        return ()

    async def tidy(self, files: Iterable[str]) -> None:
        """Deletes files at the provider. Never fails, as nothing rests on it."""
        for path in files:
            with suppress(ModelError):
                await self._model.exchange("delete", path)

    @abstractmethod
    def _entry(self, id: str, body: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _outcome(self, entry: Any) -> Reply | ModelError: ...

    def _answer(self, status: int, body: object) -> Reply | ModelError:
        """Reads a result as the reply to a single call is read."""
        try:
            return self._model.interpret(httpx2.Response(status, content=encode(body)))
        except ModelError as error:
            mended = error.fault == "rejected" and self._model.mend(error.detail)
            if error.fault == "rejected" and about_schema(error) and "effort" not in error.detail:
                self._schemas, mended = False, True
            if mended or error.fault == "throttled":
                error.fault = "transient"
            return error

    def _unrun(self, *, cancelled: bool) -> ModelError:
        fate = "was cancelled at the provider" if cancelled else "expired"
        message = f"{self._model.spec.name}: the batch {fate} before this request ran."
        return ModelError(message, "fatal" if cancelled else "transient")

    async def _object(self, method: str, path: str, field: str, **options: Any) -> Any:
        """A reply that must have this field."""
        response = await self._model.exchange(method, path, **options)
        if dig(body := decode(response.content), field) is None:
            raise self._model.faults.unreadable(response)
        return body

    async def _listed(self, path: str, cursor: str) -> AsyncGenerator[Any]:
        """Yields the provider's batches, newest first."""
        after = ""
        while True:
            page = await self._object("get", f"{path}?limit=100{after}", "data")
            for batch in page["data"]:
                yield batch
            if not (page.get("has_more") and page["data"]):
                return
            after = f"&{cursor}={segment(page['data'][-1]['id'])}"


def segment(id: object) -> str:
    return quote(str(id), safe="")


async def _lines(response: httpx2.Response) -> AsyncGenerator[bytes]:
    """Yields a response's lines. httpx's own method would also break at U+2028, which JSON leaves bare."""
    rest = b""
    async for block in response.aiter_bytes():
        *whole, rest = (rest + block).split(b"\n")
        for line in whole:
            yield line
    yield rest
