"""Measures `rlm map --agreement`: the model's share of the rows, how often the promise fails, time and memory.

python -m benchmarks.cascade [banking77] [trec] [noise] [work] [memory]

The data sets' human labels stand in for the model. It needs the extra `semantic`, and the test data in $RLM_TEST_DATA.
$RLM_BENCHMARK_VECTORS names a folder in which to keep the embeddings between runs, and $RLM_BENCHMARK_TRIALS sets the
number of trials.
"""

import asyncio
import csv
import itertools
import json
import os
import random
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.harness import CHECKOUT, measure, run_parts, scratch
from benchmarks.map import CONFIG
from rlm.config.settings import Settings
from rlm.operators.cascade.dividing import divide
from rlm.operators.cascade.texts import Texts
from rlm.operators.items import Item
from rlm.search.encoder import open_encoder
from tests.provider import Provider
from tests.scripts import mapping

AGREEMENT = 0.95
TRIALS = int(os.environ.get("RLM_BENCHMARK_TRIALS", 200))
DATA = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data"))
# The command, with a clock on the encoder.
TIMED = """
import json, time
from rlm.__main__ import main
from rlm.search.encoder import NetworkEncoder

encode, spans = NetworkEncoder.encode, []

def timed(self, texts):
    began = time.process_time()
    vectors = encode(self, texts)
    spans.append(time.process_time() - began)
    return vectors

NetworkEncoder.encode = timed
try:
    main()
finally:
    with open("seconds.json", "w") as file:
        json.dump([sum(spans), time.process_time()], file)
"""


def banking77_rows() -> list[tuple[str, str]]:
    rows = []
    for part in ("train", "test"):
        with open(DATA / "banking77" / f"{part}.csv", newline="", encoding="utf-8") as file:
            rows += [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]
    return rows


def trec_rows() -> list[tuple[str, str]]:
    lines = (DATA / "trec" / "train_5500.label").read_text("latin-1").splitlines()
    return [(line.partition(" ")[2].strip(), line.partition(":")[0]) for line in lines]


def embedded(name: str, texts: list[str]) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        kept = Path(os.environ.get("RLM_BENCHMARK_VECTORS", folder), f"{name}.npy")
        if not kept.exists():
            np.save(kept, open_encoder(Settings(home=Path(folder)), lambda *_: None).encode(texts))
        return dict(zip(texts, np.load(kept), strict=True))


class StandIn:
    """Answers from the data set's labels, and embeds from vectors that were made once."""

    stop = None

    def __init__(self, texts: Texts, labels: dict[str, int], vectors: dict[str, np.ndarray]) -> None:
        self.texts, self.labels, self.vectors = texts, labels, vectors

    async def label(self) -> None:
        for item in self.texts.pending_items():
            self.texts.put_outcome(item.value, self.labels[item.text], None)

    async def embed(self, ids):
        return np.array([self.vectors[text] for text in self.texts.openings(ids)])

    async def remembered(self, compute, *name):
        return await compute()


def trial(rows: list[tuple[str, str]], vectors: dict[str, np.ndarray], seed: int) -> tuple[float, float]:
    """The model's share of the rows, and the share of results that agree with it. Odd seeds get sorted input."""
    numbers = {label: number for number, label in enumerate(sorted({label for _, label in rows}))}
    labels = {text: numbers[label] for text, label in rows}
    order = [text for text, _ in rows]
    if seed % 2:
        order.sort(key=lambda text: (labels[text], text))
    else:
        random.Random(-seed).shuffle(order)
    with closing(Texts(":memory:")) as texts:
        for text in order:
            texts.add(text.encode(), Item(text), cached=False)
        asyncio.run(divide(texts, StandIn(texts, labels, vectors), len(numbers), AGREEMENT, seed))
        wrong = sum(text.rows for text in texts if not text.assigned and text.guess != labels[text.key.decode()])
        return 1 - texts.unassigned_rows / texts.rows, 1 - wrong / texts.rows


def report(name: str, rows: list[tuple[str, str]], vectors: dict[str, np.ndarray]) -> None:
    shares, agreements = zip(*(trial(rows, vectors, seed) for seed in range(TRIALS)), strict=True)
    failed = [seed for seed, agreement in enumerate(agreements) if agreement < AGREEMENT]
    print(
        f"{name}, {len(rows):,} rows, {TRIALS} trials: the model's share is {statistics.mean(shares):.1%} "
        f"({min(shares):.1%} to {max(shares):.1%}); agreement is {statistics.mean(agreements):.1%} "
        f"(least {min(agreements):.1%}); the promise failed in {len(failed)}, "
        f"{sum(seed % 2 for seed in failed)} of them on sorted input",
        flush=True,
    )


def banking77() -> None:
    rows = banking77_rows()
    report("Banking77", rows, embedded("banking77", [text for text, _ in rows]))


def trec() -> None:
    rows = trec_rows()
    report("TREC", rows, embedded("trec", [text for text, _ in rows]))


def noise() -> None:
    """TREC's questions with labels drawn at random. Where one label is common, guessing it is right often enough."""
    texts, rng = [text for text, _ in trec_rows()], random.Random(0)
    vectors = embedded("trec", texts)
    for name, weights in (("six even labels", [1] * 6), ("two labels, nine to one", [9, 1])):
        labels = rng.choices("abcdef"[: len(weights)], weights, k=len(texts))
        report(f"Noise, {name}", list(zip(texts, labels, strict=True)), vectors)


def whole_map(rows: Iterable[str], label_of: Callable[[str], str], labels: Iterable[str]) -> None:
    """Runs the command, with the real encoder and a scripted provider in this process."""
    with scratch(CONFIG) as (folder, env), Provider(mapping(label_of), keep=False) as provider:
        with open(folder / "in.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(zip(itertools.chain(["text"], rows)))
        hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_CERT_"))}
        env |= {"HF_HOME": str(Path.home() / ".cache" / "huggingface"), **hub, **provider.env(), "OMP_NUM_THREADS": "1"}
        job = ["map", "What is it about?", "in.csv", "--labels", ",".join(labels), "--agreement", str(AGREEMENT)]
        done = measure([sys.executable, "-c", TIMED, *job, "--model", "openai:m", "--out", "out.csv", "--json"], env)
        embedding, whole = json.loads((folder / "seconds.json").read_text())
        with open(folder / "out.csv", newline="", encoding="utf-8-sig") as file:
            agreed = statistics.mean(row["result"] == label_of(row["text"]) for row in csv.DictReader(file))
    result = json.loads(done.output)
    print(
        f"{result['records']:,} rows: the model's share is {result['cascade']['model_share']:.1%}, agreement "
        f"{agreed:.1%}; {embedding:.0f} CPU seconds of embedding, and {(whole - embedding) / embedding:.2f} times that "
        f"for all else; {done.peak_mb:.0f} MB",
        flush=True,
    )


def work() -> None:
    """Banking77 over and over, with a number that makes each row distinct."""
    labels = dict(banking77_rows())
    rows = (f"{text} #{number}" for number, text in zip(range(100_000), itertools.cycle(labels)))
    whole_map(rows, lambda text: labels[text.rpartition(" #")[0]], sorted(set(labels.values())))


def memory() -> None:
    """Every run of three among 100 words. The first word gives the label."""
    counts = Counter(word for text, _ in trec_rows() for word in text.split() if word.isalpha() and word.islower())
    words = [word for word, _ in counts.most_common(100)]
    labels = {word: "abcd"[number % 4] for number, word in enumerate(words)}
    whole_map(map(" ".join, itertools.product(words, repeat=3)), lambda text: labels[text.split()[0]], "abcd")


if __name__ == "__main__":
    run_parts(__doc__, banking77, trec, noise, work, memory)
