"""Lookup by a small model, which cannot abstain: word overlap finds the support, and the model copies from it."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rlm.models.protocol import Message, Request
from rlm.plans.lookup.finding import Finding, Quote
from rlm.plans.lookup.question import Question, read_question
from rlm.plans.lookup.statements import MAX_CHARS, Statement, split_statements
from rlm.plans.lookup.support import ENOUGH, Support, measure, rarities
from rlm.runs.budget import Stopped
from rlm.runs.schema import problems
from rlm.search.terms import text_terms

if TYPE_CHECKING:
    from rlm.engine.context import RunContext
    from rlm.world.corpus import Corpus, Hit

PASSAGES = 20
_CHOICES = 3
_NEARLY_AS_GOOD = 0.93
_ANSWER_TOKENS = 64
# A passage may begin below its heading or table header, and end in mid-sentence.
_BEFORE, _AFTER = 3000, 500
_TABLES = (".csv", ".tsv")
_RECORDS = (*_TABLES, ".jsonl", ".ndjson", ".log")
_QUALIFIED = re.compile(r"\b(?:not|never|no longer|if|unless|else|otherwise|except|instead)\b|n['’]t\b", re.IGNORECASE)
_PIECE = re.compile(r"(?:[$£€#~/.]|(?<!\w)--?)?[0-9A-Za-zÀ-ӿ_]+(?:[-'’.,:/@]+[0-9A-Za-zÀ-ӿ_]+)*|\S")


@dataclass(frozen=True, slots=True)
class Candidate:
    doc_id: str
    statement: Statement
    support: Support

    @property
    def text(self) -> str:
        """On one line, and free of control characters."""
        return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", self.statement.text).split())


async def extract(run: "RunContext") -> Finding:
    question = read_question(run.question)
    hits = (await run.search(question.text, PASSAGES)).hits
    chars = sum(len(hit.text) for hit in hits)
    ranked = await asyncio.to_thread(rank_statements, run.corpus, question, hits)
    choices = _shortlist(ranked, run.models["root"].context_window // 2)
    if not choices:
        run.warn("No sentence shares enough of the question's words. If the text words it otherwise, ask in its words.")
        return Finding(chars)
    chosen, answer = await _pick(run, question, choices)
    if chosen.support.missing:
        run.warn(f"The quote does not mention {', '.join(chosen.support.missing)}. Check that it answers the question.")
    value = answer if run.schema is None else await _fit(run, run.schema, chosen, answer)
    return Finding(chars, Quote(chosen.doc_id, chosen.statement.start, chosen.statement.text), value)


def rank_statements(corpus: "Corpus", question: Question, hits: Sequence["Hit"]) -> list[Candidate]:
    terms = [keyword.term for keyword in question.keywords]
    counts, passages = corpus.frequencies(terms)
    rarity = rarities({term: counts.get(term, 0) for term in terms}, passages)
    candidates = []
    for hit in hits:
        start = max(0, hit.start - _BEFORE)
        text = corpus.read(hit.doc_id, start, hit.end + _AFTER)
        name = hit.source.lower()
        columns = corpus.read(hit.doc_id, 0, MAX_CHARS).partition("\n")[0] if name.endswith(_TABLES) else ""
        candidates += [
            Candidate(hit.doc_id, statement, measure(question, statement, rarity))
            for statement in split_statements(text, start, records=name.endswith(_RECORDS), columns=columns)
            if statement.end > hit.start and statement.start < hit.end
        ]
    return sorted(candidates, key=lambda candidate: -candidate.support.score)


def _shortlist(ranked: list[Candidate], room: int) -> list[Candidate]:
    """The best statement if it is good enough, and its close rivals as far as they fit in `room` bytes."""
    choices: dict[str, Candidate] = {}
    for candidate in ranked:
        if candidate.support.score < max(ENOUGH, ranked[0].support.score * _NEARLY_AS_GOOD):
            break
        if candidate.text not in choices:
            room -= len((candidate.statement.labelled or candidate.text).encode())
            if len(choices) == _CHOICES or (choices and room < 0):
                break
            choices[candidate.text] = candidate
    return list(choices.values())


async def _pick(run: "RunContext", question: Question, choices: list[Candidate]) -> tuple[Candidate, str]:
    """The statement that the model copied from, and the words that it copied."""
    if question.kind == "explanation":
        return choices[0], choices[0].text
    texts = [choice.text for choice in choices]
    shown = [choice.statement.labelled or choice.text for choice in choices]
    system, *examples = run.prompts.render("lookup_examples").strip().split("\n\n")
    turns = [*examples, run.prompts.render("lookup_sentences", question=question.text, sentences=shown).strip()]
    messages = tuple(Message("assistant" if at % 2 else "user", turn) for at, turn in enumerate(turns))
    reply = await run.ask("root", Request(messages, system, _ANSWER_TOKENS, grammar=copying_grammar(texts)))
    copied = reply.text.strip().rstrip(".,;:")
    holders = [choice for choice in choices if re.search(rf"(?<![0-9A-Za-z]){re.escape(copied)}", choice.text)]
    if holders and reply.stop == "end" and question.could_be_answered_by(copied):
        return holders[0], widen(question, holders[0].text, copied)
    # The model only echoed the question, or ran on. The whole statement is the better answer then.
    return choices[0], choices[0].text


def widen(question: Question, text: str, copied: str) -> str:
    """More of `text`, where the copied words could mislead by themselves."""
    if text.startswith("|"):
        return next((cell.strip() for cell in text.split("|") if copied in cell), text)
    return text if _QUALIFIED.search(text) or _has_rival_number(question, text, copied) else copied


def _has_rival_number(question: Question, text: str, copied: str) -> bool:
    """Given several numbers, a small model takes any. Only one clearly nearest the question's last word is trusted."""
    pieces = list(_PIECE.finditer(text))
    terms = [text_terms(piece[0]) for piece in pieces]
    places = ([at for at, held in enumerate(terms) if keyword.term in held] for keyword in reversed(question.keywords))
    anchors = next(filter(None, places), [0])
    distances = {
        at: min(abs(at - anchor) for anchor in anchors)
        for at, piece in enumerate(pieces)
        if piece[0].lstrip("-$£€")[:1].isdigit() and piece[0] not in question.text
    }
    taken = set(_PIECE.findall(copied))
    own = [distance for at, distance in distances.items() if pieces[at][0] in taken]
    rivals = [distance for at, distance in distances.items() if pieces[at][0] not in taken]
    return bool(own and rivals) and min(rivals) <= min(own) + 2


def copying_grammar(texts: Sequence[str]) -> str:
    """A GBNF grammar whose only sentences are unbroken runs of words from one of `texts`."""
    rules, starts = [], []
    for number, text in enumerate(texts):
        pieces = list(_PIECE.finditer(text))
        for at, piece in enumerate(pieces):
            rule = f"t{number}p{at} ::= {json.dumps(piece[0], ensure_ascii=False)}"
            if at + 1 < len(pieces):
                gap = '" " ' if pieces[at + 1].start() > piece.end() else ""
                rule += f" ({gap}t{number}p{at + 1})?"
            rules.append(rule)
            if piece[0][-1].isalnum():
                starts.append(f"t{number}p{at}")
    return "\n".join([f"root ::= {' | '.join(starts)}", *rules])


async def _fit(run: "RunContext", schema: Mapping[str, Any], chosen: Candidate, answer: str) -> Any:
    """The answer in the shape that --schema asks for."""
    numbers = re.findall(r"(?<![\w.])-?(?:0|[1-9][\d,]*)(?:\.\d+)?(?![\w.]*\w)", answer)
    for value in (answer, *([json.loads(numbers[0].replace(",", ""))] if len(numbers) == 1 else [])):
        if not problems(value, schema):
            return value
    task = run.prompts.render("lookup_shape", question=run.question, sentence=chosen.text, schema=json.dumps(schema))
    reply = await run.ask("root", Request((Message("user", task),), max_tokens=512, schema=schema))
    try:
        shaped = json.loads(reply.text)
        faults = problems(shaped, schema)
    except ValueError:
        faults = ["it is not complete JSON"]
    if faults:
        raise Stopped(
            "error", f"The answer does not fit --schema: {'; '.join(faults)}. Simplify it, or use a hosted model."
        )
    if unquoted := [str(leaf) for leaf in _leaves(shaped) if str(leaf).lower() not in chosen.text.lower()]:
        run.warn(f"To fit --schema, the model wrote values that are not in the quote: {', '.join(unquoted)}.")
    return shaped


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif value is not None:
        yield value
