"""A session's operations for a reader with a small window: each reply is a page that fits the session's caps."""

import json
from collections.abc import Iterator, Sequence

from rlm.errors import NotFoundError, UsageError
from rlm.search.index import Progress
from rlm.search.ranked import IndexWait
from rlm.store import artifacts, documents, sessions, spans, tool_calls
from rlm.store.text import StoredText
from rlm.world import chunking, gathering
from rlm.world.load.sources import describe
from rlm.world.paging import P, largest, paged, size
from rlm.world.results import (
    Artifact,
    ArtifactEntry,
    ArtifactList,
    Chunk,
    ChunkResult,
    DocumentEntry,
    DocumentList,
    LoadResult,
    MissingSpans,
    PeekResult,
    SearchResult,
    Shares,
    SpanContent,
    SpanRef,
    SpanResult,
    timestamp,
)
from rlm.world.scope import Scope
from rlm.world.searching import narrowed

INDEX_WAIT_SECONDS = 4.0

_PREVIEW_CHARS = 100
# No entry of a list is shorter, so no more than the cap divided by this need be fetched.
_ENTRY_CHARS = 100
_LIST_FRAME_CHARS = 150
_TOO_LONG = "Too long for a list. Get this artifact by its id."


class PagedSession:
    """A session whose replies are pages. `cap` stands in for the session's own cap on a reply, in characters."""

    def __init__(self, session: Scope, cap: int | None = None) -> None:
        self.session = session
        self._store = session.store
        self._config = sessions.get(self._store, session.id).config
        self.cap: int = cap or self._config["max_chars_per_response"]
        self._most = self.cap // _ENTRY_CHARS

    def charge(self, *, required: bool) -> None:
        most = self._config["max_tool_calls"]
        if not tool_calls.charge(self._store, self.session.id, most) and required:
            raise UsageError(
                f"Tool call budget exceeded: all {most} calls of this session are used. You can still read its "
                "artifacts and info, export it and close it. For more, create a session with a higher max_tool_calls."
            )

    def loaded(self, result: LoadResult, offset: int, *, repeatable: bool) -> LoadResult:
        """A page of a load's result.

        A later page comes from loading again, so it is offered only if that adds nothing.
        """
        lists = ("loaded", "skipped", "errors")
        rest = result.model_copy(update={name: getattr(result, name)[offset:] for name in lists})
        page = paged(rest, lists, offset, max(len(result.loaded), len(result.skipped)), self.cap - 60)
        if not page.next:
            return page
        listed = "The load is done; rlm.docs.list pages its documents."
        changes = {"next": f"{listed} Or: {page.next}"} if repeatable else {"next": listed, "next_offset": None}
        return page.model_copy(update=changes)

    def list_documents(self, source: str, limit: int, offset: int) -> DocumentList:
        seqs = documents.listed_seqs(self._store, self.session.id, source)
        entries = [
            DocumentEntry(
                **dict(describe(document)), span_count=spans.count(self._store, document), current=document.current
            )
            for document in documents.by_seq(self._store, seqs[offset : offset + min(limit, self._most)])
        ]
        listing = DocumentList(documents=entries, total=len(seqs), has_more=False)
        return paged(listing, ("documents",), offset, len(seqs), self.cap)

    def peek(
        self, doc_id: str, start: int, end: int | None, lines: tuple[int, int | None] | None, line_numbers: bool = False
    ) -> PeekResult:
        def read(chars: int) -> PeekResult:
            return self.session.peek(doc_id, start, end, lines=lines, max_chars=chars, line_numbers=line_numbers)

        return largest(read, min(self._config["max_chars_per_peek"], self.cap), self.cap)

    def chunk(self, doc_id: str, strategy: chunking.Strategy, offset: int, progress: Progress) -> ChunkResult:
        document = self.session.document(doc_id)
        reuse = self._config["chunk_cache_enabled"] or offset > 0
        ids, cached = chunking.chunk(self._store, document, strategy, reuse=reuse, progress=progress)
        text = StoredText(self._store, document)
        entries = [
            Chunk(
                span_id=span.id,
                index=index,
                span=SpanRef(doc_id=doc_id, start=span.start, end=span.end),
                length_chars=span.end - span.start,
                content_hash=span.hash,
                preview=text.read(span.start, min(span.end, span.start + _PREVIEW_CHARS)),
            )
            for index, span in enumerate(self._spans(ids[offset : offset + self._most]), offset)
        ]
        return paged(
            ChunkResult(spans=entries, total_spans=len(ids), cached=cached), ("spans",), offset, len(ids), self.cap
        )

    def share_out(
        self, doc_ids: Sequence[str], path: str | None, strategy: chunking.Strategy, offset: int, progress: Progress
    ) -> Shares:
        shares = gathering.share_out(self._store, gathering.chosen(self.session, doc_ids, path), strategy, progress)
        page = Shares(spans=shares[offset : offset + self._most], total_spans=len(shares))
        return paged(page, ("spans",), offset, len(shares), self.cap)

    def read_spans(self, span_ids: Sequence[str], offset: int) -> SpanResult:
        """A page of the spans' text. `offset` counts characters through the spans, as if they were joined."""
        entries: list[SpanContent] = []
        at, room = 0, self.cap
        for span in self._spans(span_ids):
            start, at = span.start + max(0, offset - at), at + span.end - span.start
            if room > 0 and (at > offset or not offset):
                text = StoredText(self._store, self.session.document(span.doc_id))
                content = text.read(start, min(span.end, start + room))
                room -= len(content) + _ENTRY_CHARS
                entries.append(
                    SpanContent(
                        span_id=span.id,
                        span=SpanRef(doc_id=span.doc_id, start=span.start, end=span.end),
                        content=content,
                        content_hash=span.hash,
                        source=text.document.source,
                        line=text.line_at(start),
                    )
                )

        def first(chars: int) -> SpanResult:
            shown, left = [], chars
            for entry in entries:
                if left <= 0 and entry.content:
                    break
                content, left = entry.content[:left], left - len(entry.content)
                cut = len(content) < entry.span.end - entry.span.start
                shown.append(entry.model_copy(update={"content": content, "truncated": cut}))
            result = SpanResult(spans=shown, total_chars_returned=chars)
            return _continued(result, offset + chars) if offset + chars < at else result

        return largest(first, sum(len(entry.content) for entry in entries), self.cap)

    def search(
        self,
        query: str,
        method: str | None,
        doc_ids: Sequence[str],
        path: str | None,
        limit: int,
        offset: int,
        context_chars: int,
        progress: Progress,
    ) -> SearchResult:
        found = {doc_id: documents.find(self._store, doc_id) for doc_id in doc_ids}
        known = [doc_id for doc_id, document in found.items() if document and document.session == self.session.id]
        unknown = [doc_id for doc_id in found if doc_id not in known]
        result = self.session.search_within(
            query,
            method=method,
            limit=min(limit, self._most, self.cap // max(1, context_chars) + 1),
            offset=offset,
            context_chars=min(context_chars, self.cap),
            doc_ids=known if doc_ids else None,
            path=path,
            multiline=False,
            progress=progress,
            wait=IndexWait(INDEX_WAIT_SECONDS, self.session.background),
        )
        changes: dict[str, object] = {"truncated": len(result.matches) < min(limit, result.total_matches - offset)}
        if unknown:
            problem = f'Document not found in this session: "{unknown[0][:40]}" ({len(unknown)} such in doc_ids).'
            changes["warnings"] = [*result.warnings, f"{problem} rlm.docs.list gives the ids."]
        page = paged(result.model_copy(update=changes), ("matches",), offset, result.total_matches, self.cap)
        if size(page) <= self.cap or not page.matches:
            return page
        hint = f"The context is cut; rlm.docs.peek reads on. {page.next or ''}".strip()
        cut = page.model_copy(update={"truncated": True, "next": hint})
        return largest(lambda n: cut.model_copy(update={"matches": [narrowed(page.matches[0], n)]}), self.cap, self.cap)

    def list_artifacts(self, span_id: str | None, type: str | None, offset: int, content: bool = False) -> ArtifactList:
        if span_id:
            self.session.spans(span_id)
        rows = artifacts.listing(self._store, self.session.id, span_id=span_id, type=type)
        listed = rows[offset : offset + self._most]
        entries = list(self._with_content(listed) if content else map(_entry, listed))
        return paged(ArtifactList(artifacts=entries, total=len(rows)), ("artifacts",), offset, len(rows), self.cap)

    def _with_content(self, rows: Sequence[artifacts.ArtifactRow]) -> Iterator[ArtifactEntry]:
        """Yields the artifacts with their content. Stops once a page is full, as each may be a megabyte."""
        room = self.cap
        for row in rows:
            entry = self.session.artifact(row.id)
            if size(entry) > self.cap - _LIST_FRAME_CHARS:
                entry = entry.model_copy(update={"content": None, "truncated": True, "next": _TOO_LONG})
            yield entry
            room -= size(entry)
            if room < 0:
                return

    def missing_spans(self, type: str | None, offset: int) -> MissingSpans:
        ids = gathering.unanswered(self._store, self.session.id, type)
        page = MissingSpans(missing=ids[offset:], total_missing=len(ids))
        return paged(page, ("missing",), offset, len(ids), self.cap)

    def artifact(self, artifact_id: str, offset: int) -> Artifact:
        """Reads an artifact. Content that does not fit comes as pieces of its JSON text."""
        whole = self.session.artifact(artifact_id)
        if not offset and size(whole) <= self.cap:
            return whole
        text = json.dumps(whole.content, ensure_ascii=False, separators=(",", ":"))

        def piece(chars: int) -> Artifact:
            part = whole.model_copy(
                update={"content": None, "content_json": text[offset : offset + chars], "truncated": True}
            )
            return _continued(part, offset + chars) if offset + chars < len(text) else part

        return largest(piece, min(self.cap, max(0, len(text) - offset)), self.cap)

    def _spans(self, span_ids: Sequence[str]) -> Iterator[spans.Span]:
        for span_id in span_ids:
            if sessions.holder(self._store, span_id) is None:
                raise NotFoundError(f"Chunk '{span_id}' not found. rlm.chunk.create gives span ids.")
            yield from self.session.spans(span_id)


def _entry(row: artifacts.ArtifactRow) -> ArtifactEntry:
    return ArtifactEntry(
        artifact_id=row.id,
        span_id=row.span_id,
        type=row.type,
        created_at=timestamp(row.created_at),
        provenance=row.provenance,
    )


def _continued(page: P, offset: int) -> P:
    return page.model_copy(
        update={"truncated": True, "next_offset": offset, "next": f"Call again with offset={offset}."}
    )
