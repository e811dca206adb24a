"""`sql`: queries over the tables and the logs' entries."""

import json
from collections.abc import Sequence
from typing import Any

from rlm_sandbox.channel import Host
from rlm_sandbox.values import to_json

_SHOWN_ROWS = 50
_SHOWN_CHARS = 6000
_LEAST_CELL_CHARS = 40


class Table(list[dict[str, Any]]):
    """Rows that print as a table, as do their slices."""

    columns: Sequence[str] = ()

    def __getitem__(self, at: Any) -> Any:
        if not isinstance(at, slice):
            return super().__getitem__(at)
        part = Table(super().__getitem__(at))
        part.columns = self.columns
        return part

    def __repr__(self) -> str:
        shown = self[:_SHOWN_ROWS]
        if not all(isinstance(row, dict) for row in shown):
            return list.__repr__(self)
        # The cell may have added keys of its own.
        columns = list(dict.fromkeys(name for row in shown for name in row)) or self.columns
        cells = [[cell_text(row.get(name)) for name in columns] for row in shown]
        width = _widest([len(cell) for row in cells for cell in row])
        lines = [" | ".join(_cut(cell, width) for cell in row) for row in cells]
        return "\n".join([" | ".join(map(str, columns)), *lines, count_line(len(shown), len(self))])


class Result(Table):
    """The rows of `query`. `total` counts them all, including any that a limit on size kept back."""

    query = ""
    total = 0


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\n", "\\n")
    return "NULL" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def count_line(shown: int, total: int) -> str:
    return f"[showing {shown:,} of {total:,} rows]" if shown < total else f"[{total:,} row{'' if total == 1 else 's'}]"


def _widest(lengths: list[int]) -> int:
    """The width at which to cut cells, so that the short ones leave their room to the long ones."""
    width = _SHOWN_CHARS
    while width > _LEAST_CELL_CHARS and sum(min(length, width) + 3 for length in lengths) > _SHOWN_CHARS:
        width = width * 3 // 4
    return width


def _cut(cell: str, width: int) -> str:
    return cell if len(cell) <= width else f"{cell[:width]}..."


class Querier:
    def __init__(self, host: Host) -> None:
        self._host = host

    def sql(self, query: str) -> Result:
        """The rows of one DuckDB SELECT, as dicts."""
        reply = self._host.call("sql", query=to_json(query))
        result = Result(dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"])
        result.query, result.columns, result.total = query, reply["columns"], reply["total"]
        return result
