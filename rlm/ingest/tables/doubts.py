"""Says what was taken for a table's header, where the table leaves that in doubt."""

import re
from collections.abc import Iterator, Sequence

from rlm.ingest.formats.sheets import TableStarts
from rlm.ingest.tables.columns import listed, tidy
from rlm.ingest.tables.layout import Layout, column_of, heads_values, holds_values, is_value

_NAME = re.compile(
    r"(?i)\w+_\w+|.*\b(?:ids?|names?|text|title|type|labels?|date|time|category|status|description|comments?|notes?"
    r"|city|country|region|e-?mail|subject|question|answer|messages?|body|key|value|code|url|items?|tickets?)\b.*"
)
_MOST_SHOWN = 6


def header_doubts(layout: Layout) -> Iterator[str]:
    names, rows = [tidy(name) for name in layout.header if tidy(name)], layout.sample
    if not rows:
        return
    if not names:
        yield "its first row looks like data, so it has no header and its columns are numbered"
    elif _may_be_data(layout.header, rows):
        yield f"took the first row for the header ({_shown(names)}); if it is data, give --no-header"
    elif _is_more_header(rows):
        yield f"took {_shown(names)} for the header, and the next row ({_shown(rows[0])}) for data"
    if layout.groups:
        yield f"took {_shown(names)} for the header, and left out the row above it ({_shown(layout.groups)})"


def second_table_doubts(layout: Layout) -> Iterator[str]:
    """Warns of a second table in a text file, as far as its sample shows.

    A workbook's sheets are looked through when they are loaded.
    """
    tables = TableStarts()
    for line, cells in zip([0, *layout.lines], [layout.header, *layout.sample], strict=True):
        tables.see(line or layout.lines[0] - 1, cells)
    if tables.found:
        where = ", ".join(tables.found).replace("row", "line")
        yield f"seems to hold another table from {where}, which is read as part of the first"


def _may_be_data(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    if heads_values(header, rows):
        return False
    cells = [(name, column_of(rows, at)) for at, name in enumerate(map(tidy, header)) if name]
    if any(name in column for name, column in cells):
        return True
    # A name is a usual word for one, or far shorter than what stands below it.
    return not any(
        len(name.split()) <= 3 and (_NAME.fullmatch(name) or 3 * len(name) * len(column) < sum(map(len, column)))
        for name, column in cells
    )


def _is_more_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row has words, such as units, wherever the others have numbers."""
    over_values = [cell.strip() for at, cell in enumerate(rows[0]) if holds_values(column_of(rows[1:], at))]
    return any(over_values) and not any(map(is_value, (*over_values, *rows[0])))


def _shown(cells: Sequence[str]) -> str:
    filled = [tidy(cell)[:40] for cell in cells if tidy(cell)]
    return listed(filled[:_MOST_SHOWN]) + (", ..." if len(filled) > _MOST_SHOWN else "")
