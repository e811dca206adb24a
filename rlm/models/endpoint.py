"""The life of one call over HTTP, whichever SDK carries it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Protocol
from urllib.parse import urlsplit

import httpx2

from rlm.errors import UsageError
from rlm.models.catalog import VENDORS, ModelSpec, read_key
from rlm.models.faults import Faults
from rlm.models.http_client import Lanes
from rlm.models.protocol import ModelError, OnText, Reply, Request, Tokens
from rlm.models.wire import count, decode, dig, encode

_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
_COST_MULTIPLIERS = ("n", "n_cmpl", "best_of", "cache_control")
# These would change what is asked, or let a call cost more than was reserved for it.
_RESERVED = (*_OUTPUT_LIMITS, *_COST_MULTIPLIERS, "model", "messages", "system", "stream", "stream_options")

_PLAIN_HEADERS = ("host", "accept-encoding", "content-type", "content-length", "user-agent", "anthropic-version")
ABOUT_SCHEMA = re.compile(r"schema|response_format|output_config|structured output|output format|grammar", re.I)


class Client(Protocol):
    """What the two SDKs' clients have in common."""

    async def post(self, path: str, *, cast_to: type[httpx2.Response], content: bytes) -> httpx2.Response: ...

    async def close(self) -> None: ...


class EndpointModel(ABC):
    """A `Connection` through an SDK. Subclasses write the request and read the reply.

    Calls use the client's `post`, since the typed methods spend most of their time on models that are thrown away.
    """

    path: ClassVar[str]

    def __init__(self, spec: ModelSpec, *, base_url: str | None = None, api_key: str | None = None) -> None:
        self.spec = spec
        self._url = base_url or spec.base_url or VENDORS[spec.api].url
        self._key = api_key or read_key(spec.api_key_env)
        self.faults = Faults(spec, self._url, self._key)
        params = dict(spec.params)
        if isinstance(extra := params.pop("extra_body", None), Mapping):
            params.update(extra)
        self._params = {name: value for name, value in params.items() if name not in _RESERVED}
        limits = [limit for name in _OUTPUT_LIMITS if (limit := count(params, name))]
        self._max_tokens = min([spec.max_output_tokens, *limits])
        self._refused_schemas: list[Mapping[str, Any]] = []
        self._client = self._connect()

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """A request that is refused for its form alone is corrected and sent again; only a reply is billed."""
        body = self.body(request)
        try:
            return self.interpret(await self.exchange("post", self.path, content=encode(body)))
        except ModelError as error:
            if error.fault != "rejected":
                raise
            self._learn(request, str(error))
            if self.body(request) == body:
                raise
        return await self.complete(request, on_text)

    async def aclose(self) -> None:
        await self._client.close()

    @abstractmethod
    def _open(self, key: str, http: httpx2.AsyncClient) -> Client:
        """The SDK's client, with its retries off."""

    @abstractmethod
    def _write(self, request: Request) -> dict[str, Any]:
        """The body of the request."""

    @abstractmethod
    def _read(self, body: object) -> Reply | None:
        """The reply, or None if the body holds none."""

    def _learn(self, request: Request, complaint: str) -> None:
        """Takes note of what a rejection says about the forms that this endpoint accepts."""
        self.mend(complaint)
        if request.schema and request.schema not in self._refused_schemas and ABOUT_SCHEMA.search(complaint):
            self._refused_schemas.append(request.schema)

    def mend(self, complaint: str) -> bool:
        """Whether a rejection is of a form that all requests share, which is corrected from now on."""
        return False

    def body(self, request: Request) -> dict[str, Any]:
        schema = None if request.schema in self._refused_schemas else request.schema
        return self._write(replace(request, schema=schema, max_tokens=min(request.max_tokens, self._max_tokens)))

    def serves(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self._url)[:2]

    async def exchange(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """One request, with the options of the SDK's method of that name."""
        try:
            response: httpx2.Response = await getattr(self._client, method)(path, cast_to=httpx2.Response, **options)
        except Exception as error:  # noqa: BLE001 - the SDKs share no base class, and some transport errors escape both
            refusal = getattr(error, "response", None)
            # Not chained, because an SDK's error may quote the key.
            raise (self.faults.broken(error) if refusal is None else self.faults.refused(refusal)) from None
        return response

    def interpret(self, response: httpx2.Response) -> Reply:
        answer = decode(response.content)
        if not response.is_success or dig(answer, "error") or dig(answer, "choices", 0, "error"):
            raise self.faults.refused(response)
        reply = self._read(answer)
        if reply is None:
            raise self.faults.unreadable(response)
        # Some servers fill the usage with zeros instead of leaving it out.
        return replace(reply, tokens=None) if reply.tokens == Tokens(0, 0) else reply

    def _connect(self) -> Client:
        try:
            http = Lanes(self._url, [] if self.spec.provider in VENDORS else [self._drop_vendor_headers])
            # Given no key at all, the SDKs would go looking for one.
            return self._open(self._key or "none", http)
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise UsageError(
                f"{self.spec.name}: cannot set up a connection ({type(error).__name__}). "
                "Check the base URL, and the proxy and certificate variables (HTTPS_PROXY, ALL_PROXY, SSL_CERT_FILE)."
            ) from None

    async def _drop_vendor_headers(self, request: httpx2.Request) -> None:
        """The SDKs add organisation ids and custom headers from the environment, which are for the vendor alone."""
        headers = {name: request.headers[name] for name in _PLAIN_HEADERS if name in request.headers}
        if self._key:
            headers["authorization"] = f"Bearer {self._key}"
        elif request.url.userinfo:
            headers["authorization"] = request.headers["authorization"]
        request.headers = httpx2.Headers(headers)
