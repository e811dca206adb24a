"""A run's citations, each with its number. What is not found in the stored text is never cited."""

import threading
from collections.abc import Collection
from typing import Any

from rlm.errors import UsageError
from rlm.runs.checking.claims import MARKER, leaves, marked, markers
from rlm.runs.journal import Journal, digest
from rlm.runs.quotes import QUOTE_CHARS, QuoteFinder
from rlm.runs.results import Citation
from rlm.search.scan import Place
from rlm.store.documents import Document
from rlm.world.corpus import Corpus

_LAST_NUMBER = "last citation"


class Citations:
    """A run's citations. Any thread may add to it."""

    def __init__(self, corpus: Corpus, journal: Journal | None = None) -> None:
        self._corpus = corpus
        self._journal = journal
        self._lock = threading.Lock()
        self._found: dict[str, Citation] = {}
        self._last: int = (journal and journal.recall(_LAST_NUMBER)) or 0
        self._guessed: set[int] = set()

    @property
    def all(self) -> list[Citation]:
        with self._lock:
            return sorted(self._found.values(), key=lambda cited: cited.n)

    def add(self, quote: str, doc: str | None = None, near: int | None = None) -> Citation:
        """Cites an exact quote: of several occurrences, the one nearest to an offset in the document, or the first."""
        if not quote.strip():
            raise UsageError("A citation needs a quote. Give a hit, or text copied from the corpus.")
        finder, document = QuoteFinder(self._corpus), self._corpus.document(doc) if doc else None
        place = finder.near(quote, document, near) if document and near is not None else None
        places = (
            [place] if place else finder.exact(quote.strip(), [document] if document else self._corpus.documents, 1)
        )
        if not places:
            where = document.source if document else "the corpus"
            raise UsageError(f"This quote is not in {where}: {quote[:120]!r}. Copy it exactly, or cite a hit.")
        return self.add_place(places[0])

    def add_place(self, place: Place, *, guessed: bool = False) -> Citation:
        """With `guessed`, the quote occurs elsewhere too, and nobody has said that this is the place."""
        citation = self.at(place)
        return self._numbered(citation, digest(citation.doc_id, citation.start, citation.end), guessed)

    def add_query(self, query: str, rows: str, document: Document) -> Citation:
        citation = Citation(
            source=document.source, doc_id=document.id, line=0, start=0, end=0, quote=rows[:QUOTE_CHARS], query=query
        )
        return self._numbered(citation, digest(query, rows), False)

    def at(self, place: Place) -> Citation:
        """The citation of a place, with no number yet."""
        text, end = self._corpus.text(place.document), min(place.end, place.start + QUOTE_CHARS)
        page, location = text.locate(place.start)
        return Citation(
            source=place.document.source,
            line=text.line_at(place.start),
            page=page,
            location=location,
            quote=text.read(place.start, end),
            doc_id=place.document.id,
            start=place.start,
            end=end,
        )

    def supporting(self, answer: Any, guesses: Collection[int] = ()) -> list[Citation]:
        """The citations that the answer's markers name, or if it has none, all.

        A guess counts only if the answer made it.
        """
        found = self.all
        meant = [cited for cited in found if cited.n not in self._guessed or cited.n in guesses]
        return named_by(answer, found) or meant

    def _numbered(self, citation: Citation, key: str, guessed: bool) -> Citation:
        """Keeps a citation, and gives it its number.

        Numbers are journalled: children cite in another order on resume, and what they print must not change.
        """
        with self._lock:
            if key not in self._found:
                n = self._journal and self._journal.recall(f"citation {key}")
                if not n:
                    n = self._last = self._last + 1
                    if self._journal:
                        self._journal.note(_LAST_NUMBER, n)
                        self._journal.note(f"citation {key}", n)
                self._found[key] = citation.model_copy(update={"n": n})
                self._guessed.add(n)
            if not guessed:
                self._guessed.discard(self._found[key].n)
            return self._found[key]


def named_by(answer: Any, citations: list[Citation]) -> list[Citation]:
    """The citations that an answer's markers name.

    An answer with markers may also hold what cite() returned, as a value.
    """
    texts = {leaf for _, leaf in leaves(answer) if isinstance(leaf, str)}
    used = {n for text in texts if MARKER.search(text) for marker in markers(text) for n in marked(marker)}
    if not any(cited.n in used for cited in citations):
        return []
    return [cited for cited in citations if cited.n in used or cited.quote in texts]
