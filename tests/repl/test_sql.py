"""`sql` and the aids to reading, in both kinds of sandbox."""

import asyncio
import time

import pytest

import rlm
from rlm.repl import Limits, Repl, host_function, host_functions
from rlm.repl.clock import off_the_clock
from rlm.world.functions import CorpusFunctions
from rlm.world.querying import QueryFunctions

LOG = "".join(
    f"2026-01-01 10:00:0{n} ERROR job {n} failed\njava.io.IOException: disk\n\tat a.B.c(B.java:{n})\n"
    for n in (3, 1, 2)
)
SOURCES = [
    rlm.Text("id,day,note\n1,03/04/2026,a\n2,05/06/2026,\n", "orders.csv"),
    rlm.Text(LOG + "2026-01-01 10:00:02 INFO done\n", "app.log"),
    rlm.Text("".join(f"line {n}\n" for n in range(1, 10)), "a.txt"),
]


@pytest.fixture(params=["none", "monty"])
def run(request, session):
    session.load(SOURCES)
    functions = host_functions(CorpusFunctions(session.corpus), QueryFunctions(session.corpus, 2048))

    async def main(*cells, **limits):
        async with Repl(request.param, functions, Limits(**limits)) as repl:
            return [(await repl.run(cell)).output for cell in cells]

    return lambda *cells, **limits: asyncio.run(main(*cells, **limits))


@pytest.mark.slow
def test_a_result_is_a_list_of_dicts_that_prints_as_a_table(run):
    shown, plain, empty, long, cut, wrong = run(
        "rows = sql('FROM orders')\nrows",
        "print(rows[0], rows.query, rows.columns, len(rows), rows == list(rows), sql('SELECT day FROM orders')[1])",
        "print(sql('SELECT id FROM orders WHERE id > 5'))",
        "f'{sql(\"FROM range(60)\")}'[-26:]",
        "big = sql('FROM range(100001)')\nlen(big), big.total",
        "sql('FROM order_')",
    )
    assert shown.startswith("id | day | note\n1 | 03/04/2026 | a\n2 | 05/06/2026 | NULL\n[2 rows]\n[orders.day is text")
    first, columns = {"id": 1, "day": "03/04/2026", "note": "a"}, ["id", "day", "note"]
    assert plain == f"{first} FROM orders {columns} 2 True {{'day': '05/06/2026'}}\n"
    assert (empty, long) == ("id\n[0 rows]\n", "'49\\n[showing 50 of 60 rows]'\n")
    assert cut.startswith("(100000, 100001)\n[A query gave 100,001 rows, and the list holds only the first 100,000.")
    assert 'Did you mean "orders"?' in wrong


@pytest.mark.parametrize("run", ["none"], indirect=True)
def test_a_slice_of_a_result_prints_as_a_table(run):
    assert run("print(sql('SELECT id FROM orders')[1:])") == ["id\n2\n[1 row]\n"]


@pytest.mark.slow
def test_a_query_ends_with_its_cell(run):
    _, stopped, after = run("x = 1", "sql('SELECT sum(hash(range)) FROM range(1000000000000)')", "x", cell_seconds=1)
    assert "time limit of 1 s" in stopped
    assert after == "1\n"


def test_logs_are_grouped_by_whole_entries(run):
    failures = "ERROR job * failed ... java.io.IOException"
    whole, text, times = run("patterns(docs['app.log'])", "patterns(docs['app.log'].text)", "docs['app.log'].times")
    assert whole == f"[2 patterns]\n3x from app.log:1: {failures}\n1x from app.log:10: INFO done\n"
    assert text == "[2 patterns]\n3x from line 1: * * ERROR job * failed\n1x from line 10: * * INFO done\n"
    assert times == "('2026-01-01 10:00:01', '2026-01-01 10:00:03')\n"


def test_text_is_read_with_its_line_numbers(run):
    around, one, shown, counts, ranked = run(
        "hits = grep('line [128]', context=1)\nhits",
        "print(hits[2], hits[0].before, hits[0].after)",
        "print(docs['a.txt'].show(2, 3))\ndocs['a.txt'].show(9, 20)",
        "dict(grep('o', count_by='source'))",
        "search('line', limit=1)",
    )
    assert around == "[3 hits]\na.txt\n1: line 1\n2: line 2\n3- line 3\n--\n7- line 7\n8: line 8\n9- line 9\n"
    assert one == "a.txt:8\n7- line 7\n8: line 8\n9- line 9 [] ['line 2']\n"
    assert (shown, counts) == ("2: line 2\n3: line 3\n9: line 9\n", "{'app.log': 7, 'orders.csv': 1}\n")
    assert ranked.startswith("[the best passage; search only ranks, so count with grep or sql]\n")


def test_building_is_off_the_cells_clock():
    @host_function()
    def chunks(size):
        with off_the_clock():
            time.sleep(1)
        return []

    async def main():
        async with Repl("none", {"chunks": chunks}, Limits(cell_seconds=0.7)) as repl:
            return await repl.run("chunks()")

    assert asyncio.run(main()).output == "[]\n"
