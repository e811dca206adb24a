"""Lists stored runs, and gives the whole trajectory of one."""

import json
from typing import Any, Literal

from rlm.runs.files import kept_files
from rlm.runs.journal import outstanding, usage
from rlm.runs.results import RunResult, Status, Usage
from rlm.runs.spec import Limits, RunSpec
from rlm.store import runs
from rlm.store.database import Store
from rlm.store.jobs import is_running
from rlm.world.results import Result, timestamp

State = Status | Literal["running", "interrupted"]


class RunSummary(Result):
    run_id: str
    session_id: str
    created_at: str
    status: State
    question: str
    seconds: float
    usage: Usage


class RunList(Result):
    runs: list[RunSummary]


class CellRecord(Result):
    code: str
    output: str
    failed: bool | None
    """None if it never ended."""
    held: str | None = None
    """If its answer was sent back, what the model was told."""


class TurnRecord(Result):
    agent: str
    """`root`, or the path from the root to a child."""
    number: int
    reply: str
    cells: list[CellRecord]


class CallRecord(Result):
    """One attempt."""

    id: int
    retry_of: int | None
    """The id of the first attempt at the same call."""
    agent: str
    turns: list[int]
    """The turn that each agent was in, from the root down to this one. Empty in a fixed plan."""
    by_code: bool
    """Whether a cell made the call."""
    tier: str
    model: str
    state: Literal["sent", "queued", "ok", "unusable", "lost", "refused"]
    measured: bool
    """False where tokens and cost are the reserved worst case."""
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    started_at: float
    ended_at: float | None
    stop: str | None
    error: str | None
    prompt: str
    """The last message, cut to its head and tail."""
    reply: str | None


class Outline(RunResult):
    """A run in any state, without its turns and calls."""

    status: State  # type: ignore[assignment]
    question: str
    created_at: str
    seconds: float
    limits: Limits


class Trajectory(Outline):
    turns: list[TurnRecord]
    calls: list[CallRecord]


def list_runs(store: Store, limit: int) -> RunList:
    return RunList(runs=[_summary(store, row) for row in runs.newest(store, limit)])


def outline(store: Store, row: runs.RunRow) -> Outline:
    setup = RunSpec.model_validate_json(row.setup)
    fields: dict[str, Any] = {"plan": setup.plan, "models": setup.models, "skipped": setup.skipped}
    fields |= dict(_summary(store, row), warnings=outstanding(store, row.id))
    fields["files"] = kept_files(store, row.session, row.id)
    if row.status and row.result:
        fields |= dict(RunResult.model_validate_json(row.result))
    elif fields["status"] == "interrupted":
        fields |= {"stop_reason": "interrupted", "resume_command": f"rlm resume {row.id}"}
    return Outline(**fields, limits=setup.limits)


def trajectory(store: Store, reference: str) -> Trajectory:
    row = runs.get(store, reference)
    turns = [
        TurnRecord(agent=agent, number=number, reply=reply, cells=cells)
        for agent, number, reply, cells in runs.turns(store, row.id)
    ]
    calls = [
        CallRecord(**dict(call._asdict(), turns=json.loads(call.turns)), id=call_id, cost_usd=call.cost)
        for call_id, call in runs.calls(store, runs.call_ids(store, row.id))
    ]
    return Trajectory(**dict(outline(store, row)), turns=turns, calls=calls)


def has_schema(store: Store, reference: str) -> bool:
    return RunSpec.model_validate_json(runs.get(store, reference).setup).answer_schema is not None


def keep_off_stdout(store: Store, reference: str) -> None:
    """A map that wrote its records to a pipe puts them in its answer from now on."""
    row = runs.get(store, reference)
    setup = RunSpec.model_validate_json(row.setup)
    if setup.map and setup.map.out == "-":
        setup.map.out = None
        runs.change_setup(store, row.id, setup.model_dump_json())


def _summary(store: Store, row: runs.RunRow) -> RunSummary:
    status: Any = row.status or ("running" if is_running(store, row.id) else "interrupted")
    return RunSummary(
        run_id=row.id,
        session_id=row.session,
        created_at=timestamp(row.created_at),
        status=status,
        question=row.question,
        seconds=row.seconds,
        usage=usage(store, row.id),
    )
