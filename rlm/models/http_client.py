"""An HTTP client whose cost per call does not grow with the number of calls in flight."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx2

# A whole reply is written before its first byte is sent, and with hundreds in flight even connecting is slow.
_TIMEOUT = httpx2.Timeout(1200, connect=30)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Lanes(httpx2.AsyncClient):
    """Gives each call in flight a pool of one connection, and has no cap on their number.

    A shared pool inspects all of its connections twice per call, which at 500 in flight doubles the CPU time.
    """

    def __init__(self, url: str, hooks: list[Callable[[httpx2.Request], Awaitable[None]]]) -> None:
        address = urlsplit(url)
        # Text meant for this machine must not leave it by way of HTTP_PROXY.
        trust_env = address.scheme == "https" or address.hostname not in _LOOPBACK
        certificates = httpx2.create_ssl_context(trust_env=trust_env)
        super().__init__(timeout=_TIMEOUT, verify=certificates, trust_env=trust_env, event_hooks={"request": hooks})
        self._new_lane = partial(
            httpx2.AsyncClient, verify=certificates, trust_env=trust_env, event_hooks={"request": hooks}
        )
        self._lanes: list[httpx2.AsyncClient] = []
        self._idle: list[httpx2.AsyncClient] = []

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.is_closed:
            raise httpx2.ConnectError("the client is closed")
        # Only a download is streamed, though Anthropic's SDK asks it of every call.
        if request.method == "GET" and options.get("stream"):
            return await super().send(request, **options)
        if not self._idle:
            self._lanes.append(self._new_lane())
            self._idle.append(self._lanes[-1])
        lane = self._idle.pop()
        try:
            # Not streamed, so that the lane is free once this returns.
            return await lane.send(request, **{**options, "stream": False})
        finally:
            self._idle.append(lane)

    async def aclose(self) -> None:
        await super().aclose()
        for lane in self._lanes:
            await lane.aclose()
