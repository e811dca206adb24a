"""Serves over streamable HTTP, to callers that pass the checks on Host, Origin and token."""

import hmac
import os
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rlm.config.settings import ServerSettings
from rlm.errors import RLMError, UsageError
from rlm.server.arguments import MOST_REQUEST_CHARS
from rlm.server.logs import log

_SHORTEST_TOKEN = 16
_GRACE_SECONDS = 2


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def parse_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 2**16):
        raise UsageError(f'--http takes HOST:PORT or PORT, such as 127.0.0.1:8765, not "{address}".')
    return host.strip("[]") or "127.0.0.1", int(port)


def read_token(host: str, settings: ServerSettings) -> str:
    token = os.environ.get(settings.token_env, "").strip()
    if len(token) < _SHORTEST_TOKEN and (token or not is_loopback(host)):
        raise UsageError(
            f"Serving on {host} needs a bearer token of at least {_SHORTEST_TOKEN} characters in {settings.token_env}. "
            "Make one with: openssl rand -hex 24"
        )
    return token


class Guard:
    """Checks each request's Host, Origin and token.

    Does the SDK's check on Host too, so as to accept the address that was dialled and to name the setting.
    """

    def __init__(self, app: ASGIApp, host: str, token: str, settings: ServerSettings) -> None:
        self._app = app
        self._token = token
        self._hosts = {host.lower(), *map(_host_name, settings.allowed_hosts)}
        self._origins = {origin.lower().rstrip("/") for origin in settings.allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope), scope["server"][0])
        if refusal is None:
            return await self._app(scope, receive, send)
        log.warning("Refused a request with status %d", refusal.status_code)
        await refusal(scope, receive, send)

    def _refusal(self, headers: Headers, dialled: str) -> PlainTextResponse | None:
        host = headers.get("host", "").lower()
        if not (is_loopback(_host_name(host)) or _host_name(host) in (dialled, *self._hosts)):
            return PlainTextResponse("This Host is not allowed. Add it to server.allowed_hosts.", 421)
        origin = headers.get("origin", "").lower()
        own = origin in (f"http://{host}", f"https://{host}")
        if origin and not own and origin not in self._origins:
            return PlainTextResponse("This Origin is not allowed. Add it to server.allowed_origins.", 403)
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(offered.encode(), self._token.encode())
        ):
            return PlainTextResponse(
                "Send the token as: Authorization: Bearer TOKEN", 401, {"WWW-Authenticate": "Bearer"}
            )
        return None


def _host_name(header: str) -> str:
    try:
        return "" if "@" in header else urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


async def serve_http(server: Server[Any], address: str, settings: ServerSettings) -> None:
    host, port = parse_address(address)
    token = read_token(host, settings)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RLMError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another address or port.") from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = server.streamable_http_app(
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        # Room for escapes, so that a request which is only too long gets a tool error that says so.
        max_request_body_size=4 * MOST_REQUEST_CHARS,
    )
    config = uvicorn.Config(
        Guard(app, host, token, settings), log_config=None, access_log=False, timeout_graceful_shutdown=_GRACE_SECONDS
    )
    log.info("Listening on http://%s:%d/mcp", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    with listener:
        await uvicorn.Server(config).serve([listener])
