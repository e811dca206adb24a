"""Sharing documents out, gathering the findings, compact replies, and searches that find nothing."""

import json
import re
from pathlib import Path

import rlm

BY_LINES = {"type": "lines", "line_count": 2}


def ids(reply):
    return [entry["span_id"] for entry in reply["spans"]]


def load_notes(agent, folder):
    for n in range(30):
        (folder / f"note{n:02}.md").write_text(f"Note {n} is short.\n")
    (folder / "whole.md").write_text("A long line of the report.\n" * 80)
    agent("docs.load", sources=[{"type": "glob", "path": "*.md"}])
    return agent("chunk.create", path="*.md", strategy={"type": "fixed", "chunk_size": 1500})


def test_many_documents_are_cut_and_packed_with_nothing_lost_or_repeated(agent, tmp_path):
    shares = load_notes(agent, tmp_path)
    assert [share["documents"] for share in shares["spans"]] == [12, 12, 6, 1, 1]
    read = "".join(span["content"] for span in agent("span.get", span_ids=ids(shares))["spans"])
    assert read == "".join(path.read_text() for path in sorted(tmp_path.glob("*.md")))
    assert agent("chunk.create", path="*", strategy={"type": "fixed", "chunk_size": 1500}) == shares
    agent.fails('no source matches "*.pdf"', "chunk.create", path="*.pdf", strategy=BY_LINES)
    agent.fails("Give either doc_id", "chunk.create", strategy=BY_LINES)


def test_a_pack_is_answered_by_its_own_artifact_or_by_one_for_each_span(agent, tmp_path):
    first, second, third, *rest = ids(load_notes(agent, tmp_path))
    members = ids(agent("span.get", span_ids=[second])) + ids(agent("span.get", span_ids=[third]))[1:]
    for span_id in (first, *members):
        agent("artifact.store", type="seen", span_id=span_id, content={})
    agent("artifact.store", type="other", span_id=rest[0], content={})
    assert agent("artifact.list", type="seen", missing=True)["missing"] == [third, *rest]
    assert agent("artifact.list", span_id=first)["total"] == 1
    manifest = json.loads((Path(agent("session.export")["path"]) / "manifest.json").read_text())
    assert manifest["artifacts"][0]["packed"] == [span["span_id"] for span in manifest["spans"][:12]]


def test_only_the_latest_cut_counts_as_missing(agent):
    doc_id = agent.inline("a\nb\nc\nd\n")
    agent.fails("has been chunked", "artifact.list", missing=True)
    for strategy in (BY_LINES, {"type": "fixed"}, BY_LINES):
        cut = ids(agent("chunk.create", doc_id=doc_id, strategy=strategy))
        assert agent("artifact.list", missing=True)["missing"] == cut


def test_a_list_has_content_only_on_request_and_says_what_is_too_long(agent):
    contents = [{"text": "x" * length} for length in (30_000, 30_000, 60_000, 1)]
    for content in contents:
        agent("artifact.store", type="note", content=content)
    assert "content" not in agent("artifact.list")["artifacts"][0]
    listed = [entry for page in agent.pages("artifact.list", content=True) for entry in page["artifacts"]]
    assert [entry["content"] for entry in listed] == [*contents[:2], None, contents[3]]
    assert listed[2]["truncated"] and max(agent.sizes) <= 50_000


def test_code_gathers_the_artifacts_with_their_places(agent):
    for span_id in ids(agent("chunk.create", doc_id=agent.inline("a\nb\nc\nd\n"), strategy=BY_LINES)):
        agent("artifact.store", type="labels", span_id=span_id, content={"labels": ["x", "y"]})
    agent("artifact.store", type="other", content={})
    code = "print([(a['line'], a['content']['labels']) for a in artifacts('labels')], len(artifacts()))"
    assert agent("exec.run", code=code)["output"] == "[(1, ['x', 'y']), (3, ['x', 'y'])] 3\n"


def test_a_compact_search_is_little_larger_than_the_document_and_numbers_its_lines_truly(agent):
    lines = [f"Clause {n}: the tenant {'pays' if n % 50 else 'sleeps'} rent for the month {n}." for n in range(200)]
    agent.inline("\n".join(lines) + "\n")
    search = {"query": "pays", "method": "literal", "limit": 100}
    full, text = agent("search.query", **search), agent("search.query", **search, compact=True)["text"]
    assert agent.sizes[-2] > 40_000 and agent.sizes[-1] < 6500 and text.startswith("100 of 196 matches\n")
    shown = re.findall(r"(?m)^(\d+)([:-]) (.*)", text)
    assert all(line.strip("…") in lines[int(number) - 1] for number, _, line in shown)
    assert [int(number) for number, mark, _ in shown if mark == ":"] == [match["line"] for match in full["matches"]]


def test_a_peek_numbers_its_lines_on_request_from_wherever_it_begins(agent):
    doc_id = agent.inline("one\r\n\nthree\x0cmore\nfour")
    assert agent("docs.peek", doc_id=doc_id, start=1, line_numbers=True)["content"] == (
        "1\tne\r\n2\t\n3\tthree\x0cmore\n4\tfour"
    )


def test_a_search_that_finds_nothing_names_the_output_that_it_left_out(agent):
    agent.inline("unrelated")
    doc_id = agent("exec.run", code="print('routine\\n' * 900, 'needle')")["doc_id"]
    (warning,) = agent("search.query", query="needle")["warnings"]
    assert doc_id in warning and doc_id in agent("exec.run", code="grep('needle')")["output"]
    assert agent("search.query", query="needle", method="literal", doc_ids=[doc_id])["total_matches"] == 1
    assert agent("search.query", query="unrelated")["warnings"] == []


def test_a_search_that_fell_back_to_the_project_names_the_other_sessions(agent):
    session_id = agent("session.create", name="audit")["session_id"]
    agent.inline("needle", session_id=session_id)
    assert f'{session_id} ("audit")' in agent("search.query", query="needle", compact=True)["text"]
    assert agent("search.query", query="absent", session_id=session_id)["warnings"] == []


def test_a_session_gathers_as_the_tools_do():
    with rlm.World() as world:
        session = world.session("notes")
        session.load([rlm.Text("first", "a"), rlm.Text("second", "b")])
        (share,) = session.chunk_many().spans
        assert session.missing_spans("seen").missing == [share.span_id]
        session.store_artifact("seen", {"n": 2}, span=share.span_id)
        assert session.missing_spans("seen").missing == []
        assert session.compact(session.artifacts(content=True)).endswith(f'{share.span_id} {{"n":2}}')
