"""Times, locations and counts by group, as a root sees them."""

import rlm
from rlm.store.text import StoredText
from tests.plans.repl.test_scripted_root import ask

SOURCES = [
    rlm.Text("2026-01-01 10:00:00 user=ann user=bo\n2026-01-02 11:00:00 USER=ann\n", "app.log"),
    rlm.Text("user=cy\n", "notes.txt"),
]


def test_only_logs_have_times(provider):
    answer = ask(provider, "FINAL([doc.times for doc in docs])", sources=SOURCES).answer
    assert answer == [["2026-01-01 10:00:00", "2026-01-02 11:00:00"], None]


def test_hits_and_pieces_know_their_location(provider, monkeypatch):
    monkeypatch.setattr(StoredText, "locate", lambda self, offset: (3, "page 3") if offset else (None, None))
    code = "FINAL([repr(grep('cy')[0]), repr(grep('user=cy')[0]), [[c.page, c.location] for c in chunks(40)[:2]]])"
    assert ask(provider, code, sources=SOURCES).answer == [
        "notes.txt:1 (page 3): user=cy",
        "notes.txt:1: user=cy",
        [[None, None], [3, "page 3"]],
    ]


def test_grep_counts_a_group_over_every_match(provider):
    code = """FINAL([
        grep(r'user=(\\w+)', limit=1, count_by=1),
        grep(r'user=(?P<who>\\w+)', count_by='who', ignore_case=True, path='*.log').most_common(),
        grep('user', count_by=0),
        grep('absent', count_by=0).total(),
    ])"""
    answer = ask(provider, code, sources=SOURCES).answer
    assert answer == [{"ann": 1, "bo": 1, "cy": 1}, [["ann", 2], ["bo", 1]], {"user": 3}, 0]


def test_a_wrong_group_is_an_error_in_the_cell(provider):
    code = "try:\n    grep('user', count_by=True)\nexcept RuntimeError as error:\n    FINAL(str(error))"
    assert ask(provider, code).answer == "grep(): count_by must be a valid integer or a valid string, not True."
