"""Searches a corpus by any of the four methods, and shows each match in its context."""

import math
from collections.abc import Sequence

from rlm.errors import UsageError
from rlm.search.highlight import best_match
from rlm.search.index import Index, Progress
from rlm.search.patterns import Pattern
from rlm.search.ranked import IndexWait, Passage
from rlm.search.scan import Scan
from rlm.store.documents import Document
from rlm.store.text import StoredText
from rlm.world.corpus import Corpus
from rlm.world.results import Match, SearchResult, SpanRef

METHODS = ("hybrid", "bm25", "literal", "regex")
MOST_MATCHES = 100_000

_HIGHLIGHT_CHARS = 1000
_PARTIAL = (
    "The index is still being built: these results cover {}% of the text. "
    'Search again shortly, or use method "literal" or "regex", which cover all of it.'
)


def search(
    corpus: Corpus,
    query: str,
    *,
    method: str | None,
    limit: int,
    offset: int,
    context_chars: int,
    within: Sequence[Document] | None,
    multiline: bool,
    progress: Progress,
    wait: IndexWait | None = None,
) -> SearchResult:
    if method is not None and method not in METHODS:
        raise UsageError(f'Unknown search method "{method}". Use hybrid, bm25, literal or regex.')
    if not 0 <= limit <= MOST_MATCHES or offset < 0 or context_chars < 0:
        raise UsageError(f"limit must be from 0 to {MOST_MATCHES:,}, and offset and context_chars 0 or more.")
    if method not in ("literal", "regex"):
        found, ranking = corpus.rank(query, limit, offset, within, progress, wait, method)
        partial = [] if ranking.coverage == 1 else [_PARTIAL.format(math.floor(ranking.coverage * 100))]
        return SearchResult(
            matches=[_ranked_match(text, passage, ranking.weights, context_chars) for text, passage in found],
            total_matches=ranking.total,
            index_built=ranking.coverage == 1,
            index_built_this_call=ranking.built,
            index_coverage=_rounded_down(ranking.coverage),
            method="bm25" if ranking.vector_coverage is None else "hybrid",
            vector_coverage=None if ranking.vector_coverage is None else _rounded_down(ranking.vector_coverage),
            warnings=[*partial, *ranking.warnings],
        )
    scan = Scan(corpus.store, Pattern(query, literal=method == "literal", multiline=multiline))
    places, total = scan.run(corpus.documents if within is None else within, limit, offset, progress)
    matches = [
        _match(corpus.text(at.document), at.start, min(at.end, at.start + _HIGHLIGHT_CHARS), context_chars, 1.0)
        for at in places
    ]
    return SearchResult(
        matches=matches, total_matches=total, index_built=is_indexed(corpus), index_built_this_call=False, method=method
    )


def _rounded_down(share: float) -> float:
    return math.floor(share * 10_000) / 10_000


def narrowed(match: Match, chars: int) -> Match:
    """The match with no more than this much context, around the start of its highlight."""
    lit = min(chars, match.highlight_end - match.highlight_start)
    first = max(0, match.highlight_start - (chars - lit) // 2)
    context, start = match.context[first : first + chars], match.span.start + first
    changes = {
        "context": context,
        "span": SpanRef(doc_id=match.doc_id, start=start, end=start + len(context)),
        "highlight_start": match.highlight_start - first,
        "highlight_end": match.highlight_start - first + lit,
    }
    return match.model_copy(update=changes)


def is_indexed(corpus: Corpus) -> bool:
    return bool(corpus.seqs) and Index(corpus.store, corpus.session_id).manifest().whole.issuperset(corpus.seqs)


def _ranked_match(text: StoredText, passage: Passage, weights: dict[str, float], context_chars: int) -> Match:
    """One read gives the passage, any context around it, and the highlight's line."""
    margin = context_chars // 2
    origin = max(0, passage.start - margin)
    around = text.read(origin, passage.end + context_chars)
    body = around[passage.start - origin : passage.end - origin]
    start, end = best_match(body, weights, context_chars)
    if start == end:
        # It was found by its meaning or its file's name, so its opening stands for it.
        start = end = len(body) - len(body.lstrip())
    line = passage.line + body.count("\n", 0, start)
    start, end = passage.start + start, passage.start + end
    first, last = (max(0, start - margin), end + margin) if start < end else (start, start + context_chars)
    return _shown(text, start, end, line, first, around[first - origin : last - origin], passage.score)


def _match(text: StoredText, start: int, end: int, context_chars: int, score: float) -> Match:
    first = max(0, start - context_chars // 2)
    return _shown(text, start, end, text.line_at(start), first, text.read(first, end + context_chars // 2), score)


def _shown(text: StoredText, start: int, end: int, line: int, first: int, context: str, score: float) -> Match:
    """A highlight in its context, which begins at `first`."""
    document = text.document
    page, location = text.locate(start)
    return Match(
        doc_id=document.id,
        source=document.source,
        line=line,
        page=page,
        location=location,
        span=SpanRef(doc_id=document.id, start=first, end=first + len(context)),
        score=score,
        context=context,
        highlight_start=start - first,
        highlight_end=end - first,
        stale=document.stale,
    )
