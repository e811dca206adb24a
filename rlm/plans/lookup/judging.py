"""Decides which excerpts answer a question, if any do. The weights were set on the benchmark's tuning questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rlm.config.settings import Settings
from rlm.plans.lookup import wording
from rlm.plans.lookup.excerpts import Excerpt, excerpts
from rlm.plans.lookup.judges import Judges, Span
from rlm.search.ranking import rank
from rlm.world.corpus import Corpus, Hit

PASSAGES = 16
CONFIRMING_MARGIN = 4
"""From here on, the reader is seldom wrong about which sentence answers."""

_BY_MEANING, _BY_WORDS = 20, 8
_SHORTLIST = 10
_READ = 4
_SURE_MARGIN = 15
_ENOUGH_FOR_A_FACT = 1.2
_ENOUGH_FOR_ADVICE = -1.0
_DESPITE_A_NAME = 3
"""A name may only be misspelt, so an excerpt that fits this well answers without it."""
_UNREAD = Span(0, 0, -math.inf, 0.0)


@dataclass(frozen=True, slots=True)
class Candidate:
    excerpt: Excerpt
    relevance: float
    topicality: float
    """The quick judge's score. It orders excerpts less well, but is better at telling that none is on the subject."""
    span: Span
    """A range of the excerpt's `shown`."""
    lacks: tuple[str, ...] = ()
    """The names in the question that the whole corpus lacks."""

    @property
    def score(self) -> float:
        """The relevance, plus a bonus for the reader's confidence.

        The reader finds no answer in most good explanations, so it can only add.
        """
        return self.relevance + 0.12 * min(max(self.span.margin, 0), _SURE_MARGIN)

    @property
    def words(self) -> str:
        return self.excerpt.shown[self.span.start : self.span.end].strip(" ,;:")

    def answers(self, question: str) -> bool:
        # To the models, one of the amounts is as good as their total.
        if wording.lacks_the_aggregate(question, self.excerpt.judged):
            return False
        if self.lacks and self.score < _DESPITE_A_NAME:
            return False
        if wording.is_personal(question):
            return self.score + 0.15 * self.topicality >= _ENOUGH_FOR_ADVICE
        if wording.asks_for_explanation(question):
            return self.score >= _ENOUGH_FOR_A_FACT
        # A text on the subject nearly always holds some number, and it is seldom the count.
        if wording.asks_for_count(question) and self.span.margin < 0:
            return False
        # A text on the same subject, such as one about the treasurer for a question about the president, fools a judge.
        return self.relevance + 0.2 * min(self.span.margin, _SURE_MARGIN) >= _ENOUGH_FOR_A_FACT


def judge(corpus: Corpus, settings: Settings, question: str, hits: Sequence[Hit]) -> list[Candidate]:
    """The likeliest excerpts of these hits, best first. Each model sees fewer than the quicker one before it."""
    if not (found := excerpts(corpus, hits)):
        return []
    judges = Judges(settings, corpus.progress)
    texts = [excerpt.judged for excerpt in found]
    similar = judges.similarity(question, texts)
    by_meaning = sorted(range(len(found)), key=lambda at: 0.01 * found[at].rank - similar[at])
    # One sentence that answers, among others that do not, hardly moves an excerpt's vector. Its words still rank it.
    longlist = sorted({*by_meaning[:_BY_MEANING], *rank(question, texts)[:_BY_WORDS]})
    quick = dict(zip(longlist, judges.quick_relevance(question, [texts[at] for at in longlist]), strict=True))
    shortlist = sorted(longlist, key=lambda at: 0.1 * found[at].rank - quick[at] - 15 * similar[at])[:_SHORTLIST]
    relevance = {
        at: judged + 0.1 * quick[at] + 5 * similar[at] - 0.04 * found[at].rank
        for at, judged in zip(shortlist, judges.relevance(question, [texts[at] for at in shortlist]), strict=True)
    }
    best = sorted(relevance, key=lambda at: -relevance[at])[:_READ]
    if wording.asks_for_advice(question):
        spans = [_UNREAD] * len(best)
    else:
        spans = judges.read(question, [(f"{found[at].subject}: ", found[at].shown) for at in best])
    lacks = tuple(name for name in wording.names(question) if not _mentions(corpus, name))
    read = zip(best, spans, strict=True)
    candidates = [Candidate(found[at], relevance[at], quick[at], span, lacks) for at, span in read]
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _mentions(corpus: Corpus, name: str) -> bool:
    return bool(corpus.rank(name, 1, 0, None, corpus.progress, method="bm25")[0])


def needs_a_query(corpus: Corpus, question: str, candidates: Sequence[Candidate]) -> bool:
    """Whether rows or log entries must be counted or compared."""
    if wording.asks_how_to_count(question):
        return bool(candidates) and is_queryable(corpus, candidates[0].excerpt.doc_id)
    if not wording.spans_rows(question) or _stated_in_prose(corpus, question, candidates):
        return False
    if wording.asks_for_count(question) or not candidates:
        return has_tables(corpus)
    return is_queryable(corpus, candidates[0].excerpt.doc_id)


def _stated_in_prose(corpus: Corpus, question: str, candidates: Sequence[Candidate]) -> bool:
    """Whether a document says the answer outright, so that no table need be queried for it."""
    if not candidates or not (best := candidates[0]).answers(question) or is_queryable(corpus, best.excerpt.doc_id):
        return False
    return best.span.margin >= CONFIRMING_MARGIN or not wording.asks_for_count(question)


def is_queryable(corpus: Corpus, doc_id: str) -> bool:
    document = corpus.document(doc_id)
    return bool(corpus.database.tables_in(document) or corpus.database.log_in(document))


def has_tables(corpus: Corpus) -> bool:
    """Whether any document can be queried with SQL. Logs count."""
    return any(is_queryable(corpus, document.id) for document in corpus.documents)
