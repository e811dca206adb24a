"""A batch that is out is collected, and not bought again."""

import json
import os
import signal
import subprocess
import sys

import pytest

import rlm
from rlm.models.batches.queue import Queue
from tests.batch_provider import OMITTED, Batch
from tests.operators.batch.jobs import TEAMS, TICKETS, TRUTH, Killed, bill, job, kill, label, once, results, slow
from tests.provider import Drop, Raw, Refuse
from tests.systems import SIGKILL, needs_posix


@pytest.mark.parametrize("batch", [None, pytest.param(False, marks=slow)])
def test_a_resume_collects_without_submitting_again(queue, batch):
    queue.held = True
    waiting = job(timeout=0.5)
    assert waiting.stop_reason == "timeout" and "batch" in waiting.answer[0]["error"] and not waiting.usage.lost
    assert "Not yet collected: batch_0" in waiting.warnings[-1]
    with pytest.raises(rlm.RLMError, match=f"rlm resume {waiting.run_id}"):
        job()
    queue.held = False
    result = rlm.resume("last", timeout=100, batch=batch)
    assert results(result) == TRUTH and len(queue.batches) == 1 and not queue.requests
    assert result.usage.cost_usd == pytest.approx(bill(queue)) and not result.warnings


@slow
def test_a_run_with_an_uncollected_batch_does_not_expire(queue, cli):
    queue.held = True
    run_id = job(timeout=0.3).run_id
    cli("gc", "--days", "0")
    assert json.loads(cli("show", run_id, "--json").stdout)["calls"][0]["state"] == "queued"
    assert cli("show", run_id, "--html", "run.html").returncode == 0


def others_batch(queue, api, size):
    id = f"batch_{len(queue.batches)}"
    body = {"model": "other", "messages": [{"role": "user", "content": "billing"}]}
    queue.batches[id] = Batch(id, api, {f"theirs-{n}": body for n in range(size)}, 0)


@slow
@pytest.mark.parametrize("how", [SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
@pytest.mark.parametrize("at", ["create", "results"])
@pytest.mark.parametrize("api", ["openai"])
@needs_posix
def test_a_signal_while_the_provider_is_asked_pays_once(queue, how, at, tmp_path, cli):
    (tmp_path / "in.txt").write_text("".join(f"{n} auth\n" for n in range(60)))
    command = [sys.executable, "-m", "rlm", "map", "Team?", "in.txt", "--by", "line", "--batch"]
    queue.meddle = lambda step, batch: process.send_signal(how) if step == at else None
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "Traceback" not in process.communicate()[1] and process.returncode in (130, -signal.SIGKILL)
    assert {record["result"] for record in json.loads(cli("resume", "last", "--json").stdout)["answer"]} == {"auth"}
    assert len(queue.batches) == 1


@slow
@needs_posix
def test_a_kill_between_submitting_and_storing_the_id_pays_once(queue, api, tmp_path, cli):
    def kill(step, batch):
        if step == "created":
            os.kill(process.pid, signal.SIGKILL)
            return Drop

    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"body": ticket}) + "\n" for ticket in TICKETS))
    queue.meddle = kill
    command = [sys.executable, "-m", "rlm", "map", "Which team?", "in.jsonl", "--labels", "billing,auth", "--batch"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert process.wait() == -signal.SIGKILL
    assert "Not yet collected" in cli("show", "last").stdout
    for size in (5, 5, 3):
        others_batch(queue, api, size)
    done = json.loads(cli("resume", "last", "--json").stdout)
    assert [record["result"] for record in done["answer"]] == TRUTH and len(queue.batches) == 4


@slow
def test_a_batch_whose_answer_was_lost_is_found_among_others(queue, api):
    def drop(step, batch):
        if step == "created":
            for size in (5, 5, 3):
                others_batch(queue, api, size)
            queue.held = True
            return Drop
        lists.append(step == "list")
        queue.held = sum(lists) < 5 and api == "anthropic"

    lists = []
    queue.meddle = drop
    assert results(job()) == TRUTH and len(queue.batches) == 4


@pytest.mark.parametrize("step, reply", [("create", Drop), pytest.param("status", Refuse(404), marks=slow)])
def test_a_batch_that_cannot_be_found_is_sent_again_only_when_asked(queue, step, reply):
    queue.meddle = lambda at, batch: reply if at == step and batch.id == "batch_0" else None
    for attempt in (job, lambda: rlm.resume("last")):
        with pytest.raises(rlm.RLMError, match="--resubmit"):
            attempt()
    assert len(queue.batches) == (step == "status")
    if step == "create":
        queue.meddle = lambda at, batch: None
    result = rlm.resume("last", resubmit=True)
    assert results(result) == TRUTH and result.usage.lost == 5


def test_what_a_batch_needs_is_deleted_only_by_force(queue, world):
    queue.held = True
    waiting = rlm.map("Team?", [rlm.Text("auth")], labels=TEAMS, batch=True, session="s", timeout=0.5)
    for name in ("s", world.session("s").load([rlm.Text("auth")]).loaded[0].doc_id):
        with pytest.raises(rlm.RLMError, match=f"(?s)rlm resume {waiting.run_id}.*--force"):
            world.delete(name)
    assert world.delete("s", force=True).kind == "session"


def test_replies_that_are_collected_but_not_yet_read_are_not_bought_again(queue, monkeypatch, world):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Queue, "tidy", kill)
        job()
    with pytest.raises(rlm.RLMError, match="already submitted"):
        job()
    done = rlm.resume("last")
    assert results(done) == TRUTH and len(queue.batches) == 1 and job().usage.calls == 0
    world.delete(done.session_id)


@pytest.mark.parametrize("body", [b"", pytest.param(b"<html>Sign in</html>", marks=slow)], ids=["empty", "page"])
def test_results_that_do_not_come_whole_are_fetched_again_and_not_bought_again(queue, body):
    queue.meddle = lambda step, batch: Raw(body) if step == "results" else None
    with pytest.raises(rlm.RLMError, match="--resubmit"):
        job()
    queue.meddle = once("results", Raw(body))
    assert results(rlm.resume("last", resubmit=True)) == TRUTH and len(queue.batches) == 1


@slow
@pytest.mark.parametrize("api", ["anthropic"])
def test_a_batch_is_not_taken_for_anothers_because_its_results_came_back_empty(queue):
    faults = [once("created", Refuse(500)), once("results", Raw(b""))]
    queue.meddle = lambda *at: faults[0](*at) or faults[1](*at)
    assert results(job()) == TRUTH and len(queue.batches) == 1


@slow
def test_resubmit_does_not_reach_a_batch_of_the_same_resume(queue):
    queue.meddle = once("create", Drop)
    with pytest.raises(rlm.RLMError, match="--resubmit"):
        job()
    queue.meddle = lambda step, batch: Refuse(404) if step == "status" and batch.id == "batch_0" else None
    with pytest.raises(rlm.RLMError, match="--resubmit"):
        rlm.resume("last", resubmit=True)
    assert len(queue.batches) == 1


@slow
def test_a_result_that_is_lost_for_good_is_sent_again_when_asked(queue):
    queue.script = lambda seen: OMITTED if len(queue.batches) == 1 and "ticket 30 " in seen.prompt else label(seen)
    assert job().coverage.ok == 85 and len(queue.batches) == 1
    result = rlm.resume("last", resubmit=True)
    assert results(result) == TRUTH and result.usage.lost == 1 == len(queue.batches["batch_1"].requests)
