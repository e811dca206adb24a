"""Prints an answer's Markdown on a terminal."""

from collections.abc import Collection

from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table

from rlm.report.markdown import flagged, parse
from rlm.runs.results import Unchecked


class _WholeTable(TableElement):
    """Folds a cell that is too wide, where rich would cut the end off a number."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Answer(Markdown):
    elements = {**Markdown.elements, "table_open": _WholeTable}


def print_markdown(text: str, unchecked: Collection[Unchecked]) -> None:
    # A link shows its address. And rich's own parser would drop whatever looks like a tag.
    answer = _Answer("", hyperlinks=False, code_theme="ansi_dark")
    answer.parsed = parse(flagged(text, unchecked, "", " (unchecked)"))
    Console(highlight=False).print(answer)
