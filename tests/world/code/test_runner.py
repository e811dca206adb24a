"""Running code over a session: the REPL's life, large output, and requests that are refused."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rlm
from rlm.errors import SandboxError, UsageError
from rlm.world.code import output, repls
from rlm.world.code.runner import CodeRunner
from tests.systems import needs_posix

pytestmark = needs_posix


@pytest.fixture
def play(session, tmp_path):
    """Runs `scene(run, runner)`. Confinement has tests of its own, so these use the backend that works anywhere."""

    def start(scene, **server):
        settings = type(session.settings).model_validate({"sandbox": {"backend": "none"}, "server": server})
        runner = CodeRunner(session.store, settings, project=str(tmp_path), allowed=os.path.realpath)

        async def run(*commands, within=session, **options):
            options = {"doc_ids": (), "paths": (), "timeout": None, "max_chars": 50_000, **options}
            pairs = [("python", command) if isinstance(command, str) else command for command in commands]
            result = await runner.run(within, pairs, **options)
            assert len(json.dumps(result.model_dump(), ensure_ascii=False)) <= options["max_chars"]
            return result

        async def main():
            try:
                return await scene(run, runner)
            finally:
                await runner.aclose()

        return asyncio.run(main())

    return start


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_commands_run_in_order_whatever_came_before(play):
    commands = ["x = 6", ("sh", "echo no; exit 7"), "llm_query('x')", "FINAL({'y': x * 7})"]
    result = play(lambda run, _: run(*commands))
    assert (result.output, result.exit_code, result.truncated) == ("", 7, False)
    assert [outcome.exit_code for outcome in result.results] == [0, 7, 1, 0]
    assert "NameError: name 'llm_query' is not defined" in result.results[2].output
    assert result.results[3].output == '{"y": 42}\n'


def test_context_follows_a_new_version_of_equal_length(play, session, tmp_path):
    async def scene(run, _):
        seen = []
        for number, code in enumerate(["def last(): return context[-3:]\nlast()", "last()"]):
            (tmp_path / "state").write_text(f"v-{number}")
            os.utime(tmp_path / "state", (number, number))
            session.load([tmp_path / "state"])
            seen.append((await run(code)).output)
        return seen

    assert play(scene) == ["'v-0'\n", "'v-1'\n"]


def test_large_output_is_stored_whole_and_stays_out_of_the_corpus(play, session):
    session.load([rlm.Text("the corpus", name="only")])
    whole = "".join(f"é {number}\n" for number in range(200_000))

    async def scene(run, _):
        await run("held = context")
        result = await run("for n in range(200): print('\\n'.join(f'é {n * 1000 + k}' for k in range(1000)))")
        assert result.output.startswith("log: 1.9 MB, 200,000 lines, 1 pattern\n")
        assert "200,000x from L1 é *\n" in result.output
        assert "L200000 é 199999\n" in result.output
        assert result.truncated
        assert "rlm.docs.peek" in result.next
        stored = session.peek(result.doc_id)
        assert stored.content == whole
        assert stored.source.startswith("exec: for n in range(200)")
        assert (await run("len(docs), held is context, grep('é').total")).output.startswith("(1, True, 0)\n[A search")
        named = await run(f"len(docs['{result.doc_id}'])", ("sh", 'tail -1 "$1"'), doc_ids=[result.doc_id])
        assert [outcome.output for outcome in named.results] == [f"{len(whole)}\n", "é 199999\n"]

    play(scene)
    assert session.search("199999", method="literal").total_matches == 0


@pytest.mark.parametrize("count", [1, 2])
def test_a_reply_fits_even_when_json_must_escape_the_output(play, session, count):
    code = "import os; _ = os.write(1, b'\\x01\"\\xff' * 300)"
    result = play(lambda run, _: run(*[code] * count, max_chars=1000))
    for outcome in result.results or [result]:
        assert session.peek(outcome.doc_id).content == '\x01"\ufffd' * 300


def test_endless_output_is_stopped_at_the_limit(play, session, monkeypatch):
    monkeypatch.setattr(output, "MOST_BYTES", 2**20)
    result = play(lambda run, _: run(("sh", "yes"), "x = 1\nwhile True: print('y' * 999)", "x"))
    note = "[Output was stopped at the limit of 1 MB. Print less.]\n"
    assert session.peek(result.results[0].doc_id).content == "y\n" * 2**19 + note
    assert result.results[1].output.endswith(
        f"printed too much. It was interrupted, and the variables are kept.]\n{note}"
    )
    assert [(outcome.exit_code, outcome.timed_out) for outcome in result.results[:2]] == [(137, False), (1, False)]
    assert result.results[2].output == "1\n"


def test_a_cell_that_overruns_keeps_its_variables(play):
    first, second = play(lambda run, _: run("x = 1\nwhile True: pass", "x", timeout=0.3)).results
    assert (first.timed_out, first.exit_code, second.output) == (True, 1, "1\n")
    assert "time limit of 0.3 s" in first.output


def test_an_idle_repl_is_closed_and_the_next_call_is_told(play):
    async def scene(run, _):
        pid = int((await run("import os; total = 1; os.getpid()")).output)
        await until(lambda: gone(pid))
        return (await run("2")).output

    output = play(scene, idle_repl_seconds=0.05)
    assert output.startswith("2\n[This REPL was idle for 0.05 s.")
    assert output.endswith("variables are gone: total.]\n")


def test_the_least_recently_used_repl_makes_way(play, world, monkeypatch):
    monkeypatch.setattr(repls, "MOST_LIVE", 2)

    async def scene(run, _):
        for name in "abac":
            await run(f"{name} = 1", within=world.session(name))
        return [(await run(name, within=world.session(name))).output for name in "ab"]

    kept, lost = play(scene)
    assert kept == "1\n"
    assert lost.endswith("variables are gone: b.]\n")


@pytest.mark.parametrize("language", ["python", "python3"])
@pytest.mark.parametrize("closing", [False, True])
def test_running_code_holds_up_no_other_and_can_be_stopped(play, world, session, tmp_path, language, closing):
    mark = Path(tmp_path, "pid")
    code = f"import os, pathlib, time; pathlib.Path('{mark}').write_text(str(os.getpid())); time.sleep(100)"

    async def scene(run, runner):
        call = asyncio.create_task(run((language, code)))
        await until(lambda: mark.exists() and mark.read_text())
        other = run(("sh", "echo 2")) if closing else run("2", within=world.session("other"))
        assert (await other).output == "2\n"
        if closing:
            await runner.close_session(session.id)
        else:
            call.cancel()
        with pytest.raises(SandboxError if closing else asyncio.CancelledError):
            await call
        assert gone(int(mark.read_text()))

    play(scene)


@pytest.mark.parametrize(
    ("commands", "options", "message"),
    [
        ([("shel", "ls")], {}, 'Did you mean "shell"\\? Use one of: python, .*sh'),
        ([("rg", "x")], {}, 'There is no language "rg"'),
        ([" "], {}, "Code must have"),
        (["1"] * 20, {}, "1 to 20 commands"),
        (["1"] * 5, {"max_chars": 1000}, "Send at most 2 in one call"),
        ([], {"timeout": float("nan")}, "out of range"),
        ([], {"doc_ids": ["d0"]}, "Document not found"),
        ([], {"paths": ["."]}, 'use the language "python3"'),
        ([("sh", "ls")], {"paths": ["absent"]}, "File not found"),
    ],
)
def test_a_bad_request_runs_nothing(play, tmp_path, commands, options, message):
    with pytest.raises(UsageError, match=message):
        play(lambda run, _: run(f"open('{tmp_path}/ran', 'w')", *commands, **options))
    assert not (tmp_path / "ran").exists()


def test_an_interpreter_that_is_not_installed_is_named(play, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"node is not on the server's PATH\. Use one of: python, python3\."):
        play(lambda run, _: run(("js", "1")))


def test_a_digest_ends_with_the_error_and_its_document_is_a_masked_capture(play, session):
    key = "gh" + "p_" + "a1B2" * 9
    result = play(lambda run, _: run(f"key = '{key}'; import json; print(json.dumps([{{'k': key}}] * 900)); 1 / 0"))
    assert result.output.startswith("JSON: ") and "$: array of 900\n" in result.output
    assert result.output.endswith("ZeroDivisionError: division by zero\n") and "a1B2" not in result.output
    stored = session.document(result.doc_id)
    assert stored.details == {"capture": "exec"} and stored.source.startswith("exec: key = '[masked]'; import json")


@pytest.mark.slow
def test_patterns_groups_documents_texts_lines_and_hits(play, session):
    session.load([rlm.Text("".join(f"got {n} bytes\n" for n in range(60_000)) + "password=abc1 refused\n", name="log")])
    whole = "[2 patterns]\n60,000x from line 1: got * bytes\n1x from line 60001: password=* refused\n"
    forms = [
        "docs[0]",
        "docs[0].lines()",
        "docs[0].text",
        "(line for line in docs[0].lines())",
        "docs",
        "chunks(99999)",
    ]
    others = ["p, = patterns(grep('refused')); p.count, p.line, p.example", "patterns([])"]
    result = play(lambda run, _: run(*[f"patterns({form})" for form in forms], *others))
    expected = [whole] * len(forms) + ["(1, 60001, 'password=abc1 refused')\n", "[0 patterns]\n"]
    assert [outcome.output for outcome in result.results] == expected


def test_saved_files_become_artifacts_and_a_later_version_replaces_none(play, session):
    async def scene(run, _):
        first = await run("save('t.csv', [{'a': '=1'}])\nopen('out/c.png', 'wb').write(bytes([255]));")
        await run("save('t.csv', 'again')")
        listed = await run("import json; print(json.dumps([each['content'] for each in artifacts('file')]))")
        return first.output, json.loads(listed.output)

    output, files = play(scene)
    assert output.count("as artifact a") == 2
    assert [(file["name"], file.get("text"), file.get("base64")) for file in files] == [
        ("t.csv", "a\r\n'=1\r\n", None),
        ("c.png", None, "/w=="),
        ("t.csv", "again", None),
    ]
    assert [Path(file["path"]).read_bytes() for file in files] == [b"a\r\n'=1\r\n", b"\xff", b"again"]


def test_a_program_that_never_closes_its_world_ends_quietly(home):
    program = "import rlm; session = rlm.World().session('a'); print(session.exec('1 + 1').output, end='')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("2\n", "")
