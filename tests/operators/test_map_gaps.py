"""What a map leaves behind, and says, when it is cut short or its sources are not what they seem."""

import json
import os

import pytest

import rlm
from rlm.runs.budget import Budget
from tests.provider import Refuse
from tests.samples import SCAN, pdf
from tests.scripts import mapping

TEAMS = ["billing", "auth"]


@pytest.fixture(autouse=True)
def labeller(provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/t.csv").write_text("id,body\n1,\n" + "".join(f"{n},ticket {n}\n" for n in range(2, 31)))
    provider.script = mapping(lambda text: "auth")


def test_a_map_that_is_out_of_time_still_writes_every_record(provider, tmp_path, monkeypatch):
    began = Budget.__init__
    with monkeypatch.context() as late:
        late.setattr(Budget, "__init__", lambda self, limits, spent, _: began(self, limits, spent, 100))
        stopped = rlm.map("Which team?", items=range(600), labels=TEAMS, out="o.jsonl", timeout=10, audit=5)
    errors = [json.loads(line)["error"] for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert errors == ["not run: The limit of 10 seconds is reached."] * 600
    assert (stopped.status, stopped.stop_reason, provider.count) == ("partial", "timeout", 0)
    assert stopped.resume_command.endswith("--timeout 160") and "audit was not run" in stopped.warnings[-1]


def test_a_kill_would_leave_no_stray_file(provider, tmp_path):
    seen = []
    provider.script = mapping(lambda text: seen.extend(os.listdir(tmp_path)) or "auth")
    assert rlm.map("Which team?", "in", labels=TEAMS, out="o.csv").out
    assert (set(seen), sorted(os.listdir(tmp_path))) == ({"in"}, ["in", "o.csv"])


def test_a_map_with_no_answer_says_so_and_keeps_the_earlier_output_despite_a_blank_row(provider, tmp_path):
    (tmp_path / "o.csv").write_text("earlier")
    provider.script = lambda seen: Refuse(400, "Unknown parameter")
    result = rlm.map("Which team?", "in", labels=TEAMS, column="body", out="o.csv", model="openai:bulk")
    assert ((tmp_path / "o.csv").read_text(), result.out) == ("earlier", None)
    assert result.message.startswith("Stopped early") and "Unknown parameter" in result.message
    assert "o.csv is unchanged" in result.warnings[0]


def test_an_output_among_the_sources_can_be_excluded_as_the_message_says(tmp_path):
    (tmp_path / "in/o.csv").write_text("earlier")
    with pytest.raises(rlm.RLMError, match="--exclude"):
        rlm.map("Which team?", "in", labels=TEAMS, out="in/o.csv")
    assert rlm.map("Which team?", "in", labels=TEAMS, out="in/o.csv", exclude=["o.csv"]).coverage.ok == 30


def test_a_stray_file_among_tables_is_named(tmp_path):
    (tmp_path / "in/README.md").write_text("Exports.")
    (warning,) = rlm.map("Which team?", "in", labels=TEAMS, dry_run=True).warnings
    assert "README.md is no table, so each file is one item" in warning


@pytest.mark.parametrize(("by", "errors"), [("doc", ["unreadable"]), ("chunk", ["", "unreadable"])])
def test_a_file_that_was_read_in_part_does_not_pass_for_nothing_found(provider, tmp_path, by, errors):
    (tmp_path / "a.pdf").write_bytes(pdf([["Recitals only."], SCAN]))
    provider.script = mapping(lambda text: None)
    result = rlm.map("Find the notice period.", "a.pdf", by=by)
    assert [(record["error"] or "").partition(":")[0] for record in result.answer] == errors
    assert (result.stop_reason, result.resume_command) == ("skipped_sources", None)


def test_two_outputs_on_stdout_are_refused(cli, provider):
    done = cli("map", "Which team?", "in", "--out", "-", "--json")
    assert (done.returncode, provider.count) == (2, 0) and "both write to stdout" in done.stdout + done.stderr


def test_a_misspelt_file_after_the_columns_is_named(cli):
    assert '"in/tt.csv" was taken as a column' in cli("map", "Which team?", "--column", "body", "in/tt.csv").stderr


def test_a_stopped_map_on_stdout_says_what_resume_will_print():
    assert "every record again" in rlm.map("Which team?", "in", labels=TEAMS, out="-", max_calls=1).warnings[0]


def test_a_dry_run_shows_a_prompt_even_if_all_is_cached():
    rlm.map("Which team?", "in", labels=TEAMS, column="body")
    estimate = rlm.map("Which team?", "in", labels=TEAMS, column="body", dry_run=True).estimate
    assert estimate.calls == 0 and estimate.prompt.startswith("Which team?") and estimate.prompt.endswith("ticket 2")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sources": {"t1": "login fails"}}, "A dict cannot be mapped"),
        ({"items": [b"\xff"]}, "no JSON value"),
        ({"items": []}, "no items"),
    ],
)
def test_values_that_cannot_be_mapped_are_refused(given, message):
    with pytest.raises(rlm.RLMError, match=message):
        rlm.map("Which team?", **given)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.slow
def test_a_data_frame_is_mapped_by_its_rows(library):
    rows = [{"id": 1, "body": "login fails"}, {"id": 2, "body": None}]
    result = rlm.map("Which team?", pytest.importorskip(library).DataFrame(rows), labels=TEAMS, column="body")
    assert [(record["item"], record["result"]) for record in result.answer] == [(rows[0], "auth"), (rows[1], None)]


@pytest.mark.parametrize("quoted", ["body: charged twice", "id: 1\nbody: charged twice", "charged twice"])
def test_a_quote_from_a_row_holds_only_the_rows_own_text(provider, quoted):
    provider.script = mapping(lambda text: {"quote": quoted, "result": "billing"}, whole=True)
    result = rlm.map("Which team?", items=[{"id": 1, "body": "charged twice"}], labels=TEAMS, cite=True)
    assert result.answer[0]["quote"] == "charged twice"


def test_texts_given_as_sources_are_pointed_to_items():
    with pytest.raises(rlm.RLMError, match="items="):
        rlm.map("Which team?", ["I was charged twice"], labels=TEAMS)
