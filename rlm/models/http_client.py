"""An HTTP client whose cost per call does not grow with the number of calls in flight."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx2

CONNECT_SECONDS = 30

# For a call that is not streamed, whose whole reply is written before its first byte is sent.
_TIMEOUT = httpx2.Timeout(1200, connect=CONNECT_SECONDS)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# Each system has only some of these. macOS calls the first TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}


class Lanes(httpx2.AsyncClient):
    """Gives each call in flight a pool of one connection, and has no cap on their number.

    A shared pool inspects all of its connections twice per call, which at 500 in flight doubles the CPU time.
    """

    def __init__(self, url: str | None, hooks: list[Callable[[httpx2.Request], Awaitable[None]]]) -> None:
        address = urlsplit(url or "")
        # Text meant for this machine must not leave it by way of HTTP_PROXY.
        trust_env = address.scheme == "https" or address.hostname not in _LOOPBACK
        certificates = httpx2.create_ssl_context(trust_env=trust_env)
        super().__init__(timeout=_TIMEOUT, verify=certificates, trust_env=trust_env)
        self._new_lane = partial(
            httpx2.AsyncClient, verify=certificates, trust_env=trust_env, event_hooks={"request": hooks}
        )
        self._lanes: list[httpx2.AsyncClient] = []
        self._idle: list[httpx2.AsyncClient] = []

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.is_closed:
            raise httpx2.ConnectError("the client is closed")
        if not self._idle:
            self._lanes.append(self._new_lane())
            self._idle.append(self._lanes[-1])
        lane = self._idle.pop()
        request.extensions["trace"] = _keep_alive
        try:
            response = await lane.send(request, **options)
        except BaseException:
            self._idle.append(lane)
            raise
        if response.is_closed:
            self._idle.append(lane)
        else:
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Body(response.stream, partial(self._idle.append, lane))
        return response

    async def aclose(self) -> None:
        await super().aclose()
        for lane in self._lanes:
            await lane.aclose()


class _Body(httpx2.AsyncByteStream):
    """A response's body, which frees its lane when it is closed."""

    def __init__(self, stream: httpx2.AsyncByteStream, free: Callable[[], None]) -> None:
        self._stream = stream
        self._free = free

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            self._free()


async def _keep_alive(event: str, details: dict[str, Any]) -> None:
    """Has the system probe a new connection while it is idle, as networks drop those that seem unused.

    A transport with socket options would do the same, but httpx then ignores the proxy variables.
    """
    if event.endswith("connect_tcp.complete"):
        connection = details["return_value"].get_extra_info("socket")
        with suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                if hasattr(socket, name):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
