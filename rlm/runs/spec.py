"""What a run was asked to do, kept with it so that it can be resumed."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from rlm.errors import UsageError
from rlm.models.catalog import ModelSpec, price_hint
from rlm.models.protocol import Effort, Tier
from rlm.runs.records import RESULT
from rlm.world.checking import refuse_flag
from rlm.world.results import Skipped

DEFAULT_MAX_COST = 5.0
UNPRICED_MAX_TOKENS = 2_000_000
DEFAULT_CONCURRENCY = 16
_CLUSTER_CONCURRENCY = 1024


class Limits(BaseModel):
    """A run's limits, as the user gave them: None leaves a limit at its default, or off."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    max_cost: float | None = Field(default=None, ge=0)
    max_calls: int | None = Field(default=None, ge=1)
    max_total_tokens: int | None = Field(default=None, ge=1)
    timeout: float | None = Field(default=None, gt=0)
    max_turns: int = Field(default=30, ge=1)
    max_depth: int = Field(default=2, ge=0, le=10)
    concurrency: int | None = Field(default=None, ge=1, le=4096)

    _numbers = field_validator(
        "max_cost", "max_calls", "max_total_tokens", "timeout", "max_turns", "max_depth", "concurrency", mode="before"
    )(refuse_flag)

    @property
    def width(self) -> int:
        """The most calls at once to a model."""
        return self.concurrency or DEFAULT_CONCURRENCY

    def updated(self, options: Mapping[str, Any]) -> "Limits":
        """These limits, with those among the options in their place."""
        given = {name: options[name] for name in Limits.model_fields if options.get(name) is not None}
        return Limits.model_validate({**self.model_dump(), **given})


class Earlier(BaseModel):
    """A run that this one follows up."""

    question: str
    answer: str
    status: str
    citations: list[str]
    code: list[str]
    run_id: str | None = None
    unchecked: list[str] = []
    files: list[str] = []


class MapSpec(BaseModel):
    by: Literal["row", "event", "line", "chunk", "page", "doc", "value", "auto"]
    """`value` is for items given from Python, which are stored as JSON Lines. `auto` is settled before the run."""
    labels: list[str] | None = None
    meanings: dict[str, str] = {}
    """The descriptions of those labels that have one."""
    proposes_labels: bool = False
    multi: bool = False
    each: bool = False
    where: str | None = None
    selected: dict[str, dict[str, str]] = {}
    """The rows of each table that met the condition as the run began. `now()` or `random()` would choose others."""
    group_by: list[str] = []
    name: str = RESULT
    indexed: bool = False
    """Whether the items are the rows of a data frame, stored with its index."""
    columns: list[str] = []
    sheet: str | None = None
    out: str | None = None
    sample: int | None = Field(default=None, ge=1)
    cite: bool = False
    pack: int | None = Field(default=None, ge=1, le=1000)
    audit: int = Field(default=0, ge=0, le=10_000)
    agreement: float | None = None
    batch: bool = False
    total: int = 0
    """The items in the corpus, before any sampling."""

    @property
    def chosen(self) -> int:
        """How many items are mapped."""
        return min(self.total, self.sample or self.total)

    @property
    def sampled(self) -> bool:
        return self.chosen < self.total

    @property
    def own_fields(self) -> list[str]:
        """What its records have beyond those of any map of the same items."""
        return ["by"] if self.agreement else []

    @property
    def known_labels(self) -> dict[str, str] | None:
        """The labels with their descriptions. Those that are yet to be proposed have stand-ins, for an estimate."""
        if self.proposes_labels:
            return dict.fromkeys(("(proposed from a sample)", "other"), "")
        return None if self.labels is None else {label: self.meanings.get(label, "") for label in self.labels}


class RunSpec(BaseModel):
    edition: int = 2
    """Which prompts and checks the run began under. It keeps them, or its journal would not match on resume."""
    plan: str
    models: dict[Tier, str]
    limits: Limits
    effort: Effort | None = None
    """As the user gave it. None leaves each tier's to the settings."""
    answer_schema: dict[str, Any] | None = None
    sandbox: str = "auto"
    tools: dict[str, str] = {}
    """Each tool's signature and description, by name."""
    skipped: list[Skipped] = []
    warnings: list[str] = []
    earlier: list[Earlier] = []
    fresh: bool = False
    """Whether other runs' cached answers are ignored."""
    map: MapSpec | None = None
    out_dir: str | None = None
    """Where the saved files are copied when the run ends."""
    cluster: str | None = None
    resubmit: bool = Field(default=False, exclude=True)
    """Whether a batch that cannot be found is sent again. It holds for one resume."""
    trial: str | None = None
    """Which task and method of an eval the run is."""

    @model_validator(mode="before")
    @classmethod
    def _first_edition(cls, given: Any, info: ValidationInfo) -> Any:
        """Fills in the edition. A stored spec that names no edition is of the first."""
        return {"edition": 1, **given} if info.mode == "json" else given

    def remote(self, tiers: Sequence[Tier]) -> tuple[Tier, ...]:
        """Those of the run's tiers that a cluster's workers call."""
        return tuple(tier for tier in tiers if tier != "root") if self.cluster else ()

    def place(self, cluster: str | None, batch: bool | None) -> None:
        """Says where the calls go. None leaves a choice as it is."""
        if cluster is not None:
            self.cluster = None if cluster.strip() == "none" else cluster.strip()
        if self.cluster == "":
            raise UsageError("--cluster needs a scheduler's address, such as tcp://10.0.0.5:8786, or local.")
        if batch and not self.map:
            raise UsageError("Only a map can use --batch.")
        if self.map and batch is not None:
            self.map.batch = batch
        if self.map and self.map.batch and self.cluster:
            raise UsageError("A batch runs at the provider, so it has no use for a cluster. Give only one of the two.")


def limits_in_force(spec: RunSpec, models: Sequence[ModelSpec]) -> tuple[Limits, str | None]:
    """The limits with their defaults filled in, and a warning if tokens have to stand in for dollars."""
    limits = spec.limits
    if spec.cluster and limits.concurrency is None:
        limits = limits.updated({"concurrency": _CLUSTER_CONCURRENCY})
    unpriced = next((model for model in models if model.prices is None), None)
    if unpriced is None:
        return limits.updated({"max_cost": DEFAULT_MAX_COST if limits.max_cost is None else None}), None
    if limits.max_cost is not None:
        raise UsageError(
            f"--max-cost cannot be kept, as {unpriced.name} has no known price. Limit the run with "
            f"--max-total-tokens, or add these lines to config.yaml:\n\n{price_hint(unpriced)}"
        )
    tokens = limits.max_total_tokens or UNPRICED_MAX_TOKENS
    some_priced = any(model.prices for model in models)
    warning = (
        f"{unpriced.name} has no known price, so its cost is unknown and a limit of {tokens:,} tokens stands in. "
        "Give it input_price and output_price under models in config.yaml."
    )
    return limits.updated({"max_total_tokens": tokens, "max_cost": DEFAULT_MAX_COST if some_priced else None}), warning
