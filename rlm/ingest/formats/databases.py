"""Writes a table whose file declares its columns: its name, its types, its header, then one line for each row."""

import json
import re
from collections.abc import Iterable, Sequence

from rlm.ingest.formats.output import Output

HEADING = "# Table: "
TYPES = "# Types: "
TEXT = "TEXT"
"""The type of a column of text that may spell dates. An empty type leaves it all to the values."""
NESTED_TYPE = re.compile(r"^(?:STRUCT|MAP)\(|\]$")
"""The types whose values are written as JSON."""
LINE_BREAK = "\u2028"
"""Stands for a line break within a cell, so that a row's number follows from its line."""


def write_table(output: Output, name: str, columns: Sequence[tuple[str, str]], rows: Iterable[str]) -> None:
    """Writes a table's name, types, header and rows.

    `rows` are pieces of CSV, in which NULL is an empty cell and an empty string is a pair of quotes.
    """
    name = " ".join(name.splitlines())
    label = f'table "{name}"'
    output.mark(label)
    output.write(f"{HEADING}{name}\n{TYPES}{json.dumps([kind for _, kind in columns])}\n")
    output.write(",".join(cell(column) for column, _ in columns) + "\n")
    output.mark(label, row=1)
    for piece in rows:
        output.write(piece)


def cell(text: str) -> str:
    if "\n" in text or "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", LINE_BREAK)
    return '"' + text.replace('"', '""') + '"' if not text or "," in text or '"' in text else text
