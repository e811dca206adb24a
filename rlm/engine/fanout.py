"""Runs many items through the one path, in order and in bounded memory, and accounts for each."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from rlm.engine.context import RunContext
from rlm.models.protocol import ModelError
from rlm.runs.budget import LimitReached, Stopped

_CAUSES_SHOWN = 3
_INDEXES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Batch:
    values: list[Any]
    """None where an item failed."""
    failures: dict[int, str]

    def report(self) -> str:
        """Says which items failed, and why.

        It in no way depends on timing, so that a resumed run sees the same words.
        """
        indexes = sorted(self.failures)
        shown = ", ".join(map(str, indexes[:_INDEXES_SHOWN])) + ", ..." * (len(indexes) > _INDEXES_SHOWN)
        causes = Counter(self.failures[index] for index in indexes).most_common(_CAUSES_SHOWN)
        why = " ".join(f"{count:,}: {cause}" for cause, count in causes)
        return f"{len(indexes):,} of {len(self.values):,} items failed and are None (indexes {shown}). {why}"


async def fan_out(
    run: RunContext, keys: list[str], work: Callable[[int], Awaitable[Any]], label: str | None = None
) -> Batch:
    """Does `work` for each index. When the run must stop, calls in flight are left to finish: they are paid for."""
    batch = Batch([None] * len(keys), {})
    waiting = iter(range(len(keys)))
    halts: list[Stopped] = []
    done = 0
    run.counter.begin(keys)

    async def worker() -> None:
        nonlocal done
        for index in waiting:
            try:
                batch.values[index] = await work(index)
            except LimitReached as limit:
                run.reached(limit)
                batch.failures[index] = str(limit)
            except ModelError as error:
                batch.failures[index] = str(error)
            except Stopped as halt:
                halts.append(halt)
            if halts:
                return
            run.counter.end(keys[index], batch.failures.get(index))
            done += 1
            if label:
                run.reporter.progress(label, done, len(keys))
            # An item served from the journal never waits, and would keep a cancellation out.
            await asyncio.sleep(0)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(len(keys), run.budget.limits.width)):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    if halts:
        raise halts[0]
    return batch
