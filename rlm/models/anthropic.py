"""Models behind Anthropic's Messages API."""

import json
from typing import Any

from anthropic import AsyncAnthropic, AsyncStream

from rlm.models.endpoint import EndpointModel, Unfinished, cache_mark
from rlm.models.protocol import Message, Reply, Request, Thought, Tokens
from rlm.models.schemas import enforceable
from rlm.models.spec import ModelSpec
from rlm.models.streams import MessageAssembler, message_tokens
from rlm.models.tool_calls import as_code_block
from rlm.models.wire import dig, text_of

# Any other refusal that comes before the first token of output is not charged for.
_PAID_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")


async def connect(spec: ModelSpec, *_: object) -> "AnthropicModel":
    return AnthropicModel(spec)


class AnthropicModel(EndpointModel):
    path = "/v1/messages"
    _stream_class = AsyncStream[object]
    _assembler = MessageAssembler
    _extras = (
        ("effort", r"effort|output_config(?!\.format)"),
        ("thoughts", r"signature|thinking.{0,3} block|\.thinking\b"),
        ("cache_control", r"cache_control"),
    )

    def _open(self, url: str, key: str, **options: Any) -> AsyncAnthropic:
        return AsyncAnthropic(api_key=key, base_url=url.removesuffix("/v1"), open_telemetry=False, **options)

    def _write(self, request: Request) -> dict[str, Any]:
        messages: list[dict[str, Any]] = [
            {"role": message.role, "content": self._content(message)} for message in request.messages
        ]
        marks = self._takes("cache_control")
        if marks and request.cache and messages:
            messages[-1]["content"] = cache_mark(messages[-1]["content"])
        body = {**self._params, "model": self.spec.id, "max_tokens": request.max_tokens, "messages": messages}
        if request.system.strip():
            cached = marks and (request.cache or request.cache_system)
            body["system"] = cache_mark(request.system) if cached else request.system
        output: dict[str, Any] = {}
        if request.effort and self._takes("effort"):
            output["effort"] = request.effort
        if request.schema and (schema := enforceable(request.schema, optional_fields=True)):
            output["format"] = {"type": "json_schema", "schema": schema}
        if output:
            body["output_config"] = {**(body.get("output_config") or {}), **output}
        return body

    def _content(self, message: Message) -> Any:
        if message.thought and self._takes("thoughts"):
            return json.loads(message.thought.blocks)
        # The API refuses blank text, and one blank reply in a history would fail every later turn.
        return message.content if message.content.strip() else "(empty)"

    def _read(self, body: object, *, code: bool) -> Reply | Unfinished | None:
        content, reason = dig(body, "content"), dig(body, "stop_reason")
        if content is None and reason is None:
            return None
        blocks = [_as_text(block) if code else block for block in content] if isinstance(content, list) else content
        text, tokens = text_of(blocks), message_tokens(dig(body, "usage"))
        if reason == "refusal":
            return _refusal(text, tokens, dig(body, "stop_details"), silent=not content)
        if reason in ("max_tokens", "model_context_window_exceeded"):
            return Reply(text, "length", tokens)
        if reason in ("end_turn", "stop_sequence") or (code and reason == "tool_use"):
            return Reply(text, "end", tokens, thought=_thought(blocks, tokens) if code and text.strip() else None)
        return Unfinished(reason, tokens)


def _as_text(block: object) -> object:
    return {"type": "text", "text": as_code_block(dig(block, "input"))} if dig(block, "type") == "tool_use" else block


def _thought(blocks: object, tokens: Tokens | None) -> Thought | None:
    """The reply's blocks as they came, since the API checks that what it gets back is unchanged."""
    if not isinstance(blocks, list):
        return None
    signed = [block for block in blocks if dig(block, "signature") or dig(block, "type") == "redacted_thinking"]
    kept = [block for block in blocks if block in signed or text_of([block]).strip()]
    return Thought(json.dumps(kept), (tokens.thinking or tokens.output) if tokens else 0) if signed else None


def _refusal(text: str, tokens: Tokens | None, details: object, *, silent: bool) -> Reply:
    category, explanation = text_of(dig(details, "category")), text_of(dig(details, "explanation"))
    if details and silent and category not in _PAID_REFUSALS and not (tokens and tokens.output):
        tokens = Tokens(0, 0)
    return Reply(text, "refusal", tokens, refusal=": ".join(filter(None, (category, explanation))))
