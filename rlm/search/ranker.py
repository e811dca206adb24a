"""Ranks by words alone or by meaning too, as was asked and as far as this machine can."""

import time
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from rlm.config.settings import Settings
from rlm.errors import RLMError, UsageError
from rlm.pretrained import MISSING_EXTRA, has_semantic_extra
from rlm.search.index import Progress
from rlm.search.ranked import IndexWait, RankedSearch, Ranking
from rlm.store import documents
from rlm.store.database import Store

if TYPE_CHECKING:
    from rlm.search.hybrid import HybridSearch

_RETRY_SECONDS = 300
_UNKNOWN_WORDS = "The encoder does not know the query's words, so this is BM25's ranking. search.encoder names another."


class Ranker:
    """Ranks the passages of one fixed set of documents."""

    def __init__(
        self, store: Store, settings: Settings, session_id: str, seqs: Collection[int], bm25: RankedSearch
    ) -> None:
        self._store = store
        self._settings = settings
        self._session_id = session_id
        self._seqs = seqs
        self._bm25 = bm25
        self._hybrid: HybridSearch | None = None
        self._failure = ""
        self._retry_at = 0.0

    def query(
        self,
        text: str,
        method: str | None,
        limit: int,
        offset: int,
        only: Collection[int] | None,
        progress: Progress,
        wait: IndexWait | None,
        fill: bool,
    ) -> Ranking:
        """Ranks the passages for a query, by BM25 or hybrid search.

        With no `method`, a hybrid search that cannot be had gives way to BM25.
        """
        warnings: tuple[str, ...] = ()
        if (method or self._settings.search.usual_method) == "hybrid":
            if hybrid := self._open(progress, required=method is not None):
                from rlm.search.hybrid import CANDIDATES

                if hybrid.understands(text):
                    ranking = self._bm25.query(text, max(CANDIDATES, offset + limit), 0, only, progress, wait)
                    ranking = hybrid.rerank(text, ranking, only, progress, however_far=fill and ranking.total < limit)
                    return replace(ranking, passages=ranking.passages[offset : offset + limit])
                warnings = (_UNKNOWN_WORDS,) if method else ()
            else:
                warnings = (f"Searched by words alone (BM25), not by meaning. {self._failure}",)
        return replace(self._bm25.query(text, limit, offset, only, progress, wait), warnings=warnings)

    def _open(self, progress: Progress, *, required: bool) -> "HybridSearch | None":
        if self._hybrid is None and (required or time.monotonic() >= self._retry_at):
            try:
                self._hybrid = self._load(progress)
            except RLMError as error:
                if required:
                    raise
                self._failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
        return self._hybrid

    def _load(self, progress: Progress) -> "HybridSearch":
        if not has_semantic_extra():
            raise UsageError(MISSING_EXTRA)
        # numpy and ONNX Runtime are slow to import.
        from rlm.search.encoder import open_encoder
        from rlm.search.hybrid import HybridSearch

        encoder = open_encoder(self._settings, progress)
        held = documents.by_seq(self._store, list(self._seqs))
        return HybridSearch(self._store, self._settings, self._session_id, held, encoder)
