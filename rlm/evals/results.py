"""What an eval returns, and how its trials are summed up."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Literal

from rlm.operators.audit import wilson
from rlm.runs.results import Status, StopReason
from rlm.world.results import Result


class Trial(Result):
    tokens: int | None
    """The size of a generated task."""
    task: int
    """Its number, or its line in the task file."""
    method: str
    state: Literal["scored", "cut_short", "provider_failed", "not_run"] = "not_run"
    score: float | None = None
    run_id: str | None = None
    stop_reason: StopReason | None = None
    message: str | None = None
    answer: Any = None
    expected: Any = None
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    peak_context: int | None = None
    """The input tokens of the root's largest turn."""
    share_read: float | None = None
    """How much of the text a direct call was given."""


class Row(Result):
    """One method at one size. The figures are means over the scored trials, but for the peak."""

    tokens: int | None
    method: str
    trials: int
    scored: int
    score: float | None
    low: float | None
    high: float | None
    cost_usd: float | None
    seconds: float | None
    peak_context: int | None
    share_read: float | None


class EvalResult(Result):
    suite: str
    status: Status
    stop_reason: StopReason | None
    message: str | None
    raise_to: float | None
    """A value for the limit in `stop_reason` that lets the eval go on."""
    session_id: str
    models: dict[str, str]
    calls: int
    cost_usd: float | None
    """With `calls`, the total over every resume, unscored trials included."""
    stored_bytes: int
    warnings: list[str]
    rows: list[Row]
    trials: list[Trial]


def summarise(trials: Sequence[Trial]) -> list[Row]:
    groups: dict[tuple[int | None, str], list[Trial]] = {}
    for trial in trials:
        groups.setdefault((trial.tokens, trial.method), []).append(trial)
    return list(map(_row, groups.values()))


def _row(trials: list[Trial]) -> Row:
    scores = [trial.score for trial in trials if trial.score is not None]
    scored = [trial for trial in trials if trial.score is not None]
    # No score from 0 to 1 varies more than a coin with the same mean, so partial credit errs on the wide side.
    low, high = wilson(sum(scores), len(scores)) if scores else (None, None)
    return Row(
        tokens=trials[0].tokens,
        method=trials[0].method,
        trials=len(trials),
        scored=len(scores),
        score=_mean(scores),
        low=low,
        high=high,
        cost_usd=_mean(trial.cost_usd for trial in scored),
        seconds=_mean(trial.seconds for trial in scored),
        peak_context=max((trial.peak_context for trial in scored if trial.peak_context), default=None),
        share_read=_mean(trial.share_read for trial in scored),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    """The mean, or None if there are no values or any is unknown."""
    listed = list(values)
    return fmean(value or 0 for value in listed) if listed and None not in listed else None
