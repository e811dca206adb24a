"""Whole evals against scripted models. They show that the harness works, and nothing about any real model."""

import asyncio
import json
import re
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from rlm.errors import StoreError
from rlm.evals.launch import evaluate
from rlm.evals.options import EvalOptions
from rlm.runs.reads import Reads
from tests.provider import Refuse, Say
from tests.scripts import cell
from tests.systems import SIGKILL, needs_posix

DIRECT = ("eval", "needle", "--methods", "direct", "--sizes", "2K")


def reader(seen):
    """Finds the code, if the prompt holds it."""
    building = re.search(r"Question: What is the (.*)\?", seen.prompt)[1]
    found = re.search(rf"{building} is (\d+)", seen.prompt)
    return found[1] if found else "I cannot tell."


def follower(seen):
    """A root that knows only the question, and follows the chain with one grep a turn."""
    value = re.search(r"are set to (\d+)", seen.messages[0]["content"])[1]
    if "no more" in seen.prompt:
        return cell("FINAL(chain[1:])")
    step = "hits = grep(' to ' + chain[-1])\nchain += [hit.text.split()[1] for hit in hits]\nprint(hits or 'no more')"
    return cell(step if seen.turn else f"chain = ['{value}']\nprint(docs[0][:500])\n{step}")


def report(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def continuation(told):
    return shlex.split(re.search(r"finished calls: rlm (.*)", told)[1])


@pytest.mark.parametrize("size", ["200K", pytest.param("10M", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_scripted_roots_peak_context_does_not_grow_with_the_text(provider, cli, size):
    provider.script = follower
    done = cli("eval", "chains", "--methods", "repl:0", "--sizes", f"100K,{size}", "--trials", 1, "--json")
    small, large = report(done)["rows"]
    print(small["peak_context"], large["peak_context"])
    assert (small["score"], large["score"]) == (1, 1)
    assert large["peak_context"] == pytest.approx(small["peak_context"], rel=0.1)
    assert max(small["peak_context"], large["peak_context"]) == max(sent for _, sent, _ in provider.billed)


@pytest.mark.slow
def test_a_scripted_direct_call_gets_what_fits_and_is_an_ordinary_run(provider, cli, configure):
    configure(models={"root": {"input_price": 1, "output_price": 5, "context_window": 4000}})
    too_long = Refuse(400, "maximum context length exceeded", "context_length_exceeded")
    provider.script = lambda seen: too_long if len(seen.prompt) > 10_000 else reader(seen)
    result = report(cli(*DIRECT, "--sizes", "40K", "--trials", 2, "--json"))
    small, large = result["rows"]
    assert (small["score"], small["share_read"], large["score"]) == (1, 1, 0)
    assert large["share_read"] == pytest.approx(len(provider.requests[-1].prompt) / 160_000, abs=0.003)
    assert 8500 < len(provider.requests[-1].prompt) <= 10_000
    shown = report(cli("show", result["trials"][0]["run_id"], "--json"))
    assert (shown["plan"], shown["answer"]) == ("direct", result["trials"][0]["expected"])
    assert cli("run", "q", "-", "--plan", "direct", input=b"x").returncode == 2


@pytest.mark.slow
def test_scripted_trials_share_one_cap_across_resumes(provider, cli):
    provider.script = reader
    command = [*DIRECT, "--trials", 8, "--max-cost", 0.02, "--fresh"]
    done = cli(*command)
    paid = len(provider.requests)
    assert (done.returncode, 0 < paid < 8) == (3, True)
    assert re.search(rf"2K +direct +{paid} of 8 +1.00", done.stdout)
    assert f"Left out of the scores: 1 cut short, {7 - paid} not run." in done.stdout

    again = report(cli(*command[:-1], "--json"), 3)
    assert (again["stop_reason"], len(provider.requests)) == ("max_cost", paid)
    assert again["cost_usd"] == pytest.approx(sum(sent + 5 * got for _, sent, got in provider.billed) / 1e6)
    assert again["cost_usd"] < 0.02

    result = report(cli(*continuation(done.stderr), "--json"))
    assert (result["rows"][0]["scored"], result["calls"], len(provider.requests)) == (8, 8, 8)


@pytest.mark.parametrize(("flag", "value", "scored"), [("--max-calls", 2, 2), ("--max-total-tokens", 12_000, 2)])
def test_other_limits_are_totals_for_scripted_trials_too(provider, cli, flag, value, scored):
    provider.script = reader
    result = report(cli(*DIRECT, flag, value, "--json"), 3)
    assert (result["rows"][0]["scored"], result["rows"][0]["score"], len(provider.requests)) == (scored, 1, scored)


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(SIGKILL, -9), (signal.SIGINT, 130)])
@needs_posix
def test_a_stopped_scripted_eval_repeats_only_the_call_in_flight(provider, cli, stop, status):
    stalled = threading.Event()

    def script(seen):
        if len(provider.requests) != 10:
            return follower(seen)
        stalled.set()
        return Say("", delay=60)

    provider.script = script
    command = ["eval", "chains", "--methods", "repl", "--sizes", "2K", "--trials", "2"]
    with subprocess.Popen([sys.executable, "-m", "rlm", *command], stderr=subprocess.PIPE, text=True) as process:
        assert stalled.wait(60)
        assert "already running" in cli(*command).stderr
        process.send_signal(stop)
        told = process.stderr.read()
    assert process.returncode == status
    result = report(cli(*(continuation(told) if stop == signal.SIGINT else command), "--json"))
    assert (result["rows"][0]["score"], result["calls"], len(provider.requests)) == (1, 15, 15)


@pytest.mark.slow
def test_fresh_asks_a_scripted_model_the_same_again_past_the_maps_cache(provider, cli, home, world):
    provider.script = lambda seen: '{"result": null}'
    command = ["eval", "count", "--methods", "scan", "--sizes", "2K", "--trials", 1, "--json"]
    first = report(cli(*command))
    (home / "prompts").mkdir()
    (home / "prompts" / "direct.j2").write_text("{{ question }}")
    assert "prompts have changed" in report(cli(*command))["warnings"][0]
    second = report(cli(*command, "--fresh"))
    assert (second["warnings"], second["calls"]) == ([], 1)
    before, after = provider.requests
    assert before.raw == after.raw
    for result in (first, second):
        world.delete(result["session_id"])
    assert (world.sessions().total, report(cli("runs", "--json"))["runs"]) == (0, [])


@pytest.mark.slow
def test_a_refused_key_is_no_wrong_answer_but_a_scripted_root_that_gives_up_is(provider, cli):
    provider.script = lambda seen: Refuse(401, "bad key")
    result = report(cli(*DIRECT, "--json"), 1)
    assert [trial["state"] for trial in result["trials"]] == ["provider_failed"] * 2 + ["not_run"] * 3
    assert result["rows"][0]["score"] is None

    provider.script = lambda seen: "I would rather not." if seen.system else reader(seen)
    result = report(cli(*DIRECT, "--methods", "repl", "--trials", 1, "--json"))
    assert [(row["method"], row["score"]) for row in result["rows"]] == [("direct", 1), ("repl:2", 0)]
    assert "no_progress" in result["warnings"][0]


def test_a_task_file_is_scored_again_for_nothing_when_a_scripted_answer_was_right_after_all(provider, cli, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "a.txt").write_text("Ada built the mill.")
    provider.script = lambda seen: "Ada built it." if "Who" in seen.prompt else "1"

    def scores(answer):
        tasks = [{"question": "Who built it?", "answer": answer}, {"question": "How many mills?", "answer": 1}]
        (tmp_path / "set" / "t.jsonl").write_text("\n".join(json.dumps(t | {"sources": "a.txt"}) for t in tasks))
        result = report(cli("eval", "set/t.jsonl", "--methods", "direct", "--json"))
        return [trial["score"] for trial in result["trials"]]

    assert (scores("Bo"), scores("Ada"), len(provider.requests)) == ([0, 1], [1, 1], 2)
    assert provider.requests[0].prompt.startswith("=== a.txt ===\nAda built the mill.")


def evaluated(suite, **options):
    return asyncio.run(evaluate(EvalOptions(str(suite), methods=["direct"], **options), print, print))


def test_a_scripted_model_never_sees_the_task_file_and_other_gaps_are_told(provider, tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    (folder / "app.log").write_text("later")
    (folder / "app.log.1").write_text("earlier")
    (folder / "core").write_bytes(bytes(range(256)) * 4)
    (folder / "t.jsonl").write_text(json.dumps({"question": "Who?", "sources": ".", "answer": "Quill"}))
    warnings = " ".join(evaluated(folder / "t.jsonl").warnings)
    assert re.findall("Quill|earlier|later", provider.requests[0].prompt) == ["earlier", "later"]
    assert "holds the answers" in warnings and "line 1: left out of the sources: 1 binary" in warnings


def test_scripted_tasks_that_are_always_refused_do_not_keep_the_rest_from_running(provider, tmp_path):
    (tmp_path / "a.txt").write_text("Ada")
    tasks = [{"question": question, "sources": "a.txt", "answer": "ok"} for question in ("Bad?", "Bad too?", "Who?")]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    provider.script = lambda seen: Refuse(400, "filtered") if "Bad" in seen.prompt else "ok"
    states = [[trial.state for trial in evaluated(tmp_path / "t.jsonl").trials] for _ in range(2)]
    assert states == [["provider_failed", "provider_failed", last] for last in ("not_run", "scored")]


def test_a_fault_of_the_machine_is_no_wrong_answer_of_a_scripted_model(provider, monkeypatch):
    def full(*_):
        raise StoreError("The disk is full.")

    provider.script = reader
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Reads, "add", full)
        evaluated("needle", sizes=["2K"], trials=1)
    assert (evaluated("needle", sizes=["2K"], trials=1).rows[0].score, len(provider.requests)) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "chains   Follow a value"),
        (["neadle"], 'Did you mean "needle"? The suites are:'),
        (["tasks.jsonl"], "File not found"),
        (["needle", "--sizes", "8KB"], 'Bad size "8KB"'),
        (["needle", "--methods", "scan:1"], 'Unknown method "scan:1"'),
        (["needle", "--data", "a.csv"], "count and pairs"),
        (["pairs", "--sizes", "1K", "--methods", "direct"], "too few"),
    ],
)
def test_bad_usage_names_the_cause_and_leaves_nothing(provider, cli, world, arguments, cause):
    done = cli("eval", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert (world.sessions().total, provider.requests) == (0, [])
