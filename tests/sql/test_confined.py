"""A query is untrusted code."""

import os
import sys

import pytest

from rlm.errors import UsageError
from rlm.sql.runner import Job

ORDERS = {"orders.csv": "id,amount\n1,5\n2,7\n"}


@pytest.mark.slow
def test_a_query_reads_only_the_tables_and_changes_nothing(ask, tmp_path_factory, home):
    ask("FROM orders", ORDERS)
    outside = tmp_path_factory.mktemp("outside")
    secret, out, (cached,) = outside / "secret.csv", outside / "out.csv", home.glob("**/cache/tables/*/*.parquet")
    secret.write_text("key\nhunter2\n")
    before = cached.read_bytes()
    for query in [
        f"FROM '{secret}'",
        f"FROM read_csv('{secret}')",
        f"SELECT (SELECT content FROM read_text('{secret}'))",
        f"FROM glob('{outside}/*')",
        f"FROM query('FROM ''{secret}''')",
        f"DESCRIBE '{secret}'",
        f"COPY orders TO '{out}'",
        f"WITH a AS (COPY orders TO '{cached}') FROM a",
        f"EXPLAIN ANALYZE COPY orders TO '{cached}'",
        f"ATTACH '{out}' AS other",
        f"SELECT 1; COPY orders TO '{out}'",
        "LOAD json",
        "SET memory_limit = '100GB'",
        "PRAGMA enable_profiling",
        "FROM enable_logging()",
        "FROM duckdb_settings()",
        "DROP VIEW orders",
        "",
    ]:
        with pytest.raises(UsageError) as refusal:
            ask(query)
        assert "hunter2" not in str(refusal.value)
    assert (os.listdir(outside), cached.read_bytes()) == (["secret.csv"], before)
    settings = ("enable_external_access", "autoload_known_extensions", "autoinstall_known_extensions")
    assert ask("SELECT " + ", ".join(f"current_setting('{name}')" for name in settings)).rows == [[False] * 3]


def test_a_query_is_stopped_at_its_time_limit(ask):
    ask("SELECT 1")
    with pytest.raises(UsageError, match=r"time limit of 0\.3 s"):
        ask("SELECT sum(hash(range)) FROM range(1000000000000)", seconds=0.3)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the limit is polled")
def test_a_query_is_stopped_at_its_memory_limit(ask):
    for query in ("SELECT length(list(range)) FROM range(1000000000)", "SELECT length(repeat('x', 2000000000))"):
        with pytest.raises(UsageError, match="out of memory"):
            ask(query, memory_mb=300)
    assert ask("SELECT 1").rows == [[1]]


def test_a_huge_result_is_cut_and_counted(ask, session):
    ask("SELECT 1", ORDERS)
    found = session.corpus().database.query("FROM range(5000000) -- all", Job(), most_rows=3)
    assert (found.rows, found.total) == ([[0], [1], [2]], 5_000_000)
    found = ask("SELECT repeat('x', 9000000) FROM range(3);")
    assert (len(found.rows), found.total) == (1, 3)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("FROM ordrs", 'There is no table "ordrs". Did you mean "orders"?'),
        ("FROM 'orders.csv'", 'Did you mean "orders"?'),
        ("SELECT amout FROM orders", 'Did you mean "amount"? orders has "id", "amount".'),
        ("SELECT o.amout FROM orders o", 'Did you mean "amount"?'),
        ("SELEC 1", "syntax error"),
        ("PIVOT orders ON id USING sum(amount)", "PIVOT must list its values"),
    ],
)
def test_an_error_names_the_nearest_table_or_column(ask, query, message):
    with pytest.raises(UsageError) as error:
        ask(query, ORDERS)
    assert message in str(error.value)


def test_values_become_json_and_columns_get_distinct_names(ask):
    found = ask("SELECT 1 a, 2 a, 1 / 0 b, DATE '2026-01-02' c, {'x': [1.50]} d")
    assert (found.columns, found.rows) == (["a", "a_1", "b", "c", "d"], [[1, 2, "inf", "2026-01-02", {"x": [1.5]}]])


@pytest.mark.parametrize("damage", ["cut", "overwritten", "unnoticed", "manifest", "gone"])
def test_a_damaged_cache_is_rebuilt(ask, home, damage):
    ask("FROM orders", ORDERS)
    (part,) = home.glob("**/cache/tables/*/*.parquet")
    data, status = part.read_bytes(), part.stat()
    if damage == "gone":
        part.unlink()
    elif damage == "manifest":
        part.with_name("manifest.json").write_text("[]")
        os.utime(part)
    else:
        part.write_bytes(data[:20] if damage == "cut" else bytes(len(data)))
        if damage == "unnoticed":
            os.utime(part, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert ask("SELECT sum(amount) FROM orders").rows == [[12]]
