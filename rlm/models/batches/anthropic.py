"""Anthropic's Message Batches."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import datetime
from typing import Any

from rlm.models.batches.queue import CLOCK_SKEW_SECONDS, Queue, Status, Undecided, segment
from rlm.models.protocol import ModelError, Reply
from rlm.models.wire import count, dig

_PATH = "/v1/messages/batches"
_OPENING, _CLOSING = b'{"requests":[', b"]}"
_ENDINGS = ("succeeded", "errored", "canceled", "expired")
# A result has its error's type, but not the status that a single call would have had.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class AnthropicQueue(Queue):
    most_requests = 100_000
    most_bytes = 256_000_000 - len(_OPENING + _CLOSING)

    async def create(self, name: str, uploaded: str) -> str:
        async def body() -> AsyncIterator[bytes]:
            yield _OPENING
            with open(uploaded, "rb") as file:
                while block := file.read(min(2**20, size - file.tell())):
                    yield block.replace(b"\n", b",")
            yield _CLOSING

        size = os.path.getsize(uploaded) - 1
        headers = {"Content-Length": str(size + len(_OPENING + _CLOSING))}
        return str((await self._object("post", _PATH, "id", content=body(), options={"headers": headers}))["id"])

    async def find(self, name: str, requests: int, since: float) -> str | None:
        """Finds a batch's id.

        A batch carries no label, so those of the right age and size are known by their results.
        """
        undecided = False
        async for batch in self._listed(_PATH, "after_id"):
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since - CLOCK_SKEW_SECONDS:
                break
            if _counted(batch, "processing", *_ENDINGS) != requests or batch.get("archived_at"):
                continue
            status = self._status(batch)
            if not status.ended:
                undecided = True
                continue
            async with aclosing(self.results(status)) as results:
                first = await anext(results, None)
            if first is None:
                raise ModelError(f"{self._model.spec.name}: the results of {batch['id']} came back empty.", "transient")
            if first[0].startswith(name):
                return str(batch["id"])
        if undecided:
            raise Undecided
        return None

    async def status(self, id: str) -> Status:
        return self._status(await self._object("get", f"{_PATH}/{segment(id)}", "processing_status"))

    def _status(self, batch: Any) -> Status:
        ended = batch["processing_status"] == "ended"
        # Behind a gateway, results_url names the vendor itself, and the gateway's key must not go there.
        url = str(batch.get("results_url"))
        path = url if self._model.serves(url) else f"{_PATH}/{segment(batch.get('id'))}/results"
        return Status(
            ended, _counted(batch, *_ENDINGS), (path,) if ended else (), answered=_counted(batch, "succeeded")
        )

    def _entry(self, id: str, body: dict[str, Any]) -> dict[str, Any]:
        return {"custom_id": id, "params": body}

    def _outcome(self, entry: Any) -> Reply | ModelError:
        kind, error = dig(entry, "result", "type"), dig(entry, "result", "error")
        if kind in ("canceled", "expired"):
            return self._unrun(cancelled=kind == "canceled")
        if kind == "errored":
            return self._answer(_STATUSES.get(str(dig(error, "error", "type")), 500), error)
        return self._answer(200, dig(entry, "result", "message"))


def _counted(batch: Any, *states: str) -> int:
    return sum(count(batch, "request_counts", state) or 0 for state in states)
