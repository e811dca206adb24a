"""Random trees, prices, faults and kill points, against a provider that sometimes bills the worst case."""

import os
import random
import signal
import subprocess
import sys
from collections import Counter

import pytest

import rlm
from rlm.engine import caller
from rlm.runs.trajectory import trajectory
from tests.provider import Drop, Refuse, Say
from tests.scripts import cell
from tests.systems import needs_linux

FAULTS = ["busy", "error", "drop", "empty", "mute", "breaks", "breaks", "ponders"]

# One process imports everything, then forks a run for each line that it reads, so that a kill costs no start-up.
FORKER = """
import os, sys, rlm, rlm.api.functions, rlm.engine.caller, rlm.models.anthropic, rlm.models.openai, genai_prices.data
rlm.engine.caller.BACKOFF_SECONDS = 0.001
for line in sys.stdin:
    if not os.fork():
        print(os.getpid(), flush=True)
        try:
            eval(line)
        finally:
            os._exit(0)
    os.wait()
    print("ended", flush=True)
"""


def tree(rng, name, depth):
    """The code of an agent and its descendants by name, and the answer that it should give."""
    leaves = [f"leaf {name}.{n} " + "é" * rng.randrange(400) for n in range(rng.randint(1, 12))]
    children = [f"{name}.{n}" for n in range(rng.randint(0, 2) if depth > 1 else 0)]
    prompts = f"[leaf + ' word' * 1500 * (n % 3 == 0) for n, leaf in enumerate({leaves!r})]"
    codes = {name: f"found = llm_query_batched({prompts}) + rlm_query_batched({children!r})\nprint(found)"}
    answer = [leaf.split()[1] for leaf in leaves]
    for child in children:
        below, part = tree(rng, child, depth - 1)
        codes, answer = codes | below, [*answer, part]
    return codes, answer


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.slow] * (n > 1)) for n in range(int(os.environ.get("RLM_TEST_SEEDS", "5")))],
)
@needs_linux
@pytest.mark.slow
def test_no_run_overspends_or_repeats_a_journalled_call(provider, configure, world, monkeypatch, seed):
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", 0.001)
    rng = random.Random(seed)
    prices = {name: {"input_price": rng.uniform(0.1, 3), "output_price": rng.uniform(1, 9)} for name in ("root", "sub")}
    apis = rng.sample(["anthropic", "openai"], 2) if seed > 1 else [("anthropic", "openai")[seed]] * 2
    hints = {"root_model": f"{apis[0]}:root", "subcall_model": f"{apis[1]}:sub"}
    configure(models={name: {**price, "context_window": 200_000} for name, price in prices.items()}, model_hints=hints)
    codes, answer = tree(rng, "top", 3)
    state = {"billed": 0.0, "kill_at": 0, "pid": 0, "faults": 0.3}

    def script(seen):
        if provider.count == state["kill_at"]:
            os.kill(state["pid"], signal.SIGKILL)
        faults = FAULTS if seen.system else [*FAULTS, "refuse", *["cut prompt"] * (len(seen.prompt) > 5000)]
        fault = rng.choice(faults) if rng.random() < state["faults"] else None
        if fault in ("busy", "error"):
            return Refuse(429 if fault == "busy" else 500, retry_after=0.01)
        if seen.system:
            text = cell("FINAL(found)" if seen.turn else codes[seen.messages[0]["content"].split()[-1]])
        else:
            text = "" if fault == "empty" else seen.prompt.split()[1]
        say = Say(text, thinking=rng.choice([0, 10]), delay=rng.random() * 0.01)
        usage = (len(seen.raw), seen.max_tokens) if fault or rng.random() < 0.3 else (len(seen.raw) // 4, 20)
        if fault == "breaks":
            say.breaks = rng.choice(["drop", "end", "overloaded"])
            # Thinking is hidden, so any amount of it may have been done. Text is billed as far as it was sent.
            usage = usage if say.thinking or seen.api == "openai" else (len(seen.raw), 0)
        elif fault == "ponders" and seen.max_tokens <= 8192:
            say.thinking = seen.max_tokens
        elif fault == "refuse":
            say.text, say.stop, say.category = None, "refusal", "bio"
        elif fault == "cut prompt":
            usage = (512, 20)
        price = prices[seen.model]
        state["billed"] += (usage[0] * price["input_price"] + usage[1] * price["output_price"]) / 1e6
        say.usage = None if fault == "mute" else usage
        return Drop() if fault == "drop" else say

    def leaves(prompts):
        return Counter(prompt.split()[1] for prompt in prompts if prompt.startswith("leaf"))

    def journalled():
        return leaves(call.prompt for call in trajectory(world.store, "last").calls if call.state == "ok")

    provider.script, cap, paid = script, 0.0, Counter()
    with subprocess.Popen([sys.executable, "-c", FORKER], stdin=-1, stdout=-1, text=True, bufsize=1) as forker:
        for attempt in range(4):
            cap += rng.uniform(0.05, 0.4)
            call = "rlm.resume('last'" if attempt else "rlm.run('top', rlm.Text('x'), max_depth=3"
            provider.requests.clear()
            state["kill_at"] = provider.count + rng.randint(2, 30)
            print(f"{call}, max_cost={cap}, concurrency={rng.randint(1, 16)})", file=forker.stdin)
            state["pid"] = int(forker.stdout.readline())
            assert forker.stdout.readline() == "ended\n"
            state["kill_at"] = 0
            assert 0 < state["billed"] <= cap
            assert not paid & leaves(seen.prompt for seen in provider.requests)
            paid = journalled()

    state["faults"] = 0
    result = rlm.resume("last", max_cost=100)
    assert (result.status, result.answer) == ("complete", answer)
    assert set(journalled().values()) == {1}
    repeats = "SELECT count(*) FROM calls WHERE state = 'ok' AND prompt NOT LIKE '%last turn%' GROUP BY key"
    assert set(world.store.rows(repeats)) == {(1,)}
