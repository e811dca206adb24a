"""Asks questions with no key, through `rlm.run`, and scores the answers.

python -m benchmarks.lookup [squad] [manual] [planted] [--tuning] [--misses] [--home FOLDER]

To the manuals to tune on, --npm FOLDER adds npm's docs/content, and --rlm FOLDER adds the README and docs of rlm 0.1.0.
"""

import argparse
import os
import random
import re
import statistics
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import rlm
from benchmarks import lookup_sets
from benchmarks.harness import CHECKOUT, announce
from benchmarks.lookup_cases import HELD_OUT, TUNING, Case
from benchmarks.lookup_sets import Question, QuestionSet
from rlm.plans.lookup.finding import NOT_FOUND

DATA = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared/data"))
BOOK = DATA / "books/moby-dick.txt"
SETS = ("squad", "manual", "planted")
HELD_OUT_MANUALS = ("pip", "supervisor", "nikola")
TUNING_MANUALS = [project for project in lookup_sets.MANUALS if project not in HELD_OUT_MANUALS]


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


def planted(folder: Path, cases: list[Case]) -> QuestionSet:
    folder.mkdir(exist_ok=True)
    (folder / BOOK.name).write_text(plant(BOOK.read_text("utf-8-sig"), cases), "utf-8")
    questions = [Question(case.question, re.escape(case.answer) if case.fact else None) for case in cases]
    return QuestionSet("Facts planted in Moby-Dick", folder, questions)


def holds(question: Question, text: str) -> bool:
    return bool(question.right and re.search(question.right, " ".join(text.split()), re.IGNORECASE))


def measure(asked: QuestionSet, home: Path, misses: bool) -> None:
    with rlm.World(home) as world:
        session = world.session(asked.name)
        session.load([asked.folder])
        while session.search("a first search").vector_coverage != 1:
            time.sleep(2)
    counts: Counter[str] = Counter()
    words, began = [], time.process_time()
    for question in asked.questions:
        result = rlm.run(question.text, session=asked.name, model="local", home=home)
        outcome = "refused" if result.answer == NOT_FOUND else "right" if holds(question, result.answer) else "wrong"
        counts[outcome if question.right else f"absent, {outcome}"] += 1
        if outcome == "right":
            words.append(len(result.answer.split()))
            counts["right in the first passage given"] += holds(question, result.citations[0].quote)
        if misses and outcome != ("right" if question.right else "refused"):
            print(f"  {question.text} -> {' '.join(result.answer.split())[:300]}", flush=True)
    answerable = sum(bool(question.right) for question in asked.questions)
    print(f"{asked.name}: {answerable} questions with an answer, {len(asked.questions) - answerable} without")
    print("".join(f"  {name}: {count}\n" for name, count in sorted(counts.items())), end="")
    print(f"  median words in a right answer: {statistics.median(words or [0]):g}")
    print(f"  CPU seconds a question: {(time.process_time() - began) / len(asked.questions):.1f}\n", flush=True)


def question_sets(name: str, folder: Path, options: argparse.Namespace) -> Iterator[QuestionSet]:
    if name == "squad":
        yield lookup_sets.squad(DATA, folder, tuning=options.tuning)
    elif name == "planted":
        yield planted(folder, TUNING if options.tuning else HELD_OUT)
    elif options.tuning:
        yield from (lookup_sets.manual(project, folder) for project in TUNING_MANUALS)
        for project in ("npm", "rlm"):
            if given := getattr(options, project):
                yield QuestionSet(f"The manual of {project}", given, lookup_sets.written(f"{project}.txt"))
    else:
        yield from (lookup_sets.manual(project, folder) for project in HELD_OUT_MANUALS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--tuning", action="store_true", help="ask the questions that the thresholds were set on")
    parser.add_argument("--npm", type=Path)
    parser.add_argument("--rlm", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each answer that is not right")
    parser.add_argument("--home", type=Path, help="keep the converted models and the vectors here")
    options = parser.parse_args()
    if set(options.sets) - set(SETS):
        parser.error(f"the sets are {', '.join(SETS)}")
    announce()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or Path(scratch)
        home.mkdir(exist_ok=True)
        for name in options.sets:
            for asked in question_sets(name, home / f"{name}-text", options):
                measure(asked, home, options.misses)


if __name__ == "__main__":
    main()
