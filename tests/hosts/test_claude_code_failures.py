"""Failed commands and refused reads in the real Claude Code, whose errors a hook can only add to."""

import json
import re

import pytest

from tests.hosts.claude_code import PLUGIN_TOOLS, ClaudeCode
from tests.hosts.scenes import DIGEST_BYTES, log, scene
from tests.hosts.script import Call

pytestmark = pytest.mark.slow

BUILD = log(300_000, "shard-build") + "build stopped: 1 error\n"
FORBIDDEN = ("denied", "asked", "outside", "link_to_denied", "link_to_outside")


@scene
def run(tools, folder):
    host = ClaudeCode(tools, folder)
    paths = {name: host.project / f"{name}.log" for name in ("allowed", *FORBIDDEN)} | {"outside": folder / "out.log"}
    paths["allowed"].write_text(log(315_000, "shard-allowed"))
    for name in ("denied", "asked", "outside"):
        paths[name].write_text(log(315_000, "shard-forbidden").replace("worker", "forbidden-worker"))
    paths["link_to_denied"].symlink_to(paths["denied"])
    paths["link_to_outside"].symlink_to(paths["outside"])
    (host.project / "build.out").write_text(BUILD)
    (host.project / "build.sh").write_text("cat build.out; exit 3\n")
    rules = {"deny": ["Read(./denied.log)"], "ask": ["Read(./asked.log)"]}
    (host.config / "settings.json").write_text(json.dumps({"permissions": rules}))
    host.install_plugin()

    def main():
        for name, path in paths.items():
            yield Call(name, "Read", {"file_path": str(path)})
        yield Call("uncut", "Bash", {"command": "head -c 10100 build.out; exit 3"})
        failed = yield Call("failed", "Bash", {"command": "sh build.sh"})
        advised = "".join(re.findall(r"`([^`]* capture --) COMMAND`", failed.context)[:1])
        captured = yield Call("captured", "Bash", {"command": f"{advised} sh build.sh"})
        yield Call("tail", PLUGIN_TOOLS + "docs_peek", {"doc_id": captured.doc_id, "start_line": BUILD.count("\n")})

    return host.converse("Build it.", "--allowedTools", "Bash", main=main())


def test_a_project_file_refused_for_its_size_comes_with_a_digest(run):
    refused = run["allowed"]
    assert refused.failed and "exceeds maximum allowed size" in refused.text
    [digest] = re.findall(r"(?s)\[rlm digest.*\]", refused.context)
    assert "checksum mismatch in shard-allowed" in digest and len(digest.encode()) <= DIGEST_BYTES
    assert run.host.rlm("peek", refused.doc_id) == log(315_000, "shard-allowed")


@pytest.mark.parametrize("name", FORBIDDEN)
def test_a_file_that_the_agent_may_not_read_gets_no_digest(run, name):
    assert run[name].failed and "permission" in run[name].text.lower()
    assert run[name].doc_id == "no-handle"


def test_a_forbidden_file_leaves_no_trace_in_any_request_or_in_the_store(run):
    sent = b"".join(request.raw for request in run.script.requests)
    kept = b"".join(path.read_bytes() for path in run.host.rlm_home.rglob("*") if path.is_file())
    for everything in (sent, kept):
        # The permitted file shows that such a trace would be found.
        assert b"shard-allowed" in everything
        assert b"shard-forbidden" not in everything and b"forbidden-worker" not in everything


def test_a_failure_that_the_host_cut_points_to_rlm_capture(run):
    assert run["failed"].failed and "build stopped" not in run["failed"].text
    assert "capture -- COMMAND" in run["failed"].context
    assert run.host.rlm("peek", run["failed"].doc_id).strip() == run["failed"].text.strip()


def test_a_failure_shown_whole_is_not_called_cut(run):
    assert run["uncut"].text.strip() == "Exit code 3\n" + BUILD[:10100].strip()
    assert "rlm" not in run["uncut"].context


def test_the_advised_command_keeps_the_status_and_the_whole_output_in_the_conversations_session(run):
    captured = run["captured"]
    print(f"failure: {run['failed'].size:,} bytes from the host, {captured.size:,} through rlm capture")
    assert captured.failed and captured.text.startswith("Exit code 3\n[rlm digest")
    assert "shard-build" in captured.text and "build stopped: 1 error" in captured.text
    # Only a read of the conversation's own session is permitted without a prompt.
    assert run["tail"].json()["content"].strip() == f"{len(BUILD.splitlines())}\tbuild stopped: 1 error"
