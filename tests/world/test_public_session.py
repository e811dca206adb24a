"""`rlm.Session` does all that the MCP tools do."""

import pytest

import rlm

LINES = "".join(f"line {number}\n" for number in range(30_000))


@pytest.fixture
def opened():
    with rlm.World() as world:
        session = world.session("audit")
        yield session, session.load([rlm.Text(LINES, "big.log"), rlm.Text("short", "note")]).loaded[0].doc_id


def test_documents_chunks_spans_and_artifacts_come_whole(opened):
    session, doc_id = opened
    assert [entry.source for entry in session.documents().documents] == ["big.log", "note"]
    assert [entry.doc_id for entry in session.documents("big").documents] == [doc_id]
    chunks = session.chunk(doc_id, "lines", line_count=50)
    assert (len(chunks.spans), chunks.truncated) == (600, False)
    ids = [chunk.span_id for chunk in chunks.spans]
    assert "".join(span.content for span in session.spans(ids).spans) == LINES
    kept = session.store_artifact("count", {"lines": 50}, span=ids[1])
    session.store_artifact("note", "other")
    assert [entry.artifact_id for entry in session.artifacts("count").artifacts] == [kept.artifact_id]
    assert session.artifact(kept.artifact_id).content == {"lines": 50}


def test_code_keeps_its_variables(opened):
    session, _ = opened
    assert session.exec("found = grep('line 7$').total").exit_code == 0
    assert session.exec("print(found + 1)").output == "2\n"


def test_a_string_is_one_pattern_or_id(opened, tmp_path):
    session, doc_id = opened
    for name in ("a.md", "b.md"):
        (tmp_path / name).write_text("short")
    assert [entry.source[-4:] for entry in session.load(tmp_path, exclude="a.md").loaded] == ["b.md"]
    assert session.search("short", method="literal", doc_ids=doc_id).total_matches == 0


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("query", lambda session: session.search(5)),
        ("limit", lambda session: session.search("a", limit="all")),
        ("limt", lambda session: session.search("a", limt=3)),
        ("lines", lambda session: session.peek("d", lines=5)),
        ("exclude", lambda session: session.load("-", exclude=5)),
        ("sources", lambda session: session.load(None)),
        ("span", lambda session: session.store_artifact("t", {}, span=(0, 5))),
        ("folder", lambda session: session.export(None)),
        ("home", lambda session: rlm.World(5)),
    ],
)
def test_a_wrong_argument_is_named(name, call):
    with rlm.World() as world, pytest.raises(rlm.UsageError, match=name):
        call(world.session("audit"))
