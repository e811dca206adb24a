"""Parquet and SQLite: the same values through SQL, and rows for a map and a search."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from rlm.ingest.tables import open_table

ROWS = """
SELECT * FROM (VALUES
    (9007199254740993, '007', 0.1::DOUBLE, 1.25, TIMESTAMP '2026-01-02 03:04:05.678',
        [1, NULL], {'a': 'x,"y'}, 'a'::BLOB),
    (NULL, '', 1e300, NULL, NULL, [], NULL, '\\x00\\x0A'::BLOB),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (-1, E'two\\nlines', NULL, 0, NULL, NULL, {'a': E'\\n'}, NULL)
) t(id, code, ratio, price, "at", list, struct, "0")
"""


def test_parquet_keeps_its_types_and_values(ask, session, tmp_path):
    with duckdb.connect() as connection:
        connection.sql(ROWS).write_parquet(str(tmp_path / "t[1].parquet"))
    session.load([tmp_path])
    assert ask("FROM t_1_").rows == ask(ROWS).rows
    assert [row[:2] for row in ask("DESCRIBE t_1_").rows] == [row[:2] for row in ask(f"DESCRIBE {ROWS}").rows]
    (hit,) = session.corpus().search("lines").hits
    text = session.corpus().text(session.corpus().documents[0])
    assert [row.values["code"] for row in open_table(text, None).rows()] == ["007", "", "", "two\nlines"]
    ((line,),) = ask("SELECT _line FROM t_1_ WHERE id = -1").rows
    assert text.locate(text.line_start(line)) == (None, 'table "rows", row 4')
    assert "two" in hit.text


def test_every_table_of_a_live_database_is_read_and_nothing_is_changed(ask, session, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as live:
        live.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE users (id INTEGER, zip TEXT, joined TEXT, score REAL, odd);
            INSERT INTO users VALUES (1, '10001', '2026-01-02', 0.5, 1), (2, '', NULL, 2, 'x');
            CREATE TABLE "one column" (name); INSERT INTO "one column" VALUES (NULL), ('name'), (NULL);
            CREATE TABLE empty (a);
            CREATE VIEW everyone AS SELECT * FROM users;
        """)
        before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        loaded = session.load([tmp_path / "shop.db"])
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "everyone" in loaded.warnings[0]
    assert ask("SELECT id + 1, zip, year(joined), score, odd FROM shop_users").rows == [
        [2, "10001", 2026, 0.5, "1"],
        [3, "", None, 2, "x"],
    ]
    assert ask("FROM shop_one_column").rows == [[None], ["name"], [None]]
    assert ask("SELECT count(*) FROM shop_empty").rows == [[0]]


@pytest.mark.parametrize(("name", "head"), [("t.parquet", b"PAR1\x15\x04"), ("t.db", b"SQLite format 3\0")])
def test_a_damaged_file_is_refused_with_its_cause(session, tmp_path, name, head):
    (tmp_path / name).write_bytes(head + bytes(range(256)) * 8)
    (skipped,) = session.load([tmp_path]).skipped
    assert (skipped.kind, "damaged" in skipped.reason) == ("unreadable", True)


def test_each_sheet_of_a_workbook_is_a_table_whose_rows_lead_to_their_lines(ask, session, tmp_path):
    import xlsxwriter

    for name, sheets in (("book", ["Q1", "Q 2"]), ("single", ["Data"])):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            for sheet in map(book.add_worksheet, sheets):
                for row, cells in {0: ["Sales report"], 2: ["item", "n"], 3: ["a\nb", 1], 7: ["c", 2]}.items():
                    sheet.write_row(row, 0, cells)
    session.load([tmp_path])
    assert [name for (name,) in ask("SHOW TABLES").rows] == ["book_q1", "book_q_2", "single"]
    found = ask("SELECT item, n, _line FROM book_q_2").rows
    assert [row[:2] for row in found] == [["a\nb", 1], ["c", 2]]
    text = session.corpus().text(session.corpus().document("book.xlsx"))
    assert text.locate(text.line_start(found[1][2]))[1] == 'sheet "Q 2", row 8'
