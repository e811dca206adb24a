"""A map that cannot succeed stops early, one that can goes on, and thinking does not multiply its calls."""

import pytest

import rlm
from rlm.engine import caller
from tests.provider import Raw, Refuse, Say
from tests.scripts import mapping, pack_of, root, shown

label = mapping(lambda text: "a")
BAD_PARAMETER = Refuse(400, "Unsupported parameter: temperature")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", 0.001)


def labelled(count, instruction="Label it", **options):
    try:
        return rlm.map(instruction, items=[f"row {n}." for n in range(count)], labels=["a", "b"], **options)
    except rlm.RunError as error:
        return error.result


def thinking(each):
    return lambda seen: Say(label(seen), thinking=each * len(pack_of(seen)))


@pytest.mark.parametrize(
    ("reply", "cause", "most"),
    [
        ("No idea", "not one of the labels", 22),
        (BAD_PARAMETER, "temperature", 22),
        (Refuse(403), "OPENAI_API_KEY", 22),
        (Say(None, "refusal", category="cyber"), "cyber", 22),
        (Say("And so on", "length"), "cut at the output limit", 44),
    ],
    ids=["invalid", "parameter", "forbidden", "refused", "rambling"],
)
@pytest.mark.slow
def test_a_doomed_map_stops_in_its_first_packs_and_never_goes_up_a_tier(provider, reply, cause, most):
    provider.script = lambda seen: reply if seen.model == "bulk" else label(seen)
    result = labelled(1000)
    assert result.status == "failed" and cause in result.message
    assert provider.count <= most and {seen.model for seen in provider.requests} == {"bulk"}


def test_a_model_that_fails_only_packs_is_not_doomed(provider):
    provider.script = lambda seen: label(seen) if len(pack_of(seen)) == 1 else "No idea"
    assert labelled(50).status == "complete"


def test_rejections_that_come_before_the_first_answer_doom_nothing(provider):
    provider.script = lambda seen: Say(label(seen), delay=0.3) if "row 55." in seen.prompt else BAD_PARAMETER
    assert labelled(56, model="openai:bulk").coverage.ok == 6


@pytest.mark.parametrize("flag", [Refuse(403, "Your input was flagged"), Raw(b"<html>Blocked</html>", 403)])
def test_a_flagged_row_loses_only_itself(provider, flag):
    provider.script = lambda seen: flag if "row 0." in seen.prompt else label(seen)
    result = labelled(60, concurrency=1)
    assert (result.status, result.coverage.ok, result.escalated) == ("partial", 59, 1)


def test_items_that_went_up_a_tier_are_counted_across_a_resume(provider):
    bulk = mapping(lambda text: "neither" if text.endswith("7.") else "a")
    provider.script = lambda seen: (bulk if seen.model == "bulk" else label)(seen)
    assert labelled(100, max_calls=20, concurrency=1).status == "partial"
    result = rlm.resume("last", max_calls=100)
    assert (result.status, result.escalated) == ("complete", 10)
    assert "10 items failed and went up a tier, to openai:sub, which answered 10." in result.warnings


def test_a_map_that_breaks_half_way_does_not_move_to_the_dearer_tier(provider, monkeypatch):
    monkeypatch.setattr("rlm.operators.mapper.LONGEST_STREAK", 10)
    provider.script = lambda seen: BAD_PARAMETER if seen.model == "bulk" and provider.count > 1 else label(seen)
    result = labelled(100, concurrency=1)
    assert (result.status, result.escalated) == ("partial", 10) and "no more went up" in result.warnings[0]


def test_a_failed_run_leaves_the_earlier_output(provider, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    provider.script = lambda seen: label(seen) if provider.count < 3 else Refuse(401)
    result = labelled(200, out=out, concurrency=1)
    assert (result.status, result.coverage.ok, result.out, out.read_text()) == ("failed", 50, None, "earlier")


def test_the_root_is_told_why_its_map_is_doomed(provider):
    code = "print(set(llm_map([str(n) for n in range(1000)], 'Label it', labels=['a', 'b'])))"
    provider.script = root(code, "FINAL(0)", sub=lambda seen: "No idea")
    assert rlm.run("q", rlm.Text("x"), concurrency=4).status == "partial"
    assert "not one of the labels" in shown(provider)[1] and provider.count == 12


@pytest.mark.parametrize("model", ["claude-haiku-5-5", "gpt-6-luna", "openai:bulk"])
def test_thinking_adds_no_calls_and_its_cost_is_within_the_dry_run(provider, model):
    provider.script = thinking(80)
    estimate = labelled(100, bulk_model=model, dry_run=True).estimate
    usage = labelled(100, bulk_model=model).usage
    assert (usage.calls, estimate.calls, usage.thinking_tokens) == (4, 4, 8000)
    assert estimate.cost_low_usd < usage.cost_usd < estimate.cost_high_usd and estimate.thinking_tokens > 8000


def test_a_cut_pack_gets_more_room_and_so_do_later_ones(provider):
    provider.script = thinking(400)
    # Only the four packs that were under way before the first one had grown are cut.
    assert labelled(400, concurrency=1).usage.calls == 16 + 4


def test_a_pack_that_no_room_can_hold_is_halved_and_so_are_later_ones_even_after_a_resume(provider):
    provider.script = thinking(1000)
    assert labelled(400, concurrency=1, max_calls=25).status == "partial"
    provider.requests.clear()
    assert rlm.resume("last", max_calls=100).status == "complete"
    assert max(len(pack_of(seen)) for seen in provider.requests) in (12, 13)


def test_one_item_that_cuts_every_pack_does_not_shrink_the_rest(provider):
    provider.script = lambda seen: Say("And so on", "length") if "row 3." in seen.prompt else label(seen)
    result = labelled(500, concurrency=1)
    assert result.coverage.failed == 1 and provider.count < 50


def test_only_an_unusual_effort_passes_over_the_cache(provider):
    provider.script = label
    calls = [labelled(9, model="gpt-6-luna", effort=effort).usage.calls for effort in (None, "low", "high", "high")]
    assert (calls, [seen.effort for seen in provider.requests]) == ([1, 0, 1, 0], ["low", "high"])


@pytest.mark.parametrize(("rows", "words", "marked"), [(50, 600, True), (20, 600, False), (50, 5, False)])
def test_a_long_instruction_is_cached_if_it_is_sent_again(provider, rows, words, marked):
    provider.script = label
    labelled(rows, "Label " * words, model="claude-haiku-5-5")
    assert {b"cache_control" in seen.raw for seen in provider.requests} == {marked}


def test_a_date_that_is_none_is_not_accepted(provider):
    provider.script = mapping(lambda text: text)
    result = rlm.map("When?", items=["2026-02-28", "2026-02-30", "soon"], schema={"type": "string", "format": "date"})
    assert [record["result"] for record in result.answer] == ["2026-02-28", None, None]


def test_an_extraction_whose_every_quote_is_made_up_stops_early(provider):
    provider.script = mapping(lambda text: {"found": [{"quote": "made up", "result": "a"}]}, whole=True)
    result = labelled(200, each=True)
    assert result.status == "failed" and len(provider.requests) <= 22


def test_a_doomed_map_of_long_items_stops_within_their_first_parts():
    asked = []
    model = rlm.FunctionModel(lambda request: asked.append(request) or "{", context_window=2000)
    texts = [" ".join(f"word{n}x{at}" for at in range(8000)) for n in range(16)]
    assert rlm.map("Sum up", items=texts, model=model).status == "failed"
    assert len(asked) <= 45
