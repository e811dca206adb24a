"""Puts the text of each task in the eval's session: generated, or loaded from the user's sources."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rlm.engine.reporter import Reporter
from rlm.errors import UsageError
from rlm.evals.labelled import Items
from rlm.evals.scorers import Scorer
from rlm.evals.suites import CHARS_PER_TOKEN, Suite
from rlm.evals.task_file import Entry
from rlm.ingest.logs import oldest_first
from rlm.ingest.paths import Filters, locate
from rlm.ingest.skips import GAPS
from rlm.runs.journal import digest
from rlm.runs.skips import count_kinds
from rlm.search.index import Progress
from rlm.store import blobs, documents
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.world.scope import Scope

_NAME = "records.txt"
_LINES_PER_BLOCK = 4096


@dataclass(frozen=True, slots=True)
class Task:
    question: str
    answer: Any
    scorer: Scorer
    documents: Sequence[Document]


class Generated:
    """A task that is written when it is first needed. Its question and answer are kept with its text."""

    def __init__(self, suite: Suite, items: Items | None, seed: int, tokens: int, number: int) -> None:
        self.tokens, self.number, self.key = tokens, number, f"{tokens}:{number}"
        self._suite, self._items, self._seed = suite, items, seed

    def task(self, store: Store, session_id: str, progress: Progress) -> Task:
        held = [document for document in documents.current(store, session_id) if document.lineage == self.key]
        held = held or self._write(store, session_id, progress)
        return Task(held[0].details["question"], held[0].details["answer"], self._suite.scorer, held)

    def _write(self, store: Store, session_id: str, progress: Progress) -> list[Document]:
        puzzle = self._suite.puzzle(self._seed, self.tokens, self.number, self._items)

        def blocks() -> Iterator[bytes]:
            chars = 0
            while lines := list(itertools.islice(puzzle.lines, _LINES_PER_BLOCK)):
                block = "\n".join(lines) + "\n"
                chars += len(block)
                progress("Writing the text", min(self.tokens, chars // CHARS_PER_TOKEN), self.tokens)
                yield block.encode(errors="replace")

        text = blobs.stage(store, blocks())
        details = {"question": puzzle.question, "answer": puzzle.answer()}
        return documents.add(store, session_id, [documents.Draft(_NAME, text, self.key, details=details)])


class Given:
    """A user's task. Its key leaves out the expected answer, so correcting that costs nothing."""

    tokens = None

    def __init__(self, entry: Entry, held: Sequence[Document]) -> None:
        self.number, self.key = entry.line, digest(entry.question, [(doc.source, doc.hash) for doc in held])
        self._task = Task(entry.question, entry.answer, entry.scorer, oldest_first(held, lambda doc: doc.source))

    def task(self, store: Store, session_id: str, progress: Progress) -> Task:
        return self._task


def load_tasks(
    session: Scope, path: str, entries: Sequence[Entry], encoding: str | None, reporter: Reporter
) -> list[Given]:
    """Loads the sources of all tasks at once, so that a source which cannot be read shows before anything is spent."""
    loads: dict[tuple[str, ...], list[Document]] = {}
    answers = os.path.realpath(locate(path))
    for entry in entries:
        if entry.sources not in loads:
            place = f"{path}, line {entry.line}"
            loaded = session.load_located(entry.sources, Filters((), (), True), encoding, reporter.progress)
            if gap := next((skip for skip in loaded.skipped if skip.kind in GAPS), None):
                raise UsageError(f"{place}: {gap.source}: {gap.reason}. Name other sources.")
            held = loads[entry.sources] = [doc for doc in loaded.documents if os.path.realpath(doc.source) != answers]
            if not any(document.chars for document in held):
                raise UsageError(f"{place}: the sources hold no text that rlm can read, besides the task file.")
            if len(held) < len(loaded.documents):
                reporter.warn(f"{path} holds the answers, so it is left out of the sources.")
            if loaded.skipped:
                reporter.warn(f"{place}: left out of the sources: {count_kinds(loaded.skipped)}.")
            for warning in loaded.warnings:
                reporter.warn(warning)
    return [Given(entry, loads[entry.sources]) for entry in entries]
