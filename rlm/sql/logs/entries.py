"""Cuts a stretch of a log into entries, as columns.

One regex splits the whole stretch by the log's main format, so that most lines never pass through a Python loop. Only
entries of several lines are looked into, for lines of other formats.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rlm.sql.logs import records
from rlm.sql.logs.formats import FORMATS, INNER_LEVEL, PLAIN, TRACE, Format, any_header
from rlm.sql.logs.records import Columns
from rlm.sql.logs.stamps import Order

SEPARATORS = ("\x1d", "\x1e", "\x1f")
"""Control characters that no entry holds."""

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNLIKE_TRACE = re.compile(rf"\n(?!{TRACE})", re.MULTILINE)
STARTS_TRACE = re.compile(
    r'^(?:(?:[ \t]|#011)*+(?:at \S+\(|File ".*", line |Caused by: |\.\.\. \d+ more)'
    r"|Traceback \(|(?:\w+\.)+\w*(?:Exception|Error)\b)",
    re.MULTILINE,
)
_IN_TRACE = re.compile(TRACE)
_WRITER = ("host", "process", "pid", "thread", "component")


class Dialect(NamedTuple):
    """What holds for a whole log."""

    format: str | None
    inner: str | None = None
    """The main format of the lines that it wraps."""
    order: Order = "ymd"
    fields: Sequence[str] = ()
    """As a W3C log's header names them."""


@dataclass
class Entries:
    lines: Sequence[int]
    columns: Columns
    """Always `message`, and whatever else the formats give."""

    def column(self, name: str) -> list[str]:
        return self.columns.get(name) or [""] * len(self.lines)

    def only(self, places: Sequence[int]) -> "Entries":
        columns = {name: [values[at] for at in places] for name, values in self.columns.items()}
        return Entries([self.lines[at] for at in places], columns)


def cleaned(text: str) -> str:
    """Without what a terminal or a torn write left in it. The lines keep their numbers."""
    if "\x1b" in text:
        text = _COLOURS.sub("", text)
    for mark in "\0\r\ufeff":
        text = text.replace(mark, "")
    # A web page has the first for a space, and Java writes the second before AM and PM.
    for mark in "\xa0\u202f":
        text = text.replace(mark, " ")
    for mark in SEPARATORS:
        text = text.replace(mark, "\ufffd")
    return text


def parse(text: str, first_line: int, dialect: Dialect) -> Entries:
    """The entries in order. Every line that is not blank is in one."""
    text = cleaned(text)
    return parse_lines(text, range(first_line, first_line + text.count("\n") + 1), dialect)


def parse_lines(text: str, numbers: Sequence[int], dialect: Dialect) -> Entries:
    """The same for lines that are `cleaned` already, and have these numbers."""
    main = FORMATS[dialect.format] if dialect.format else PLAIN
    text = text.rstrip("\n")
    parts = main.regex.split("\n" + text)
    lead = parts.pop(0)
    step = main.regex.groups + 1
    bodies = parts[step - 1 :: step]
    strays = [(0, lead[1:])] if lead.strip() else []
    starts: Sequence[int] = range(lead.count("\n"), text.count("\n") + 1)
    if len(starts) != len(bodies):
        breaks = list(map(str.count, bodies, itertools.repeat("\n")))
        heights = map(main.height.__add__, breaks)
        starts = list(itertools.accumulate(heights, initial=starts[0] if starts else 0))[:-1]
        for at in itertools.compress(itertools.count(), breaks):
            if found := _next_entry(main).search(bodies[at]):
                kept, stray = bodies[at][: found.start()], bodies[at][found.start() + 1 :]
                strays.append((starts[at] + main.height + kept.count("\n"), stray))
                bodies[at] = kept
            bodies[at] = _without_blank_end(bodies[at])
    columns = {name: _filled(parts[number - 1 :: step]) for name, number in main.regex.groupindex.items()}
    lines = numbers[starts.start : starts.stop] if isinstance(starts, range) else list(map(numbers.__getitem__, starts))
    batches = {main: Entries(lines, columns | {"message": bodies})} if bodies else {}
    others = _read_strays(strays, numbers, main)
    return _joined([_read(format, batch, dialect) for format, batch in [*batches.items(), *others.items()]])


def _without_blank_end(text: str) -> str:
    end = text.find("\n", len(text.rstrip()))
    return text if end < 0 else text[:end]


def _next_entry(format: Format) -> re.Pattern[str]:
    return _UNLIKE_TRACE if format.one_line or format.body == "wrapped" else any_header()


def _filled(values: list[str]) -> list[str]:
    """A group that took no part in a match gives None."""
    return values if all(values) else [value or "" for value in values] if any(values) else [""] * len(values)


def _read_strays(strays: list[tuple[int, str]], numbers: Sequence[int], main: Format) -> dict[Format, Entries]:
    """Reads, one entry at a time, the stretches that the main format did not account for."""
    found: dict[Format, tuple[list[int], list[dict[str, str]]]] = {}
    formats = [format for format in FORMATS.values() if not format.loose and format is not main]
    for place, stray in strays:
        text, at = "\n" + stray, 0
        while at < len(text):
            format, match = next(((each, m) for each in formats if (m := each.regex.match(text, at))), (PLAIN, None))
            match = match or PLAIN.regex.match(text, at)
            body = match.end() if match else at + 1
            following = _next_entry(format).search(text, body)
            end = following.start() if following else len(text)
            message = _without_blank_end(text[body:end])
            if format is not PLAIN or message.strip():
                lines, rows = found.setdefault(format, ([], []))
                lines.append(numbers[place + len(message) - len(message.lstrip("\n"))])
                rows.append((match.groupdict("") if match else {}) | {"message": message.lstrip("\n")})
            place, at = place + text.count("\n", at, end), end
    return {
        format: Entries(
            lines, {name: [row.get(name, "") for row in rows] for name in [*format.regex.groupindex, "message"]}
        )
        for format, (lines, rows) in found.items()
    }


def _read(format: Format, entries: Entries, dialect: Dialect) -> Entries:
    """Reads the bodies, once the headers are off."""
    columns = entries.columns
    if format.body == "wrapped":
        return _unwrapped(entries, dialect)
    if format.body == "w3c":
        columns |= records.read_w3c([body.partition("\n")[0] for body in columns["message"]], dialect.fields)
    elif format.body != "text":
        firsts, breaks, rests = zip(*(body.partition("\n") for body in columns["message"]), strict=True)
        read = records.json_object if format.body == "json" else records.logfmt_object
        columns |= records.read_records(list(map(read, firsts)), firsts)
        if any(breaks):
            columns["message"] = list(map("".join, zip(columns["message"], breaks, rests, strict=True)))
    if "level" in columns:
        names = {level: format.levels.get(level, level).upper() for level in set(columns["level"])}
        if any(level != name for level, name in names.items()):
            columns["level"] = list(map(names.__getitem__, columns["level"]))
    for name in columns.keys() & {"user", "bytes", "referer", "user_agent", "pid", "msgid"}:
        if format.body == "text" and "-" in columns[name]:
            columns[name] = ["" if value == "-" else value for value in columns[name]]
    return _folded(entries) if format.heads_every_line else entries


def _folded(entries: Entries) -> Entries:
    """Joins the lines of each stack trace to the entry before them, where the same writer wrote both."""
    messages = entries.columns["message"]
    if not STARTS_TRACE.search("\n".join(messages)):
        return entries
    writers = zip(
        *(entries.columns[name] for name in _WRITER if name in entries.columns),
        entries.column("level") if "thread" in entries.columns else entries.column(""),
        strict=True,
    )
    kept: dict[int, list[str]] = {}
    last: dict[tuple[str, ...], int] = {}
    for at, (writer, message) in enumerate(zip(writers, messages, strict=True)):
        head = last.get(writer, -1)
        near = head >= 0 and entries.lines[at] - entries.lines[head] < len(kept[head]) + 5
        if near and (STARTS_TRACE.match(message) or (len(kept[head]) > 1 and _IN_TRACE.match(message))):
            kept[head].append(message)
        else:
            kept[at], last[writer] = [message], at
    folded = entries.only(list(kept))
    folded.columns["message"] = ["\n".join(lines) for lines in kept.values()]
    return folded


def inner_lines(entries: Entries) -> Entries:
    """The lines that a container wrote, with those that its runtime cut in pieces joined again."""
    columns = entries.columns
    if "container" not in columns and "partial" not in columns:
        rows = [records.json_object(body) or {"log": body + "\n"} for body in columns["message"]]
        written = [str(row.pop("log", "")) for row in rows]
        columns = records.read_records(rows, [""] * len(rows))
        columns["partial"] = ["F" if line.endswith("\n") else "P" for line in written]
        columns["message"] = [cleaned(line.removesuffix("\n")) for line in written]
    partial, messages = columns.pop("partial", []), columns["message"]
    if "P" not in partial:
        return Entries(entries.lines, columns)
    pieces: dict[int, list[str]] = {}
    unfinished: dict[str, int] = {}
    for at, stream in enumerate(columns.get("stream") or [""] * len(partial)):
        head = unfinished.pop(stream, at)
        pieces.setdefault(head, []).append(messages[at])
        if partial[at] == "P":
            unfinished[stream] = head
    joined = Entries(entries.lines, columns).only(list(pieces))
    joined.columns["message"] = list(map("".join, pieces.values()))
    return joined


def _unwrapped(entries: Entries, dialect: Dialect) -> Entries:
    """The entries of the wrapped log, with the wrapper's time and fields."""
    outer = inner_lines(entries)
    batches = []
    # Containers write at once, so each one's lines are a log of their own.
    containers: dict[str, list[int]] = {}
    for at, container in enumerate(outer.column("container")):
        containers.setdefault(container, []).append(at)
    written = outer.columns.pop("message")
    for places in containers.values():
        text = "\n".join([written[at] for at in places])
        if text.count("\n") >= len(places):
            places = [at for at in places for _ in range(written[at].count("\n") + 1)]
        inner = parse_lines(text, places, Dialect(dialect.inner, None, dialect.order))
        around = outer.only(inner.lines)
        if not any(inner.column("level")):
            found = map(INNER_LEVEL.match, inner.columns["message"])
            inner.columns["level"] = [match["level"].upper() if match else "" for match in found]
        given = {name: values for name, values in around.columns.items() if any(values) or name == "after"}
        batches.append(Entries(around.lines, inner.columns | given if "minute" in given else given | inner.columns))
    return _joined(batches)


def _joined(batches: list[Entries]) -> Entries:
    if len(batches) == 1:
        return batches[0]
    names = dict.fromkeys(["message", *(name for batch in batches for name in batch.columns)])
    columns = {name: list(itertools.chain.from_iterable(batch.column(name) for batch in batches)) for name in names}
    lines = [line for batch in batches for line in batch.lines]
    return Entries(lines, columns).only(sorted(range(len(lines)), key=lines.__getitem__))
