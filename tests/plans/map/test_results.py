"""Results as data: workbooks, Parquet, named columns and frames."""

import csv
import datetime
import zipfile
from decimal import Decimal

import duckdb
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import rlm
from rlm.operators import typed_files

LABELS = ["billing", "auth", "other"]
ODD = """\
id,n,price,version,day,body
007,-3,12.50,1.10,2026-01-31,"=HYPERLINK(""http://x"",""login"")"
12345678901234567890,40,7.00,1.1,2026-02-01,<r><f>1+1</f></r>
9,,0.25,2,,{=A1} charged
"""


def test_a_workbook_keeps_values_as_they_are_and_has_no_formula(cli, tmp_path):
    (tmp_path / "odd.csv").write_text(ODD)
    assert (
        cli("map", "Which?", "odd.csv", "--labels", ",".join(LABELS), "--name", "=team", "--out", "o.xlsx").returncode
        == 0
    )
    header, *rows = CalamineWorkbook.from_path(tmp_path / "o.xlsx").get_sheet_by_index(0).to_python()
    assert header[3:10] == ["id", "n", "price", "version", "day", "body", "=team"]
    assert [row[3:10] for row in rows] == [
        ["007", -3, 12.5, "1.10", datetime.date(2026, 1, 31), '=HYPERLINK("http://x","login")', "auth"],
        ["12345678901234567890", 40, 7, "1.1", datetime.date(2026, 2, 1), "<r><f>1+1</f></r>", "other"],
        ["9", "", 0.25, "2", "", "{=A1} charged", "billing"],
    ]
    sheet = zipfile.ZipFile(tmp_path / "o.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"<f " not in sheet and b"<hyperlink" not in sheet


def test_rows_that_a_sheet_cannot_hold_go_on_in_the_next(monkeypatch):
    monkeypatch.setattr(typed_files, "_SHEET_ROWS", 16)
    result = rlm.map("Which?", "tickets.csv", labels=LABELS, out="o.xlsx")
    assert CalamineWorkbook.from_path("o.xlsx").sheet_names == ["results", "results 2"]
    assert list(result.to_frame()["id"]) == [f"{n:04}" for n in range(30)]


def test_parquet_is_typed_without_changing_a_value(tmp_path):
    (tmp_path / "odd.csv").write_text(ODD)
    rlm.map("Which?", "odd.csv", labels=LABELS, multi=True, out="o.parquet")
    assert duckdb.sql("select id, n, price, version, day, result from 'o.parquet'").fetchall() == [
        ("007", -3, Decimal("12.50"), "1.10", datetime.date(2026, 1, 31), ["auth"]),
        ("12345678901234567890", 40, Decimal("7.00"), "1.1", datetime.date(2026, 2, 1), []),
        ("9", None, Decimal("0.25"), "2", None, ["billing"]),
    ]


@pytest.mark.slow
def test_named_results_chain(cli, tmp_path):
    cli("map", "Which team?", "tickets.csv", "--labels", ",".join(LABELS), "--name", "team", "--out", "one.csv")
    cli(
        "map",
        "Again?",
        "one.csv",
        "--labels",
        ",".join(LABELS),
        "--name",
        "second",
        "--column",
        "body",
        "--where",
        "team = 'auth'",
        "--out",
        "two.csv",
    )
    with open(tmp_path / "two.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == [
        *("source", "line", "page", "id", "region", "amount", "body", "team", "quote", "error"),
        "second",
        "second_quote",
        "second_error",
    ]
    assert {(row["source"], row["second"]) for row in rows} == {(str(tmp_path / "tickets.csv"), "auth")} and len(
        rows
    ) == 8
    assert rlm.map("Which team?", "tickets.csv", labels=LABELS, name="team").answer[0]["team"] == "billing"


INDEXES = [
    None,
    pd.Index([30, 10, 10], name="ticket"),
    pd.date_range("2026-01-01", periods=3),
    pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
]


@pytest.mark.parametrize(
    ("index", "out"),
    [
        *((index, None) for index in INDEXES),
        *((INDEXES[1], f"o.{kind}") for kind in ("csv", "jsonl", "xlsx", "parquet")),
    ],
)
def test_a_frame_comes_back_with_its_index_and_its_own_types(index, out):
    frame = pd.DataFrame(
        {"line": [9, 8, 7], "at": pd.to_datetime(["2026-03-01"] * 3), "body": ["login", "hi", "charged"]}, index=index
    )
    found = rlm.map("Which team?", frame, labels=LABELS, column="body", name="team", out=out).to_frame()
    pd.testing.assert_frame_equal(found[list(frame)], frame, check_freq=False)
    assert (list(found)[3:], list(found["team"])) == (["team", "quote", "error"], ["auth", "other", "billing"])


def test_a_resumed_map_still_has_its_frames_index():
    frame = pd.DataFrame({"body": ["login", "hi", "charged"]}, index=["x", "y", "z"])
    stopped = rlm.map("Which team?", frame, labels=LABELS, pack=1, max_calls=1)
    assert rlm.resume(stopped.run_id, max_calls=9).to_frame()["result"].to_dict() == {
        "x": "auth",
        "y": "other",
        "z": "billing",
    }


def test_one_column_of_a_frame_keeps_its_index_and_its_missing_values_are_not_sent(provider):
    frame = pd.DataFrame({"body": pd.array(["login fails", None, "charged"], dtype="string")}, index=[2, 0, 1])
    result = rlm.map("Which team?", frame["body"], labels=["billing", "auth"])
    assert [record["item"] for record in result.answer] == ["login fails", None, "charged"]
    frame["team"] = result.to_frame()["result"]
    assert frame["team"].dropna().to_dict() == {2: "auth", 1: "billing"}
