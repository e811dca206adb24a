"""Holds each claim in an answer against the corpus, the citations and what the model saw."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rlm.runs.checking import dates
from rlm.runs.checking.answer import Answer
from rlm.runs.checking.attribution import misattributed
from rlm.runs.checking.authorship import Authorship
from rlm.runs.checking.claims import MARKER, Claim, leaves, marked
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.figures import UNSEEN, Figures
from rlm.runs.checking.places import Places
from rlm.runs.checking.saving_claims import unsaved
from rlm.runs.checking.typed import GAP, Literals
from rlm.runs.quotes import QuoteFinder
from rlm.runs.reads import Reads
from rlm.runs.results import Citation, Unchecked
from rlm.search.patterns import Pattern, TooSlow
from rlm.world.corpus import Corpus

_LONG_ANSWER_CHARS = 100_000
_MOST_HIT_CHARS = 2**21
_MOST_HITS = 2000
_TERM_WORDS = 4
_TELLING_CHARS = 3
_WHERE_WORDS, _WHERE_CHARS = 4, 100
_QUOTE_KEYS = ("quote", "quotes", "quotation", "excerpt")
_DENIAL = re.compile(
    r"\b(?:no|not|none|never|neither|nor|nothing|zero|0|without|absent|search\w*|look\w*)\b|n['’]t", re.I
)
_WORD_BEFORE = re.compile(r"[\w./-]*\Z")


class Doubt(NamedTuple):
    """A claim that did not check, and what to tell the model."""

    kind: Literal["number", "quote", "place", "marker"]
    text: str
    why: str


def as_unchecked(doubts: Iterable[Doubt]) -> list[Unchecked]:
    """What the user is told: each text once, wherever it stands."""
    return [Unchecked(kind=kind, text=text) for kind, text in dict.fromkeys(doubt[:2] for doubt in doubts)]


class Checker:
    """Checks the claims of one answer."""

    def __init__(
        self, corpus: Corpus, reads: Reads, citations: list[Citation], files: Collection[str], evidence: Evidence
    ) -> None:
        self._corpus = corpus
        self._finder = QuoteFinder(corpus)
        self._hits = reads.hits()
        self._citations = {cited.n: cited for cited in citations}
        self._files = files
        self._evidence = evidence
        used = (each for each in citations if each.n in evidence.cited)
        self._cited = [_as_shown(each) for each in used]
        self._shown = "\n".join([evidence.question, *evidence.seen, *self._cited, *files])
        self._known = "\n".join([self._shown, *evidence.conditions])

    def check(self, answer: Any, literals: Literals | None = None) -> list[Doubt]:
        """What did not check, in order. `literals` are those that the answer was built from, if code built it."""
        typed = Authorship(literals, self._evidence.doubted)
        if isinstance(answer, str) and answer.lstrip()[:1] in ("{", "[") and not MARKER.fullmatch(answer.strip()):
            with suppress(ValueError, RecursionError):
                answer = json.loads(answer)
        lines: dict[str, None] = {}
        doubts: list[Doubt | None] = []
        for key, leaf in leaves(answer):
            if isinstance(leaf, str) and key.lower() in _QUOTE_KEYS:
                doubts.append(self._doubt(Claim("quote", leaf, 0), Answer(leaf), typed))
            elif isinstance(leaf, str):
                lines[leaf] = None
            elif isinstance(leaf, int | float) and not isinstance(leaf, bool) and typed.number(leaf):
                doubts.append(self._number(Claim("number", str(abs(leaf)), 0), Answer(str(abs(leaf)))))
        text = _worth_checking("\n\n".join(lines), typed)
        whole = typed.answer(text)
        doubts += [self._doubt(claim, whole, typed) for claim in whole.claims]
        doubts += [Doubt("marker", *each) for each in misattributed(self._corpus, self._citations, text, whole.claims)]
        for said in unsaved(text if typed.everything else "\n".join(typed.texts), self._files):
            if said in text and not self._places.documents(said) and not self._finder.occurs(said, ""):
                doubts.append(Doubt("place", said, "no such file was kept. Use save(name, data), or write under out/"))
        return list(dict.fromkeys(filter(None, doubts)))

    def _doubt(self, claim: Claim, answer: Answer, typed: Authorship) -> Doubt | None:
        text, written = answer.text, typed.claim(claim)
        if claim.form in ("quote", "place") and any(claim.text in reply for reply in self._evidence.relayed):
            written = True
        if claim.form == "place":
            return self._place(claim, answer, written)
        if not written:
            return None
        if claim.form == "quote":
            try:
                return self._quote(claim, text)
            except TooSlow:
                return Doubt("quote", claim.text, "it took too long to search for. Quote less")
        if claim.form == "marker":
            return self._marker(claim, text)
        return self._number(claim, answer)

    def _quote(self, claim: Claim, text: str) -> Doubt | None:
        quote, evidence = claim.text, self._evidence
        # A few words may be the name of a label or a column. And one may quote what was looked for in vain.
        is_code = claim.beside(text)[0].endswith("`")
        elsewhere = self._shown if is_code or len(quote.split()) < _TERM_WORDS else evidence.question
        if _DENIAL.search(claim.sentence(text).replace(quote, "")):
            elsewhere = "\n".join([elsewhere, *evidence.conditions])
        cited = "\n".join(each.quote for each in self._citations.values())
        if self._finder.occurs(quote, f"{elsewhere}\n{cited}\n{self._hit_text}"):
            return None
        why = "these words are not in the corpus"
        if near := self._finder.nearest(quote, self._corpus.documents):
            why += f". The nearest passage is {self._finder.read(near)!r}"
        return Doubt("quote", quote, why)

    def _marker(self, claim: Claim, text: str) -> Doubt | None:
        numbers = marked(claim.text)
        if numbers and all(number in self._citations for number in numbers):
            return None
        # It may be no marker at all, as in sshd[2420], or a list of numbers.
        word = _word_before(text, claim)
        if (word or len(numbers) > 1 or max(numbers, default=0) > 99) and word + claim.text in self._shown:
            return None
        if max(numbers, default=0) > 99 and all(
            self._figures.all.support(part) for part in re.findall(r"\d+", claim.text)
        ):
            return None
        return Doubt("marker", claim.text, "no citation has this number")

    def _place(self, claim: Claim, answer: Answer, written: bool) -> Doubt | None:
        why = self._places.objection(claim, answer.text, answer.claims, written)
        why = why or (self._figures.departure(claim, answer) if written else "")
        path = claim.text.rpartition(":")[0]
        outside = claim.text in self._evidence.question or path.removeprefix("out/") in self._files
        return Doubt("place", claim.text, why) if why and (self._places.documents(path) or not outside) else None

    def _number(self, claim: Claim, answer: Answer) -> Doubt | None:
        if claim.form == "date":
            sound = all(map(self._is_known, dates.date_patterns(claim.text)))
            sound = sound and not dates.has_another_year(claim.text, self._known)
        elif claim.form == "time":
            sound = self._is_known(dates.time_pattern(claim.text))
        elif claim.form == "name":
            parts = re.findall(r"\d+", claim.text)
            sound = all(self._figures.all.support(part, exactly=True) for part in parts)
            sound = sound or self._is_known(rf"{re.escape(claim.text)}(?:$|[^0-9])")
        else:
            why = self._figures.objection(claim, answer)
            if why and (why != UNSEEN or len(claim.text) < _TELLING_CHARS):
                before, after = claim.beside(answer.text)
                where = (
                    " ".join(before.split(" ")[-_WHERE_WORDS:]) + claim.text + " ".join(after.split(" ")[:_WHERE_WORDS])
                )
                why = f"in {where[:_WHERE_CHARS]!r}, {why}"
            return Doubt("number", claim.text, why) if why else None
        why = self._figures.departure(claim, answer) if sound else UNSEEN
        return Doubt("number", claim.text, why) if why else None

    def _is_known(self, expression: str) -> bool:
        return Pattern(expression).occurs_in(self._known)

    @cached_property
    def _places(self) -> Places:
        return Places(self._corpus, self._hits, self._citations.values(), self._shown, self._figures.undated)

    @cached_property
    def _figures(self) -> Figures:
        # The task gave the model the line counts of the corpus and of its first documents.
        documents = self._corpus.documents
        sizes = [sum(document.lines for document in documents), *(document.lines for document in documents[:10])]
        passages = {n: _as_shown(each) for n, each in self._citations.items() if n and not each.query}
        return Figures(self._evidence, self._cited, passages, list(self._files), sizes)

    @cached_property
    def _hit_text(self) -> str:
        """What searches returned. Most quotations are from there, which spares a pass over a large corpus."""

        def pieces() -> Iterator[str]:
            room, left = _MOST_HIT_CHARS, _MOST_HITS
            for document in self._corpus.documents:
                for start, end in self._hits.get(document.seq, ())[:left]:
                    yield (piece := self._corpus.text(document).read(start, min(end, start + room)))
                    room, left = room - len(piece), left - 1

        return "\0".join(pieces())


def _as_shown(cited: Citation) -> str:
    return f"{cited.quote}\nline {cited.line} {cited.location or ''}"


def _worth_checking(text: str, typed: Authorship) -> str:
    """The part of an answer to check.

    A very long answer is mostly computed, so only its lines with something typed in them are kept.
    """
    if typed.everything or len(text) <= _LONG_ANSWER_CHARS:
        return text
    parts = {part.strip() for each in typed.texts for part in re.split(f"[\n{GAP}]", each)}
    telling = [part for part in parts if re.search(r"\d|\w \w", part)]
    return "\n".join(dict.fromkeys(line for line in text.split("\n") if any(part in line for part in telling)))


def _word_before(text: str, claim: Claim) -> str:
    found = _WORD_BEFORE.search(text[max(0, claim.start - 40) : claim.start])
    return found[0] if found else ""
