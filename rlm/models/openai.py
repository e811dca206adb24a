"""Models behind the Chat Completions API: OpenAI's own, compatible servers and the local one."""

import re
from functools import cached_property
from typing import Any

from openai import AsyncOpenAI, AsyncStream

from rlm.models.endpoint import EndpointModel, Unfinished, cache_mark
from rlm.models.protocol import Reply, Request, Tokens
from rlm.models.providers import is_vendor_address
from rlm.models.schemas import enforceable
from rlm.models.spec import ModelSpec
from rlm.models.streams import CompletionAssembler
from rlm.models.thinking import counting_thinking
from rlm.models.tool_calls import as_code_block
from rlm.models.wire import count, dig, text_of

# OpenAI's own stop reasons, and those of the servers that follow it.
_CLEAN = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
_CUT = ("length", "max_tokens", "model_length")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "sensitive")

_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-\d|chatgpt-|o\d\b)")
# These write every long prompt to the cache, at a surcharge, unless they are told where to.
_CHARGES_FOR_WRITES = re.compile(r"(openai/)?gpt-(5\.[6-9]|[6-9])")


async def connect(spec: ModelSpec, *_: object) -> "OpenAIModel":
    return OpenAIModel(spec)


class OpenAIModel(EndpointModel):
    path = "/chat/completions"
    _stream_class = AsyncStream[object]
    _stream_fields = (("stream_options", {"include_usage": True}),)
    _assembler = CompletionAssembler
    _extras = (
        ("effort", r"effort|support (thinking|reasoning)"),
        ("store", r"\bstore\b"),
        ("cache_options", r"prompt_cache"),
        ("cache_control", r"cache_control"),
        # A gateway to OpenAI passes on its "Use 'max_completion_tokens' instead".
        ("max_tokens", r"max_completion_tokens.* instead|instead.*max_completion_tokens"),
    )

    @cached_property
    def _is_openai(self) -> bool:
        """Whether the server is OpenAI's own, or Azure's."""
        return is_vendor_address("openai", self._url) or self.spec.cloud == "azure_openai"

    def _open(self, url: str, key: str, **options: Any) -> AsyncOpenAI:
        return AsyncOpenAI(api_key=key, base_url=url, **options)

    def _write(self, request: Request) -> dict[str, Any]:
        spec = self.spec
        messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}] if request.system else []
        messages += [{"role": message.role, "content": message.content} for message in request.messages]
        # OpenAI refuses the old name, while other servers may ignore the new one and so set no limit at all.
        limit = "max_tokens" if self._takes("max_tokens") and not self._is_openai else "max_completion_tokens"
        model = f"google/{spec.id}" if spec.cloud == "vertex_openai" and "/" not in spec.id else spec.id
        body = {**self._params, "model": model, limit: request.max_tokens, "messages": messages}
        if request.effort and self._takes("effort"):
            body["reasoning_effort"] = request.effort
        if self._takes("store") and (self._is_openai or (spec.provider == "openai" and _OPENAI_MODEL.match(spec.id))):
            # A project that logs its calls by default would otherwise keep the user's text.
            body.setdefault("store", False)
        self._steer_cache(request, body)
        if spec.can.grammar and request.grammar:
            body["grammar"] = request.grammar
        elif request.schema:
            # llama.cpp compiles any schema to a grammar.
            schema = dict(request.schema) if spec.can.grammar else enforceable(request.schema, optional_fields=False)
            if schema:
                named = {"name": "reply", "strict": True, "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": named}
        return body

    def _steer_cache(self, request: Request, body: dict[str, Any]) -> None:
        """Has the provider cache what will be sent again, and nothing else."""
        first, last = body["messages"][0], body["messages"][-1]
        shared = bool(request.system) and (request.cache or request.cache_system)
        if self.spec.provider == "openrouter" and "claude" in self.spec.id and self._takes("cache_control"):
            if shared:
                first["content"] = cache_mark(request.system)
            if request.cache:
                last["content"] = cache_mark(request.prompt)
        elif _CHARGES_FOR_WRITES.match(self.spec.id) and self._takes("cache_options"):
            if request.cache or len(request.messages) > 1:
                return
            body.setdefault("prompt_cache_options", {"mode": "explicit"})
            if shared:
                mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
                first["content"] = [{"type": "text", "text": request.system, **mark}]

    def _read(self, body: object, *, code: bool) -> Reply | Unfinished | None:
        choice = dig(body, "choices", 0)
        message, reason = dig(choice, "message"), text_of(dig(choice, "finish_reason"))
        if message is None and not reason:
            return None
        text, tokens = text_of(dig(message, "content")), _tokens(dig(body, "usage"))
        refusal, kind = text_of(dig(message, "refusal")), reason.lower().partition(":")[0]
        if refusal or kind in _FILTERED:
            return Reply(text or refusal, "refusal", tokens, refusal=_filter_categories(choice) or refusal)
        calls = dig(message, "tool_calls")
        if isinstance(calls, list) and calls and kind in (*_CLEAN, "tool_calls"):
            if not code:
                return Unfinished("tool_calls", tokens)
            text, kind = text + "".join(as_code_block(dig(call, "function", "arguments")) for call in calls), "stop"
        if kind not in (*_CLEAN, *_CUT):
            return Unfinished(reason, tokens)
        reasoning = text_of(dig(message, "reasoning_content") or dig(message, "reasoning"))
        return counting_thinking(Reply(text, "length" if kind in _CUT else "end", tokens), len(reasoning))


def _filter_categories(choice: object) -> str:
    """What Azure's content filter objected to."""
    results = dig(choice, "content_filter_results")
    return ", ".join(name for name in results if dig(results, name, "filtered")) if isinstance(results, dict) else ""


def _tokens(usage: object) -> Tokens | None:
    prompt, shown = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    if prompt is None or shown is None:
        return None
    # Some servers bill reasoning but show it only in the total.
    output = max(shown, (count(usage, "total_tokens") or 0) - prompt)
    thinking = min(output, count(usage, "completion_tokens_details", "reasoning_tokens") or output - shown)
    cached = count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    read = min(prompt, cached or 0)
    written = min(prompt - read, count(usage, "prompt_tokens_details", "cache_write_tokens") or 0)
    return Tokens(prompt, output, read, written, thinking)
