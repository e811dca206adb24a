"""Prepares a run's answer: text, a JSON value, or a map's records."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rlm.digest.masking import MASK, mask_field
from rlm.ingest.tables.columns import folded
from rlm.report.text import line, shown
from rlm.runs.excerpts import as_text
from rlm.runs.spec import MapSpec
from rlm.runs.trajectory import Outline

_ANSWER_CHARS = 100_000
_RECORDS = 200
_FAILED_RECORDS = 50
_CELL_CHARS = 400


@dataclass(frozen=True, slots=True)
class Answer:
    text: str | None = None
    is_json: bool = False
    records: list[dict[str, Any]] = field(default_factory=list)
    """The first of a map's."""
    total: int = 0
    failed: list[dict[str, Any]] = field(default_factory=list)
    """The first of a map's that have an error."""
    causes: Counter[str] = field(default_factory=Counter)


def prepare(run: Outline, job: MapSpec | None) -> Answer:
    if job is None:
        if run.answer is None and run.status != "complete":
            return Answer()
        return Answer(shown(as_text(run.answer, indent=2), _ANSWER_CHARS), not isinstance(run.answer, str))
    records = run.answer or []
    failed = [record for record in records if record["error"]]
    causes = Counter(record["error"] for record in failed)
    columns = set(map(folded, job.columns))
    return Answer(
        records=[_as_sent(record, columns) for record in records[:_RECORDS]],
        total=len(records),
        failed=[_as_sent(record, columns) for record in failed[:_FAILED_RECORDS]],
        causes=causes,
    )


def _as_sent(record: dict[str, Any], columns: set[str]) -> dict[str, Any]:
    """Columns that were kept from the model stay off the page. A quote of a credential may lack its telling part."""
    item, quote = record["item"], record["quote"]
    if columns and isinstance(item, dict):
        item = {name: value for name, value in item.items() if folded(name) in columns}
    if quote and MASK in (safe := _masked(item)) and quote not in safe and MASK not in _masked(quote):
        quote = MASK
    return record | {"item": item, "quote": quote}


def _masked(value: Any) -> str:
    if isinstance(value, dict):
        return " · ".join(f"{name}: {mask_field(name, as_text(field))}" for name, field in value.items())
    return mask_field("", as_text(value))


def cell(value: Any) -> str:
    """An item or a result, for a table."""
    return "" if value is None else line(_masked(value), _CELL_CHARS)
