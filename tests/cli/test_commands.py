import json
import os
import signal
import socket
import subprocess
import sys

import pytest

import rlm
from rlm.cli.world import tell_skipped
from rlm.world.export import export
from rlm.world.results import Skipped
from tests.provider import Refuse
from tests.scripts import root
from tests.systems import needs_linux, needs_posix


@pytest.fixture(autouse=True)
def log(tmp_path):
    (tmp_path / "app.log").write_text("boot ok\nERROR disk [bold]full\nboot ok\n")
    (tmp_path / "empty").mkdir()


def test_load_search_peek_and_delete(cli, tmp_path):
    loaded = json.loads(cli("load", "app.log", "-", "--session", "ops", "--json", input=b"piped\r\n").stdout)["loaded"]
    assert [document["source"] for document in loaded] == [str(tmp_path / "app.log"), "stdin"]
    for method, query in [("bm25", "disks"), ("literal", "[BOLD]"), ("regex", r"^error \w+")]:
        assert (
            cli("search", query, "--session", "ops", "--method", method).stdout == "app.log:2: ERROR disk [bold]full\n"
        )
    with rlm.World() as world:
        same = world.session("ops").search("disk").model_dump()
    assert json.loads(cli("search", "disk", "--session", "ops", "--json").stdout) == same
    assert cli("peek", loaded[0]["doc_id"], "--lines", "2-3").stdout == "ERROR disk [bold]full\nboot ok\n"
    assert cli("peek", loaded[1]["doc_id"]).stdout == "piped\n"
    assert "ops" in cli("sessions").stdout
    assert cli("delete", "ops").returncode == 0
    assert json.loads(cli("sessions", "--json").stdout)["sessions"] == []


@pytest.mark.slow
def test_run_prints_the_answer_on_stdout_and_progress_on_stderr(cli, provider):
    provider.script = root("hit = grep('ERROR')[0]\nprint(hit.line)", "cite(hit)\nFINAL('The disk filled up.')")
    done = cli("run", "What broke?", "app.log")
    assert (done.returncode, done.stdout) == (0, "The disk filled up.\n\napp.log:2: ERROR disk [bold]full\n")
    first, *rest = done.stderr.splitlines()
    assert "openai:root" in first and "$5.00" in first
    assert "  > print(hit.line)" in rest and rest[-1].startswith("complete: 2 calls") and "\x1b" not in done.stderr


@pytest.mark.slow
@needs_posix
def test_a_terminal_gets_a_live_view_that_corpus_text_cannot_drive(provider, tmp_path):
    (tmp_path / "app.log").write_text("\x1b]0;owned\x07 [red]text")
    provider.script = root("print(docs[0].text)", "FINAL(docs[0].text)")
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "rlm", "run", "q", tmp_path / "app.log"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        drawn = b""
        with open(screen, "rb", buffering=0) as reader, pytest.raises(OSError):
            while True:
                drawn += reader.read(65536)
    assert process.returncode == 0
    assert b"\x1b[?25l" in drawn and b"turn 2" in drawn
    assert b"\x1b]0;" not in drawn and drawn.count(rb"\x1b]0;owned\x07 [red]text") == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "q", "ap.log"], 'File not found: "ap.log". Did you mean "app.log"?'),
        (["run", "q", "empty"], "nothing to read"),
        (["run", "q"], "nothing to read"),
        (["run", "q", "app.log", "--model", "nonsense"], 'Unknown model "nonsense"'),
        (["run", "q", "app.log", "--max-cost", "nan"], "max_cost"),
        (["run", "q", "--session", "gone"], "Session not found"),
        (["load", "*.txt", "--session", "s"], "nothing matches"),
        (["load", "empty", "--session", "s"], "Nothing was loaded"),
        (["peek", "d123"], "Document not found"),
    ],
)
def test_wrong_usage_gets_one_message_and_leaves_nothing(cli, provider, world, arguments, words):
    done = cli(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("error: ")) == (2, "", 1)
    assert words in done.stderr
    assert (provider.count, world.sessions().sessions) == (0, [])


@pytest.mark.slow
def test_a_refused_key_fails_at_once(cli, provider):
    provider.script = lambda seen: Refuse(401, "Incorrect API key")
    done = cli("run", "q", "app.log", "--json")
    assert (done.returncode, provider.count, json.loads(done.stdout)["status"]) == (1, 1, "failed")
    assert "OPENAI_API_KEY" in done.stderr and "dummy-openai-key" not in done.stderr


@pytest.mark.slow
def test_an_unreachable_endpoint_is_named(cli, provider, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://{address}/v1")
        done = cli("run", "q", "app.log")
    assert (done.returncode, done.stderr.count(address)) == (1, 1)


@needs_posix
@pytest.mark.slow
def test_ctrl_c_ends_a_load_from_a_silent_pipe(provider):
    with subprocess.Popen([sys.executable, "-m", "rlm", "run", "q", "-"], stdin=-1, stderr=-1) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def test_load_tells_of_gaps_first_and_counts_the_reasons_that_do_not_fit(capsys):
    skipped = [Skipped(source=f"{n}.tmp", reason="listed in .gitignore", kind="ignored") for n in range(5)]
    skipped += [Skipped(source=f"{n}.pdf", reason=f"page {n} is a scan", kind="partly read") for n in range(22)]
    tell_skipped(skipped)
    first, *_, last = capsys.readouterr().err.splitlines()
    assert first == "partly read 0.pdf: page 0 is a scan"
    assert last == "... and 2 more partly read, 5 more ignored; --json lists them"


def test_peek_as_json_is_the_python_result_though_it_is_streamed(cli, session):
    doc_id = session.load(rlm.Text('é "content": "\\\x00\n' * 90_000)).loaded[0].doc_id
    printed = cli("peek", doc_id, "--lines", "2-", "--json").stdout
    assert json.loads(printed) == session.peek(doc_id, lines=(2, None)).model_dump()


def test_a_path_that_matches_no_source_is_not_taken_for_no_matches(cli, session, tmp_path):
    session.load(tmp_path / "app.log")
    assert "No document was searched" in cli("search", "disk", "--session", "test", "--path", "*.txt").stderr
    assert "warning" not in cli("search", "absent", "--session", "test", "--path", "*.log").stderr


@needs_linux
def test_an_export_to_a_name_that_is_not_utf8_can_be_reported(session, tmp_path):
    assert json.loads(export(session, tmp_path / "caf\udce9").model_dump_json())["path"].endswith("caf\\xe9")
