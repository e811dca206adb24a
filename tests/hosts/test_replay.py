"""The payloads that the five real hosts sent during the tour, replayed through `rlm hook`."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rlm.hooks import faults
from rlm.hooks.entry import run_hook
from rlm.install.descriptions import described
from tests.hosts import recording
from tests.hosts.others import HOSTS
from tests.hosts.tour import BRIEF, FILES, REQUEST, furnish

AFTER = ("posttooluse", "posttoolusefailure", "aftertool", "tool.execute.after")
BEFORE = ("pretooluse", "beforetool", "tool.execute.before")
# Each host's whole reply, with * for the text.
REPLACING = {
    "codex": {"continue": False, "stopReason": "*"},
    "qwen-code": {"continue": False, "stopReason": "*"},
    "gemini-cli": {"decision": "deny", "reason": "*"},
    "copilot-cli": {"modifiedResult": {"resultType": "success", "textResultForLlm": "*"}},
    "opencode": {"result": {"output": "*"}},
}
PEEK = {name: host.mcp_name.format("rlm", "rlm_docs_peek").split("/")[-1] for name, host in HOSTS.items()}
READERS = [name for name in HOSTS if name != "codex"]
REWRITERS = ["gemini-cli", "copilot-cli", "opencode"]


def only(*names):
    return pytest.mark.parametrize("host", names, indirect=True)


def strings(value):
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)]
    return [value] if isinstance(value, str) else []


def text(reply):
    return max(strings(reply), key=len)


def changed(record, old, new):
    before = json.dumps(record)
    assert json.dumps(old)[1:-1] in before
    return json.loads(before.replace(json.dumps(old)[1:-1], json.dumps(new)[1:-1]))


class Replay:
    def __init__(self, name, root, world, monkeypatch, capsys):
        self.name, self.root, self._world, self._monkeypatch, self._capsys = name, root, world, monkeypatch, capsys
        self.records = recording.load(name, root, FILES)
        first = self.records[0]["payload"]
        self.conversation = first.get("session_id") or first.get("sessionId") or first["conversation"]
        (root / "project").mkdir()
        furnish(root / "project")

    def every(self, events, words=""):
        """The records of these events whose call has these words."""
        for record in self.records:
            payload = record["payload"]
            call = [payload.get(key) for key in ("tool_name", "tool_input", "toolName", "toolArgs", "input", "source")]
            if record["event"] in events and words in json.dumps([call, payload.get("output", {}).get("args")]):
                yield record

    def find(self, events, words=""):
        return next(self.every(events, words))

    def send(self, record):
        for name, content in record["files"].items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            whole = content if isinstance(content, str) else "".join(f"{json.dumps(line)}\n" for line in content)
            Path(name).write_text(whole)
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(record["payload"]).encode())))
        run_hook([self.name, record["event"]])
        reply = json.loads(self._capsys.readouterr().out or "{}")
        assert "allow" not in strings(reply)
        return reply

    def after(self, words):
        return self.send(self.find(AFTER, words))

    def stored(self, reply):
        """From the conversation's own session."""
        session, doc_id = self._world.session(self.conversation, create=False), re.search(r"doc_id=(\w+)", text(reply))
        return session.peek(doc_id[1]).content


def pytest_generate_tests(metafunc):
    if not metafunc.definition.get_closest_marker("parametrize"):
        metafunc.parametrize("host", HOSTS, indirect=True)


@pytest.fixture
def host(request, tmp_path, world, home, monkeypatch, capsys):
    yield Replay(request.param, tmp_path, world, monkeypatch, capsys)
    assert faults.recent(str(home)) == []


def test_a_small_output_passes_and_a_larger_one_becomes_a_digest_in_the_hosts_shape(host):
    assert host.after("echo small") == host.after("rlm_docs_peek") == {}
    reply = host.after("cat mid.log")
    digest = text(reply)
    assert changed(reply, digest, "*") == REPLACING[host.name]
    assert host.stored(reply).rstrip("\n") == FILES["mid.log"].rstrip("\n")
    assert (
        "mismatch in mid" in digest and "succeeded, with exit status 0" in digest and f" {PEEK[host.name]} " in digest
    )
    assert ("marked as an error only" in digest) == (host.name in ("gemini-cli", "qwen-code"))
    assert (f"session_id={host.conversation}" in digest) == (host.name not in REWRITERS)
    assert host.stored(host.after("served.log")) == FILES["served.log"]


def test_a_huge_failure_is_stored_whole_or_said_to_be_cut_and_never_looks_successful(host):
    record = host.find(AFTER, "cat failing.log")
    reply = host.send(record)
    assert "succeeded" not in text(reply)
    if host.name == "qwen-code":
        assert list(reply) == ["hookSpecificOutput"] and text(reply) == reply["hookSpecificOutput"]["additionalContext"]
    else:
        assert "failed, with exit status 3" in text(reply)
    whole = FILES["failing.log"].rstrip("\n") in host.stored(reply)
    assert whole == ("The host cut this output" not in text(reply)) == (host.name != "codex")
    if host.name == "copilot-cli":
        assert len(text(reply)) < len(record["payload"]["toolResult"]["textResultForLlm"]) < 1200
    if HOSTS[host.name].resuming:
        host.send(host.find(("userpromptsubmit", "userpromptsubmitted", "beforeagent")))
        note = text(host.send(host.find(("sessionstart",), "resume")))
        assert REQUEST in note and "exit 3 -> Exit code 3 ... 2026-03-01 12:36:08 INFO" in note


@only(*READERS)
def test_a_digested_file_can_be_read_by_range_and_is_not_overwritten_unread(host, configure):
    whole, ranged = host.every(AFTER, "read.log")
    assert host.send(whole) == {}
    configure(hooks={"other_kb": 16})
    assert host.stored(host.send(whole)).rstrip("\n") == FILES["read.log"].rstrip("\n")
    assert host.send(ranged) == {}
    write = host.find(BEFORE, "gone")
    assert "only a digest" in text(host.send(write)) and host.send(write) == {}
    long = host.after("long.log")
    # Copilot CLI refuses the file in fewer bytes than any digest has.
    assert long == {} if host.name == "copilot-cli" else host.stored(long) == FILES["long.log"]


@only("gemini-cli", "qwen-code", "opencode")
def test_a_search_that_the_host_limited_is_said_to_be_cut(host, configure):
    configure(hooks={"other_kb": 16})
    reply = host.after("wanted")
    assert "entry 0001 wanted" in host.stored(reply)
    assert ("The host cut this output" in text(reply)) == ("entry 0109" not in host.stored(reply))


def test_a_child_is_told_of_the_session_and_its_output_lands_there(host):
    if HOSTS[host.name].briefs:
        by_prompt = host.name in ("gemini-cli", "opencode")
        brief = text(host.send(host.find(BEFORE, "part:child") if by_prompt else host.find(("subagentstart",))))
        assert f"{BRIEF.decode()} {host.conversation}" in brief and PEEK[host.name] in brief
        assert brief.startswith("Look. [part:child]") == by_prompt
    assert "mismatch in child" in host.stored(host.after("cat child.log"))


@only(*REWRITERS)
def test_every_call_of_rlms_tools_gets_the_conversations_session_at_any_depth(host):
    replies = []
    for record in host.records:
        if record["event"] == "subagentstart":
            host.send(record)
        elif record["event"] in BEFORE and "rlm_docs_list" in str(record):
            replies.append(strings(host.send(record)))
    assert len(replies) == 2 + HOSTS[host.name].nests
    assert {reply[-1] for reply in replies} == {host.conversation}


@only("codex", "qwen-code", "gemini-cli")
def test_a_result_with_an_image_passes_where_a_replacement_would_lose_it(host):
    assert host.after('"image": true') == {}


@only("codex")
def test_codex_output_passes_if_the_exit_status_cannot_be_found(host, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    record = host.find(AFTER, "cat failing.log")
    assert host.send(record | {"files": {}}) == {}
    assert host.send(record | {"payload": record["payload"] | {"transcript_path": None}}) == {}


@pytest.mark.parametrize(
    ("host", "old", "new"),
    [
        ("gemini-cli", "\nProcess Group", "\nSignal: 9\nProcess Group"),
        ("gemini-cli", "\nProcess Group", "\nBackground PIDs: 7\nProcess Group"),
        ("qwen-code", "Signal: (none)", "Signal: 9"),
        ("copilot-cli", "completed with exit code 0", "is still running after 30 seconds"),
    ],
    indirect=["host"],
)
def test_a_command_that_has_not_simply_ended_passes(host, old, new):
    assert host.send(changed(host.find(AFTER, "cat mid.log"), old, new)) == {}


@only("gemini-cli")
def test_gemini_keeps_its_fence_its_instructions_and_a_commands_own_last_line(host):
    record = host.find(AFTER, "cat mid.log")
    lines = text(host.send(changed(record, "job 000344", "job 000344\nExit Code: 7"))).split("\n")
    assert "succeeded" in lines[0] and (lines[1], lines[-2]) == ("<untrusted_context>", "</untrusted_context>")
    read = host.find(AFTER, "read.log")
    read["payload"]["tool_response"]["llmContent"] += "\n\n--- Newly Discovered Project Context ---\nUse tabs."
    assert host.send(read) == {}


@only("gemini-cli", "qwen-code")
def test_an_output_that_is_sent_twice_is_stored_though_the_payload_is_large(host, monkeypatch):
    monkeypatch.setattr("rlm.hooks.entry._BLOCK", 1024)
    monkeypatch.setattr("rlm.hooks.spill._KEPT_CHARS", 1024)
    assert host.stored(host.after("cat mid.log")) == FILES["mid.log"].rstrip("\n")


@only("copilot-cli")
def test_output_that_names_some_other_file_as_its_saved_copy_passes(host):
    record = host.find(AFTER, "cat big.log")
    assert host.send(changed(record, next(iter(record["files"])), str(host.root / "project/big.log"))) == {}


def test_the_recording_is_of_the_events_that_an_install_registers_and_names_no_machine(host):
    hooks = described(host.name).hooks
    registered = {name.lower() for name in hooks.events} - {"precompact"} if hooks else {BEFORE[-1], AFTER[-1]}
    assert {record["event"] for record in host.records} == registered
    recorded = (recording.PAYLOADS / f"{host.name}.jsonl").read_text()
    assert len(recorded) < 48_000 and not re.search(r"[\" ]/(?!bin/)\w+/|rlm-hosts", recorded)


@pytest.mark.slow
def test_a_small_output_imports_next_to_nothing(host):
    record = host.find(AFTER, "echo small")
    host.send(record)
    script = (
        "import sys; before = set(sys.modules); from rlm.__main__ import main; main(); "
        "print(*sorted({'typing', 'sqlite3', 'pydantic', 'hashlib', 'pathlib'} & set(sys.modules) - before))"
    )
    command = [sys.executable, "-c", script, "hook", host.name, record["event"]]
    assert subprocess.check_output(command, input=json.dumps(record["payload"]), text=True) == "\n"
