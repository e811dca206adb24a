"""Reorders BM25's best passages by meaning, and adds those that only the vector index finds."""

import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from rlm.config.settings import Settings
from rlm.errors import StoreError
from rlm.pretrained import Progress
from rlm.search import embedding_job
from rlm.search.encoder import Encoder, Vectors, knows
from rlm.search.ranked import Passage, Ranking
from rlm.search.terms import text_terms
from rlm.search.vectors import Records, VectorFiles, reached, to_index
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText

CANDIDATES = 30
"""How many of BM25's passages are rescored."""
AT_ONCE_CHARS = 400_000
"""A search waits for the vector index if no more than this is left to embed."""

_ADDED = 10
_LEAST_SIMILARITY = 0.25
_MEANING_WEIGHT = 2.0
_REMEMBERED = 2000
_RESTART_SECONDS = 30


class HybridSearch:
    """Searches one fixed set of documents by words and by meaning."""

    def __init__(
        self, store: Store, settings: Settings, session_id: str, held: Sequence[Document], encoder: Encoder
    ) -> None:
        self._encoder = encoder
        self._store = store
        self._settings = settings
        self._session_id = session_id
        self._documents = {document.seq: document for document in held}
        self._files = VectorFiles(store, encoder)
        self._unfinished = to_index(held, settings.search.vector_mb)
        self._records: dict[int, Records] = {}
        self._recent: dict[tuple[int, int], Vectors | None] = {}
        self._restart_at = 0.0
        self._lock = threading.Lock()

    def understands(self, query: str) -> bool:
        return knows(self._encoder, query)

    def rerank(
        self, query: str, ranking: Ranking, only: Collection[int] | None, progress: Progress, *, however_far: bool
    ) -> Ranking:
        """Reorders a BM25 ranking by meaning, and adds the vector index's matches.

        `ranking` must begin at BM25's best passage, and hold the CANDIDATES if there are as many.
        """
        with self._lock:
            warnings = self._catch_up(progress)
            seqs = self._documents.keys() if only is None else self._documents.keys() & set(only)
            wanted = self._encoder.encode([query])[0]
            best = [passage for passage in ranking.passages[:CANDIDATES] if passage.seq in self._documents]
            taken = {(passage.seq, passage.start) for passage in best}
            nearest = self._nearest(wanted, seqs, 0 if however_far else _LEAST_SIMILARITY)
            added = [passage for passage in nearest if (passage.seq, passage.start) not in taken]
            # One that holds a word of the query is in BM25's total already, somewhere below the candidates.
            counted = [ranking.total > len(best) > 0 and self._shares_a_word(one, ranking) for one in added]
            best += [
                replace(one, score=best[-1].score if known else 0) for one, known in zip(added, counted, strict=True)
            ]
            similarities = [None if vector is None else float(vector @ wanted) for vector in self._vectors(best)]
            chars = sum(self._documents[seq].chars for seq in seqs)
            covered = sum(reached(records) for seq, records in self._records.items() if seq in seqs)
        # Against the best score alone, a passage with one of the query's many words would pass for a perfect match.
        full_score = max([passage.score for passage in best] + [sum(ranking.weights.values()) / 2, 1e-9])
        taken.update((passage.seq, passage.start) for passage in added)
        rest = [passage for passage in ranking.passages[CANDIDATES:] if (passage.seq, passage.start) not in taken]
        scaled = [replace(passage, score=passage.score / full_score) for passage in (*best, *rest)]
        return replace(
            ranking,
            passages=fuse(scaled[: len(best)], similarities) + scaled[len(best) :],
            total=ranking.total + counted.count(False),
            vector_coverage=covered / chars if chars else 1.0,
            warnings=warnings,
        )

    def _catch_up(self, progress: Progress) -> tuple[str, ...]:
        """Takes in what has been embedded since the last search, and sees to the rest. Returns any warning."""
        left = self._reload()
        try:
            if 0 < left <= AT_ONCE_CHARS:
                self._files.build(self._unfinished, progress)
                self._reload()
            elif left and time.monotonic() >= self._restart_at:
                self._restart_at = time.monotonic() + _RESTART_SECONDS
                embedding_job.start(self._store, self._settings, self._session_id)
        except (StoreError, OSError) as error:
            self._unfinished = []
            return (f"The vector index cannot be built, so each match shares a word with the query. {error}",)
        return ()

    def _reload(self) -> int:
        """Rereads the unfinished documents' vectors, and returns how many characters are still to be embedded."""
        for document in self._unfinished:
            self._records[document.seq] = self._files.read(document.hash)
            self._files.touch(document.hash)
        left = {document: document.chars - reached(self._records[document.seq]) for document in self._unfinished}
        self._unfinished = [document for document, chars in left.items() if chars]
        return sum(left.values())

    def _nearest(self, wanted: Vectors, seqs: Collection[int], least: float) -> list[Passage]:
        found = []
        for seq, records in self._records.items():
            if seq in seqs and len(records):
                similarities = records["vector"] @ wanted
                for at in np.argsort(-similarities, kind="stable")[:_ADDED]:
                    if similarities[at] > least:
                        start, end, line = (int(records[field][at]) for field in ("start", "end", "line"))
                        found.append(Passage(seq, start, end, line, float(similarities[at])))
        return sorted(found, key=lambda passage: -passage.score)[:_ADDED]

    def _vectors(self, passages: Sequence[Passage]) -> list[Vectors | None]:
        """Each passage's vectors. None for a passage in a language that the encoder does not know."""
        if len(self._recent) > _REMEMBERED:
            self._recent.clear()
        texts = {}
        for passage in passages:
            if (key := (passage.seq, passage.start)) in self._recent:
                continue
            if (stored := self._stored(passage)) is not None:
                self._recent[key] = stored if stored.any() else None
            elif knows(self._encoder, text := self._text(passage)):
                texts[key] = text
            else:
                self._recent[key] = None
        # Rounded as the index rounds them, so that a passage's score is the same with and without it.
        vectors = self._encoder.encode(list(texts.values())).astype(np.float16).astype(np.float32)
        self._recent.update(zip(texts, vectors, strict=True))
        return [self._recent[passage.seq, passage.start] for passage in passages]

    def _stored(self, passage: Passage) -> Vectors | None:
        records = self._records.get(passage.seq)
        if records is None or passage.end > reached(records):
            return None
        record = records[np.searchsorted(records["end"], passage.end)]
        return np.asarray(record["vector"], np.float32) if record["start"] == passage.start else None

    def _shares_a_word(self, passage: Passage, ranking: Ranking) -> bool:
        return not ranking.weights.keys().isdisjoint(text_terms(self._text(passage)))

    def _text(self, passage: Passage) -> str:
        return StoredText(self._store, self._documents[passage.seq]).read(passage.start, passage.end)


def fuse(passages: Sequence[Passage], similarities: Sequence[float | None]) -> list[Passage]:
    """Orders passages by BM25 score and similarity together, best first.

    A passage with no similarity keeps its place, and the others are sorted into the places left.
    """
    scored = [
        replace(passage, score=passage.score + _MEANING_WEIGHT * max(0.0, similarity or 0.0))
        for passage, similarity in zip(passages, similarities, strict=True)
    ]
    movable = [passage for passage, similarity in zip(scored, similarities, strict=True) if similarity is not None]
    ranked = iter(sorted(movable, key=lambda passage: -passage.score))
    placed = [
        kept if similarity is None else next(ranked) for kept, similarity in zip(scored, similarities, strict=True)
    ]
    scores = sorted((passage.score for passage in placed), reverse=True)
    return [replace(passage, score=score) for passage, score in zip(placed, scores, strict=True)]
