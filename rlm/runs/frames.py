"""Turns a map's records into a pandas data frame."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from rlm.errors import UsageError
from rlm.runs.grid import Grid, Shape
from rlm.runs.records import Record

if TYPE_CHECKING:
    import pandas

ITEMS = "items"
"""The source of values that were given from Python."""

_PLACE = ["source", "line", "page"]


@dataclass(frozen=True, eq=False)
class Mapped:
    """The pandas frame whose rows were mapped."""

    frame: Any
    indexed: bool
    """Whether each item holds its index too."""


def to_frame(
    records: Sequence[dict[str, Any]] | None, out: str | None, name: str, mapped: Mapped | None
) -> "pandas.DataFrame":
    """Builds a data frame from the records, or else from the file that holds them."""
    try:
        import pandas
    except ImportError:
        raise UsageError('to_frame needs pandas. Install it, or rlm\'s extra "data".') from None
    if records is None and (out is None or out == "-"):
        raise UsageError(
            "This result has no records: they went to stdout, or the map did not get as far as writing any."
        )
    if records is None and out and out.lower().endswith(".jsonl"):
        with open(out, encoding="utf-8") as lines:
            records = list(map(json.loads, lines))
    if records is None:
        table = _read(str(out))
        return _beside(mapped.frame, table) if mapped else table
    table = pandas.DataFrame(_columns(records, name, spread=mapped is None))
    if mapped:
        return _beside(mapped.frame, table)
    if not records or any(record["source"] != ITEMS or "citations" in record for record in records):
        return table
    index = [_hashable(record.get("index", record["line"] - 1)) for record in records]
    return table.iloc[:, len(_PLACE) : -1 if "index" in records[0] else None].set_axis(index)


def _columns(records: Sequence[dict[str, Any]], name: str, *, spread: bool) -> dict[str, list[Any]]:
    """The records as columns, by title.

    With `spread`, items that are rows have a column for each cell. Otherwise the items are left out.
    """
    rows = [_record(record if spread else record | {"item": None}, name) for record in records]
    fields: dict[str, Any] = {key: {} for row in rows if isinstance(row.result, dict) for key in row.result}
    columns = list({key: 0 for row in rows if isinstance(row.item, dict) for key in row.item})
    extra = list({key: 0 for row in rows for key in row.extra})
    grid = Grid(Shape(columns or None, {"properties": fields}, name, extra), "values")
    cells = list(map(grid.cells, rows))
    return {title: [row[at] if at < len(row) else None for row in cells] for at, title in enumerate(grid.header())}


def _record(fields: dict[str, Any], name: str) -> Record:
    rest = dict(fields)
    source, line, page, item, result, quote, error = map(rest.pop, (*_PLACE, "item", name, "quote", "error"))
    return Record(
        source, line, page, item, result.model_dump() if isinstance(result, BaseModel) else result, quote, error, rest
    )


def _read(path: str) -> "pandas.DataFrame":
    """Reads a map's output file as a data frame. Text stays text, so that no id loses its zeros."""
    import duckdb
    import pandas

    if path.lower().endswith(".parquet"):
        return duckdb.connect().read_parquet(path).df()
    options: dict[str, Any] = {"keep_default_na": False, "na_values": [""]}
    if path.lower().endswith(".csv"):
        return pandas.read_csv(path, dtype=str, encoding="utf-8-sig", **options)
    sheets = pandas.read_excel(path, sheet_name=None, engine="calamine", dtype=object, **options)
    return pandas.concat(sheets.values(), ignore_index=True).infer_objects()


def _beside(frame: Any, table: "pandas.DataFrame") -> "pandas.DataFrame":
    """The frame's own rows, with the results beside them. The table's columns begin with the place and the item."""
    rows = frame.iloc[table.iloc[:, 1].astype(int).to_numpy() - 1].copy()
    for title in table.columns[len(_PLACE) + 1 :]:
        free = title
        while free in rows:
            free = f"rlm_{free}"
        if title not in ("index", "rlm_index") or title != table.columns[-1]:
            rows[free] = table[title].to_numpy()
    return rows


def _hashable(label: Any) -> Any:
    """An index label in hashable form. A label of several levels was stored as a list."""
    return tuple(label) if isinstance(label, list) else label
