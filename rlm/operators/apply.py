"""The one door to the operators' kernel, for a map, a scan, an audit and `llm_map`."""

from collections.abc import Iterable
from dataclasses import dataclass

from rlm.engine.context import ROOT, RunContext
from rlm.models.protocol import Tier
from rlm.operators.deferring import Deferrer
from rlm.operators.items import Item
from rlm.operators.long_items import read_in_parts
from rlm.operators.mapper import Mapper, Sink
from rlm.operators.task import Task
from rlm.runs.budget import LimitReached, Stopped


@dataclass(frozen=True)
class Applied:
    """How a pass over the items ended. Every item has had its outcome by then."""

    stop: Stopped | None
    """Why calls stopped early, if they did."""
    proven: bool = False
    """Whether an item of the job has been answered, so that it is not doomed."""

    @property
    def broken(self) -> Stopped | None:
        """Why the run fails, unless all that happened is a limit, which leaves a partial result."""
        return None if isinstance(self.stop, LimitReached) else self.stop

    def raise_if_broken(self) -> None:
        if self.broken:
            raise self.broken


async def apply(
    run: RunContext,
    task: Task,
    items: Iterable[Item],
    sink: Sink,
    *,
    agent: str = ROOT,
    tier: Tier = "bulk",
    pack: int | None = None,
    audit: bool = False,
    deferrer: Deferrer | None = None,
    after: Applied | None = None,
) -> Applied:
    """Gives `sink` every item with its outcome, in order and in bounded memory.

    With `audit`, the answers are a second opinion: none comes from another run's cache or from a stronger tier.
    `after` is how the same job's last pass, over other items, ended. If that was stopped, only the cache answers.
    """
    mapper = Mapper(run, agent, task, tier, read_in_parts, pack=pack, audit=audit, deferrer=deferrer)
    if after and after.proven:
        mapper.trial.succeeded()
    if after and after.stop:
        mapper.halt(after.stop)
    await mapper.map(items, sink)
    if deferrer and deferrer.defers and (doomed := mapper.trial.batch_verdict()):
        mapper.halt(doomed)
    return Applied(mapper.stop, mapper.trial.passed)
