"""Both adapters, through the real SDKs, against the scripted provider."""

import asyncio
import socket
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from rlm.config.settings import Settings
from rlm.models.catalog import resolve
from rlm.models.protocol import Message, ModelError, Reply, Request, Tokens
from tests.models.calling import HELLO, ask, using
from tests.provider import Drop, Provider, Raw, Refuse, Say

HISTORY = (*HELLO, Message("assistant", "Yes?"), Message("user", "Go on"))
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}, "required": ["n"]}
FITTED = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}


def answer(provider, api, action):
    provider.script = lambda seen: action
    return ask(f"{api}:m")


def failure(provider, api, action):
    with pytest.raises(ModelError) as caught:
        answer(provider, api, action)
    return caught.value


def schema_sent(seen):
    holder = seen.body.get("output_config", {}).get("format") or seen.body.get("response_format", {}).get("json_schema")
    return holder and holder["schema"]


def test_a_conversation_goes_out_and_its_reply_comes_back_in_silence(provider, api, capfd, recwarn):
    provider.script = lambda seen: Say("Fine", usage=(11, 2))
    assert ask(f"{api}:m", Request(HISTORY, "Be brief", 50)) == Reply("Fine", "end", Tokens(11, 2))
    (seen,) = provider.requests
    assert (seen.api, seen.model, seen.system, seen.prompt, seen.turn) == (api, "m", "Be brief", "Go on", 1)
    assert seen.max_tokens == 50
    assert seen.headers["authorization"] == f"Bearer dummy-{api}-key"
    assert b"cache_control" not in seen.raw
    assert (*capfd.readouterr(), recwarn.list) == ("", "", [])


@pytest.mark.parametrize(
    ("say", "reply"),
    [
        (Say(None), Reply("", "end", Tokens(3, 1))),
        (Say("Cut", "length"), Reply("Cut", "length", Tokens(3, 1))),
        (Say("x", usage=None), Reply("x", "end", None)),
        (Say("x", usage=(0, 0)), Reply("x", "end", None)),
        (Say("a\ud83db😀"), Reply("a\ufffdb😀", "end", Tokens(3, 2))),
    ],
)
def test_odd_replies_are_read(provider, api, say, reply):
    assert answer(provider, api, say) == reply


def test_a_lone_surrogate_in_the_prompt_is_replaced(provider, api):
    ask(f"{api}:m", Request((Message("user", "é\udcff😀"),)))
    assert provider.requests[0].prompt == "é\ufffd😀"


def test_anthropic_thinking_is_left_out_and_cached_tokens_are_counted_in(provider):
    blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    usage = {"input_tokens": 1, "output_tokens": 9, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    body = {"content": blocks, "stop_reason": "model_context_window_exceeded", "usage": usage}
    assert answer(provider, "anthropic", Raw(body)) == Reply("ab", "length", Tokens(321, 9, 20, 300))


def test_openai_refusals_cached_tokens_and_hidden_reasoning_are_read(provider):
    details = {"cached_tokens": 20, "cache_write_tokens": 300}
    usage = {"prompt_tokens": 321, "completion_tokens": 4, "total_tokens": 330, "prompt_tokens_details": details}
    body = {"choices": [{"message": {"content": None, "refusal": "No"}, "finish_reason": "stop"}], "usage": usage}
    assert answer(provider, "openai", Raw(body)) == Reply("No", "refusal", Tokens(321, 9, 20, 300, 5), "No")


def test_caching_marks_the_system_prompt_and_the_latest_message(provider):
    ask("anthropic:m", Request(HISTORY, "Be brief", cache=True))
    (seen,) = provider.requests
    marks = [blocks[0]["cache_control"] for blocks in (seen.body["system"], seen.body["messages"][-1]["content"])]
    assert marks == [{"type": "ephemeral"}] * seen.raw.count(b"cache_control")


def test_anthropic_is_never_sent_a_blank_message(provider):
    ask("anthropic:m", Request((*HELLO, Message("assistant", " "), *HELLO)))
    assert provider.requests[0].messages[1]["content"] == "(empty)"


def test_params_are_sent_but_cannot_raise_the_cost(provider, api):
    params = {"temperature": 0, "n": 4, "stream": True, "max_tokens": 999, "extra_body": {"n_predict": -1, "top_k": 3}}
    ask(f"{api}:m", Request(HELLO, max_tokens=50), models={"m": {"params": {**params, "max_completion_tokens": 999}}})
    body = provider.requests[0].body
    assert body.pop("stream") and body.pop("stream_options", True)
    assert body == {"model": "m", "messages": body["messages"], "max_tokens": 50, "temperature": 0, "top_k": 3}


@pytest.mark.parametrize(
    ("entry", "sent"),
    [({"params": {"max_tokens": 7}}, 7), ({"max_output_tokens": 9}, 9), ({"max_output_tokens": 64_000}, 30_000)],
)
def test_the_lowest_output_limit_is_sent(provider, api, entry, sent):
    ask(f"{api}:m", Request(HELLO, max_tokens=30_000), models={"m": entry})
    assert provider.requests[0].max_tokens == sent


def test_openai_itself_is_sent_the_new_name_of_the_limit(provider, monkeypatch):
    monkeypatch.setattr("rlm.models.openai.is_vendor_address", lambda api, url: True)
    ask("openai:m", Request(HELLO, max_tokens=50))
    assert {name: value for name, value in provider.requests[0].body.items() if "max" in name} == {
        "max_completion_tokens": 50
    }


def test_a_gateway_that_refuses_the_old_name_gets_the_new_one_from_then_on(provider):
    complaint = Refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    provider.script = lambda seen: complaint if "max_tokens" in seen.body else "ok"

    async def twice(model):
        return [(await model.complete(Request(HELLO, max_tokens=50))).text for _ in range(2)]

    assert using("openai:m", twice) == ["ok", "ok"]
    assert [seen.body.get("max_completion_tokens") for seen in provider.requests] == [None, 50, 50]


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (SCHEMA, FITTED),
        ({"type": "array", "items": {"type": "string"}}, None),
        ({"type": "object"}, None),
        ({**SCHEMA, "additionalProperties": {"type": "string"}}, None),
        ({**SCHEMA, "properties": {"n": True}}, None),
        ({**SCHEMA, "properties": {"n": {"oneOf": [{"type": "null"}]}}}, None),
    ],
)
def test_a_schema_is_enforced_only_where_it_fits(provider, api, schema, sent):
    assert ask(f"{api}:m", Request(HELLO, schema=schema)).text == "ok"
    assert schema_sent(provider.requests[0]) == sent


def test_optional_fields_are_never_made_required(provider, api):
    ask(f"{api}:m", Request(HELLO, schema={**SCHEMA, "required": []}))
    assert schema_sent(provider.requests[0]) == ({**FITTED, "required": []} if api == "anthropic" else None)


def test_a_refused_schema_is_dropped_from_then_on(provider, api):
    provider.script = lambda seen: Refuse(400, "json_schema is not supported") if schema_sent(seen) else "ok"

    async def twice(model):
        return [(await model.complete(Request(HELLO, schema=SCHEMA))).text for _ in range(2)]

    assert using(f"{api}:m", twice) == ["ok", "ok"]
    assert [schema_sent(seen) for seen in provider.requests] == [FITTED, None, None]


def test_only_a_local_model_is_sent_the_grammar(provider):
    from rlm.models.openai import OpenAIModel

    request = Request(HELLO, grammar='root ::= "ok"')

    async def locally():
        model = OpenAIModel(resolve("local", Settings()), base_url=f"{provider.url}/v1", api_key="random")
        await model.complete(request)
        await model.aclose()

    asyncio.run(locally())
    ask("openai:m", request)
    assert [seen.body.get("grammar") for seen in provider.requests] == [request.grammar, None]
    assert provider.requests[0].headers["authorization"] == "Bearer random"


@pytest.mark.parametrize(
    ("action", "fault", "billed", "says"),
    [
        (Refuse(401), "fatal", False, "_API_KEY"),
        (Refuse(403, "Your API key does not have permission"), "fatal", False, "key was refused"),
        (Refuse(403, 'm requires moderation. Your input was flagged for "violence"'), "rejected", False, "filter"),
        (Refuse(403, "Input token count must be less than the context length"), "too_long", False, "Send less"),
        (Raw(b"<html>Blocked</html>", 403), "rejected", False, "If every request is, the key was refused"),
        (Refuse(503, code="server_is_overloaded"), "throttled", False, "HTTP 503"),
        (Refuse(503, "The model is overloaded"), "throttled", False, "HTTP 503"),
        (Say("Half", "abort"), "transient", True, 'its stop reason is "abort"'),
        (Say("{}", "schema_enforcement_failed"), "transient", True, "may not be whole"),
        (Say("Half", None), "transient", True, "reply"),
        (Say("Let me see", tool_input={"code": "1"}), "transient", True, 'its stop reason is "tool_'),
        (Say("Half a reply", breaks="drop"), "transient", True, "ended with no reply"),
        (Say("Half a reply", breaks="end"), "transient", True, "ended before the reply did"),
        (Say("Half a reply", breaks="overloaded"), "throttled", True, "Overloaded"),
        (Refuse(404), "fatal", False, "no such model"),
        (Refuse(429, code="insufficient_quota"), "fatal", False, "Add credit"),
        (Refuse(429, code="enforced_spend_limit_reached"), "fatal", False, "Add credit"),
        (Refuse(400, "Your credit balance is too low"), "fatal", False, "Add credit"),
        (Refuse(429, "Rate limit reached. See account/billing"), "throttled", False, "concurrency"),
        (Refuse(529), "throttled", False, "HTTP 529"),
        (Refuse(400, "prompt is too long: 9 tokens > 8 maximum"), "too_long", False, "context_window"),
        (Refuse(400, code="context_length_exceeded"), "too_long", False, "context_window"),
        (Refuse(413), "too_long", False, "Send less"),
        (Refuse(400, "bad\n\x1b[1mvalue"), "rejected", False, "bad [1mvalue"),
        (Refuse(500), "transient", False, "Try again"),
        (Raw(b"<html>\n" + b"x" * 9000, 504), "transient", True, "HTTP 504"),
        (Raw(b"", 307, {"location": "/elsewhere"}), "fatal", False, "redirects"),
        (Raw(b"<html>Sign in</html>", headers={"content-type": "text/html"}), "transient", True, "base URL"),
        (Raw(b'{"choices": [{"mess'), "transient", True, "other than a model's reply"),
        (Raw({"choices": []}), "transient", True, "other than a model's reply"),
        (Raw([1]), "transient", True, "other than a model's reply"),
        (Raw({"error": {"code": 429, "message": "Busy"}}), "throttled", False, "Busy"),
        (Raw({"error": "it \ud83d broke"}), "transient", True, "it \ufffd broke"),
        (Drop(), "transient", True, "ended with no reply"),
    ],
)
def test_each_failure_has_its_fault_and_one_line_after_one_attempt(provider, api, action, fault, billed, says):
    error = failure(provider, api, action)
    assert (error.fault, error.billed, provider.count) == (fault, billed, 1)
    assert str(error).startswith(f"{api}:m: ")
    assert says in str(error)
    assert "\n" not in str(error) and len(str(error)) < 500


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "inf"}, None),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1s500ms"}, 1.5),
        ({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "1s"}, None),
        (
            {"anthropic-ratelimit-requests-remaining": "0", "anthropic-ratelimit-requests-reset": "2999-01-01T00:00Z"},
            60,
        ),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_each_form(provider, api, headers, seconds):
    assert failure(provider, api, Raw({}, 429, headers)).retry_after == seconds


def test_retry_after_may_be_a_date_to_come(provider):
    headers = {"retry-after": format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)}
    assert failure(provider, "openai", Raw({}, 429, headers)).retry_after == pytest.approx(86_400, rel=0.01)


def test_a_key_that_the_provider_quotes_is_in_neither_message_nor_traceback(provider, api):
    error = failure(provider, api, Refuse(401, f"Incorrect key: dummy-{api}-key"))
    assert "Incorrect key: [key]" in str(error)
    assert f"dummy-{api}-key" not in "".join(traceback.format_exception(error))


def test_a_closed_port_is_unreachable_and_named_without_its_password(api):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ModelError, match=f"cannot connect to http://{address}") as caught:
            ask("lab:m", providers={"lab": {"api": api, "base_url": f"http://me:secret@{address}"}})
    assert (caught.value.fault, caught.value.billed) == ("unreachable", False)


@pytest.mark.parametrize(("key_env", "authorization"), [(None, None), ("LAB_KEY", "Bearer lab-key")])
def test_a_custom_provider_gets_nothing_meant_for_a_vendor(provider, api, monkeypatch, key_env, authorization):
    for name in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "dummy-secret")
    monkeypatch.setenv(f"{api.upper()}_CUSTOM_HEADERS", "X-Gateway: dummy-secret\nauthorization: dummy-secret")
    monkeypatch.setenv("LAB_KEY", "lab-key\n")
    ask("lab:m", providers={"lab": {"api": api, "base_url": f"{provider.url}/v1", "api_key_env": key_env}})
    (seen,) = provider.requests
    assert "dummy" not in str(seen.headers)
    assert seen.headers.get("authorization") == authorization


def test_a_base_url_needs_no_key_and_loopback_takes_no_proxy(provider, api, monkeypatch):
    monkeypatch.delenv(f"{api.upper()}_API_KEY")
    with Provider() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert ask(f"{api}:m").text == "ok"


def test_calls_in_flight_are_not_capped_and_each_gets_its_own_reply(provider, api):
    everyone = asyncio.Barrier(150)

    async def script(seen):
        await everyone.wait()
        return seen.prompt

    async def fan_out(model):
        return await asyncio.gather(*(model.complete(Request((Message("user", str(n)),))) for n in range(150)))

    provider.script = script
    assert [reply.text for reply in using(f"{api}:m", fan_out)] == [str(n) for n in range(150)]
    assert provider.peak == 150


def test_a_cancelled_call_leaves_the_model_usable(provider, api):
    async def cancel_one(model):
        loop, call = asyncio.get_running_loop(), asyncio.ensure_future(model.complete(Request(HELLO)))

        def script(seen):
            loop.call_soon_threadsafe(call.cancel)
            return Say("late", delay=60) if provider.count == 1 else "next"

        provider.script = script
        with pytest.raises(asyncio.CancelledError):
            await call
        return await model.complete(Request(HELLO))

    assert using(f"{api}:m", cancel_one).text == "next"
