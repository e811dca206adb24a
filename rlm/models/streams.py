"""Puts the events of a stream together into the body that the call would have had unstreamed."""

from collections import defaultdict
from typing import Any, Protocol

from rlm.models.protocol import Delta, Tokens
from rlm.models.wire import count, decode, dig, text_of


class Assembler(Protocol):
    def add(self, event: object) -> Delta | None:
        """Takes the next event, and gives what is new in it."""

    def body(self) -> dict[str, Any] | None:
        """The assembled body, or None if the stream has not said why the reply ends."""


class MessageAssembler:
    """Assembles a stream of Anthropic's Messages API."""

    def __init__(self) -> None:
        self._blocks: dict[int | None, dict[str, Any]] = {}
        self._pieces: defaultdict[tuple[int | None, str], list[str]] = defaultdict(list)
        self._usage: dict[str, Any] = {}
        self._ending: dict[str, Any] = {}

    def add(self, event: object) -> Delta | None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                self._usage = {**usage, "output_tokens": None}
                opening = message_tokens({**usage, "output_tokens": 0})
                return Delta("", tokens=opening) if opening and opening.input else None
            case {"type": "content_block_start", "content_block": dict(block)}:
                self._blocks[count(event, "index")] = block
                return Delta("", thinking=True) if block.get("type") in ("thinking", "redacted_thinking") else None
            case {"type": "content_block_delta", "delta": dict(delta)}:
                for field in ("text", "thinking", "signature", "partial_json"):
                    if isinstance(piece := delta.get(field), str):
                        self._pieces[count(event, "index"), field].append(piece)
                        return None if field == "signature" else Delta(piece, thinking=field == "thinking")
            case {"type": "message_delta", "delta": dict(ending)}:
                self._ending = ending
                if isinstance(final := dig(event, "usage"), dict):
                    self._usage |= {name: value for name, value in final.items() if value is not None}
        return None

    def body(self) -> dict[str, Any] | None:
        if not self._ending.get("stop_reason"):
            return None
        for (index, field), pieces in self._pieces.items():
            block = self._blocks.setdefault(index, {"type": field})
            if field == "partial_json":
                block["input"] = decode("".join(pieces).encode(errors="replace")) or block.get("input")
            else:
                block[field] = text_of(block.get(field)) + "".join(pieces)
        return {**self._ending, "content": list(self._blocks.values()), "usage": self._usage}


def message_tokens(usage: object) -> Tokens | None:
    """Reads the usage of Anthropic's Messages API."""
    fresh, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    if fresh is None or output is None:
        return None
    read, written = count(usage, "cache_read_input_tokens") or 0, count(usage, "cache_creation_input_tokens") or 0
    thinking = count(usage, "output_tokens_details", "thinking_tokens") or 0
    return Tokens(fresh + read + written, output, read, written, thinking)


class CompletionAssembler:
    """Assembles a stream of the Chat Completions API."""

    def __init__(self) -> None:
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._arguments: defaultdict[int | None, list[str]] = defaultdict(list)
        self._ending: dict[str, Any] = {}
        self._usage = None

    def add(self, event: object) -> Delta | None:
        choice = dig(event, "choices", 0)
        self._usage = dig(event, "usage") or self._usage
        if dig(choice, "finish_reason") or dig(choice, "error"):
            self._ending = choice
        if not isinstance(delta := dig(choice, "delta"), dict):
            return None
        for call in calls if isinstance(calls := delta.get("tool_calls"), list) else ():
            self._arguments[count(call, "index")].append(text_of(dig(call, "function", "arguments")))
        latest = None
        for field in ("reasoning_content", "reasoning", "refusal", "content"):
            # A string is kept as it is, since the halves of a surrogate pair may come in two events.
            if piece := given if isinstance(given := delta.get(field), str) else text_of(given):
                self._pieces[field].append(piece)
                latest = Delta(piece, thinking=field.startswith("reasoning"))
        return latest

    def body(self) -> dict[str, Any] | None:
        if not self._ending:
            return None
        message: dict[str, Any] = {field: "".join(pieces) for field, pieces in self._pieces.items()}
        message["tool_calls"] = [{"function": {"arguments": "".join(pieces)}} for pieces in self._arguments.values()]
        return {"choices": [{**self._ending, "message": message}], "usage": self._usage}
