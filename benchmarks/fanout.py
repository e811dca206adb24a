"""Measures a fan-out against a scripted provider on loopback: speed, refusals and memory.

python -m benchmarks.fanout [--rlms PYTHON]
"""

import argparse
import json
import sys
import time

from benchmarks.harness import Measured, announce, measure, scratch
from tests.provider import Provider, Refuse, Say, Seen

CALLS, SECONDS, CONCURRENCY = 1280, 0.5, 64
IDEAL = CALLS * SECONDS / CONCURRENCY
CONFIG = {"models": {"m": {"input_price": 0.01, "output_price": 0.01, "context_window": 200_000}}}

RLMS = f"""
import os, sys, rlm
model = dict(model_name="m", base_url=os.environ["OPENAI_BASE_URL"], api_key="dummy")
print(rlm.RLM(backend="openai", backend_kwargs=model, max_concurrent_subcalls={CONCURRENCY}).completion("q").response)
"""


class FanOut:
    """A root that sends one batch, and a provider that notes when the root was asked and when the last reply left."""

    def __init__(self, items: int, delay: float, allowed: int | None = None) -> None:
        self.items, self.delay, self.allowed = items, delay, allowed
        self.began = self.ended = 0.0
        self.refusals = 0
        self.provider = Provider(self.script, keep=False)

    def script(self, seen: Seen) -> Say | Refuse:
        if not seen.prompt.startswith("item "):
            self.began = self.began or time.perf_counter()
            code = f"found = llm_query_batched([f'item {{n}}' for n in range({self.items})])"
            return Say(f"```repl\n{code}\nanswer['content'] = found.count('done')\nanswer['ready'] = True\n```")
        if self.allowed and self.provider.in_flight > self.allowed:
            self.refusals += 1
            return Refuse(429)
        self.ended = time.perf_counter() + self.delay
        return Say("done", delay=self.delay)

    def run(self, api: str = "openai", rlms: str | None = None, python: str = sys.executable) -> Measured:
        with self.provider, scratch(CONFIG) as (folder, env):
            (folder / "corpus").write_text("text")
            ours = [python, "-m", "rlm", "run", "q", "corpus", "--model", f"{api}:m"]
            command = [rlms, "-c", RLMS] if rlms else [*ours, "--concurrency", str(CONCURRENCY)]
            done = measure(command, env | self.provider.env())
        assert json.loads(done.output) == self.items, done.output
        return done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rlms", metavar="PYTHON", help="the interpreter of a separate environment that has rlms")
    rlms = parser.parse_args().rlms
    announce()
    print(f"{CALLS:,} calls of {SECONDS} s at concurrency {CONCURRENCY}, as multiples of the ideal {IDEAL:g} s")
    subjects = [("rlm, OpenAI SDK", "openai", None), ("rlm, Anthropic SDK", "anthropic", None)]
    if rlms:
        subjects.append(("rlms, OpenAI SDK", "openai", rlms))
    for name, api, python in subjects:
        fan = FanOut(CALLS, SECONDS)
        whole = fan.run(api, python).seconds
        ratios = f"first call to last {(fan.ended - fan.began) / IDEAL:.2f}, whole process {whole / IDEAL:.2f}"
        print(f"  {name:20} {ratios}, {fan.provider.peak} at once")

    fan = FanOut(600, 0.2, allowed=8)
    fan.run()
    ratio = (fan.ended - fan.began) / (600 * 0.2 / 8)
    print(
        f"600 items, 8 allowed at once: {fan.refusals} refusals ({fan.refusals / 600:.0%}), {ratio:.2f} times the ideal"
    )

    small, large = FanOut(1000, 0).run(), FanOut(100_000, 0).run()
    print(f"100,000 calls: {large.peak_mb:.0f} MB, against {small.peak_mb:.0f} MB for 1,000; {large.seconds:.0f} s")


if __name__ == "__main__":
    main()
