"""BM25 queries over a fixed set of documents."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tantivy import Query, Searcher

from rlm.search.background import Background
from rlm.search.index import Damaged, Index, Progress
from rlm.search.manifest import Manifest
from rlm.search.scoring import Scoring
from rlm.search.shards import COLUMNS, among, recorded
from rlm.store import documents
from rlm.store.database import Store


@dataclass(frozen=True, slots=True)
class Passage:
    seq: int
    start: int
    end: int
    line: int
    score: float


@dataclass(frozen=True, slots=True)
class Ranking:
    passages: list[Passage]
    total: int
    weights: dict[str, float]
    """How rare each of the query's terms is."""
    built: bool
    """Whether this query had to index something first."""
    coverage: float
    """The share of the text that was searched."""
    vector_coverage: float | None = None
    """The share of it that the vector index holds. None if the ranking is by words alone."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class IndexWait:
    """How long a query waits for the index, and who goes on building it afterwards."""

    seconds: float
    background: Background


@dataclass(frozen=True, slots=True)
class _View:
    manifest: Manifest
    searchers: list[Searcher]
    complete: bool
    required: Query | None = None
    excluded: Query | None = None


class RankedSearch:
    """Runs BM25 queries over a fixed set of documents.

    Keeps its first complete view of the index, so that later changes to the session do not change its results.
    """

    def __init__(self, store: Store, session_id: str, seqs: Collection[int]) -> None:
        self._store = store
        self._session_id = session_id
        self._index = Index(store, session_id)
        self._seqs = seqs
        self._view: _View | None = None

    def query(
        self,
        text: str,
        limit: int,
        offset: int,
        only: Collection[int] | None,
        progress: Progress,
        wait: IndexWait | None = None,
    ) -> Ranking:
        def run(view: _View, built: bool) -> Ranking:
            scoring = Scoring(text, view.searchers)
            chosen = None if only is None else among(view.manifest, only)
            required = [query for query in (view.required, chosen) if query]
            owners = {label: seq for seq, label in view.manifest.labels.items()}
            passages, total = [], 0
            for shard, searcher in enumerate(view.searchers):
                if (query := scoring.query(shard)) is None:
                    continue
                query = query.and_must_match(*required) if required else query
                query = query.and_must_not_match(view.excluded) if view.excluded else query
                found = searcher.search(query, max(1, min(offset + limit, searcher.num_docs)), count=True)
                total += found.count  # type: ignore[attr-defined]
                hits = found.hits
                addresses = [address for _, address in hits]
                columns: list[list[Any]] = [searcher.fast_field_values(field, addresses) for field in COLUMNS]
                columns[0] = [owners.get(label, label) for label in columns[0]]
                passages += [Passage(*row) for row in zip(*columns, (score for score, _ in hits), strict=True)]
                # The sort is stable, so equal scores keep one order from page to page.
                passages.sort(key=lambda passage: -passage.score)
                del passages[offset + limit :]
            coverage = 1.0 if view.complete else self._coverage(view.manifest, self._seqs if only is None else only)
            return Ranking(passages[offset:], total, scoring.weights, built, coverage)

        return self._with_view(run, progress, wait)

    def _with_view(self, work: Callable[[_View, bool], Ranking], progress: Progress, wait: IndexWait | None) -> Ranking:
        try:
            return self._attempt(work, progress, wait)
        except Damaged:
            self._view = None
            return self._attempt(work, progress, wait)

    def _attempt(self, work: Callable[[_View, bool], Ranking], progress: Progress, wait: IndexWait | None) -> Ranking:
        view, built = self._view or self._look(), False
        if wait and not view.complete:
            wait.background.build(self._session_id, self._seqs, wait.seconds, progress)
            view = self._look()
            built = view.complete
        # Another process may discard the index between the build and the look.
        while not wait and not view.complete:
            built |= self._index.catch_up(self._seqs, progress)
            view = self._look()
        if view.complete:
            self._view = view
        with self._index.guarded(view.manifest):
            return work(view, built)

    def _look(self) -> _View:
        manifest, searchers = self._index.snapshot()
        missing = set(self._seqs) - manifest.whole
        # A document that has been deleted will never be indexed.
        complete = not missing or not documents.by_seq(self._store, list(missing))
        if manifest.dirty:
            return _View(manifest, searchers, complete, required=recorded(manifest, self._seqs))
        others = manifest.held.difference(self._seqs)
        return _View(manifest, searchers, complete, excluded=among(manifest, others) if others else None)

    def _coverage(self, manifest: Manifest, seqs: Collection[int]) -> float:
        searched = documents.by_seq(self._store, list(seqs))
        total = sum(document.chars for document in searched)
        return manifest.chars(searched) / total if total else 1.0
