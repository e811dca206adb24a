"""Reads the bare values of an XLSB workbook, or of an XLS that xlrd refuses, through calamine."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rlm.ingest.formats.cells import shown
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import open_package
from rlm.ingest.formats.sheets import Facts, write_sheet
from rlm.ingest.skips import Skip

_MOST_CELLS = 20_000_000


def read(path: str, output: Output, encoding: str | None) -> None:
    if zipfile.is_zipfile(path):
        with open_package(path) as package:
            for part in package:
                package.spend(part)
    output.warn("currencies, units, merged cells, hidden rows and comments are not read; save it as .xlsx")
    with open(path, "rb") as file:
        try:
            # Given a path, calamine would go by its extension.
            with _silenced(), CalamineWorkbook.from_filelike(file) as book:
                for index, sheet in enumerate(book.sheets_metadata):
                    if sheet.typ == SheetTypeEnum.WorkSheet:
                        facts = Facts(hidden=sheet.visible != SheetVisibleEnum.Visible)
                        write_sheet(output, sheet.name, _rows(book.get_sheet_by_index(index)), facts)
        except PasswordError:
            raise Skip("unreadable", "encrypted; save a copy without the password") from None
        except CalamineError as error:
            # It gives one error for a damaged file and for a sheet that it has no room for.
            cause = "a damaged or truncated workbook, or one with a sheet too vast for memory; save it as .xlsx"
            raise Skip("unreadable", cause) from error


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    top, left = sheet.start
    if sheet.height * (left + sheet.width) > _MOST_CELLS:
        raise Skip("too large", f'sheet "{sheet.name}" spans over {_MOST_CELLS:,} cells; save it as .xlsx or .csv')
    for number, values in enumerate(sheet.to_python(), top + 1):
        yield number, [""] * left + list(map(shown, values))


@contextmanager
def _silenced() -> Iterator[None]:
    """Discards what is written to standard error meanwhile.

    Rust prints a panic on standard error before it reaches Python.
    """
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
