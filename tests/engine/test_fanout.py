import itertools
import time

import pytest

import rlm
from rlm.engine import caller
from tests.provider import Drop, Refuse, Say
from tests.scripts import cell, root, shown, subcalls

TEXT = rlm.Text("the token is zebra-42\n")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", 0.001)


def fan(provider, count, sub, **options):
    provider.script = root(f"found = llm_query_batched(map(str, range({count})))", "FINAL(found)", sub=sub)
    return rlm.run("q", TEXT, **options)


@pytest.mark.parametrize("status", [429, 529])
@pytest.mark.slow
def test_a_provider_that_allows_eight_at_once_refuses_few(provider, status):
    def sub(seen):
        return Refuse(status) if provider.in_flight > 8 else Say(seen.prompt, delay=0.08)

    result = fan(provider, 200, sub, concurrency=64)
    assert (result.status, result.answer) == ("complete", list(map(str, range(200))))
    assert len(subcalls(provider)) - 200 < 100
    assert result.usage.calls == 202


@pytest.mark.slow
def test_after_a_burst_of_refusals_concurrency_grows_back(provider):
    arrivals, widths = itertools.count(), []

    def sub(seen):
        if next(arrivals) < 18:
            return Refuse(429, delay=0.05)
        widths.append(provider.in_flight)
        return Say(seen.prompt, delay=0.03 + 0.025 * min(12, provider.in_flight))

    assert fan(provider, 100, sub).answer == list(map(str, range(100)))
    assert widths[:2] == [1, 1] and max(widths) >= 12


@pytest.mark.slow
def test_retry_after_is_honoured_by_every_call(provider):
    times = []

    def sub(seen):
        times.append(time.monotonic())
        return Refuse(429, retry_after=0.7) if len(times) == 1 else "ok"

    assert fan(provider, 3, sub, concurrency=1).status == "complete"
    assert times[1] - times[0] >= 0.7


def test_bad_replies_are_retried_and_then_reported_never_returned(provider):
    bad = {
        "3": Say(""),
        "4": Say("half an ans", "length"),
        "5": Refuse(500),
        "6": Refuse(400),
        "7": Say("No", "refusal"),
    }
    result = fan(provider, 100, lambda seen: bad.get(seen.prompt, seen.prompt))
    assert result.answer == [None if str(n) in bad else str(n) for n in range(100)]
    assert [subcalls(provider).count(prompt) for prompt in bad] == [3, 2, 5, 1, 1]
    assert "5 of 100 items failed" in shown(provider)[1]
    assert (result.status, result.stop_reason, result.coverage.ok) == ("partial", "failed_items", 95)


def test_a_dropped_call_is_tried_again_and_counts_at_its_worst(provider):
    result = fan(provider, 1, lambda seen: Drop() if len(subcalls(provider)) == 1 else "ok")
    assert (result.answer, result.usage.lost) == (["ok"], 1)
    assert result.usage.by_tier["subcall"].cost_usd > 5 * provider.requests[1].max_tokens / 1e6


def test_an_item_that_the_root_asks_again_is_no_gap(provider):
    code = "try: llm_query('a')\nexcept RuntimeError: FINAL(llm_query('a', 'bulk'))"
    provider.script = root(code, sub=lambda seen: Refuse(400) if seen.model == "sub" else "ok")
    result = rlm.run("q", TEXT)
    assert (result.status, result.answer, result.coverage.items) == ("complete", "ok", 1)


@pytest.mark.parametrize("refusal", [Refuse(401), Refuse(429, "You exceeded your quota", "insufficient_quota")])
def test_a_refused_key_or_a_spent_quota_stops_the_run(provider, refusal):
    result = fan(provider, 500, lambda seen: refusal, concurrency=4)
    assert (result.status, result.stop_reason, result.coverage.failed) == ("failed", "provider", 500)
    assert provider.count <= 5


@pytest.mark.slow
def test_an_outage_stops_the_run_and_resume_finishes_it(provider):
    result = fan(provider, 500, lambda seen: seen.prompt if int(seen.prompt) < 20 else Refuse(503), concurrency=4)
    assert (result.status, result.resume_command) == ("failed", f"rlm resume {result.run_id}")
    assert provider.count < 120
    provider.requests.clear()
    provider.script = root("", "FINAL(found)", sub=lambda seen: seen.prompt)
    assert rlm.resume("last").answer == list(map(str, range(500)))
    assert sorted(map(int, subcalls(provider))) == list(range(20, 500))


def test_a_prompt_beyond_the_window_is_refused_unsent(provider, configure):
    configure(models={"sub": {"input_price": 1, "output_price": 5, "context_window": 8000}})
    provider.script = root("print(llm_query_batched(['x' * 100_000, 'y']))", "FINAL(1)")
    rlm.run("q", TEXT)
    assert subcalls(provider) == ["y"]
    assert "[None, 'Y']" in shown(provider)[1] and "8,000-token window" in shown(provider)[1]


@pytest.mark.slow
def test_waiting_for_subcalls_does_not_count_against_the_cell(provider, configure):
    configure(sandbox={"cell_seconds": 0.5})
    assert fan(provider, 2, lambda seen: Say("ok", delay=0.6), concurrency=1).answer == ["ok", "ok"]


def test_a_child_finds_what_only_the_parents_documents_hold(provider):
    child = cell("hit = grep('zebra')[0]\ncite(hit)\nFINAL([hit.text.split()[-1], context])")
    provider.script = root("FINAL(rlm_query('Find the token', context={'hint': 1}))", sub=lambda seen: child)
    result = rlm.run("q", TEXT)
    assert (result.answer, result.citations[0].line) == (["zebra-42", {"hint": 1}], 1)
    assert result.usage.by_tier["subcall"].calls == 1


def five_ways(seen):
    if not seen.system:
        return "1"
    return cell("FINAL(sum(int(part or 0) for part in rlm_query_batched([f'part {n}' for n in range(5)])))")


@pytest.mark.parametrize(("depth", "leaves", "count"), [(1, 5, 6), (2, 25, 31), (3, 125, 156)])
@pytest.mark.slow
def test_a_model_that_always_recurses_is_held_to_the_depth(provider, monkeypatch, depth, leaves, count):
    monkeypatch.setattr("rlm.engine.context.SANDBOXES_PER_DEPTH", 2)
    provider.script = five_ways
    result = rlm.run("q", TEXT, max_depth=depth)
    assert (result.answer, result.usage.calls, provider.count) == (leaves, count, count)


@pytest.mark.slow
def test_a_tree_shares_one_budget_and_resumes_without_paying_twice(provider):
    provider.script = five_ways
    assert rlm.run("q", TEXT, max_calls=15).status == "partial"
    assert provider.count <= 15
    assert (rlm.resume("last", max_calls=100).answer, provider.count) == (25, 31)


def test_a_child_that_fails_is_none_and_not_text(provider):
    provider.script = root("FINAL(rlm_query_batched(['a']))", sub=lambda seen: "I have no code.")
    result = rlm.run("q", TEXT)
    assert (result.answer, result.status) == ([None], "partial")
