"""Builds the typed copy of one table, or finds it in the cache."""

import os
import re
from collections.abc import Iterator

import duckdb

from rlm.errors import UsageError
from rlm.ingest.tables import Table
from rlm.ingest.tables.columns import distinct_names
from rlm.ingest.tables.declared import DeclaredTable
from rlm.ingest.tables.delimited import DelimitedTable
from rlm.sql import cache
from rlm.sql.catalog import TableSource
from rlm.sql.column_types import type_columns
from rlm.sql.engine import PARQUET, Connection, connect, identifier, literal, read_parquet
from rlm.sql.runner import Job
from rlm.sql.staging import LINE, STAGE, Stage
from rlm.sql.view import View
from rlm.store.database import Store

_LAST_ROWS = 3
_LABEL_COLUMNS = 3
_TOTAL = re.compile(r"(?i)(?:(?:grand |sub-?)?total[es]?|sum|summe|gesamt(?:summe|ergebnis)?|итого|合計|合计):?")
_FILE = "rows.parquet"
_SAMPLE_CHARS = 2**20
_MEMORY_MB = 384
_MOST_MEMORY_MB = 4096
_GROUP_BYTES = 32 * 2**20
_MOST_GROUP_ROWS = 122_880
# DuckDB moves this many rows at a time, however long they are.
_VECTOR_ROWS = 2048


def folder_of(store: Store, table: TableSource, *, sample: bool = False) -> str:
    document = table.text.document
    details = document.details
    # The extension can decide how the same text is read.
    variant = [details.get("table"), details.get("format"), os.path.splitext(document.source)[1], table.sheet, sample]
    return cache.folder_of(store, "tables", document.hash, variant)


def table_view(store: Store, name: str, table: TableSource, source: str, job: Job, *, sample: bool = False) -> View:
    """`source` is what `_source` gives. With `sample`, the view holds only the first rows."""
    folder = folder_of(store, table, sample=sample)
    if not (found := cache.find(folder)):
        with job.building():
            found = _build(store, table, folder, job, sample)
    columns = found.facts["columns"]
    return View(
        name,
        read_parquet([found.path(_FILE)]),
        {column["name"]: identifier(column["key"]) for column in columns},
        [found.path(_FILE)],
        hidden={"_source": literal(source), "_line": "line", "_row": "file_row_number + 1"},
        decimals=[column["name"] for column in columns if column["type"].startswith("DECIMAL")],
        notes=[
            *(("", f"{name}: {doubt}.") for doubt in found.facts["doubts"]),
            *((each["name"], f"{name}.{each['name']} {each['note']}.") for each in columns if each["note"]),
        ],
    )


def sampled_share(source: TableSource) -> float:
    """How much of the table a sample holds."""
    start, end = _extent(source.open(), source.text.document.chars)
    return _SAMPLE_CHARS / max(_SAMPLE_CHARS, end - start)


def _extent(table: Table, chars: int) -> tuple[int, int]:
    if isinstance(table, DelimitedTable):
        return table.layout.start, table.end
    return (table.start, table.end) if isinstance(table, DeclaredTable) else (0, chars)


def _build(store: Store, source: TableSource, folder: str, job: Job, sample: bool) -> cache.Cached:
    table, document = source.open(), source.text.document
    row_bytes = document.size // max(1, document.lines)
    memory_mb = min(_MOST_MEMORY_MB, _MEMORY_MB + 8 * min(_VECTOR_ROWS * row_bytes, document.size) // 2**20)
    with cache.scratch(store) as work, cache.scratch(store) as built, store.explaining():
        try:
            with connect(work, memory_mb) as connection:
                stage = Stage(
                    connection, source.text, work, lambda at: job.report("Reading tables", at, document.chars)
                )
                stage.fill(table, _extent(table, document.chars)[0] + _SAMPLE_CHARS if sample else document.chars)
                if not stage.columns:
                    raise UsageError(f"{document.source} has no columns, as it holds no rows.")
                delimiter = table.layout.delimiter if isinstance(table, DelimitedTable) else ","
                typed = list(zip(stage.columns, type_columns(connection, stage.columns, delimiter), strict=True))
                values = ", ".join(f"{how.sql} AS {column.key}" for column, how in typed)
                query = f"SELECT {values}, {LINE} AS line FROM {STAGE}"
                types = [kind for _, kind, *_ in connection.execute(f"DESCRIBE {query}").fetchall()]
                group = min(_MOST_GROUP_ROWS, max(_VECTOR_ROWS, _GROUP_BYTES * stage.count // document.size))
                path = literal(os.path.join(built, _FILE))
                connection.execute(f"COPY ({query}) TO {path} ({PARQUET}, ROW_GROUP_SIZE {group})")
                doubts = [*table.doubts, *([] if sample else _totals(connection, stage))]
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0][:300]
            raise UsageError(f"{document.source} could not be made a table: {reason}") from error
        names = distinct_names([column.name for column in stage.columns])
        columns = [
            {"name": name, "key": column.key, "type": kind, "note": how.note}
            for name, (column, how), kind in zip(names, typed, types, strict=False)
        ]
        return cache.keep(built, folder, {"columns": columns, "doubts": doubts})


def _totals(connection: Connection, stage: Stage) -> Iterator[str]:
    """A note on a last row that adds up the others, as a sum over the table would count them twice."""
    cells = ", ".join(column.key for column in stage.columns[:_LABEL_COLUMNS])
    last = f"SELECT {LINE}, {cells} FROM {STAGE} WHERE rowid >= {stage.count - _LAST_ROWS} ORDER BY 1 DESC"
    rows = connection.execute(last).fetchall()
    found = [(line, cell.strip()) for line, *row in rows for cell in row if cell and _TOTAL.fullmatch(cell.strip())]
    # Among several, the word is one of the column's ordinary values.
    if 0 < len(found) < _LAST_ROWS and stage.count > len(found):
        line, cell = found[-1]
        yield f'The row "{cell}" may add up the others, but counts as one. To leave it out: WHERE _line < {line}'
