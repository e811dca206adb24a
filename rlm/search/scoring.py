"""Turns a query's text into a tantivy query for each shard, so that the shards' scores compare."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence

from tantivy import Occur, Query, Searcher

from rlm.search.languages import LANGUAGES
from rlm.search.shards import SCHEMA
from rlm.search.terms import UNSPACED, fragments, marker, phrase_terms, query_stems, query_terms

# A joined name such as max_tool_calls is indexed in parts, so as a whole it is a phrase too.
_PHRASE = re.compile(r'["“「]([^"“”「」]+)["”」]|(?<![^\W_])([^\W_]+(?:(?:_+|[./-]|::)[^\W_]+)+)')
_COMPOUND = re.compile(r"[^\W\d_]+(?:[/-][^\W\d_]+)+")
"""Prose such as "high-speed", whose words are only neighbours."""
_PHRASE_BOOST = 2.0
_NEIGHBOUR_BOOST = 0.25
_MOST_NEIGHBOURS = 16
# Positions are slow to read, and words as common as this say little.
_MOST_NEIGHBOUR_PASSAGES = 50_000
_NAME_BOOST = 0.7
_FOLDER_BOOST = 0.15
_SAME_FORM_BOOST = 0.2
"""What a word adds by matching as it is written, beyond matching by its stem."""


def _rarity(holders: int, passages: int) -> float:
    """A term's inverse document frequency, by tantivy's own formula.

    Its counts include deleted passages, so `holders` can be the greater.
    """
    return math.log(1 + (max(0, passages - holders) + 0.5) / (holders + 0.5))


class Scoring:
    def __init__(self, text: str, searchers: Sequence[Searcher]) -> None:
        self._terms = Counter(query_terms(text))
        self._fragments = fragments(text)
        marked = [quoted or joined for quoted, joined in _PHRASE.findall(text) if not _COMPOUND.fullmatch(joined)]
        phrases = [words for words in map(phrase_terms, marked) if len(words) > 1]
        self._sizes = [searcher.num_docs for searcher in searchers]
        languages = [one for one in LANGUAGES if any(searcher.doc_freq("text", marker(one)) for searcher in searchers)]
        stems = query_stems(text, languages)
        self._forms = {term: [term, *stems.get(term, [])] for term in self._terms}
        self._holders = {
            term: [searcher.doc_freq("text", term) for searcher in searchers]
            for term in set().union(*self._forms.values(), *phrases)
        }
        self._phrases: list[tuple[Sequence[str], float]] = [(words, _PHRASE_BOOST) for words in phrases]
        self._phrases += [(pair, _NEIGHBOUR_BOOST) for pair in self._neighbours(text)[:_MOST_NEIGHBOURS]]
        passages = sum(self._sizes)
        self._rarities = {term: _rarity(sum(counts), passages) for term, counts in self._holders.items()}
        self.weights: dict[str, float] = {}
        """How rare each of the query's terms is. A word is as common as the commonest of its forms."""
        for forms in self._forms.values():
            self.weights |= dict.fromkeys(forms, min(self._rarities[form] for form in forms))
        self._in_paths = [
            (field, term, boost * min(self.weights[term], _rarity(holders, passages)))
            for field, boost in (("name", _NAME_BOOST), ("folder", _FOLDER_BOOST))
            for term in self._terms
            if (holders := sum(searcher.doc_freq(field, term) for searcher in searchers))
        ]

    def query(self, shard: int) -> Query | None:
        """The tantivy query for one shard.

        None if nothing in this shard can match. A folder or a fragment of a word only adds to a match's score.
        """
        matching: list[Query] = []
        adding: list[Query] = []
        for term, repeats in self._terms.items():
            if forms := [self._form(form, repeats, shard) for form in self._forms[term] if self._holders[form][shard]]:
                clause = Query.disjunction_max_query(forms, _SAME_FORM_BOOST) if len(forms) > 1 else forms[0]
                (adding if term in self._fragments else matching).append(clause)
        for field, term, score in self._in_paths:
            clause = Query.const_score_query(Query.term_query(SCHEMA, field, term, "basic"), score)
            (adding if field == "folder" or term in self._fragments else matching).append(clause)
        for words, boost in self._phrases:
            if all(self._holders[word][shard] for word in words):
                clause = Query.phrase_query(SCHEMA, "text", [*words])
                matching.append(Query.boost_query(clause, boost * self._correction(words, shard)))
        if not matching:
            return None
        query = Query.boolean_query([(Occur.Should, clause) for clause in matching])
        if not adding:
            return query
        return Query.boolean_query([(Occur.Must, query), *((Occur.Should, clause) for clause in adding)])

    def _form(self, form: str, repeats: int, shard: int) -> Query:
        boost = repeats * self.weights[form] / _rarity(self._holders[form][shard], self._sizes[shard])
        return Query.boost_query(Query.term_query(SCHEMA, "text", form, "freq"), boost)

    def _neighbours(self, text: str) -> list[tuple[str, str]]:
        """Keywords that lie side by side in the query. Unspaced scripts have their pairs as terms already."""
        return [
            pair
            for pair in itertools.pairwise(phrase_terms(text))
            if all(word in self._terms and not UNSPACED.match(word) for word in pair)
            and min(sum(self._holders[word]) for word in pair) <= _MOST_NEIGHBOUR_PASSAGES
        ]

    def _correction(self, terms: Sequence[str], shard: int) -> float:
        """tantivy weighs a term by its rarity in one shard. This factor makes that its rarity in all of them."""
        local = sum(_rarity(self._holders[term][shard], self._sizes[shard]) for term in terms)
        return sum(self._rarities[term] for term in terms) / local
