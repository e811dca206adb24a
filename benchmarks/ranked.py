"""Measures BM25's speed beside three peers.

python -m benchmarks.ranked [MEGABYTES]
"""

import random
import re
import sqlite3
import statistics
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import tantivy
from rank_bm25 import BM25Okapi

import rlm
from benchmarks.harness import announce, measure, scratch
from rlm.search.passages import PASSAGE_CHARS, cut
from rlm.search.terms import STOPWORDS

Row = tuple[str, str, str]

_SUFFIXES = (".py", ".pyi", ".md", ".rst", ".txt", ".h", ".html", ".js")
_QUERIES = 60
_FIRST_QUERY = """
import sys, time
from rlm import World
began = time.perf_counter()
with World() as world:
    found = world.session("speed").search(sys.argv[1])
    print(time.perf_counter() - began)
assert found.matches and not found.index_built_this_call
"""


def rows(megabytes: int = 100) -> Iterator[Row]:
    """(measure, figure, target)"""
    with scratch() as (folder, env), rlm.World(env["RLM_HOME"]) as world:
        yield from _speed(world.session("speed"), megabytes, folder, env)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def installed_texts(megabytes: int) -> dict[str, str]:
    """Code and docs from this Python installation, each text once."""
    roots = dict.fromkeys(sysconfig.get_path(name) for name in ("purelib", "stdlib", "include"))
    paths = sorted({path for root in roots for path in Path(root).rglob("*") if path.suffix in _SUFFIXES})
    random.Random(0).shuffle(paths)
    names: dict[str, str] = {}
    room = megabytes * 10**6
    for path in paths:
        if room > 0 and path.is_file():
            text = path.read_text(errors="replace")
            if text.strip() and "\0" not in text and text not in names:
                names[text] = str(path)
                room -= len(text.encode())
    return {name: text for text, name in names.items()}


def sample_queries(passages: Sequence[str]) -> list[str]:
    """Three words from one passage each, so that common words are as common as in the text."""
    chance = random.Random(1)
    queries: list[str] = []
    while len(queries) < _QUERIES:
        words = sorted(set(re.findall(r"\b[a-z]{3,}\b", chance.choice(passages))) - STOPWORDS)
        if len(words) >= 3:
            queries.append(" ".join(chance.sample(words, 3)))
    return queries


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _median_ms(ask: Callable[[str], object], queries: Sequence[str]) -> float:
    return 1000 * statistics.median(_seconds(partial(ask, query)) for query in queries)


def _bare_tantivy(passages: Sequence[str], folder: Path) -> None:
    folder.mkdir()
    schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="en_stem").build()
    writer = tantivy.Index(schema, str(folder)).writer()
    for passage in passages:
        writer.add_document(tantivy.Document(text=passage))
    writer.commit()
    writer.wait_merging_threads()


def _fts5_ms(passages: Sequence[str], queries: Sequence[str], path: Path) -> float:
    sql = "SELECT snippet(passages, 0, '[', ']', '', 32) FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT 10"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE VIRTUAL TABLE passages USING fts5(text, tokenize='porter unicode61')")
        database.executemany("INSERT INTO passages VALUES (?)", zip(passages))
        database.execute("INSERT INTO passages(passages) VALUES ('optimize')")
        database.commit()
        return _median_ms(lambda query: database.execute(sql, [query.replace(" ", " OR ")]).fetchall(), queries)


def _speed(session: rlm.Session, megabytes: int, folder: Path, env: dict[str, str]) -> Iterator[Row]:
    texts = installed_texts(megabytes)
    size = sum(len(text.encode()) for text in texts.values()) / 10**6
    passages = [passage for text in texts.values() for _, _, passage in cut([text], PASSAGE_CHARS)]
    queries = sample_queries(passages)
    session.load([rlm.Text(text, name) for name, text in texts.items()])
    indexing = _seconds(lambda: session.search("index", method="bm25"))
    bare = _seconds(lambda: _bare_tantivy(passages, folder / "bare"))
    ours = _median_ms(partial(session.search, method="bm25"), queries)
    fts5 = _fts5_ms(passages, queries, folder / "fts5.db")
    runs = (measure([sys.executable, "-c", _FIRST_QUERY, query], env) for query in queries[:5])
    first = 1000 * statistics.median(float(run.output) for run in runs)
    peer = BM25Okapi([_words(passage) for passage in passages])
    bm25 = _median_ms(lambda query: peer.get_top_n(query.split(), passages, 10), queries)
    yield (
        f"3-word query over {size:.0f} MB, ten hits with highlights",
        f"{ours:.1f} ms: {bm25 / ours:.0f} times faster than rank-bm25 ({bm25:.0f} ms), "
        f"{fts5 / ours:.1f} times than SQLite FTS5 ({fts5:.1f} ms)",
        "25 times faster than rank-bm25, and faster than SQLite FTS5",
    )
    yield "First query in a new process", f"{first:.0f} ms", "under 100 ms of work beyond imports"
    yield (
        f"Indexing {len(passages):,} passages",
        f"{indexing:.1f} s: {indexing / bare:.2f} times bare tantivy with its English stemmer ({bare:.1f} s)",
        "at most 2.5 times bare tantivy on the same passages",
    )


if __name__ == "__main__":
    announce()
    for row in rows(*map(int, sys.argv[1:2])):
        print(" | ".join(row), flush=True)
