import csv
import subprocess
import sys
import threading
from collections import Counter

import pandas
import pytest

import rlm
from rlm.operators.batch import collect
from rlm.operators.cascade import learning
from rlm.search.encoder import NetworkEncoder
from tests.batch_provider import BatchProvider
from tests.operators.cascade.table import LABELS, NOTES, agreed, asked, at_random, job, label_of, labeller, notes
from tests.scripts import mapping, root, shown

COMMAND = ["map", "What about?", "notes.csv", "--labels", ",".join(LABELS), "--agreement", "0.95", "--pack", "100"]


def write_notes(path):
    path.write_text("note\n" + "\n".join(NOTES) + "\n")


def by(records, who):
    return [record["item"] for record in records if record["by"] == who]


def test_the_proxy_takes_the_easy_rows_and_the_model_is_asked_once_about_each_other(model):
    result = job(sorted(NOTES))
    records, summary = result.answer, result.cascade
    assert result.status == "complete" and [record["item"] for record in records] == sorted(NOTES)
    assert asked(model.requests) == Counter(by(records, "model"))
    assert summary.proxy_items == len(by(records, "proxy")) == len(NOTES) - summary.model_items
    assert summary.model_share == pytest.approx(summary.model_items / len(NOTES)) and summary.model_share < 0.55
    assert agreed(records) >= summary.bound >= 0.95
    whole = job(agreement=None, fresh=True)
    assert summary.saved_usd == pytest.approx(whole.usage.cost_usd - result.usage.cost_usd, rel=0.15)
    assert whole.cascade is None and "by" not in whole.answer[0]


@pytest.mark.slow
def test_the_same_command_again_is_free_and_answers_already_paid_for_are_used(model):
    first = job()
    again = job()
    assert (again.answer, again.usage.calls, again.usage.cached) == (first.answer, 0, first.cascade.model_items)
    known = by(first.answer, "proxy")[:40]
    job(known, agreement=None)
    later = job()
    assert later.usage.calls == 0 and set(known) <= set(by(later.answer, "model"))


@pytest.mark.slow
def test_a_table_larger_than_the_pool_is_guessed_all_the_same(model, monkeypatch):
    monkeypatch.setattr(learning, "_POOL", 400)
    result = job(notes(2500))
    assert result.cascade.model_share < 0.5 and agreed(result.answer) >= 0.95


@pytest.mark.slow
def test_where_the_classifier_cannot_help_the_model_does_every_row_once(model):
    model.script = mapping(at_random)
    result = job()
    assert [(each["result"], each["by"]) for each in result.answer] == [(at_random(note), "model") for note in NOTES]
    assert asked(model.requests) == Counter(NOTES)
    assert (result.cascade.model_share, result.cascade.bound, result.cascade.saved_usd) == (1, 1, 0)
    assert "could not be shown to help" in result.warnings[0]


def test_a_model_that_gives_one_label_needs_no_classifier(model):
    model.script = mapping(lambda text: "money")
    result = job()
    assert result.counts["money"] == len(NOTES) and result.cascade.model_share < 0.5
    assert result.cascade.labels["health"].agreement is None


@pytest.mark.slow
def test_a_rare_label_that_is_missed_shows_in_its_own_agreement(model):
    rare = set(NOTES[::50])
    model.script = mapping(lambda text: "rare" if text in rare else label_of(text))
    result = job(labels=[*LABELS, "rare"], agreement=0.85)
    found, real = result.cascade.labels, result.counts["rare"] / len(rare)
    assert found["rare"].low <= real < 0.6 and found["rare"].low < 0.3 < 0.7 < found["money"].low
    assert found["rare"].agreement < found["money"].agreement


@pytest.mark.slow
def test_duplicates_count_as_rows_and_are_paid_for_once_and_empty_rows_are_nobodys(model):
    # The proxy is sure of it and wrong, and it is a sixth of the table.
    odd = "doctor visit monday oddly"
    model.script = mapping(lambda text: "money" if text == odd else label_of(text))
    result = job(["", *NOTES, *[odd] * 300, *NOTES[:200]])
    assert (result.answer[0]["result"], result.answer[0]["by"]) == (None, None)
    assert {record["result"] for record in result.answer if record["item"] == odd} == {"money"}
    assert max(asked(model.requests).values()) == 1
    assert result.cascade.model_items + result.cascade.proxy_items == 2000 and result.cascade.proxy_items > 500


@pytest.mark.slow
def test_failed_rows_are_errors_tried_as_in_any_map_and_the_promise_holds_for_the_rest(model):
    refused = {note for note in NOTES if note.startswith("river garden")}
    model.script = mapping(lambda text: "no" if text in refused else label_of(text))
    result = job()
    failed = {record["item"] for record in result.answer if record["error"]}
    assert result.status == "partial" and failed and failed <= refused
    assert {asked(model.requests)[note] for note in failed} == {3}
    assert result.cascade.proxy_items and agreed(result.answer) >= result.cascade.bound >= 0.95

    model.script, before = labeller, set(asked(model.requests))
    del model.requests[:]
    resumed = rlm.resume(result.run_id)
    assert resumed.status == "complete" and set(asked(model.requests)) & before == failed


@pytest.mark.slow
def test_a_job_that_limits_keep_stopping_keeps_its_promise_and_ends_as_one_that_ran_through(model, monkeypatch):
    items, embedded, encode = notes(2400), [], NetworkEncoder.encode
    monkeypatch.setattr(NetworkEncoder, "encode", lambda self, texts: embedded.extend(texts) or encode(self, texts))
    whole = job(items, agreement=0.98)
    paid = asked(model.requests)
    del model.requests[:]
    result = job(items, agreement=0.98, fresh=True, max_calls=1)
    assert result.cascade.proxy_items == 0
    for calls in (5, whole.usage.calls - 4, whole.usage.calls - 1):
        result = rlm.resume(result.run_id, max_calls=calls)
        assert (result.stop_reason, len(result.answer)) == ("max_calls", len(items))
        assert agreed(result.answer) >= result.cascade.bound >= 0.98
    embedded.clear()
    assert rlm.resume(result.run_id, max_calls=99).answer == whole.answer
    assert asked(model.requests) == paid and not embedded


@pytest.mark.slow
def test_a_stopped_job_pays_for_no_row_twice_after_a_second_fresh_one(model):
    stopped = job(fresh=True, max_calls=4)
    paid = asked(model.requests)
    whole = job(fresh=True)
    del model.requests[:]
    assert rlm.resume(stopped.run_id, max_calls=99).answer == whole.answer
    assert paid + asked(model.requests) == Counter(by(whole.answer, "model"))


@pytest.mark.slow
def test_batches_take_every_call_and_give_the_same_labels(model, monkeypatch):
    direct = job()
    monkeypatch.setattr(collect, "FIRST_POLL_SECONDS", 0.001)
    with BatchProvider(labeller) as queue:
        for name, value in queue.env().items():
            monkeypatch.setenv(name, value)
        stopped = job(batch=True, fresh=True, max_calls=3)
        assert stopped.stop_reason == "max_calls"
        result = rlm.resume(stopped.run_id, max_calls=99)
    assert result.answer == direct.answer and asked(queue.batched) == asked(model.requests)
    assert result.usage.cached < result.cascade.model_items
    assert result.cascade.saved_usd == pytest.approx(direct.cascade.saved_usd / 2, rel=0.05)


@pytest.mark.slow
def test_a_killed_job_draws_the_same_samples(cli, model, tmp_path):
    write_notes(tmp_path / "notes.csv")
    started = threading.Event()

    def killing(seen):
        if len(model.requests) == 5:
            started.wait()
            process.kill()
            process.wait()
        return labeller(seen)

    model.script = killing
    process = subprocess.Popen([sys.executable, "-m", "rlm", *COMMAND, "--concurrency", "1", "--out", "killed.csv"])
    started.set()
    assert process.wait() != 0
    assert cli("resume", "last").returncode == 0
    assert not set(asked(model.requests[:4])) & set(asked(model.requests[4:]))
    cli(*COMMAND, "--fresh", "--out", "whole.csv")
    assert (tmp_path / "killed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.mark.slow
def test_the_summary_and_the_report_give_the_share_the_saving_the_bound_and_each_label(cli, model, tmp_path):
    write_notes(tmp_path / "notes.csv")
    done = cli(*COMMAND, "--out", "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        count = Counter(row["by"] for row in csv.DictReader(file))
    cli("show", "last", "--html", "report.html")
    page = " ".join((tmp_path / "report.html").read_text("utf-8").split())
    for text in (done.stderr, page):
        assert f"labelled {count['model']:,} of 1,500 items ({count['model'] / 1500:.1%})" in text
        assert "saved about $0.0" in text and "ith 95% confidence, at least 9" in text
    assert done.stderr.count("agreement about") == 3 and "Agreement</th>" in page and "by the proxy" in page


def test_a_frame_keeps_its_index_and_gains_by(model):
    frame = pandas.DataFrame({"note": NOTES[:5], "by": "me"}, index=list("abcde"))
    table = rlm.map("What about?", frame, column="note", labels=LABELS, agreement=0.95).to_frame()
    assert list(table.index) == list("abcde") and list(table) == ["note", "by", "result", "quote", "error", "rlm_by"]
    assert set(table["rlm_by"]) == {"model"}


@pytest.mark.parametrize(
    ("items", "options", "count", "said"),
    [(NOTES[:60] * 30, {}, 1800, "too small to gain"), (NOTES, {"sample": 900}, 900, "every item of a sample")],
)
def test_a_small_table_or_a_sample_is_all_the_models_and_it_says_so(model, items, options, count, said):
    result = job(items, **options)
    assert len(by(result.answer, "model")) == count and agreed(result.answer) == 1
    assert [warning for warning in result.warnings if said in warning]


def test_a_dry_run_says_that_its_estimate_is_for_every_item(model):
    assert "the most that" in job(dry_run=True).warnings[0]
    assert "too small to gain" in job(NOTES[:60], dry_run=True).warnings[0]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"labels": None}, "needs --labels"),
        ({"labels": None, "fields": "days int"}, "needs --labels"),
        ({"cite": True}, "does not go with --cite"),
        ({"each": True}, "--each"),
        ({"group_by": "note"}, "--group-by"),
        ({"multi": True}, "--multi"),
        *(({"agreement": share}, "such as 0.95") for share in (95, 1, 0, -0.9, float("nan"), True, "high")),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_spent(model, options, said):
    with pytest.raises(rlm.UsageError, match=said):
        job(**options)
    assert not model.requests


@pytest.mark.parametrize("library", ["sklearn", "onnxruntime"])
def test_without_the_extra_it_is_refused(model, monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(rlm.UsageError, match='"semantic" extra'):
        job()
    assert not model.requests


def test_an_encoder_that_cannot_be_had_stops_the_job_before_anything_is_spent(model, configure, tmp_path):
    configure(search={"encoder": str(tmp_path / "gone")})
    with pytest.raises(rlm.NotFoundError, match="No folder"):
        job(labels="auto")
    assert not model.requests


@pytest.mark.parametrize("sandbox", [pytest.param("auto", marks=pytest.mark.slow), "monty"])
@pytest.mark.slow
def test_llm_map_tells_the_root_and_the_user_who_labelled_and_replays_the_same_on_resume(model, sandbox):
    call = f"llm_map(notes, 'What about?', {LABELS}"
    cells = (
        f"notes = list(docs[0].lines())\nlabels = {call}, agreement=0.9)",
        f"checks = {call})\nprint(sum(a == b for a, b in zip(labels, checks)))",
        "FINAL(labels)",
    )
    said = {note: "money" if number % 40 else "health" for number, note in enumerate(NOTES[:700])}
    model.script = root(*cells, sub=mapping(said.get))
    stopped = rlm.run("Label.", rlm.Text("\n".join(said), "notes.txt"), sandbox=sandbox, max_turns=2)
    result = rlm.resume(stopped.run_id, max_turns=9)
    assert result.status == "complete" and "with 95% confidence" in shown(model)[1]
    assert 0.9 * 700 <= sum(a == b for a, b in zip(result.answer, said.values(), strict=True)) < 700
    assert [warning for warning in result.warnings if warning.startswith("In llm_map, the model labelled")]
    assert max(asked(seen for seen in model.requests if seen.model == "bulk").values()) == 1


def test_rows_that_a_limit_left_unlabelled_are_not_said_to_be_the_models_work(model):
    result = job(NOTES[:300], max_calls=1)
    assert (result.cascade.model_items, result.labelled, len(result.answer)) == (100, 100, 300)
