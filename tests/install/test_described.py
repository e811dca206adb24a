"""The hooks of the hosts that were taken from documentation, with payloads of the documented shapes."""

import io
import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from rlm.hooks import faults
from rlm.hooks.entry import run_hook
from rlm.hosts.described import ROUTING
from rlm.install.catalog_hosts import chosen_target, install
from tests.install.conftest import LOG

BLOCKS = [{"type": "text", "text": LOG}]
CURSOR = {"conversation_id": "c", "tool_name": "MCP:logs", "tool_input": "{}"}
CURSOR["tool_output"] = json.dumps({"content": BLOCKS, "isError": False})
PI = {"session": "c", "toolName": "bash", "input": {"command": "cat app.log"}, "content": BLOCKS, "isError": False}
KILO = {
    "input": {"sessionID": "c", "tool": "bash", "args": {"command": "cat app.log"}},
    "output": {"output": LOG, "metadata": {"exit": 0}},
}


@pytest.fixture
def hook(monkeypatch, capsys, home):
    def fire(host, event, payload):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(json.dumps(payload).encode())))
        run_hook([host, event])
        assert faults.recent(str(home)) == []
        return json.loads(capsys.readouterr().out or "null")

    return fire


def stored(world, digest):
    return world.session("c", create=False).peek(re.search(r"doc_id=(\w+)", digest)[1]).content


@pytest.mark.parametrize(
    ("host", "event", "payload", "path"),
    [
        ("cursor", "posttooluse", CURSOR, ["updated_mcp_tool_output", "content", 0, "text"]),
        ("pi", "tool_result", PI, ["content", 0, "text"]),
        ("omp", "tool_result", PI, ["content", 0, "text"]),
        ("kilocode", "tool.execute.after", KILO, ["output"]),
    ],
)
def test_a_large_output_becomes_a_digest_that_reads_back(hook, world, host, event, payload, path):
    reply = hook(host, event, payload)
    assert list(reply) == path[:1]
    for key in path:
        reply = reply[key]
    assert len(reply) < 2400 and stored(world, reply).startswith(LOG[:60])


def test_where_the_host_cut_the_output_its_saved_copy_is_stored(hook, world, tmp_path):
    (saved := tmp_path / "whole.log").write_text(f"the first line\n{LOG}")
    details = {"truncation": {"truncated": True}, "fullOutputPath": str(saved)}
    reply = hook("pi", "tool_result", PI | {"details": details})
    assert stored(world, reply["content"][0]["text"]).startswith("the first line")


@pytest.mark.parametrize(
    ("host", "event", "payload"),
    [
        ("cursor", "posttooluse", CURSOR | {"tool_name": "Shell"}),
        ("cursor", "posttooluse", CURSOR | {"tool_name": "MCP:rlm_docs_peek"}),
        ("cursor", "posttooluse", CURSOR | {"tool_output": "{" + LOG}),
        ("cursor", "pretooluse", CURSOR),
        ("pi", "tool_result", PI | {"isError": True}),
        ("pi", "tool_result", PI | {"parentToolCallId": "a script"}),
        ("pi", "tool_result", PI | {"content": [*BLOCKS, {"type": "image"}]}),
        ("pi", "tool_result", PI | {"input": {"command": "cat .env"}}),
        ("omp", "tool_result", PI | {"details": {"meta": {"truncation": {"artifactId": "1"}}}}),
        ("kilocode", "tool.execute.after", KILO | {"output": {"output": LOG, "metadata": {"exit": 3}}}),
    ],
)
def test_what_a_digest_would_misreport_passes(hook, host, event, payload):
    assert hook(host, event, payload) is None


@pytest.mark.parametrize(
    ("host", "event", "reply"),
    [
        ("cursor", "sessionstart", {"additional_context": ROUTING}),
        ("kimi-code", "userpromptsubmit", {"message": ROUTING}),
        (
            "vscode-copilot",
            "sessionstart",
            {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": ROUTING}},
        ),
    ],
)
def test_a_conversation_is_told_of_rlm_once(hook, host, event, reply):
    assert [hook(host, event, {"session_id": session}) for session in "aab"] == [reply, None, reply]


CALLS = {
    "pi": """let handle
        plugin({ on: (_, given) => (handle = given) })
        const reply = await handle(payload, { cwd: ".", sessionManager: { getSessionId: () => "c" } })
        console.log((reply ?? payload).content[0].text)""",
    "kilocode": """const hooks = await plugin.server({ directory: "." })
        await hooks["tool.execute.after"](payload.input, payload.output)
        console.log(payload.output.output)""",
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(("name", "payload"), [("pi", PI), ("kilocode", KILO)])
def test_the_plugin_file_replaces_output_and_lets_it_pass_once_rlm_is_gone(name, payload, world, project):
    def shown(source):
        (project / "plugin.mjs").write_text(source)
        script = f'import plugin from "./plugin.mjs"\nconst payload = {json.dumps(payload)}\n{CALLS[name]}'
        return subprocess.check_output(["node", "--input-type=module"], input=script, text=True)

    install(target := chosen_target(name, False))
    source = target.path(target.host.plugin).read_text()
    assert stored(world, shown(source)).startswith(LOG[:60])
    assert shown(source.replace(sys.executable, str(project / "gone"))) == f"{LOG}\n"
