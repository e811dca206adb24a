"""Extraction, conditions, groups and proposed labels give through a batch queue what they give directly."""

import pytest

import rlm
from rlm.runs.events import Submitted
from tests.operators.batch.jobs import slow
from tests.plans.map.analyst import analyst, write_contracts, write_tickets

JOBS = {
    "each": ("contracts", {"fields": "party, days int", "each": True}),
    "where": ("tickets.csv", {"labels": "auto", "where": "amount < 30"}),
    "groups": ("tickets.csv", {"group_by": "region", "where": "amount < 30"}),
    "large groups": ("tickets.csv", {"group_by": "region"}),
}


def leave_once_submitted(event):
    if isinstance(event, Submitted):
        raise InterruptedError


@pytest.mark.parametrize("api", ["openai"])
@pytest.mark.parametrize("job", [job if job == "each" else pytest.param(job, marks=slow) for job in JOBS])
def test_a_batch_that_is_collected_later_gives_the_direct_records_and_asks_nothing_twice(queue, tmp_path, job):
    queue.script = analyst
    write_tickets(tmp_path / "tickets.csv", 4000 if job == "large groups" else 60)
    (write_contracts(tmp_path / "contracts") / "long.txt").write_text(
        "".join(f"Firm{n} must give {n} days.\n{'And so on. ' * 900}\n" for n in range(6))
    )
    source, options = JOBS[job]
    queue.held = True
    with pytest.raises(InterruptedError):
        rlm.map("What of it?", source, batch=True, on_event=leave_once_submitted, **options)
    queue.held = False
    batched = rlm.resume("last")
    assert batched.status == "complete"
    assert len(queue.requests) == (options.get("labels") == "auto")
    asked = [(seen.system, seen.prompt) for seen in queue.batched]
    assert len(set(asked)) == len(asked)
    assert batched.answer and batched.answer == rlm.map("What of it?", source, fresh=True, **options).answer
