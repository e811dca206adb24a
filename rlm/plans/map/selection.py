"""Chooses rows and log entries with a SQL condition. What it chose is kept on disk while the map goes over it."""

import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from rlm.errors import StoreError, UsageError
from rlm.ingest.tables import Table
from rlm.ingest.tables.declared import DeclaredTable
from rlm.ingest.tables.table import Row
from rlm.ingest.tables.workbook import Sheet
from rlm.plans.map.places import Place, Places
from rlm.runs.spec import MapSpec
from rlm.sql import cache
from rlm.sql.catalog import EVENTS
from rlm.sql.engine import identifier
from rlm.sql.runner import Job
from rlm.store.text import StoredText
from rlm.world.corpus import Corpus

_SECONDS = 3600


@dataclass(frozen=True)
class Selected:
    """The rows that a query gave."""

    path: str
    columns: list[str]
    only: Callable[[dict[str, Any]], bool] | None = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with open(self.path, encoding="utf-8", newline="\n") as lines:
            yield from filter(self.only, map(json.loads, lines))

    def among(self, table: Table) -> Iterator[Row]:
        """The same rows as the table itself has them, untyped."""
        rows = enumerate(table.rows(), 1)
        for wanted in self:
            row = next((row for number, row in rows if number == wanted["_row"]), None)
            # In a sheet, a row's line is the sheet's own number for it, and `_line` is that of the stored text.
            if row is None or (
                wanted["_line"] not in (None, row.line) and not isinstance(table, Sheet | DeclaredTable)
            ):
                raise StoreError(f"The SQL copy of {table.source} does not match it. Run rlm gc, and try again.")
            yield row


class Selector:
    """Runs the queries that choose a map's rows, and notes them in the job. Its files go when the stack closes."""

    def __init__(self, corpus: Corpus, job: MapSpec, stack: ExitStack) -> None:
        self.notes: list[str] = []
        """What the user should know of the columns in the condition."""
        self._database = corpus.database
        self._job = Job(_SECONDS, progress=corpus.progress)
        # On lines of its own, so that a comment in it ends there.
        self._where = f"WHERE (\n{job.where.strip().rstrip(';')}\n)" if job.where else ""
        self._selected = job.selected
        self._folder = stack.enter_context(cache.scratch(corpus.store))
        self._numbers = itertools.count()

    def rows(self, stored: StoredText, table: Table) -> Selected:
        """Where each row that meets the condition lies in its table."""
        named = self._database.named_tables([stored.document])
        sheet = getattr(table, "name", None)
        name = next((name for name, source in named.items() if getattr(source.open(), "name", None) == sheet), None)
        if name is None:
            raise UsageError(f"--where needs a table, and {table.source} is not plainly one. Give its --delimiter.")
        view = identifier(name)
        query = f"SELECT _row, _line FROM {view}"
        if not {"_row", "_line"}.isdisjoint(column.lower() for column in table.columns):
            # The table's own columns of those names hide ours, as in one that a query wrote.
            numbered = f"(SELECT *, row_number() OVER () AS rlm_place FROM {view}) AS {view}"
            query = f"SELECT rlm_place AS _row, NULL AS _line FROM {numbered}"
        return self._choose(f"{stored.document.id} {sheet or ''}", query, "1", lambda row: ("", row["_row"]))

    def events(self) -> Selected:
        if not self._database.logs():
            raise UsageError("None of the sources is a table or a log, so there are no rows. Use --by doc or line.")
        return self._choose(EVENTS, f"SELECT * FROM {EVENTS}", "source, line", itemgetter("source", "line"))

    def is_log(self, stored: StoredText) -> bool:
        return self._database.log_in(stored.document) is not None

    def _choose(self, table: str, query: str, order: str, place: Callable[[dict[str, Any]], Place]) -> Selected:
        """The rows that meet the condition or, for a resumed job, those that met it at first."""
        found = self._select(f"{query} {self._where} ORDER BY {order}")
        if not self._where:
            return found
        packed = Places.of(map(place, found)).packed()
        if self._selected.setdefault(table, packed) == packed:
            return found
        first = Places.unpacked(self._selected[table])
        return replace(self._select(f"{query} ORDER BY {order}"), only=lambda row: place(row) in first)

    def _select(self, query: str) -> Selected:
        path = os.path.join(self._folder, f"{next(self._numbers)}.jsonl")
        try:
            result = self._database.export(query, self._job, "jsonl", lambda made: os.replace(made, path))
        except UsageError as error:
            raise UsageError(f"--where: {error}" if self._where else str(error)) from None
        self.notes += result.notes
        return Selected(path, result.columns)
