import json
import os
import threading
import time
from pathlib import Path

import pytest

import rlm
from rlm.errors import InUse
from rlm.store import network, runs, saved
from rlm.world.expiry import collect
from rlm.world.results import SpanRef

MB = 2**20


def log(word, lines=6000):
    return "".join(f"{word} request {number} served\n" for number in range(lines))


def ask(*sources, meanwhile=lambda: None, **options):
    model = rlm.FunctionModel(lambda request: meanwhile() or "```repl\nFINAL(len(docs))\n```")
    return rlm.run("How many?", list(sources), model=model, sandbox="monty", **options)


@pytest.fixture
def gc(world):
    def collected(**given):
        options = {"days": 30, "max_mb": 999, "spare_recent": False, **given}
        foreseen = collect(world, dry_run=True, **options)
        done = collect(world, dry_run=False, **options)
        assert foreseen == done.model_copy(update={"dry_run": True})
        return done

    return collected


def run_ids(world):
    return {row.id for row in runs.newest(world.store, 99)}


def cache(world, name, size=1000):
    (path := Path(world.store.path("cache", "events", name))).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))
    return path


def test_a_run_whose_text_would_stay_anyway_is_kept(world, gc):
    world.session("named").load(rlm.Text(log("shared", 9000)))
    shared, own = ask(rlm.Text(log("shared"), "a.log")), ask(rlm.Text(log("own"), "b.log"))
    ask(rlm.Text(log("own"), "c.log"))
    assert gc(all_caches=True).sessions == 0 and own.run_id in run_ids(world)
    result = gc(max_mb=0)
    assert (run_ids(world), result.sessions) == ({shared.run_id}, 2)
    assert len(log("own")) < result.freed_bytes < 1.2 * len(log("own"))


def test_caches_go_before_any_run_and_only_when_they_must(world, gc):
    result = ask(rlm.Text(log("a")))
    session = world.by_id(result.session_id)
    session.search("served")
    events = cache(world, session.corpus().documents[0].hash + ".v1")
    assert gc().caches == gc(max_mb=0, spare_recent=True).caches == 0
    freed = gc(max_mb=(len(log("a")) + 100) / MB)
    assert (freed.caches, freed.sessions, events.exists(), run_ids(world)) == (2, 0, False, {result.run_id})
    session.load(rlm.Text("more"))
    assert session.search("served").total_matches
    assert gc(all_caches=True).caches == 1


def test_of_the_caches_of_old_versions_only_that_which_the_next_query_builds_on_stays(session, gc):
    hashes = [session.load(rlm.Text(log("a", lines), "a.log")).loaded[0].content_hash for lines in (6000, 7000, 8000)]
    older, newer = (cache(session, digest) for digest in hashes[:2])
    os.utime(older, (time.time() - 9,) * 2)
    assert (gc().caches, older.exists(), newer.exists()) == (1, False, True)


def test_old_versions_go_unless_something_refers_to_them_or_they_cost_nothing(session, gc):
    def load(text):
        return session.load(rlm.Text(text, "a.log")).loaded[0].doc_id

    spare, asked = load(log("spare")), load(log("asked"))
    ask(session="test")
    spanned, named, start, last = (load(text) for text in (log("span"), log("named"), log("z"), log("z", 7000)))
    session.store_artifact("finding", "it", span=SpanRef(doc_id=spanned, start=0, end=4))
    session.store_artifact("finding", {"seen in": named})
    assert gc(spare_recent=True).versions == 0
    result = gc()
    assert (result.versions, result.freed_bytes) == (1, len(log("spare")))
    assert all(session.peek(doc_id).content for doc_id in (asked, spanned, named, start, last))
    with pytest.raises(rlm.NotFoundError):
        session.peek(spare)


def test_saved_files_count_and_go_with_their_session(world, gc):
    world.session("named").load(rlm.Text("text"))
    result = ask(rlm.Text("text"))
    for session_id in (result.session_id, "deleted"):
        saved.put(world.store, saved.folder(world.store, session_id, result.run_id), "a.csv", bytes(MB))
    assert MB < world.sessions().sessions[0].disk_bytes < 1.1 * MB
    assert gc().leftover_bytes == MB
    assert gc(max_mb=0.5).sessions == 1 and not os.listdir(world.store.path("saved"))


def test_a_running_run_keeps_its_session_and_documents(world, cli):
    session = world.session_for("unnamed")
    used = session.load(rlm.Text("text", "used")).loaded[0].doc_id

    def meddle():
        for arguments in ([session.id], [session.id, "--force"], [used]):
            refused = cli("delete", *arguments)
            assert refused.returncode == 1 and "which is still running, is using" in refused.stderr
        assert "was left alone" in cli("gc", "--days", "0", "--max-mb", "0").stdout
        world.delete(session.load(rlm.Text("more", "other")).loaded[0].doc_id)

    assert ask(session=session.id, meanwhile=meddle).status == "complete"
    assert world.delete(session.id).kind == "session"


def test_a_running_run_keeps_its_events_while_the_log_grows_under_another(session):
    text = "".join(f"2026-03-01 09:00:00 INFO request {number} served\n" for number in range(4000))
    session.load(rlm.Text(text, "a.log"))

    def grow():
        before = set(os.listdir(session.store.path("cache", "events")))
        ask(rlm.Text(text * 2, "a.log"))
        assert before and before < set(os.listdir(session.store.path("cache", "events")))

    assert ask(session="test", meanwhile=grow).status == "complete"


def test_a_run_is_safe_between_its_load_and_its_first_call(world, gc, monkeypatch):
    create, said = runs.create, []
    monkeypatch.setattr(runs, "create", lambda *given: said.extend(gc(days=0).in_use) or create(*given))
    assert ask(rlm.Text("text")).status == "complete"
    assert said[0].startswith("A run that is starting is using session")


def test_a_load_keeps_its_session_and_its_scratch_file(world, gc):
    session, reached, freed = world.session_for("unnamed"), threading.Event(), threading.Event()

    def pause(label, done, total):
        if done > 3 * MB:
            reached.set()
            freed.wait(60)

    loading = threading.Thread(target=session.load, args=[rlm.Text("a line\n" * MB)], kwargs={"progress": pause})
    loading.start()
    try:
        assert reached.wait(60)
        with pytest.raises(InUse, match="A load that is under way"):
            world.delete(session.id)
        assert gc(days=0, max_mb=0).freed_bytes == 0
    finally:
        freed.set()
        loading.join()
    assert session.corpus().documents[0].lines == MB


def test_sizes_are_those_on_the_disk(session, cli, home):
    for word, lines in (("a", 9000), ("b", 9000), ("b", 12_000)):
        session.load(rlm.Text(log(word, lines), "a.log"))
    session.search("served")
    on_disk = sum(path.stat().st_size for path in home.glob("world/[bi]*/**/*") if path.is_file())
    listed, status = (
        json.loads(cli("sessions", "--json").stdout),
        json.loads(cli("status", "-s", "test", "--json").stdout),
    )
    assert on_disk <= listed["sessions"][0]["disk_bytes"] == status["disk_bytes"] < on_disk + 2000
    assert listed["store_bytes"] == sum(path.stat().st_size for path in home.glob("world/**/*") if path.is_file())


def test_a_store_on_a_network_disk_is_warned_of_by_doctor_and_the_first_load(world, session, home, monkeypatch):
    from rlm.install import doctor

    local = [("/", "ext4"), (f"{home}-other", "nfs4")]
    monkeypatch.setattr(network, "_mounts", lambda: local)
    assert doctor._store(world.settings).status == "ok"
    local.append((str(home.resolve()), "nfs4"))
    assert "network file system (nfs4)" in doctor._store(world.settings).detail
    assert "network file system (nfs4)" in session.load(rlm.Text("one")).warnings[0]
    assert session.load(rlm.Text("two")).warnings == []


@pytest.mark.skipif(not os.path.exists(network._MOUNTS), reason="needs Linux")
def test_mounts_are_read_with_their_escapes(tmp_path, monkeypatch):
    assert ("/proc", "proc") in network._mounts()
    (tmp_path / "mounts").write_text("/dev/a / ext4 rw 0 0\n//nas/all /mnt/our\\040share cifs rw 0 0\n")
    monkeypatch.setattr(network, "_MOUNTS", str(tmp_path / "mounts"))
    assert network.warning("/mnt/our share/rlm") and not network.warning("/mnt/our")
