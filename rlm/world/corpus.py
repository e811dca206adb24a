"""A fixed set of document versions, to read and to search."""

import bisect
import fnmatch
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Literal

from rlm.config.settings import Settings
from rlm.errors import NotFoundError, UsageError, did_you_mean
from rlm.ingest.logs import oldest_first
from rlm.ingest.names import comparable, slashed
from rlm.ingest.tables.options import TableOptions
from rlm.search.index import Progress
from rlm.search.passages import cut
from rlm.search.patterns import Pattern
from rlm.search.ranked import IndexWait, Passage, RankedSearch, Ranking
from rlm.search.ranker import Ranker
from rlm.search.scan import Place, Scan
from rlm.store import documents
from rlm.store.database import Store, valid_text
from rlm.store.documents import Document
from rlm.store.text import StoredText

if TYPE_CHECKING:
    from rlm.sql.database import Database

_LONGEST_QUERY = 10_000
_HIT_CHARS = 2000
_SEPARATOR = "\n\n"

Use = Literal["scanned", "loaded", "mapped", "found"]
"""How text was read: a pattern ran over it, code got it, a model answered for it as an item, or it was a hit."""


def quiet(label: str, done: int, total: int | None) -> None:
    """The progress callback of those who want none."""


@dataclass(frozen=True, slots=True)
class Hit:
    doc_id: str
    source: str
    line: int
    start: int
    end: int
    text: str
    score: float = 1.0
    page: int | None = None
    location: str | None = None


@dataclass(frozen=True, slots=True)
class Hits:
    total: int
    hits: list[Hit]
    vector_coverage: float | None = None
    """The share of the text that the vector index holds. None unless the search was by meaning."""
    warnings: Sequence[str] = ()


class Corpus:
    """A fixed set of document versions.

    Later loads into its session do not change it. Without `settings`, it ranks by words alone.
    """

    def __init__(
        self,
        store: Store,
        session_id: str,
        seqs: Sequence[int],
        progress: Progress = quiet,
        *,
        settings: Settings | None = None,
    ) -> None:
        self.store = store
        self.session_id = session_id
        self.seqs = seqs
        self.progress = progress
        self.first_edition = False
        """Set before any use for a run of the first edition, which found its tables' headers by older rules."""
        self._ranked = RankedSearch(store, session_id, seqs)
        self._ranker = settings and Ranker(store, settings, session_id, seqs, self._ranked)

    @cached_property
    def documents(self) -> list[Document]:
        return oldest_first(documents.by_seq(self.store, self.seqs), attrgetter("source"))

    @cached_property
    def chars(self) -> int:
        return sum(document.chars for document in self.documents)

    @cached_property
    def _by_name(self) -> dict[str, Document]:
        return {name: each for each in self.documents for name in (self.name_of(each), each.source, each.id)}

    @cached_property
    def root(self) -> str:
        """The folder that holds every file of the corpus, with its separator, or nothing."""
        sources = {document.source for document in self.documents}
        folders = {os.path.dirname(source.partition("!/")[0]) for source in sources if os.path.isabs(source)}
        try:
            root = os.path.join(os.path.commonpath(list(folders)), "")
        except ValueError:
            return ""
        # A text that was given under a bare name must not be mistaken for the file of that name.
        return "" if len({source.removeprefix(root) for source in sources}) < len(sources) else root

    def name_of(self, document: Document) -> str:
        """A source as prompts and SQL spell it: from `root`, so the same wherever the files lie."""
        return document.source.removeprefix(self.root)

    @cached_property
    def database(self) -> "Database":
        from rlm.sql.database import Database  # DuckDB is slow to import

        return Database(self.store, self.documents, self.root)

    def document(self, name: str) -> Document:
        """Finds a document by its id, its source, or the end of its source."""
        if name in self._by_name:
            return self._by_name[name]
        end = comparable(f"/{name}")
        found = [document for document in self.documents if comparable(document.source).endswith(end)]
        if len(found) > 1:
            raise UsageError(
                f'{len(found)} documents end in "{name}", such as {found[0].source}. Give more of the path.'
            )
        if not found:
            names = [slashed(document.source).rpartition("/")[2] for document in self.documents[:5000]]
            raise NotFoundError(f'Document not found: "{name}".{did_you_mean(name, names)}')
        return found[0]

    def under(self, path: str) -> list[Document]:
        """The documents whose source holds this text, or ends in a match of this glob."""
        path, sources = comparable(path), [comparable(document.source) for document in self.documents]
        if any(mark in path for mark in "*?["):
            matching = {*fnmatch.filter(sources, path), *fnmatch.filter(sources, f"*/{path}")}
        else:
            matching = {source for source in sources if path in source}
        return [document for document, source in zip(self.documents, sources, strict=True) if source in matching]

    def text(self, document: Document) -> StoredText:
        if self.first_edition:
            details = document.details | TableOptions(first_edition=True).details
            document = document._replace(details_json=json.dumps(details))
        return StoredText(self.store, document)

    def read(self, doc_id: str, start: int, end: int) -> str:
        return self.text(self.document(doc_id)).read(start, end)

    @cached_property
    def _joined_starts(self) -> list[int]:
        sizes = (len(_heading(document)) + document.chars + len(_SEPARATOR) for document in self.documents)
        return [0, *itertools.accumulate(sizes)]

    @property
    def joined_chars(self) -> int:
        return max(0, self._joined_starts[-1] - len(_SEPARATOR))

    def read_joined(self, start: int, end: int) -> str:
        """A range of all the documents as one text, each headed by its source."""
        end = min(end, self.joined_chars)
        pieces = []
        for document, base in self._joined(start, end):
            heading = _heading(document)
            body, after = base + len(heading), base + len(heading) + document.chars
            pieces.append(heading[max(0, start - base) : end - base])
            pieces.append(self.text(document).read(max(0, start - body), end - body))
            pieces.append(_SEPARATOR[max(0, start - after) : max(0, end - after)])
        return "".join(pieces)

    def joined_ranges(self, start: int, end: int) -> Iterator[tuple[Document, int, int]]:
        """The same range, as ranges of the documents. They may be empty, or reach past a document's end."""
        for document, base in self._joined(start, min(end, self.joined_chars)):
            body = base + len(_heading(document))
            yield document, max(0, start - body), end - body

    def _joined(self, start: int, end: int) -> Iterator[tuple[Document, int]]:
        index = bisect.bisect_right(self._joined_starts, start) - 1
        while start < end and self._joined_starts[index] < end:
            yield self.documents[index], self._joined_starts[index]
            index += 1

    def rank(
        self,
        query: str,
        limit: int,
        offset: int,
        within: Sequence[Document] | None,
        progress: Progress,
        wait: IndexWait | None = None,
        method: str | None = None,
        fill: bool = False,
    ) -> tuple[list[tuple[StoredText, Passage]], Ranking]:
        if not query.strip() or len(query) > _LONGEST_QUERY:
            raise UsageError(f"A query must have 1 to {_LONGEST_QUERY:,} characters. Give a few distinctive words.")
        only = None if within is None else [document.seq for document in within]
        if self._ranker:
            ranking = self._ranker.query(valid_text(query), method, limit, offset, only, progress, wait, fill)
        else:
            ranking = self._ranked.query(valid_text(query), limit, offset, only, progress, wait)
        found = documents.by_seq(self.store, list({passage.seq for passage in ranking.passages}))
        texts = {document.seq: self.text(document) for document in found}
        return [(texts[passage.seq], passage) for passage in ranking.passages if passage.seq in texts], ranking

    def search(
        self, query: str, limit: int = 10, offset: int = 0, path: str | None = None, *, fill: bool = False
    ) -> Hits:
        """The best passages. With `fill`, if too few match, the nearest in meaning are added however far they are."""
        within = self.under(path) if path else None
        found, ranking = self.rank(query, limit, offset, within, self.progress, fill=fill)
        hits = [_passage_hit(text, passage) for text, passage in found]
        return Hits(ranking.total, hits, ranking.vector_coverage, list(ranking.warnings))

    def grep(self, pattern: Pattern, limit: int = 100, offset: int = 0, path: str | None = None) -> Hits:
        """The matching lines."""
        within = self.under(path) if path else self.documents
        places, total = Scan(self.store, pattern, by_line=True).run(within, limit, offset, self.progress)
        return Hits(total, [self._line_hit(place) for place in places])

    def _line_hit(self, place: Place) -> Hit:
        text = self.text(place.document)
        origin = max(0, place.start - _HIT_CHARS)
        around = text.read(origin, place.start + _HIT_CHARS)
        at = place.start - origin
        start = around.rfind("\n", 0, at) + 1
        end = around.find("\n", max(at, place.end - origin - 1))
        end = len(around) if end < 0 else end
        if end - start > _HIT_CHARS:
            start = max(start, at - _HIT_CHARS // 4)
            end = min(end, start + _HIT_CHARS)
        document, line = place.document, text.line_at(place.start)
        return Hit(
            document.id,
            document.source,
            line,
            origin + start,
            origin + end,
            around[start:end],
            1.0,
            *text.locate(place.start),
        )

    def chunks(self, size: int) -> Iterator[tuple[Document, int, int, int]]:
        """Yields (document, start, end, line): pieces of at most this size that end at a line break where they can."""
        for document in self.documents:
            if 0 < document.chars <= size:
                yield document, 0, document.chars, 1
            else:
                for start, line, piece in cut(self.text(document).stream(), size, ("\n", " ")):
                    self.progress("Chunking", start, document.chars)
                    yield document, start, start + len(piece), line


def _passage_hit(text: StoredText, at: Passage) -> Hit:
    document, content = text.document, text.read(at.start, at.end)
    return Hit(document.id, document.source, at.line, at.start, at.end, content, at.score, *text.locate(at.start))


def _heading(document: Document) -> str:
    return f"=== {document.source} ===\n"
