"""Reads Parquet through DuckDB."""

import os
import shutil
import tempfile

import duckdb

from rlm.ingest.formats.databases import LINE_BREAK, NESTED_TYPE, write_table
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip

_PIECE_CHARS = 2**20
_SETTINGS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}


def read(path: str, output: Output, encoding: str | None) -> None:
    with tempfile.TemporaryDirectory(dir=output.folder) as folder:
        if any(mark in path for mark in "*?["):
            # DuckDB would take it for a glob.
            path = shutil.copyfile(path, os.path.join(folder, "table"))
        rows = os.path.join(folder, "rows")
        try:
            with duckdb.connect(config={**_SETTINGS, "temp_directory": folder}) as connection:
                connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                table = connection.read_parquet(path, hive_partitioning=False)
                columns = list(zip(table.columns, map(_kept_type, map(str, table.types)), strict=True))
                cells = ", ".join(_cell(place, kind) for place, (_, kind) in enumerate(columns, 1))
                table.project(cells).write_csv(rows, header=False)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error as error:
            cause = "encrypted" if "encrypt" in str(error) else "damaged or truncated"
            raise Skip("unreadable", f"a Parquet file that is {cause}") from error
        with open(rows, encoding="utf-8") as file:
            write_table(output, "rows", columns, iter(lambda: file.read(_PIECE_CHARS), ""))


def _kept_type(kind: str) -> str:
    """The type that the text can be cast back to."""
    if kind.startswith(("ENUM", "GEOMETRY", '"NULL"')):
        return "VARCHAR"
    return "JSON" if kind == "VARIANT" else kind


def _cell(place: int, kind: str) -> str:
    text = f"#{place}::JSON::VARCHAR" if kind == "JSON" or NESTED_TYPE.search(kind) else f"#{place}::VARCHAR"
    if kind != "VARCHAR" and kind != "JSON":
        return text
    return f"regexp_replace({text}, '\\r\\n|[\\r\\n]', '{LINE_BREAK if kind == 'VARCHAR' else ' '}', 'g')"
