import threading

import pytest

import rlm
from rlm.errors import StoreError
from rlm.search import background, building
from rlm.world import paged
from rlm.world.corpus import quiet
from rlm.world.workspace import Workspace

LOG = "".join(f"request {number} was {'refused' if number % 500 == 0 else 'served'}\n" for number in range(6000))


class Gate:
    """Holds a background build half-way, until it is opened or the build is told to stop."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()
        self.failure = None

    def hold(self, job):
        self.reached.set()
        while not self.opened.wait(0.01) and not job.stopping.is_set():
            pass
        if self.failure:
            raise self.failure


@pytest.fixture
def gate(monkeypatch):
    gate, report = Gate(), background._Job._progress

    def progress(job, label, done, total):
        if total and done > total / 2:
            gate.hold(job)
        report(job, label, done, total)

    monkeypatch.setattr(background._Job, "_progress", progress)
    monkeypatch.setattr(building, "COMMIT_CHARS", 30_000)
    monkeypatch.setattr(paged, "INDEX_WAIT_SECONDS", 0)
    return gate


def builders():
    return [thread for thread in threading.enumerate() if thread.name == "rlm-index"]


def search(session):
    return paged.PagedSession(session).search("refused", "bm25", [], None, 20, 0, 20, quiet)


def start_building(session, gate):
    session.load(rlm.Text(LOG))
    search(session)
    assert gate.reached.wait(30)
    (builder,) = builders()
    return builder


def test_a_search_during_the_build_says_how_much_it_covers(agent, gate):
    agent.inline(LOG)
    agent("search.query", query="refused")
    assert gate.reached.wait(30)
    early = agent("search.query", query="refused")
    coverage = early["index_coverage"]
    assert not early["index_built"]
    assert 0.2 < coverage <= 0.5
    assert early["total_matches"] == LOG[: int(coverage * len(LOG))].count("refused")
    assert f"cover {int(coverage * 100)}% of the text" in early["warnings"][0]
    literal = agent("search.query", query="refused", method="literal")
    assert (literal["total_matches"], literal["index_coverage"], literal["warnings"]) == (12, 1, [])

    (builder,) = builders()
    gate.opened.set()
    builder.join()
    late = agent("search.query", query="refused")
    assert (late["total_matches"], late["index_built"], late["index_coverage"], late["warnings"]) == (12, True, 1, [])


def test_closing_the_world_stops_the_build_and_keeps_its_work(gate):
    with Workspace() as world:
        start_building(world.session("logs"), gate)
    assert not builders()
    seen = []
    with Workspace() as world:
        found = world.session("logs").search("refused", progress=lambda label, done, total: seen.append(done))
    assert found.total_matches == 12
    assert seen[0] > len(LOG) / 2


def test_deleting_the_session_stops_the_build_and_leaves_no_files(world, session, gate, home):
    start_building(session, gate)
    world.delete("test")
    assert not builders()
    assert list((home / "world" / "indexes").iterdir()) == []


def test_a_failed_build_reaches_the_next_caller_and_is_then_taken_up_again(session, gate, monkeypatch):
    builder = start_building(session, gate)
    gate.failure = OSError(28, "No space left on device")
    gate.opened.set()
    builder.join()
    gate.failure = None
    with pytest.raises(StoreError, match="the disk is full"):
        search(session)
    assert search(session).index_coverage > 0.2
    monkeypatch.setattr(paged, "INDEX_WAIT_SECONDS", 30)
    assert search(session).total_matches == 12


def test_a_document_loaded_during_the_build_is_indexed_too(session, gate, monkeypatch):
    start_building(session, gate)
    session.load(rlm.Text("refused again", "late"))
    search(session)
    gate.opened.set()
    monkeypatch.setattr(paged, "INDEX_WAIT_SECONDS", 30)
    found = search(session)
    assert (found.total_matches, found.index_built) == (13, True)
