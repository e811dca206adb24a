"""Streams an OpenDocument workbook row by row. calamine would drop its currencies, merged cells and comments."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby
from xml.etree.ElementTree import Element

from rlm.ingest.formats import looks
from rlm.ingest.formats.cells import shown, style_of
from rlm.ingest.formats.grids import whole_number
from rlm.ingest.formats.odf import CONTENT, Renderer
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import attribute, attributes, open_package
from rlm.ingest.formats.sheets import COLUMNS, Area, Facts, write_sheet

_DISPLAYED = re.compile(r"(\D*?)[.,]?(\d(?:.*\d)?)(\D*)", re.DOTALL)
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_MOST_ROWS = 2**20
_style = lru_cache(maxsize=256)(style_of)


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        renderer = Renderer(package)
        sheet: Element | None = None

        def sheet_of(element: Element) -> Element | None:
            nonlocal sheet
            sheet = element if element.tag == "table" else sheet
            return sheet

        tags = ("automatic-styles", "table-column", "table-row", "shapes", "dde-links")
        for table, elements in groupby(package.elements(CONTENT, *tags, starts=("table",)), sheet_of):
            if table is None:
                for styles in elements:
                    renderer.learn(styles)
                continue
            facts = Facts(hidden=renderer.stated(attribute(table, "style-name"), "display") == "false")
            write_sheet(output, attribute(table, "name"), _rows(elements, renderer, facts), facts)


def _rows(elements: Iterator[Element], renderer: Renderer, facts: Facts) -> Iterator[tuple[int, list[str]]]:
    number, column = 1, 0
    for element in elements:
        stated = attributes(element)
        hidden = stated.get("visibility", "visible") != "visible"
        if element.tag == "table-column":
            end = min(column + whole_number(stated.get("number-columns-repeated")), COLUMNS)
            facts.hidden_columns += range(column, end) if hidden else ()
            column = end
        elif element.tag == "table-row":
            repeats = whole_number(stated.get("number-rows-repeated"))
            if cells := _cells(element, number, renderer, facts):
                for row in range(number, number + min(repeats, _MOST_ROWS)):
                    facts.hidden_rows += [row] if hidden else []
                    yield row, list(cells)
            number += repeats


def _cells(row: Element, number: int, renderer: Renderer, facts: Facts) -> list[str]:
    cells: list[str] = []
    column = 0
    for cell in row:
        stated = attributes(cell)
        end = min(column + whole_number(stated.get("number-columns-repeated")), COLUMNS)
        if (note := cell.find("annotation")) is not None:
            facts.comments.append((number, column, renderer.comment(note)))
        if cell.tag == "table-cell" and (text := _text(cell, stated, renderer)):
            cells += [""] * (column - len(cells)) + [text] * (end - column)
            down, across = (whole_number(stated.get(f"number-{way}-spanned")) for way in ("rows", "columns"))
            if down > 1 or across > 1:
                facts.merged.append(Area(number, column, number + down - 1, column + across - 1))
        column = end
    return cells


def _text(cell: Element, stated: dict[str, str], renderer: Renderer) -> str:
    paragraphs, look = cell.findall("p"), renderer.look(cell)._replace(height=0, hidden=False)
    if len(paragraphs) == 1 and not len(paragraphs[0]):
        displayed = paragraphs[0].text or ""
    else:
        displayed = "\n".join(text for paragraph in paragraphs for _, text in renderer.blocks(paragraph))
    try:
        return looks.spelt(_value(stated, displayed), look)
    except (KeyError, ValueError, OverflowError):
        return displayed


def _value(stated: dict[str, str], displayed: str) -> str:
    match stated.get("value-type"):
        case "float" | "currency":
            return _number(float(stated["value"]), displayed)
        case "percentage":
            return _style("0%")(float(stated["value"]))
        case "date":
            return shown(datetime.fromisoformat(stated["date-value"]))
        case "boolean":
            return shown(stated["boolean-value"] == "true")
        case "time" if parts := _DURATION.fullmatch(stated["time-value"]):
            span = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
            return shown(-span if parts[1] else span if span.days else (datetime.min + span).time())
    return displayed


def _number(value: float, displayed: str) -> str:
    """A number in full, with the currency, unit or leading zeros that it is displayed with."""
    parts = _DISPLAYED.fullmatch(displayed)
    if parts is None or not (parts[1] or parts[3] or displayed.startswith("0")):
        return shown(value)
    if displayed.isdecimal():
        return shown(value).zfill(len(displayed))
    in_thousands = sum(map(str.isdecimal, parts[2])) < len(str(int(abs(value))))
    before, after = (re.sub('[-−()"]', "", text).replace("\xa0", " ") for text in (parts[1], parts[3]))
    return _style(f'"{before}"0{"," if in_thousands else ""}"{after}"')(value)
