"""Tables: their names, their rows and their types."""

import json
import random

import pytest

import rlm
from rlm.errors import UsageError
from rlm.ingest.tables import open_table
from rlm.sql import plain_csv, staging
from rlm.sql.description import describe
from rlm.sql.runner import Job

COLUMNS = [
    (["1", "-20", ""], "BIGINT", [1, -20, None]),
    (["1.5", "2", " 3.25 "], "DECIMAL(18,2)", [1.5, 2, 3.25]),
    (["0.123456", "1e-07", "2"], "DOUBLE", [0.123456, 1e-07, 2]),
    (["0.12345678901234567891", "1", "2"], "DECIMAL(38,20)", ["0.12345678901234567891", 1, 2]),
    (["1,234.50", "12.00", "(3.10)"], "DECIMAL(18,2)", [1234.5, 12, -3.1]),
    (["$1,200", "-$5", "$7.50"], "DECIMAL(18,2)", [1200, -5, 7.5]),
    (["7%", "12%", "100%"], "BIGINT", [7, 12, 100]),
    (["1000 kg", "2 kg", "3 kg"], "BIGINT", [1000, 2, 3]),
    (["€5", "$5", "€6"], "VARCHAR", None),
    (["02134", "90210", "10001"], "VARCHAR", None),
    (["12345678901234567890", "1", "2"], "VARCHAR", None),
    (["+4915112345", "+4915112346", "+4915112347"], "VARCHAR", None),
    (["12e3", "45e1", "1"], "VARCHAR", None),
    (["1", "NA", "3"], "VARCHAR", None),
    (["true", "FALSE", "True"], "BOOLEAN", [True, False, True]),
    (["2026-01-02", "2026-12-31", ""], "DATE", ["2026-01-02", "2026-12-31", None]),
    (["2026-01-02", "2026-02-30", "2026-01-03"], "VARCHAR", None),
    (
        ["2026-01-02T03:04:05Z", "2026-01-02 03:04", ""],
        "TIMESTAMP",
        ["2026-01-02 03:04:05", "2026-01-02 03:04:00", None],
    ),
    (["2026-01-02T03:00:00+02:00", "", ""], "TIMESTAMP", ["2026-01-02 01:00:00", None, None]),
    (["31/01/2026", "1/2/2026", ""], "DATE", ["2026-01-31", "2026-02-01", None]),
    (["1/31/2026 1:05 PM", "2/1/2026", ""], "TIMESTAMP", ["2026-01-31 13:05:00", "2026-02-01 00:00:00", None]),
    (["31.01.26", "01.02.26", ""], "DATE", ["2026-01-31", "2026-02-01", None]),
    (["5 Mar 2026", "March 6, 2026", "07-MAR-2026"], "DATE", ["2026-03-05", "2026-03-06", "2026-03-07"]),
    (["03/04/2026", "05/06/2026", "01/01/2026"], "VARCHAR", None),
    (["31/01/2026", "01/31/2026", "01/01/2026"], "VARCHAR", None),
    (["1e-400", "1e-07", "2"], "VARCHAR", None),
]


def test_a_column_gets_the_type_that_changes_none_of_its_values(ask):
    header = ",".join(f"c{at}" for at in range(len(COLUMNS)))
    rows = (",".join(f'"{cells[at]}"' for cells, *_ in COLUMNS) for at in range(3))
    found = ask("FROM t", {"t.csv": "\n".join([header, *rows])})
    types = [kind for _, kind, *_ in ask("DESCRIBE t").rows]
    read = list(zip(types, map(list, zip(*found.rows, strict=True)), strict=True))
    assert read == [(kind, values or cells) for cells, kind, values in COLUMNS]
    assert 't.c23 is text, as "03/04/2026" could have the day first or the month first' in " ".join(found.notes)


def test_a_report_with_a_title_semicolons_and_decimal_commas_is_its_rows(ask):
    text = "Umsatz 2026\n\nOrt;Betrag;Menge\nKöln;1.234,50;1.000\n\nBonn;0,25;2.500\n"
    assert ask("SELECT *, _source, _line, _row FROM umsatz", {"Umsatz.csv": text}).rows == [
        ["Köln", 1234.5, 1000, "Umsatz.csv", 4, 1],
        ["Bonn", 0.25, 2500, "Umsatz.csv", 6, 2],
    ]


def test_a_number_that_could_be_read_two_ways_stays_text(ask):
    found = ask("SELECT n FROM t", {"t.csv": "k;n\na;1,234\nb;2,500\n"})
    assert found.rows == [["1,234"], ["2,500"]]
    assert "could have a decimal point or a decimal comma" in found.notes[0]


def test_a_number_in_json_is_not_read_by_the_commas_of_its_neighbours(ask):
    assert ask("FROM t", {"t.jsonl": '{"n": 1.234}\n{"n": "1,5"}\n'}).rows == [["1.234"], ["1,5"]]


def test_one_odd_value_far_down_is_kept_and_named(ask):
    text = "id,amount\n" + "".join(f"{n},{n}.5\n" for n in range(30_000)) + "30000,n/a\n"
    found = ask("SELECT count(amount), max(amount) FROM t", {"t.csv": text})
    assert found.rows == [[30_001, "n/a"]]
    assert found.notes[0].startswith('t.amount is text, as line 30,002 has "n/a"')
    assert ask("SELECT max(id) FROM t").notes == []


def test_sums_are_exact_and_medians_are_not_cut(ask):
    files = {"t.csv": "k,x,big\na,0.1,99999999999.99\nb,0.2,1\n"}
    assert ask("SELECT sum(x) = 0.3 FROM t", files).rows == [[True]]
    assert ask("SELECT median(x) FROM t").rows == [[pytest.approx(0.15)]]
    assert ask("SELECT max(big * big) FROM t").rows == [[pytest.approx(1e22)]]


def test_a_rows_place_does_not_make_it_distinct(ask):
    assert ask("SELECT DISTINCT * FROM t", {"t.csv": "a,b\nx,1\nx,1\n"}).rows == [["x", 1]]


def test_the_quick_reader_gives_the_rows_that_a_map_sees(ask, session, monkeypatch):
    for module in (staging, plain_csv):
        monkeypatch.setattr(module, "LEAST_CHARS", 60)
    odd = ["", ",,", " , ,", "name,b,c", '"NAME",b,c', "x,y", "x,y,z,w", "x,y,z,", 'x,"two\nlines",z', 'x, "y",z', '""']
    odd += [
        'x,"y" ,z',
        'x,y"y,z',
        'x,"y"y,z',
        '"a,b","say ""hi""",""',
        "#x,y,z",
        "\ufeffx,y,z",
        "x,\\,z",
        'x,"a\n\nb",z',
    ]
    chance = random.Random(1)
    lines = [line for each in odd for line in [*["some,plain,words"] * chance.randint(8, 14), each]]
    found = ask("SELECT _line, * EXCLUDE (_line) FROM t", {"t.csv": "\n".join(["name,b,c", *lines])})
    corpus = session.corpus()
    rows = open_table(corpus.text(corpus.documents[0]), None).rows()
    assert found.rows == [[row.line, *(row.values.get(name) or None for name in found.columns[1:])] for row in rows]


def test_json_keeps_its_own_types_and_its_late_keys(ask):
    rows = [{"id": "7", "n": 2**62, "at": "2026-01-02", "tags": ["a"], "user": {"name": "Ann"}, "ok": True}] * 1500
    lines = "".join(json.dumps(row) + "\n" for row in [*rows, {"late": 1.5, "user": {"age": 3}, "id": ""}])
    found = ask(
        "SELECT id, n, year(t.at), tags[1], t.user.name, t.user.age, ok, late, _line FROM t", {"t.jsonl": lines}
    )
    assert found.rows[0] == ["7", 2**62, 2026, "a", "Ann", None, True, None, 1]
    assert found.rows[-1] == ["", None, None, None, None, 3, None, 1.5, 1501]


def test_tables_are_named_for_their_files(ask):
    names = ["Q1 Sales.csv", "2025/orders.csv", "2026/orders.csv", "a.csv", "a.tsv", "x/events.csv", "über.csv"]
    files = dict.fromkeys(names, "a,b\n1,2\n") | {"app.log": "2026-01-01 10:00:00 INFO up\n"}
    expected = ["2025_orders", "2026_orders", "a_csv", "a_tsv", "events", "q1_sales", "x_events", "über"]
    assert sorted(name for (name,) in ask("SHOW TABLES", files).rows) == expected
    assert ask('SELECT _source FROM "2025_orders"').rows[0][0].replace("\\", "/") == "2025/orders.csv"


def test_a_broken_table_is_named_and_spares_the_others(ask, session):
    files = {"good.csv": "a,b\nx,2\ny,3\nx,4\n", "bad.jsonl": '{"a": 1}\n{"a": \n'}
    assert ask("SELECT sum(b) FROM good", files).rows == [[9]]
    with pytest.raises(UsageError, match=r"bad\.jsonl is not valid JSON"):
        ask("FROM bad")
    (good,), (problem,) = describe(session.corpus().database, Job())
    assert (good.rows, good.columns[0].values, good.columns[1].max) == (3, ["x", "y"], 4)
    assert problem.startswith("bad: bad.jsonl is not valid JSON")


def test_a_last_row_of_totals_is_named_with_the_way_to_leave_it_out(session):
    session.load(rlm.Text("item,cost\nink,2\npaper,3\nTotal,5\n", "bill.csv"))
    database = session.corpus().database
    assert any("WHERE _line < 4" in note for note in database.query("select sum(cost) from bill", Job()).notes)
    assert database.query("select sum(cost) from bill where _line < 4", Job()).rows == [[5]]


def test_a_spreadsheets_day_numbers_stay_numbers_with_a_note(ask):
    files = {"t.csv": "orderDate,salary,time\n46037,46037,3\n46038.5,50000,46037\n"}
    found = ask("SELECT DATE '1899-12-30' + floor(orderDate)::INT, * FROM t", files)
    assert found.rows[0] == ["2026-01-15", 46037, 46037, 3]
    assert [note.partition(" may hold a spreadsheet's")[0] for note in found.notes] == ["t.orderDate"]
