"""A batched map gives a direct one's results, within the cap."""

import pytest
from anthropic import Anthropic
from openai import OpenAI

import rlm
from rlm.models.batches.anthropic import AnthropicQueue
from rlm.models.batches.openai import OpenAIQueue
from tests.operators.batch.jobs import TICKETS, TRUTH, asked, bill, job, label, results, slow
from tests.provider import Provider, Say
from tests.scripts import mapping, pack_of


@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_a_batch_gives_the_same_records_at_half_the_price(queue):
    batched = job(items=TICKETS * 2)
    assert (batched.status, len(queue.batches), queue.requests) == ("complete", 1, [])
    assert set(asked(queue).values()) == {1} and batched.usage.cached == len(TICKETS)
    assert not queue.files
    direct = job(items=TICKETS * 2, batch=False, fresh=True)
    assert batched.answer == direct.answer and results(direct) == TRUTH * 2
    assert batched.usage.cost_usd == pytest.approx(direct.usage.cost_usd / 2)
    assert job().usage.calls == 0


@slow
def test_the_scripted_server_is_one_that_the_sdks_own_methods_can_read(queue, api):
    job()
    if api == "anthropic":
        batches = Anthropic().messages.batches
        assert batches.retrieve("batch_0").processing_status == "ended"
        assert {entry.result.message.model for entry in batches.results("batch_0")} == {"bulk"}
    else:
        batches = OpenAI().batches
        assert batches.retrieve("batch_0").request_counts.completed == 5
    assert [batch.id for batch in batches.list()] == ["batch_0"]


def test_a_dry_run_prices_the_batch(queue):
    full, half = (job(batch=batch, dry_run=True).estimate for batch in (False, True))
    assert half.cost_high_usd == pytest.approx(full.cost_high_usd / 2) and not queue.batches


@pytest.mark.parametrize("limit, most", [pytest.param("most_requests", 2, marks=slow), ("most_bytes", 8000)])
def test_batches_are_split_at_the_providers_limits(queue, monkeypatch, limit, most):
    for kind in (AnthropicQueue, OpenAIQueue):
        monkeypatch.setattr(kind, limit, most)
    assert results(job()) == TRUTH and len(queue.batches) > 1
    sizes = [len(one.requests) if limit == "most_requests" else one.size for one in queue.batches.values()]
    assert max(sizes) <= most


def test_a_bad_item_is_asked_alone_and_then_one_tier_up_in_later_batches(queue):
    def script(seen):
        return mapping(lambda text: "nonsense" if text == TICKETS[7] and seen.model == "bulk" else text.split()[-1])(
            seen
        )

    queue.script = script
    assert results(job()) == TRUTH and not queue.requests
    later = [
        [(body["model"], body["messages"][-1]["content"]) for body in b.requests.values()]
        for b in queue.batches.values()
    ]
    assert later[1:] == [[("bulk", TICKETS[7])], [("sub", TICKETS[7])]]


def test_a_long_document_is_read_in_one_round_and_merged_in_the_next(queue, configure):
    configure(models={"bulk": {"input_price": 1, "output_price": 5, "context_window": 4000}})
    queue.script = lambda seen: mapping(lambda text: "merged" if seen.model == "sub" else text[:12])(seen)
    text = "".join(f"Sentence {n} of the lease.\n" for n in range(900))
    result = rlm.map("Summarise.", [rlm.Text(text, name="lease")], by="doc", batch=True)
    assert results(result) == ["merged"] and len(queue.batches) == 2 and not queue.requests


@pytest.mark.parametrize("cap, status", [pytest.param(0.013, "complete", marks=slow), (0.0075, "partial")])
def test_the_cap_holds_with_every_call_in_the_queue_at_its_worst(queue, cap, status):
    def at_worst(step, batch):
        if step == "create":
            limits = [body.get("max_tokens") for body in batch.requests.values()]
            assert bill(queue) + 5 * sum(limits) / 2e6 <= cap

    queue.meddle = at_worst
    result = job(max_cost=cap)
    assert result.status == status and len(queue.batches) > 1 and result.usage.cost_usd == pytest.approx(bill(queue))
    assert any("in turns" in warning for warning in result.warnings)
    queue.meddle = lambda step, batch: None
    assert results(rlm.resume("last", max_cost=1)) == TRUTH and set(asked(queue).values()) == {1}


@slow
@pytest.mark.parametrize("api", ["openai"])
def test_a_tier_with_no_queue_is_called_directly_and_once(queue, configure):
    with Provider(label) as plain:
        price = {"input_price": 1, "output_price": 5}
        configure(providers={"lab": {"base_url": f"{plain.url}/v1"}}, models={"lab:big": price})
        queue.script = mapping(lambda text: "nonsense" if text == TICKETS[7] else text.split()[-1])
        assert results(job(subcall_model="lab:big")) == TRUTH and plain.count == 1


@pytest.mark.parametrize("api", ["openai"])
def test_batch_and_cluster_are_refused_together(queue):
    with pytest.raises(rlm.RLMError, match="only one"):
        job(cluster="local")


def test_a_cut_pack_goes_into_the_next_batch_whole_and_with_more_room(queue):
    queue.script = lambda seen: Say(label(seen), thinking=80 * len(pack_of(seen)))
    assert results(job(TICKETS[:100])) == TRUTH[:100]
    assert [len(batch.requests) for batch in queue.batches.values()] == [4, 4]


def test_a_batch_in_which_every_item_failed_is_the_last(queue):
    queue.script = lambda seen: "No idea"
    result = job()
    assert (result.status, len(queue.batches)) == ("failed", 1) and "--no-batch" in result.message
