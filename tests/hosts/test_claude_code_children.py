"""Subagents in the real Claude Code share their parent's session."""

import json
import re

import pytest

from tests.hosts.claude_code import PLUGIN_TOOLS, ClaudeCode
from tests.hosts.scenes import log, scene
from tests.hosts.script import Call, cue

pytestmark = pytest.mark.slow

LOG = log(29_000, "shard-parent")
CHILD_LOG = log(29_000, "shard-child")
PLAIN = {"plain": {"description": "Has no rlm tools", "prompt": "You search.", "tools": ["Grep", "Read"]}}


def delegate(part, agent="general-purpose"):
    arguments = {"description": part, "prompt": f"Help. {cue(part)}", "subagent_type": agent}
    return Call(part, "Agent", arguments | {"run_in_background": False})


@scene
def run(tools, folder):
    host = ClaudeCode(tools, folder)
    (host.project / "parent.log").write_text(LOG)
    (host.project / "child.log").write_text(CHILD_LOG[:15_000])
    host.install_plugin()
    # So that even what the host would show whole is digested.
    host.rlm_home.mkdir(exist_ok=True)
    (host.rlm_home / "config.yaml").write_text("hooks: {other_kb: 8}")
    handle = {}

    def main():
        handle["doc_id"] = (yield Call("digest", "Bash", {"command": "cat parent.log"})).doc_id
        yield Call("set", PLUGIN_TOOLS + "exec_run", {"code": "from_parent = 6"})
        yield delegate("child")
        listed = yield Call("artifacts", PLUGIN_TOOLS + "artifact_list", {"type": "finding"})
        artifact_id = "".join(re.findall(r'"artifact_id": ?"(\w+)"', listed.text)[:1])
        yield Call("artifact", PLUGIN_TOOLS + "artifact_get", {"artifact_id": artifact_id})
        yield Call("variable", PLUGIN_TOOLS + "exec_run", {"code": "print('answer', from_child)"})
        yield delegate("plain", "plain")

    def child():
        yield Call("child_peek", PLUGIN_TOOLS + "docs_peek", {**handle, "start_line": 7, "end_line": 7})
        yield Call("child_store", PLUGIN_TOOLS + "artifact_store", {"type": "finding", "content": {"errors": 1}})
        yield Call("child_set", PLUGIN_TOOLS + "exec_run", {"code": "from_child = from_parent * 7"})
        yield delegate("grandchild")

    def grandchild():
        yield Call("grandchild_peek", PLUGIN_TOOLS + "docs_peek", {**handle, "start_line": 8, "end_line": 8})

    def plain():
        search = {"pattern": "2026", "path": "child.log", "output_mode": "content", "head_limit": 0, "-n": False}
        yield Call("plain_first", "Grep", search)
        yield Call("plain_again", "Grep", search)
        path = str(host.project / "parent.log")
        yield Call("plain_read", "Read", {"file_path": path})
        yield Call("plain_ranged", "Read", {"file_path": path, "offset": 1, "limit": 1000})

    allowed = f"Bash,Grep,{PLUGIN_TOOLS}exec_run"
    options = ("--agents", json.dumps(PLAIN), "--allowedTools", allowed)
    return host.converse("Delegate.", *options, main=main(), child=child(), grandchild=grandchild(), plain=plain())


@pytest.mark.parametrize("part", ["child", "grandchild", "plain"])
def test_every_child_is_told_the_session_once_in_under_800_bytes(run, part):
    [briefing] = re.findall(rf".*rlm session {run.session}.*", run.script.by_part[part][0].text)
    print(f"{part}: a briefing of {len(briefing.encode())} bytes")
    assert len(briefing.encode()) < 800


def test_a_child_and_a_grandchild_read_the_parents_capture(run):
    assert run["child_peek"].json()["content"].strip() == LOG.splitlines()[6]
    assert run["grandchild_peek"].json()["content"].strip() == LOG.splitlines()[7]
    assert run.denied == []


def test_the_parent_reads_the_childs_artifact(run):
    assert run["artifact"].json()["content"] == {"errors": 1}


def test_parent_and_child_share_repl_variables(run):
    assert "answer 42" in run["variable"].text


def test_a_child_without_rlms_tools_still_gets_the_full_text(run):
    assert sorted(run.script.by_part["plain"][0].tools) == ["Grep", "Read"]
    assert "[rlm digest" in run["plain_first"].text and "Repeating this exact call" in run["plain_first"].text
    assert run["plain_again"].text.strip() == CHILD_LOG[:15_000].strip()
    assert "[rlm digest" in run["plain_read"].text and "offset and limit" in run["plain_read"].text
    assert re.sub(r"(?m)^ *\d+\t?", "", run["plain_ranged"].text).strip() == LOG.strip()
