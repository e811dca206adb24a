"""`rlm sql` and `rlm tables`, and the same from Python and from `exec`."""

import json

import duckdb
import pytest

import rlm


@pytest.fixture(autouse=True)
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text("name,amount,day\n=cmd(),1.50,2026-01-02\nBo,-2,\n")


@pytest.mark.slow
def test_the_command_python_and_exec_give_the_same_rows(cli, tmp_path):
    query = "SELECT sum(amount) AS total, min(day) AS first FROM orders"
    printed = json.loads(cli("sql", query, "orders.csv", "--session", "s", "--json").stdout)
    assert (printed["columns"], printed["truncated"]) == (["total", "first"], False)
    assert printed["rows"] == [{"total": -0.5, "first": "2026-01-02"}]
    with rlm.World() as world:
        session = world.session("s")
        assert session.sql(query).model_dump() == printed
        assert session.exec(query, language="sql").output == "total | first\n-0.5 | 2026-01-02\n[1 row]\n"
        assert session.exec("FROM nowhere", language="sql").exit_code == 1
        (table,) = session.tables().tables
    assert (table.name, table.rows, [each.type for each in table.columns]) == (
        "orders",
        2,
        ["VARCHAR", "DECIMAL(18,2)", "DATE"],
    )


def test_a_cut_result_gives_its_true_size(cli):
    done = cli("sql", "SELECT name FROM orders ORDER BY amount", "orders.csv", "--limit", "1")
    assert (done.stdout, done.stderr) == ("name\nBo\n", "1 of 2 rows; --out FILE writes them all\n")


@pytest.mark.slow
def test_results_are_written_in_three_formats(cli, tmp_path):
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        assert cli("sql", "FROM orders", "orders.csv", "--out", name).stderr == f"2 rows written to {name}\n"
    assert (
        tmp_path / "out.csv"
    ).read_bytes() == b"\xef\xbb\xbfname,amount,day\r\n'=cmd(),1.5,2026-01-02\r\nBo,-2.0,\r\n"
    assert json.loads((tmp_path / "out.jsonl").read_text().split("\n")[1]) == {"name": "Bo", "amount": -2, "day": None}
    with duckdb.connect() as connection:
        assert connection.read_parquet(str(tmp_path / "out.parquet")).sum("amount").fetchall() == [(-0.5,)]


def test_an_input_is_never_overwritten(cli):
    done = cli("sql", "FROM orders", "orders.csv", "--out", "orders.csv")
    assert (done.returncode, "is also an input" in done.stderr) == (2, True)


def test_tables_are_listed_and_an_unread_file_makes_the_result_partial(cli, tmp_path):
    (tmp_path / "more.xlsx").write_bytes(b"")
    done = cli("tables", ".")
    assert done.stdout.startswith("orders: 2 rows, from orders.csv\n")
    assert "  amount  DECIMAL(18,2)  -2.0 to 1.5\n" in done.stdout
    assert (done.returncode, "skipped more.xlsx" in done.stderr) == (3, True)


def test_deleting_a_session_deletes_its_tables(cli, home):
    cli("tables", "orders.csv", "--session", "s")
    assert list(home.glob("**/*.parquet"))
    cli("delete", "s")
    assert not list(home.glob("**/*.parquet"))
