"""Streams an XLSX workbook row by row.

calamine would hold a sheet's whole rectangle in memory, and it drops error values and percent signs.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from xml.etree.ElementTree import Element

from rlm.ingest.formats import looks
from rlm.ingest.formats.cells import Style, shown, style_of
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import Package, attribute, open_package
from rlm.ingest.formats.sheets import COLUMNS, Area, Facts, column_number, write_sheet

BUILT_IN_FORMATS = {
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 47), "h:mm"),
    46: "[h]:mm",
}
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}):([A-Z]{1,3}\d{1,7})["']""")
_YES = ("1", "true")
_column = lru_cache(maxsize=COLUMNS)(column_number)
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        main = package.main("xl/workbook.xml")
        book, links = package.tree(main), package.links(main)
        cells = _Cells(package, main, any(p.get("date1904") in _YES for p in book.iter("workbookPr")))
        for sheet in book.iterfind("sheets/sheet"):
            name, link = sheet.get("name", ""), links.get(attribute(sheet, "id"))
            if link is None or link.part not in package:
                output.gap(f'sheet "{name}" has been lost from the file')
            elif link.kind == "worksheet":
                cells.uncomputed = 0
                hidden = sheet.get("state", "visible") != "visible"
                facts = Facts(hidden, list(_merged(package, link.part)), comments=_comments(package, link.part))
                write_sheet(output, name, cells.rows(link.part, facts), facts)
                if cells.uncomputed:
                    output.warn(
                        f'sheet "{name}" has formulas with no saved result ({cells.uncomputed:,}), which are shown '
                        "as written; open the workbook and save it to compute them"
                    )


def _merged(package: Package, part: str) -> Iterator[Area]:
    """Yields a sheet's merged areas.

    They are listed below the rows, and parsing the sheet twice would take twice as long.
    """
    with package.open(part, again=True) as file:
        held = b""
        while block := file.read(2**20):
            block, _, held = (held[-200:] + block).rpartition(b"<")
            for first, last in _MERGED.findall(block):
                yield Area(*_place(first.decode()), *_place(last.decode()))


def _comments(package: Package, part: str) -> list[tuple[int, int, str]]:
    """The row, column and text of each of a sheet's comments.

    A thread has a copy among the notes, behind a paragraph for older versions of Excel.
    """
    threads = [
        (*_place(comment.get("ref", "A1")), comment.findtext("text", ""))
        for linked in package.linked(part, "threadedComment")
        for comment in package.elements(linked, "threadedComment")
    ]
    notes = [
        (*_place(comment.get("ref", "A1")), "".join(map(_string, comment.findall("text"))))
        for linked in package.linked(part, "comments")
        for comment in package.elements(linked, "comment")
    ]
    threaded = {thread[:2] for thread in threads}
    return threads + [note for note in notes if note[:2] not in threaded]


class _Cells:
    def __init__(self, package: Package, main: str, from_1904: bool) -> None:
        self._package = package
        self._strings = [
            _string(item) for part in package.linked(main, "sharedStrings") for item in package.elements(part, "si")
        ]
        self._styles: dict[str, Style] = {}
        self._struck: set[str] = set()
        self.uncomputed = 0
        for part in package.linked(main, "styles"):
            root = package.tree(part)
            codes = {str(number): code for number, code in BUILT_IN_FORMATS.items()}
            codes |= {each.get("numFmtId", ""): each.get("formatCode", "") for each in root.iterfind("numFmts/numFmt")}
            struck = {str(at) for at, font in enumerate(root.iterfind("fonts/font")) if _look(font).struck}
            for index, style in enumerate(root.iterfind("cellXfs/xf")):
                self._styles[str(index)] = style_of(codes.get(style.get("numFmtId", ""), ""), from_1904)
                if style.get("fontId") in struck:
                    self._struck.add(str(index))

    def rows(self, part: str, facts: Facts) -> Iterator[tuple[int, list[str]]]:
        number = 0
        for row in self._package.elements(part, "row", "col"):
            if row.tag == "col":
                if row.get("hidden") in _YES:
                    facts.hidden_columns += range(int(row.get("min", 1)) - 1, min(int(row.get("max", 0)), COLUMNS))
                continue
            number = int(row.get("r") or number + 1)
            values: list[str] = []
            column = -1
            for cell in row.findall("c"):
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column(letters) if letters else column + 1
                if text := self._text(cell):
                    values.extend([""] * (column + 1 - len(values)))
                    struck = self._struck and cell.get("s", "0") in self._struck and "~~" not in text
                    values[column] = looks.spelt(text, looks.Look(struck=True)) if struck else text
            if values and row.get("hidden") in _YES:
                facts.hidden_rows.append(number)
            yield number, values

    def _text(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("v")
        if kind == "inlineStr":
            return "".join(map(_string, cell.findall("is"))) or value or ""
        if not value:
            formula = cell.findtext("f")
            if formula is None or (kind == "str" and value is not None):
                return ""
            self.uncomputed += 1
            return f"={formula}"
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return shown(value in _YES)
        try:
            if kind == "d":
                return shown(datetime.fromisoformat(value))
            if kind == "n":
                style = self._styles.get(cell.get("s", "0"), shown)
                # A long identifier would lose digits as a float.
                return value if style is shown and value.isdecimal() else style(float(value))
        except (ValueError, OverflowError):
            return value
        return _unescaped(value)


def _string(item: Element) -> str:
    """Leaves out the phonetic readings that Japanese Excel stores beside the text."""
    text = item.findtext("t", "")
    if runs := item.findall("r"):
        text += looks.joined((run.findtext("t", ""), _look(run.find("rPr"))) for run in runs)
    return _unescaped(text)


def _look(font: Element | None) -> looks.Look:
    stated = {each.tag: each.get("val", "1") for each in (() if font is None else font)}
    return looks.Look(
        {"superscript": 1, "subscript": -1}.get(stated.get("vertAlign", ""), 0), stated.get("strike") in _YES
    )


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _place(reference: str) -> tuple[int, int]:
    """The row and column of a cell such as B7."""
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), _column(letters)
