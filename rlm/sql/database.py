"""The tables of a fixed set of documents. Each is built when a query first needs it."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from rlm.errors import UsageError, did_you_mean
from rlm.ingest.tables.columns import listed, nearest
from rlm.sql import cache
from rlm.sql.catalog import EVENTS, TableSource, name_tables, sources_in, stem_of
from rlm.sql.engine import connect
from rlm.sql.logs import events, summaries
from rlm.sql.logs.building import cached_logs
from rlm.sql.logs.detection import Log, detect
from rlm.sql.logs.parts import Reading
from rlm.sql.runner import Job, Runner
from rlm.sql.tables import table_view
from rlm.sql.view import View
from rlm.store import files
from rlm.store.database import Store, valid_text
from rlm.store.documents import Document
from rlm.store.text import StoredText

MOST_ROWS = 100_000
MOST_CHARS = 16_000_000

_MOST_QUERY_CHARS = 1_000_000
_MEMORY_MB = 512
_ANCHORED = re.compile(r"(?i)\b(?:message|pattern)(?: +i?like +'[^%]| *= *'|, *'\^)|starts_with\( *message")
_NO_TABLE = re.compile(r"Table with name (.*?) does not exist")
_NO_COLUMN = re.compile(r'Referenced column "(.*?)" (?:was )?not found|does not have a column named "(.*?)"')


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[list[Any]]
    total: int
    """How many rows the query gives, of which `rows` may be only the first."""
    notes: list[str]
    """What a reader must know about the columns that the query used."""
    documents: list[Document]
    """Those that it read."""


class Database:
    """`root` is left off the front of each document's source in `source` and `_source`."""

    def __init__(self, store: Store, documents: Sequence[Document], root: str) -> None:
        self.store, self.documents, self._root = store, documents, root
        self._runner = Runner()
        self._building = threading.RLock()
        self._tables: dict[int, list[TableSource]] = {}
        self._logs: dict[int, Log | None] = {}
        self._views: dict[str, tuple[View, list[tuple[int, int]]]] = {}

    def name_of(self, document: Document) -> str:
        return document.source.removeprefix(self._root)

    def tables_in(self, document: Document) -> list[TableSource]:
        """Builds nothing, and reads little."""
        if document.seq not in self._tables:
            self._tables[document.seq] = sources_in(StoredText(self.store, document))
        return self._tables[document.seq]

    def log_in(self, document: Document) -> Log | None:
        """Builds nothing, and reads little."""
        if document.seq not in self._logs:
            self._logs[document.seq] = detect(StoredText(self.store, document))
        return self._logs[document.seq]

    def logs(self) -> list[Log]:
        return list(filter(None, map(self.log_in, self.documents)))

    def named_tables(self, among: Iterable[Document] | None = None) -> dict[str, TableSource]:
        """The tables of these documents, or of all, under the names that they have among all."""
        wanted = {document.seq: document for document in (self.documents if among is None else among)}
        found = {table for document in wanted.values() for table in self.tables_in(document)}
        if among is None:
            return self._named(self.documents)
        stems = {stem_of(table.text.document.source) for table in found}
        rivals = [
            document
            for stem, documents in self._by_stem.items()
            if any(stem in each or each in stem for each in stems)
            for document in documents
        ]
        return {name: table for name, table in self._named(rivals).items() if table in found}

    @cached_property
    def _by_stem(self) -> dict[str, list[Document]]:
        found: dict[str, list[Document]] = {}
        for document in self.documents:
            found.setdefault(stem_of(document.source), []).append(document)
        return found

    def _named(self, documents: Iterable[Document]) -> dict[str, TableSource]:
        tables = [table for document in documents for table in self.tables_in(document)]
        clashes = any(stem_of(table.text.document.source) + table.suffix == EVENTS for table in tables)
        return name_tables(tables, [EVENTS] if clashes and self.logs() else [])

    def _table(self, name: str) -> TableSource | None:
        """A name holds its file's stem, so only the documents with such a stem need be looked into."""
        return self._named(each for stem, found in self._by_stem.items() if stem in name for each in found).get(name)

    def view(self, name: str, job: Job) -> View | None:
        """Builds the table if need be. None if there is no such table."""
        with self._building:
            job.check()
            view, stamps = self._views.get(name, (None, None))
            if view is None or stamps != _stamps(view):
                if table := self._table(name):
                    view = self.table_view(name, table, job)
                elif name == EVENTS:
                    view = events.events_view(self.built(self.logs(), job))
                else:
                    return None
                self._views[name] = view, _stamps(view)
            return view

    def table_view(self, name: str, table: TableSource, job: Job, *, sample: bool = False) -> View:
        return table_view(self.store, name, table, self.name_of(table.text.document), job, sample=sample)

    def built(self, logs: Sequence[Log], job: Job, wanted: Reading = "whole") -> list[events.Built]:
        with self._building:
            found = cached_logs(self.store, logs, job, wanted)
        return [events.Built(log, self.name_of(log.text.document), each) for log, each in zip(logs, found, strict=True)]

    def prepare(self, query: str, job: Job) -> list[View]:
        """Checks the query, and builds the tables that it reads."""
        if not query.strip() or len(query) > _MOST_QUERY_CHARS:
            raise UsageError(f"A query must have 1 to {_MOST_QUERY_CHARS:,} characters.")
        names, lists = self._runner.call(job, "tables_read", valid_text(query))
        views = {name: view for name in names if (view := self.view(name, job))}
        for name in self._every_name() if lists else ():
            # A table that cannot be made must not hide the list of the others.
            with suppress(UsageError):
                if view := self.view(name, job):
                    views[name] = view
        return list(views.values())

    def time_range(self, document: Document, job: Job) -> tuple[str, str] | None:
        """A log's earliest and latest stamp, as written."""
        log = self.log_in(document)
        return self.time_ranges([log], job).get(self.name_of(document)) if log else None

    def time_ranges(self, logs: Sequence[Log], job: Job, *, sample: bool = False) -> dict[str, tuple[str, str]]:
        built = self.built(logs, job, "ends" if sample else "whole")
        with cache.scratch(self.store) as scratch, connect(scratch, _MEMORY_MB) as connection:
            return summaries.time_ranges(connection, built)

    def patterns(self, documents: Sequence[Document], job: Job) -> tuple[list[list[Any]], int] | None:
        """The groups of the logs' entries, and how many are in none. None unless all are logs of a known format."""
        logs = [log for log in map(self.log_in, documents) if log and log.dialect.format]
        if not logs or len(logs) < sum(1 for document in documents if document.chars):
            return None
        built = self.built(logs, job, "patterns")
        with cache.scratch(self.store) as scratch, connect(scratch, _MEMORY_MB) as connection:
            return summaries.grouped(connection, built)

    def query(self, query: str, job: Job, most_rows: int = MOST_ROWS) -> Result:
        """Runs a SELECT that nobody vouches for. Values are JSON: dates are ISO text."""
        with cache.scratch(self.store) as scratch:
            return self._run(query, job, scratch, "fetch", most_rows, MOST_CHARS)

    def export(self, query: str, job: Job, format: str, deliver: Callable[[str], None]) -> Result:
        """Writes all the rows as "csv", "jsonl" or "parquet", and hands `deliver` the file, which goes afterwards."""
        with cache.scratch(self.store) as scratch:
            path = os.path.join(scratch, f"result.{format}")
            result = self._run(query, job, scratch, "export", path, format)
            deliver(path)
        return result

    def stream(self, query: str, job: Job) -> Iterator[dict[str, Any]]:
        """Every row of a query, in flat memory. Select `_source`, `_line` or `_row` to know where a row is from."""
        with cache.scratch(self.store) as scratch:
            path = os.path.join(scratch, "result.jsonl")
            self._run(query, job, scratch, "export", path, "jsonl")
            with open(path, encoding="utf-8", newline="\n") as file:
                yield from map(json.loads, file)

    def _run(self, query: str, job: Job, scratch: str, function: str, *arguments: Any) -> Result:
        for last_try in (False, True):
            views = self.prepare(query, job)
            task = {
                "query": valid_text(query),
                "views": list(map(asdict, views)),
                "scratch": scratch,
                "memory_mb": job.memory_mb,
            }
            reply = self._runner.call(job, function, task, *arguments)
            if last_try or not reply.get("unreadable"):
                break
            for folder in {os.path.dirname(path) for view in views for path in view.files}:
                files.remove_tree(folder)
        if "error" in reply:
            raise UsageError(self._explained(reply["error"], views))
        notes = [note for view in views for column, note in view.notes if _concerns(column, query, reply["columns"])]
        nothing = not reply["total"] or (len(reply["rows"]) == 1 and not any(reply["rows"][0]))
        if nothing and _ANCHORED.search(query) and EVENTS in (view.name for view in views):
            notes.append("A message often begins with its logger or thread. To find words in it, use LIKE '%words%'.")
        documents = [document for view in views for document in self.documents_of(view.name)]
        return Result(reply["columns"], reply["rows"], reply["total"], notes, documents)

    def documents_of(self, name: str) -> list[Document]:
        table = self._table(name)
        return [table.text.document] if table else [log.text.document for log in self.logs()]

    def _every_name(self) -> list[str]:
        return list(dict.fromkeys([*self.named_tables(), *([EVENTS] if self.logs() else [])]))

    def _explained(self, error: str, views: list[View]) -> str:
        if missing := _NO_TABLE.search(error):
            if not (names := self._every_name()):
                return f'There is no table "{missing[1]}", as no document is a table or a log.'
            guess = did_you_mean(stem_of(missing[1]), names)
            return f'There is no table "{missing[1]}".{guess} The tables are {listed(names)}.'
        if (missing := _NO_COLUMN.search(error)) and views:
            name, known = missing[1] or missing[2], [column for view in views for column in view.columns]
            if name not in known:
                columns = " ".join(f"{view.name} has {listed(list(view.columns))}." for view in views)
                return f'There is no column "{name}".{nearest(name, known)} {columns}'
        return error


def _stamps(view: View) -> list[tuple[int, int]]:
    """Changes if `rlm gc`, or anything else, has touched the view's files."""
    try:
        return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, view.files)]
    except OSError:
        return []


def _concerns(column: str, query: str, shown: list[str]) -> bool:
    return not column or column in shown or bool(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", query, re.IGNORECASE))
