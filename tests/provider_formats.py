"""What the scripted provider's replies look like in each API, whole and streamed."""

import base64
import json
import struct
import zlib

THOUGHT = "Let me think."
SIGNATURE = "c2lnbmVk"

_STOPS = {
    "anthropic": {"end": "end_turn", "length": "max_tokens"},
    "openai": {"end": "stop", "refusal": "content_filter"},
}


def message(model, say, input_tokens, output_tokens):
    content = [] if say.text is None else [{"type": "text", "text": say.text}]
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    if say.thinking:
        content.insert(0, {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE})
        usage["output_tokens_details"] = {"thinking_tokens": say.thinking}
    if say.tool_input is not None:
        content.append({"type": "tool_use", "id": "toolu_1", "name": "python", "input": say.tool_input})
    details = {"type": "refusal", "category": say.category, "explanation": "It may do harm."}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": _STOPS["anthropic"].get(say.stop, say.stop) if say.tool_input is None else "tool_use",
        "stop_details": details if say.category else None,
        "stop_sequence": None,
        "usage": usage,
    }


def completion(model, say, input_tokens, output_tokens):
    said = {"role": "assistant", "content": say.text}
    choice = {"index": 0, "message": said, "finish_reason": _STOPS["openai"].get(say.stop, say.stop)}
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    if say.thinking:
        usage["completion_tokens_details"] = {"reasoning_tokens": say.thinking}
    if say.category:
        choice["content_filter_results"] = {say.category: {"filtered": True}}
    if say.tool_input is not None:
        function = {"name": "python", "arguments": json.dumps(say.tool_input)}
        said["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
        choice["finish_reason"] = "tool_calls"
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": model}
    return {**head, "choices": [choice], "usage": usage}


def message_events(body):
    opening = {**body, "content": [], "stop_reason": None, "stop_details": None}
    if "usage" in body:
        opening["usage"] = {"input_tokens": body["usage"]["input_tokens"], "output_tokens": 1}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            empty = {**block, "input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": part} for part in _halves(json.dumps(block["input"]))
            ]
        else:
            fields = [name for name in block if name != "type"]
            empty = {**block, **dict.fromkeys(fields, "")}
            deltas = [{"type": f"{name}_delta", name: part} for name in fields for part in _halves(block[name])]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {name: body[name] for name in ("stop_reason", "stop_details", "stop_sequence")}
    usage = {name: value for name, value in body.get("usage", {}).items() if name != "input_tokens"}
    return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]


def completion_events(body, with_usage):
    (choice,) = body["choices"]
    said = choice["message"]
    deltas = [{"role": "assistant", "content": ""}, *({"content": part} for part in _halves(said["content"] or ""))]
    for call in said.get("tool_calls", ()):
        first, second = _halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [{"index": 0, **call, "function": {**call["function"], "arguments": first}}]})
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": second}}]})
    head = {**body, "object": "chat.completion.chunk", "usage": None}
    last = {name: value for name, value in choice.items() if name != "message"}
    events = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append({**head, "choices": [{**last, "delta": {}}]})
    if with_usage and "usage" in body:
        events.append({**head, "choices": [], "usage": body["usage"]})
    return [*events, "[DONE]"]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def aws_frame(event):
    """An event in the binary format of Bedrock's streams."""
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(
        struct.pack(f"!B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    lengths = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack("!I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack("!I", zlib.crc32(frame))
