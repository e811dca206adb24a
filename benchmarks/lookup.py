"""Plants facts in Moby-Dick, asks about them with the lookup plan, and scores it beside two no-model baselines.

python -m benchmarks.lookup [--cases tuning|held-out] [--model local:REPO]... [--no-model] [--misses]
"""

import argparse
import os
import random
import re
import statistics
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import rlm
from benchmarks.lookup_cases import HELD_OUT, TUNING, Case
from rlm.plans.lookup.extractive import PASSAGES, rank_statements
from rlm.plans.lookup.plan import NOT_FOUND
from rlm.plans.lookup.question import read_question
from rlm.plans.lookup.support import ENOUGH
from rlm.world.corpus import Corpus
from rlm.world.workspace import Workspace

BOOK = Path(os.environ.get("RLM_TEST_DATA", Path(__file__).parents[2] / "shared/data")) / "books/moby-dick.txt"


@dataclass(frozen=True)
class Outcome:
    answer: str
    line: int | None


def plant(book: str, cases: list[Case], seed: int = 0) -> str:
    """In turn: as a paragraph, as a line thrust into one, and between two of its sentences with the lines refilled."""
    sentences = [sentence for case in cases if case.fact for sentence in (case.fact, *case.distractors)]
    paragraphs = book.split("\n\n")
    roomy = [at for at, text in enumerate(paragraphs) if text.count("\n") > 3 and re.search(r"[a-z]{3}\. [A-Z]", text)]
    for turn, (at, sentence) in enumerate(
        zip(random.Random(seed).sample(roomy, len(sentences)), sentences, strict=True)
    ):
        lines = paragraphs[at].split("\n")
        if turn % 3 == 0:
            paragraphs[at] += f"\n\n{sentence}"
        elif turn % 3 == 1:
            paragraphs[at] = "\n".join([*lines[:2], sentence, *lines[2:]])
        else:
            joined = re.sub(r"(?<=[a-z]{3}\. )(?=[A-Z])", f"{sentence} ", " ".join(lines), count=1)
            paragraphs[at] = textwrap.fill(joined, 72, break_on_hyphens=False, break_long_words=False)
    return "\n\n".join(paragraphs)


def is_right(case: Case, outcome: Outcome, text: str) -> bool:
    if not case.fact:
        return outcome == Outcome(NOT_FOUND, None)
    place = re.search(r"\s+".join(map(re.escape, case.fact.split())), text)
    assert place
    return case.answer.lower() in outcome.answer.lower() and outcome.line == text.count("\n", 0, place.start()) + 1


def ask_model(model: str, path: Path, question: str) -> Outcome:
    result = rlm.run(question, [path], plan="lookup", model=model)
    return Outcome(str(result.answer), result.citations[0].line if result.citations else None)


def best_sentence(corpus: Corpus, text: str, least: float, asked: str) -> Outcome:
    question = read_question(asked)
    ranked = rank_statements(corpus, question, corpus.search(question.text, PASSAGES).hits)
    if not ranked or ranked[0].support.score < least:
        return Outcome(NOT_FOUND, None)
    best = ranked[0]
    return Outcome(best.text, text.count("\n", 0, best.statement.start) + 1)


def report(name: str, ask: Callable[[str], Outcome], cases: list[Case], text: str, misses: bool) -> None:
    began = time.perf_counter()
    results = [(case, outcome, is_right(case, outcome, text)) for case in cases for outcome in [ask(case.question)]]
    print(f"\n{name}: {(time.perf_counter() - began) / len(cases):.2f} s a question")
    for kind in dict.fromkeys(case.kind for case in cases):
        group = [(outcome, right) for case, outcome, right in results if case.kind == kind]
        wrong = sum(not right and outcome.answer != NOT_FOUND for outcome, right in group)
        print(f"  {kind:14}{sum(right for _, right in group):3} of {len(group):2} right, {wrong} answered wrongly")
    words = [len(outcome.answer.split()) for case, outcome, right in results if right and case.fact]
    print(f"  median words in a right answer: {statistics.median(words or [0]):g}", flush=True)
    for case, outcome, right in results:
        if misses and not right:
            print(f"    {case.question} -> {outcome.answer[:200]} (line {outcome.line})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--model", action="append", help="may be repeated; the default is local")
    parser.add_argument("--no-model", action="store_true", help="run only the baselines")
    parser.add_argument("--misses", action="store_true", help="print each wrong answer")
    options = parser.parse_args()
    if not BOOK.is_file():
        sys.exit(f"No {BOOK}. Set RLM_TEST_DATA to a folder that holds books/moby-dick.txt (Project Gutenberg 2701).")
    cases = TUNING if options.cases == "tuning" else HELD_OUT
    text = plant(BOOK.read_text("utf-8-sig"), cases)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RLM_HOME"] = scratch
        path = Path(scratch, "moby-dick.txt")
        path.write_text(text, "utf-8")
        with Workspace() as world:
            session = world.session("baseline")
            session.load([path])
            best = partial(best_sentence, session.corpus(), text)
            report("No model: the best sentence", partial(best, 0), cases, text, False)
            report("No model: the best sentence, if good enough", partial(best, ENOUGH), cases, text, options.misses)
        for model in [] if options.no_model else options.model or ["local"]:
            report(model, partial(ask_model, model, path), cases, text, options.misses)


if __name__ == "__main__":
    main()
