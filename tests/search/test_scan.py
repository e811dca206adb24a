import random
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlm
from rlm.search import scan
from rlm.search.patterns import Pattern
from rlm.world.corpus import quiet

WORDS = ["error", "Error", "ok", "naïve", "語", "😀", "10.0.0.7", "\n", "\n", "\n\n", " ", "x" * 300]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_CHECKPOINTS", 1)


def sample(seed, words=WORDS, count=12_000):
    return "".join(random.Random(seed).choices(words, k=count))


@pytest.mark.parametrize("words", [WORDS, [w for w in WORDS if w.isascii()], [w for w in WORDS if "\n" not in w]])
@pytest.mark.parametrize(
    "pattern", ["error", r"\w+ve", r"^ok", r"ok$", r"x{200}", r"(?<=ok)error", r"ok\s+error", r"x+.*"]
)
def test_matches_across_blocks_are_those_of_plain_python(session, words, pattern):
    text = sample(1, words, 5500)
    session.load(rlm.Text(text))
    expected = [found.span() for found in re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)]
    offset = max(0, len(expected) - 20)
    result = session.search(pattern, method="regex", limit=20, offset=offset, context_chars=0)
    assert result.total_matches == len(expected)
    assert [match.span.start for match in result.matches] == [start for start, _ in expected[offset:]]
    assert [match.line for match in result.matches] == [
        text.count("\n", 0, start) + 1 for start, _ in expected[offset:]
    ]


@pytest.mark.parametrize("words", [WORDS, [w for w in WORDS if "\n" not in w] * 3000 + ["\n"]])
@pytest.mark.parametrize("pattern", ["error", "^$", "語😀", r"\bnaïve\b", ""])
def test_grep_counts_lines_as_plain_python_does(session, words, pattern):
    text = sample(2, words)
    session.load(rlm.Text(text))
    lines = text.removesuffix("\n").split("\n")
    expected = [number for number, line in enumerate(lines, 1) if re.search(pattern or "^", line)]
    found = session.corpus().grep(Pattern(pattern or "^", ignore_case=False), limit=50)
    assert (found.total, [hit.line for hit in found.hits]) == (len(expected), expected[:50])
    assert all(hit.text == text[hit.start : hit.end] and hit.text in lines[hit.line - 1] for hit in found.hits)


def test_a_literal_is_no_regex_and_ignores_case(session):
    session.load(rlm.Text("f(x) = [1]\nÄRGER std::vector\n"))
    for query, line in [("F(X)", 1), ("[1]", 1), ("ärger", 2), ("std::vector", 2)]:
        (match,) = session.search(query, method="literal").matches
        assert (match.line, match.context[match.highlight_start : match.highlight_end].lower()) == (line, query.lower())


@pytest.mark.parametrize(
    ("pattern", "message"), [("(open", "Bad regex"), ("(a{9999}){9999}", "Bad regex"), ("", "1 to")]
)
def test_a_bad_regex_is_refused(session, pattern, message):
    with pytest.raises(rlm.RLMError, match=message):
        session.search(pattern, method="regex")


@pytest.mark.slow
def test_a_catastrophic_regex_ends(session):
    session.load(rlm.Text("a" * 60 + "b"))
    assert session.search("(a|aa)+c", method="regex").total_matches == 0
    with pytest.raises(rlm.RLMError, match="takes too long"):
        session.search(r"(a|aa)+\1(?=a)$", method="regex")


@pytest.mark.parametrize("processes", [False, True])
def test_counting_by_a_group_and_paging_agree_with_plain_python(session, monkeypatch, processes):
    monkeypatch.setattr(scan, "PROCESSES_FROM_BYTES", 0 if processes else 2**40)
    monkeypatch.setattr(scan, "_BATCH_BYTES", 50_000)
    text = sample(3, [*WORDS[:-1], "٣"], 120_000)
    session.load(rlm.Text(text))
    corpus = session.corpus()
    for pattern in (r"(?P<word>ok|語)(\n)?", r"\n(?P<word>\d+)"):
        counter = scan.Scan(corpus.store, Pattern(pattern, ignore_case=False))
        expected = list(re.finditer(pattern, text))
        assert counter.count_by(corpus.documents, "word", quiet) == Counter(found["word"] for found in expected)
        places, total = counter.run(corpus.documents, 3, len(expected) - 3, quiet)
        assert (total, [(at.start, at.end) for at in places]) == (len(expected), [m.span() for m in expected[-3:]])
    with pytest.raises(rlm.RLMError, match="no group 5"):
        counter.count_by(corpus.documents, 5, quiet)


RUNS = st.lists(st.tuples(st.sampled_from(["ab", "\n", "é", "語"]), st.integers(1, 15_000)), max_size=9)


@given(RUNS, st.text("ab\né語", min_size=1, max_size=3))
def test_any_literal_count_is_that_of_plain_python(session, runs, literal):
    text = "".join(piece * count for piece, count in runs)
    session.load(rlm.Text(text, "text"))
    assert session.search(literal, method="literal", limit=0).total_matches == text.count(literal)


def test_a_path_narrows_the_search(session):
    session.load([rlm.Text("hit", name) for name in ("src/a.py", "src/b.md", "docs/a.py")])
    for method in ("literal", "bm25"):
        for path, sources in [("src/", {"src/a.py", "src/b.md"}), ("*.py", {"src/a.py", "docs/a.py"}), ("none", set())]:
            assert {match.source for match in session.search("hit", method=method, path=path).matches} == sources
