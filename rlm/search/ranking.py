"""BM25 over a list that is not in the index."""

import math
from collections.abc import Sequence

from rank_bm25 import BM25Okapi

from rlm.search.languages import detect
from rlm.search.terms import query_stems, query_terms, text_terms


class _PositiveBM25(BM25Okapi):  # type: ignore[misc]
    """BM25 with term weights that are always positive.

    Okapi's weight is zero or less for a term in half the items, which would hide true matches in a short list.
    """

    def _calc_idf(self, holders: dict[str, int]) -> None:
        for term, count in holders.items():
            self.idf[term] = math.log(1 + (self.corpus_size - count + 0.5) / (count + 0.5))


def rank(query: str, items: Sequence[str]) -> list[int]:
    """The positions of the items that match, best first."""
    terms = [text_terms(item) for item in items]
    if not any(terms):
        return []
    stems = query_stems(query, {language for item in items for language in detect(item)})
    asked = [form for term in query_terms(query) for form in (term, *stems.get(term, []))]
    scores = _PositiveBM25(terms).get_scores(asked)
    return sorted((at for at, score in enumerate(scores) if score > 0), key=lambda at: -scores[at])
