"""The operations on one session. `Session` is its public face; rlm's own packages use it directly."""

import hashlib
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rlm.config.settings import Settings
from rlm.errors import NotFoundError, UsageError
from rlm.ingest.paths import Filters
from rlm.ingest.tables.options import GUESSED, TableOptions
from rlm.ingest.workers import Workers
from rlm.search.background import Background
from rlm.search.index import Progress
from rlm.store import artifacts, documents, packs, sessions, spans
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.spans import Span
from rlm.store.text import StoredText
from rlm.world import elsewhere, searching
from rlm.world.corpus import Corpus, quiet
from rlm.world.load.loader import Loader
from rlm.world.load.sources import Loaded, Sources, Text, locate_all
from rlm.world.results import (
    Artifact,
    Closed,
    LoadResult,
    PeekResult,
    SearchResult,
    SessionInfo,
    SpanRef,
    StoredArtifact,
    timestamp,
)


class Scope:
    """A session's documents, and what has been found in them. Get one from a `Workspace`."""

    def __init__(self, store: Store, settings: Settings, session_id: str, background: Background) -> None:
        self.id = session_id
        self.store = store
        self.settings = settings
        self.background = background
        self._current: tuple[int, Corpus] | None = None

    def load(
        self,
        sources: Sources,
        *,
        encoding: str | None = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        no_ignore: bool = False,
        table: TableOptions = GUESSED,
        progress: Progress = quiet,
    ) -> LoadResult:
        """Stores files, folders, globs and Texts. Only a changed file is read again, as a new version."""
        filters = Filters(include, exclude, not no_ignore)
        return self.load_located(locate_all(sources), filters, encoding, progress, table=table).result(self.id)

    def search(
        self,
        query: str,
        *,
        method: str | None = None,
        limit: int = 10,
        offset: int = 0,
        context_chars: int = 200,
        doc_ids: Sequence[str] | None = None,
        path: str | None = None,
        multiline: bool = True,
        progress: Progress = quiet,
    ) -> SearchResult:
        """Searches the current versions, ignoring case. `path` is a glob, or part of a source.

        With `multiline`, a regex's ^ and $ match at every line.
        """
        return self.search_within(
            query,
            method=method,
            limit=limit,
            offset=offset,
            context_chars=context_chars,
            doc_ids=doc_ids or None,
            path=path,
            multiline=multiline,
            progress=progress,
        )

    def peek(
        self,
        doc_id: str,
        start: int = 0,
        end: int | None = None,
        *,
        lines: tuple[int, int | None] | None = None,
        max_chars: int | None = None,
        line_numbers: bool = False,
    ) -> PeekResult:
        """Reads a range of characters, or the lines from one number to another, both included."""
        text = StoredText(self.store, self.document(doc_id))
        start, end = bounds(text, start, end, lines)
        content = text.read(start, end if max_chars is None else min(end, start + max_chars))
        reached = start + len(content)
        first_line = text.line_at(start)
        within = f" and end={end}" if end < text.document.chars else ""
        return PeekResult(
            content="".join(numbered([content], first_line)) if line_numbers else content,
            span=SpanRef(doc_id=doc_id, start=start, end=reached),
            content_hash=hashlib.sha256(content.encode()).hexdigest(),
            truncated=reached < end,
            next=f"Call again with start={reached}{within}." if reached < end else None,
            total_length=text.document.chars,
            source=text.document.source,
            line=first_line,
            total_lines=text.document.lines,
            stale=text.document.stale,
        )

    def store_artifact(
        self,
        type: str,
        content: Any,
        *,
        span: SpanRef | str | None = None,
        provenance: dict[str, Any] | None = None,
    ) -> StoredArtifact:
        """Keeps a JSON finding, tied to a range or to a span's id."""
        documents.require_open(self.store, self.id)
        artifacts.encode(content)
        if isinstance(span, SpanRef):
            span = spans.add(self.store, self.document(span.doc_id), [(span.start, span.end)])[0].id
        elif span is not None:
            self.spans(span)
        if provenance is not None:
            provenance = {**provenance, "timestamp": provenance.get("timestamp") or timestamp(time.time())}
        artifact_id = artifacts.add(self.store, self.id, type, content, span, provenance)
        return StoredArtifact(artifact_id=artifact_id, span_id=span)

    def artifact(self, artifact_id: str) -> Artifact:
        row = artifacts.get(self.store, artifact_id)
        self._own(f'Artifact "{artifact_id}"', row.session)
        span = spans.find(self.store, row.span_id) if row.span_id else None
        return Artifact(
            artifact_id=row.id,
            span_id=row.span_id,
            span=SpanRef(doc_id=span.doc_id, start=span.start, end=span.end) if span else None,
            type=row.type,
            content=row.content,
            provenance=row.provenance,
            created_at=timestamp(row.created_at),
        )

    def info(self) -> SessionInfo:
        row = sessions.get(self.store, self.id)
        count, chars, tokens = documents.totals(self.store, self.id)
        budget = row.config.get("max_tool_calls")
        return SessionInfo(
            session_id=row.id,
            name=row.name,
            status="active" if row.closed_at is None else "completed",
            created_at=timestamp(row.created_at),
            closed_at=None if row.closed_at is None else timestamp(row.closed_at),
            document_count=count,
            total_chars=chars,
            total_tokens_est=tokens,
            tool_calls_used=row.tool_calls,
            tool_calls_remaining=None if budget is None else max(0, budget - row.tool_calls),
            index_built=searching.is_indexed(self.corpus()),
            config=row.config,
        )

    def close(self) -> Closed:
        """Closes the session.

        Afterwards the session can be read and exported, but takes no new documents or artifacts.
        """
        closed_at, span_count, artifact_count = sessions.close(self.store, self.id)
        summary = {
            "documents": documents.totals(self.store, self.id)[0],
            "spans": span_count,
            "artifacts": artifact_count,
            "tool_calls": sessions.get(self.store, self.id).tool_calls,
        }
        return Closed(session_id=self.id, closed_at=timestamp(closed_at), summary=summary)

    def loader(self, encoding: str | None, progress: Progress) -> Loader:
        return Loader(self.store, self.settings, self.id, encoding, progress)

    def load_located(
        self,
        located: Sequence[str | Text],
        filters: Filters,
        encoding: str | None,
        progress: Progress,
        parsers: Workers | None = None,
        *,
        table: TableOptions = GUESSED,
    ) -> Loaded:
        with self.loader(encoding, progress) as loader:
            loader.parsers, loader.table = parsers, table
            return loader.load(located, filters)

    def search_within(
        self, query: str, *, doc_ids: Sequence[str] | None, path: str | None, **options: Any
    ) -> SearchResult:
        """Searches some documents. No `doc_ids` means every current document, and an empty list means none."""
        corpus = self.corpus()
        within = None if doc_ids is None else sorted({self.document(doc_id) for doc_id in doc_ids})
        if within and not all(document.current for document in within):
            corpus = Corpus(self.store, self.id, [document.seq for document in within], settings=self.settings)
        if path:
            within = [document for document in corpus.under(path) if within is None or document in within]
        result = searching.search(corpus, query, within=within, **options)
        if path and not within:
            result.warnings.append(f'No document was searched, as no source matches the path "{path}".')
        if not result.total_matches:
            result.warnings.extend(elsewhere.places(corpus, within))
        return result

    def spans(self, span_id: str) -> list[Span]:
        """The span with this id, or all those in the pack that has it."""
        found = packs.spans_under(self.store, span_id)
        if not found:
            raise NotFoundError(f'Span not found: "{span_id}". rlm.chunk.create gives span ids; a span is a range.')
        self._own(f'Span "{span_id}"', found[0].session)
        return found

    def corpus(self) -> Corpus:
        """The current versions. It is kept, with its open index, until they change."""
        revision = sessions.get(self.store, self.id).revision
        if self._current is None or self._current[0] != revision:
            seqs = documents.current_seqs(self.store, self.id)
            self._current = revision, Corpus(self.store, self.id, seqs, settings=self.settings)
        return self._current[1]

    def document(self, doc_id: str) -> Document:
        document = documents.get(self.store, doc_id)
        self._own(f'Document "{doc_id}"', document.session)
        return document

    def _own(self, what: str, session_id: str) -> None:
        if session_id != self.id:
            raise NotFoundError(
                f'{what} is not in session "{self.id}": it belongs to session "{session_id}". Use that.'
            )


def numbered(pieces: Iterable[str], line: int) -> Iterator[str]:
    """The text, cut anywhere, with a number and a tab before each line."""
    at_start = True
    for piece in filter(None, pieces):
        rows = []
        for row in re.findall(r"[^\n]*\n|[^\n]+", piece):
            rows.append(f"{line}\t{row}" if at_start else row)
            at_start = row.endswith("\n")
            if at_start:
                line += 1
        yield "".join(rows)


def bounds(text: StoredText, start: int, end: int | None, lines: tuple[int, int | None] | None) -> tuple[int, int]:
    """A checked range of characters. It may ask for more than there is, but must begin within the document."""
    document = text.document
    if lines is None:
        end = document.chars if end is None else min(end, max(start, document.chars))
        spans.check_range(document, start, end)
        return start, end
    first, last = lines[0], document.lines if lines[1] is None else lines[1]
    if not 1 <= first <= max(1, document.lines) or last < min(first, document.lines):
        raise UsageError(
            f"Lines {first}-{last} are not within document {document.id}. Give first <= last in 1-{document.lines}."
        )
    return text.line_start(first), text.line_start(last + 1)
