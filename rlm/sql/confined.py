"""Runs a query that nobody vouches for. This is the side in the child process, which can be killed.

The parse tree is checked first, and each query then gets a new database that can open only its tables' files.
"""

import csv
import functools
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import duckdb

from rlm.errors import UsageError
from rlm.ingest.tables.formulas import inert_cell
from rlm.sql.engine import Connection, connect, identifier, literals, one_row, read_parquet
from rlm.sql.view import View

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_CATALOG_FUNCTIONS = {"duckdb_tables", "duckdb_views", "duckdb_columns"}
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "repeat", "json_each", "json_tree", *_CATALOG_FUNCTIONS}
_CATALOGS = {"information_schema", "sqlite_master", "sqlite_schema", "pg_catalog", *_CATALOG_FUNCTIONS}
_HIDDEN = re.compile(r"\b_(?:source|line|row)\b")
# On DECIMAL these drop the digits past the column's scale: the median of 1.0 and 1.5 would be 1.2.
_INTERPOLATES = re.compile(r"\b(?:median|quantile_cont|percentile_cont|mad|summarize)\b")
_PLAIN_TYPE = re.compile("VARCHAR|JSON|BOOLEAN|U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
_ONLY_TABLES = "A query can read only the session's tables, by name."
_MOST_SPILLED = "32GiB"
_FETCHED_ROWS = 256
_ERROR_CHARS = 1500


@functools.cache
def _parser() -> Connection:
    return duckdb.connect(config={"enable_external_access": False, "threads": 1})


def tables_read(query: str) -> tuple[list[str], bool]:
    """The names of the tables that the query reads, and whether it lists tables. Refuses all but one SELECT."""
    try:
        _parser().extract_statements(query)
        tree = json.loads(_parser().execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])
        nodes = list(_nodes(tree))
    except (duckdb.Error, RecursionError) as error:
        raise UsageError(_message(error)) from None
    if tree["error"] and re.search(r"\bpivot\b", query, re.IGNORECASE):
        raise UsageError("PIVOT must list its values, as in PIVOT t ON level IN ('WARN', 'ERROR') USING count(*).")
    writes = any(str(node.get("type")).endswith("_NODE") and node["type"] not in _READING_NODES for node in nodes)
    if tree["error"] or len(tree["statements"]) != 1 or writes:
        raise UsageError("Give one SELECT, DESCRIBE or SUMMARIZE. A query changes nothing; name its steps with WITH.")
    names, lists = [], False
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION":
            function = node["function"].get("function_name", "").lower()
            if function not in _TABLE_FUNCTIONS:
                raise UsageError(f"{function[:80]}() is not available. {_ONLY_TABLES}")
            lists |= function in _CATALOG_FUNCTIONS
        elif node.get("type") == "BASE_TABLE":
            names.append(node["table_name"].lower())
            lists |= bool(_CATALOGS & {node["table_name"].lower(), node.get("schema_name", "").lower()})
        elif node.get("type") == "SHOW_REF" and not node.get("query"):
            lists = True
    return list(dict.fromkeys(names)), lists


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, dict | list):
            yield from _nodes(child)


def fetch(job: dict[str, Any], most_rows: int, most_chars: int) -> dict[str, Any]:
    """The columns, as many rows as the limits allow, and how many there are."""

    def take(result: _Result) -> dict[str, Any]:
        rows: list[list[Any]] = []
        chars = 0
        for row in result.rows():
            chars += len(repr(row))
            if len(rows) >= most_rows or chars > most_chars:
                return {"columns": result.columns, "rows": rows, "total": result.count()}
            rows.append(row)
        return {"columns": result.columns, "rows": rows, "total": len(rows)}

    return _run(job, take)


def export(job: dict[str, Any], path: str, format: str) -> dict[str, Any]:
    """Writes every row to a file in the job's scratch folder."""

    def write(result: _Result) -> dict[str, Any]:
        total = result.write_parquet(path) if format == "parquet" else _write_text(result, path, format)
        return {"columns": result.columns, "rows": [], "total": total}

    return _run(job, write)


def _write_text(result: "_Result", path: str, format: str) -> int:
    total = 0
    # Without the mark, Excel takes CSV for a legacy encoding.
    with open(path, "w", encoding="utf-8-sig" if format == "csv" else "utf-8", newline="") as file:
        writer = csv.writer(file)
        if format == "csv":
            writer.writerow(map(inert_cell, result.columns))
        for row in result.rows():
            total += 1
            if format == "csv":
                writer.writerow(map(_cell, row))
            else:
                file.write(json.dumps(dict(zip(result.columns, row, strict=True)), ensure_ascii=False) + "\n")
    return total


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return inert_cell(value) if isinstance(value, str) else value


def _run(job: dict[str, Any], use: Callable[["_Result"], dict[str, Any]]) -> dict[str, Any]:
    """A failure is given under `error`, with whether a file may be to blame."""
    try:
        try:
            with _opened(job, as_doubles=bool(_INTERPOLATES.search(job["query"].lower()))) as result:
                return use(result)
        except duckdb.OutOfRangeException as error:
            if "DECIMAL" not in str(error):
                raise
            with _opened(job, as_doubles=True) as result:
                return use(result)
    except (duckdb.OutOfMemoryException, MemoryError):
        raise UsageError(out_of_memory(job["memory_mb"])) from None
    except duckdb.PermissionException as error:
        # A name in single quotes is taken for a file's.
        named = re.search(r'Cannot access (?:file|directory) "(.*?)"', str(error))
        return {"error": f"Table with name {named[1]} does not exist" if named else _ONLY_TABLES}
    except (duckdb.Error, OverflowError, ValueError) as error:
        return {"error": _message(error), "unreadable": not _is_fault_of_query(error) and not _readable(job)}


def out_of_memory(memory_mb: int) -> str:
    return f"The query ran out of memory (sandbox.memory_mb is {memory_mb}). Filter or aggregate earlier in it."


def _is_fault_of_query(error: Exception) -> bool:
    return isinstance(error, duckdb.BinderException | duckdb.CatalogException | duckdb.ConversionException)


def _readable(job: dict[str, Any]) -> bool:
    try:
        with connect(job["scratch"], job["memory_mb"] // 2) as connection:
            for view in job["views"]:
                one_row(connection, f"SELECT max(hash(COLUMNS(*))) FROM {view['source']}")
    except (duckdb.Error, ValueError):
        return False
    return True


def _message(error: Exception) -> str:
    return str(error)[:_ERROR_CHARS]


@contextmanager
def _opened(job: dict[str, Any], *, as_doubles: bool) -> Iterator["_Result"]:
    views = [View(**view) for view in job["views"]]
    hidden = frozenset(_HIDDEN.findall(job["query"].lower()))
    # DuckDB counts only its buffers, and spills them when they reach this. The process has the whole limit.
    with connect(job["scratch"], job["memory_mb"] // 3) as connection:
        connection.execute(
            f"SET allowed_paths = {literals(path for view in views for path in view.files)}; "
            f"SET max_temp_directory_size = '{_MOST_SPILLED}'; SET enable_external_file_cache = false; "
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        for view in views:
            connection.execute(view.definition(hidden, as_doubles=as_doubles))
        yield _Result(connection, job["query"], hidden)


class _Result:
    def __init__(self, connection: Connection, query: str, hidden: frozenset[str]) -> None:
        self._connection, self._query = connection, query
        self.columns: list[str] = []
        self._places: list[int] = []
        self._converted: list[int] = []
        for place, (name, kind, *_) in enumerate(connection.execute(query).description):
            # `SELECT *, _line` has it twice.
            if not (name in hidden and name in self.columns):
                self.columns.append(_unused(name, self.columns))
                self._places.append(place)
                if not _PLAIN_TYPE.fullmatch(str(kind)):
                    self._converted.append(len(self._places) - 1)

    def rows(self) -> Iterator[list[Any]]:
        while batch := self._connection.fetchmany(_FETCHED_ROWS):
            for values in batch:
                row = [values[place] for place in self._places]
                for at in self._converted:
                    row[at] = plain(row[at])
                yield row

    def count(self) -> int:
        return int(self._again().aggregate("count(*)").fetchall()[0][0])

    def write_parquet(self, path: str) -> int:
        named = zip(self._places, self.columns, strict=True)
        self._again().project(", ".join(f"#{at + 1} AS {identifier(name)}" for at, name in named)).write_parquet(path)
        return int(one_row(self._connection, f"SELECT count(*) FROM {read_parquet([path])}")[0])

    def _again(self) -> duckdb.DuckDBPyRelation:
        self._connection.abort()
        return self._connection.sql(self._query)


def _unused(name: str, taken: list[str]) -> str:
    found, number = name, 0
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    return found


def plain(value: Any) -> Any:
    """A value as JSON. What JSON cannot hold exactly becomes text."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):
        if value.as_tuple().exponent == 0:
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
