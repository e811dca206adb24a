"""Carries out an eval's trials, one at a time, each as an ordinary run under what is left of the limits."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace

from rlm.api.execute import RunError, claimed, execute
from rlm.api.resources import Resources, connect_missing
from rlm.engine.reporter import Reporter
from rlm.evals.options import Method
from rlm.evals.results import Trial
from rlm.evals.state import TOTALS, EvalState
from rlm.evals.tasks import Generated, Given, Task
from rlm.models.protocol import Connection
from rlm.runs.budget import LimitReached, Stopped
from rlm.runs.events import Called, Event, Progressed
from rlm.runs.results import RunResult
from rlm.runs.spec import Limits, RunSpec
from rlm.search.index import Index
from rlm.store import runs, sessions
from rlm.store.database import Store, valid_text

_FAULTS_IN_A_ROW = 2


@dataclass(frozen=True)
class Trials:
    store: Store
    session_id: str
    state: EvalState
    limits: Limits
    """The totals."""
    methods: Mapping[Method, tuple[RunSpec, Resources]]
    cases: Sequence[Generated | Given]
    reporter: Reporter

    async def carry_out(self, on_trial: Callable[[Trial], None]) -> None:
        """Runs the trials that have no score yet. Raises Stopped at a limit, or when the provider keeps failing."""
        async with AsyncExitStack() as stack:
            stack.callback(self._drop_index)
            # Shared by the trials, so that a local model is loaded once.
            models: dict[str, Connection] = {}
            faults, indexed = 0, None
            for case, method in self._unscored():
                key, (setup, resources) = self._key(case, method), self.methods[method]
                # A task file may ask one question twice.
                if (row := self.state.run(key)) and self.state.outcome(row) == "scored":
                    continue
                left = self.state.left_for(key, self.limits)
                await connect_missing(models, setup, resources, self.reporter.progress, stack)
                task = await asyncio.to_thread(case.task, self.store, self.session_id, self.reporter.progress)
                if task.documents != indexed:
                    self._drop_index()
                    indexed = task.documents
                await self._run(key, task, setup, replace(resources, connected=models), left)
                on_trial(trial := self._trial(case, method))
                faults = faults + 1 if trial.state == "provider_failed" else 0
                if faults == _FAULTS_IN_A_ROW:
                    raise Stopped("provider", trial.message or "")

    def _unscored(self) -> list[tuple[Generated | Given, Method]]:
        """The trials that are left to run.

        Those that have failed go last, so that a task which always fails cannot keep the rest from running.
        """
        waiting: list[tuple[Generated | Given, Method]] = []
        failed: list[tuple[Generated | Given, Method]] = []
        for case in self.cases:
            for method in self.methods:
                row = self.state.run(self._key(case, method))
                if not row or self.state.outcome(row) != "scored":
                    (failed if row and row.status == "failed" else waiting).append((case, method))
        return waiting + failed

    def so_far(self) -> list[Trial]:
        cases = sorted(self.cases, key=lambda case: case.tokens or 0)
        return [self._trial(case, method) for case in cases for method in self.methods]

    def _key(self, case: Generated | Given, method: Method) -> str:
        turns = f" {self.limits.max_turns} turns" if method.plan == "repl" else ""
        return f"{case.key} {method}{turns}"

    def _trial(self, case: Generated | Given, method: Method) -> Trial:
        row = self.state.run(self._key(case, method))
        found = self.state.findings(row, case.task(self.store, self.session_id, self.reporter.progress)) if row else {}
        return Trial(tokens=case.tokens, task=case.number, method=str(method), **found)

    def _drop_index(self) -> None:
        """Removes the session's search index.

        Another task's words would sway this one's ranking, and an index is only a cache.
        """
        Index(self.store, self.session_id).remove()

    async def _run(self, key: str, task: Task, setup: RunSpec, resources: Resources, left: Mapping[str, float]) -> None:
        priced = all(resources.models[tier].prices for tier in resources.tiers)
        # `rlm resume` would refuse a run that names a cap in dollars for a model with no price.
        stored = setup.limits.updated(left if priced else {**left, "max_cost": None})
        setup = setup.model_copy(update={"trial": key, "limits": stored})
        resources = replace(resources, limits=resources.limits.updated(left), reporter=Reporter(self._relay))
        before, seqs = self.state.run(key), [document.seq for document in task.documents]
        sessions.touch(self.store, self.session_id)
        question = valid_text(task.question)
        run_id = (
            before.id if before else runs.create(self.store, self.session_id, question, setup.model_dump_json(), seqs)
        )
        try:
            with claimed(self.store, run_id), suppress(RunError):
                result = await execute(self.store, runs.get(self.store, run_id), setup, resources, resumed=bool(before))
                self._check_limits(key, result)
        finally:
            resources.reporter.close()
            self.state.note(key, run_id)

    def _check_limits(self, key: str, result: RunResult) -> None:
        for limit in TOTALS:
            if result.stop_reason == limit:
                # The run's own hint ends with a total that has room for its next call.
                enough = float((result.resume_command or "0").split()[-1])
                raise LimitReached(limit, self.limits, self.state.spent(limit, besides=key) + enough)

    def _relay(self, event: Event) -> None:
        if isinstance(event, Progressed) or (isinstance(event, Called) and event.retrying):
            self.reporter.emit(event)
