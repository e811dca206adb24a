"""Models behind Anthropic's Messages API."""

from typing import Any

import httpx2
from anthropic import AsyncAnthropic

from rlm.models.endpoint import Client, EndpointModel
from rlm.models.protocol import Reply, Request, Tokens
from rlm.models.schemas import enforceable
from rlm.models.spec import ModelSpec
from rlm.models.wire import count, dig, text_of


async def connect(spec: ModelSpec, *_: object) -> "AnthropicModel":
    return AnthropicModel(spec)


class AnthropicModel(EndpointModel):
    path = "/v1/messages"

    def _open(self, key: str, http: httpx2.AsyncClient) -> Client:
        base_url = self._url.rstrip("/").removesuffix("/v1")
        return AsyncAnthropic(api_key=key, base_url=base_url, max_retries=0, http_client=http, open_telemetry=False)

    def _write(self, request: Request) -> dict[str, Any]:
        # The API refuses blank text, and one blank reply in a history would fail every later turn.
        messages: list[dict[str, Any]] = [
            {"role": message.role, "content": message.content if message.content.strip() else "(empty)"}
            for message in request.messages
        ]
        if request.cache and messages:
            messages[-1]["content"] = _cached(messages[-1]["content"])
        body = {**self._params, "model": self.spec.id, "max_tokens": request.max_tokens, "messages": messages}
        if request.system.strip():
            body["system"] = _cached(request.system) if request.cache else request.system
        if request.schema and (schema := enforceable(request.schema, optional_fields=True)):
            output_format = {"type": "json_schema", "schema": schema}
            body["output_config"] = {**(body.get("output_config") or {}), "format": output_format}
        return body

    def _read(self, body: object) -> Reply | None:
        content, reason = dig(body, "content"), dig(body, "stop_reason")
        if content is None and reason is None:
            return None
        text, tokens = text_of(content), _tokens(dig(body, "usage"))
        if reason in ("max_tokens", "model_context_window_exceeded"):
            return Reply(text, "length", tokens)
        return Reply(text, "refusal" if reason == "refusal" else "end", tokens)


def _cached(text: str) -> list[dict[str, Any]]:
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def _tokens(usage: object) -> Tokens | None:
    fresh, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    if fresh is None or output is None:
        return None
    read, written = count(usage, "cache_read_input_tokens") or 0, count(usage, "cache_creation_input_tokens") or 0
    return Tokens(fresh + read + written, output, read, written)
