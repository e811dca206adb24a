import json
import os
from pathlib import Path

import pytest

from rlm.server.arguments import MOST_REQUEST_CHARS
from tests import tiny_encoder
from tests.systems import needs_linux


@pytest.mark.parametrize("remote", [False, True])
def test_the_tool_list_is_small_typed_and_annotated(connect, remote):
    tools = {tool.name: tool for tool in connect(remote=remote).tools()}
    listed = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools.values()])
    assert len(tools) == 15 and len(listed) <= 12_000 and "$ref" not in listed
    assert tools["rlm.chunk.create"].input_schema["properties"]["strategy"]["required"] == ["type"]
    assert ("session_id" in tools["rlm.docs.peek"].input_schema["required"]) == remote
    reading = "session.info session.list docs.list docs.peek search.query span.get artifact.list artifact.get"
    assert {name[4:] for name, tool in tools.items() if tool.annotations.read_only_hint} == set(reading.split())


@pytest.mark.parametrize("underscores", [False, True])
def test_either_spelling_can_be_called(connect, underscores):
    agent = connect(underscores=underscores)
    assert all(("rlm." in tool.name + tool.description) != underscores for tool in agent.tools())
    assert agent("rlm_docs_list") == agent("rlm.docs.list")


def test_an_id_finds_its_session_and_other_calls_use_the_projects(connect):
    agent = connect()
    agent("session.create", name="audit")
    named, loose = agent.inline("one\ntwo\nthree\n", session_id="audit"), agent.inline("two")
    assert agent("docs.peek", doc_id=named, start_line=2, end_line=2)["content"] == "two\n"
    assert agent("search.query", query="two", doc_ids=[named])["matches"][0]["doc_id"] == named
    assert [doc["doc_id"] for doc in connect()("docs.list")["documents"]] == [loose]
    assert agent("session.info")["tool_calls_remaining"] is None
    assert {one["name"] for one in agent("session.list")["sessions"]} == {"audit", None}
    agent("session.close")
    assert agent("docs.list")["total"] == 0


def test_an_object_may_come_as_a_string_and_a_query_stays_one(agent):
    agent("docs.load", sources='[{"type": "inline", "content": "404 null [1] {\\"a\\": 1}"}]')
    for query in ("404", "null", "[1]", '{"a": 1}', 404):
        assert agent("search.query", query=query, method="literal")["total_matches"] == 1
    assert agent("docs.load", sources=['{"type": "inline", "content": "x"}'])["total_loaded"] == 1
    stored = agent("artifact.store", type="t", content='{"n": 1}', provenance=None)
    assert agent("artifact.get", artifact_id=stored["artifact_id"])["content"] == {"n": 1}


def test_bad_input_is_explained_and_changes_nothing(agent):
    doc_id = agent.inline("a" * 60 + "b")
    for words, tool, arguments in [
        ('Did you mean "limit"', "docs.list", {"limt": 1}),
        ("limit: Input should be", "docs.list", {"limit": "many"}),
        ("limit: Input should be", "docs.list", {"limit": 2**70}),
        ("query: Field required", "search.query", {}),
        ('Did you mean "rlm.docs.list"', "doc.list", {}),
        ("not within document", "docs.peek", {"doc_id": doc_id, "start": -20}),
        ("not within document", "docs.peek", {"doc_id": doc_id, "start_line": 9}),
        ("overlap", "chunk.create", {"doc_id": doc_id, "strategy": {"type": "fixed", "chunk_size": 5, "overlap": 5}}),
        ("strategy.type: Field required", "chunk.create", {"doc_id": doc_id, "strategy": {}}),
        (
            "not within",
            "artifact.store",
            {"type": "t", "content": {}, "span": {"doc_id": doc_id, "start": 900, "end": 901}},
        ),
        ("at most 1,048,576", "artifact.store", {"type": "t", "content": {"x": "y" * 2**20}}),
        ("levels deep", "artifact.store", {"type": "t", "content": '{"a":' * 300 + "1" + "}" * 300}),
        ("Bad regex", "docs.load", {"sources": [{"type": "inline", "content": "x"}, {"include_pattern": "("}]}),
        ("request is over", "docs.load", {"sources": [{"type": "inline", "content": "x" * MOST_REQUEST_CHARS}]}),
        ("max_chars_per_response", "session.create", {"config": {"max_chars_per_response": 5}}),
        ("either code", "exec.run", {}),
    ]:
        agent.fails(words, tool, **arguments)
    assert agent("session.list")["total"] == 1
    summary = agent("session.close")["summary"]
    assert (summary["documents"], summary["spans"], summary["artifacts"]) == (1, 0, 0)


@needs_linux
def test_code_runs_over_the_sessions_documents(agent):
    doc_id = agent.inline("a 1\nb 2\na 3\n")
    agent("exec.run", code="total = sum(int(hit.text[2]) for hit in grep('^a'))")
    assert agent("exec.run", code="print(total, 'llm_query' in dir())")["output"].strip() == "4 False"
    commands = ['wc -l < "$1"', {"language": "python", "code": "total + 1"}]
    results = agent("exec.run", language="shell", commands=commands, doc_ids=[doc_id])["results"]
    assert [result["output"].strip() for result in results] == ["3", "5"]
    handle = agent("exec.run", code="for n in range(9999): print(n)")["doc_id"]
    assert agent("docs.peek", doc_id=handle, start_line=5000, end_line=5000)["content"] == "4999\n"


def test_an_export_holds_findings_sources_and_trace(agent, cli, home, tmp_path):
    agent("session.create", name="audit")
    doc_id = agent.inline("one\nthe clause\nprivate rest", session_id="audit")
    stored = agent(
        "artifact.store", type="extraction", content={"days": 30}, span={"doc_id": doc_id, "start": 4, "end": 14}
    )
    served = Path(agent("session.export", session_id="audit")["path"])
    assert served.parent == home / "exports"
    assert cli("export", "audit", "out").returncode == 0
    for folder in (served, tmp_path / "out"):
        manifest = json.loads((folder / "manifest.json").read_text())
        (span,), (artifact,) = manifest["spans"], manifest["artifacts"]
        assert ((folder / span["file"]).read_text(), span["line"], span["span_id"]) == (
            "the clause",
            2,
            stored["span_id"],
        )
        assert json.loads((folder / artifact["file"]).read_text())["content"] == {"days": 30}
        trace = (folder / "trace.jsonl").read_text()
        operations = [json.loads(line)["operation"] for line in trace.splitlines()]
        assert (
            operations[:3] == ["rlm.session.create", "rlm.docs.load", "rlm.artifact.store"] and "private" not in trace
        )
    again = cli("export", "audit", "out")
    assert again.returncode == 2 and "not an empty folder" in again.stderr


@needs_linux
def test_roots_confine_file_sources_links_included(connect, tmp_path):
    inside, outside = tmp_path / "project", tmp_path / "project-secrets"
    for folder in (inside, outside):
        folder.mkdir()
    (inside / "ok.txt").write_text("ok")
    (outside / "hidden.txt").write_text("hidden")
    (inside / "link.txt").symlink_to(outside / "hidden.txt")
    (inside / "door").symlink_to(outside)
    os.mkfifo(inside / "pipe")
    agent = connect(roots=[inside])
    for source in [
        {"path": str(outside / "hidden.txt")},
        {"path": "../project-secrets/hiden.txt"},
        {"path": "link.txt"},
        {"path": "door/hidden.txt"},
        {"type": "directory", "path": "door"},
        {"type": "glob", "path": "*/*"},
        {"type": "glob", "path": "../*/*.txt"},
    ]:
        result = agent("docs.load", sources=[source])
        assert result["loaded"] == [] and "outside the server's roots" in result["errors"][0]
        assert "hidden.txt" in source["path"] or "hidden.txt" not in json.dumps(result)
    everything = agent("docs.load", sources=[{"type": "directory", "path": ".", "recursive": True}, {"path": "pipe"}])
    assert [doc["source"] for doc in everything["loaded"]] == [str(inside / "ok.txt")]
    agent.fails("outside the server's roots", "exec.run", language="shell", code='cat "$1"', paths=["link.txt"])


def test_replies_tell_nothing_of_the_names_outside_the_roots(connect, tmp_path, monkeypatch):
    inside, outside = tmp_path / "project[1]", tmp_path / "users"
    for folder in (inside, outside / "me"):
        folder.mkdir(parents=True)
    (inside / "ok.txt").write_text("ok")
    (outside / "hidden.txt").write_text("hidden")
    (inside / "door").symlink_to(outside)
    monkeypatch.setenv("HOME", str(outside / "me"))
    agent = connect(roots=[inside])

    def load(type, path):
        return json.dumps(agent("docs.load", sources=[{"type": type, "path": path}]))

    assert "hidden" not in load("directory", "~/..") + load("file", "~/../hiden.txt")
    assert load("glob", "d*/h*").replace("h*", "x*") == load("glob", "d*/x*")
    assert "doc_id" in load("file", str(inside / "ok.txt")) and "doc_id" in load("glob", "*.txt")


@needs_linux
def test_over_http_files_need_a_root_and_code_a_setting(connect, configure, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    agent = connect(remote=True)
    here = {"session_id": agent("session.create")["session_id"]}
    agent.fails("session_id is required", "docs.list")
    assert "need a root" in agent("docs.load", sources=[{"path": "a.txt"}], **here)["errors"][0]
    agent.fails("exec_over_http", "exec.run", code="1", **here)
    configure(server={"exec_over_http": True})
    assert connect(remote=True)("exec.run", code="1 + 1", **here)["output"].strip() == "2"


def test_a_search_that_names_no_method_goes_by_meaning(connect, configure, tmp_path, monkeypatch):
    monkeypatch.delenv("RLM_SEARCH_METHOD")
    configure(search={"encoder": tiny_encoder.write(tmp_path / "encoder")})
    agent = connect()
    agent.inline("The physician came.")
    assert agent("search.query", query="doctor")["matches"][0]["context"] == "The physician came."
    assert agent("search.query", query="doctor", method="bm25")["matches"] == []


def test_code_that_searches_is_told_when_search_fell_back(connect, configure, tmp_path, monkeypatch):
    monkeypatch.delenv("RLM_SEARCH_METHOD")
    configure(search={"encoder": str(tmp_path / "missing")})
    agent = connect()
    agent.inline("The physician came.")
    assert "by words alone" in str(agent("exec.run", code="print(len(search('physician')))"))
