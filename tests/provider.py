"""A scripted provider on loopback that speaks both APIs, for tests and benchmarks."""

import asyncio
import contextlib
import inspect
import json
import re
import socket
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from tests import provider_formats as formats

Api = Literal["anthropic", "openai"]


@dataclass
class Seen:
    """One request. `system` and `messages` are plain text whatever the API, and header names are in lower case."""

    api: Api
    model: str
    system: str
    messages: list[dict[str, str]]
    max_tokens: int
    body: dict[str, Any]
    raw: bytes
    headers: dict[str, str]
    target: str = ""
    """The path and the query."""

    @property
    def effort(self) -> str | None:
        return self.body.get("reasoning_effort") or self.body.get("output_config", {}).get("effort")

    @property
    def prompt(self) -> str:
        return self.messages[-1]["content"]

    @property
    def turn(self) -> int:
        return sum(message["role"] == "assistant" for message in self.messages)


@dataclass
class Say:
    text: str | None
    stop: str | None = "end"
    """`end`, `length` or `refusal`, or any other stop reason as it is to be sent."""
    usage: tuple[int, int] | Literal["auto"] | None = "auto"
    """Input and output tokens. With None the reply has no usage, but is still billed as with "auto"."""
    delay: float = 0
    thinking: int = 0
    """Tokens of thinking before the text. They count against the output limit, and cut the reply if that is too low."""
    category: str | None = None
    """That of a refusal."""
    tool_input: Any = None
    """The arguments of a native tool call, which follows the text."""
    breaks: Literal["drop", "end", "overloaded", "stall"] | None = None
    """How a stream breaks off half way: it loses its connection, just ends, sends an error or goes silent."""
    pace: float = 0
    """Seconds between a stream's events."""


@dataclass
class Refuse:
    status: int
    message: str = ""
    code: str = ""
    retry_after: float | None = None
    delay: float = 0


@dataclass
class Raw:
    """A reply of any shape: bytes are sent as they are, anything else as JSON."""

    body: Any
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0


@dataclass
class _Stream:
    events: list[bytes]
    content_type: str
    say: Say


@dataclass
class Drop:
    """Closes the connection with no reply."""

    delay: float = 0


Action = str | Say | Refuse | Raw | Drop | type[Drop]
Script = Callable[[Seen], Action | Awaitable[Action]]

_PATHS: dict[Api, str] = {
    "anthropic": r"(/anthropic)?/v1/messages|/model/.+/invoke(-with-response-stream)?|/v1/projects/.+:\w*[rR]awPredict",
    "openai": r"(/v1|/v1beta/openai|/openai/v1|/openai/deployments/[^/]+|/v1/projects/.+/openapi)?/chat/completions",
}
_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Provider:
    """Serves `script` for the length of a `with` block.

    The script runs on the server's event loop, so one that waits must be async. If it raises, the client gets a 400
    and the exception is raised again when the block ends.
    """

    def __init__(self, script: Script = lambda seen: "ok", keep: bool = True) -> None:
        self.script = script
        self.streams = True
        """If not, a request to stream gets a whole reply all the same."""
        self.window: int | None = None
        """The input tokens to which a longer prompt is cut, without a word."""
        self.url = ""
        self.requests: list[Seen] = []
        self.billed: list[tuple[str, int, int]] = []
        self.count = 0
        self.in_flight = 0
        self.peak = 0
        self._keep = keep
        self._failure: Exception | None = None

    def env(self) -> dict[str, str]:
        return {
            "ANTHROPIC_API_KEY": "dummy-anthropic-key",
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": "dummy-openai-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listener, ready)), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        if self._failure:
            raise self._failure

    async def _serve(self, listener: socket.socket, ready: threading.Event) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._converse, sock=listener, backlog=4096)
        ready.set()
        await self._closing.wait()
        server.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # asyncio leaves Nagle's algorithm on for a socket that it did not make itself.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ended = (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                raw = await reader.readexactly(int(headers.get("content-length", 0)))
                reply = await self._answer(*first.split()[:2], headers, raw)
                if reply is None:
                    return
                if isinstance(reply, _Stream):
                    if not await _send_stream(reply, reader, writer):
                        return
                else:
                    writer.write(_http(reply))
                await writer.drain()

    async def _answer(self, method: str, target: str, headers: dict[str, str], raw: bytes) -> Raw | _Stream | None:
        path = target.partition("?")[0]
        api = next((api for api, pattern in _PATHS.items() if re.fullmatch(pattern, path)), None)
        if api is None:
            return Raw(b"Not Found", 404)
        seen = replace(_read(api, headers, raw), target=target)
        if self._keep:
            self.requests.append(seen)
        self.count += 1
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            action = await self._run_script(seen)
            # Billed before the delay: a provider charges for work whose client has gone.
            reply = self._reply(seen, action)
            if action.delay:
                await asyncio.sleep(action.delay)
            return reply
        finally:
            self.in_flight -= 1

    async def _run_script(self, seen: Seen) -> Say | Refuse | Raw | Drop:
        try:
            action = self.script(seen)
            if inspect.isawaitable(action):
                action = await action
            if isinstance(action, str):
                return Say(action)
            if action is Drop:
                return Drop()
            if not isinstance(action, Say | Refuse | Raw | Drop):
                raise TypeError(f"The script returned {action!r}")
        except Exception as error:  # noqa: BLE001 - raised again in the test's own thread
            self._failure = self._failure or error
            return Refuse(400, f"The script raised {error!r}")
        return action

    def _reply(self, seen: Seen, action: Say | Refuse | Raw | Drop) -> Raw | _Stream | None:
        if isinstance(action, Refuse):
            return _refusal(seen.api, action)
        if isinstance(action, Say):
            say = _within_limit(action, seen.max_tokens)
            usage = say.usage if isinstance(say.usage, tuple) else _estimate(seen, say, self.window)
            self.billed.append((seen.model, *usage))
            body = (formats.message if seen.api == "anthropic" else formats.completion)(seen.model, say, *usage)
            if say.usage is None:
                del body["usage"]
            on_bedrock = seen.target.endswith("response-stream")
            if self.streams and (seen.body.get("stream") or on_bedrock):
                return _as_stream(seen, say, body, on_bedrock)
            return None if say.breaks else Raw(body)
        return action if isinstance(action, Raw) else None


def _read(api: Api, headers: dict[str, str], raw: bytes) -> Seen:
    body = json.loads(raw.decode())
    messages = [{"role": message["role"], "content": _text(message["content"])} for message in body["messages"]]
    system = _text(body.get("system", ""))
    if messages and messages[0]["role"] in ("system", "developer"):
        system = messages.pop(0)["content"]
    limit = body.get("max_completion_tokens") or body.get("max_tokens", 0)
    return Seen(api, body.get("model", ""), system, messages, limit, body, raw, headers)


def _text(content: str | list[dict[str, str]]) -> str:
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _tokens(text: str) -> int:
    return max(1, len(text.encode(errors="surrogatepass")) // 4)


def _within_limit(say: Say, limit: int) -> Say:
    if not say.thinking or say.thinking + _tokens(say.text or "") <= limit:
        return say
    thinking = min(say.thinking, limit)
    return replace(say, text=(say.text or "")[: 4 * (limit - thinking)] or None, stop="length", thinking=thinking)


def _estimate(seen: Seen, say: Say, window: int | None) -> tuple[int, int]:
    prompt = _tokens(seen.system + "".join(message["content"] for message in seen.messages))
    output = 0 if say.category and say.text is None else _tokens(say.text or "") + say.thinking
    return min(prompt, window or prompt), min(output, seen.max_tokens or output)


def _as_stream(seen: Seen, say: Say, body: dict[str, Any], on_bedrock: bool) -> _Stream:
    if seen.api == "anthropic":
        events = formats.message_events(body)
    else:
        events = formats.completion_events(body, seen.body.get("stream_options", {}).get("include_usage"))
    if say.breaks:
        events = events[: max(1, len(events) // 2)]
    if say.breaks == "overloaded":
        events.append(_refusal(seen.api, Refuse(529, "Overloaded", "server_is_overloaded")).body)
    if on_bedrock:
        return _Stream(list(map(formats.aws_frame, events)), "application/vnd.amazon.eventstream", say)
    return _Stream(list(map(formats.server_sent, events)), "text/event-stream", say)


async def _send_stream(stream: _Stream, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    """Returns whether the connection may be used again."""
    writer.write(f"HTTP/1.1 200 Scripted\r\ncontent-type: {stream.content_type}\r\n".encode())
    writer.write(b"transfer-encoding: chunked\r\n\r\n")
    for event in stream.events:
        writer.write(b"%x\r\n%s\r\n" % (len(event), event))
        if stream.say.pace:
            await asyncio.sleep(stream.say.pace)
            await writer.drain()
    if stream.say.breaks == "stall":
        await reader.read()
    if stream.say.breaks in ("drop", "stall"):
        return False
    writer.write(b"0\r\n\r\n")
    return True


def _refusal(api: Api, refuse: Refuse) -> Raw:
    headers = {} if refuse.retry_after is None else {"retry-after": f"{refuse.retry_after:g}"}
    error: dict[str, Any] = {"message": refuse.message or f"Scripted {refuse.status}"}
    if api == "openai":
        kind = "server_error" if refuse.status >= 500 else "invalid_request_error"
        error |= {"type": kind, "param": None, "code": refuse.code or None}
        return Raw({"error": error}, refuse.status, headers)
    error["type"] = _ANTHROPIC_ERRORS.get(
        refuse.status, "api_error" if refuse.status >= 500 else "invalid_request_error"
    )
    if refuse.code:
        error["details"] = {"error_code": refuse.code}
    return Raw({"type": "error", "error": error}, refuse.status, headers)


def _http(reply: Raw) -> bytes:
    body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
    headers = {"content-type": "application/json", "content-length": len(body), **reply.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {reply.status} Scripted\r\n{lines}\r\n".encode() + body
