"""The host's answers to what sandboxed code asks about the corpus."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, Strict

from rlm.digest.grouping import Group, Grouping
from rlm.digest.source import LINE_CHARS, Source, clean
from rlm.ingest.tables import read_rows
from rlm.repl import CallError, Count, Noted, Positive, host_function
from rlm.search.patterns import Pattern
from rlm.search.scan import Scan
from rlm.store.documents import Document
from rlm.store.text import StoredText
from rlm.world import elsewhere, gathering
from rlm.world.corpus import Corpus, Use
from rlm.world.searching import MOST_MATCHES
from rlm_sandbox.policy import MAX_DOCUMENTS_PER_CALL, MAX_READ_CHARS

_MOST_CHUNKS = 500_000
_MOST_CONTEXT = 1000
_BY_DOCUMENT = ("source", "file")
# JSON has no tuples, so a list must do for one.
_KnownGroup = Annotated[tuple[str, Count, str, Count], Strict(False)]


class CorpusFunctions:
    """The corpus functions that sandboxed code calls.

    `note` hears of each range that is read, except ranked passages, which a run may take from its journal.

    With `points_elsewhere`, a search that finds nothing says what it left out. A run has no way to look there.
    With `short_sources`, a source is spelt as a run's prompt spells it.
    """

    def __init__(
        self,
        current: Callable[[], Corpus],
        note: Callable[[Use, Document, int, int], None] = lambda *_: None,
        *,
        points_elsewhere: bool = False,
        short_sources: bool = False,
    ) -> None:
        self._current, self._note, self._points_elsewhere = current, note, points_elsewhere
        self._short_sources = short_sources

    @host_function()
    def corpus(self) -> dict[str, int | str]:
        now = self._current()
        # Documents never change, so their ids tell the worker whether the `context` that it holds is stale.
        version = hashlib.sha256(" ".join(document.id for document in now.documents).encode()).hexdigest()
        return {"chars": now.joined_chars, "documents": len(now.documents), "version": version}

    @host_function()
    def read_context(self, start: Count, end: Count) -> str:
        text = self._current().read_joined(start, _bounded(start, end))
        for place in self._current().joined_ranges(start, end):
            self._note("loaded", *place)
        return text

    @host_function()
    def documents(
        self, offset: Count, limit: Annotated[int, Field(ge=0, le=MAX_DOCUMENTS_PER_CALL)]
    ) -> list[dict[str, object]]:
        page = self._current().documents[offset : offset + limit]
        return [{"doc_id": doc.id, "source": self._source(doc), "chars": doc.chars, "lines": doc.lines} for doc in page]

    @host_function()
    def read(self, doc_id: str, start: Count, end: Count) -> str:
        return self._load(self._text(doc_id), start, end)

    @host_function()
    def read_lines(self, doc_id: str, first: Positive, last: Positive) -> str:
        text = self._text(doc_id)
        return self._load(text, text.line_start(first), text.line_start(last + 1))

    @host_function()
    def rows(self, doc_id: str, offset: Count) -> dict[str, object]:
        text = self._text(doc_id)
        page, following = read_rows(text, offset)
        self._note("loaded", text.document, offset, text.document.chars if following is None else following)
        return {"rows": page, "next": following}

    @host_function()
    def locate(self, doc_id: str, offset: Count) -> list[object]:
        return list(self._text(doc_id).locate(offset))

    @host_function()
    def search(self, query: str, limit: Count = 10, offset: Count = 0, path: str | None = None) -> Any:
        return self._searched(asdict(self._current().search(query, min(limit, 10_000), offset, path)), path)

    @host_function()
    def grep(
        self,
        pattern: str,
        limit: Count = 100,
        offset: Count = 0,
        path: str | None = None,
        ignore_case: bool = False,
        count_by: Count | str | None = None,
        context: Annotated[int, Field(ge=0, le=_MOST_CONTEXT)] = 0,
    ) -> Any:
        compiled = Pattern(pattern, ignore_case=ignore_case)
        now = self._current()
        within = now.under(path) if path else now.documents
        if count_by is not None:
            if offset:
                raise CallError("grep() with count_by counts every match, so it takes no offset.")
            if count_by in _BY_DOCUMENT and f"<{count_by}>" not in pattern:
                lines = Scan(now.store, compiled, by_line=True).count_in(within, now.progress)
                counts = Counter({self._source(document): count for document, count in lines.items()})
            else:
                counts = Scan(now.store, compiled).count_by(within, count_by, now.progress)
            result: dict[str, Any] = {"counts": dict(counts.most_common())}
        else:
            found = now.grep(compiled, min(limit, MOST_MATCHES), offset, path)
            for hit in found.hits:
                self._note("found", now.document(hit.doc_id), hit.start, hit.end)
            result = asdict(found)
            if context:
                self._add_context(result["hits"], context)
        for document in within:
            self._note("scanned", document, 0, document.chars)
        return self._searched(result, path)

    @host_function()
    def chunks(self, size: Annotated[int, Field(ge=1, le=MAX_READ_CHARS)]) -> list[list[object]]:
        pieces = list(itertools.islice(self._current().chunks(size), _MOST_CHUNKS + 1))
        if len(pieces) > _MOST_CHUNKS:
            raise CallError(f"That makes more than {_MOST_CHUNKS:,} chunks. Give a larger size.")
        return [[document.id, self._source(document), *place] for document, *place in pieces]

    @host_function()
    def rank(self, query: str, items: list[str]) -> list[int]:
        from rlm.search import ranking  # rank-bm25 brings in numpy

        return ranking.rank(query, items)

    @host_function()
    def patterns(
        self,
        doc_id: str | None,
        lines: list[str],
        numbers: list[Count],
        known: Annotated[list[_KnownGroup], Field(max_length=10_000)],
    ) -> dict[str, object]:
        if len(lines) != len(numbers):
            raise CallError("patterns() needs one number for each line.")
        grouping = Grouping(itertools.starmap(Group, known))
        if doc_id is not None:
            text = self._text(doc_id)
            for first, block in Source(text.stream(), masked=False).blocks():
                grouping.add(block, range(first, first + len(block)))
            self._note("scanned", text.document, 0, text.document.chars)
        if lines:
            joined = "".join(line[:LINE_CHARS].replace("\n", " ") + "\n" for line in lines)
            grouping.add(*self._entries(clean(joined).split("\n")[:-1], numbers))
        groups = [[group.pattern, group.count, group.example, group.line] for group in grouping.groups()]
        return {"groups": groups, "ungrouped": grouping.ungrouped}

    @host_function()
    def artifacts(self, type: str | None, offset: Count) -> list[dict[str, Any]]:
        now = self._current()
        return gathering.findings(now.store, now.session_id, type, offset, MAX_READ_CHARS)

    def _entries(self, lines: list[str], numbers: list[int]) -> tuple[list[str], list[int]]:
        """The first line of each entry, if these are a log's lines."""
        from rlm.sql.logs.detection import entry_starts

        kept = entry_starts(lines, numbers)
        return [lines[at] for at in kept], [numbers[at] for at in kept]

    def _add_context(self, hits: list[dict[str, Any]], lines: int) -> None:
        room = MAX_READ_CHARS
        for hit in hits:
            text, line = self._text(hit["doc_id"]), hit["line"]
            edges = [text.line_start(number) for number in (line - lines, line, line + 1, line + 1 + lines)]
            room -= edges[1] - edges[0] + edges[3] - edges[2]
            if room < 0:
                raise CallError(f"That context is over {MAX_READ_CHARS:,} characters. Lower `context` or `limit`.")
            for name, start, end in (("before", edges[0], edges[1]), ("after", edges[2], edges[3])):
                hit[name] = self._load(text, start, end).removesuffix("\n").split("\n") if start < end else []

    def _searched(self, result: dict[str, Any], path: str | None) -> dict[str, Any] | Noted:
        for hit in result.get("hits", ()):
            hit["source"] = self._source(self._current().document(hit["doc_id"]))
        if not self._points_elsewhere:
            return result
        notes, now = list(result.get("warnings", ())), self._current()
        found = result.get("total") or result.get("counts")
        if not found and (places := elsewhere.places(now, now.under(path) if path else None)):
            notes += ["A search found nothing.", *places]
        return Noted(result, f"[{' '.join(notes)}]") if notes else result

    def _source(self, document: Document) -> str:
        return self._current().name_of(document) if self._short_sources else document.source

    def _text(self, doc_id: str) -> StoredText:
        now = self._current()
        return now.text(now.document(doc_id))

    def _load(self, text: StoredText, start: int, end: int) -> str:
        found = text.read(start, _bounded(start, end))
        self._note("loaded", text.document, start, end)
        return found


def _bounded(start: int, end: int) -> int:
    if not 0 <= end - start <= MAX_READ_CHARS:
        raise CallError(f"One read takes 0 to {MAX_READ_CHARS:,} characters. Ask for a smaller range.")
    return end
