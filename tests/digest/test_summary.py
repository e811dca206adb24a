"""What each kind of digest keeps, and the bounds that all of them hold to."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.digests import FAILING, HELD_OUT, MESSAGES, SYSTEMS, digest, planted, pytest_output, records, shrinkage
from rlm.digest.grouping import MOST_GROUPS, Grouping
from rlm.digest.summary import summarize
from tests.digest.test_masking import KINDS

FRAGMENTS = ["\n", "\r", "\x00", "\x1b[31m", "\x9b", "\ud800", "語" * 99, '{"a": [', '"', "1", ",", ":", " ", "/", "]}"]
FRAGMENTS += ["FAILED a.py::b", "diff --git a/x b/x", "@@ -1 +1 @@", "def f():", "# ", "ERROR ", "a.c:1: error: "]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=200).map("".join), st.sampled_from([300, 700, 1900]))
@pytest.mark.slow
def test_any_text_gives_a_clean_digest_within_budget_however_it_is_cut(text, budget):
    for kind in KINDS:
        summary = summarize([text], kind, budget)
        assert len(summary.encode()) <= budget
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", summary)
        assert summary.rpartition("\n")[2].startswith("Left out: ")
        assert summarize(iter(text), kind, budget) == summary


def test_planted_lines_reach_the_digest(data):
    logs = [(data / "loghub" / f"{system}_2k.log").read_text() for system in SYSTEMS if system != "BGL"]
    kept = [kept for seed, log in enumerate(logs) for _, kept in planted(log, 15, seed, MESSAGES + HELD_OUT)]
    assert sum(kept) >= 0.95 * len(kept)


def test_logs_and_json_shrink_by_99_percent(data):
    assert shrinkage(data, 2_000_000) >= 0.99


def test_line_numbers_count_only_line_feeds():
    text = (
        "tick 1\rtock\x00\x0c\u2028\r\n" * 40 + "x" * 700_000 + "\n\x1b[31mERROR disk on fire\x1b[0m\r\n" + "tick\n" * 9
    )
    assert "\nL42 ERROR disk on fire\n" in summarize([text], "log", 1900)


def test_one_bad_status_is_not_lost_among_the_good():
    lines = [f'10.0.0.{n} - - [10/Oct/2030:13:55:36] "GET /a" {503 if n == 70 else 200} 5\n' for n in range(200)]
    assert f"\nL71 {lines[70]}" in digest("".join(lines))


def test_a_varying_word_is_merged_but_a_failure_is_not():
    grouping = Grouping()
    grouping.add([f"job 1 is {word}" for word in ("ann", "bo", "cy", "di", "ed", "failed")], range(1, 7))
    found = [(group.pattern, group.count, group.line) for group in grouping.groups()]
    assert found == [("job * is *", 5, 1), ("job * is failed", 1, 6)]


def test_a_severe_line_is_kept_after_too_many_patterns():
    names = [str(n).translate(str.maketrans("0123456789", "bcdghjkmpq")) for n in range(MOST_GROUPS + 500)]
    summary = summarize(["\n".join([*names, "FATAL out of disk", "b", "b"])], "log", 1900)
    assert "\nL4501 FATAL out of disk\n" in summary and "500 ungrouped lines" in summary


def test_every_failing_test_of_a_real_pytest_run_is_named(tmp_path):
    options = ["-q --tb=no", "-v --color=yes --tb=short"]
    with ThreadPoolExecutor(2) as pool:
        outputs = pool.map(pytest_output, [tmp_path / str(at) for at in range(len(options))], options)
    for summary in map(digest, outputs):
        assert [name for name in FAILING if name not in summary] == []
        assert "9 failed, 150 passed, 1 error in " in summary


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        (records(900), "json", '$.orders[].state: "paid" x899, "failed" x1\n'),
        (records(900)[:50_000], "json", "Cut short or not valid"),
        (records(900, lines=True), "json", '\nL778 {"id": 777,'),
        ('n,note\n1,"two\nlines"\n5,b\n', "table", "2 rows under the first line, 2 columns\nColumns:\nn: 1 to 5\n"),
        ("a.py:1:x\na.py-2-12:30:00\nb.py:3:y\nb.py:9:z\n", "grep", "3 matches in 2 files\nb.py (2) 3:y | 9:z\n"),
        ("src/a\nsrc/b\ndoc/c\n", "listing", "\nsrc/ (2) a | b\ndoc/ (1) c\n"),
        ("--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1 @@ f()\n--- note\n x\n", "diff", "\nL1-5 q.sql +0 -1 in f()\n"),
        (
            "class A:\n    def f(self):\n        pass\ndef g():\n    pass\n",
            "code",
            "L1-3 class A\n L2-3 def f\nL4-5 def g",
        ),
        ("# A\n```\n# no\n```\n## B\n## C\n", "markdown", "Outline:\nL1-6 A\n L5-5 B\n L6-6 C\n"),
    ],
    ids=lambda value: value[:12],
)
def test_each_kind_shows_what_matters(text, kind, expected):
    assert expected in summarize([text], kind, 1900)


def test_a_log_whose_patterns_are_all_shown_leaves_out_only_repeats():
    assert summarize(["INFO worker 1 served\n" * 500], "log", 1900).rstrip().endswith("Left out: repeats.")


@pytest.mark.parametrize("kind", KINDS)
def test_a_rare_severe_line_is_shown_whatever_the_kind(kind):
    lines = [f"src/part{n}.py:{n}:item {n}, ERROR {n} is routine here" for n in range(4000)]
    lines[2500] = "src/part.py:7:" + "padding " * 60 + "FATAL the journal is unreadable, for good"
    assert "FATAL the journal is unreadable" in summarize(["\n".join(lines)], kind, 1900)
