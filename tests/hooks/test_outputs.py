import json
import os
import sqlite3
import subprocess
import sys

import pytest

from rlm.hooks import faults
from rlm.world.paged import PagedSession
from tests.hooks.conftest import CONVERSATION, code, log

LOG = log()
REFUSAL = "File content (315KB) exceeds maximum allowed size (256KB). Use offset and limit parameters."


def test_an_output_is_stored_exactly_and_replaced_in_the_tools_own_shape(host, original, configure):
    configure(hooks={"other_kb": 8})
    text = "\ufeff" + LOG.replace("\n", "\r\n") + "é\x1b[0m"
    response = host.ran("Bash", {"command": "make"}, {"stdout": text, "stderr": "a warning", "interrupted": False})
    assert set(response) == {"stdout", "stderr", "interrupted"} and len(response["stdout"].encode()) <= 2400
    assert original(response["stdout"]) == text + "\na warning"

    grep = host.ran("Grep", {"pattern": "x"}, {"mode": "content", "filenames": [], "content": LOG, "numLines": 600})
    assert (grep["mode"], original(grep["content"])) == ("content", LOG)
    names = [f"src/package{n % 9}/module_{n}.py" for n in range(500)]
    listing = host.ran("Glob", {"pattern": "**"}, {"filenames": names, "numFiles": 500})
    assert original("\n".join(listing["filenames"])) == "\n".join(names)
    assert original(host.ran("WebFetch", {"url": "http://site.test"}, {"result": LOG, "code": 200})["result"]) == LOG

    image = {"type": "image", "source": {"data": "A" * 90_000}}
    digest, kept = host.ran("mcp__db__query", {}, [image, {"type": "text", "text": LOG}])
    assert (original(digest["text"]), kept) == (LOG, image)


def test_what_the_host_cut_is_taken_from_its_saved_copy(host, original, tmp_path):
    (tmp_path / "tool-results").mkdir()
    whole, saved = log(6000), tmp_path / "tool-results" / "mcp-db-1.txt"
    saved.write_text(whole)
    response = host.ran("Bash", {"command": "make"}, {"stdout": whole[:30_000], "persistedOutputPath": str(saved)})
    assert original(response["stdout"]) == whole and "persistedOutputPath" not in response

    notice = (
        "Error: result (300,000 characters) exceeds maximum allowed tokens. Output has been saved to {}.\nFormat: text"
    )
    # The host goes on with about a kilobyte of advice, and a digest takes no more room than that.
    notice += "\nRead the file in parts." * 48
    digest = host.ran("mcp__db__query", {}, notice.format(saved))
    assert original(digest) == whole and len(digest) < len(notice)
    (tmp_path / "private.log").write_text(whole)
    assert host.ran("mcp__db__query", {}, notice.format(tmp_path / "private.log")) is None

    page = {"content": whole[:80_000], "numLines": 1500, "truncatedByTokenCap": True}
    file = host.ran("Read", {"file_path": str(saved)}, {"type": "text", "file": page})["file"]
    assert original(file["content"]) == whole and "truncatedByTokenCap" not in file


def test_what_was_asked_for_passes_wherever_the_host_shows_it_whole(host):
    text, names = log(400), [f"src/package{n % 9}/module_{n}.py" for n in range(500)]
    replies = [
        host.read("a.py", code(900)),
        host.read("a.log", log(1400)),
        host.read("a.log", log(6000), allow_large=True),
        host.ran("Glob", {"pattern": "**"}, {"filenames": names}),
        host.ran("WebFetch", {"url": "http://site.test"}, {"result": text}),
        host.ran("mcp__files__read_file", {"path": "a.log"}, text),
        host.ran("mcp__db__query", {}, json.dumps([{"id": n, "body": "Some prose. " * 9} for n in range(300)])),
        *(host.bash(command, text) for command in ("tail -400 a.log", "grep -A12 worker a.log", "cat notes.txt")),
    ]
    assert not any(replies)


def test_thresholds_are_the_users_to_set(host, configure):
    assert [bool(host.bash(f"make {lines}", log(lines))) for lines in (140, 170)] == [False, True]
    assert [bool(host.bash("cat a.py", code(functions))) for functions in (250, 900)] == [False, True]
    configure(hooks={"repetitive_kb": 100, "other_kb": 4})
    assert (host.bash("make", LOG), bool(host.read("a.py", code(60)))) == (None, True)


def test_what_always_passes_is_not_stored(host, world, configure):
    configure(
        hooks={"exclude_tools": ["mcp__vault__*"], "exclude_paths": ["fixtures/*"], "exclude_commands": ["kubectl *"]}
    )
    big = log(2000)
    (host.project / "link.log").symlink_to(host.project / "server.pem")
    names = ("CLAUDE.md", ".claude/rules/style.md", ".env.local", "server.pem", "link.log", "fixtures/a.log")
    commands = (
        "cat .env",
        "cat < server.pem | head",
        "sed -n '1,900p' a.log",
        "cd x && rlm peek d1",
        "kubectl get all",
    )
    replies = [
        host.read("a.log", big, offset=1, limit=2000),
        *(host.read(name, big) for name in names),
        *(host.bash(command, LOG) for command in commands),
        *(
            host.ran(tool, {}, [{"type": "text", "text": big}])
            for tool in ("mcp__team__rlm_docs_peek", "mcp__vault__get")
        ),
        host.ran("Read", {"file_path": "a.png"}, {"type": "image", "file": {"base64": "A" * 90_000}}),
    ]
    assert not any(replies) and world.sessions().total == 0
    assert host.bash("jq .key a.json", LOG)


def test_rlm_disable_turns_the_hooks_off(host, monkeypatch):
    monkeypatch.setenv("RLM_DISABLE", "1")
    assert host.bash("make", LOG) is None


def test_a_write_over_a_digested_file_is_stopped_once(host):
    def write(name):
        return host.send("PreToolUse", tool_name="Write", tool_input={"file_path": str(host.project / name)})

    host.read("seen.log", "short")
    host.read("a.log", log(3000))
    refusal = write("a.log")
    assert refusal["permissionDecision"] == "deny" and "only a digest" in refusal["permissionDecisionReason"]
    assert write("a.log") == write("seen.log") == {}


def test_a_rerun_supersedes_but_no_handle_goes_missing(host, conversation, original):
    def found(word):
        return conversation().search(word, method="literal").total_matches

    first = host.bash("make test", log(word="dropped"))
    host.bash("make test", log(word="refused"))
    assert (found("dropped"), found("refused")) == (0, 600)
    host.failed("Bash", {"command": "make test"}, "Exit code 1\nnew error")
    assert (found("refused"), found("new error")) == (0, 1)
    assert host.bash("make test", "all passed") is None and found("new error") == 0
    host.bash("make lint", LOG)
    listed = PagedSession(conversation()).list_documents("MAKE test", 10, 0).documents
    assert [(entry.source, entry.current) for entry in listed] == [("Bash: make test", False)] * 3
    assert original(first) == log(word="dropped")


def test_a_hit_in_a_changed_file_is_stale(host, conversation):
    host.read("a.log", log(3000))
    assert not conversation().search("worker").matches[0].stale
    (host.project / "a.log").write_text("changed")
    match = conversation().search("worker").matches[0]
    assert match.stale and conversation().peek(match.doc_id).stale


def test_a_failure_that_was_cut_points_to_capture(host, original):
    error = "Exit code 3\n" + LOG[:5000] + "\n... [20000 characters truncated] ...\n" + LOG[:5000]
    context = host.failed("Bash", {"command": "make"}, error)
    assert "rlm capture -- COMMAND" in context and original(context) == error
    assert host.failed("Bash", {"command": "false"}, "Exit code 1") is None


def test_only_a_project_file_refused_for_its_size_is_read(host, original, tmp_path):
    for path in (host.project / "big.log", tmp_path / "outside.log", host.project / ".env"):
        path.write_text(log(6000))
    (host.project / "link.log").symlink_to(host.project / "big.log")
    for name, error in [("../outside.log", REFUSAL), ("link.log", REFUSAL), (".env", REFUSAL), ("big.log", "Denied.")]:
        assert host.failed("Read", {"file_path": name}, error) is None
    assert original(host.failed("Read", {"file_path": "big.log"}, REFUSAL)) == log(6000)


def test_a_child_gets_the_whole_output_by_asking_again(host):
    first = [host.bash("make", LOG, agent_id="child", tool_use_id="one") for _ in range(2)]
    assert first[0] == first[1] and "Repeating" in first[0]
    assert host.bash("make", LOG, agent_id="child") is None
    assert host.bash("make", LOG, agent_id="sibling") and host.bash("make", LOG)


@pytest.mark.parametrize(
    "data", [b"", b"{", b"[]", b"\xff", b'{"session_id": 1, "tool_name": "Bash", "tool_response": 5}']
)
def test_a_malformed_payload_passes_and_is_logged(host, home, data):
    assert host.raw("PostToolUse", data) == {}
    assert [fault["event"] for fault in faults.recent(str(home))] == ["posttooluse"]


@pytest.mark.parametrize("fault", ["locked", "not a folder", "broken config"])
@pytest.mark.slow
def test_with_no_usable_store_the_original_passes(host, home, world, fault):
    if fault == "locked":
        holder = sqlite3.connect(home / "world" / "world.db")
        holder.execute("BEGIN IMMEDIATE")
    else:
        (home / "config.yaml").write_text("data_dir: config.yaml" if fault == "not a folder" else "[")
    assert host.bash("make", LOG) is None
    assert len(faults.recent(str(home))) == 1
    notice = host.raw("SessionStart", json.dumps({"session_id": "new", "source": "startup"}).encode())
    assert "rlm doctor" in notice["systemMessage"]


def test_the_real_payloads_cause_no_fault(host, home, data):
    for path in sorted((data / "payloads" / "claude").glob("*.json")):
        # These name files that are not here.
        if not any(word in path.name for word in ("persisted", "tokencap", "overlimit", "Failure.Read")):
            host.raw(path.name.partition(".")[0], path.read_bytes())
    assert faults.recent(str(home)) == []


def test_a_small_output_imports_next_to_nothing(home, configure):
    configure(hooks={"other_kb": 50})
    payload = {
        "session_id": CONVERSATION,
        "tool_name": "Bash",
        "tool_input": {"command": "ls"},
        "tool_response": {"stdout": "a"},
    }
    script = (
        "import sys; before = set(sys.modules); from rlm.__main__ import main; main(); "
        "print(*sorted({'typing', 'sqlite3', 'pydantic', 'hashlib', 'pathlib'} & set(sys.modules) - before))"
    )
    command = [sys.executable, "-c", script, "hook", "claude-code", "posttooluse"]
    runs = [
        subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, env=os.environ) for _ in "12"
    ]
    assert "pydantic" in runs[0].stdout and (runs[1].returncode, runs[1].stdout, runs[1].stderr) == (0, "\n", "")


def test_a_child_gets_a_page_whole_by_asking_again_though_it_has_changed(host):
    def fetched(text):
        return host.ran("WebFetch", {"url": "http://example.test/log"}, {"result": text * 4}, agent_id="child")

    assert "Repeating" in fetched(LOG)["result"]
    assert fetched(LOG + "one more line") is None


def test_a_digest_of_a_list_that_the_host_cut_says_how_much_of_it_is_stored(host, configure):
    configure(hooks={"other_kb": 8})
    names = [f"reports/{'draft-' * 20}{n}.md" for n in range(100)]
    response = {"filenames": names, "truncated": True, "totalMatches": 600, "countIsComplete": True}
    assert "only 100 of 600 matching files" in host.ran("Glob", {"pattern": "**"}, response)["filenames"][-1]
