"""The map that the batch tests run, and ways to read and disturb it."""

from collections import Counter

import pytest

import rlm
from tests.scripts import mapping, pack_of

TEAMS = ["billing", "auth"]
TICKETS = [f"ticket {n} \u2028 für {TEAMS[n % 3 == 0]}" for n in range(110)]
TRUTH = [ticket.split()[-1] for ticket in TICKETS]
label = mapping(lambda text: text.split()[-1])
slow = pytest.mark.slow


def job(items=TICKETS, **options):
    return rlm.map("Which team?", items=items, **{"labels": TEAMS, "batch": True, **options})


def results(result):
    return [record["result"] for record in result.answer]


def asked(queue):
    return Counter(text for seen in queue.batched for _, text in pack_of(seen))


def bill(queue):
    return sum(sent + 5 * got for _, sent, got in queue.billed) / 2e6


def once(at, reply):
    """Meddles with the first such step."""
    waiting = [reply]
    return lambda step, batch: waiting.pop() if step == at and waiting else None


class Killed(BaseException):
    pass


def kill(*_):
    raise Killed
