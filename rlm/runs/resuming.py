"""Words the command that carries a stopped run on, with limits that let it get further."""

import math

from rlm.runs.budget import Budget, LimitReached, Spend, Stopped, doubled_past

# Lost calls that take less of a limit than this do not stand in the way of the work.
_NOTABLE_SHARE = 0.05


def resume_command(run_id: str, stop: Stopped, budget: Budget, lost: Spend) -> str | None:
    """The command that resumes a run.

    None if a resume would change nothing. `lost` is what calls with no reply have taken from the limits.
    """
    if stop.reason in ("skipped_sources", "no_progress"):
        return None
    raised: dict[str, float] = {}
    for name, taken in (("max_cost", lost.cost), ("max_total_tokens", lost.tokens), ("max_calls", lost.calls)):
        limit = getattr(budget.limits, name)
        if limit and taken > limit * _NOTABLE_SHARE:
            raised[name] = math.ceil((limit + taken) * 100) / 100
    if isinstance(stop, LimitReached):
        # Writing a large map's records can take it far past its time limit.
        needed = budget.seconds * 1.5 if stop.reason == "timeout" else stop.needed
        raised[stop.reason] = doubled_past(getattr(budget.limits, stop.reason), needed)
    return " ".join([f"rlm resume {run_id}", *(f"--{name.replace('_', '-')} {to:.12g}" for name, to in raised.items())])
