"""Ctrl-C, and what calls that end half way are counted at."""

import _thread
import asyncio
import threading

import pytest

import rlm
from rlm.engine import caller, interrupts
from tests.provider import Say
from tests.scripts import cell, mapping, pack_of

ROWS = [f"row {n} " + "word " * 100 for n in range(300)]
label = mapping(lambda text: "a")


def interrupted(provider, reply, *, again=False, **options):
    """Maps the rows, with Ctrl-C once four calls are in flight. Gives the result, and every event."""
    events, stopping = [], threading.Event()

    async def script(seen):
        if provider.count == 4:
            asyncio.get_running_loop().call_later(0.3, _thread.interrupt_main)
        return await reply(seen, stopping)

    def listen(event):
        events.append(event)
        if event.kind == "warning" and "Ctrl-C again" in event.message:
            stopping.set()
            if again:
                raise KeyboardInterrupt

    provider.script = script
    with pytest.raises(KeyboardInterrupt):
        rlm.map("Label it", items=ROWS, labels=["a", "b"], concurrency=4, on_event=listen, **options)
    provider.script = label
    return events[-1].result


async def stall(seen, stopping):
    return Say(label(seen), breaks="stall")


def test_the_first_ctrl_c_keeps_what_is_in_flight_and_sends_no_more(provider):
    async def late(seen, stopping):
        await asyncio.to_thread(stopping.wait, 60)
        return label(seen)

    result = interrupted(provider, late)
    assert (result.stop_reason, result.coverage.ok, result.usage.lost_usd, provider.count) == ("interrupted", 100, 0, 4)
    assert result.resume_command == f"rlm resume {result.run_id}"
    assert rlm.resume("last").status == "complete"
    assert sum(len(pack_of(seen)) for seen in provider.requests) == len(ROWS)


def test_a_second_ctrl_c_quits_and_the_printed_command_can_finish(provider):
    result = interrupted(provider, stall, again=True, max_cost=0.2)
    assert result.usage.lost == 4 and result.usage.lost_usd == pytest.approx(result.usage.cost_usd)
    assert result.usage.lost_usd > 0.15
    *_, flag, cap = result.resume_command.split()
    assert flag == "--max-cost" and rlm.resume("last", max_cost=float(cap)).status == "complete"


def test_the_wait_has_an_end_and_a_stream_is_settled_at_the_input_that_it_reported(provider, monkeypatch):
    monkeypatch.setattr(interrupts, "GRACE_SECONDS", 0.5)
    usage = interrupted(provider, stall, bulk_model="anthropic:bulk").usage
    assert usage.input_tokens == sum(sent for _, sent, _ in provider.billed)
    assert usage.lost == 4 and 0 < usage.lost_usd == pytest.approx(usage.cost_usd) and usage.lost_usd < 0.04


@pytest.mark.parametrize("api", ["anthropic", "openai"])
@pytest.mark.parametrize("breaks", ["drop", "end", "overloaded"])
def test_half_a_reply_is_never_used_and_the_call_is_made_again(provider, monkeypatch, api, breaks):
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", 0.001)
    half = Say(cell("FINAL('half')") + " " * 30, breaks=breaks)
    provider.script = lambda seen: half if provider.count == 1 else cell("FINAL('whole')")
    result = rlm.run("q", rlm.Text("x"), root_model=f"{api}:root")
    assert (result.answer, result.usage.lost) == ("whole", 1) and 0 < result.usage.lost_usd < result.usage.cost_usd
