"""Lookup with no key: small models judge the passages, and the answer is the text's own words."""

import asyncio
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from rlm.engine.context import RunContext
from rlm.plans.lookup import wording
from rlm.plans.lookup.excerpts import MAX_CHARS, one_line, sentences
from rlm.plans.lookup.finding import CLOSEST, Finding, Quote
from rlm.plans.lookup.judging import CONFIRMING_MARGIN, PASSAGES, Candidate, is_queryable, judge, needs_a_query
from rlm.plans.lookup.shaping import copy_answer, fit_schema
from rlm.runs.budget import Stopped

_NEARLY_AS_GOOD, _NEARLY_AS_GOOD_ADVICE = 0.8, 3.0
_EXPLANATION_CHARS = 1000
_MOST_QUOTES = 3
_ANSWER_CHARS = _MOST_QUOTES * MAX_CHARS
_CLEAR_MARGIN, _CLEAR_SHARE = 8, 0.6


async def extract(run: RunContext) -> Finding:
    question, corpus = run.question, run.corpus
    searched = await run.search(question, PASSAGES)
    candidates = await asyncio.to_thread(judge, corpus, run.settings, question, searched.hits)
    closest = [_whole(candidate) for candidate in candidates[:CLOSEST]]
    if wording.seems_foreign(question):
        run.warn("The local judges know only English, so they miss much in other languages. Set an API key for those.")
    if await asyncio.to_thread(needs_a_query, corpus, question, candidates):
        run.cut_short = Stopped(
            "no_progress",
            f"This question needs every row to be counted or compared, which a lookup cannot do. This can:\n"
            f"  {_command(run)} --model local:large --plan sql\n"
            "It downloads 6 GB once. Or set an API key, or write the query yourself with rlm sql.",
        )
        if candidates and not is_queryable(corpus, candidates[0].excerpt.doc_id):
            run.warn(_across_documents(run))
        return Finding(searched, closest=())
    if not candidates or not candidates[0].answers(question):
        if candidates and candidates[0].lacks:
            run.warn(f"Search finds no mention of {', '.join(candidates[0].lacks)}.")
        if wording.asks_for_count(question):
            run.warn(_across_documents(run))
        return Finding(searched, closest=closest)

    is_open = _is_open(question, candidates[0])
    in_full = is_open or wording.asks_for_explanation(question)
    best, *rivals = chosen = _with_rivals(question, candidates, _whole if in_full else _quote, is_open)
    quotes = _continued(chosen) if in_full else [_quote(candidate) for candidate in chosen]
    if is_queryable(corpus, best.excerpt.doc_id):
        run.warn("This is the closest row or entry. Others may match too: rlm sql can list them all.")
    if run.schema is not None:
        sentence = best.excerpt.shown if best.excerpt.record else one_line(quotes[0].text)
        if wording.asks_for_explanation(question):
            return Finding(searched, quotes[:1], await fit_schema(run, run.schema, sentence, sentence))
        # A bare value has no text around it to show that it is a guess.
        if best.span.margin < 0:
            return Finding(searched, closest=closest)
        return Finding(searched, quotes[:1], await fit_schema(run, run.schema, sentence, best.words))
    if rivals:
        run.warn(f"{len(chosen)} passages may answer, so each is given, the likeliest first. Check which one applies.")
        texts = (
            f"{_text(candidate, quote)} [{n}]"
            for n, (candidate, quote) in enumerate(zip(chosen, quotes, strict=True), 1)
        )
        return Finding(searched, quotes, "\n\n".join(texts))
    if not _is_clear(question, best):
        return Finding(searched, quotes, _text(best, quotes[0]))
    return Finding(searched, quotes, await copy_answer(run, one_line(quotes[0].text)) if run.tiers else best.words)


def _command(run: RunContext) -> str:
    return f"rlm run {shlex.quote(run.question)} --session {run.corpus.session_id}"


def _across_documents(run: RunContext) -> str:
    return f"To count across documents, set an API key and run: {_command(run)} --plan repl"


def _with_rivals(
    question: str, candidates: Sequence[Candidate], quoted: Callable[[Candidate], Quote], is_open: bool
) -> list[Candidate]:
    """The best, and any as good that says something else.

    The judges are better at telling that a manual has advice than where, so there a rival need not be enough alone.
    """
    best, *others = candidates
    chosen, room = [best], _ANSWER_CHARS - len(quoted(best).text)
    least = best.score - (_NEARLY_AS_GOOD_ADVICE if is_open else _NEARLY_AS_GOOD)
    for other in others:
        size = len(quoted(other).text)
        agrees = _is_clear(question, best) and best.words.lower() in other.words.lower()
        agrees |= any(other.excerpt.shown == given.excerpt.shown for given in chosen)
        if other.score >= least and (is_open or other.answers(question)) and size <= room and not agrees:
            chosen.append(other)
            room -= size
    return chosen[:_MOST_QUOTES]


def _continued(chosen: Sequence[Candidate]) -> list[Quote]:
    """Each quote runs on in its section while there is room, as what to do tends to follow what it is for."""
    quotes = [_whole(candidate) for candidate in chosen]
    room, longer = _ANSWER_CHARS - sum(len(quote.text) for quote in quotes), []
    for candidate, quote in zip(chosen, quotes, strict=True):
        later = (other.start for other in quotes if other.doc_id == quote.doc_id and other.start > quote.start)
        most = min([_EXPLANATION_CHARS, len(quote.text) + room, *(start - quote.start for start in later)])
        text = quote.text
        for piece in candidate.excerpt.sequel:
            if len(text) + len(piece) > most:
                break
            text += piece
        room -= len(text) - len(quote.text)
        longer.append(replace(quote, text=text))
    return longer


def _is_open(question: str, candidate: Candidate) -> bool:
    """Whether the question is open, and the reader is sure of no few words that answer it."""
    if wording.asks_for_explanation(question):
        return candidate.span.margin < _CLEAR_MARGIN
    return wording.is_personal(question) and candidate.span.margin < CONFIRMING_MARGIN


def _is_clear(question: str, candidate: Candidate) -> bool:
    """Whether a few words will do. A count stays in its sentence, where it cannot pass for one that rlm made."""
    if candidate.excerpt.record or wording.asks_for_explanation(question) or wording.asks_for_count(question):
        return False
    return candidate.span.margin >= _CLEAR_MARGIN and candidate.span.share >= _CLEAR_SHARE


def _quote(candidate: Candidate) -> Quote:
    """The sentences that hold the reader's words, or the whole excerpt if those may not be enough."""
    excerpt, span = candidate.excerpt, candidate.span
    if excerpt.record or span.margin < CONFIRMING_MARGIN:
        return _whole(candidate)
    # The span is a range of the text as one line, which has the same visible characters.
    visible = [match.start() for match in re.finditer(r"[^\s\x00-\x1f\x7f]", excerpt.text)]
    first, last = (len(excerpt.shown[:at].replace(" ", "")) for at in (span.start, span.end))
    if first >= last:
        return _whole(candidate)
    held = [
        (start, end) for start, end in sentences(excerpt.text) if end > visible[first] and start <= visible[last - 1]
    ]
    return Quote(excerpt.doc_id, excerpt.start + held[0][0], excerpt.text[held[0][0] : held[-1][1]])


def _whole(candidate: Candidate) -> Quote:
    excerpt = candidate.excerpt
    return Quote(excerpt.doc_id, excerpt.start - len(excerpt.lead), excerpt.lead + excerpt.text)


def _text(candidate: Candidate, quote: Quote) -> str:
    """The answer's text.

    A row gets its columns' names. Several paragraphs keep their lines, as they may hold an example.
    """
    if candidate.excerpt.record:
        return candidate.excerpt.shown
    return "\n".join(quote.text.splitlines()) if re.search(r"\n\s*\n", quote.text) else one_line(quote.text)
