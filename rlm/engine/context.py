"""What the plans and agents of one run share."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from rlm.config.settings import Settings
from rlm.engine.caller import Caller, Purpose
from rlm.engine.prompts import Prompts
from rlm.engine.reporter import Reporter
from rlm.engine.tools import Toolbox
from rlm.models.catalog import ModelSpec
from rlm.models.protocol import Reply, Request, Tier
from rlm.runs.budget import Budget, Stopped
from rlm.runs.checking.checker import Checker, Doubt
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.typed import Literals
from rlm.runs.citations import Citations
from rlm.runs.escalations import Escalations
from rlm.runs.journal import Journal
from rlm.runs.results import Citation, Coverage
from rlm.runs.spec import RunSpec
from rlm.store import runs
from rlm.world.corpus import Corpus, Hit, Hits
from rlm.world.saving import RunFiles

ROOT = "root"

SANDBOXES_PER_DEPTH = 8

_MOST_CAUSES = 100


class CoverageCounter:
    """Counts the items of every fan-out. One that failed and was asked again counts once."""

    def __init__(self) -> None:
        self._ok = 0
        self._failed: Counter[str] = Counter()
        self._open: Counter[str] = Counter()
        self._expected = self._missed = 0
        self.causes: Counter[str] = Counter()
        self.beyond_retry = 0
        """How many of the failed items a resumed run would fail again."""

    def begin(self, keys: list[str]) -> None:
        """Opens items. Each counts as failed until it succeeds, so that a run which is cut short shows its gaps."""
        for key in keys:
            if self._failed[key]:
                self._failed[key] -= 1
            self._open[key] += 1

    def end(self, key: str, cause: str | None) -> None:
        self._open[key] -= 1
        if not self._open[key]:
            del self._open[key]
        if cause is None:
            self._ok += 1
        else:
            self._failed[key] += 1
            self.causes[cause] += 1

    def expect(self, count: int) -> None:
        """Announces a stream of items that are too many to hold a key each, and are never asked again."""
        self._expected += count

    def count(self, cause: str | None, *, retry: bool = True) -> None:
        self._expected = max(0, self._expected - 1)
        if cause is None:
            self._ok += 1
            return
        self._missed += 1
        self.beyond_retry += not retry
        if len(self.causes) < _MOST_CAUSES or cause in self.causes:
            self.causes[cause] += 1

    @property
    def counted(self) -> int:
        return self._ok + self._missed

    @property
    def coverage(self) -> Coverage:
        failed = self._failed.total() + self._open.total() + self._missed + self._expected
        return Coverage(items=self._ok + failed, ok=self._ok, failed=failed)


@dataclass
class RunContext:
    """All that a plan works with."""

    id: str
    question: str
    spec: RunSpec
    settings: Settings
    models: Mapping[Tier, ModelSpec]
    tiers: tuple[Tier, ...]
    """Those that the run can call, strongest first."""
    schema: Mapping[str, Any] | None
    sandbox: str
    corpus: Corpus
    prompts: Prompts
    budget: Budget
    journal: Journal
    caller: Caller
    toolbox: Toolbox
    citations: Citations
    reporter: Reporter
    counter: CoverageCounter = field(default_factory=CoverageCounter)
    limit: Stopped | None = None
    """The first limit that turned work away. The root then gives its closing answer."""
    cut_short: Stopped | None = None
    """The limit that made a child answer before it was done."""
    so_far: Mapping[str, Any] = field(default_factory=dict)
    """Fields for the result of a plan that fails after it has done some of its work."""
    salvage: list[Any] | None = None
    """The finished work that a limit cut short, such as the root's last batch. It stands in for a missing answer."""
    sandboxes: defaultdict[int, asyncio.Semaphore] = field(
        default_factory=lambda: defaultdict(lambda: asyncio.Semaphore(SANDBOXES_PER_DEPTH))
    )
    """A pool for each depth: a parent holds its sandbox while it waits, so one shared pool could deadlock."""

    files: RunFiles = field(init=False)

    def __post_init__(self) -> None:
        self.escalations = Escalations(self.journal)
        followed = self.spec.earlier[-1].run_id if self.spec.earlier else None
        self.files = RunFiles(self.corpus.store, self.corpus.session_id, self.id, followed)
        runs.record_start(self.corpus.store, self.id, self.budget.limits.model_dump_json())

    def reached(self, limit: Stopped) -> None:
        """Notes that a limit turned work away. The first one is the reason that the run gives."""
        self.limit = self.limit or limit

    def tier_above(self, tier: Tier) -> Tier:
        """The next stronger tier that this run can call, or else the same."""
        return self.tiers[max(0, self.tiers.index(tier) - 1)]

    def warn(self, message: str) -> None:
        self.reporter.warn(message)

    async def ask(self, tier: Tier, request: Request) -> Reply:
        """Asks a model, for a fixed plan."""
        return await self.caller.ask(ROOT, tier, request, Purpose())

    async def search(self, query: str, limit: int) -> Hits:
        """Searches, for a fixed plan. It is journalled, as scores drift when the index grows."""

        async def compute() -> dict[str, Any]:
            return asdict(await asyncio.to_thread(self.corpus.search, query, limit, fill=True))

        found = await self.journal.remembered(compute, ROOT, "search", query, limit)
        self.note_search(found)
        return Hits(found["total"], [Hit(**hit) for hit in found["hits"]], found.get("vector_coverage"))

    def note_search(self, found: dict[str, Any]) -> None:
        """Takes note of what a journalled search read, and passes on its warnings."""
        for warning in found.get("warnings", ()):
            self.warn(warning)
        for hit in found["hits"]:
            self.journal.reads.add("found", self.corpus.document(hit["doc_id"]), hit["start"], hit["end"])

    async def check(
        self,
        agent: str,
        answer: Any,
        evidence: Evidence,
        literals: Literals | None = None,
        citations: list[Citation] | None = None,
    ) -> list[Doubt]:
        """What does not check in an answer. It is journalled, as a resumed run knows of more reads and files."""

        def compute() -> list[Doubt]:
            cited = self.citations.all if citations is None else citations
            return Checker(self.corpus, self.journal.reads, cited, self.files.kept, evidence).check(answer, literals)

        found = await self.journal.remembered(partial(asyncio.to_thread, compute), agent, "check", answer)
        return list(map(Doubt._make, found))
