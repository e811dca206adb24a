"""Shows a map's result: its records or its estimate, and its summary."""

import math
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from rlm.cli.output import dollars, one_line, place, plural, relative, say
from rlm.runs.excerpts import as_text, head_and_tail
from rlm.runs.results import Cascade, Estimate, RunResult

_LINE_CHARS = 200
_RESULT_CHARS = 400
_PROMPT_CHARS = 6000


def show_map(result: RunResult) -> None:
    if result.estimate:
        _show_estimate(result.estimate)
    for record in result.answer or ():
        outcome = f"error: {record['error']}" if record["error"] else as_text(record[result.name])
        if "citations" in record:
            _show_group(record, outcome)
            continue
        say(f"{_place(record)}: {one_line(outcome, _RESULT_CHARS)}")
        if shown := record["quote"] or record["item"]:
            say(f"    {one_line(as_text(shown), _LINE_CHARS)}")


def _show_estimate(found: Estimate) -> None:
    low, high = dollars(found.cost_low_usd), dollars(found.cost_high_usd)
    say(f"The first prompt:\n\n{indent(head_and_tail(found.prompt, _PROMPT_CHARS), '  ')}\n" if found.prompt else "")
    say(f"{plural(found.items, 'item')}, of which {found.free:,} are cached, repeated or empty")
    if found.thinking_tokens:
        say(f"The higher cost allows for {found.thinking_tokens:,} tokens of thinking, and the lower for none")
    say(f"{plural(found.calls, 'call')}, {low if low == high else f'about {low} to {high}'}. Nothing was spent.")


def _show_group(record: dict[str, Any], outcome: str) -> None:
    key = ", ".join(
        f"{name} = {'(empty)' if value is None else as_text(value)}" for name, value in record["item"].items()
    )
    say(f"{one_line(key, _LINE_CHARS)} ({plural(record['rows'], 'row')}): {outcome}")
    for cited in record["citations"]:
        say(f"    {_place(cited)}: {one_line(cited['quote'], _LINE_CHARS)}")


def _place(record: dict[str, Any]) -> str:
    within = f'sheet "{record["sheet"]}"' if "sheet" in record else record.get("page") and f"page {record['page']}"
    return place(record["source"], record["line"] or 1, within)


def map_summary(result: RunResult) -> Iterator[str]:
    counts = result.counts or {}
    if result.shares:
        yield f"in the sample, and as a share of all {result.sampled_from:,} items with a 95% interval:"
        for label, found in result.shares.items():
            interval = f"({_percent(found.low)} to {_percent(found.high)})"
            yield f"{counts[label]:>10,}  {_percent(found.share):>6}  {interval:<18} about {found.items:,}  {label}"
    else:
        # With several labels to an item, the counts add up to more than the items.
        for label, count in counts.items():
            share = count / max(1, result.labelled or sum(counts.values()))
            yield f"{count:>10,}  {share:>6.1%}  {_agreement(result.cascade, label)}{label}"
        if result.sampled_from:
            yield f"this is a sample of {plural(result.sampled_from, 'item')}"
    if result.cascade:
        yield from result.cascade.in_words()
    if audit := result.audit:
        interval = f"95% interval {audit.low:.0%} to {audit.high:.0%}"
        yield f"audit: {audit.agreed:,} of {audit.items:,} agree ({audit.agreement:.0%}; {interval})"
    if result.out not in (None, "-"):
        differs = result.records not in (None, result.coverage.items)
        yield f"wrote {relative(result.out or '')}" + (f": {plural(result.records or 0, 'record')}" if differs else "")


def _agreement(cascade: Cascade | None, label: str) -> str:
    """A label's agreement, as a column before the label, if a classifier took any items."""
    if not (cascade and cascade.proxy_items):
        return ""
    own = cascade.labels[label]
    low = math.floor(round(100 * (own.low or 0), 6)) / 100
    said = "" if own.agreement is None else f"agreement about {own.agreement:>4.0%}, at least {low:>4.0%}"
    return f"{said:<37}"


def _percent(share: float) -> str:
    """A share as a percentage. A small share keeps two digits that say something."""
    return f"{share:.1%}" if share >= 0.01 or not share else f"{100 * share:.2g}%"
