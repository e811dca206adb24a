"""The sql plan with a scripted model."""

import json

import pytest

import rlm
from rlm.errors import UsageError
from rlm.plans.sql.doubts import must_count, wrong_shape
from rlm.plans.sql.wording import periods
from rlm.sql.database import Result

SALES = "city,kind,amount\nOslo,book,5\nOslo,map,7\nBern,book,11\n"
LOG = "2026-03-01 09:00:00 INFO began\n2026-03-01 09:01:00 ERROR lease could not be renewed\n"
TOTAL = "SELECT sum(amount) FROM sales"


@pytest.fixture
def ask(tmp_path, provider):
    (tmp_path / "sales.csv").write_text(SALES)
    (tmp_path / "app.log").write_text(LOG)

    def run(*replies, **options):
        provider.script = lambda seen: replies[seen.turn]
        return rlm.run("How much was sold?", [tmp_path], plan="sql", **options)

    return run


def query(text):
    return json.dumps({"query": text})


def body(request):
    return json.dumps(request.body)


@pytest.mark.parametrize("reply", [query(TOTAL), f"{TOTAL};", f"Here:\n```sql\n{TOTAL};\n```\nDone."])
def test_the_answer_is_the_result_and_its_query_is_cited(ask, provider, reply):
    result = ask(reply)
    assert (result.answer, result.status, result.plan) == (23, "complete", "sql")
    assert [(cited.query, cited.source.endswith("sales.csv")) for cited in result.citations] == [(TOTAL, True)]
    (seen,) = provider.requests
    assert "'Oslo', 'Bern'" in seen.system and "from 5 to 11" in seen.system and "CREATE TABLE events" in seen.system


def test_several_rows_come_as_records(ask):
    result = ask(query("SELECT city, sum(amount) AS sold FROM sales GROUP BY city ORDER BY city"))
    assert result.answer == [{"city": "Bern", "sold": 11}, {"city": "Oslo", "sold": 12}]


@pytest.mark.parametrize(
    ("first", "told"),
    [
        ("SELECT sum(amuont) FROM sales", "amount"),
        ("SELECT sum(amount) FROM events", "needs sales.amount"),
        ("SELECT 23", "reads no table"),
        ("DROP VIEW sales", "failed"),
        (f"{TOTAL}; {TOTAL}", "failed"),
        ("SELECT sum(amount) FROM sales WHERE city = 'oslo'", "found nothing"),
        ("SELECT count(*) FROM sales WHERE city = 'oslo'", "found nothing"),
        ("SELECT line FROM events WHERE level = 'INFO' AND line = 2", "found nothing"),
    ],
)
def test_an_error_or_an_empty_result_goes_back_once(ask, provider, first, told):
    result = ask(query(first), query(TOTAL))
    assert result.answer == 23 and told in body(provider.requests[1]).rpartition('"user"')[2]
    assert any(first in warning for warning in result.warnings) == (told == "found nothing")


def test_a_zero_from_listed_values_stands(ask):
    assert ask(query("SELECT count(*) FROM sales WHERE city = 'Bern' AND kind = 'map'")).answer == 0


def test_a_result_that_stays_empty_is_the_answer_with_a_warning(ask):
    nothing = query("SELECT * FROM sales WHERE amount > 99")
    result = ask(nothing, nothing)
    assert result.answer == [] and "No row matched" in result.warnings[0]


def test_a_second_failure_ends_the_run_with_no_answer(ask, provider):
    result = ask(query("SELECT a FROM sales"), query("SELECT b FROM sales"))
    assert (result.status, result.answer, len(provider.requests)) == ("failed", None, 2)
    assert "SELECT b FROM sales" in result.message


def test_a_model_may_decline(ask):
    result = ask(query(None))
    assert (result.answer, result.citations) == ("not found", [])


def test_the_result_takes_the_shape_of_a_schema(ask):
    schema = {"type": "object", "properties": {"sold": {"type": "integer"}}, "required": ["sold"]}
    assert ask(query(TOTAL), query("SELECT sum(amount) AS sold FROM sales"), schema=schema).answer == {"sold": 23}


def test_a_long_result_is_cut_and_says_so(ask):
    result = ask(query("SELECT amount FROM sales, range(500)"))
    assert len(result.answer) == 1000 and "1,000 of 1,500 rows" in result.warnings[0]


def test_tables_that_do_not_fit_are_named_and_the_nearest_is_kept(tmp_path, ask, provider, configure):
    for number in range(12):
        (tmp_path / f"a{number}.csv").write_text(",".join(f"column_{at}" for at in range(12)) + "\n" + "1," * 11 + "1")
    configure(models={"root": {"input_price": 1, "output_price": 5, "context_window": 2500}})
    provider.script = lambda seen: query(TOTAL)
    result = rlm.run("What is the amount of the sales?", [tmp_path], plan="sql")
    assert "CREATE TABLE sales" in provider.requests[0].system and "was not shown" in result.warnings[0]


def test_the_model_is_shown_values_that_the_question_may_mean(tmp_path, provider):
    (tmp_path / "people.csv").write_text(
        "name,n\n" + "".join(f"Person {at},1\n" for at in range(30)) + "Zoë O'Hara,2\n"
    )
    provider.script = lambda seen: query("SELECT sum(n) FROM people")
    rlm.run("How many has zoe hara?", [tmp_path], plan="sql")
    assert "O''Hara'" in body(provider.requests[0])


def test_with_no_table_nothing_is_spent(provider):
    with pytest.raises(UsageError, match="nothing to query"):
        rlm.run("How many?", [rlm.Text("Only prose.", "notes.txt")], plan="sql")
    assert provider.requests == []


def test_a_resumed_run_does_not_pay_for_its_first_query_again(ask, provider):
    stopped = ask(query("SELECT a FROM sales"), query(TOTAL), max_calls=1)
    assert stopped.status == "partial"
    assert rlm.resume(stopped.run_id, max_calls=2).answer == 23 and len(provider.requests) == 2


def test_the_condition_that_no_row_meets_is_named(ask, provider):
    result = ask(query("SELECT count(*) FROM sales WHERE city = 'Oslo' AND amount > 500"), query(TOTAL))
    assert "no row has amount > 500." in body(provider.requests[1]) and "found nothing" in result.warnings[0]


def test_the_log_and_the_dates_that_a_question_names_are_spelt_out(tmp_path, provider):
    for name in ("billing_2k.log", "web_2k.log"):
        (tmp_path / name).write_text(LOG)
    provider.script = lambda seen: query("SELECT count(*) FROM events")
    rlm.run("How many lines did Billing log in December 2026?", [tmp_path], plan="sql")
    sent = body(provider.requests[0])
    assert "The Billing log is source = 'billing_2k.log'." in sent and "web_2k.log'." not in sent
    assert ">= '2026-12-01' AND < '2027-01-01'" in sent


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("in the last quarter of 2024", [("2024-10-01", "2025-01-01")]),
        ("Q2 2024 or the first half of 2025", [("2024-04-01", "2024-07-01"), ("2025-01-01", "2025-07-01")]),
        ("on 3 May 2024, May 3 2024, the 3rd of May 2024 or 21st May 2024", []),
        ("by the end of May 2024", []),
    ],
)
def test_a_period_is_told_from_a_day(words, expected):
    assert [period[1:] for period in periods(words)] == expected


@pytest.mark.parametrize(
    ("question", "text", "columns", "told"),
    [
        ("How many were sold?", "SELECT city FROM sales", ["city"], "asks for one number"),
        ("How many in each city?", "SELECT count(*) FROM sales GROUP BY city", ["count_star()"], "Select city as well"),
        ("How many in each city?", "SELECT city, count(*) FROM sales GROUP BY city", ["city", "count_star()"], ""),
        ("Which?", "SELECT kind FROM sales WHERE a = 1 OR a = 2 AND b = 3", ["kind"], "no brackets"),
        ("Which?", "SELECT kind FROM sales WHERE (a = 1 OR a = 2) AND b = 'x or y'", ["kind"], ""),
        ("Which were sold?", "SELECT kind FROM sales", ["kind"], ""),
    ],
)
def test_a_result_of_the_wrong_shape_is_told_from_a_right_one(question, text, columns, told):
    found = wrong_shape(question, text, Result(columns, [], 3, [], []))
    assert told in found and bool(found) == bool(told)


def test_a_second_query_is_held_to_a_count_only_where_the_first_was_one_or_listed_rows():
    queries = ["SELECT count(*) FROM t", "SELECT a FROM t", "SELECT max(a) FROM t", "SELECT count(*) / 2 FROM t"]
    assert [must_count("How many?", each) for each in queries] == [True, True, False, False]
    assert not must_count("How many in each city?", queries[0])


@pytest.mark.parametrize(
    ("question", "ending", "columns", "told"),
    [
        ("How many errors did each host log?", "", ["n"], "gave one value"),
        ("How many errors did each host log?", "GROUP BY component", ["n"], "gave one value"),
        ("Errors, broken down by app?", "WHERE source = 'logs/web.log'", ["n"], "GROUP BY source"),
        ("Errors in each hour?", "WHERE source = 'logs/web.log' GROUP BY hour", ["hour", "n"], "GROUP BY hour"),
        ("Errors in each hour of the web log?", "WHERE source = 'logs/web.log' GROUP BY hour", ["hour", "n"], ""),
        ("How many errors does each host log on average?", "", ["n"], ""),
        ("How many books cost 5 each today?", "", ["n"], ""),
        ("How many hosts call each other?", "", ["n"], ""),
    ],
)
def test_one_row_is_doubted_where_one_for_each_was_asked_for(question, ending, columns, told):
    found = wrong_shape(question, f"SELECT count(*) AS n FROM events {ending}", Result(columns, [], 1, [], []))
    assert told in found and bool(found) == bool(told)
