"""Models behind the Chat Completions API: OpenAI's own, compatible servers and the local one."""

from functools import cached_property
from typing import Any

import httpx2
from openai import AsyncOpenAI

from rlm.models.catalog import is_vendor_address
from rlm.models.endpoint import Client, EndpointModel
from rlm.models.protocol import Reply, Request, Tokens
from rlm.models.schemas import enforceable
from rlm.models.spec import ModelSpec
from rlm.models.wire import count, dig, text_of


async def connect(spec: ModelSpec, *_: object) -> "OpenAIModel":
    return OpenAIModel(spec)


class OpenAIModel(EndpointModel):
    path = "/chat/completions"

    @cached_property
    def _limit_field(self) -> str:
        """OpenAI refuses the old name, while other servers may ignore the new one and so set no limit at all."""
        return "max_completion_tokens" if is_vendor_address("openai", self._url) else "max_tokens"

    def _open(self, key: str, http: httpx2.AsyncClient) -> Client:
        return AsyncOpenAI(api_key=key, base_url=self._url, max_retries=0, http_client=http)

    def _write(self, request: Request) -> dict[str, Any]:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages += [{"role": message.role, "content": message.content} for message in request.messages]
        body = {**self._params, "model": self.spec.id, self._limit_field: request.max_tokens, "messages": messages}
        if self.spec.can.grammar and request.grammar:
            body["grammar"] = request.grammar
        elif request.schema:
            # llama.cpp compiles any schema to a grammar.
            schema = (
                dict(request.schema) if self.spec.can.grammar else enforceable(request.schema, optional_fields=False)
            )
            if schema:
                named = {"name": "reply", "strict": True, "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": named}
        return body

    def _read(self, body: object) -> Reply | None:
        message, reason = dig(body, "choices", 0, "message"), dig(body, "choices", 0, "finish_reason")
        if reason == "error" or (message is None and reason is None):
            return None
        text, tokens = text_of(dig(message, "content")), _tokens(dig(body, "usage"))
        refusal = text_of(dig(message, "refusal"))
        if refusal or reason == "content_filter":
            return Reply(text or refusal, "refusal", tokens)
        return Reply(text, "length" if reason == "length" else "end", tokens)

    def mend(self, complaint: str) -> bool:
        # A gateway to OpenAI passes on its "Use 'max_completion_tokens' instead".
        if renamed := "max_completion_tokens" in complaint and "instead" in complaint:
            self._limit_field = "max_completion_tokens"
        return renamed


def _tokens(usage: object) -> Tokens | None:
    prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    if prompt is None or output is None:
        return None
    # Some servers bill reasoning but show it only in the total.
    output = max(output, (count(usage, "total_tokens") or 0) - prompt)
    read = min(prompt, count(usage, "prompt_tokens_details", "cached_tokens") or 0)
    written = min(prompt - read, count(usage, "prompt_tokens_details", "cache_write_tokens") or 0)
    return Tokens(prompt, output, read, written)
