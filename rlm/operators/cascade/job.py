"""Runs a cascade within a run: the same budget, cache, journal and batches as any map."""

import asyncio
import itertools
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlm.engine.context import ROOT, RunContext
from rlm.errors import StoreError
from rlm.models.protocol import Tier
from rlm.operators.apply import Applied, apply
from rlm.operators.batch.rounds import Rounds
from rlm.operators.cascade.dividing import Division, divide
from rlm.operators.cascade.needs import too_few
from rlm.operators.cascade.outcome import sum_up
from rlm.operators.cascade.texts import Texts
from rlm.operators.instruction import Instruction
from rlm.operators.items import Item
from rlm.operators.mapper import Outcome, Sink, cache_key, cached, identity_of
from rlm.runs.budget import LimitReached, Stopped
from rlm.runs.journal import usage
from rlm.runs.results import Cascade
from rlm.search.encoder import Encoder, Vectors, open_encoder
from rlm.sql import cache
from rlm.store import answers

_ITEMS_PER_TURN = 500
_EMBEDDED_AT_ONCE = 256
_OF_A_SAMPLE = "The model labels every item of a sample. --agreement takes effect without --sample."


@dataclass(frozen=True)
class Cascaded:
    applied: Applied
    summary: Cascade
    notice: str | None
    """Why the model had to label every item, if it did."""


@dataclass(frozen=True)
class Job:
    task: Instruction
    agreement: float
    items: Callable[[], Iterable[Item]]
    """Gives the same items each time."""
    agent: str = ROOT
    tier: Tier = "bulk"
    pack: int | None = None
    batched: bool = False
    sampled: bool = False
    """Whether the items are a sample, from which labels' shares are estimated."""
    name: str = ""
    """Tells its memos from those of the run's other cascades."""


async def cascade(run: RunContext, job: Job, sink: Sink) -> Cascaded:
    """Gives `sink` every item with its outcome, in order, once all are known. The item's `extra` says `by` whom."""
    with cache.scratch(run.corpus.store) as folder:
        try:
            with closing(Texts(os.path.join(folder, "texts.db"))) as texts:
                return await _Running(run, job, texts).complete(sink)
        except sqlite3.OperationalError as error:
            raise StoreError(f"The items could not be kept in {folder}: {error}. Free some space.") from None


class _Running:
    """A cascade within its run. It is the cascade's `Teacher`."""

    def __init__(self, run: RunContext, job: Job, texts: Texts) -> None:
        assert job.task.labels
        self._run, self._job, self._texts, self._labels = run, job, texts, job.task.labels
        self._store = run.corpus.store
        self._identity = identity_of(job.task, run.models[job.tier])
        self._rounds = Rounds(run) if job.batched else None
        self._applied = Applied(None)
        self._encoder: Encoder | None = None
        self._embedded = 0

    async def complete(self, sink: Sink) -> Cascaded:
        run, job, texts = self._run, self._job, self._texts
        await self._read()
        replayed, spent = run.journal.replayed, await self.remembered(self._spent, "spent")
        notice = _OF_A_SAMPLE if job.sampled else too_few(texts.count, len(self._labels), job.agreement)
        if notice or not texts.uncached:
            division = Division()
            texts.assign(range(texts.count))
            await self.label()
        else:
            self._encoder = await asyncio.to_thread(open_encoder, run.settings, run.reporter.progress)
            division = await divide(texts, self, len(self._labels), job.agreement)
            if not (texts.unassigned_rows or self.stop):
                notice = (
                    f"The classifier could not be shown to help at --agreement {job.agreement:g}, "
                    "so the model labelled every item."
                )
        await self._deliver(sink)
        if self._rounds:
            self._rounds.finish(stopped=self.stop is not None)
        # Each pass counted only its own hits, and none saw a duplicate.
        run.journal.replayed = replayed + sum(text.rows - (not text.cached) for text in texts if text.label is not None)
        summary = sum_up(texts, division, self._labels, job.agreement, self._saved(await self._spent() - spent))
        return Cascaded(self._applied, summary, notice)

    @property
    def stop(self) -> Stopped | None:
        return self._applied.stop

    def halt(self, stop: Stopped) -> None:
        self._applied = replace(self._applied, stop=stop)

    async def label(self) -> None:
        total, numbers = self._texts.pending, itertools.count(1)

        def keep(item: Item, outcome: Outcome) -> None:
            label = None if outcome.result is None else self._labels.index(outcome.result)
            self._texts.put_outcome(item.value, label, outcome.error)
            self._progress("Asking the model", next(numbers), total)

        async def go_over() -> Stopped | None:
            return (await self._apply(lambda *_: None)).stop

        if self._rounds and not self.stop:
            await self._rounds.play(go_over)
        self._applied = await self._apply(keep)

    async def embed(self, ids: Sequence[int]) -> Vectors:
        assert self._encoder
        deadline, vectors = self._run.budget.deadline(closing=False), np.empty((0, 0), np.float32)
        for at in range(0, len(ids), _EMBEDDED_AT_ONCE):
            if deadline is not None and asyncio.get_running_loop().time() > deadline:
                raise LimitReached("timeout", self._run.budget.limits)
            openings = self._texts.openings(ids[at : at + _EMBEDDED_AT_ONCE])
            block = await asyncio.to_thread(self._encoder.encode, openings)
            # Filled in place, as joining the blocks would hold every vector twice.
            vectors = vectors if at else np.empty((len(ids), block.shape[1]), np.float32)
            vectors[at : at + len(block)] = block
            self._embedded += len(openings)
            self._progress("Embedding", min(self._embedded, self._texts.count), self._texts.count)
        return vectors

    async def remembered(self, compute: Callable[[], Awaitable[Any]], *name: object) -> Any:
        """Computes a value once, and journals it.

        Memos name texts by number, so they hold only for the same texts, and guesses only for the same encoder.
        """
        job, encoder = self._job, self._encoder and self._encoder.name
        return await self._run.journal.remembered(
            compute, job.agent, "cascade", job.name, self._texts.fingerprint, encoder, *name
        )

    async def _apply(self, sink: Sink) -> Applied:
        job, items = self._job, self._texts.pending_items()
        return await apply(
            self._run,
            job.task,
            items,
            sink,
            agent=job.agent,
            tier=job.tier,
            pack=job.pack,
            deferrer=self._rounds,
            after=self._applied,
        )

    async def _read(self) -> None:
        for number, item in enumerate(self._job.items(), 1):
            if not item.blank:
                key = cache_key(self._identity, item)
                known = cached(self._store, self._identity, item, key, self._run.id, self._run.spec.fresh)
                self._texts.add(key, item, cached=bool(known))
            if not number % _ITEMS_PER_TURN:
                self._progress("Reading items", number, None)
                await asyncio.sleep(0)

    async def _deliver(self, sink: Sink) -> None:
        for number, item in enumerate(self._job.items(), 1):
            by, outcome = self._outcome(item)
            if item.stored and by and not outcome.error:
                self._run.journal.reads.add("mapped", item.stored.document, item.start, item.end)
            # A frame's index stays the last field of a record, where `to_frame` looks for it.
            sink(replace(item, extra={"by": by, **item.extra}), outcome)
            if not number % _ITEMS_PER_TURN:
                await asyncio.sleep(0)

    def _outcome(self, item: Item) -> tuple[str | None, Outcome]:
        if item.blank:
            return None, Outcome()
        text = self._texts.find(cache_key(self._identity, item))
        label = text.label if text.assigned else text.guess
        result = None if label is None else self._labels[label]
        return "model" if text.assigned else "proxy", Outcome(result, error=text.error)

    async def _spent(self) -> float:
        return usage(self._store, self._run.id).cost_usd or 0.0

    def _saved(self, spent: float) -> float | None:
        """What the proxy's texts would have cost, at the price for a byte that this run has paid."""
        if not (spared := sum(text.bytes for text in self._texts if not text.assigned)):
            return 0.0
        asked = (text for text in self._texts if text.assigned)
        own = (text for text in asked if answers.recall(self._store, text.key, self._run.id, only_own=True))
        paid = sum(text.bytes for text in own)
        return spent * spared / paid if paid and spent > 0 else None

    def _progress(self, label: str, done: int, total: int | None) -> None:
        if self._job.agent == ROOT:
            self._run.reporter.progress(label, done, total)
