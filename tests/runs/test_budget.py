import pytest

import rlm
from tests.provider import Refuse, Say
from tests.scripts import cell, root, shown, subcalls

TEXT = rlm.Text("some text")


def billed(provider):
    return sum(sent + 5 * got for _, sent, got in provider.billed) / 1e6


def batch(count):
    return f"found = llm_query_batched([f'item {{n}}' for n in range({count})])"


@pytest.mark.slow
def test_a_fan_out_worth_ten_caps_spends_most_of_one_and_resumes_to_the_same_answer(provider):
    def sub(seen):
        return Say(seen.prompt.upper(), usage=(100, 980))

    provider.script = root(batch(1000), "FINAL(found)", sub=sub)
    stopped = rlm.run("q", TEXT, max_cost=0.5)
    done = [item for item in stopped.answer if item]
    assert 0.375 <= billed(provider) <= 0.5
    assert stopped.usage.cost_usd == pytest.approx(billed(provider))
    assert (stopped.status, stopped.stop_reason) == ("partial", "max_cost")
    assert stopped.coverage.model_dump() == {"items": 1000, "ok": len(done), "failed": 1000 - len(done)}
    assert stopped.resume_command == f"rlm resume {stopped.run_id} --max-cost 1"

    resumed = rlm.resume(stopped.run_id, max_cost=6)
    assert (resumed.status, resumed.answer) == ("complete", [f"ITEM {n}" for n in range(1000)])
    assert sorted(subcalls(provider)) == sorted(f"item {n}" for n in range(1000))
    assert resumed.usage.cost_usd == pytest.approx(billed(provider))


@pytest.mark.slow
def test_the_default_models_return_finished_work_under_a_ten_cent_cap(provider):
    def script(seen):
        if "opus" not in seen.model:
            return Say("done", usage=(200, 100))
        return cell("FINAL(sum(map(bool, found)))" if seen.turn else batch(2000))

    provider.script = script
    result = rlm.run("q", TEXT, root_model="claude-opus-5-5", subcall_model="claude-sonnet-5-5", max_cost=0.1)
    assert result.status == "partial" and result.usage.cost_usd <= 0.1
    assert result.answer == result.coverage.ok > 10


@pytest.mark.parametrize(("limit", "value"), [("max_calls", 10), ("max_total_tokens", 20_000)])
def test_each_limit_leaves_room_for_a_closing_answer(provider, limit, value):
    provider.script = root(batch(500), "FINAL(sum(map(bool, found)))", sub=lambda seen: Say("x", usage=(50, 200)))
    result = rlm.run("q", TEXT, **{limit: value})
    used = provider.count if limit == "max_calls" else sum(sent + got for _, sent, got in provider.billed)
    assert value / 2 < used <= value
    assert (result.stop_reason, result.answer) == (limit, len(subcalls(provider)))
    assert "failed and are None" in shown(provider)[1] and "last turn" in shown(provider)[1]


@pytest.mark.slow
def test_the_time_limit_ends_slow_calls_and_keeps_the_rest(provider):
    provider.script = root(batch(3), "FINAL(found)", sub=lambda seen: Say("ok", delay=60 * ("1" in seen.prompt)))
    result = rlm.run("q", TEXT, timeout=4)
    assert (result.stop_reason, result.answer, result.usage.lost) == ("timeout", ["ok", None, "ok"], 1)


def test_a_cap_too_small_for_one_call_spends_nothing(provider):
    result = rlm.run("q", TEXT, max_cost=0.0001)
    assert (result.status, result.stop_reason, provider.count) == ("partial", "max_cost", 0)
    provider.script = root("FINAL(1)")
    assert rlm.resume("last", max_cost=float(result.resume_command.split()[-1])).answer == 1


def test_an_unpriced_model_refuses_a_cap_and_otherwise_gets_a_token_limit(provider):
    provider.script = lambda seen: cell("FINAL(1)")
    with pytest.raises(rlm.RLMError, match=r'(?s)models:\n  "openai:mine":.*input_price'):
        rlm.run("q", TEXT, model="openai:mine", max_cost=1)
    assert provider.count == 0
    result = rlm.run("q", TEXT, model="openai:mine")
    assert result.usage.cost_usd is None and "2,000,000 tokens" in result.warnings[0]


def test_replies_with_no_usage_count_at_their_reservation(provider):
    provider.script = root(batch(100), "FINAL(1)", sub=lambda seen: Say("x", usage=None))
    rlm.run("q", TEXT, max_cost=0.2)
    assert sum(5 * seen.max_tokens for seen in provider.requests if seen.model == "sub") / 1e6 <= 0.2


@pytest.mark.slow
def test_a_busy_cell_leaves_time_for_the_closing_answer(provider, monkeypatch):
    monkeypatch.setattr("rlm.runs.budget._CLOSING_TIME_SHARE", 0.9)
    monkeypatch.setattr("rlm.plans.repl.agent._WIND_DOWN_SHARE", 0)
    provider.script = root("while True: pass", "FINAL('best')")
    result = rlm.run("q", TEXT, timeout=10)
    assert (result.stop_reason, result.answer) == ("timeout", "best")
    assert "variables are gone" in provider.requests[-1].prompt
    assert rlm.resume("last") == result


def test_a_closing_turn_that_overflows_the_window_is_asked_briefly(provider):
    def closing(seen):
        return cell("FINAL('best')") if "Only your last turn" in seen.system else Refuse(413)

    provider.script = root("n = 1", closing)
    result = rlm.run("q", TEXT, max_turns=1)
    assert (result.status, result.answer) == ("partial", "best")


def test_finished_items_are_returned_even_if_the_closing_turn_fails(provider):
    provider.script = root(batch(5), "FINAL(nope)")
    result = rlm.run("q", TEXT, max_calls=5, concurrency=1)
    assert (result.status, result.answer) == ("partial", ["ITEM 0", "ITEM 1", "ITEM 2", None, None])
    assert "NameError" in result.warnings[0]
