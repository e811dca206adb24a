"""Opens DuckDB, and puts names and values into SQL safely."""

import os
from collections.abc import Iterable
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection

MOST_THREADS = 8
PARQUET = "FORMAT parquet, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 4096"
"""How the cache is written: quickly."""


def connect(scratch: str, memory_mb: int, threads: int | None = None) -> Connection:
    """An empty database that installs and loads nothing, works in UTC, and spills into the folder `scratch`."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": f"{memory_mb}MiB",
            "temp_directory": scratch,
            "threads": threads or min(os.cpu_count() or 1, MOST_THREADS),
        }
    )
    connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false")
    return connection


def one_row(connection: Connection, query: str) -> tuple[Any, ...]:
    return connection.execute(query).fetchall()[0]


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return "[" + ", ".join(map(literal, texts)) + "]"


def read_parquet(paths: Iterable[str], *, alike: bool = False) -> str:
    """Unless the files are known to be `alike` in their columns, each must be opened to learn them."""
    return f"read_parquet({literals(paths)}, union_by_name = {not alike}, hive_partitioning = false)"


def read_csv(path: str, columns: dict[str, str], delimiter: str, options: str, longest: int) -> str:
    """Nothing is guessed. No line has more bytes than `longest`."""
    typed = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    longest += 1024
    return (
        f"read_csv({literal(path)}, columns = {{{typed}}}, delim = {literal(delimiter)}, header = false, "
        f"auto_detect = false, new_line = '\\n', hive_partitioning = false, max_line_size = {longest}, "
        f"buffer_size = {longest + 1024}, {options})"
    )
