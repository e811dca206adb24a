import gzip
import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlm
from rlm.store import blobs, documents, purging, sessions
from rlm.store.growth import shared_starts
from rlm.store.migrations import MIGRATIONS
from rlm.store.text import StoredText
from rlm.world.workspace import Workspace
from tests.scripts import root


def log(first, last):
    return "".join(f"2026-03-01 INFO 要求 {number} served\n" for number in range(first, last))


def stored_bytes(store):
    in_files = sum(path.stat().st_size for path in Path(store.path("blobs")).glob("*/*"))
    return in_files + store.row("SELECT total(length(body)) FROM bodies")[0]


def load(session, path):
    return session.document(session.load(path).loaded[0].doc_id)


def assert_reads(store, document, text):
    reader = StoredText(store, document)
    assert document.hash == hashlib.sha256(text.encode()).hexdigest()
    assert reader.read() == text
    for at in (len(text) // 2, max(0, len(text) - 100), len(text)):
        assert reader.read(at, at + 150) == text[at : at + 150]
        line = text.count("\n", 0, at) + 1
        assert (reader.line_at(at), reader.line_start(line)) == (line, text.rfind("\n", 0, at) + 1)
    with reader.as_file() as path:
        assert Path(path).read_bytes() == text.encode()


@pytest.mark.parametrize("lines", [500, 10_000])
def test_thirty_days_of_a_growing_log_are_stored_once_and_each_reads_as_it_was(session, tmp_path, lines):
    path, versions = tmp_path / "app.log", []
    for day in range(30):
        path.write_text(text := log(0, int(lines * 1.01**day)))
        versions.append((load(session, path), text))
    assert stored_bytes(session.store) == path.stat().st_size
    for document, text in versions:
        assert_reads(session.store, document, text)


def test_a_log_caught_in_the_middle_of_a_character_still_shares(session, tmp_path):
    path, whole = tmp_path / "app.log", log(0, 9000).encode()
    path.write_bytes(whole[: whole.index("要".encode(), 200_000) + 1])
    early, early_text = load(session, path), path.read_text(errors="replace")
    path.write_bytes(whole)
    assert_reads(session.store, later := load(session, path), whole.decode())
    assert_reads(session.store, early, early_text)
    assert stored_bytes(session.store) == len(whole)
    (shared,) = shared_starts(session.store, later)
    start = whole[: shared.size].decode()
    assert shared == (early.hash, shared.size, len(start), start.count("\n")) and early.size - shared.size < 260


def test_rotation_costs_no_second_copy(session, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "app.log").write_text(log(0, 5000))
    session.load(folder)
    (folder / "app.log.1").write_text(log(0, 5100))
    (folder / "app.log").write_text(log(5100, 9000))
    session.load(folder)
    (folder / "app.log.2.gz").write_bytes(gzip.compress(log(0, 5100).encode()))
    (folder / "app.log.1").write_text(log(5100, 9500))
    (folder / "app.log").write_text("")
    session.load(folder)
    assert stored_bytes(session.store) == len(log(0, 9500).encode())
    assert session.search(" served", method="literal").total_matches == 9500


@pytest.mark.parametrize("lines", [100, 5000])
def test_deleting_the_newest_version_takes_its_new_part_off_the_disk(world, session, home, lines):
    texts = [log(0, lines), log(0, lines + 20), log(0, lines + 20) + "zqxjkv\n" + log(0, 50)]
    ids = [session.load(rlm.Text(text, "app.log")).loaded[0].doc_id for text in texts]
    world.delete(ids.pop())
    assert not [path for path in home.rglob("*") if path.is_file() and b"zqxjkv" in path.read_bytes()]
    assert [session.peek(doc_id).content for doc_id in ids] == texts[:2]
    assert stored_bytes(world.store) == len(texts[1].encode())


def test_a_file_that_a_command_is_reading_does_not_grow_under_it(session):
    first = load(session, rlm.Text(log(0, 5000), "app.log"))
    with StoredText(session.store, first).as_file() as path:
        later = load(session, rlm.Text(log(0, 6000), "app.log"))
        assert Path(path).read_text() == log(0, 5000)
    assert_reads(session.store, later, log(0, 6000))


def test_text_that_is_staged_outlives_the_deletion_of_the_version_that_it_continues(world, session):
    first = load(session, rlm.Text(log(0, 5000), "app.log"))
    staged = blobs.stage(world.store, [log(0, 6000).encode()])
    world.delete(first.id)
    (later,) = documents.add(world.store, session.id, [documents.Draft("app.log", staged)])
    assert_reads(world.store, later, log(0, 6000))


def test_a_load_that_is_refused_gives_back_what_it_appended(session, monkeypatch):
    monkeypatch.setattr(blobs, "_APPEND_BYTES", 1000)
    first = load(session, rlm.Text(log(0, 5000), "app.log"))

    def failing():
        yield from (log(0, 6000).encode(), log(6000, 7000).encode())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        blobs.stage(session.store, failing())
    assert stored_bytes(session.store) == first.size


CHANGES = st.lists(
    st.tuples(st.sampled_from(["grow", "grow", "shrink", "edit", "delete"]), st.sampled_from([1, 90, 300, 70_000])),
    max_size=7,
)


@settings(max_examples=25)
@given(st.sampled_from([1000, 60_000, 150_000]), CHANGES)
def test_every_version_reads_as_it_was_whatever_follows(world, monkeypatch, chars, changes):
    monkeypatch.setattr(blobs, "_APPEND_BYTES", 50_000)
    store, session_id = world.store, sessions.create(world.store).id
    text, versions = log(0, 5000)[:chars], {}
    for change, amount in [("grow", 0), *changes]:
        if change == "delete" and versions:
            documents.delete(store, session_id, [versions.popitem()[0].seq])
            purging.purge_unused(store)
        elif change == "grow":
            text += log(amount, amount + 2500)[:amount]
        else:
            text = text[:-amount] + ("é" * amount if change == "edit" else "")
        if change != "delete":
            staged = blobs.stage(store, (text[at : at + 20_001].encode() for at in range(0, len(text), 20_001)))
            (document,) = documents.add(store, session_id, [documents.Draft("app.log", staged, "app.log")])
            versions[document] = text
    for document, text in versions.items():
        assert_reads(store, document, text)


def test_a_log_that_an_earlier_release_stored_is_continued(tmp_path):
    text = log(0, 5000)
    data, folder = text.encode(), tmp_path / "world"
    digest = hashlib.sha256(data).hexdigest()
    (folder / "blobs" / digest[:2]).mkdir(parents=True)
    (folder / "blobs" / digest[:2] / digest).write_bytes(data)
    points = ",".join(f"(1, {len(log(0, at))}, {len(log(0, at).encode())}, {at + 1})" for at in range(0, 5000, 1500))
    with closing(sqlite3.connect(folder / "world.db")) as older:
        older.executescript(
            f"""{"".join(MIGRATIONS[:7])}
            INSERT INTO sessions (id, name, config, created_at, used_at) VALUES ('s1', 'old', '{{}}', 0, 0);
            INSERT INTO blobs VALUES (1, '{digest}', {len(data)}, {len(text)}, 5000);
            INSERT INTO checkpoints VALUES {points};
            INSERT INTO documents VALUES (1, 'd1', 's1', 'app.log', 'text:app.log', 1, 1, NULL, '{{}}', 0);
            PRAGMA user_version=7;"""
        )
    with Workspace(tmp_path) as world:
        session = world.session("old")
        later = load(session, rlm.Text(log(0, 9000), "app.log"))
        assert_reads(world.store, session.document("d1"), text)
        assert_reads(world.store, later, log(0, 9000))
        assert stored_bytes(world.store) == later.size


@pytest.mark.parametrize("lines", [50, 5000])
def test_a_log_that_rotation_renamed_is_counted_once(session, tmp_path, lines):
    (folder := tmp_path / "logs").mkdir()
    (folder / "app.log-20260227").write_text(log(0, 10))
    (folder / "app.log-20260228").write_text(log(10, 20))
    (folder / "app.log").write_bytes(log(20, lines).encode() + b"2026-03-01 INFO " + "要".encode()[:1])
    session.load(folder)
    for path in folder.iterdir():
        path.unlink()
    (folder / "app.log-20260228.gz").write_bytes(gzip.compress(log(10, 20).encode()))
    (folder / "app.log-20260301").write_text(log(20, lines + 5))
    session.load(folder)
    held = [Path(document.source).name for document in session.corpus().documents]
    assert held == ["app.log-20260227", "app.log-20260228.gz", "app.log-20260301"]
    assert session.search(" served", method="literal").total_matches == lines + 5


def test_a_follow_up_reads_a_renamed_log_once(provider, tmp_path):
    provider.script = root("FINAL(len(docs))")
    (tmp_path / "app.log-20260301").write_text(log(0, 10))
    first = rlm.run("How many?", tmp_path, sandbox="monty")
    (tmp_path / "app.log-20260301").rename(tmp_path / "app.log-20260301.gz").write_bytes(
        gzip.compress(log(0, 10).encode())
    )
    assert rlm.run("And now?", tmp_path, continue_from=first.run_id, sandbox="monty").answer == first.answer == 1


@pytest.mark.parametrize(
    ("first", "then", "warned"), [("utf-16", "utf-8", True), ("utf-8", "utf-16-le", True), ("utf-16", "utf-16", False)]
)
def test_a_log_that_grew_in_another_encoding_is_warned_of(session, tmp_path, first, then, warned):
    lines = "2026-03-01 09:00:00 ERROR the job failed\r\n" * 300
    (tmp_path / "app.log").write_bytes(lines.encode(first) + lines.encode(then))
    assert any("garbled" in warning for warning in session.load(tmp_path / "app.log").warnings) == warned
