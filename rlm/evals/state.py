"""An eval's state is its session's runs and nothing else, so a kill cannot leave the two at odds."""

from typing import Any

from rlm.engine.context import ROOT
from rlm.evals.tasks import Task
from rlm.plans.direct import SHARE
from rlm.runs.budget import LimitReached
from rlm.runs.journal import usage
from rlm.runs.results import Limit, RunResult
from rlm.runs.spec import Limits
from rlm.store import runs, sessions, trials
from rlm.store.database import Store

TOTALS: tuple[Limit, ...] = ("max_cost", "max_calls", "max_total_tokens", "timeout")
"""The limits that all the trials share."""


def session_for(store: Store, key: str, name: str, config: dict[str, Any], *, fresh: bool) -> sessions.SessionRow:
    """Finds or creates the eval's session.

    It has a name, so that what was paid for never expires. Starting over closes the old one, and keeps it.
    """
    found = sessions.find(store, f"eval:{key}")
    if found and not fresh:
        return found
    if found:
        sessions.close(store, found.id)
    return sessions.create(store, name=name, alias=f"eval:{key}", config=config)


class EvalState:
    def __init__(self, store: Store, session_id: str) -> None:
        self._store = store
        self._run_ids: dict[str, str] = {}
        self._spending: dict[str, dict[Limit, float]] = {}
        self._unpriced: set[str] = set()
        for trial, run_id in trials.run_ids(store, session_id).items():
            self.note(trial, run_id)

    def note(self, trial: str, run_id: str) -> None:
        """Records what a trial's run has spent. To be called whenever the run may have spent more."""
        used = usage(self._store, run_id)
        self._run_ids[trial] = run_id
        self._unpriced |= {trial} if used.cost_usd is None else set()
        self._spending[trial] = {
            "max_cost": sum(cost for _, _, _, _, cost, *_ in runs.spending(self._store, run_id)),
            "max_calls": used.calls,
            "max_total_tokens": used.input_tokens + used.output_tokens,
            "timeout": runs.get(self._store, run_id).seconds,
        }

    def run(self, trial: str) -> runs.RunRow | None:
        return runs.get(self._store, self._run_ids[trial]) if trial in self._run_ids else None

    def spent(self, limit: Limit, besides: str | None = None) -> float:
        return sum(amounts[limit] for trial, amounts in self._spending.items() if trial != besides)

    @property
    def empty(self) -> bool:
        return not self._run_ids

    @property
    def cost(self) -> float | None:
        return None if self._unpriced else self.spent("max_cost")

    def left_for(self, trial: str, limits: Limits) -> dict[str, float]:
        """The trial's own totals: the eval's, less what the other trials have used."""
        left: dict[str, float] = {}
        for limit in TOTALS:
            if (total := getattr(limits, limit)) is not None:
                # A free model can work under a cap of $0, so the run's own budget decides about money.
                if limit != "max_cost" and self.spent(limit) >= total:
                    raise LimitReached(limit, limits, self.spent(limit) + 1)
                left[limit] = max(0, total - self.spent(limit, besides=trial))
        return left

    def outcome(self, row: runs.RunRow) -> str:
        """Says whether a run is scored, was cut short, or failed at the provider.

        A method that fails by itself, as by writing no code or running out of turns, is scored on what it gave.
        """
        result = _result(row)
        if result is None or result.stop_reason in (*TOTALS, "interrupted", "error"):
            return "cut_short"
        if result.stop_reason == "provider" and trials.provider_to_blame(self._store, row.id, result.message):
            return "provider_failed"
        return "scored"

    def findings(self, row: runs.RunRow, task: Task) -> dict[str, Any]:
        """The fields of the run's `Trial`."""
        result, state = _result(row), self.outcome(row)
        found = {
            "state": state,
            "run_id": row.id,
            "expected": task.answer,
            "cost_usd": usage(self._store, row.id).cost_usd,
            "seconds": row.seconds,
            "peak_context": trials.peak_context(self._store, row.id, ROOT),
            "share_read": runs.memo(self._store, row.id, SHARE),
        }
        if result:
            found |= {"answer": result.answer, "stop_reason": result.stop_reason, "message": result.message}
        if result and state == "scored":
            found["score"] = task.scorer(result.answer, task.answer, task.question)
        return found


def _result(row: runs.RunRow) -> RunResult | None:
    return RunResult.model_validate_json(row.result) if row.status and row.result else None
