import json
import os
import signal
import subprocess
import sys
import time

import pytest

import rlm
from rlm.server.tools import listed_bytes
from rlm.store import artifacts
from rlm.world.expiry import collect
from rlm.world.savings import FOLLOW_UP_BYTES
from tests.hooks.conftest import CONVERSATION, log

LOG = log()
KEY = "sk-ant-" + "api03-" + "a1B2" * 12


def before(host, tool, **arguments):
    return host.send("PreToolUse", tool_name=tool, tool_input=arguments)


@pytest.mark.parametrize("server", ["mcp__plugin_rlm_world__", "mcp__rlm__"])
def test_only_what_stays_within_the_conversations_own_session_is_permitted(host, world, conversation, server):
    foreign = world.session("audit").load(rlm.Text("x")).loaded[0].doc_id
    filled = {"updatedInput": {"query": "a", "session_id": CONVERSATION}}
    assert before(host, server + "rlm_search_query", query="a") == {**filled, "permissionDecision": "allow"}
    assert before(host, server + "rlm_docs_list", session_id=conversation().id) == {"permissionDecision": "allow"}
    for tool in ("exec_run", "docs_load", "session_close", "session_export"):
        assert before(host, f"{server}rlm_{tool}", query="a") == filled
    for tool in ("artifact_store", "chunk_create"):
        assert before(host, f"{server}rlm_{tool}", query="a") == {**filled, "permissionDecision": "allow"}
        assert before(host, f"{server}rlm_{tool}", session_id="audit") == {}
    assert before(host, server + "rlm_chunk_create", doc_ids=[foreign]) == {}
    assert before(host, server + "rlm_docs_peek")["updatedInput"]["line_numbers"]
    assert "line_numbers" not in before(host, server + "rlm_docs_peek", start_line=5, end_line=9)["updatedInput"]
    assert not before(host, server + "rlm_docs_peek", line_numbers=False)["updatedInput"]["line_numbers"]
    assert before(host, server + "rlm_docs_list", session_id="audit") == {}
    assert before(host, server + "rlm_docs_peek", doc_id=foreign) == {}
    assert before(host, server + "rlm_session_list") == before(host, server + "rlm_session_create") == {}
    assert before(host, "mcp__other__rlm_docs_list") == before(host, "Bash", command="ls") == {}
    assert conversation().info().tool_calls_remaining is None


def test_a_child_is_told_the_session_briefly_and_once(host):
    context = host.send("SubagentStart", agent_id="a1")["additionalContext"]
    assert CONVERSATION in context and len(context.encode()) < 800
    assert host.send("SubagentStart", agent_id="a1") == {}


@pytest.mark.parametrize("source", ["compact", "resume"])
def test_state_survives_compaction(host, conversation, source):
    host.send("UserPromptSubmit", prompt=f"Fix the login bug. My key is {KEY}")
    for number in range(60):
        host.send("UserPromptSubmit", prompt=f"request {number} " + "語" * 500)
        host.ran("Edit", {"file_path": f"src/file{number}.py"}, {})
        host.failed("Bash", {"command": f"make step{number}"}, f"Exit code 2\nnoise\nstep {number} broke")
    host.bash("make step59", "ok")
    handle = host.bash("make build", LOG).partition("doc_id=")[2][:15]
    host.send("PreCompact", trigger="auto")

    note = host.send("SessionStart", source=source)["additionalContext"]
    assert len(note.encode()) < 2000 and KEY[:20] not in note and "step59" not in note
    for words in ("Fix the login bug", "request 59", "- src/file59.py", "make step58 -> Exit code 2 ... step 58 broke"):
        assert words in note
    assert f"{handle} Bash: make build" in note and "more not shown" in note
    (saved,) = artifacts.listing(conversation().store, conversation().id, type="compaction_note")
    assert len(conversation().artifact(saved.id).content["edited"]) == 60


def test_a_new_conversation_is_told_nothing_and_saves_nothing(host, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(tmp_path / "env"))
    assert host.send("SessionStart", source="startup") == {}
    host.ran("mcp__browser__shot", {}, [{"type": "image", "data": "A" * 500_000}])
    assert (tmp_path / "env").read_text() == f"export RLM_SESSION={CONVERSATION}\n"
    assert json.loads(cli("status", "--session", CONVERSATION, "--json").stdout)["net_saved_bytes"] == 0


def test_savings_are_net_and_can_be_negative(host, cli):
    digest, _ = [host.bash("make", LOG[:20_000], tool_use_id="reported twice") for _ in range(2)]
    told = host.send("SubagentStart", agent_id="a1")["additionalContext"]
    saved = 20_000 - len(digest.encode()) - len(told.encode())
    assert json.loads(cli("status", "--json").stdout)["net_saved_bytes"] == saved - listed_bytes()
    cli("peek", digest.partition("doc_id=")[2][:15])
    report = cli("status", "--session", CONVERSATION).stdout
    assert f"{saved - 20_000 - FOLLOW_UP_BYTES - listed_bytes():,}" in report and "tokens lost" in report


def test_capture_keeps_the_whole_output_and_the_exit_status(host, cli, original, monkeypatch):
    monkeypatch.setenv("RLM_SESSION", CONVERSATION)
    script = (
        f"import sys; print({LOG!r} * 9, flush=True); sys.stderr.buffer.write(b'ERROR true tail \\xff'); sys.exit(3)"
    )
    done = cli("capture", "--", sys.executable, "-c", script)
    assert done.returncode == 3 and "true tail" in done.stdout and "Exit status 3" in done.stdout
    assert len(done.stdout.encode()) <= 2401 and original(done.stdout) == LOG * 9 + "\nERROR true tail \ufffd"
    assert cli("capture", input=b"piped\r\n").stdout.startswith("piped\r\n[rlm: stored as doc_id=")
    assert cli("capture", "echo $((1 + 2)) | cat").stdout.startswith("3\n")
    assert cli("capture", "no-such-program").returncode == 127


def test_gc_expires_by_age_then_size_and_spares_named_sessions(host, world, conversation, monkeypatch):
    def sweep(**limits):
        result = collect(world, **{"days": 30, "max_mb": 99, "spare_recent": False, "dry_run": False, **limits})
        return result.sessions, result.captures

    long_ago = time.time() - 40 * 86_400
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: long_ago)
        world.session("audit").load(rlm.Text(log(9000, "kept")))
        host.bash("old", LOG)
        host.bash("abandoned", LOG, session_id="another")
    for word in ("first", "second"):
        host.bash(word, log(9000, word))

    assert sweep(dry_run=True) == sweep() == (1, 2)
    assert sweep(max_mb=0.6, spare_recent=True) == (0, 0)
    assert sweep(max_mb=0.6) == (0, 1)
    assert [document.source for document in conversation().corpus().documents] == ["Bash: second"]
    assert sweep(max_mb=0, days=0) == (1, 1)
    assert [(entry.name, entry.document_count) for entry in world.sessions().sessions] == [("audit", 1)]


@pytest.mark.parametrize("lines", [600, 6000])
def test_deleting_a_document_leaves_no_trace_on_the_disk(host, world, conversation, home, lines):
    def traces():
        return [path.name for path in home.rglob("*") if path.is_file() and b"zqxjkv" in path.read_bytes()]

    host.bash("other", LOG)
    handle = host.bash("leak", log(lines, "zqxjkv")).partition("doc_id=")[2][:15]
    assert conversation().search("zqxjkv").matches and traces() and list(home.rglob("*.term"))
    world.delete(handle)
    assert traces() == list(home.rglob("*.term")) == []
    assert conversation().search("served").matches


def test_gc_removes_what_a_killed_load_left(world, session, home):
    kept = session.load(rlm.Text(log(6000))).loaded[0]
    store = home / "world"
    orphan = store / "blobs" / kept.content_hash[:2] / ("0" * 64)
    left = [orphan, store / "incoming" / "killed", store / "incoming" / "loading"]
    for path in left:
        path.write_bytes(b"x" * 1000)
    os.utime(left[1], (0, 0))
    for dry_run in (True, False):
        assert collect(world, days=30, max_mb=99, spare_recent=False, dry_run=dry_run).freed_bytes == 2000
    assert [path.exists() for path in left] == [False, False, True]
    assert session.peek(kept.doc_id).content == log(6000)


def test_a_captured_command_opens_and_closes_failures(host, cli, monkeypatch):
    monkeypatch.setenv("RLM_SESSION", CONVERSATION)
    host.failed("Bash", {"command": "echo mended"}, "Exit code 1")
    cli("capture", "--", "echo", "mended")
    cli("capture", "echo noise; echo it broke; exit 4")
    note = host.send("SessionStart", source="compact")["additionalContext"]
    assert "-> Exit code 4 ... it broke" in note and "echo mended ->" not in note


def test_capture_into_a_closed_session_runs_nothing(cli, session, tmp_path):
    session.close()
    assert cli("capture", "--session", "test", "--", "touch", "ran").returncode == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("command", [[], ["exec 3<&0; cat <&3 & wait"]], ids=["a pipe", "a command with a child"])
def test_a_capture_that_is_ended_keeps_what_came(world, command):
    # More than the pipes hold, so the reading has begun by the time it is written. The pipe stays open.
    text = log(12_000).encode()
    with subprocess.Popen([sys.executable, "-m", "rlm", "capture", "--json", *command], stdin=-1, stdout=-1) as process:
        process.stdin.write(text)
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 143
        facts = json.load(process.stdout)
    assert world.session(facts["session_id"]).peek(facts["doc_id"]).content == text.decode()
