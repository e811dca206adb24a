"""What a run returns: the same objects in Python and in `--json`."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, PrivateAttr

from rlm.errors import UsageError
from rlm.runs.frames import Mapped, to_frame
from rlm.runs.records import RESULT
from rlm.world.results import Result, Skipped

if TYPE_CHECKING:
    import pandas

Status = Literal["complete", "partial", "failed"]
Limit = Literal["max_cost", "max_calls", "max_total_tokens", "timeout", "max_turns"]
StopReason = Limit | Literal["failed_items", "skipped_sources", "interrupted", "provider", "no_progress", "error"]


class Citation(Result):
    """`quote` is the stored text from `start` to `end`, or with `query`, the rows that the query gave."""

    n: int = 0
    """Its marker in the answer is [n]."""
    source: str
    line: int
    page: int | None = None
    location: str | None = None
    """Its page, slide or row, in words."""
    quote: str
    doc_id: str
    start: int
    end: int
    query: str | None = None
    """The SQL of a cited result. `source` is then the first document that it read, and `line` is 0."""


class Unchecked(Result):
    """A part of the answer that could not be traced to the corpus or to code that ran."""

    kind: Literal["number", "quote", "place", "marker"]
    text: str


class SavedFile(Result):
    name: str
    path: str
    bytes: int


class Coverage(Result):
    """The items handed to sub-calls and children."""

    items: int = 0
    ok: int = 0
    failed: int = 0


class TierUsage(Result):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    thinking_tokens: int = 0
    """The part of `output_tokens` that was thinking."""
    cost_usd: float | None = 0.0
    """None if a model is unpriced, or a reply came without its usage."""


class Usage(TierUsage):
    """Totals for the run, resumes included."""

    cached: int = 0
    """Calls answered from the journal, and a map's items from its cache, at no cost."""
    lost: int = 0
    """Calls that were sent and never answered. They count at the most that they can have cost."""
    lost_usd: float = 0.0
    """The part of `cost_usd` that stands for calls whose real cost is unknown."""
    by_tier: dict[str, TierUsage] = {}


class Estimate(Result):
    """What a map will need. Retries, merges and an audit come on top."""

    items: int
    free: int
    """Items that need no call: cached, repeated or empty."""
    calls: int
    thinking_tokens: int = 0
    """How much thinking the high cost allows for. The low one has none."""
    cost_low_usd: float | None
    cost_high_usd: float | None
    prompt: str
    """That of the first call."""


class Audit(Result):
    """How often the subcall tier agreed with a map's results, with a 95% interval."""

    items: int
    agreed: int
    agreement: float
    low: float
    high: float
    disagreements: list[dict[str, Any]]
    """The first few."""


class Share(Result):
    """A label's share of all the items, estimated from a sample, with a 95% interval."""

    share: float
    low: float
    high: float
    items: int
    """The share as a number of items."""


class LabelAgreement(Result):
    """Of the items that the model would give a label, the share that got it. None if no such item is known."""

    agreement: float | None
    low: float | None
    """The low end of its 95% interval."""
    proxy_items: int
    """How many items the proxy gave this label."""


class Cascade(Result):
    """How a map with `agreement` divided its items between the model and a classifier, the proxy."""

    agreement: float
    """What was asked for."""
    confidence: float
    bound: float
    """With that confidence, at least this share of the results equals what the model would have said."""
    model_items: int
    proxy_items: int
    model_share: float
    saved_usd: float | None
    """An estimate. None if the run paid no known price."""
    labels: dict[str, LabelAgreement]

    def in_words(self) -> list[str]:
        """The model's share with the saving, and the bound."""
        items = self.model_items + self.proxy_items
        share = f"the model labelled {self.model_items:,} of {items:,} items ({self.model_share:.1%})"
        if not self.proxy_items:
            return [share]
        share += " and a classifier the rest"
        if self.saved_usd:
            share += f", which saved about ${self.saved_usd:,.{2 if self.saved_usd >= 0.1 else 4}f}"
        # A bound is rounded down.
        bound = math.floor(round(self.bound * 1000, 6)) / 1000
        promise = f"with {self.confidence:.0%} confidence, at least {bound:.1%} of the results agree with the model"
        return [share, promise]


def _numbered(citations: list[Citation]) -> list[Citation]:
    """Numbers the citations. Those that release 0.1.0 stored have no number."""
    return [cited if cited.n else cited.model_copy(update={"n": n}) for n, cited in enumerate(citations, 1)]


class RunResult(Result):
    run_id: str
    status: Status
    stop_reason: StopReason | None = None
    answer: Any = None
    plan: str
    models: dict[str, str]
    warnings: list[str] = []
    skipped: list[Skipped] = []
    citations: Annotated[list[Citation], AfterValidator(_numbered)] = []
    closest: list[Citation] = []
    """Where a lookup says "not found", the passages that came nearest. They support nothing."""
    unchecked: list[Unchecked] = []
    files: list[SavedFile] = []
    coverage: Coverage = Coverage()
    escalated: int = 0
    """The items that failed and were asked of the next stronger tier."""
    usage: Usage = Usage()
    session_id: str
    message: str | None = None
    """Why the run is not complete."""
    resume_command: str | None = None

    # Only a map has these.
    out: str | None = None
    counts: dict[str, int] | None = None
    audit: Audit | None = None
    estimate: Estimate | None = None
    records: int | None = None
    """How many it made."""
    name: str = RESULT
    """The key of the result in each."""
    labels: dict[str, str] | None = None
    """Each with its description."""
    labelled: int | None = None
    """How many records have a label or, with several to an item, a list of them."""
    sampled_from: int | None = None
    """How many items there were, if only a sample of them was mapped."""
    shares: dict[str, Share] | None = None
    cascade: Cascade | None = None

    _mapped: Mapped | None = PrivateAttr(default=None)

    def to_frame(self) -> "pandas.DataFrame":
        """A map's records as a pandas data frame. Rows that came from a frame keep its index."""
        if self.plan != "map" or self.estimate:
            raise UsageError("Only a map that has run has records to make a frame of.")
        return to_frame(self.answer, self.out, self.name, self._mapped)


def with_frame(result: RunResult, mapped: Mapped | None) -> RunResult:
    """The result, which now knows the frame that was mapped. A frame cannot be stored with a run."""
    result._mapped = mapped
    return result
