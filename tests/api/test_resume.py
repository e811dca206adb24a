import json
import signal
import subprocess
import sys
import threading

import pytest

import rlm
from tests.provider import Refuse, Say
from tests.scripts import cell, root, shown, subcalls
from tests.systems import SIGKILL, needs_posix

TEXT = rlm.Text("alpha valve\n")
SHUFFLED = """import random
items = list({f'item {n}' for n in range(40)})
random.shuffle(items)
found = llm_query_batched(items)
print(found, object(), search('valve'))"""


@pytest.mark.parametrize(("stop", "status"), [(SIGKILL, -9), (signal.SIGINT, 130)])
@pytest.mark.slow
@needs_posix
def test_resume_repeats_only_what_was_in_flight(provider, cli, tmp_path, stop, status):
    (tmp_path / "a.txt").write_text(TEXT.body)
    stalled, four_stalled = [], threading.Event()

    def sub(seen):
        if len(subcalls(provider)) <= 20 or four_stalled.is_set():
            return seen.prompt.upper()
        stalled.append(seen.prompt)
        if len(stalled) == 4:
            four_stalled.set()
        return Say("late", delay=100)

    provider.script = root("print(hash('seed'))", SHUFFLED, "FINAL(sorted(found))", sub=sub)
    command = [sys.executable, "-m", "rlm", "run", "q", "a.txt", "--concurrency", "4"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert four_stalled.wait(60)
        with pytest.raises(rlm.RLMError, match="already running"):
            rlm.resume("last")
        process.send_signal(stop)
        told = process.stderr.read()
    assert process.returncode == status
    assert ("To continue: rlm resume r" in told, "Traceback" in told) == (stop == signal.SIGINT, False)

    result = json.loads(cli("resume", "last", "--json").stdout)
    assert result["answer"] == sorted(f"ITEM {n}" for n in range(40))
    assert sorted(subcalls(provider)) == sorted([*(f"item {n}" for n in range(40)), *stalled])
    assert len(shown(provider)) == 3
    assert (result["usage"]["lost"], result["usage"]["cached"]) == (4, 22)
    assert result["usage"]["cost_usd"] > 4 * 4096 * 5 / 1e6


def test_a_retried_item_reaches_the_answer(provider):
    def retype(seen):
        return f"```repl\nFINAL({seen.prompt.splitlines()[1]})\n```"

    turns = ("print(llm_query_batched(['a', 'b']))", retype)
    provider.script = root(*turns, sub=lambda seen: Refuse(400) if seen.prompt == "b" else "A")
    assert rlm.run("q", TEXT).answer == ["A", None]
    provider.script = root(*turns)
    result = rlm.resume("last")
    assert (result.status, result.answer, subcalls(provider).count("a")) == ("complete", ["A", "B"], 1)


def test_the_same_prompt_twice_keeps_both_replies(provider):
    turns = ("pair = [llm_query('roll'), llm_query('roll')]", "print(pair)", "FINAL(pair)")
    provider.script = root(*turns, sub=lambda seen: str(provider.count))
    assert rlm.run("q", TEXT, max_turns=1).status == "partial"
    assert rlm.resume("last", max_turns=5).answer == ["2", "3"]


def test_a_closing_turn_is_never_replayed(provider):
    provider.script = root("n = 1", lambda seen: f"guess {provider.count}")
    assert rlm.run("q", TEXT, max_turns=1).answer == "guess 2"
    assert rlm.resume("last").answer == "guess 3"


def test_a_complete_run_resumes_to_its_result_at_no_cost(provider):
    provider.script = root("FINAL(1)")
    assert (rlm.run("q", TEXT), provider.count) == (rlm.resume("last"), 1)


def test_resume_sees_the_same_search_though_the_session_grew(provider, session):
    session.load(TEXT)
    provider.script = root("print(search('valve')[0].start, search('valve').total)", "print(2)", "FINAL(1 + 2)")
    rlm.run("q", session="test", max_turns=2)
    session.load(rlm.Text("valve valve valve"))
    session.search("valve")
    assert (rlm.resume("last", max_turns=9).usage.cached, provider.count) == (2, 4)


@pytest.mark.slow
def test_runs_and_show_give_the_whole_trajectory(provider, cli):
    provider.script = root("print(llm_query('hello'))", "cite('valve')\nFINAL('done')")
    run_id = rlm.run("Which valve?", TEXT).run_id
    assert f"{run_id}  " in cli("runs").stdout
    assert all(words in cli("show", "last").stdout for words in ("Which valve?", "| HELLO", "done", "inline:1: valve"))
    whole = json.loads(cli("show", run_id, "--json").stdout)
    assert [turn["cells"][0]["output"].strip() for turn in whole["turns"]] == ["HELLO", ""]
    assert [(call["tier"], call["state"]) for call in whole["calls"]] == [
        ("root", "ok"),
        ("subcall", "ok"),
        ("root", "ok"),
    ]
    assert (whole["calls"][1]["prompt"], whole["calls"][1]["reply"]) == ("hello", "HELLO")


def test_a_follow_up_carries_sources_answer_citations_and_code(provider):
    provider.script = root("hit = grep('valve')[0]\ncite(hit)\nFINAL('the alpha one')")
    first = rlm.run("Which valve?", TEXT, max_calls=2)
    provider.script = root("print(1)", "FINAL([doc.text for doc in docs])")
    second = rlm.run("And now?", rlm.Text("beta", "more"), continue_from="last")
    for words in ("Which valve?", "the alpha one", "inline:1: alpha valve", "hit = grep('valve')[0]", "And now?"):
        assert words in shown(provider)[1]
    assert (second.answer, second.usage.calls) == ([TEXT.body, "beta"], 2)
    assert second.run_id != first.run_id


def test_an_unknown_run_is_named():
    with pytest.raises(rlm.RLMError, match=r"Run not found.*rlm runs"):
        rlm.resume("r123")


def test_a_resume_that_gets_no_further_keeps_the_earlier_answer(provider):
    provider.script = root("cite('valve')", "FINAL('so far')")
    assert rlm.run("q", TEXT, max_calls=2).answer == "so far"
    result = rlm.resume("last")
    assert (result.status, result.answer, len(result.citations)) == ("partial", "so far", 1)
    assert "before it was resumed" in result.warnings[0]


def test_a_child_that_gave_up_is_asked_again(provider):
    provider.script = root("FINAL(rlm_query_batched(['a']))", sub=lambda seen: Say(None))
    assert rlm.run("q", TEXT).stop_reason == "failed_items"
    provider.script = lambda seen: cell("FINAL(3)")
    assert rlm.resume("last").answer == [3]


@pytest.mark.slow
def test_a_resumed_run_with_a_schema_prints_only_json(provider, cli):
    provider.script = root("cite('valve')", "FINAL('done')")
    rlm.run("q", TEXT, schema={"type": "string"}, max_calls=1)
    assert json.loads(cli("resume", "last", "--max-calls", 9).stdout) == "done"
