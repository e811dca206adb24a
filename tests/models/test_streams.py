"""Streams, thinking, whole replies and cache marks, through both SDKs."""

import json
import socket
from dataclasses import replace

import pytest

from rlm.models import http_client
from rlm.models.protocol import Message, ModelError, Reply, Request, Tokens
from rlm.models.thinking import thinks, without_reasoning
from rlm.models.truncation import was_cut
from tests.models.calling import HELLO, ask, ask_twice, using
from tests.provider import Raw, Refuse, Say
from tests.provider_formats import SIGNATURE

TURN = Request(HELLO, "Write code", cache=True, code=True)
PROSE = "The quick brown fox jumps over the lazy dog, twice. "


def test_a_stream_is_heard_as_it_comes_and_gives_what_a_whole_reply_does(provider, api):
    provider.script, heard = lambda seen: Say("a😀\u2028b", thinking=40), []
    streamed = ask(f"{api}:m", TURN, heard.append)
    assert [delta.text for delta in heard if delta.text and not delta.thinking] == ["a😀", "\u2028b"]
    assert (streamed.text, streamed.tokens.thinking) == ("a😀\u2028b", 40)
    assert ask(f"{api}:m", TURN, models={"m": {"stream": False}}) == streamed
    assert [seen.body.get("stream") for seen in provider.requests] == [True, None]


@pytest.mark.parametrize(
    "objection", [Refuse(400, "Streaming is not supported"), Refuse(422, "Unknown field stream_options"), Say("ok")]
)
def test_a_server_that_cannot_stream_is_asked_to_only_once(provider, api, objection):
    provider.streams, provider.script = False, lambda seen: objection if seen.body.get("stream") else "ok"
    assert [reply.text for reply in ask_twice(f"{api}:m")] == ["ok", "ok"]
    assert sum("stream" in seen.body for seen in provider.requests) == 1


def test_a_server_whose_streams_have_no_usage_is_called_whole_from_then_on(provider):
    provider.script = lambda seen: Say("ok", usage=None if seen.body.get("stream") else (3, 1))
    assert [reply.tokens for reply in ask_twice("openai:m")] == [None, Tokens(3, 1)]


def test_a_server_whose_streams_have_no_ending_is_called_whole_from_then_on(provider, api):
    async def retried(model):
        with pytest.raises(ModelError, match="ended before the reply did"):
            await model.complete(TURN)
        return await model.complete(TURN)

    provider.script = lambda seen: Say("Whole", None if seen.body.get("stream") else "end")
    assert using(f"{api}:m", retried).text == "Whole"


@pytest.mark.slow
def test_silence_ends_a_call_and_a_slow_stream_does_not(provider, api):
    provider.script = lambda seen: Say("Half a reply", breaks="stall")
    with pytest.raises(ModelError, match=r"silent for too long.*silence_seconds") as caught:
        ask(f"{api}:m", models={"m": {"silence_seconds": 0.1}})
    assert (caught.value.fault, caught.value.billed) == ("transient", True)
    provider.script = lambda seen: Say("Slow", pace=0.25)
    assert ask(f"{api}:m", models={"m": {"silence_seconds": 1.2}}).text == "Slow"


def test_one_connection_serves_call_after_call_and_is_kept_alive(provider, api, monkeypatch):
    options, keep_alive = [], http_client._keep_alive

    async def spy(event, details):
        await keep_alive(event, details)
        if event.endswith("connect_tcp.complete"):
            connection = details["return_value"].get_extra_info("socket")
            options.append(bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))

    monkeypatch.setattr(http_client, "_keep_alive", spy)
    ask_twice(f"{api}:m")
    assert options == [True]


def test_the_request_id_is_kept_for_support(provider, api):
    provider.script = lambda seen: Raw({"error": {"message": "No"}}, 400, {"request-id": "req_12"})
    with pytest.raises(ModelError) as caught:
        ask(f"{api}:m")
    assert caught.value.with_id == f"{caught.value} Request id: req_12"


def test_an_effort_that_the_server_rejects_is_dropped_and_the_schema_is_not(provider, api):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    provider.script = lambda seen: Refuse(400, "output_config.effort is not supported") if seen.effort else "ok"
    ask_twice(f"{api}:m", Request(HELLO, schema=schema, effort="low"))
    assert [(seen.effort, b"json_schema" in seen.raw) for seen in provider.requests] == [
        ("low", True),
        (None, True),
        (None, True),
    ]


def test_thinking_goes_back_unchanged_until_the_server_rejects_it(provider):
    provider.script = lambda seen: Say(" First\n", thinking=40)
    first = ask("anthropic:m", TURN)
    provider.script = lambda seen: (
        Refuse(400, "Invalid `signature` in `thinking` block") if provider.count == 2 else "ok"
    )
    ask("anthropic:m", replace(TURN, messages=(*HELLO, Message("assistant", "First", first.thought), *HELLO)))
    with_thinking, without = (seen.body["messages"][1]["content"] for seen in provider.requests[1:])
    assert [block.get("signature") or block["text"] for block in with_thinking] == [SIGNATURE, " First\n"]
    assert without == "First"


@pytest.mark.parametrize(
    ("arguments", "block"),
    [
        ({"code": "print(1)", "why": "to see"}, "```repl\nprint(1)\n```"),
        ({"program": "print('```')"}, "````repl\nprint('```')\n````"),
        ({"n": 1}, ""),
    ],
)
def test_a_native_tool_call_in_a_turn_becomes_a_code_block(provider, api, arguments, block):
    provider.script = lambda seen: Say("Let me see.", tool_input=arguments)
    reply = ask(f"{api}:m", TURN)
    assert (reply.text, reply.stop) == (f"Let me see.\n\n{block}".strip(), "end")


@pytest.mark.parametrize(("category", "free"), [("cyber", True), ("bio", False)])
def test_a_refusal_has_its_category_and_only_some_are_charged_for(provider, api, category, free):
    provider.script = lambda seen: Say(None, "refusal", category=category)
    reply = ask(f"{api}:m")
    assert reply.stop == "refusal" and reply.refused.startswith(f"refused to answer ({category}")
    assert (reply.tokens == Tokens(0, 0)) == (free and api == "anthropic")


def test_a_prompt_that_the_server_cut_fails_as_too_long(provider, api):
    provider.window = 4096
    assert ask(f"{api}:m", Request(PROSE * 200)).text == "ok"
    with pytest.raises(ModelError, match=r"server cut it: it read 4,096 tokens of 62,400 bytes") as caught:
        ask(f"{api}:m", Request(PROSE * 1200))
    assert (caught.value.fault, caught.value.tokens) == ("too_long", Tokens(4096, 1))


@pytest.mark.parametrize(
    ("text", "reported", "cut"),
    [
        (PROSE * 600, 2050, True),
        ("2026-01-05 10:00:01 WARN db7 42ms\n" * 500, 2048, True),
        ("这是一个很长的文件" * 2000, 4096, True),
        (PROSE * 600, 32_768, True),
        (PROSE * 600, 6000, False),
        (("name" + " " * 120 + "-" * 80 + "\n") * 300, 1500, False),
        ("Съешь ещё этих мягких французских булок. " * 500, 4500, False),
        (PROSE * 100, 12, False),
    ],
    ids=["prose", "log", "chinese", "full window", "whole", "padding", "russian", "cached"],
)
def test_only_an_impossible_count_is_taken_for_a_cut(text, reported, cut):
    assert was_cut(Request(text), reported, 32_768) == cut


@pytest.mark.parametrize(
    ("text", "prompt", "kept"),
    [
        ("<think>\nHm, no.\n</think>\n\nyes", "?", "yes"),
        ("Hm, no.\n</think>\nyes", "?", "yes"),
        ("<thinking>Hm, and on", "?", ""),
        ("<think>Hm</think>It ends in </think>", "What is <think>?", "It ends in </think>"),
        ("<reasoning>Why</reasoning> yes", "Explain in <reasoning> tags", None),
        ("The log has </think> in it", "Quote: a </think> b", None),
        ('{"result": "a </think> b"}', "?", None),
        ("```repl\nprint('</think>')\n```", "?", None),
    ],
)
def test_reasoning_is_stripped_and_text_that_only_has_the_tag_is_not(text, prompt, kept):
    assert without_reasoning(Reply(text), Request(prompt)).text == (text if kept is None else kept)


def test_reasoning_that_is_shown_but_not_counted_gets_its_share_of_the_output(provider):
    choice = {"message": {"content": "yes!", "reasoning_content": "Hm, hm, hm.."}, "finish_reason": "stop"}
    provider.script = lambda seen: Raw({"choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 8}})
    assert ask("openai:m") == Reply("yes!", "end", Tokens(3, 8, thinking=6))


def test_which_models_think_is_read_from_their_ids():
    thinkers = "claude-haiku-5-5 us.anthropic.claude-opus-5-6 gpt-6-luna openai/o3 gpt-oss:20b gemini-3.8-flash"
    others = "claude-haiku-4-5-20251001 claude-3-5-sonnet-20241022 gpt-4o gpt-5.2-chat-latest"
    assert [list(dict.fromkeys(map(thinks, ids.split()))) for ids in (thinkers, others, "qwen3 m")] == [
        [True],
        [False],
        [None],
    ]


@pytest.mark.parametrize(
    ("name", "options", "marks"),
    [
        ("claude-haiku-5-5", {}, []),
        ("claude-haiku-5-5", {"cache_system": True}, ["cache_control"]),
        ("gpt-6-luna", {}, ["prompt_cache_options"]),
        ("gpt-6-luna", {"cache_system": True}, ["prompt_cache_options", "prompt_cache_breakpoint"]),
        ("gpt-6-luna", {"cache": True}, []),
        ("gpt-5.4", {"cache_system": True}, []),
        ("openrouter:anthropic/claude-haiku-5.5", {"cache": True}, ["cache_control"] * 2),
    ],
)
def test_only_what_will_be_sent_again_is_written_to_the_cache(provider, monkeypatch, name, options, marks):
    monkeypatch.setenv("OPENROUTER_BASE_URL", provider.url)
    monkeypatch.setenv("OPENROUTER_API_KEY", "dummy")
    ask(name, Request(HELLO, "Label it", **options))
    (seen,) = provider.requests
    assert sorted(word for word in seen.raw.decode().split('"') if "cache" in word) == sorted(marks)
    assert seen.body.get("store") == (False if name.startswith("gpt") else None)


def test_a_described_reference_and_a_date_are_enforced(provider, api):
    when = {"type": "object", "properties": {"on": {"type": "string", "format": "date"}}, "required": ["on"]}
    fields = {"when": {"$ref": "#/$defs/When", "description": "The day"}}
    schema = {"type": "object", "properties": fields, "required": ["when"], "$defs": {"When": when}}
    ask(f"{api}:m", Request(HELLO, schema=schema))
    sent = json.dumps(provider.requests[0].body)
    assert '"when": {"$ref": "#/$defs/When"}' in sent and '"format": "date"' in sent
