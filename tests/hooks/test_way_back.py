"""Getting from a digest to the output takes one call, and such calls are counted."""

import json
import sys

import pytest

from rlm.server.tools import listed_bytes
from rlm.world.savings import FOLLOW_UP_BYTES
from tests.hooks.conftest import CONVERSATION, code, log
from tests.server.conftest import agent, connect  # noqa: F401

LOG = log(400)
TESTS = "".join(f"test tests::case_{n} ... ok\n" for n in range(500))


def handle(digest):
    return digest.partition("doc_id=")[2][:15]


def test_repeating_a_call_gives_its_output_though_the_times_in_it_differ(host):
    assert "Repeating this exact call" in host.bash("make", LOG)
    assert host.bash("make", LOG.replace("10:00", "10:01")) is None


def test_a_rerun_after_an_edit_is_no_repeat(host):
    host.bash("make", LOG)
    host.ran("Edit", {"file_path": "a.c"}, {})
    assert host.bash("make", LOG) and host.bash("make", LOG) is None


def test_a_new_output_that_the_host_would_cut_is_no_repeat(host):
    assert host.bash("make", log(900)) and host.bash("make", log(901))
    assert host.bash("make", log(901)) is None


@pytest.mark.parametrize("setting", ["RLM_DISABLE=1 ", "export RLM_DISABLE=1; ", "$env:RLM_DISABLE = '1'; "])
def test_rlm_disable_before_a_command_lets_it_pass(host, setting):
    assert host.bash(setting + "make", LOG) is None
    assert host.bash(setting.replace("1", "0") + "make", LOG)


def test_powershell_is_a_shell(host, original):
    def ran(command):
        return host.ran("PowerShell", {"command": command}, {"stdout": LOG, "stderr": "", "interrupted": False})

    assert original(ran("dotnet run")["stdout"]) == LOG and ran("Get-Content app.log -Tail 400") is None
    error = "Exit code 1\n" + LOG[:5000] + "\n... [20000 characters truncated] ...\n"
    assert "capture" in host.failed("PowerShell", {"command": "dotnet test"}, error)


@pytest.mark.parametrize(("cap", "length"), [(None, len(log(800))), (3000, 3000)])
def test_one_peek_gives_as_much_as_the_host_shows_unless_the_user_set_a_cap(host, agent, configure, cap, length):  # noqa: F811
    configure(default_max_chars_per_peek=cap)
    assert len(agent("docs.peek", doc_id=handle(host.bash("make", log(800))))["content"]) == length


def test_the_shell_command_in_a_digest_numbers_its_lines(host, cli):
    doc_id = handle(host.bash("make", LOG))
    assert cli("peek", doc_id, "-n", "--lines", "9-10").stdout == "9\t{}10\t{}".format(*LOG.splitlines(True)[8:10])


def test_follow_ups_are_counted_by_kind_and_charged_with_the_tool_list(host, cli, agent):  # noqa: F811
    digests = [host.bash("make", LOG), host.bash("cargo test", TESTS), host.bash("./serve", log(900))]
    host.bash("make", LOG)
    host.bash("RLM_DISABLE=1 cargo test", TESTS)
    agent("docs.peek", doc_id=handle(digests[1]), end=10)
    # The host would have cut this one, so going back to it is not rlm's doing.
    peeked = cli("peek", handle(digests[2]), "--lines", "1").stdout
    status = json.loads(cli("status", "--json").stdout)
    assert (status["follow_ups"], status["follow_up_bytes"]) == ({"log": 2, "test": 2}, 3 * FOLLOW_UP_BYTES)
    spent = len("".join(digests).encode()) + agent.sizes[-1] + len(peeked) + 3 * FOLLOW_UP_BYTES + listed_bytes()
    assert status["net_saved_bytes"] == 2240 - spent
    assert "Follow-ups by kind: log 2, test 2." in cli("status").stdout


def test_a_ranged_read_of_a_digested_file_is_a_follow_up(host, cli):
    host.read("a.log", log(3000))
    host.read("a.log", LOG, offset=1)
    host.read("never digested.log", LOG, offset=1)
    assert json.loads(cli("status", "--json").stdout)["follow_ups"] == {"log": 1}


def test_a_kind_that_keeps_being_read_back_passes_in_that_conversation(host, cli):
    for number in range(3):
        cli("peek", handle(host.bash(f"make {number}", LOG + f"run {number}")))
    assert host.bash("make again", LOG) is None
    assert host.bash("cargo test", TESTS) and host.bash("make all", log(900))
    assert host.bash("make again", LOG, session_id="another")
    assert "now pass whole: log." in cli("status").stdout


@pytest.mark.slow
def test_capture_decides_as_the_hooks_do(cli, configure, monkeypatch, tmp_path):
    def is_digested(text, status=0):
        (tmp_path / "out").write_text(text)
        script = f"import sys; print(open({str(tmp_path / 'out')!r}).read()); sys.exit({status})"
        return cli("capture", "--", sys.executable, "-c", script).stdout.startswith("[rlm digest")

    assert list(map(is_digested, (log(130), LOG, code(200), code(400)))) == [False, True, False, True]
    monkeypatch.setenv("RLM_SESSION", CONVERSATION)
    assert is_digested(code(200), status=1)
    configure(hooks={"repetitive_kb": 25})
    assert not is_digested(LOG)
    monkeypatch.setenv("RLM_DISABLE", "1")
    assert not is_digested(log(900))
