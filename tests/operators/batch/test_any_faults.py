"""A seeded property of batches under random faults and kills."""

import os
import random
from collections import Counter
from contextlib import suppress

import pytest

import rlm
from rlm.api.execute import RunError
from rlm.models.batches.anthropic import AnthropicQueue
from rlm.models.batches.openai import OpenAIQueue
from rlm.store import batches
from tests.batch_provider import CANCELLED, EXPIRED
from tests.operators.batch.jobs import TICKETS, Killed, bill, job, slow
from tests.provider import Drop, Raw, Refuse
from tests.scripts import mapping, pack_of


@pytest.mark.parametrize(
    "api, seed",
    [
        pytest.param(("openai", "anthropic")[seed % 2], seed, marks=[slow] * (seed > 0))
        for seed in range(int(os.environ.get("RLM_TEST_SEEDS", 10)))
    ],
)
def test_through_any_faults_the_cap_holds_and_each_item_is_bought_once_for_its_own_row(queue, seed, monkeypatch):
    server, client = random.Random(seed), random.Random(-seed)
    cap, bought = server.choice([0.02, 0.03, 1]), Counter()

    def script(seen):
        if server.random() < 0.2:
            return server.choice([EXPIRED, CANCELLED, Refuse(500), Refuse(429)])
        bought.update((text, len(pack_of(seen)) > 1) for _, text in pack_of(seen))
        spoilt = lambda text: len(pack_of(seen)) > 1 and server.random() < 0.05  # noqa: E731
        return mapping(lambda text: "nonsense" if spoilt(text) else text.split()[-1])(seen)

    def meddle(step, batch):
        if step == "create":
            out = [one for one in (*queue.batches.values(), batch) if one.results is None]
            most = sum(body["max_tokens"] for one in out for body in one.requests.values())
            assert bill(queue) + 5 * most / 2e6 <= cap
        if server.random() < 0.15:
            return server.choice([Drop, Refuse(500), *[Raw(b"")] * (step != "create")])

    def interrupting(function):
        def step(*arguments, **options):
            if client.random() < 0.03:
                raise Killed
            return function(*arguments, **options)

        return step

    for name in ("offer", "update", "queued", "mark_read"):
        monkeypatch.setattr(batches, name, interrupting(getattr(batches, name)))
    monkeypatch.setattr(OpenAIQueue, "most_requests", 3)
    monkeypatch.setattr(AnthropicQueue, "most_requests", 3)
    queue.script, queue.meddle, items, result = script, meddle, TICKETS[:40] + TICKETS[:5], None
    for attempt in range(60):
        # Only a user who has looked, and found no such batch at the provider, asks for it to be sent again.
        resubmit = bool(result and "does not list it" in (result.message or ""))
        with suppress(Killed, BaseExceptionGroup):
            try:
                result = rlm.resume("last", resubmit=resubmit) if attempt else job(items, pack=5, max_cost=cap)
            except RunError as error:
                result = error.result
            assert bill(queue) - 1e-9 <= result.usage.cost_usd <= cap
            if result.status == "complete" or result.stop_reason == "max_cost":
                break
            continue
        result = None
    else:
        pytest.fail("The run never ended.")
    assert all(record["error"] or record["result"] == record["item"].split()[-1] for record in result.answer)
    assert [record["item"] for record in result.answer] == items and (cap < 1 or result.status == "complete")
    assert set(bought.values()) <= {1}
