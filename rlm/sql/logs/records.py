"""Reads entries that name their own fields: JSON, logfmt and the W3C's format, which IIS writes."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rlm.sql.logs import stamps
from rlm.sql.logs.formats import SEVERITIES

Columns = dict[str, list[str]]
"""Each as long as the others. An empty string is NULL."""

OWN_COLUMNS = ("source", "line", "time", "level", "message", "pattern", "component")

_TIMES = (
    *("timestamp", "time", "ts", "t", "t_date", "datetime", "asctime", "eventtime", "event_time", "time_stamp"),
    *("time_iso8601", "time_local", "realtime_timestamp", "timemillis", "instant_epochsecond", "timecreated"),
    *("date", "start_time", "created_at", "record_time_repr"),
)
# Names come first, as the number beside one is on its library's own scale: 20 is INFO in Python and DEBUG in pino.
_LEVELS = (
    *("levelname", "level_name", "severitytext", "severity_text", "record_level_name"),
    *("level", "severity", "lvl", "log_level", "loglevel", "l", "s"),
)
_MESSAGES = ("message", "msg", "m", "mt", "log", "textpayload", "record_message", "body", "event")
_COMPONENTS = ("component", "logger", "logger_name", "service", "service_name", "syslog_identifier", "record_name")
_TRACES = ("stack_trace", "stacktrace", "stack", "exception", "exc_info", "traceback", "err_stack", "error_stack_trace")
# As pino and bunyan number them, and as syslog does.
_NUMBERED = {
    "10": "TRACE",
    "20": "DEBUG",
    "30": "INFO",
    "40": "WARN",
    "50": "ERROR",
    "60": "FATAL",
    **{str(number): name for number, name in enumerate(SEVERITIES)},
}
_INTERNAL = {*OWN_COLUMNS, "minute", "second", "after", "gist", "other_fields", "file_index"} - {"level", "message"}
_MOST_FIELDS = 80
_DEEPEST = 3

_PAIR = re.compile(r'(?<![^\s="])([^\s="]++)=(?:"((?:[^"\\]|\\.)*+)"|(\S*))')
_SEPARATOR = re.compile(r"(?<!\\)((?:\\\\)*)\\u001[d-fD-F]")
_ESCAPED = re.compile(r'\\(["\\nt])')
_STAMPS = [
    re.compile(each)
    for each in (
        stamps.stamp(stamps.ISO),
        stamps.EPOCH + r"\Z",
        stamps.stamp(stamps.MONTH_DAY),
        stamps.stamp(stamps.DAY_MONTH, stamps.NUMERIC),
    )
]
_decode = json.JSONDecoder(strict=False).raw_decode
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def json_object(line: str) -> dict[str, Any]:
    """Empty if the line is not one."""
    try:
        found = _decode(_SEPARATOR.sub(r"\1\\ufffd", line) if "\\u001" in line else line)[0]
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def logfmt_object(line: str) -> dict[str, Any]:
    return {
        key: bare or (_unescaped(quoted) if "\\" in quoted else quoted) for key, quoted, bare in _PAIR.findall(line)
    }


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text)


def read_records(records: Sequence[dict[str, Any]], lines: Sequence[str]) -> Columns:
    """The usual columns, from whichever keys hold them, and the other keys as fields. `lines` stand in for messages."""
    fields = _flattened(records, "", 1)
    columns = _take_time(fields, len(records))
    levels = _take(fields, (*_LEVELS, "at"), len(records), keep=("l", "s", "at"), fits=r"[A-Za-z]+\d?|\d+")
    if "realtime_timestamp" in fields or "syslog_identifier" in fields or "cursor" in fields:
        levels = fields.get("priority", levels)
    columns["level"] = [_NUMBERED.get(level, level) for level in levels]
    messages = _take(fields, _MESSAGES, len(records), keep=("m", "event", "body"))
    columns["component"] = _take(fields, _COMPONENTS, len(records), keep=_COMPONENTS[1:])
    messages = [message.rstrip("\n") or line for message, line in zip(messages, lines, strict=True)]
    for name in fields.keys() & _TRACES:
        messages = [
            f"{one}\n{trace}" if "\n" in trace else one for one, trace in zip(messages, fields[name], strict=True)
        ]
    return columns | {"message": messages} | {_field_name(name): values for name, values in fields.items()}


def read_w3c(lines: Sequence[str], names: Sequence[str]) -> Columns:
    rows = [dict(zip(names, line.split(), strict=False)) for line in lines]
    fields = _flattened(rows, "", 1)
    columns = {
        _field_name(name): ["" if value == "-" else value for value in values]
        for name, values in fields.items()
        if name not in ("date", "time")
    }
    request = [columns[name] for name in ("cs_method", "cs_uri_stem", "sc_status") if name in columns]
    if len(request) == 3:
        columns["gist"] = [f'"{method} {path}" {status}' for method, path, status in zip(*request, strict=True)]
    return columns


def _field_name(name: str) -> str:
    return f"field_{name}" if name in _INTERNAL or name in OWN_COLUMNS else name


def _flattened(records: Sequence[dict[str, Any]], prefix: str, depth: int) -> Columns:
    """`http.status` and an object `http` with a `status` both give `http_status`."""
    counts = Counter(itertools.chain.from_iterable(records))
    common = {key for key, _ in counts.most_common(_MOST_FIELDS)}
    fields: Columns = {}
    for key in filter(common.__contains__, counts):
        name = prefix + (re.sub(r"\W+", "_", key.lower()).strip("_")[:80] or "field")
        values: list[Any] = list(map(dict.get, records, itertools.repeat(key)))
        kinds = set(map(type, values))
        if dict in kinds and depth < _DEEPEST:
            inner = _flattened([value if type(value) is dict else {} for value in values], f"{name}_", depth + 1)
            if len(inner) < _MOST_FIELDS:
                for each, column in inner.items():
                    _add(fields, each, column)
                if kinds <= {dict, type(None)}:
                    continue
                values = [None if type(value) is dict else value for value in values]
        if kinds <= {int, float}:
            values = list(map(repr, values))
        elif kinds != {str}:
            values = [value if type(value) is str else _text(value) for value in values]
        _add(fields, name, values)
    if len(counts) > len(common):
        rest = ({key: value for key, value in record.items() if key not in common} for record in records)
        fields[f"{prefix}more"] = [_encode(each) if each else "" for each in rest]
    return fields


def _text(value: Any) -> str:
    return "" if value is None else repr(value) if type(value) in (int, float) else _encode(value)


def _add(fields: Columns, name: str, values: list[str]) -> None:
    """Two keys that give one name share a column, unless an entry has both."""
    if not any(values):
        return
    while name in fields and _overlap(fields[name], values):
        name += "_2"
    fields[name] = _either(fields[name], values) if name in fields else values


def _overlap(first: list[str], second: list[str]) -> bool:
    return any(itertools.compress(second, first))


def _either(first: list[str], second: list[str]) -> list[str]:
    if not any(first):
        return second
    return [one or other for one, other in zip(first, second, strict=True)]


def _take(fields: Columns, names: Sequence[str], count: int, keep: Sequence[str], fits: str | None = None) -> list[str]:
    """Each entry's value under the first of the names that it has. A field goes if all its values were taken."""
    taken = [""] * count
    for name in filter(fields.__contains__, names):
        values = fields[name]
        if fits and name in keep and not all(re.fullmatch(fits, value) for value in set(values) - {""}):
            continue
        if name not in keep and not _overlap(taken, values):
            del fields[name]
        taken = _either(taken, values)
    return taken


def _take_time(fields: Columns, count: int) -> Columns:
    found: list[re.Match[str] | None] = [None] * count
    for name in list(filter(fields.__contains__, _TIMES)):
        values, before = fields[name], found.count(None)
        for regex in _STAMPS:
            if None in found:
                found = [known or regex.match(value) for known, value in zip(found, values, strict=True)]
        if before - found.count(None) == count - values.count("") and name != "realtime_timestamp":
            del fields[name]
    if None in found and "date" in fields and "time" in fields:
        joined = map(" ".join, zip(fields["date"], fields["time"], strict=True))
        found = [known or _STAMPS[0].match(value) for known, value in zip(found, joined, strict=True)]
    return {part: [match[part] if match else "" for match in found] for part in ("minute", "second", "after")}
