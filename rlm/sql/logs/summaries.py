"""What is asked of logs without SQL: the period that each covers, and their entries grouped by pattern."""

from collections.abc import Sequence
from typing import Any

from rlm.sql.engine import Connection, one_row, read_parquet
from rlm.sql.logs.detection import Log
from rlm.sql.logs.entries import cleaned, parse
from rlm.sql.logs.events import Built, events_view, merged_pattern
from rlm.sql.logs.parts import REPEATS

_MOST_GROUPS = 5000
_EXAMPLE_CHARS = 2000
_ROUTINE = "'INFO', 'DEBUG', 'TRACE', 'VERBOSE', 'NOTICE', 'I', 'D', 'V'"


def time_ranges(connection: Connection, logs: Sequence[Built]) -> dict[str, tuple[str, str]]:
    """The earliest and the latest stamp, as written, of each log that has any."""
    connection.execute(events_view(logs).definition())
    rows = connection.execute(
        "SELECT source, arg_min(line, (time, line)), arg_max(line, (time, line)) FROM events "
        "WHERE time IS NOT NULL GROUP BY source"
    ).fetchall()
    named = {log.name: log.log for log in logs}
    return {name: (_stamp(named[name], first), _stamp(named[name], last)) for name, first, last in rows}


def _stamp(log: Log, line: int) -> str:
    """It holds only digits, punctuation and fixed words, so no other text can reach a prompt through it."""
    entries = parse(log.text.read(log.text.line_start(line), log.text.line_start(line + 2)), line, log.dialect)
    return "".join("".join(entries.column(part)[:1]) for part in ("minute", "second", "after"))


def grouped(connection: Connection, logs: Sequence[Built]) -> tuple[list[list[Any]], int]:
    """Pattern, count, example, line and source of each group, commonest first, and how many entries are in none.

    The level and the process are part of the pattern here. Where there are too many groups, routine ones go first.
    """
    _tally(connection, logs)
    rows = connection.execute(
        "SELECT concat_ws(' ', level, process || ':', pattern) AS whole, sum(n)::BIGINT AS entries, "
        "min(first) AS place FROM tally GROUP BY whole "
        f"ORDER BY bool_or(level NOT IN ({_ROUTINE})) DESC NULLS LAST, entries DESC, place LIMIT {_MOST_GROUPS}"
    ).fetchall()
    groups: list[list[Any]] = []
    for pattern, count, place in sorted(rows, key=lambda row: (-row[1], row[2])):
        log, line = logs[place >> 40], place % 2**40
        start = log.log.text.line_start(line)
        example = cleaned(log.log.text.read(start, start + _EXAMPLE_CHARS).partition("\n")[0])
        groups.append([pattern, count, example, line, log.name])
    (total,) = one_row(connection, "SELECT coalesce(sum(n), 0) FROM tally")
    return groups, total - sum(group[1] for group in groups)


def _tally(connection: Connection, logs: Sequence[Built]) -> None:
    """Makes the table `tally` of logs that may be cached whole, or as the counts of their patterns."""
    setup, pattern = merged_pattern(logs)
    number = f"{[at for at, log in enumerate(logs) for _ in log.parts]}[file_index::BIGINT + 1]::BIGINT"
    source = read_parquet(path for log in logs for path in log.files)
    columns = {name for name, *_ in connection.execute(f"DESCRIBE FROM {source}").fetchall()}
    process, repeats = (name if name in columns else "NULL" for name in ("process", REPEATS))
    connection.execute(
        f"{setup}CREATE TABLE tally AS SELECT level, {process}::VARCHAR AS process, {pattern} AS pattern, "
        f"sum(coalesce({repeats}, 1)) AS n, min(({number} << 40) + line) AS first FROM {source} GROUP BY 1, 2, 3"
    )
