"""A map's items: which they are, and what their records will hold."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Self

from rlm.errors import UsageError
from rlm.ingest.names import slashed
from rlm.models.catalog import ModelSpec
from rlm.operators.groups import Groups
from rlm.operators.items import Item, text_items
from rlm.operators.packing import Packing
from rlm.operators.task import Task
from rlm.plans.map.rows import Rows, open_rows
from rlm.runs.spec import RunSpec
from rlm.world.corpus import Corpus

_CHUNK_CHARS = 8000


class Source:
    """A map's items.

    It can be gone over many times, and gives the same items each time. Close it to free its scratch files.
    """

    def __init__(self, corpus: Corpus, spec: RunSpec, task: Task, model: ModelSpec) -> None:
        job = spec.map
        assert job is not None
        self._sample = job.sample
        self._items: Callable[[], Iterator[Item]]
        self.rows: Rows | None = None
        """Those that the items are, or are made of."""
        self.columns: list[str] | None = None
        """Of the items, if they are rows or groups."""
        self.extra: list[str] = []
        """The further fields of their records."""
        with ExitStack() as stack:
            if job.by in ("row", "event", "value"):
                self.rows = rows = open_rows(corpus, job, stack)
                self._items, self.columns, self.extra = rows.items, rows.columns, rows.extra
                if job.group_by:
                    groups = stack.enter_context(Groups(corpus.store, _counted(rows, corpus), rows.group_by, rows.sent))
                    self._items, self.columns, self.extra = partial(iter, groups), rows.group_by, ["rows", "citations"]
            else:
                if job.by == "page" and not any(corpus.text(each).page_starts() for each in corpus.documents):
                    raise UsageError("None of the sources has pages or slides. Use --by chunk, or --by doc.")
                chunk_chars = min(_CHUNK_CHARS, Packing.of(task, model, job.pack).item_bytes // 2)
                # A run of the first edition sent no names, and its answers are cached without them.
                self._items = partial(_texts, corpus, job.by, chunk_chars, named=spec.edition > 1)
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def all(self) -> Iterator[Item]:
        return self._items()

    def chosen(self, total: int | None) -> Iterator[Item]:
        """All the items, or the job's sample of a known total. The sample is seeded, so a second trial is free."""
        if self._sample is None or total is None or self._sample >= total:
            return self.all()
        picked = pick(total, self._sample)
        return (item for number, item in enumerate(self.all()) if number in picked)


def pick(total: int, size: int, seed: int = 0) -> set[int]:
    """The places of a simple random sample."""
    return set(random.Random(seed).sample(range(total), size))


def _texts(corpus: Corpus, by: str, chunk_chars: int, *, named: bool) -> Iterator[Item]:
    for document in corpus.documents:
        # With no folder, so that the cache still answers when the files have moved or more are added.
        name = " ".join(slashed(document.source).rstrip("/").rpartition("/")[2].split())
        header = f"File: {name}\n\n" if named else ""
        yield from text_items(corpus.text(document), by, chunk_chars, header)


def _counted(rows: Rows, corpus: Corpus) -> Iterator[Item]:
    for number, row in enumerate(rows.items(), 1):
        if not number % 1000:
            corpus.progress("Grouping rows", number, None)
        yield row
