import os
import signal
import subprocess
import sys
import threading

import pytest

import rlm
from rlm.search import building

LINES = 6000
LOG = "".join(f"request r{number}x was {'refused' if number % 500 == 0 else 'served'}\n" for number in range(LINES))

KILLED = """
import os, signal, sys
import rlm
from rlm.search import building, manifest

building.COMMIT_CHARS, building.SHARD_CHARS = 20_000, 60_000
save = manifest.Manifest.save

def die_before_acknowledging(self, folder):
    if any(offset > 90_000 for offset, _ in self.begun.values()):
        os.kill(os.getpid(), signal.SIGKILL)
    save(self, folder)

manifest.Manifest.save = die_before_acknowledging
rlm.World().session("test").search("request")
"""


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(building, "COMMIT_CHARS", 20_000)
    monkeypatch.setattr(building, "SHARD_CHARS", 60_000)


def assert_indexed_exactly_once(session):
    hits = sorted(session.corpus().search("request", limit=1000).hits, key=lambda hit: hit.start)
    assert "".join(hit.text for hit in hits) == LOG
    assert [hit.line for hit in hits] == [LOG.count("\n", 0, hit.start) + 1 for hit in hits]


def progress_of(session):
    seen = []
    session.search("request", progress=lambda label, done, total: seen.append(done))
    return seen


def test_a_cancelled_build_goes_on_from_the_middle_of_a_document(session, small_shards):
    def cancel(label, done, total):
        if done > 100_000:
            raise KeyboardInterrupt

    session.load(rlm.Text(LOG))
    with pytest.raises(KeyboardInterrupt):
        session.search("request", progress=cancel)
    assert progress_of(session)[0] > 100_000
    assert_indexed_exactly_once(session)


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_commit_that_was_never_acknowledged_leaves_no_duplicates(session):
    session.load(rlm.Text(LOG))
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -signal.SIGKILL
    assert 70_000 < progress_of(session)[0] < 92_000
    assert_indexed_exactly_once(session)


def test_only_what_is_new_is_indexed(session):
    session.load(rlm.Text(LOG))
    session.search("request")
    session.load(rlm.Text("one more request", "late"))
    assert progress_of(session) == [len("one more request")]


def test_shards_score_and_page_as_one_index_does(world, monkeypatch, home):
    def scores(name):
        session = world.session(name)
        session.load(rlm.Text(LOG))
        pages = [session.search("refused r5000x", limit=5, offset=offset) for offset in (0, 5, 10)]
        assert (pages[0].total_matches, pages[0].matches[0].line) == (12, 5001)
        return {match.line: match.score for page in pages for match in page.matches}

    whole = scores("whole")
    monkeypatch.setattr(building, "SHARD_CHARS", 60_000)
    assert scores("sharded") == pytest.approx(whole, rel=0.03)
    assert len(list(home.rglob("meta.json"))) == 1 + 3


def test_the_shards_of_a_superseded_version_leave_the_disk(session, small_shards, tmp_path, home):
    path = tmp_path / "app.txt"
    for text, total in ((LOG, 12), ("nothing was refused", 1)):
        path.write_text(text)
        session.load(path)
        assert session.search("refused").total_matches == total
    assert len(list(home.rglob("meta.json"))) == 1


def test_a_query_that_waits_for_another_build_can_be_cancelled(session):
    inside, go_on = threading.Event(), threading.Event()

    def hold(label, done, total):
        inside.set()
        go_on.wait(30)

    def cancel(label, done, total):
        raise KeyboardInterrupt(label)

    session.load(rlm.Text(LOG))
    builder = threading.Thread(target=lambda: session.search("request", progress=hold))
    builder.start()
    try:
        assert inside.wait(30)
        with pytest.raises(KeyboardInterrupt, match="Waiting for the index"):
            session.search("request", progress=cancel)
        assert session.search("refused", method="literal").total_matches == 12
    finally:
        go_on.set()
        builder.join()
    assert_indexed_exactly_once(session)
