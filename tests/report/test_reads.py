import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlm
from rlm.runs import reads
from rlm.store import documents, runs
from tests.report.scenes import page, words
from tests.scripts import mapping, root

LINES = "".join(f"line {n:04}\n" for n in range(1000))


def recorded(world):
    run_id = runs.get(world.store, "last").id
    names = {each.seq: each.source for each in documents.by_seq(world.store, runs.document_seqs(world.store, run_id))}
    return {(names[row.document], row.use): row.spans for row in runs.reads(world.store, run_id)}


@pytest.mark.slow
def test_each_way_of_reading_is_told_apart_and_seen_while_the_run_goes_on(provider, world):
    code = (
        "docs['a.log'][100:200], docs['a.log'].lines(51, 60), list(docs['t.csv'].rows())\n"
        "grep('line 0900', path='b.log'), search('valve')"
    )
    during = []
    provider.script = root(code, lambda seen: during.append(recorded(world)) or "```repl\nFINAL(cite('burst'))\n```")
    texts = {"a.log": LINES, "b.log": LINES, "c.txt": "valve burst", "t.csv": "x,y\n1,2\n", "u.txt": "unread"}
    rlm.run("?", [rlm.Text(text, name) for name, text in texts.items()])

    assert during[0] == recorded(world)
    assert during[0] == {
        ("a.log", "loaded"): [[100, 200], [500, 600]],
        ("b.log", "scanned"): [[0, 10_000]],
        ("b.log", "found"): [[9000, 9009]],
        ("c.txt", "found"): [[0, 11]],
        ("t.csv", "loaded"): [[0, 8]],
    }
    shown = words(page(), "corpus")
    assert "1 of them untouched" in shown and "a.log 10,000 2% b.log 10,000 < 0.1%" in shown
    assert "Scanned 49.9%" in shown and "Loaded by code 1%" in shown and "Cited < 0.1%" in shown


def test_a_range_of_the_joined_context_is_split_among_its_documents(session):
    session.load([rlm.Text("0123456789", "a"), rlm.Text("abcdefghij", "b")])
    corpus = session.corpus()
    pieces = [corpus.read(each.id, start, end) for each, start, end in corpus.joined_ranges(17, 35)]
    assert (corpus.read_joined(17, 35), pieces) == ("789\n\n=== b ===\nabc", ["789", "abc"])


def test_a_map_records_only_the_items_that_were_answered_and_a_resume_adds_the_rest(provider, world):
    provider.script = mapping(lambda item: "x")
    rlm.map(
        "Label", [rlm.Text(LINES[:1000], "a.log")], by="line", labels=["x", "y"], pack=20, max_calls=3, concurrency=1
    )
    assert recorded(world) == {("a.log", "mapped"): [[0, 599]]}
    rlm.resume("last", max_calls=20)
    assert recorded(world) == {("a.log", "mapped"): [[0, 999]]}


def test_a_scan_reads_all_and_a_lookup_only_its_hits(provider, world):
    sources = [rlm.Text(LINES, "a.log"), rlm.Text("valve burst", "b.txt")]
    provider.script = mapping(lambda item: {"quotes": [], "notes": ""})
    rlm.run("valve?", sources, plan="scan")
    assert recorded(world) == {("a.log", "mapped"): [[0, 10_000]], ("b.txt", "mapped"): [[0, 11]]}
    assert "Read by a model 100%" in words(page())

    provider.script = lambda seen: json.dumps({"answer": None})
    rlm.run("valve?", sources, plan="lookup")
    assert recorded(world) == {("b.txt", "found"): [[0, 11]]}


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 3)), max_size=20))
def test_ranges_stay_few_lose_nothing_and_own_up_when_they_hold_more(added):
    ranges, most = reads.Ranges(), reads.MOST_RANGES
    reads.MOST_RANGES = 4
    try:
        for start, length in added:
            ranges.add(start * 10, (start + length) * 10)
        ranges.tidy()
    finally:
        reads.MOST_RANGES = most
    read = {at for start, length in added for at in range(start * 10, (start + length) * 10)}
    kept = {at for start, end in ranges.spans for at in range(start, end)}
    assert len(ranges.spans) <= 4 and kept >= read and (ranges.coarse or kept == read)
