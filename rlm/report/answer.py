"""Prepares a run's answer: text, a JSON value, or a map's records."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rlm.digest.masking import MASK, mask_field
from rlm.ingest.tables.columns import folded
from rlm.report.text import line, shown
from rlm.runs.excerpts import as_text
from rlm.runs.records import Record
from rlm.runs.shown_rows import SHOWN_ROWS, ShownRows
from rlm.runs.spec import MapSpec
from rlm.runs.trajectory import Outline
from rlm.store import runs
from rlm.store.database import Store

_ANSWER_CHARS = 100_000
_FAILED_RECORDS = 50
_CELL_CHARS = 400
_SUMMARY_CHARS = 800


@dataclass(frozen=True, slots=True)
class Answer:
    text: str | None = None
    is_json: bool = False
    records: list[dict[str, Any]] = field(default_factory=list)
    """Those of a map's that are shown."""
    total: int = 0
    failed: list[dict[str, Any]] = field(default_factory=list)
    """The first of a map's that have an error."""
    failures: int = 0
    causes: Counter[str] = field(default_factory=Counter)


def prepare(store: Store, run: Outline, job: MapSpec | None) -> Answer:
    if job is None:
        if run.answer is None and run.status != "complete":
            return Answer()
        return Answer(shown(as_text(run.answer, indent=2), _ANSWER_CHARS), not isinstance(run.answer, str))
    kept = runs.memo(store, run.run_id, SHOWN_ROWS) or _from_answer(run, job)
    # A group's item is its key, which the model was shown.
    columns = set() if job.group_by else set(map(folded, job.columns))
    numbers = {label: str(number) for number, label in enumerate(run.counts or ())}
    records = [_as_sent(row, columns) | {"kinds": _kinds(row, numbers)} for row in kept["rows"]]
    failed = [record for record in records if record["error"]]
    return Answer(
        records=records,
        total=kept["total"],
        failed=failed[:_FAILED_RECORDS],
        failures=kept["failed"],
        causes=Counter(kept["causes"]),
    )


def _from_answer(run: Outline, job: MapSpec) -> dict[str, Any]:
    """The rows to show, taken from the answer. Release 0.1.0 kept no rows but those of the answer."""
    rows = ShownRows(len(job.labels or ()))
    for record in run.answer or ():
        rows.offer(Record(**record), [record["result"]] if job.labels and record["result"] else [])
    return rows.as_json()


def _kinds(row: dict[str, Any], numbers: dict[str, str]) -> str:
    """What the page's filter knows a row by. A label goes by its number, as its text is the user's."""
    return "failed" if row["error"] else " ".join(numbers.get(label, "") for label in row["labels"])


def _as_sent(record: dict[str, Any], columns: set[str]) -> dict[str, Any]:
    """A record as the model saw it.

    Columns that were kept from the model stay off the page. A quote of a credential may lack its telling part.
    """
    item, quote = record["item"], record["quote"]
    if columns and isinstance(item, dict):
        item = {name: value for name, value in item.items() if folded(name) in columns}
    if quote and MASK in (safe := _masked(item)) and quote not in safe and MASK not in _masked(quote):
        quote = MASK
    return record | {"item": item, "quote": quote, "more": (record.get("citations") or [])[1:]}


def _masked(value: Any) -> str:
    if isinstance(value, dict):
        return " · ".join(f"{name}: {mask_field(name, as_text(field))}" for name, field in value.items())
    return mask_field("", as_text(value))


def cell(value: Any, summary: bool = False) -> str:
    """An item or a result, for a table."""
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        value = ", ".join(value)
    return "" if value is None else line(_masked(value), _SUMMARY_CHARS if summary else _CELL_CHARS)
