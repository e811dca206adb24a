"""What the root is told of tables and of money, and how it uses them."""

import json
import sqlite3
from contextlib import closing

import pytest

import rlm
from tests.scripts import root

ORDERS = "id,customer,total\n1,c1,9.50\n2,c2,3.25\n3,c1,1.00\n"


def first_message(provider):
    return provider.requests[0].prompt


def test_the_root_joins_three_formats_in_one_turn(provider, tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    (tmp_path / "refunds.jsonl").write_text('{"order": 1, "amount": 2.5}\n{"order": 3, "amount": 1}\n')
    with closing(sqlite3.connect(tmp_path / "crm.db")) as crm:
        crm.executescript("CREATE TABLE people (id, name); INSERT INTO people VALUES ('c1', 'Ann'), ('c2', 'Bo')")
    (tmp_path / "core.bin").write_bytes(bytes(range(9)) * 100)
    query = """SELECT name, sum(total - coalesce(amount, 0)) AS net FROM orders o
        JOIN crm_people p ON p.id = customer LEFT JOIN refunds r ON r."order" = o.id GROUP BY 1 ORDER BY 1"""
    provider.script = root(f"FINAL(sql({query!r}))")
    assert rlm.run("Who paid what?", tmp_path).answer == [{"name": "Ann", "net": 7}, {"name": "Bo", "net": 3.25}]
    told = first_message(provider)
    assert '- orders, 3 rows, from "orders.csv": id BIGINT 1 to 3; customer VARCHAR ("c1", "c2"); total DECIMAL' in told
    assert '"order" BIGINT' in told
    assert '- Not text: "core.bin"' in told


@pytest.mark.slow
def test_the_tables_take_a_fixed_space(provider):
    wide = ",".join(f"column_{n}" for n in range(70)) + "\n" + ",".join(["some words"] * 70) + "\n"
    provider.script = root("FINAL(1)")
    rlm.run("What is here?", [rlm.Text(wide, f"t{n}.csv") for n in range(40)])
    assert len(first_message(provider)) < 8000
    assert 'more: see `sql("SHOW TABLES")`' in first_message(provider)


def test_the_root_knows_its_cap_the_prices_and_what_it_has_spent(provider):
    provider.script = root("print(1)", "FINAL(1)")
    result = rlm.run("What is here?", rlm.Text("words", "a.txt"), max_cost=2)
    assert "The whole run may use $2. " in first_message(provider)
    assert "root $1 and $5; subcall $1 and $5; bulk $1 and $5." in first_message(provider)
    _, sent, got = provider.billed[0]
    assert provider.requests[1].prompt.endswith(f"[Spent so far: ${(sent + 5 * got) / 1e6:.3f} of $2]")
    assert result.status == "complete"


def test_a_resumed_run_sees_the_same_rows_and_pays_for_no_turn_again(provider):
    provider.script = root("print(sql('SELECT random(), * FROM orders'))", "print(2)", "print(3)", "FINAL(1)")
    stopped = rlm.run("What is here?", rlm.Text(ORDERS, "orders.csv"), max_turns=2)
    provider.requests.clear()
    assert rlm.resume(stopped.run_id, max_turns=9).status == "complete"
    assert len(provider.requests) == 2


@pytest.mark.parametrize(("fields", "shown_last"), [(20, "field_19 BIGINT)"), (60, "...")])
def test_a_nested_column_shows_its_fields_or_that_they_were_cut(provider, fields, shown_last):
    row = json.dumps({"inner": {f"field_{n}": n for n in range(fields)}})
    provider.script = root("FINAL('x')")
    rlm.run("What?", rlm.Text(f"{row}\n{row}\n", "rows.jsonl"))
    assert first_message(provider).partition("STRUCT(")[2].partition(' ("')[0].endswith(shown_last)
