"""What a run reports as it goes. The terminal and `on_event` see the same events."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from rlm.runs.results import RunResult


@dataclass(frozen=True, slots=True)
class Started:
    plan: str
    models: Mapping[str, str]
    max_cost: float | None
    max_total_tokens: int | None
    kind: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Progressed:
    label: str
    done: int
    total: int | None
    kind: Literal["progress"] = "progress"


@dataclass(frozen=True, slots=True)
class Ready:
    run_id: str
    documents: int
    chars: int
    kind: Literal["ready"] = "ready"


@dataclass(frozen=True, slots=True)
class TurnBegan:
    agent: str
    number: int
    kind: Literal["turn"] = "turn"


@dataclass(frozen=True, slots=True)
class CellBegan:
    agent: str
    code: str
    kind: Literal["code"] = "code"


@dataclass(frozen=True, slots=True)
class CellEnded:
    agent: str
    output: str
    failed: bool
    kind: Literal["output"] = "output"


@dataclass(frozen=True, slots=True)
class AnswerHeld:
    """An answer goes back to the model, which is told `message`."""

    agent: str
    message: str
    kind: Literal["held"] = "held"


@dataclass(frozen=True, slots=True)
class Called:
    """One attempt has ended. `calls` and `cost_usd` are the run's totals so far."""

    agent: str
    tier: str
    cached: bool
    error: str | None
    retrying: bool
    """Whether the provider is up but busy or failing, and will be asked again."""
    calls: int
    cost_usd: float | None
    kind: Literal["call"] = "call"


@dataclass(frozen=True, slots=True)
class Submitted:
    """A provider has taken a batch."""

    batch_id: str
    calls: int
    kind: Literal["batch"] = "batch"


@dataclass(frozen=True, slots=True)
class Proposed:
    """A model has proposed a map's labels. Each comes with its description."""

    labels: Mapping[str, str]
    kind: Literal["labels"] = "labels"


@dataclass(frozen=True, slots=True)
class Warned:
    message: str
    kind: Literal["warning"] = "warning"


@dataclass(frozen=True, slots=True)
class Finished:
    result: RunResult
    kind: Literal["finished"] = "finished"


Event = (
    Started
    | Progressed
    | Ready
    | TurnBegan
    | CellBegan
    | CellEnded
    | AnswerHeld
    | Called
    | Submitted
    | Proposed
    | Warned
    | Finished
)
Listener = Callable[[Event], object]
