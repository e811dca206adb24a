"""Keeps runs, with every attempted call, memo and turn, so that they can be shown and resumed."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from rlm.errors import NotFoundError, did_you_mean
from rlm.store.database import Store, new_id, valid_text

_SELECT = "SELECT id, session, question, created_at, seconds, status, setup, result FROM runs"
_CALLS_AT_ONCE = 500


class RunRow(NamedTuple):
    id: str
    session: str
    question: str
    created_at: float
    seconds: float
    status: str | None
    """None from when a run starts until it ends in good order."""
    setup: str
    result: str | None


class CallRow(NamedTuple):
    agent: str
    tier: str
    model: str
    state: str
    measured: bool
    input_tokens: int
    output_tokens: int
    cost: float | None
    started_at: float
    ended_at: float | None
    stop: str | None
    error: str | None
    prompt: str
    reply: str | None
    turns: str
    """As JSON: the turn that each agent was in, from the root down to the caller. Empty in a fixed plan."""
    by_code: bool
    """Whether a cell made the call. If not, it asked for the turn's reply."""
    retry_of: int | None


_ADD_CALL = (
    f"INSERT INTO calls (run, key, occurrence, {', '.join(CallRow._fields)}) "
    f"VALUES (?, ?, ?{', ?' * len(CallRow._fields)})"
)


class Spending(NamedTuple):
    tier: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float
    unknown: int
    """The calls with no known cost."""
    lost: int
    """The calls that were lost in flight."""
    lost_cost: float
    """The part of `cost` that is only a bound."""
    lost_tokens: int
    thinking_tokens: int


class ReadRow(NamedTuple):
    document: int
    use: str
    spans: list[list[int]]
    coarse: bool


def _write(store: Store, sql: str, parameters: Sequence[object]) -> int:
    with store.transaction() as connection:
        return connection.execute(sql, parameters).lastrowid or 0


def create(store: Store, session_id: str, question: str, setup: str, seqs: Sequence[int]) -> str:
    run_id = new_id("r")
    _write(
        store,
        "INSERT INTO runs (id, session, question, created_at, setup, documents) VALUES (?, ?, ?, ?, ?, ?)",
        (run_id, session_id, question, time.time(), setup, json.dumps(list(seqs))),
    )
    return run_id


def get(store: Store, reference: str) -> RunRow:
    """The run with this id, or the latest for `last`."""
    row = store.row(f"{_SELECT} WHERE id = ?1 OR ?1 = 'last' ORDER BY rowid DESC LIMIT 1", (valid_text(reference),))
    if row is None:
        hint = did_you_mean(reference, [run_id for (run_id,) in store.rows("SELECT id FROM runs")])
        raise NotFoundError(f'Run not found: "{reference}".{hint} rlm runs lists them.')
    return RunRow._make(row)


def newest(store: Store, limit: int) -> list[RunRow]:
    return list(map(RunRow._make, store.rows(f"{_SELECT} ORDER BY rowid DESC LIMIT ?", (limit,))))


def document_seqs(store: Store, run_id: str) -> list[int]:
    return list(json.loads(store.row("SELECT documents FROM runs WHERE id = ?", (run_id,))[0]))


def reopen(store: Store, run_id: str, setup: str) -> None:
    """Reopens a run so that it can be resumed. Calls that were in flight when the run died keep their reservation."""
    with store.transaction() as connection:
        connection.execute("UPDATE runs SET status = NULL, setup = ? WHERE id = ?", (setup, run_id))
        connection.execute("UPDATE calls SET state = 'lost' WHERE run = ? AND state = 'sent'", (run_id,))
        connection.execute("DELETE FROM turns WHERE run = ?", (run_id,))


def record_start(store: Store, run_id: str, limits: str) -> None:
    """Records a run's limits and the time at which it starts or resumes."""
    _write(
        store,
        "UPDATE runs SET limits = ?, resumes = json_insert(resumes, '$[#]', json_array(?, seconds)) WHERE id = ?",
        (limits, time.time(), run_id),
    )


def starts(store: Store, run_id: str) -> list[list[float]]:
    """The time of the start and of each resume, with the seconds that had been run before it."""
    return list(json.loads(store.row("SELECT resumes FROM runs WHERE id = ?", (run_id,))[0]))


def limits(store: Store, run_id: str) -> Any:
    """The run's stored limits. None until the run has begun its work."""
    return store.row("SELECT limits FROM runs WHERE id = ?", (run_id,))[0]


def change_setup(store: Store, run_id: str, setup: str) -> None:
    _write(store, "UPDATE runs SET setup = ? WHERE id = ?", (setup, run_id))


def record_time(store: Store, run_id: str, seconds: float) -> None:
    _write(store, "UPDATE runs SET seconds = ? WHERE id = ?", (seconds, run_id))


def finish(store: Store, run_id: str, status: str, result: str, seconds: float) -> None:
    _write(store, "UPDATE runs SET status = ?, result = ?, seconds = ? WHERE id = ?", (status, result, seconds, run_id))


def of_session(store: Store, session_id: str) -> list[str]:
    return [run_id for (run_id,) in store.rows("SELECT id FROM runs WHERE session = ?", (session_id,))]


def lock_path(store: Store, run_id: str) -> str:
    return store.path("locks", run_id)


def remove_locks(store: Store, run_ids: Iterable[str]) -> None:
    for run_id in run_ids:
        with suppress(OSError):
            os.unlink(lock_path(store, run_id))


def add_call(store: Store, run_id: str, key: str, occurrence: int, call: CallRow) -> int:
    return _write(store, _ADD_CALL, (run_id, key, occurrence, *call))


def update_call(store: Store, call_id: int, **changes: object) -> None:
    _write(
        store,
        f"UPDATE calls SET {', '.join(f'{name} = ?' for name in changes)} WHERE id = ?",
        (*changes.values(), call_id),
    )


def answered(store: Store, run_id: str, key: str, since: int) -> Any:
    """The (occurrence, reply, stop, thought) of the first usable reply to this request, from an occurrence on."""
    return store.row(
        "SELECT occurrence, reply, stop, thought FROM calls "
        "WHERE run = ? AND key = ? AND occurrence >= ? AND state = 'ok' ORDER BY occurrence LIMIT 1",
        (run_id, key, since),
    )


def calls(store: Store, ids: Sequence[int]) -> Iterator[tuple[int, CallRow]]:
    """Yields these calls with their ids, reading a few at a time, as replies can be long."""
    sql = f"SELECT id, {', '.join(CallRow._fields)} FROM calls WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    for at in range(0, len(ids), _CALLS_AT_ONCE):
        for call_id, *fields in store.rows(sql, (json.dumps(ids[at : at + _CALLS_AT_ONCE]),)):
            yield call_id, CallRow._make(fields)


def call_ids(store: Store, run_id: str, most: int = -1) -> list[int]:
    """The ids of a run's calls, in order.

    If not all fit, the root's turns go first, then the calls that met trouble, then the earliest.
    """
    rows = store.rows(
        "SELECT id FROM calls WHERE run = ? ORDER BY by_code OR json_array_length(turns) != 1, "
        "state = 'ok' AND retry_of IS NULL, coalesce(retry_of, id), id LIMIT ?",
        (run_id, most),
    )
    return sorted(call_id for (call_id,) in rows)


def attempts(store: Store, run_id: str) -> Any:
    """How many there were, and how many of them were retries."""
    return store.row("SELECT count(*), count(retry_of) FROM calls WHERE run = ?", (run_id,))


def faults(store: Store, run_id: str, *, running: bool) -> list[Any]:
    """Rows of (error, model, attempts, those whose call a retry answered, first id), the commonest first."""
    return store.rows(
        "SELECT error, model, count(*), "
        "sum(coalesce(retry_of, id) IN (SELECT retry_of FROM calls WHERE run = ?1 AND state = 'ok' AND retry_of)), "
        "min(id) FROM calls WHERE run = ?1 AND state NOT IN ('ok', 'queued') AND NOT (state = 'sent' AND ?2) "
        "GROUP BY 1, 2 ORDER BY 3 DESC, 5",
        (run_id, running),
    )


def calls_by_turn(store: Store, run_id: str) -> dict[int, int]:
    """How many calls the code of each of the root's turns led to, not counting retries."""
    return dict(
        store.rows(
            "SELECT json_extract(turns, '$[0]'), count(*) FROM calls "
            "WHERE run = ? AND retry_of IS NULL AND (by_code OR json_array_length(turns) > 1) GROUP BY 1",
            (run_id,),
        )
    )


def spending(store: Store, run_id: str) -> list[Spending]:
    """A row for each tier."""
    rows = store.rows(
        "SELECT tier, count(*), sum(input_tokens), sum(output_tokens), total(cost), "
        "sum(cost IS NULL OR (NOT measured AND cost > 0 AND state IN ('ok', 'unusable'))), "
        "sum(state IN ('sent', 'lost')), total(cost * NOT measured), "
        "sum((input_tokens + output_tokens) * NOT measured), sum(thinking_tokens) "
        "FROM calls WHERE run = ? AND state != 'refused' GROUP BY tier",
        (run_id,),
    )
    return list(map(Spending._make, rows))


def put_reads(store: Store, run_id: str, rows: Iterable[ReadRow]) -> None:
    with store.transaction() as connection:
        connection.executemany(
            "INSERT OR REPLACE INTO reads VALUES (?, ?, ?, ?, ?)",
            ((run_id, row.document, row.use, json.dumps(row.spans), row.coarse) for row in rows),
        )


def reads(store: Store, run_id: str) -> list[ReadRow]:
    rows = store.rows("SELECT document, use, spans, coarse FROM reads WHERE run = ?", (run_id,))
    return [ReadRow(document, use, json.loads(spans), bool(coarse)) for document, use, spans, coarse in rows]


def put_memo(store: Store, run_id: str, key: str, value: object) -> None:
    _write(store, "INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", (run_id, key, json.dumps(value)))


def memo(store: Store, run_id: str, key: str) -> Any:
    row = store.row("SELECT value FROM memos WHERE run = ? AND key = ?", (run_id, key))
    return json.loads(row[0]) if row else None


def put_turn(store: Store, run_id: str, agent: str, number: int, reply: str, cells: object) -> None:
    _write(
        store,
        "INSERT OR REPLACE INTO turns VALUES (NULL, ?, ?, ?, ?, ?)",
        (run_id, agent, number, reply, json.dumps(cells)),
    )


def turn(store: Store, run_id: str, agent: str, number: int) -> Any:
    """A turn's reply and cells, or None."""
    row = store.row(
        "SELECT reply, cells FROM turns WHERE run = ? AND agent = ? AND number = ?", (run_id, agent, number)
    )
    return row and (row[0], json.loads(row[1]))


def turn_numbers(store: Store, run_id: str, agent: str) -> list[int]:
    rows = store.rows("SELECT number FROM turns WHERE run = ? AND agent = ? ORDER BY number", (run_id, agent))
    return [number for (number,) in rows]


def turns(store: Store, run_id: str) -> list[tuple[str, int, str, Any]]:
    rows = store.rows("SELECT agent, number, reply, cells FROM turns WHERE run = ? ORDER BY id", (run_id,))
    return [(agent, number, reply, json.loads(cells)) for agent, number, reply, cells in rows]
