"""Measures `rlm map`: growth and packing against a scripted provider, a sample's intervals, and a local model on TREC.

python -m benchmarks.map [growth] [choosing] [intervals] [packing] [trec]

`intervals` and `trec` need the test data in $RLM_TEST_DATA, and `trec` the extra `local`.
"""

import csv
import functools
import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks.harness import CHECKOUT, Measured, measure, run_parts, scratch
from rlm.operators.shares import estimate_shares
from rlm.plans.map.source import pick
from rlm.runs.results import Share
from tests.provider import Provider
from tests.scripts import mapping

DATA = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data"))
CONFIG = {"models": {"m": {"input_price": 0.01, "output_price": 0.01, "context_window": 200_000}}}
COMPLAINTS = ("I was charged twice for order {}", "Cannot log in since update {}", "Where is parcel {}? It is late")
# Written for this benchmark, not taken from the data.
TREC_INSTRUCTION = """Say what kind of answer the question asks for.

Examples:
Who wrote the first dictionary? -> person
Where is the highest waterfall? -> place
How many legs does a crab have? -> number
What is inflation? -> description
What animal gives us wool? -> thing
What does NATO stand for? -> abbreviation
When did the last ice age end? -> number
Why do cats purr? -> description
What country makes the most tea? -> place
What company built the first jet airliner? -> person
What color is a ripe mango? -> thing"""
TREC_LABELS = {
    "HUM": "person",
    "LOC": "place",
    "NUM": "number",
    "DESC": "description",
    "ENTY": "thing",
    "ABBR": "abbreviation",
}


def run_map(env: dict[str, str], *arguments: str | Path) -> tuple[dict, Measured]:
    done = measure([sys.executable, "-m", "rlm", "map", *arguments, "--json"], env)
    return json.loads(done.output), done


def tickets(rows: int, *options: str) -> tuple[dict, Measured]:
    with scratch(CONFIG) as (folder, env), Provider(mapping(lambda text: "billing"), keep=False) as provider:
        with open(folder / "in.csv", "w") as file:
            file.write("id,body\n")
            file.writelines(f"{n},{COMPLAINTS[n % 3].format(n)}\n" for n in range(rows))
        job = ["Which team should handle this support ticket?", "in.csv", "--labels", "billing,auth,shipping"]
        result, done = run_map(
            env | provider.env(), *job, "--column", "body", "--model", "openai:m", "--out", "out.csv", *options
        )
    assert result["coverage"]["ok"] == rows
    return result, done


def growth() -> None:
    small, large = (tickets(rows)[1] for rows in (100_000, 1_000_000))
    times = (
        f"{large.seconds / small.seconds:.1f} times as long as 100,000 ({small.seconds:.0f} s to {large.seconds:.0f} s)"
    )
    print(f"1,000,000 rows: {large.peak_mb:.0f} MB, against {small.peak_mb:.0f} MB; {times}")


def choosing() -> None:
    jobs = {
        "--where, a tenth of the rows": ["--labels", "billing,auth", "--where", "amount % 10 = 0", "--pack", "100"],
        "--group-by, 3 groups": ["--group-by", "kind"],
        "--group-by, groups of 20": ["--group-by", "customer"],
    }
    for name, options in jobs.items():
        small, large = (_chosen(rows, options) for rows in (100_000, 1_000_000))
        print(
            f"{name}: 1,000,000 rows take {large.peak_mb:.0f} MB, against {small.peak_mb:.0f} MB for 100,000, and "
            f"{large.seconds / small.seconds:.1f} times as long ({small.seconds:.1f} s to {large.seconds:.0f} s)",
            flush=True,
        )


def _chosen(rows: int, options: list[str]) -> Measured:
    def entry(text: str) -> dict:
        last = text.splitlines()[-1]
        return {"quotes": [json.loads(last)["quote"] if last.startswith("{") else last], "result": "billing"}

    with scratch(CONFIG) as (folder, env), Provider(mapping(entry, whole=True), keep=False) as provider:
        with open(folder / "in.csv", "w") as file:
            file.write("amount,kind,customer,body\n")
            file.writelines(f"{n},k{n % 3},c{n % (rows // 20)},{COMPLAINTS[n % 3].format(n)}\n" for n in range(rows))
        job = ["What is the trouble?", "in.csv", "--column", "body", "--model", "openai:m", "--out", "out.csv"]
        result, done = run_map(env | provider.env(), *job, *options)
    assert result["status"] == "complete"
    return done


def intervals() -> None:
    """Draws samples as `--sample` does, with another seed each time, and takes the data's labels as the model's."""
    labels = []
    for name in ("train.csv", "test.csv"):
        with open(DATA / "banking77" / name, newline="", encoding="utf-8") as file:
            labels += [row["category"] for row in csv.DictReader(file)]
    total, truth = len(labels), Counter(labels)
    for size in (100, 500, 2000):

        @functools.cache
        def interval(count: int, size: int = size) -> Share:
            return estimate_shares({"": count}, sampled=size, unanswered=0, total=total)[""]

        held: Counter[str] = Counter(dict.fromkeys(truth, 0))
        for seed in range(1000):
            counts = Counter(labels[at] for at in pick(total, size, seed))
            held.update(
                label
                for label in truth
                if interval(counts[label]).low <= truth[label] / total <= interval(counts[label]).high
            )
        print(
            f"Banking77, 1,000 samples of {size:,} from {total:,}: {held.total() / 1000 / len(truth):.1%} of the "
            f"intervals hold, and {min(held.values()) / 1000:.1%} for the worst of {len(truth)} labels"
        )


def packing() -> None:
    alone, packed = (tickets(1000, *options)[0]["usage"]["input_tokens"] for options in (["--pack", "1"], []))
    print(f"packing 1,000 short rows: {alone / packed:.1f} times fewer input tokens, at four bytes to a token")


def trec() -> None:
    lines = random.Random(0).sample((DATA / "trec" / "train_5500.label").read_text("latin-1").splitlines(), 100)
    truth = [TREC_LABELS[line.partition(":")[0]] for line in lines]
    print(f"TREC, 100 questions: the commonest label alone scores {max(map(truth.count, truth))}")
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_CERT_"))}
    with scratch() as (folder, env):
        env |= {"HF_HOME": str(Path.home() / ".cache" / "huggingface"), **hub}
        with open(folder / "in.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["question"], *([line.partition(" ")[2]] for line in lines)])
        for pack in ("1", "5"):
            job = [TREC_INSTRUCTION, "in.csv", "--labels", ",".join(TREC_LABELS.values()), "--model", "local"]
            result, done = run_map(env, *job, "--pack", pack, "--fresh")
            right = sum(record["result"] == label for record, label in zip(result["answer"], truth, strict=True))
            print(
                f"  {pack} to a call: {right} right, {result['usage']['calls']} calls, {done.seconds:.0f} s", flush=True
            )


if __name__ == "__main__":
    run_parts(__doc__, growth, choosing, intervals, packing, trec)
