"""Asks counting questions about logs and tables of a local model, which chooses its own plan.

python -m benchmarks.counting [--tuning] [--model local:large] [--home FOLDER]

One server answers every question, so a table's description is read once. A run of its own would read it each time.
"""

import argparse
import asyncio
import math
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import AsyncMock, patch

import rlm
from benchmarks.counting_cases import Cases, tuning
from benchmarks.counting_held_out import held_out
from benchmarks.harness import CHECKOUT, announce
from rlm.config.settings import load_settings
from rlm.models.catalog import resolve
from rlm.models.connect import connect
from rlm.world.corpus import quiet


def is_right(answer: Any, expected: object) -> bool:
    """One row that holds the value, or one row for each name. Other columns beside them do no harm."""
    rows = [list(row.values()) for row in answer] if isinstance(answer, list) else [[answer]]
    if not isinstance(expected, Mapping):
        return len(rows) == 1 and _holds(rows[0], expected)
    found = (any(_holds(row, name) and _holds(row, value) for row in rows) for name, value in expected.items())
    return len(rows) == len(expected) and all(found)


def _holds(row: list[Any], expected: object) -> bool:
    if isinstance(expected, str):
        return any(isinstance(value, str) and value.startswith(expected) for value in row)
    assert isinstance(expected, int | float)
    return any(isinstance(value, int | float) and math.isclose(value, expected, abs_tol=0.011) for value in row)


async def measure(sets: list[Cases], model: str, home: Path) -> None:
    settings = load_settings(home)
    server = await connect(resolve(model, settings), settings, quiet)
    shared = AsyncMock(complete=server.complete)
    outcomes, began = [], time.perf_counter()
    try:
        with patch("rlm.api.resources.connect", AsyncMock(return_value=shared)):
            for cases in sets:
                for question, expected in cases.answers.items():
                    result = await rlm.arun(question, cases.sources, model=model, home=home)
                    right = result.status == "complete" and is_right(result.answer, expected)
                    outcomes.append("right" if right else "wrong" if result.citations else "no answer")
                    how = result.citations[0].query or result.plan if result.citations else result.message
                    print(f"{outcomes[-1]}: {question} {' '.join(str(how).split())}", flush=True)
                    if not right:
                        print(f"  gave {str(result.answer)[:200]}, not {expected}", *result.warnings, flush=True)
    finally:
        await server.aclose()
    tally = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("right", "wrong", "no answer"))
    print(f"\nOf {len(outcomes)}: {tally}. {(time.perf_counter() - began) / len(outcomes):.0f} s a question.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="ask the questions that the prompt was tuned on")
    parser.add_argument("--model", default="local:large")
    parser.add_argument("--home", type=Path, help="keep the converted model here")
    options = parser.parse_args()
    announce()
    data = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared/data"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sets = tuning(data, CHECKOUT / "examples", folder) if options.tuning else held_out(data, folder)
        asyncio.run(measure(sets, options.model, options.home or Path(scratch, "home")))


if __name__ == "__main__":
    main()
