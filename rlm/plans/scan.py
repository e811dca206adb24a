"""The scan plan: read every chunk on the bulk tier, and merge the notes in a tree on the subcall tier."""

import asyncio
import itertools
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rlm.engine.caller import Purpose
from rlm.engine.context import ROOT, RunContext
from rlm.ingest.tables.pieces import PieceHeaders
from rlm.models.protocol import BYTES_PER_TOKEN, Message, ModelError, Request, Tier
from rlm.operators.apply import apply
from rlm.operators.instruction import Instruction, parse_json
from rlm.operators.items import Item
from rlm.operators.mapper import Outcome
from rlm.operators.merging import merge_down
from rlm.operators.packing import Packing, size
from rlm.operators.task import Answer
from rlm.plans.base import Plan, PlanResult
from rlm.runs.budget import Spend, Stopped, worst
from rlm.runs.checking.checker import as_unchecked
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.numbers import values
from rlm.runs.citations import named_by
from rlm.runs.excerpts import as_text, head_and_tail
from rlm.runs.journal import Replayed
from rlm.runs.quotes import find_quote
from rlm.runs.results import Citation
from rlm.runs.schema import closed, conform, embedded
from rlm.runs.spec import RunSpec
from rlm.search.passages import cut
from rlm.search.scan import Place

NOT_FOUND = "not found"

_CHUNK_BYTES = 20_000
_MERGE_BYTES = 40_000
_QUOTES_PER_CHUNK = 3
_QUOTES_KEPT = 8
_QUOTE_CHARS = 300
_MERGE_SHARE = 0.25
_NOTHING = ("", "null", "none", NOT_FOUND)
_READING = {
    "type": "object",
    "properties": {
        "quotes": {"type": "array", "items": {"type": "string"}, "maxItems": 10},
        "notes": {"type": "string"},
    },
    "required": ["quotes", "notes"],
}


@dataclass(frozen=True, slots=True)
class Quote:
    text: str
    doc_id: str
    offset: int


@dataclass(frozen=True, slots=True)
class Finding:
    notes: Any
    quotes: tuple[Quote, ...]
    place: str = ""

    @property
    def size(self) -> int:
        return (
            size(str(self.notes))
            + size(self.place)
            + sum(size(quote.text[:_QUOTE_CHARS]) + 12 for quote in self.quotes)
            + 40
        )


class _Reading(Instruction):
    """Takes notes on a chunk. Where a server ignores output schemas, they may come as plain text, with no quote."""

    def for_parts(self) -> Instruction:
        return _Reading(self.prompts, self.instruction, None, self.schema, part=True)

    def _entry(self, entry: Mapping[str, Any], source: str) -> Answer | str:
        if not isinstance(said := entry.get("result"), str):
            return super()._entry(entry, source)
        if said.strip(" \n.").casefold() in _NOTHING:
            return Answer(None)
        result, problems = conform(said, _READING)
        return Answer({"quotes": [], "notes": said} if problems else result)


class ScanPlan(Plan):
    def tiers(self, spec: RunSpec) -> tuple[Tier, ...]:
        return ("subcall", "bulk")

    async def run(self, run: RunContext) -> PlanResult:
        return await _scan(run)


PLAN = ScanPlan()


async def _scan(run: RunContext) -> PlanResult:
    spec = run.models["subcall"]
    room = min(_MERGE_BYTES, int(spec.context_window * BYTES_PER_TOKEN * 0.5))
    # Merging must still be possible when reading has used up the rest.
    least = worst(spec, room // 4, 512)
    calls = max(1, int((run.budget.limits.max_calls or 0) * _MERGE_SHARE / 2))
    run.budget.hold_back(Spend(float("inf"), 2**62), replace(least, calls=calls), _MERGE_SHARE)
    findings = await _read(run, room // 3)
    coverage = run.counter.coverage
    if coverage.failed and not coverage.ok:
        raise run.limit or Stopped("provider", f"No chunk could be read. {run.counter.causes.most_common(1)[0][0]}")
    if not findings and not run.schema:
        return PlanResult(NOT_FOUND)
    run.salvage = [{"place": finding.place, "notes": finding.notes} for finding in findings]
    # What a merge writes is no evidence, or one could invent a number for the next to repeat.
    evidence = Evidence(run.question, [f"{coverage.ok} {coverage.items}", _totals(findings)])
    evidence.seen += (f"{finding.place}\n{finding.notes}" for finding in findings)
    evidence.seen += (quote.text for finding in findings for quote in finding.quotes)
    last = await merge_down(findings, lambda finding: finding.size, room, lambda group: _merge(run, group, final=False))
    return await _checked_answer(run, last, evidence)


def _totals(findings: list[Finding]) -> str:
    """The sums that a merge is asked to make: of all the notes' first numbers, their second, their last, and all."""
    counts = [numbers for finding in findings if (numbers := values(finding.notes))]
    columns = [*itertools.zip_longest(*counts, fillvalue=0.0), [numbers[-1] for numbers in counts], map(sum, counts)]
    return "; ".join(f"{sum(column):f}" for column in columns)


async def _checked_answer(run: RunContext, group: list[Finding], evidence: Evidence) -> PlanResult:
    """The last merge, sent back once if it does not check. Its markers are the numbers that its quotes were given."""

    def cite(n: int, quote: Quote) -> Citation:
        place = Place(run.corpus.document(quote.doc_id), quote.offset, quote.offset + len(quote.text))
        return run.citations.at(place).model_copy(update={"n": n})

    quotes = [quote for finding in group for quote in finding.quotes]
    offered = await asyncio.to_thread(lambda: [cite(n, quote) for n, quote in enumerate(quotes, 1)])
    evidence.cited = {cited.n for cited in offered}
    answer = await _merge(run, group, final=True)
    doubts = await run.check(ROOT, answer.notes, evidence, citations=offered)
    if doubts and run.spec.edition > 1:
        objection = run.prompts.render("unchecked", doubts=doubts, guesses=(), repl=False)
        with suppress(Stopped, ModelError):
            answer = await _merge(run, group, final=True, after=(as_text({"answer": answer.notes}), objection))
            doubts = await run.check(ROOT, answer.notes, evidence, citations=offered)
    picked = [offered[quotes.index(quote)].model_copy(update={"n": n}) for n, quote in enumerate(answer.quotes, 1)]
    fields = {"citations": named_by(answer.notes, offered) or picked, "unchecked": as_unchecked(doubts)}
    return PlanResult(answer.notes, fields)


async def _read(run: RunContext, most_chars: int) -> list[Finding]:
    task = _Reading(run.prompts, run.prompts.render("scan_read", question=run.question), None, _READING)
    chunk_chars = min(_CHUNK_BYTES, Packing.of(task, run.models["bulk"], None).item_bytes // 2)
    findings: list[Finding] = []
    read = invented = 0
    names = _names([document.source for document in run.corpus.documents])
    unseen = {document.id: document.chars for document in run.corpus.documents}

    def chunks() -> Iterator[Item]:
        for document in run.corpus.documents:
            stored = run.corpus.text(document)
            tables = PieceHeaders(stored, chunk_chars // 2)
            for start, line, text in cut(stored.stream(), chunk_chars):
                if run.limit and run.limit.reason == "timeout":
                    # Going through the rest of a large corpus would use up the time that is left for merging.
                    return
                if text.strip():
                    shown = f"File: {names[document.source]}\n\n{tables.before(start, text)}{text}"
                    yield Item(shown, text, stored, start, start + len(text), line)
                else:
                    unseen[document.id] -= len(text)

    def note(item: Item, outcome: Outcome) -> None:
        nonlocal read, invented
        assert item.stored is not None
        read += item.end - item.start
        unseen[item.stored.document.id] -= item.end - item.start
        run.counter.count(outcome.error)
        run.reporter.progress("Reading", read, run.corpus.chars)
        if outcome.result and (outcome.result["notes"].strip() or outcome.result["quotes"]):
            document = item.stored.document
            spans = [find_quote(quote, item.value) for quote in outcome.result["quotes"][:_QUOTES_PER_CHUNK]]
            invented += spans.count(None)
            quotes = (
                Quote(item.value[start:end], document.id, item.start + start) for start, end in filter(None, spans)
            )
            page, _ = item.stored.locate(item.start)
            place = f"{names[document.source]}, from {f'page {page}' if page else f'line {item.line}'}"
            findings.append(Finding(head_and_tail(outcome.result["notes"], most_chars), tuple(quotes), place))

    try:
        applied = await apply(run, task, chunks(), note)
    finally:
        # A scan that is cut short must not look whole.
        run.counter.expect(sum(math.ceil(chars / chunk_chars) for chars in unseen.values()))
    applied.raise_if_broken()
    if invented:
        run.warn(f"{invented:,} of the quotes that the bulk model gave are not in the text, and were dropped.")
    return findings


def _names(sources: Sequence[str]) -> dict[str, str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    names: dict[str, str] = {}
    left, depth = {source: source.split(os.sep) for source in sources}, 1
    while left:
        tails = {source: os.sep.join(steps[-depth:]) for source, steps in left.items()}
        counts = Counter(tails.values())
        names |= {source: tail for source, tail in tails.items() if counts[tail] == 1}
        left, depth = {source: steps for source, steps in left.items() if source not in names}, depth + 1
    return names


async def _merge(run: RunContext, group: list[Finding], *, final: bool, after: tuple[str, ...] = ()) -> Finding:
    """Merges findings into one. The model picks quotes by number, so it cannot alter one.

    `after` is an earlier reply and what was said to it.
    """
    quotes = [quote for finding in group for quote in finding.quotes]
    numbers = iter(range(1, len(quotes) + 1))
    notes = [_shown(finding, numbers) for finding in group]
    wanted: Mapping[str, Any] = (run.schema if final else None) or {"type": "string"}
    value, shared = embedded(wanted)
    schema = closed({"answer": value, "quotes": {"type": "array", "items": {"type": "integer"}}}) | shared
    given = {"question": run.question, "final": final, "schema": run.schema, "coverage": run.counter.coverage}
    problems: list[str] = []
    # On resume, replies that were no use come back from the journal first, and must not use up the attempts.
    attempts = 0
    while attempts < 2:
        system = run.prompts.render("scan_merge", **given, problems=problems, kept=_QUOTES_KEPT)
        texts = ["\n".join(notes) or "(no notes)", *after]
        messages = tuple(Message("assistant" if at % 2 else "user", text) for at, text in enumerate(texts))
        request = Request(messages, system, 4096, schema)
        said = await run.caller.ask(ROOT, "subcall", request, Purpose(whole=True, spare=True))
        text, attempts = said.text, attempts + (not isinstance(said, Replayed))
        reply = parse_json(text)
        if not (isinstance(reply, dict) and "answer" in reply):
            reply = {"answer": text.strip(), "quotes": list(range(1, len(quotes) + 1))}
        answer, problems = conform(reply["answer"], wanted)
        if not problems:
            picked = reply["quotes"] if isinstance(reply.get("quotes"), list) else []
            kept = [quotes[number - 1] for number in picked if type(number) is int and 0 < number <= len(quotes)]
            return Finding(answer, tuple(dict.fromkeys(kept))[:_QUOTES_KEPT])
    raise ModelError(f"{run.models['subcall'].name} gave no answer that fits the schema: {problems[0]}", "rejected")


def _shown(finding: Finding, numbers: Iterator[int]) -> str:
    quotes = {next(numbers): quote.text[:_QUOTE_CHARS] for quote in finding.quotes}
    place = {"place": finding.place} if finding.place else {}
    return json.dumps({**place, "notes": finding.notes, "quotes": quotes}, ensure_ascii=False)
