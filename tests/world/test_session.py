import os
import time

import pytest

import rlm
from rlm.ingest.tables import read_rows


def test_an_edited_file_is_a_new_version_and_old_spans_still_read(session, tmp_path):
    path = tmp_path / "app.log"
    path.write_text("the old error\n")
    old = session.load(path).loaded[0]
    session.search("error")
    stored = session.store_artifact("summary", {"n": 1}, span=rlm.SpanRef(doc_id=old.doc_id, start=4, end=7))
    path.write_text("the new error\n")
    new = session.load(path).loaded[0]

    assert new.doc_id != old.doc_id
    for method in ("bm25", "literal"):
        assert [match.doc_id for match in session.search("error", method=method).matches] == [new.doc_id]
    span = session.artifact(stored.artifact_id).span
    assert session.peek(span.doc_id, span.start, span.end).content == "old"
    assert session.search("old", doc_ids=[old.doc_id]).total_matches == 1


def test_an_unchanged_file_is_not_read_again(session, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("text")
    while time.time() - os.stat(path).st_ctime < 0.1:
        time.sleep(0.02)
    first = session.load(path)
    read = []
    again = session.load(path, progress=lambda label, done, total: read.append(done))
    assert (again.loaded, again.unchanged, sum(read)) == (first.loaded, 1, 0)


def test_inline_text_is_stored_as_given(session):
    loaded = session.load(
        [rlm.Text("\ufeffa\r\nb"), rlm.Text("lone \ud83d"), rlm.Text("x", "n"), rlm.Text("y", "n")]
    ).loaded
    assert [session.peek(document.doc_id).content for document in loaded] == ["\ufeffa\r\nb", "lone \ufffd", "x", "y"]


def test_peek_by_lines_and_its_limits(session):
    doc_id = session.load(rlm.Text("one\ntwo\nthree")).loaded[0].doc_id
    assert session.peek(doc_id, lines=(2, 2)).content == "two\n"
    assert session.peek(doc_id, lines=(2, 99)).content == "two\nthree"
    assert session.peek(doc_id, 4, max_chars=2).model_dump(include={"content", "truncated", "line"}) == {
        "content": "tw",
        "truncated": True,
        "line": 2,
    }
    for bad in ({"start": -2}, {"start": 14}, {"start": 3, "end": 2}, {"lines": (0, 1)}, {"lines": (4, 5)}):
        with pytest.raises(rlm.RLMError, match="not within document"):
            session.peek(doc_id, **bad)


def test_sessions_are_apart(world):
    doc_id = world.session("audit").load(rlm.Text("secret")).loaded[0].doc_id
    assert world.session("other").search("secret").matches == []
    with pytest.raises(rlm.RLMError, match="not in session"):
        world.session("other").peek(doc_id)
    with pytest.raises(rlm.RLMError, match='Did you mean "audit"'):
        world.session("audt", create=False)


def test_an_artifact_outside_its_document_is_refused(session):
    doc_id = session.load(rlm.Text("short")).loaded[0].doc_id
    with pytest.raises(rlm.RLMError, match="not within document"):
        session.store_artifact("x", {}, span=rlm.SpanRef(doc_id=doc_id, start=900, end=910))


def test_a_deleted_document_leaves_search(world, session):
    first, second = session.load([rlm.Text("apple one", "a"), rlm.Text("apple two", "b")]).loaded
    session.search("apple")
    world.delete(first.doc_id)
    result = session.search("apple")
    assert ([match.doc_id for match in result.matches], result.total_matches) == ([second.doc_id], 1)


def test_any_slice_of_the_joined_corpus_is_right(session):
    session.load([rlm.Text("alpha", "a"), rlm.Text("", "b"), rlm.Text("語\n", "c")])
    corpus, whole = session.corpus(), "=== a ===\nalpha\n\n=== b ===\n\n\n=== c ===\n語\n"
    assert corpus.joined_chars == len(whole)
    for start in range(len(whole) + 2):
        for end in range(len(whole) + 2):
            assert corpus.read_joined(start, end) == whole[start:end]


@pytest.mark.parametrize(
    "text", ['id;note\n1;"a\nb"\n\n2;c', '{"id": "1", "note": "a\\nb"}\n{"id": "2", "note": "c"}\n']
)
def test_rows_of_a_table(session, text):
    session.load(rlm.Text(text))
    corpus = session.corpus()
    assert read_rows(corpus.text(corpus.documents[0]), 0) == (
        [{"id": "1", "note": "a\nb"}, {"id": "2", "note": "c"}],
        None,
    )
