"""The public face of a session."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SkipValidation

from rlm.ingest.tables.options import TableOptions
from rlm.search.index import Progress
from rlm.world.checking import Count, checked, strings
from rlm.world.chunking import Strategy
from rlm.world.compact import compact
from rlm.world.corpus import quiet
from rlm.world.export import export
from rlm.world.load.sources import Sources
from rlm.world.paged import PagedSession
from rlm.world.querying import job_for, list_tables, run_query
from rlm.world.results import (
    Artifact,
    ArtifactList,
    ChunkResult,
    Closed,
    DocumentList,
    ExecResult,
    Exported,
    LoadResult,
    MissingSpans,
    Page,
    PeekResult,
    SearchResult,
    SessionInfo,
    Shares,
    SpanRef,
    SpanResult,
    SqlResult,
    StoredArtifact,
    TableList,
)
from rlm.world.scope import Scope
from rlm.world.workspace import Workspace

OneOrMore = Annotated[str | Iterable[str] | None, SkipValidation]
Seconds = Annotated[float, Field(gt=0, le=10**6)]


class Session:
    """A set of documents, and what has been found in them. Get one from `World.session`.

    It can do all that the MCP tools can, and gives the same results, but whole and with no budget of calls.

    Example:
        session = world.session("audit")
        session.load(["contracts/"])
        match = session.search("termination notice").matches[0]
        print(session.peek(match.doc_id, lines=(match.line, match.line + 5)).content)
    """

    def __init__(self, workspace: Workspace, scope: Scope) -> None:
        self.id = scope.id
        self.home = Path(scope.settings.home)
        """The folder of the store that holds it."""
        self._workspace = workspace
        self._scope = scope

    def __repr__(self) -> str:
        return f"<rlm.Session {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def _whole(self) -> PagedSession:
        return PagedSession(self._scope, cap=sys.maxsize)

    @checked
    def load(
        self,
        sources: Annotated[Sources, SkipValidation],
        *,
        encoding: str | None = None,
        delimiter: str | None = None,
        no_header: bool = False,
        include: OneOrMore = (),
        exclude: OneOrMore = (),
        no_ignore: bool | None = False,
        progress: Progress = quiet,
    ) -> LoadResult:
        """Stores sources. Only a changed file is read again, as a new version.

        Args:
            sources: Files, folders, globs, URLs, `Text`s and data frames: one, or several.
            encoding: The files' encoding, where it is misjudged.
            delimiter: The character between the cells of tables, where it is misjudged.
            no_header: Whether the first row of tables is data. Their columns are then `column 1` and so on.
            include: Load only the files that match this pattern, or one of these.
            exclude: Leave out the files that match this pattern, or one of these.
            no_ignore: Also load what .gitignore files leave out.
            progress: Called with a label, the amount done and the total, which may be None.

        Example:
            session.load(["logs/"], exclude="*.gz").total_loaded
        """
        return self._scope.load(
            sources,
            encoding=encoding,
            table=TableOptions.given(delimiter, no_header),
            include=strings(include, "include"),
            exclude=strings(exclude, "exclude"),
            no_ignore=bool(no_ignore),
            progress=progress,
        )

    @checked
    def documents(self, source: str = "", *, limit: Count | None = None, offset: Count = 0) -> DocumentList:
        """Lists the documents and captured tool outputs.

        Args:
            source: List only those whose source holds this text.
            limit: The most to list.
            offset: How many to skip.

        Example:
            [entry.doc_id for entry in session.documents(".log").documents]
        """
        return self._whole.list_documents(source, sys.maxsize if limit is None else limit, offset)

    @checked
    def search(
        self,
        query: str,
        *,
        method: str | None = None,
        limit: Count = 10,
        offset: Count = 0,
        context_chars: Count = 200,
        doc_ids: OneOrMore = None,
        path: str | None = None,
        multiline: bool = True,
        progress: Progress = quiet,
    ) -> SearchResult:
        """Searches the current versions, ignoring case.

        Args:
            query: A question, keywords, a literal or a regex.
            method: "hybrid" ranks passages by words and meaning, and "bm25" by words alone. "literal" and "regex"
                find every match. The default is hybrid, or BM25 with a warning where that cannot be had.
            limit: The most matches to return. `total_matches` counts them all.
            offset: How many to skip.
            context_chars: How much text to give with each match.
            doc_ids: Search only these documents.
            path: Search only the sources that match this glob, or hold this text.
            multiline: Whether a regex's ^ and $ match at every line.
            progress: As for `load`.

        Example:
            session.search("timed? ?out", method="regex", path="*.log").total_matches
        """
        return self._scope.search(
            query,
            method=method,
            limit=limit,
            offset=offset,
            context_chars=context_chars,
            doc_ids=strings(doc_ids, "doc_ids"),
            path=path,
            multiline=multiline,
            progress=progress,
        )

    @checked
    def peek(
        self,
        doc_id: str,
        start: int = 0,
        end: int | None = None,
        *,
        lines: tuple[int, int | None] | None = None,
        max_chars: Count | None = None,
        line_numbers: bool = False,
    ) -> PeekResult:
        """Reads part of a document.

        Args:
            doc_id: The document.
            start: The first character, from 0.
            end: The character to stop before.
            lines: In place of those, the first and the last line, from 1. A last line of None reads to the end.
            max_chars: The most to return. `truncated` says whether there was more.
            line_numbers: Put a number and a tab before each line. The span and hash stay those of the text itself.

        Example:
            session.peek(doc_id, lines=(1, 20)).content
        """
        return self._scope.peek(doc_id, start, end, lines=lines, max_chars=max_chars, line_numbers=line_numbers)

    @checked
    def chunk(
        self,
        doc_id: str,
        type: str = "fixed",
        *,
        chunk_size: int = Strategy.chunk_size,
        line_count: int = Strategy.line_count,
        overlap: int = 0,
        delimiter: str | None = None,
        max_chunks: int | None = None,
    ) -> ChunkResult:
        """Cuts a document into spans. The same cut gives the same spans again.

        Args:
            doc_id: The document.
            type: "fixed", "lines" or "delimiter".
            chunk_size: For "fixed", the characters in a span.
            line_count: For "lines", the lines in a span.
            overlap: How many characters or lines a span shares with the next.
            delimiter: For "delimiter", a regex. Each match starts a span.
            max_chunks: Stop after this many.

        Example:
            ids = [chunk.span_id for chunk in session.chunk(doc_id, "lines", line_count=500).spans]
        """
        strategy = Strategy(type, chunk_size, line_count, overlap, delimiter, max_chunks)
        return self._whole.chunk(doc_id, strategy, 0, quiet)

    @checked
    def chunk_many(
        self,
        path: str | None = None,
        type: str = "fixed",
        *,
        doc_ids: OneOrMore = None,
        chunk_size: int = Strategy.chunk_size,
        line_count: int = Strategy.line_count,
        overlap: int = 0,
        delimiter: str | None = None,
        max_chunks: int | None = None,
    ) -> Shares:
        """Cuts many documents as `chunk` does, and packs small pieces under one id, which serves as a span's does.

        Args:
            path: Cut the sources that match this glob, or hold this text. With no `doc_ids`, the default is all.
            type: As for `chunk`.
            doc_ids: Cut only these documents.
            chunk_size: As for `chunk`, and for every type the most characters in a pack.
            line_count: As for `chunk`.
            overlap: As for `chunk`.
            delimiter: As for `chunk`.
            max_chunks: Stop after this many in each document.

        Example:
            ids = [share.span_id for share in session.chunk_many("*.md", chunk_size=30_000).spans]
        """
        strategy = Strategy(type, chunk_size, line_count, overlap, delimiter, max_chunks)
        return self._whole.share_out(strings(doc_ids, "doc_ids"), path, strategy, 0, quiet)

    def spans(self, span_ids: str | Iterable[str]) -> SpanResult:
        """Reads the text of spans.

        Args:
            span_ids: One id, or several, as `chunk` gives them.

        Example:
            session.spans(ids[0]).spans[0].content
        """
        return self._whole.read_spans(strings(span_ids, "span_ids"), 0)

    @checked
    def sql(
        self, query: str, *, limit: Count | None = None, timeout: Seconds | None = None, progress: Progress = quiet
    ) -> SqlResult:
        """Runs one SELECT, in DuckDB's SQL, over the session's tables and over `events`, its logs' entries.

        Args:
            query: The query. It can read nothing else, and change nothing.
            limit: The most rows to return. The default is 100,000. `total` counts them all.
            timeout: The limit in seconds. The default is the setting `sandbox.cell_seconds`.
            progress: As for `load`, while a table is first built.

        Example:
            session.sql("select level, count(*) as n from events group by 1").rows
        """
        return run_query(self._scope.corpus(), query, job_for(self._scope.settings, progress, timeout), limit)

    @checked
    def tables(self, *, progress: Progress = quiet) -> TableList:
        """Lists the tables that `sql` can query, with their rows, columns and types.

        Args:
            progress: As for `load`, while a table is first built.

        Example:
            [table.name for table in session.tables().tables]
        """
        return list_tables(self._scope.corpus(), job_for(self._scope.settings, progress))

    @checked
    def exec(
        self,
        code: str,
        *,
        language: str = "python",
        doc_ids: OneOrMore = (),
        paths: OneOrMore = (),
        timeout: float | None = None,
    ) -> ExecResult:
        """Runs code in the sandbox. Large output comes back as a digest, and is stored whole under `doc_id`.

        Args:
            code: What to run. Python has the REPL's names, such as `docs` and `grep`, and keeps its variables.
            language: "python", "sql", or an interpreter such as "shell" or "node", which runs once.
            doc_ids: Documents that such an interpreter gets as read-only files, named in its arguments.
            paths: Files and folders that it gets in the same way.
            timeout: The limit in seconds. The default is the setting `sandbox.cell_seconds`.

        Example:
            session.exec("print(grep('ERROR').total)").output
        """
        return self._workspace.runner.run(
            self._scope,
            [(language, code)],
            doc_ids=strings(doc_ids, "doc_ids"),
            paths=strings(paths, "paths"),
            timeout=timeout,
            max_chars=PagedSession(self._scope).cap,
        )

    @checked
    def store_artifact(
        self, type: str, content: Any, *, span: SpanRef | str | None = None, provenance: dict[str, Any] | None = None
    ) -> StoredArtifact:
        """Keeps a finding.

        Args:
            type: Your name for this kind of finding.
            content: Any JSON value.
            span: The text that supports it: a range, or a span's id.
            provenance: How it was made, such as by which model.

        Example:
            session.store_artifact("extraction", {"days": 30}, span=match.span)
        """
        return self._scope.store_artifact(type, content, span=span, provenance=provenance)

    @checked
    def artifacts(self, type: str | None = None, *, span_id: str | None = None, content: bool = False) -> ArtifactList:
        """Lists the findings, oldest first.

        Args:
            type: List only those of this type.
            span_id: List only those tied to this span.
            content: Give each with its content.

        Example:
            [entry.content for entry in session.artifacts("extraction", content=True).artifacts]
        """
        return self._whole.list_artifacts(span_id, type, 0, content)

    @checked
    def missing_spans(self, type: str | None = None) -> MissingSpans:
        """Lists the spans, from each document's latest cut, that have no finding yet.

        Args:
            type: Count only findings of this type.

        Example:
            session.missing_spans("extraction").missing
        """
        return self._whole.missing_spans(type, 0)

    @checked
    def compact(self, result: Page) -> str:
        """Gives a result as plain lines, as a model is best shown it.

        Args:
            result: What a load, a search, a list, a cut or `spans` returned.

        Example:
            print(session.compact(session.search("notice")))
        """
        return compact(result).text

    @checked
    def artifact(self, artifact_id: str) -> Artifact:
        """Reads a finding, and the range that it came from.

        Args:
            artifact_id: As `store_artifact` and `artifacts` give it.
        """
        return self._scope.artifact(artifact_id)

    def info(self) -> SessionInfo:
        """The session's size and settings."""
        return self._scope.info()

    def close(self) -> Closed:
        """Finishes the session. It can still be read and exported, but takes no new documents or artifacts."""
        return self._scope.close()

    @checked
    def export(self, folder: str | os.PathLike[str]) -> Exported:
        """Writes a manifest, the artifacts, their source spans and the trace of tool calls.

        Args:
            folder: A new or empty folder.
        """
        return export(self._scope, folder)
