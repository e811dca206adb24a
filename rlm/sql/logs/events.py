"""Makes one table, `events`, of the cached entries of several logs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from rlm.sql.cache import Cached
from rlm.sql.catalog import EVENTS
from rlm.sql.engine import connect, identifier, literal, literals, one_row, read_parquet
from rlm.sql.logs.detection import Log
from rlm.sql.logs.patterns import merges
from rlm.sql.logs.stamps import NO_YEAR
from rlm.sql.view import View

_MOST_MERGED = 20_000
_MOST_FIELDS = 400
_MOST_NAMED = 3
_MEMORY_MB = 256
_NO_YEAR = f"time < '{NO_YEAR + 10:04}-01-01'"
# A logger's name after the thread, or else a name in brackets or before a colon or a dash.
_COMPONENT = (
    r"^(?:(?:\d+ --- )?(?:\[[^]]*\] +)+([\w$]+\.[\w.$]+) *[:-] |\[ *([^]\s]+)\]|([A-Za-z][\w.$/-]*) *(?::| -) )"
)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_DAY = timedelta(days=1)
# How far out of order an entry may be before it counts as a year older.
_DISORDER = timedelta(days=7)


@dataclass(frozen=True)
class Built:
    log: Log
    name: str
    """Its `source`."""
    cached: Cached

    @property
    def parts(self) -> list[dict[str, Any]]:
        parts: list[dict[str, Any]] = self.cached.facts["parts"]
        return parts

    @property
    def files(self) -> list[str]:
        return [self.cached.path(part["file"]) for part in self.parts]


def events_view(logs: Sequence[Built]) -> View:
    if not logs:
        kinds = {"source": "VARCHAR", "line": "BIGINT", "time": "TIMESTAMP"}
        names = ("source", "line", "time", "level", "message", "pattern", "component")
        columns = {name: f"NULL::{kinds.get(name, 'VARCHAR')}" for name in names}
        return View(EVENTS, "range(0)", columns, [], notes=[("", "events is empty, as no document is a log.")])
    files = [path for log in logs for path in log.files]
    source = f"{literals(log.name for log in logs for _ in log.parts)}[file_index::BIGINT + 1]"
    ends = _year_ends(logs)
    setup, pattern = merged_pattern(logs)
    named = f"regexp_extract(message, {literal(_COMPONENT)}, ['a', 'b', 'c'])"
    found = ["trim(component, E' \\t|-:[]')", f"concat(({named}).a, ({named}).b, ({named}).c)"]
    # A bare number is the id of a process or a thread, or the kernel's uptime.
    components = (f"nullif(regexp_replace({each}, '^[0-9.]+$', ''), '')" for each in found)
    columns = {
        "source": source,
        "line": "line",
        "time": _time(logs, ends),
        "level": "level",
        "message": "message",
        "pattern": pattern,
        "component": f"coalesce({', '.join(components)})",
    }
    fields = Counter(name for log in logs for part in log.parts for name in part["fields"])
    kept = {name for name, _ in fields.most_common(_MOST_FIELDS)}
    columns |= {name: identifier(name) for name in fields if name in kept}
    notes = _notes(logs, ends)
    if len(fields) > len(kept):
        notes.append(("", f"events leaves out its {len(fields) - len(kept):,} rarest fields. Use grep for those."))
    hidden = {"_source": source, "_line": "line"}
    alike = all(part["fields"] == logs[0].parts[0]["fields"] for log in logs for part in log.parts)
    return View(EVENTS, read_parquet(files, alike=alike), columns, files, hidden, setup=setup, notes=notes)


def merged_pattern(logs: Sequence[Built]) -> tuple[str, str]:
    """Patterns are merged across all the logs, so that an entry's pattern does not depend on the file that it is in."""
    counts: Counter[str] = Counter()
    for log in logs:
        for part in log.parts:
            counts.update(part["patterns"])
    merged = merges(dict(counts.most_common(_MOST_MERGED)))
    if not merged:
        return "", "coalesce(pattern, '')"
    # An enum is a hash table that needs no join, so a query that ignores `pattern` pays nothing.
    setup = f"CREATE TYPE merged_pattern AS ENUM ({', '.join(map(literal, merged))}); "
    code = "enum_code(try_cast(pattern AS merged_pattern))::BIGINT"
    return setup, f"coalesce({literals(merged.values())}[{code} + 1], pattern, '')"


def _year_ends(logs: Sequence[Built]) -> dict[str, datetime]:
    """For each log whose stamps have no year, when its last entry was written."""
    yearless = [log for log in logs if any(part["yearless"] for part in log.parts)]
    if not yearless:
        return {}
    ends = {}
    with connect("", _MEMORY_MB) as connection:
        everything = read_parquet(path for log in logs for path in log.files)
        start, end = one_row(connection, f"SELECT min(time), max(time) FROM {everything} WHERE NOT {_NO_YEAR}")
        for log in yearless:
            query = f"SELECT arg_max(time, line), min(time), max(time) FROM {read_parquet(log.files)} WHERE {_NO_YEAR}"
            last, low, high = one_row(connection, query)
            ends[log.name] = _settle_year(last, low, high, _modified(log.log), start, end)
    return ends


def _modified(log: Log) -> datetime:
    stamp = log.text.document.stamp
    when = datetime.fromtimestamp(int(stamp.split(":")[1]) / 1e9, UTC) if stamp else datetime.now(UTC)
    return when.replace(tzinfo=None)


def _settle_year(
    last: datetime, low: datetime, high: datetime, modified: datetime, start: datetime | None, end: datetime | None
) -> datetime:
    """The latest year that is not after the file's own time, or one that makes it overlap the logs that have years."""
    length = high - low if high - last <= _DISORDER else _DISORDER
    years = range(modified.year + 1, min(modified.year, start.year if start else modified.year) - 2, -1)
    past = [each for year in years if (each := _in_year(last, year)) <= modified + _DAY]
    overlapping = [each for each in past if start and end and each + _DAY >= start and each - length - _DAY <= end]
    return (overlapping or past)[0]


def _in_year(time: datetime, year: int) -> datetime:
    return datetime(year, time.month, 1) + (time - datetime(time.year, time.month, 1))


def _time(logs: Sequence[Built], ends: dict[str, datetime]) -> str:
    """An entry that would come after its log's last one is of the year before."""
    if not ends:
        return "time"
    limits = [ends.get(log.name, datetime(2000, 1, 1)) + _DISORDER for log in logs for _ in log.parts]
    limit = f"({literals(map(str, limits))}::TIMESTAMP[])[file_index::BIGINT + 1]"
    years = f"year({limit}) - year(time)"
    late = f"(time + to_years({years}) > {limit})::INT"
    return f"CASE WHEN {_NO_YEAR} THEN time + to_years({years} - {late}) ELSE time END"


def _notes(logs: Sequence[Built], ends: dict[str, datetime]) -> list[tuple[str, str]]:
    notes = []
    for year in sorted({end.year for end in ends.values()}):
        names = [name for name, end in ends.items() if end.year == year]
        notes.append(f"The times in {_listed(names)} have no year, and are taken to end in {year}.")
    for order, words in _ORDERS.items():
        if names := [log.name for log in logs if log.log.order_is_guess and log.log.dialect.order == order]:
            notes.append(f"The dates in {_listed(names)} can be read in more than one way, and were read {words}.")
    if names := [log.name for log in logs if any("clock" in part["fields"] for part in log.parts)]:
        notes.append(f"The times in {_listed(names)} have no date, so they are in the column clock.")
    zoned = {log.name for log in logs if any(part["zoned"] for part in log.parts)}
    local = [log.name for log in logs if any(part["local"] for part in log.parts)]
    if zoned and local:
        notes.append(f"Times with a zone are in UTC. Those in {_listed(local)} have none, and are as written.")
    elif any(part["shifted"] for log in logs for part in log.parts):
        notes.append("Times were converted to UTC.")
    return [("time", note) for note in notes]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f'"{name}"' for name in names[:_MOST_NAMED]) + more
