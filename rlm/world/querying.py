"""SQL for sandboxed code and for sessions, and what else comes from a log's entries: its times and its patterns."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

from pydantic import Field

from rlm.config.settings import Settings
from rlm.repl import Noted, host_function
from rlm.repl.clock import off_the_clock
from rlm.sql.runner import Job
from rlm.store.documents import Document
from rlm.world.corpus import Corpus, Use
from rlm.world.results import SqlResult, TableList

T = TypeVar("T")

# The cell's own limit stops a query first, by cancelling the call.
_CELL_SECONDS = 24 * 3600
_MOST_LOGS = 100_000


def job_for(settings: Settings, progress: Callable[[str, int, int | None], None], seconds: float | None = None) -> Job:
    """Makes the job for a query. A query has the limits of a cell."""
    return Job(seconds or settings.sandbox.cell_seconds, settings.sandbox.memory_mb, progress)


def run_query(corpus: Corpus, query: str, job: Job, limit: int | None = None) -> SqlResult:
    from rlm.sql.database import MOST_ROWS  # DuckDB is slow to import

    found = corpus.database.query(query, job, MOST_ROWS if limit is None else limit)
    rows = [dict(zip(found.columns, row, strict=True)) for row in found.rows]
    return SqlResult(
        columns=found.columns, rows=rows, truncated=len(rows) < found.total, total=found.total, warnings=found.notes
    )


def list_tables(corpus: Corpus, job: Job) -> TableList:
    from rlm.sql.description import describe

    tables, problems = describe(corpus.database, job)
    return TableList.model_validate({"tables": list(map(asdict, tables)), "warnings": problems})


async def cancellable(job: Job, work: Callable[[], T]) -> T:
    """Does the work in a thread, and stops its job if the caller is cancelled."""
    try:
        return await asyncio.to_thread(work)
    finally:
        job.cancel()


class QueryFunctions:
    """The SQL functions that sandboxed code calls. `note` hears of each document that a query read."""

    def __init__(
        self,
        current: Callable[[], Corpus],
        memory_mb: int,
        note: Callable[[Use, Document, int, int], None] = lambda *_: None,
    ) -> None:
        self._current, self._memory_mb, self._note = current, memory_mb, note
        self._told: set[str] = set()

    @host_function()
    async def sql(self, query: str) -> Any:
        return self.noted(await self.rows(query))

    async def rows(self, query: str) -> dict[str, Any]:
        corpus, job = self._current(), self._job()
        found = await cancellable(job, lambda: corpus.database.query(query, job))
        self._scanned(found.documents)
        read = [document.id for document in found.documents]
        return {"columns": found.columns, "rows": found.rows, "total": found.total, "notes": found.notes, "read": read}

    def noted(self, found: dict[str, Any]) -> Any:
        """A query's result with its notes. A table's notes are given once."""
        notes = [note for note in found["notes"] if note not in self._told]
        self._told.update(notes)
        if len(found["rows"]) < found["total"]:
            kept = f"the list holds only the first {len(found['rows']):,}"
            notes.append(f"A query gave {found['total']:,} rows, and {kept}. Aggregate in SQL, or page with OFFSET.")
        return Noted(found, "\n".join(f"[{note}]" for note in notes)) if notes else found

    @host_function()
    async def times(self, doc_id: str) -> tuple[str, str] | None:
        corpus, job = self._current(), self._job()
        return await cancellable(job, lambda: corpus.database.time_range(corpus.document(doc_id), job))

    @host_function()
    async def log_patterns(self, doc_ids: Annotated[list[str], Field(max_length=_MOST_LOGS)]) -> dict[str, Any] | None:
        """The patterns of the documents' entries, or None unless all the documents are logs."""
        corpus, job = self._current(), self._job()
        documents = list(map(corpus.document, dict.fromkeys(doc_ids)))
        found = await cancellable(job, lambda: corpus.database.patterns(documents, job))
        if found is None:
            return None
        self._scanned(documents)
        return {"groups": found[0], "ungrouped": found[1]}

    def _job(self) -> Job:
        return Job(_CELL_SECONDS, self._memory_mb, self._current().progress, off_the_clock)

    def _scanned(self, documents: list[Document]) -> None:
        for document in documents:
            self._note("scanned", document, 0, document.chars)
