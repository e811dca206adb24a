import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlm.errors import UsageError
from rlm.ingest.tables import all_columns, is_table, open_table, opening, pick_columns, read_rows, scanner
from rlm.store import text as stored_text
from rlm.store.documents import Document
from tests import samples

CLEAN = 'id,text,team\n1,"Hello, you",ops\n2,Bye,dev\n'
ROWS = [{"id": "1", "text": "Hello, you", "team": "ops"}, {"id": "2", "text": "Bye", "team": "dev"}]


class Held(stored_text.StoredText):
    """Text in memory, since hundreds of loads would be slow."""

    def __init__(self, text, source="t.csv"):
        self._text = text
        self.document = Document(
            1, "d", "s", source, None, True, None, "{}", 1, text, len(text), len(text), text.count("\n") + 1
        )

    def read(self, start=0, end=None):
        return self._text[start:end]

    def line_at(self, offset):
        return self._text.count("\n", 0, offset) + 1


def values(text, source="t.csv"):
    return [row.values for row in open_table(Held(text, source), None).rows()]


@pytest.fixture
def load(session, tmp_path):
    def loaded(name, content):
        (tmp_path / name).write_bytes(content)
        session.load(tmp_path / name)
        corpus = session.corpus()
        return corpus.text(next(document for document in corpus.documents if name in document.source))

    return loaded


SAVED = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "semicolons": "id;text;team\n1;Hello, you;ops\n2;Bye;dev\n",
    "tabs": "id\ttext\tteam\n1\tHello, you\tops\n2\tBye\tdev\n",
    "pipes": "id|text|team\n1|Hello, you|ops\n2|Bye|dev\n",
    "markdown": "| id | text | team |\n|---|---|---|\n| 1 | Hello, you | ops |\n| 2 | Bye | dev |\n",
    "sep line": "sep=;\nid;text;team\n1;Hello, you;ops\n2;Bye;dev\n",
    "title": "Tickets\n" + CLEAN,
    "padded title": "Tickets,,\n,,\n" + CLEAN,
    "title with commas": "Tickets, March, all teams\n" + CLEAN,
    "title with a comma over semicolons": "Tickets, March\nid;text;team\n1;Hello, you;ops\n2;Bye;dev\n",
    "notes": "Tickets\nExported,2024-03-01\nBy,Ann\n\n" + CLEAN,
    "comments": "# Exported: today\n# Source: Paris, France, Europe\n" + CLEAN,
    "group names": "Ticket,,Owner\n" + CLEAN,
    "blank rows": '\n\nid,text,team\n\n1,"Hello, you",ops\n,,\n  \n2,Bye,dev\n,,\n\n',
    "all quoted": '"id","text","team"\n"1","Hello, you","ops"\n"2","Bye","dev"\n',
    "spaces after commas": 'id, text, team\n1, "Hello, you", ops\n2, Bye, dev\n',
    "padded names": CLEAN.replace("id,text,team", " id ,text ,team\xa0"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows": CLEAN.replace("\n", ",,\n").replace("team,,", "team"),
    "margin": ',id,text,team\n,1,"Hello, you",ops\n,2,Bye,dev\n',
    "joined": CLEAN.replace("2,Bye", "ID,Text,Team\n2,Bye"),
    "joined with a mark": CLEAN.replace("2,Bye", '\ufeff"id","text","team"\n2,Bye'),
    "fenced": f"```csv\n{CLEAN}```\n",
    "fenced array": f"```json\n{json.dumps(ROWS)}\n```\n",
    "array": json.dumps(ROWS),
    "pretty array": json.dumps(ROWS, indent=2),
    "joined arrays": json.dumps(ROWS[:1]) + "\n" + json.dumps(ROWS[1:]),
    "comment and last comma": "// exported\n" + json.dumps(ROWS)[:-1] + ",]",
    "wrapped": json.dumps({"count": 2, "tags": ["a"], "data": ROWS, "errors": []}, indent=1),
    "wrapped twice": json.dumps({"hits": {"total": 2, "hits": ROWS}}),
    "lines": "\n\n".join(map(json.dumps, ROWS)),
    "pretty objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_gives_the_same_rows_however_it_was_saved(way):
    table = open_table(Held(SAVED[way], "stdin"), "ignored")
    assert (table.columns, [row.values for row in table.rows()]) == (["id", "text", "team"], ROWS)


def test_encodings_and_archives_give_the_same_rows(load):
    files = {
        "a.csv": CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "b.csv.gz": gzip.compress(CLEAN.encode("utf-8-sig")),
        "c.zip": samples.zipped({"x.csv": CLEAN}),
    }
    for name, content in files.items():
        text = load(name, content)
        assert (is_table(text), read_rows(text, 0)) == (True, (ROWS, None))


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, you", "Bye", "One, two, three"],
        ["Smith, John", "Doe, Jane"],
        ["1,5", "2,5"],
        ["a;b", "c", "d"],
        ['"Hi" she said', 'a 5" nail'],
    ],
)
def test_one_column_keeps_its_punctuation(lines):
    assert values("\n".join(["text", *lines])) == [{"text": line} for line in lines]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Survey of March\n\ntext\n"a, b"\nc\n', [{"text": "a, b"}, {"text": "c"}]),
        ("Staff\nname,team\nAnn,ops\n", [{"name": "Ann", "team": "ops"}]),
        ("Sales\nland,2020,2021\nFR,1,2\n", [{"land": "FR", "2020": "1", "2021": "2"}]),
        ("name;price, EUR\ntea;1,5\n", [{"name": "tea", "price, EUR": "1,5"}]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", [{"id": "1", "tags": "a;b;c"}, {"id": "2", "tags": "d;e;f"}]),
        ("# of items,name\n3,tea\n", [{"# of items": "3", "name": "tea"}]),
        (",a,b\nr,x,y\n", [{"column 1": "r", "a": "x", "b": "y"}]),
        ("a,A,,a 2\n1,2,3,4\n", [{"a": "1", "A 3": "2", "column 3": "3", "a 2": "4"}]),
        ("1,tea\n2,milk\n", [{"column 1": "1", "column 2": "tea"}, {"column 1": "2", "column 2": "milk"}]),
        ("a,b\n1\n2,x,,y\n", [{"a": "1", "b": ""}, {"a": "2", "b": "x", "column 4": "y"}]),
        ("who,said\nAnn,hi, you\n", [{"who": "Ann", "said": "hi", "column 3": " you"}]),
        ("a,b\n", []),
        ("\n \n", []),
    ],
)
def test_each_cell_lands_under_its_own_name(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ('"say ""hi"", then\n\ngo"', 'say "hi", then\n\ngo'),
        ('a 5" nail', 'a 5" nail'),
        ('"Hi, you" she said', '"Hi, you" she said'),
        ('"say \\"hi\\", then go"', 'say "hi", then go'),
        ('"' + "x" * 200_000 + '"', "x" * 200_000),
    ],
    ids=["doubled", "inches", "stray", "backslashed", "long"],
)
def test_quotes_stay_within_their_cell(written, read):
    assert values(f"a,b,c\n1,{written},x\n2,y,z\n") == [{"a": "1", "b": read, "c": "x"}, {"a": "2", "b": "y", "c": "z"}]


@pytest.mark.parametrize("last", ["plain", 'a nail of 5"', '"Hi" she said'])
def test_tsv_without_quoting_keeps_every_row(last):
    assert [row["b"] for row in values(f'a\tb\n1\t"open\n2\t{last}\n')] == ['"open', last]


@given(
    st.lists(st.lists(st.text('ab ,;"\n語', max_size=6), min_size=2, max_size=2), max_size=6), st.sampled_from(",;\t|")
)
def test_what_the_csv_module_writes_is_read_back(cells, delimiter):
    rows = [[str(number), *row] for number, row in enumerate(cells)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([["n", "x", "y"], *rows])
    assert [list(row.values()) for row in values(file.getvalue())] == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,x\n2,"open\n3,y\n', "quote that is not closed properly in the row on line 3"),
        ('a,b\n1,"open\n2,y\n3,"z"\n', "quote that is not closed properly in the row on line 2"),
        ('"a,b\n1,x\n', "quote that is not closed properly in the row on line 1"),
        ("a,b\n1,x\nb,a\ny,2\n", "repeats its header on line 3 with the columns in another order"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "not valid JSON from line 2 on"),
        ('[{"a": 1},\n{"a": 2}', "line 2 on: the file ends inside an array"),
        ('{"x": [{"a": 1}], "y": [{"a": 2}]}', '2 arrays that could be its rows, the first on line 1: "x", "y"'),
        ('{"a": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_broken_or_ambiguous_file_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=message):
        values(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Title\n\na,b\n1,"é\ny"\n\n2,z', [(4, '1,"é\ny"'), (7, "2,z")]),
        ('[\n {"a":\n 1},\n\n "é"]', [(2, '{"a":\n 1}'), (5, '"é"')]),
    ],
)
def test_a_row_knows_its_line_and_its_text(text, expected):
    assert [(row.line, text[row.start : row.end]) for row in open_table(Held(text, "stdin"), None).rows()] == expected


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("t.json", '[1.5, "a", null, [2]]', [{"value": 1.5}, {"value": "a"}, {"value": None}, {"value": [2]}]),
        ("t.json", '{"names": ["a"]}', [{"value": "a"}]),
        ("t.json", '{"data": []}', []),
        ("t.jsonl", '{"id": 1, "tags": ["a"]}', [{"id": 1, "tags": ["a"]}]),
        ("t.jsonl", '[1, "a"]\n[2, "b"]\n', [{"value": [1, "a"]}, {"value": [2, "b"]}]),
        ("t.jsonl", '{"a": NaN, "b": "\\ud83d!"}', [{"a": None, "b": "\ufffd!"}]),
        ("t.csv", "[id],[name]\n1,a", [{"[id]": "1", "[name]": "a"}]),
    ],
)
def test_json_values_keep_their_types(source, text, expected):
    assert values(text, source) == expected


NUMBERED = [{"n": str(n), "text": f'line\n"{n}" 語' * (n % 4)} for n in range(40)]


def _as_csv(rows):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    return file.getvalue()


def _pages(text):
    rows, offset, count = [], 0, 0
    while offset is not None:
        page, offset = read_rows(text, offset)
        rows, count = rows + page, count + 1
    return rows, count


@pytest.mark.parametrize("piece", [1, 7, 50])
@pytest.mark.parametrize(
    "text",
    [
        _as_csv(NUMBERED),
        json.dumps(NUMBERED, indent=1),
        json.dumps({"a": NUMBERED}),
        "\n".join(map(json.dumps, NUMBERED)),
    ],
    ids=["csv", "array", "wrapped", "lines"],
)
def test_rows_are_whole_across_pieces_and_pages(text, piece, monkeypatch):
    monkeypatch.setattr(stored_text, "_STREAM_CHARS", piece)
    monkeypatch.setattr(scanner, "_PIECE_CHARS", piece)
    monkeypatch.setattr(opening, "_PAGE_CHARS", 300)
    rows, count = _pages(Held(text, "stdin"))
    assert rows == NUMBERED
    assert count > 2


def test_a_number_is_not_cut_at_the_end_of_a_piece(monkeypatch):
    monkeypatch.setattr(scanner, "_PIECE_CHARS", 3)
    numbers = [-1.5e-30 * n for n in range(30)]
    assert [row["value"] for row in values(json.dumps(numbers), "t.json")] == numbers


BOOK = {
    "Empty": {},
    "Sales": {1: ["Report"], 3: ["id", "note"], 4: [1, "two\nlines"], 5: [2, "# Sheet: Costs"], 9: [3, "a, b"]},
    "Costs": {2: ["item", "cost"], 3: ["rent", 900]},
}


def test_a_sheet_is_chosen_in_any_case_and_keeps_its_row_numbers(load):
    table = open_table(load("b.xlsx", samples.xlsx(BOOK)), " sales")
    assert [(row.line, *row.values.values()) for row in table.rows()] == [
        (4, "1", "two\nlines"),
        (5, "2", "# Sheet: Costs"),
        (9, "3", "a, b"),
    ]


def test_several_sheets_with_data_need_a_choice(load):
    text = load("b.xlsx", samples.xlsx(BOOK))
    with pytest.raises(UsageError, match=r'2 sheets with data: "Sales", "Costs"\. Choose one with --sheet'):
        open_table(text, None)
    with pytest.raises(UsageError, match=r'no sheet "cost". Did you mean "Costs"\? Its sheets are "Empty", "Sales"'):
        open_table(text, "cost")


def test_the_only_sheet_with_data_needs_no_name(load):
    text = load("b.xls", samples.xls({"Cover": {1: ["Costs of March"]}, "Costs": BOOK["Costs"]}))
    assert is_table(text)
    assert [(row.line, row.values) for row in open_table(text, None).rows()] == [(3, {"item": "rent", "cost": "900"})]
    assert read_rows(text, 0) == ([{"item": "rent", "cost": "900"}], None)


def test_a_read_me_sheet_is_not_data(load):
    text = load("b.xlsx", samples.xlsx({"Read Me": {1: ["From the ledger"], 2: ["In euros"]}, "Costs": BOOK["Costs"]}))
    assert open_table(text, None).columns == ["item", "cost"]


def test_pages_of_a_workbook_cover_every_sheet(load, monkeypatch):
    monkeypatch.setattr(opening, "_PAGE_CHARS", 1)
    rows, count = _pages(load("b.xlsx", samples.xlsx(BOOK)))
    assert ([row["sheet"] for row in rows], count) == (["Sales", "Sales", "Sales", "Costs"], 4)
    assert rows[-1] == {"sheet": "Costs", "item": "rent", "cost": "900"}


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("/a.zip!/x.CSV", "text\nhello", True),
        ("/x.jsonl.gz", '{"a": 1}', True),
        ("https://example.test/x.tsv?v=1.2", "a\tb", True),
        ("stdin", CLEAN, True),
        ("/x.txt", SAVED["title"], True),
        ("stdin", SAVED["lines"], True),
        ("/x.json", SAVED["array"], True),
        ("/x.json", json.dumps({"data": ROWS}), True),
        ("/package.json", '{"name": "x", "files": ["a", "b", "c", "d", "e", "f"]}', False),
        ("/app.log", SAVED["lines"], False),
        ("/x.py", CLEAN, False),
        ("stdin", "Well, it rained\nThen, it stopped\nLater, it snowed\n", False),
        ("stdin", "2024-03-01 10:00:00,123 INFO up\n" * 5, False),
        ("stdin", "INFO|main|started\nINFO|main|ready\nWARN|disk|full\n", False),
        ("stdin", "[1] 4242\n[2] 4243\n", False),
        ("stdin", "f(a,b);\ng(c,d);\nh(e,f);\n", False),
    ],
    ids=range(16),
)
def test_only_plain_tables_count_as_tables(source, text, expected):
    assert is_table(Held(text, source)) is expected


def test_columns_are_picked_whatever_their_case():
    table = open_table(Held('ID,Text,"City, State"\n1,a,b\n'), None)
    assert pick_columns(table, []) == []
    assert pick_columns(open_table(Held("id,Full Name\n"), None), ["full_name"]) == ["Full Name"]
    assert pick_columns(table, [" text", "city, state", "TEXT"]) == ["Text", "City, State"]
    assert pick_columns(table, ["text, id"]) == ["Text", "ID"]
    with pytest.raises(UsageError) as caught:
        pick_columns(table, ["id,TXT"])
    assert str(caught.value) == (
        't.csv has no column "TXT". Did you mean "Text"? Its columns are "ID", "Text", "City, State".'
    )


def test_a_key_that_first_shows_late_can_be_picked():
    table = open_table(Held('{"a": 1}\n' * 1500 + '{"Late": 2}', "t.jsonl"), None)
    assert (table.columns, pick_columns(table, ["late"])) == (["a"], ["Late"])


def test_the_columns_of_several_tables_are_joined_whatever_their_case():
    tables = [open_table(Held(text), None) for text in ("id,Text\n", "TEXT,team,ID\n")]
    assert all_columns(tables) == ["id", "Text", "team"]
