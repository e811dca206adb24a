"""What a batched map does when the provider fails or refuses."""

import pytest

import rlm
from rlm.models.batches.queue import Queue
from tests.batch_provider import CANCELLED, EXPIRED
from tests.operators.batch.jobs import TICKETS, TRUTH, asked, bill, job, label, once, results, slow
from tests.provider import Drop, Provider, Refuse


@slow
@pytest.mark.parametrize("fate", [EXPIRED, Refuse(500), Refuse(529)], ids=["expired", "500", "529"])
def test_a_call_that_lapses_is_submitted_again_as_a_pack(queue, fate):
    queue.script = lambda seen: fate if len(queue.batches) == 1 and "ticket 30 " in seen.prompt else label(seen)
    result = job()
    assert results(result) == TRUTH and [len(batch.requests) for batch in queue.batches.values()] == [5, 1]
    assert not result.usage.lost


def test_what_keeps_expiring_is_reported_and_a_resume_tries_it_again(queue):
    queue.script = lambda seen: EXPIRED if "ticket 30 " in seen.prompt else label(seen)
    result = job()
    assert (result.status, result.coverage.failed, len(queue.batches)) == ("partial", 25, 3)
    assert "expired" in result.answer[30]["error"] and result.usage.cost_usd == pytest.approx(bill(queue))
    queue.script = label
    assert results(rlm.resume("last")) == TRUTH and asked(queue)[TICKETS[0]] == 1


def test_a_batch_that_was_cancelled_is_not_sent_again_unasked(queue):
    queue.script = lambda seen: CANCELLED if "ticket 30 " in seen.prompt else label(seen)
    result = job()
    assert "cancelled" in result.message and result.coverage.ok == 85 and len(queue.batches) == 1


@slow
def test_a_refused_schema_is_left_out_of_the_next_batch(queue):
    enforced = lambda seen: "response_format" in seen.body or "output_config" in seen.body  # noqa: E731
    queue.script = lambda seen: Refuse(400, "This model has no structured output") if enforced(seen) else label(seen)
    assert results(job()) == TRUTH and len(queue.batched) == 10


@slow
@pytest.mark.parametrize(
    "step, reply",
    [("create", Refuse(429)), ("create", Refuse(500)), ("created", Refuse(500)), ("status", Drop), ("results", Drop)],
)
def test_a_passing_fault_of_the_queue_costs_nothing(queue, step, reply):
    queue.meddle = once(step, reply)
    result = job()
    assert results(result) == TRUTH and len(queue.batches) == 1 and result.usage.cost_usd == pytest.approx(bill(queue))


@slow
def test_results_that_come_twice_or_for_no_request_are_passed_over(queue, monkeypatch):
    whole = Queue.results

    async def doubled(self, status):
        async for id, outcome in whole(self, status):
            for each in (id, id, f"{id}x"):
                yield each, outcome

    monkeypatch.setattr(Queue, "results", doubled)
    result = job()
    assert results(result) == TRUTH and result.usage.calls == 5


@slow
@pytest.mark.parametrize("api", ["openai"])
def test_a_queue_that_holds_too_few_tokens_gets_smaller_batches(queue):
    def limit(step, batch):
        if step == "created" and len(batch.requests) > 2:
            batch.error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}

    queue.meddle = limit
    result = job()
    assert results(result) == TRUTH and result.usage.cost_usd == pytest.approx(bill(queue))


@slow
@pytest.mark.parametrize("api", ["openai"])
def test_a_batch_that_fails_validation_costs_nothing_and_says_why(queue):
    queue.meddle = lambda step, batch: batch and setattr(batch, "error", {"code": "x", "message": "No such model"})
    with pytest.raises(rlm.RLMError, match="No such model") as raised:
        job()
    assert raised.value.result.usage.cost_usd == 0 and len(queue.batches) == 1


def test_a_provider_with_no_batch_api_is_named_and_the_run_resumes_without_it(queue, monkeypatch):
    with Provider(label) as plain:
        for name, value in plain.env().items():
            monkeypatch.setenv(name, value)
        with pytest.raises(rlm.RLMError, match=r"no batch API.*--no-batch") as raised:
            job()
        assert raised.value.result.usage.cost_usd == 0
        assert results(rlm.resume("last", batch=False)) == TRUTH


@slow
@pytest.mark.parametrize("status, words", [(501, "no batch API"), (400, "rejected")])
def test_a_batch_that_is_turned_away_leaves_nothing_behind(queue, status, words):
    queue.meddle = lambda step, batch: Refuse(status)
    with pytest.raises(rlm.RLMError, match=words) as raised:
        job()
    assert raised.value.result.usage.calls == 0 and not queue.files


@slow
@pytest.mark.parametrize("api", ["openai"])
def test_a_gateway_that_wants_the_new_name_for_the_output_limit_gets_it(queue):
    refusal = Refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    queue.script = lambda seen: refusal if "max_tokens" in seen.body else label(seen)
    assert results(job()) == TRUTH and len(queue.batched) == 10


@slow
@pytest.mark.parametrize("api", ["openai"])
@pytest.mark.parametrize("busy_for", [4, 1000])
def test_a_queue_that_another_job_fills_stops_the_run_or_slows_it_only_for_a_while(queue, busy_for):
    def limit(step, batch):
        if step == "created" and len(queue.batches) <= busy_for:
            batch.error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}

    queue.meddle = limit
    if busy_for == 4:
        assert results(job(TICKETS[:64], pack=2)) == TRUTH[:64] and len(queue.batches) < 4 + 12
        return
    with pytest.raises(rlm.RLMError, match="once the queue has room"):
        job()
    assert len(queue.batches) <= 4
