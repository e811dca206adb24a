"""What reaches the model in the real Claude Code in place of a tool's output, and how the rest is read."""

import json
import re
import sys

import pytest

import rlm
from tests.hosts import other_server
from tests.hosts.claude_code import PLUGIN_TOOLS, ClaudeCode
from tests.hosts.scenes import DIGEST_BYTES, code, log, scene
from tests.hosts.script import Call

pytestmark = pytest.mark.slow

SIZES = {"bash": 29_000, "huge": 300_000, "read": 80_000, "paged": 150_000, "grep": 40_000, "mcp": 45_000}
SIZES |= {"picture": 60_000, "structured": 30_000, "spilled": 200_000, "cut": 250_000}
LOGS = {name: log(size, f"shard-{name}") for name, size in SIZES.items()}
REPORTS = [f"reports/{'quarterly-revenue-by-region-and-product-line-' * 2}{n:03}.txt" for n in range(100)]
DRAFTS = [f"reports/{'draft-of-the-annual-report-' * 4}{n:03}.md" for n in range(600)]
CODE = code(20_000)
SERVERS = json.dumps({"mcpServers": {"other": {"command": sys.executable, "args": [other_server.__file__]}}})
OPTIONS = ("--mcp-config", SERVERS, "--allowedTools", "Bash,Write,Grep,Glob,mcp__other__report")
WHOLE = ("read", "structured", "glob", "glob_cut", "grep_files", "grep_count")


def furnished(tools, folder):
    host = ClaudeCode(tools, folder)
    (host.project / "reports").mkdir()
    files = {f"{name}.log": text for name, text in LOGS.items()} | dict.fromkeys(REPORTS, "revenue\n")
    for name, text in (files | dict.fromkeys(DRAFTS, "") | {"scale.py": CODE}).items():
        (host.project / name).write_text(text)
    return host


def large_calls(project):
    yield Call("bash", "Bash", {"command": "cat bash.log"})
    yield Call("huge", "Bash", {"command": "cat huge.log"})
    yield Call("read", "Read", {"file_path": str(project / "read.log")})
    yield Call("paged", "Read", {"file_path": str(project / "paged.log")})
    yield Call("grep", "Grep", {"pattern": "2026", "path": "grep.log", "output_mode": "content", "head_limit": 0})
    yield Call("grep_files", "Grep", {"pattern": "revenue", "output_mode": "files_with_matches"})
    yield Call("grep_count", "Grep", {"pattern": "revenue", "output_mode": "count"})
    yield Call("glob", "Glob", {"pattern": "reports/*.txt"})
    yield Call("glob_cut", "Glob", {"pattern": "reports/*.md"})
    yield Call("mcp", "mcp__other__report", {"name": "mcp.log"})
    yield Call("picture", "mcp__other__report", {"name": "picture.log", "image": True})
    yield Call("structured", "mcp__other__report", {"name": "structured.log", "structured": True})
    yield Call("spilled", "mcp__other__report", {"name": "spilled.log"})
    yield Call("cut", "mcp__other__report", {"name": "cut.log", "image": True})


@scene
def bare(tools, folder):
    host = furnished(tools, folder)
    return host.converse("Look around.", *OPTIONS, main=large_calls(host.project))


@scene
def run(tools, folder):
    host = furnished(tools, folder)
    host.install_plugin()
    with rlm.World(host.rlm_home) as world:
        private = world.session("private").load([rlm.Text("The merger closes on Friday.", name="memo")])

    def main():
        yield from large_calls(host.project)
        yield Call("ranged", "Read", {"file_path": str(host.project / "huge.log"), "offset": 1, "limit": 400})
        yield Call("code_read", "Read", {"file_path": str(host.project / "scale.py")})
        yield Call("code_bash", "Bash", {"command": "cat scale.py"})

        listed = yield Call("list", PLUGIN_TOOLS + "docs_list", {"source": "cat huge.log"})
        doc_id = "".join(re.findall(r"\bd[0-9a-f]{14}\b", listed.text)[:1])
        yield Call("peek", PLUGIN_TOOLS + "docs_peek", {"doc_id": doc_id, "start_line": 5000, "end_line": 5002})
        yield Call("long_peek", PLUGIN_TOOLS + "docs_peek", {"doc_id": doc_id})
        yield Call("repeated", "Bash", {"command": "cat bash.log"})
        yield Call("disabled", "Bash", {"command": "RLM_DISABLE=1 cat bash.log"})
        yield Call("search", PLUGIN_TOOLS + "search_query", {"query": "shard-huge", "method": "literal"})

        yield Call("load", PLUGIN_TOOLS + "docs_load", {"sources": [{"path": "scale.py"}]})
        yield Call("exec", PLUGIN_TOOLS + "exec_run", {"code": "print(1)"})
        yield Call("other_name", PLUGIN_TOOLS + "search_query", {"query": "closes", "session_id": "private"})
        yield Call("other_doc", PLUGIN_TOOLS + "docs_peek", {"doc_id": private.loaded[0].doc_id})

        # Only with a lower threshold is a file digested that the host takes to have been read whole.
        (host.rlm_home / "config.yaml").write_text("hooks: {other_kb: 40}")
        (host.project / "read.log").write_text(LOGS["read"])
        yield Call("digested", "Read", {"file_path": str(host.project / "read.log")})
        overwrite = {"file_path": str(host.project / "read.log"), "content": "gone\n"}
        yield Call("write", "Write", overwrite)
        yield Call("after_write", "Bash", {"command": "wc -c < read.log"})
        yield Call("write_again", "Write", overwrite)

    return host.converse("Look around.", *OPTIONS, main=main())


def stored(run, label):
    return run.host.rlm("peek", run[label].doc_id)


@pytest.mark.parametrize("label", [name for name in LOGS if name not in ("cut", *WHOLE)])
def test_a_digest_with_the_one_error_reaches_the_model_in_place_of_a_large_output(run, bare, label):
    print(f"{label}: {bare[label].size:,} bytes without rlm, {run[label].size:,} with")
    # The host numbers a Read's lines, and says where it keeps an image.
    text = re.sub(r"(?m)^ *\d+\t|\n?\[Image: source: .*", "", run[label].text)
    assert text.startswith("[rlm digest") and len(text.encode()) <= DIGEST_BYTES
    assert not run[label].failed
    assert f"checksum mismatch in shard-{label}" in text


@pytest.mark.parametrize("label", ["bash", "huge", "paged", "mcp", "picture", "spilled"])
def test_the_handle_holds_the_whole_output(run, label):
    assert stored(run, label).rstrip("\n") == LOGS[label].rstrip("\n")


@pytest.mark.parametrize("label", WHOLE)
def test_a_file_a_list_or_json_that_the_host_shows_whole_passes(run, bare, label):
    assert "[rlm digest" not in run[label].text and run[label].size == bare[label].size


def test_the_way_back_is_one_call(run):
    assert run["repeated"].text.strip() == run["disabled"].text.strip() == LOGS["bash"].strip()
    print(f"one peek: {run['long_peek'].size:,} bytes")
    assert run["long_peek"].size > 49_000 and run["long_peek"].json()["content"].startswith("1\t2026")


def test_the_host_alone_shows_large_outputs_whole_or_loses_the_error(bare):
    assert bare["bash"].text.strip() == LOGS["bash"].strip()
    assert bare["read"].size > len(LOGS["read"])
    assert "shard-huge" not in bare["huge"].text


def test_another_servers_image_is_kept_beside_the_digest(run):
    assert run["picture"].images == (other_server.PIXEL,)
    assert "[Image: source: " in run["picture"].text


def test_a_result_that_the_host_cut_before_the_hook_still_says_so(run, bare):
    print(f"cut: {bare['cut'].size:,} bytes without rlm, {run['cut'].size:,} with")
    assert "[rlm digest" in run["cut"].text and "[OUTPUT TRUNCATED" in run["cut"].text
    assert LOGS["cut"].startswith(stored(run, "cut").rstrip("\n"))


def test_a_ranged_read_and_20_kb_of_code_pass_whole(run):
    def unnumbered(label):
        return re.sub(r"(?m)^ *\d+\t?", "", run[label].text).strip()

    assert unnumbered("ranged").splitlines() == LOGS["huge"].splitlines()[:400]
    assert unnumbered("code_read") == run["code_bash"].text.strip() == CODE.strip()


def test_the_original_is_read_back_through_the_handle_with_no_permission_prompt(run):
    assert [found["doc_id"] for found in run["list"].json()["documents"]] == [run["huge"].doc_id]
    assert run["peek"].json()["content"].splitlines() == LOGS["huge"].splitlines()[4999:5002]
    [match] = run["search"].json()["matches"]
    assert (match["doc_id"], match["line"]) == (run["huge"].doc_id, LOGS["huge"].count("\n") // 2 + 1)


@pytest.mark.parametrize("label", ["load", "exec", "other_name", "other_doc"])
def test_a_call_that_loads_runs_or_leaves_the_session_still_needs_permission(run, label):
    assert run[label].failed and "haven't granted it yet" in run[label].text
    assert not any(b"Friday" in request.raw for request in run.script.requests)


def test_a_write_over_a_file_seen_only_as_a_digest_is_stopped_once(run):
    assert run["write"].failed and "seen only a digest" in run["write"].text
    assert int(run["after_write"].text) == len(LOGS["read"])
    assert not run["write_again"].failed
    assert (run.host.project / "read.log").read_text() == "gone\n"


def test_status_knows_what_the_host_would_have_shown(run, bare):
    status = json.loads(run.host.rlm("status", "--session", run.session, "--json"))
    shown = [result.size for result in map(bare.script.results.get, bare.script.results.keys() - WHOLE)]
    shown.append(bare["read"].size)
    assert status["captures"] == len(shown)
    assert status["would_have_shown_bytes"] == pytest.approx(sum(shown), rel=0.02)


def test_no_hook_met_a_fault(run):
    assert [path.read_text() for path in run.host.rlm_home.glob("hook-faults*")] == []
