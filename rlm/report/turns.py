"""Prepares an agent's turns: what it said, the code that ran, and what that printed."""

from typing import Any, TypedDict

from rlm.models.protocol import Reply
from rlm.plans.repl.replies import parse
from rlm.report.text import first_words, shown
from rlm.store import runs
from rlm.store.database import Store

_MOST_CELLS = 10


class Turn(TypedDict):
    number: int
    gist: str
    prose: str
    cells: list[dict[str, Any]]
    cells_left_out: int
    failed: bool | None
    """None if its last cell never ended."""
    held: str
    """If its answer was sent back, what the model was told."""


def read_turn(store: Store, run_id: str, agent: str, number: int, chars: int) -> Turn | None:
    """Reads one of an agent's turns. None if its reply has not come."""
    found = runs.turn(store, run_id, agent, number)
    if found is None:
        return None
    reply, ran = found
    # The last cell is the one that failed or gave the answer.
    kept = ran if len(ran) <= _MOST_CELLS else [*ran[: _MOST_CELLS - 1], ran[-1]]
    room = chars // max(1, len(kept) // 2)
    cells = [
        {"code": shown(cell["code"], room), "output": shown(cell["output"], room).rstrip(), "failed": cell["failed"]}
        for cell in kept
    ]
    prose = shown(parse(Reply(reply, "end", None)).prose if ran else reply, chars).strip()
    gist = first_words(prose or (cells[0]["code"] if cells else "The reply was empty."), 160)
    failed = ran[-1]["failed"] if ran else False
    held = shown(ran[-1].get("held", ""), chars) if ran else ""
    left_out = len(ran) - len(kept)
    return Turn(number=number, gist=gist, prose=prose, cells=cells, cells_left_out=left_out, failed=failed, held=held)
