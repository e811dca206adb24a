"""Runs whose models think, refuse, call tools or have their prompts cut."""

import pytest

import rlm
from tests.provider import Refuse, Say
from tests.provider_formats import SIGNATURE
from tests.scripts import cell, root, shown

TEXT = rlm.Text("Some text.")
CLAUDES = {"root_model": "claude-opus-5-5", "subcall_model": "claude-sonnet-5-5", "bulk_model": "claude-haiku-5-5"}
GPTS = {"root_model": "gpt-6.2-sol", "subcall_model": "gpt-6.1-terra", "bulk_model": "gpt-6-luna"}
EVERY_TIER = cell("FINAL(llm_query('a') + llm_query('b', model='bulk'))")


def limits(provider):
    return [seen.max_tokens for seen in provider.requests]


@pytest.mark.parametrize("models", [CLAUDES, GPTS], ids=["anthropic", "openai"])
def test_each_tier_has_its_effort_and_room_to_think(provider, models):
    provider.script, events = lambda seen: Say(EVERY_TIER, thinking=9000) if seen.system else "x", []
    result = rlm.run("q", TEXT, on_event=events.append, **models)
    assert (result.answer, result.usage.thinking_tokens, result.usage.by_tier["root"].calls) == ("xx", 9000, 1)
    assert [seen.effort for seen in provider.requests] == ["medium", "medium", "low"]
    assert [*dict.fromkeys(event.label for event in events if event.kind == "progress")][-2:] == ["Thinking", "Writing"]


def test_the_flag_goes_before_the_settings_and_those_before_params(provider, configure):
    provider.script = lambda seen: EVERY_TIER if seen.system else "x"
    configure(effort={"root": "low"}, models={"gpt-6-luna": {"params": {"reasoning_effort": "none"}}})
    rlm.run("q", TEXT, **GPTS)
    rlm.run("q", TEXT, effort="high", **GPTS)
    assert [seen.effort for seen in provider.requests] == ["low", "medium", "none", "high", "high", "none"]
    assert limits(provider) == [12_288, 12_288, 4096, 32_768, 28_672, 4096]
    with pytest.raises(rlm.UsageError, match="effort"):
        rlm.run("q", TEXT, effort="utmost")


def test_a_limit_grows_after_a_cut_and_stays_grown(provider):
    provider.script = lambda seen: Say(cell("FINAL(1)" if seen.turn else "print(1)"), thinking=9000)
    assert rlm.run("q", TEXT).answer == 1
    assert (limits(provider), provider.requests[0].effort) == ([8192, 16_384, 16_384], None)


def test_max_output_tokens_raises_the_roots_limit_and_caps_it(provider, configure):
    provider.script = lambda seen: Say(cell("FINAL(1)"), thinking=40_000)
    price = {"input_price": 1, "output_price": 5, "context_window": 200_000}
    configure(models={"root": {**price, "max_output_tokens": 64_000}, "sub": {**price, "max_output_tokens": 5000}})
    assert rlm.run("q", TEXT).answer == 1
    result = rlm.run("q", TEXT, root_model="openai:sub")
    assert result.status == "failed" and "max_output_tokens" in result.message
    assert limits(provider) == [64_000, 5000, 5000, 5000]


def test_short_of_money_a_thinker_still_gets_to_its_closing_answer(provider):
    def script(seen):
        closing = "last turn" in seen.prompt
        return Say(cell("FINAL('so far')" if closing else "print(1)"), thinking=900 if seen.effort == "low" else 3000)

    provider.script = script
    result = rlm.run("q", TEXT, max_cost=0.3, **CLAUDES)
    assert (result.stop_reason, result.answer) == ("max_cost", "so far") and result.usage.cost_usd <= 0.3


def test_the_roots_thinking_is_sent_back_also_after_a_resume(provider):
    def sent_back(seen):
        return seen.raw.decode().count(SIGNATURE)

    turns = [Say(cell("x = 1"), thinking=50), Say(cell("x += 1"), thinking=50), Refuse(401)]
    provider.script = lambda seen: turns[seen.turn]
    assert rlm.run("q", TEXT, **CLAUDES).status == "failed"
    turns[2] = cell("FINAL(x)")
    assert rlm.resume("last").answer == 2
    assert list(map(sent_back, provider.requests)) == [0, 1, 2, 2]
    assert provider.requests[2].raw == provider.requests[3].raw


def test_thinking_is_dropped_when_the_history_before_it_changes(provider):
    def script(seen):
        if provider.count == 3:
            return Refuse(400, "prompt is too long")
        return Say(cell("FINAL(1)" if provider.count > 3 else "print('word ' * 900)"), thinking=500)

    provider.script = script
    assert rlm.run("q", TEXT, **CLAUDES).answer == 1
    assert [SIGNATURE in seen.raw.decode() for seen in provider.requests] == [False, True, True, False]


@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_a_tool_call_is_run_and_a_subcalls_reasoning_is_stripped(provider, api):
    call = Say(None, tool_input={"code": "FINAL(llm_query('Is it?') == 'yes')"})
    provider.script = root(call, sub=lambda seen: "<think>\nIt may be no.\n</think>\n\nyes")
    assert rlm.run("q", TEXT, root_model=f"{api}:root").answer is True


def test_a_refusal_is_shown_with_its_category_and_not_asked_again(provider):
    provider.script = lambda seen: Say(None, "refusal", category="cyber")
    result = rlm.run("q", TEXT, **CLAUDES)
    assert (result.status, provider.count, result.usage.cost_usd) == ("failed", 1, 0)
    assert "(cyber: It may do harm)" in result.message and "Name another --root-model" in result.message


def test_a_subcall_whose_prompt_was_cut_fails_and_is_paid_for_as_reported(provider):
    provider.window = 4096
    provider.script = root("print(llm_query_batched(['the quick brown fox ' * 3000, 'a']))", "FINAL(1)")
    result = rlm.run("q", TEXT)
    assert "[None, 'A']" in shown(provider)[1] and "the server cut it" in shown(provider)[1]
    assert (result.status, result.usage.lost, result.usage.by_tier["subcall"].input_tokens) == ("partial", 0, 4097)


def test_subcalls_that_are_all_rejected_stop_the_run(provider):
    batch = "FINAL(llm_query_batched([str(n) for n in range(1000)]))"
    provider.script = root(batch, sub=lambda seen: Refuse(400, "temperature is not supported"))
    result = rlm.run("q", TEXT, concurrency=4)
    assert result.status == "failed" and "temperature is not supported" in result.message and provider.count < 20
