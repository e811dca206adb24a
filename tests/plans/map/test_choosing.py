"""`--where`, log entries, `--group-by` and workbooks."""

import json

import pandas as pd
import pytest

import rlm
from rlm.plans.map import source as map_source
from tests.plans.map.analyst import sent, write_book, write_tickets

LABELS = ["billing", "auth", "other"]
LOG = """\
2026-03-01 09:00:00,001 INFO web: started
2026-03-01 09:00:01,002 ERROR web: login failed
Traceback (most recent call last):
  File "auth.py", line 3
2026-03-01 09:00:02,003 INFO web: served
2026-03-01 09:00:03,004 ERROR pay: charged twice
"""


def test_where_compares_typed_values_and_sends_no_other_row(cli, provider):
    done = cli(
        "map",
        "Which team?",
        "tickets.csv",
        "--labels",
        ",".join(LABELS),
        "--where",
        "amount > 9 and id < '0013' -- few",
    )
    found = [(each["line"], each["item"]["id"], each["result"]) for each in map(json.loads, done.stdout.splitlines())]
    assert found == [(12, "0010", "billing"), (13, "0011", "other"), (14, "0012", "auth")]
    assert len(set(sent(provider))) == 3


def test_where_finds_its_rows_past_a_title_blank_rows_and_cells_of_several_lines(tmp_path):
    (tmp_path / "odd.csv").write_text('Export\n\nid;sum;body\n1;1,5;"a\nlogin"\n\n2;12,5;charged\n3;20,0;"b\nlogin"\n')
    result = rlm.map("Which team?", "odd.csv", labels=LABELS, where="sum > 2")
    assert [(each["line"], each["result"]) for each in result.answer] == [(7, "billing"), (8, "auth")]


@pytest.mark.slow
def test_a_condition_on_a_log_maps_its_entries_whole(cli, provider, tmp_path):
    (tmp_path / "app.log").write_text(LOG)
    done = cli("map", "Which team?", "app.log", "--labels", ",".join(LABELS), "--where", "level = 'ERROR'")
    found = [
        (each["line"], each["item"]["level"], each["result"]) for each in map(json.loads, done.stdout.splitlines())
    ]
    assert found == [(2, "ERROR", "auth"), (6, "ERROR", "billing")]
    assert 'File "auth.py", line 3' in sent(provider)[0]
    assert rlm.map("Which team?", "app.log", labels=LABELS, sheet="events").coverage.items == 4
    groups = rlm.map("How many?", "app.log", group_by="level", column="message").answer
    assert [(each["item"], each["result"], each["line"]) for each in groups] == [
        ({"level": "INFO"}, "2", 5),
        ({"level": "ERROR"}, "2", 6),
    ]


def test_a_group_gets_one_result_with_citations_of_its_rows(cli):
    done = cli("map", "How many?", "tickets.csv", "--group-by", "Region", "--where", "amount < 7", "--json")
    result = json.loads(done.stdout)
    assert [(each["item"], each["rows"], each["result"]) for each in result["answer"]] == [
        ({"region": "north"}, 4, "4"),
        ({"region": "south"}, 3, "3"),
    ]
    cited = [(8, "#6 login fails"), (7, "#5 charged twice")]
    assert [(each["line"], each["quote"]) for record in result["answer"] for each in record["citations"]] == cited
    assert [(each["line"], each["quote"]) for each in result["citations"]] == cited


def test_a_large_group_is_merged_in_a_tree_and_no_invented_quote_survives(configure, provider, tmp_path):
    price = {"input_price": 1, "output_price": 5, "context_window": 1400, "max_output_tokens": 4000}
    configure(models={"sub": price, "bulk": price})
    write_tickets(tmp_path / "many.csv", 4000)
    north, south = rlm.map("How many?", "many.csv", group_by="region", pack=1).answer
    assert (north["result"], south["result"]) == ("2000", "2000")
    assert [(each["line"], each["quote"]) for each in south["citations"]] == [(4001, "#3999 login fails")]
    assert sum(seen.model == "sub" for seen in provider.requests) > 2


@pytest.mark.slow
def test_one_map_takes_every_sheet(cli, tmp_path):
    write_book(tmp_path / "book.xlsx")
    done = cli("map", "Which team?", "book.xlsx", "--labels", ",".join(LABELS), "--column", "body")
    found = [(each["sheet"], each["line"], each["result"]) for each in map(json.loads, done.stdout.splitlines())]
    assert found == [("Q1", 2, "auth"), ("Q1", 3, "billing"), ("Q2", 2, "other"), ("Q2", 5, "auth")]
    result = rlm.map("Which team?", "book.xlsx", labels=LABELS, where="urgent = 'no'")
    assert [(each["sheet"], each["line"]) for each in result.answer] == [("Q2", 5)]
    assert any('The sheet "Q1" is left out' in warning for warning in result.warnings)


def test_a_frames_rows_can_be_chosen_and_grouped():
    frame = pd.DataFrame(
        {"n": [1, 20, 3], "kind": ["a", "b", "a"], "body": ["login", "charged", "hi"]}, index=[7, 8, 9]
    )
    assert rlm.map("Which team?", frame, labels=LABELS, where="n > 2").to_frame()["result"].to_dict() == {
        8: "billing",
        9: "other",
    }
    groups = rlm.map("How many?", frame, group_by="kind").to_frame()
    assert groups[["kind", "result", "rows"]].values.tolist() == [["a", "2", 2], ["b", "1", 1]]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["tickets.csv", "--labels", "a", "b", "c"], "Write --labels a,b,c"),
        (["--labels", "a,", "b,", "c", "tickets.csv"], "Write --labels a,b,c"),
        (["contracts", "--schema", '{"party": "string", "days": "int"}'], "Write --fields 'party, days int'"),
        (["contracts", "--schema", '{"party": {"type": "string"}}'], "Write --fields party"),
        (["contracts", "--schema", '{"type": "string", "days": "integer"}'], "Write --fields 'type, days int'"),
        (["contracts", "--fields", "party,", "days", "int"], "--fields 'party, days int'"),
        (["contracts", "--fields", "party, days intger"], 'Did you mean "integer"'),
        (["contracts", "--fields", "notice period int"], "notice_period int"),
        (["tickets.csv", "--where", "regoin = 'north'"], 'Did you mean "region"'),
        (["tickets.csv", "--where", "region = 'nowhere'"], "No row meets the condition"),
        (["tickets.csv", "--where", "id in (select * from read_text('tickets.csv'))"], "not available"),
        (["tickets.csv", "--group-by", "regoin"], 'Did you mean "region"'),
        (["contracts/lease.pdf", "--by", "row"], "Use --by doc"),
        (["contracts/memo.txt", "--by", "row"], "has no rows"),
        (["contracts/memo.txt", "--by", "page"], "Use --by chunk"),
        (["contracts", "--where", "days > 3"], "None of the sources is a table or a log"),
        (["tickets.csv", "--name", "Region"], "Choose another --name"),
        (["tickets.csv", "--multi"], "needs --labels"),
    ],
)
@pytest.mark.slow
def test_bad_input_is_refused_with_the_right_spelling_before_anything_is_spent(cli, provider, arguments, remedy):
    done = cli("map", "Which?", *arguments)
    assert (done.returncode, remedy in done.stderr, provider.requests) == (2, True, []), done.stderr


def test_a_json_entry_of_many_lines_does_not_move_the_citations_of_later_ones(tmp_path):
    entries = [("ERROR", "boom\na\nb\nc"), *[("INFO", "same old")] * 5]
    lines = (json.dumps({"time": "2026-03-01T09:00:00Z", "level": level, "message": text}) for level, text in entries)
    (tmp_path / "app.log").write_text("\n".join(lines))
    result = rlm.map("How many?", "app.log", group_by="level", column="message")
    assert [cited.line for cited in result.citations if cited.quote == "same old"] == [2]


def test_json_lines_that_are_no_log_are_chosen_and_grouped_as_rows(tmp_path):
    rows = [{"shop": "a", "stars": 1, "body": "login \ud800"}, {"shop": "a", "stars": 5, "body": "charged"}]
    (tmp_path / "reviews.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert rlm.map("Which team?", "reviews.jsonl", labels=LABELS, where="stars > 3").counts["billing"] == 1
    assert [each["result"] for each in rlm.map("How many?", "reviews.jsonl", group_by="shop").answer] == ["2"]


def test_where_is_not_misled_by_a_tables_own_row_and_line_columns(tmp_path):
    (tmp_path / "queried.csv").write_text("_row,_line,body\n2,3,login\n1,2,charged\n")
    for source in ("queried.csv", pd.read_csv(tmp_path / "queried.csv")):
        result = rlm.map("Which team?", source, labels=LABELS, where="_row = 1")
        assert [each["result"] for each in result.answer] == ["billing"]


@pytest.mark.parametrize("source", ["many.csv", "app.log", pd.DataFrame({"body": [f"login {n}" for n in range(90)]})])
def test_a_resumed_map_has_the_rows_that_its_condition_chose_at_first(provider, tmp_path, source):
    write_tickets(tmp_path / "many.csv", 90)
    (tmp_path / "app.log").write_text("".join(f"2026-03-01 09:00:00,001 ERROR web: login {n}\n" for n in range(90)))
    stopped = rlm.map("Which team?", source, labels=LABELS, where="random() < 0.5", pack=10, max_calls=1)
    result = rlm.resume(stopped.run_id, max_calls=99)
    assert (stopped.status, result.status) == ("partial", "complete")
    assert [each["item"] for each in result.answer] == [each["item"] for each in stopped.answer]
    assert len(set(sent(provider))) == len(result.answer) == result.coverage.items < 90


def test_rows_are_chosen_and_grouped_once_and_leave_no_scratch_files(monkeypatch, home):
    opened, open_rows = [], map_source.open_rows
    monkeypatch.setattr(map_source, "open_rows", lambda *given: opened.append(given) or open_rows(*given))
    options = {"group_by": "region", "where": "amount < 7"}
    assert [each["result"] for each in rlm.map("How many?", "tickets.csv", **options).answer] == ["4", "3"]
    assert len(opened) == 1
    assert rlm.map("How many?", "tickets.csv", **options, dry_run=True).estimate.items == 2
    assert not list((home / "world" / "incoming").iterdir())
