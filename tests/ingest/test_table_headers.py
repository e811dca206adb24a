import json

import pytest

import rlm
from rlm.ingest.tables import open_table
from rlm.ingest.tables.options import TableOptions
from rlm.ingest.tables.pieces import PieceHeaders
from tests import samples

QUARTERS = ["Team", "Budget Q1", "Budget Q2", "Actual Q1", "Actual Q2"]
COMPLAINTS = "The parcel never came,Leeds\nI was charged twice,York\nMy login fails,Hull\n"


@pytest.fixture
def load(session, tmp_path):
    """Gives the stored text and the load's warnings."""

    def loaded(name, content, delimiter=None, no_header=False):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        result = session.load(tmp_path / name, table=TableOptions.given(delimiter, no_header))
        corpus = session.corpus()
        return corpus.text(corpus.document(result.loaded[0].doc_id)), result.warnings

    return loaded


def rows(text):
    return [row.values for row in open_table(text, None).rows()]


@pytest.mark.parametrize(
    "header",
    [
        ",Budget,,Actual,\nTeam,Q1,Q2,Q1,Q2\n",
        "Team,Budget,,Actual,\n,Q1,Q2,Q1,Q2\n",
        "Team,Budget,Budget,Actual,Actual\nTeam,Q1,Q2,Q1,Q2\n",
        "Spending by team,,,,\n\n,Budget,,Actual,\nTeam,Q1,Q2,Q1,Q2\n",
        "Spending by team,,,,\nTeam,Budget,,Actual,\n,Q1,Q2,Q1,Q2\n",
    ],
)
def test_a_header_of_two_rows_names_each_column_by_both(load, header):
    text, warnings = load("a.csv", header + "Ops,10,20,11,25\nDev,30,40,28,44\n")
    assert rows(text)[0] == dict(zip(QUARTERS, ["Ops", "10", "20", "11", "25"], strict=True))
    assert (len(rows(text)), warnings) == (2, [])


def test_a_header_may_have_three_rows_and_years(load):
    header = ",2024,,,,2025,,,\n,Plan,,Fact,,Plan,,Fact,\nTeam,H1,H2,H1,H2,H1,H2,H1,H2\n"
    text, _ = load("a.csv", header + "Ops,1,2,3,4,5,6,7,8\nDev,1,2,3,4,5,6,7,8\n")
    assert rows(text)[0]["2025 Fact H1"] == "7"


@pytest.mark.parametrize("first", [["", "Budget", "", "Actual"], ["Team", "Budget", "", "Actual"]])
def test_merged_header_cells_of_a_sheet_are_joined(load, first):
    sheet = {1: first, 2: ["" if first[0] else "Team", "Q1", "Q2", "Q1", "Q2"], 3: ["Ops", 10, 20, 11, 25]}
    merged = ["B1:C1", "D1:E1", *(["A1:A2"] if first[0] else [])]
    text, _ = load("a.xlsx", samples.xlsx({"S": sheet}, merged=merged))
    assert [list(row) for row in rows(text)] == [QUARTERS]


@pytest.mark.parametrize(
    ("content", "count"),
    [("name,name\nAnn,Lee\nBob,Ray\nCy,Fox\n", 3), ("name,,city\nAnn,x,Leeds\nBob,y,York\nCy,z,Hull\n", 3)],
)
def test_a_header_with_repeated_or_missing_names_takes_no_row_of_data(load, content, count):
    assert len(rows(load("a.csv", content)[0])) == count


def test_a_qualtrics_export_has_only_its_responses(load):
    ids = ",".join(json.dumps(json.dumps({"ImportId": name}, separators=",:")).replace('\\"', '""') for name in "ab")
    text, _ = load("a.csv", f"StartDate,Q1\nStart Date,How was it?\n{ids}\n2026-03-04,Slow\n")
    assert rows(text) == [{"StartDate": "2026-03-04", "Q1": "Slow"}]


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (
            COMPLAINTS,
            'took the first row for the header ("The parcel never came", "Leeds"); if it is data, give --no-h',
        ),
        ("1,Leeds\n2,York\n3,Hull\n", "its first row looks like data"),
        ("part,mass\n,kg\nbolt,2\nnut,1\nrod,4\npin,3\ncog,8\n", 'and the next row ("kg") for data'),
        ("Name,Pay\nAnn,5\nBob,6\n\nVendor,Bills\nAcme,3\n", "another table from line 5"),
        (",Budget,,Actual,\nTeam,Q1,Q2,Q3,Q4\nOps,1,2,3,4\n", 'left out the row above it ("Budget", "Actual")'),
    ],
)
def test_a_header_in_doubt_is_named(load, content, doubt):
    assert any(doubt in warning for warning in load("a.csv", content)[1])


@pytest.mark.parametrize("content", ["text,label\nhello,a\nbye,b\n", "Ort,Zahl\nKiel,1\n\nUlm,2\n"])
def test_a_plain_header_gives_no_warning(load, content):
    assert load("a.csv", content)[1] == []


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.xlsx"])
def test_no_header_makes_the_first_row_data(load, name):
    cells = dict(enumerate((line.split(",") for line in COMPLAINTS.splitlines()), 1))
    text, warnings = load(name, samples.xlsx({"S": cells}) if name == "a.xlsx" else COMPLAINTS, no_header=True)
    assert [row["column 2"] for row in rows(text)] == ["Leeds", "York", "Hull"]
    assert warnings == []


def test_other_options_give_a_new_version_and_the_old_one_keeps_its_rows(load):
    before, _ = load("a.dat", "a^b,c\n1^2,3\n")
    after, _ = load("a.dat", "a^b,c\n1^2,3\n", delimiter="^")
    assert before.document.id != after.document.id
    assert (rows(before), rows(after)) == ([{"a^b": "1^2", "c": "3"}], [{"a": "1", "b,c": "2,3"}])


@pytest.mark.parametrize("delimiter", ["", ";;", "a", '"', "\n"])
def test_a_delimiter_is_one_sign(load, delimiter):
    with pytest.raises(rlm.UsageError, match="delimiter must be one character"):
        load("a.csv", "a\n", delimiter=delimiter)


def test_a_rows_comments_are_its_last_column(load):
    sheet = {1: ["Invoice", "Amount"], 2: ["A1", 5], 3: ["A2", 6]}
    text, _ = load("a.xlsx", samples.xlsx({"S": sheet}, comments={"B2": "Disputed, do\nnot pay"}))
    assert [row["comments"] for row in rows(text)] == ["Amount: Disputed, do not pay", ""]


def test_a_run_of_the_first_edition_keeps_its_rows_and_pieces(load, session):
    text, _ = load("a.csv", ",Budget,,Actual,\nTeam,Q1,Q2,Q1,Q2\nOps,10,20,11,25\n")
    corpus = session.corpus()
    corpus.first_edition = True
    old = corpus.text(text.document)
    assert open_table(old, None).columns == ["Team", "Q1", "Q2", "Q1 2", "Q2 2"]
    assert PieceHeaders(old, 100).before(old.document.chars - 5, "11,25") == ""


WIDE = {
    "a.csv": "Ship;Berth\n" + "".join(f"vessel {n};{n}\n" for n in range(4000)),
    "a.xlsx": samples.xlsx({"S": {1: ["Ship", "Berth"], **{n + 2: [f"vessel {n}", n] for n in range(4000)}}}),
    "a.html": "<table><tr><th>Ship<th>Berth" + "".join(f"<tr><td>vessel {n}<td>{n}" for n in range(4000)),
}


@pytest.mark.parametrize(("plan", "name"), [("scan", "a.csv"), *(("map", name) for name in WIDE)])
def test_every_piece_is_sent_with_its_tables_header(tmp_path, name, plan):
    (tmp_path / name).write_bytes(WIDE[name] if name == "a.xlsx" else WIDE[name].encode())
    pieces = []

    def reply(request):
        pieces.extend(message.content for message in request.messages if "vessel" in message.content)
        return "null"

    options = {"model": rlm.FunctionModel(reply)}
    if plan == "scan":
        rlm.run("Which?", [tmp_path / name], plan="scan", **options)
    else:
        rlm.map("Count.", [tmp_path / name], by="chunk", pack=1, **options)
    assert len(pieces) > 2 and all("Berth" in piece for piece in pieces)


def test_many_columns_of_one_name_are_numbered(load):
    columns = open_table(load("a.csv", ",".join(["x"] * 20_000) + "\n" + ",".join(["1"] * 20_000))[0], None).columns
    assert (columns[1], columns[-1]) == ("x 2", "x 20000")


def test_a_json_row_just_over_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr("rlm.ingest.tables.scanner.MOST_ROW_CHARS", 2**20)
    assert len(rows(load("a.jsonl", json.dumps({"a": "x" * (2**20 - 20)}) + "\n{}" * 100)[0])) == 101
    with pytest.raises(rlm.UsageError, match="a row of over"):
        rows(load("b.jsonl", json.dumps({"a": "x" * (2**20 + 100)}))[0])


def test_the_options_reach_sql_and_maps_from_python(tmp_path):
    (tmp_path / "a.dat").write_text("late^Leeds\nlost^York\n")
    options = {"delimiter": "^", "no_header": True}
    with rlm.World() as world:
        session = world.session("tables")
        session.load(tmp_path / "a.dat", **options)
        assert session.sql('select "column 2" as city from a').rows == [{"city": "Leeds"}, {"city": "York"}]
    model = rlm.FunctionModel(lambda request: "ok")
    records = rlm.map("Say ok.", [tmp_path / "a.dat"], model=model, pack=1, **options).answer
    assert [record["item"]["column 1"] for record in records] == ["late", "lost"]
    with pytest.raises(rlm.UsageError, match="Name the files too"):
        rlm.map("Say ok.", session="tables", model=model, **options)


def test_the_rows_of_a_document_are_those_of_its_tables_each_under_its_own_header(load):
    def table(*lines):
        return "<table>" + "".join(f"<tr><td>{'</td><td>'.join(line)}</td></tr>" for line in lines) + "</table>"

    first = table(["Firm", "Jobs"], ["A|B", "5"], ["C", ""])
    second = table(["Month", "Notices", "Jobs lost"], ["July", "2", "5"])
    text, _ = load("a.html", f"<h1>Report</h1>{first}<p>A note, with a comma.</p>{second}<p>The end</p>")
    assert rows(text) == [
        {"Firm": "A|B", "Jobs": "5"},
        {"Firm": "C", "Jobs": ""},
        {"Month": "July", "Notices": "2", "Jobs lost": "5"},
    ]
    last = list(open_table(text, None).rows())[-1]
    assert text.read().split("\n")[last.line - 1] == "July | 2 | 5"
    assert list(open_table(text, None).rows(last.start)) == [last]
