"""The life of one call over HTTP, whichever SDK carries it."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import httpx2

from rlm.errors import UsageError
from rlm.models import clouds
from rlm.models.faults import Faults
from rlm.models.http_client import CONNECT_SECONDS, Lanes
from rlm.models.protocol import ModelError, OnText, Reply, Request, Tokens
from rlm.models.providers import VENDOR_URLS, read_variable
from rlm.models.spec import OUTPUT_LIMITS, ModelSpec
from rlm.models.streams import Assembler
from rlm.models.truncation import was_cut
from rlm.models.wire import decode, dig, encode

_COST_MULTIPLIERS = ("n", "n_cmpl", "best_of", "cache_control")
# These would change what is asked, or let a call cost more than was reserved for it.
_RESERVED = (*OUTPUT_LIMITS, *_COST_MULTIPLIERS, "model", "messages", "system", "stream", "stream_options")

_PLAIN_HEADERS = ("host", "accept-encoding", "content-type", "content-length", "user-agent", "anthropic-version")
_ABOUT_SCHEMA = re.compile(r"schema|response_format|output_config|structured output|output format|grammar", re.I)
_ABOUT_STREAMS = re.compile(r"\bstream|include_usage|WithResponseStream", re.I)


class Unfinished(NamedTuple):
    """A reply that ended for a reason which does not say that it is whole."""

    reason: object
    tokens: Tokens | None


class EndpointModel(ABC):
    """A `Connection` through an SDK. Subclasses write the request and read the reply.

    Calls use the client's `post`, since the typed methods spend most of their time on models that are thrown away.
    """

    path: ClassVar[str]
    _stream_class: ClassVar[type]
    _stream_fields: ClassVar[tuple[tuple[str, object], ...]] = ()
    _assembler: Callable[[], Assembler]
    _extras: ClassVar[tuple[tuple[str, str], ...]]
    """What a request can do without, each with a pattern for the complaint of a server that does not take it."""

    def __init__(self, spec: ModelSpec, *, base_url: str | None = None, api_key: str | None = None) -> None:
        self.spec = spec
        self._key = api_key or read_variable(spec.api_key_env)
        self._params = {name: value for name, value in spec.body_params.items() if name not in _RESERVED}
        self._streams = spec.stream
        self._refused: set[str] = set()
        self._refused_schemas: list[Mapping[str, Any]] = []
        self._client = self._connect(base_url or spec.base_url)
        self._url = str(self._client.base_url).rstrip("/")
        self.faults = Faults(spec, self._url, self._key)

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Makes one call.

        A request that is refused for its form alone is corrected and sent again; only a reply is billed.
        """
        body, streams = self.body(request), self._streams
        try:
            response = await (self._stream(body, on_text) if streams else self._post(body))
            reply = self.interpret(response, code=request.code)
        except ModelError as error:
            if error.billed or not (error.fault == "rejected" or error.status == 501):
                raise
            self.mend(error.detail)
            if streams and _ABOUT_STREAMS.search(error.detail):
                self._streams = False
            elif self.body(request) == body and request.schema and about_schema(error):
                self._refused_schemas.append(request.schema)
            if (self.body(request), self._streams) == (body, streams):
                raise
            return await self.complete(request, on_text)
        if reply.tokens is None:
            # Some servers count tokens only for a call that is not streamed.
            self._streams &= self.spec.at_vendor
        elif not self.spec.at_vendor and was_cut(request, reply.tokens.input, self.spec.context_window):
            raise self.faults.prompt_cut(request.size, reply.tokens)
        return reply

    async def aclose(self) -> None:
        await self._client.close()

    @abstractmethod
    def _open(self, url: str, key: str, **options: Any) -> Any:
        """The SDK's plain client."""

    @abstractmethod
    def _write(self, request: Request) -> dict[str, Any]:
        """The body of the request."""

    @abstractmethod
    def _read(self, body: object, *, code: bool) -> Reply | Unfinished | None:
        """The reply, or None if the body holds none. With `code`, a tool call stands for a block of code."""

    def mend(self, complaint: str) -> bool:
        """Whether a rejection is of a form that all requests share, which is corrected from now on."""
        named = {extra for extra, pattern in self._extras if re.search(pattern, complaint, re.IGNORECASE)}
        self._refused |= named
        return bool(named)

    def _takes(self, extra: str) -> bool:
        return extra not in self._refused

    def body(self, request: Request) -> dict[str, Any]:
        schema = None if request.schema in self._refused_schemas else request.schema
        limit = min(request.max_tokens, self.spec.max_output_tokens)
        return self._write(replace(request, schema=schema, max_tokens=limit))

    def serves(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self._url)[:2]

    async def exchange(self, method: str, path: str, cast_to: type = httpx2.Response, **options: Any) -> Any:
        """One request, with the options of the SDK's method of that name."""
        try:
            return await getattr(self._client, method)(path, cast_to=cast_to, **options)
        except Exception as error:  # noqa: BLE001 - the SDKs share no base class, and some transport errors escape both
            refusal = getattr(error, "response", None)
            # Not chained, because an SDK's error may quote the key.
            if isinstance(refusal, httpx2.Response):
                raise self.faults.refused(refusal) from None
            raise self.faults.unanswered(error) from None

    async def _post(self, body: dict[str, Any], **options: Any) -> Any:
        content = encode(body)
        if self.spec.cloud in ("bedrock_runtime", "vertex"):
            # These clients move the model into the path, for which they need the body as an object.
            return await self.exchange("post", self.path, body=decode(content), **options)
        return await self.exchange("post", self.path, content=content, **options)

    async def _stream(self, body: dict[str, Any], on_text: OnText | None) -> httpx2.Response:
        """Makes a streamed call, and gives the response that it would have had unstreamed."""
        stream = await self._post(
            {**body, "stream": True, **dict(self._stream_fields)},
            cast_to=object,
            stream=True,
            stream_cls=self._stream_class,
            options={
                "timeout": httpx2.Timeout(
                    self.spec.silence_seconds or self.spec.can.silence_seconds, connect=CONNECT_SECONDS
                )
            },
        )
        response: httpx2.Response = stream.response
        assembler, begun = self._assembler(), False
        try:
            if re.search(r"json|html", response.headers.get("content-type", "")):
                # The server has ignored the request to stream.
                self._streams &= self.spec.at_vendor
                await response.aread()
                return response
            events: AsyncIterator[object] = aiter(stream)
            async with aclosing(events):  # type: ignore[type-var]
                async for event in events:
                    begun = True
                    if (delta := assembler.add(event)) and on_text:
                        on_text(delta)
        except Exception as error:  # noqa: BLE001 - as in exchange
            raise self.faults.broken_off(error, response, begun=begun) from None
        finally:
            await stream.close()
        if (whole := assembler.body()) is None:
            # Some servers give a stop reason only for a call that is not streamed.
            self._streams &= self.spec.at_vendor
            raise self.faults.broken_off(None, response, begun=begun)
        return httpx2.Response(200, content=encode(whole), headers=self.faults.identifying(response))

    def interpret(self, response: httpx2.Response, *, code: bool = False) -> Reply:
        answer = decode(response.content)
        if not response.is_success or dig(answer, "error") or dig(answer, "choices", 0, "error"):
            raise self.faults.refused(response)
        reply = self._read(answer, code=code)
        if reply is None:
            raise self.faults.unreadable(response)
        # Some servers fill the usage with zeros instead of leaving it out.
        tokens = None if reply.tokens == Tokens(0, 0) else reply.tokens
        if isinstance(reply, Unfinished):
            raise self.faults.unfinished(response, reply.reason, tokens)
        return reply if reply.stop == "refusal" else replace(reply, tokens=tokens)

    def _connect(self, url: str | None) -> Any:
        spec = self.spec
        plain = spec.provider not in VENDOR_URLS and spec.cloud in (None, "azure_openai")
        try:
            options = {"max_retries": 0, "http_client": Lanes(url, [self._drop_vendor_headers] if plain else [])}
            if spec.cloud:
                return getattr(clouds, spec.cloud)(spec, self._key, **options)
            root, _, query = (url or VENDOR_URLS[spec.api]).partition("?")
            # Given no key at all, the SDKs would go looking for one.
            return self._open(root.rstrip("/"), self._key or "none", default_query=dict(parse_qsl(query)), **options)
        except UsageError:
            raise
        except Exception as error:  # noqa: BLE001 - each cloud's library has errors of its own
            if spec.cloud:
                raise UsageError(Faults(spec, "", self._key).no_credentials(error)) from None
            raise UsageError(
                f"{spec.name}: cannot set up a connection ({type(error).__name__}). "
                "Check the base URL, and the proxy and certificate variables (HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE)."
            ) from None

    async def _drop_vendor_headers(self, request: httpx2.Request) -> None:
        """The SDKs add organisation ids and custom headers from the environment, which are for the vendor alone."""
        headers = {name: request.headers[name] for name in _PLAIN_HEADERS if name in request.headers}
        if self.spec.cloud and "api-key" in request.headers:
            headers["api-key"] = self._key
        elif self._key:
            headers["authorization"] = f"Bearer {self._key}"
        elif request.url.userinfo:
            headers["authorization"] = request.headers["authorization"]
        request.headers = httpx2.Headers(headers)


def about_schema(rejection: ModelError) -> bool:
    return bool(_ABOUT_SCHEMA.search(rejection.detail))


def cache_mark(text: str) -> list[dict[str, Any]]:
    """Text with Anthropic's mark for the end of what is to be cached."""
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
