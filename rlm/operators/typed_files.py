"""Writes rows as a workbook or as Parquet, giving each column the one type that changes none of its values."""

import datetime
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

_SHEET_ROWS = 1_048_576
# Excel keeps 15 digits. A longer number, or one with a leading zero, is an id.
_NUMBER = re.compile(r"(?!-0(?:\.0*)?\Z)-?(?:0|[1-9]\d*)(?:\.(\d+))?", re.ASCII)
_DIGITS = 15
_MEMORY_MB = 400
_DATE = re.compile(r"(?:19(?!00)|2\d)\d\d-\d\d-\d\d", re.ASCII)
_PARQUET_TYPES = {"bool": "BOOLEAN", "int": "BIGINT", "float": "DOUBLE", "date": "DATE", "texts": "VARCHAR[]"}


class Column:
    """Watches a column's values go by, and says which type fits them all."""

    def __init__(self) -> None:
        self._fits: set[str] | None = None

    def see(self, value: Any) -> None:
        if value is not None and value != "" and self._fits != set():
            self._fits = _kinds(value) if self._fits is None else self._fits & _kinds(value)

    @property
    def kind(self) -> str:
        """A key of `_PARQUET_TYPES`, or "text", or a number of decimal places."""
        fits = self._fits or {"text"}
        return next((kind for kind in _PARQUET_TYPES if kind in fits), min(fits))


def _kinds(value: Any) -> set[str]:
    if isinstance(value, bool):
        return {"bool"}
    if isinstance(value, float):
        return {"float"}
    if isinstance(value, list):
        return {"texts"} if all(isinstance(entry, str) for entry in value) else set()
    text = value if isinstance(value, str) else json.dumps(value)
    if (number := _NUMBER.fullmatch(text)) and len(text.lstrip("-").replace(".", "")) <= _DIGITS:
        if not number[1]:
            return {"int", "float"}
        # 1.10 is no float, as it would come back as 1.1. It can keep its places if the whole column has as many.
        return {str(len(number[1])), "float"} if repr(float(text)) == text else {str(len(number[1]))}
    with suppress(ValueError):
        if _DATE.fullmatch(text) and datetime.date.fromisoformat(text):
            return {"date"}
    return set()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def write_workbook(
    path: str, folder: str, header: Sequence[str], kinds: Sequence[str], rows: Iterable[list[Any]]
) -> None:
    """Writes rows as a workbook.

    Text is always written as text, never as a formula or a link. Rows that a sheet cannot hold go on in the next.
    """
    import xlsxwriter

    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
    styles = {kind: book.add_format({"num_format": "0." + "0" * int(kind)}) for kind in set(kinds) if kind.isdecimal()}
    styles |= {"date": book.add_format({"num_format": "yyyy-mm-dd"}), "int": book.add_format({"num_format": "0"})}
    bold = book.add_format({"bold": True})
    for number, some in enumerate(_sheetfuls(rows), 1):
        sheet = book.add_worksheet("results" if number == 1 else f"results {number}")
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(header):
            sheet.set_column(column, column, 40 if kinds[column] in ("text", "texts") else max(12, len(name) + 3))
            _write_text(sheet, 0, column, name, bold)
        at = 0
        for at, row in enumerate(some, 1):
            for column, (value, kind) in enumerate(zip(row, kinds, strict=False)):
                if value is None or value == "":
                    continue
                if kind in ("text", "texts"):
                    _write_text(sheet, at, column, _text(value), None)
                elif kind == "bool":
                    sheet.write_boolean(at, column, value)
                elif kind == "date":
                    sheet.write_datetime(at, column, datetime.date.fromisoformat(value), styles[kind])
                else:
                    sheet.write_number(at, column, float(value), styles.get(kind))
        sheet.autofilter(0, 0, at, len(header) - 1)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # The library takes text between these tags for markup of its own, and would write it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, "<", "r", text[2:], *([style] if style else []))
    else:
        sheet.write_string(row, column, text, style)


def _sheetfuls(rows: Iterable[list[Any]]) -> Iterator[Iterator[list[Any]]]:
    """Splits the rows into sheets: at least one, which may be empty."""
    rest = iter(rows)
    yield itertools.islice(rest, _SHEET_ROWS - 1)
    for first in rest:
        yield itertools.chain([first], itertools.islice(rest, _SHEET_ROWS - 2))


def write_parquet(
    path: str, folder: str, header: Sequence[str], kinds: Sequence[str], rows: Iterable[list[Any]]
) -> None:
    """Writes rows as Parquet. The rows reach DuckDB through a file in the scratch folder."""
    import duckdb

    from rlm.sql.engine import connect

    longest = 0
    with open(os.path.join(folder, "rows.jsonl"), "w", encoding="ascii") as spool:
        for row in rows:
            cells = {
                f"c{at}": value if kind == "texts" else _text(value)
                for at, (value, kind) in enumerate(zip(row, kinds, strict=False))
                if value is not None and (value != "" or kind == "text")
            }
            longest = max(longest, spool.write(json.dumps(cells) + "\n"))
    types = [f"DECIMAL(18, {kind})" if kind.isdecimal() else _PARQUET_TYPES.get(kind, "VARCHAR") for kind in kinds]
    try:
        with connect(folder, _MEMORY_MB, threads=1) as connection:
            columns = {f"c{at}": type for at, type in enumerate(types)}
            table = connection.read_json(
                spool.name, columns=columns, format="newline_delimited", maximum_object_size=max(2**24, longest + 1)
            )
            named = (duckdb.ColumnExpression(f"c{at}").alias(name) for at, name in enumerate(header))
            table.project(*named).write_parquet(path, compression="zstd", row_group_size=20_000)
    except duckdb.Error as error:
        raise OSError(0, str(error)) from None
