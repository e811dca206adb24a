"""Measures how well BM25 and hybrid search rank public collections, and what a hybrid query costs over 1 GB.

python -m benchmarks.hybrid [cranfield] [jsquad] [xquad] [speed]

With RLM_HOME set, the indexes are kept there for the next time.
"""

import json
import math
import os
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from rank_bm25 import BM25Okapi

import rlm
from benchmarks.corpus import write_log
from benchmarks.harness import CHECKOUT, run_parts
from rlm.search.encoder import open_encoder
from rlm.search.hybrid import CANDIDATES
from rlm.world.corpus import quiet
from rlm.world.workspace import Workspace

DATA = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data"))

_QUERIES = (
    "why is the gateway slow",
    "orders served",
    "items waiting in the queue",
    "cache miss in a region",
    "payment charge",
)

Ranker = Callable[[str, int], list[int]]
"""Gives the positions of the best texts for a query."""


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _compare(name: str, texts: Sequence[str], score: Callable[[Ranker], float]) -> None:
    # A name in letters alone, as a number in a query would match a numbered name.
    names = {"qz" + "".join(chr(ord("a") + int(digit)) for digit in str(at)) + "q": at for at in range(len(texts))}
    peer = BM25Okapi([_words(text) for text in texts])
    with Workspace() as world:
        session = world.session(name)
        session.load([rlm.Text(texts[at], name) for name, at in names.items() if texts[at].strip()])
        while session.search("a first search", method="hybrid").vector_coverage != 1:
            time.sleep(2)

        def ours(method: str) -> Ranker:
            def rank(query: str, count: int) -> list[int]:
                matches = session.search(query, method=method, limit=2 * count - 1).matches
                return list(dict.fromkeys(names[match.source] for match in matches))[:count]

            return rank

        bm25, hybrid = score(ours("bm25")), score(ours("hybrid"))
    plain = score(lambda query, count: list(peer.get_top_n(_words(query), range(len(texts)), count)))
    print(f"{name}: hybrid {hybrid:.3f}, BM25 {bm25:.3f}, rank-bm25 on words {plain:.3f}", flush=True)


def _right_first(name: str, path: Path) -> None:
    paragraphs = [paragraph for article in json.loads(path.read_bytes())["data"] for paragraph in article["paragraphs"]]
    asked = [(entry["question"], at) for at, paragraph in enumerate(paragraphs) for entry in paragraph["qas"]]
    _compare(
        f"{name}, right paragraph first",
        [paragraph["context"] for paragraph in paragraphs],
        lambda rank: statistics.mean(rank(question, 1) == [at] for question, at in asked),
    )


def jsquad() -> None:
    _right_first("JSQuAD", DATA / "jsquad/valid-v1.3.json")


def xquad() -> None:
    for language in ("ru", "ar", "de", "en"):
        _right_first(f"XQuAD {language}", DATA / f"xquad/xquad.{language}.json")


def cranfield() -> None:
    def tagged(name: str, tag: str) -> list[str]:
        return re.findall(f"<{tag}>(.*?)</{tag}>", (DATA / "cranfield" / name).read_text(), re.DOTALL)

    relevant = defaultdict(set)
    for line in (DATA / "cranfield/cranqrel.trec.txt").read_text().splitlines():
        query, _, document, grade = map(int, line.split())
        if grade > 0:
            relevant[query - 1].add(document - 1)

    def gain(ranks: Iterable[int]) -> float:
        return sum(1 / math.log2(rank + 2) for rank in ranks)

    def ndcg(found: list[int], right: set[int]) -> float:
        return gain(rank for rank, at in enumerate(found) if at in right) / gain(range(min(10, len(right))))

    queries = tagged("cran.qry.xml", "title")
    titles, bodies = tagged("cran.all.1400.xml", "title"), tagged("cran.all.1400.xml", "text")
    _compare(
        "Cranfield, nDCG@10",
        [f"{title}\n{body}" for title, body in zip(titles, bodies, strict=True)],
        lambda rank: statistics.mean(ndcg(rank(queries[at], 10), right) for at, right in relevant.items()),
    )


def speed(megabytes: int = 1000) -> None:
    """The size must be over `search.vector_mb`, so that there is no vector index."""
    with Workspace() as world, tempfile.TemporaryDirectory() as folder:
        session = world.session(f"{megabytes} MB")
        if not session.info().document_count:
            write_log(Path(folder, "large.log"), megabytes * 10**6)
            session.load([Path(folder, "large.log")])
        session.search("a first search", method="hybrid")
        encoder, ratios, seconds = open_encoder(world.settings, quiet), [], []
        seen: set[int] = set()
        for query in (f"{words} {number}" for number in (17, 203, 31) for words in _QUERIES):
            found, _ = session.corpus().rank(query, CANDIDATES, 0, None, quiet, method="bm25")
            # A search remembers the vectors of earlier candidates, so those are left out here too.
            texts = [text.read(passage.start, passage.end) for text, passage in found if passage.start not in seen]
            seen.update(passage.start for _, passage in found)
            assert len(found) == CANDIDATES
            began = time.perf_counter()
            encoder.encode([query, *texts])
            embedded = time.perf_counter()
            result = session.search(query, method="hybrid")
            seconds.append(time.perf_counter() - embedded)
            ratios.append(seconds[-1] / (embedded - began))
            assert result.vector_coverage == 0
    print(
        f"A hybrid query over {megabytes:,} MB: {statistics.median(seconds):.2f} s, "
        f"{statistics.median(ratios):.2f} times embedding its candidates alone, and {max(ratios):.2f} times at worst"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("RLM_HOME", home)
        run_parts(__doc__, cranfield, jsquad, xquad, speed)
