"""Tells from a few samples whether a document is a log, and in which dialect."""

import re
from collections import Counter
from typing import NamedTuple

from rlm.ingest.logs import may_be_log, named_like_log
from rlm.sql.logs.entries import Dialect, Entries, cleaned, inner_lines, parse
from rlm.sql.logs.formats import FORMATS
from rlm.sql.logs.stamps import date_order
from rlm.store.text import StoredText

_SAMPLE_CHARS = 16_384
_FAR_CHARS = 524_288
_VOTING_LINES = 60
_LINE_CHARS = 100_000
_DELIMITED = re.compile(r"\.(?:csv|tsv|tab|psv)(?:\.\w{2,3})?\Z", re.IGNORECASE)
_DATA = re.compile(r"\.(?:jsonl|ndjson)(?:\.\w{2,3})?\Z", re.IGNORECASE)
_EVENT_VIEWER = re.compile(r"Level[,\t]Date and Time[,\t]")
_W3C = re.compile(r"^#Fields: (date\s+time\s.*)", re.MULTILINE)
_SIGN_OF_A_HEADER = re.compile(r"\d:\d\d|\d{6}|\d\.\d\d\.\d|[A-Z]{4}|^[{a-z]\S*[=:]", re.MULTILINE)
# These could as well be a transcript, or a list of numbers.
_NEED_A_NAME = ("clock", "epoch", "prefix, iso", "prefix, unpunctuated", "prefix, named")


class Log(NamedTuple):
    text: StoredText
    dialect: Dialect
    order_is_guess: bool


def detect(text: StoredText) -> Log | None:
    """None for a document that is no log. In doubt it is one only if it is named like one."""
    source = text.document.source
    if not text.document.chars or "format" in text.document.details or not may_be_log(source):
        return None
    head = _sample(text, 0)
    if _DELIMITED.search(source) and not _EVENT_VIEWER.match(head):
        return None
    named = named_like_log(source) and not _DATA.search(source)
    if not named and not _is_mostly_entries(head):
        return None
    size = text.document.chars
    samples = [head, *(_sample(text, at) for at in (size // 2, size - _SAMPLE_CHARS) if at >= _SAMPLE_CHARS)]
    if fields := _W3C.search(head):
        return Log(text, Dialect("w3c", fields=fields[1].split()), False)
    format = main_format(samples, named=named) or main_format([cleaned(text.read(0, _FAR_CHARS))], named=named)
    dialect = Dialect(format)
    if format and FORMATS[format].body == "wrapped":
        dialect = Dialect(format, main_format([_unwrapped(sample, format) for sample in samples], named=True))
    minutes = {minute for sample in samples for minute in parse(sample, 1, dialect).column("minute")}
    like_log4j = bool(re.search(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d [A-Z]{4,5} [\w.$]+: ", head, re.MULTILINE))
    order, guessed = date_order(minutes, like_log4j=like_log4j)
    return Log(text, dialect._replace(order=order), guessed)


def entry_starts(lines: list[str], numbers: list[int]) -> list[int]:
    """Which of some lines begin an entry, or are not with the line before them. All, unless they are a log's."""
    text = "\n".join(lines)
    format = main_format([text[:_SAMPLE_CHARS]], named=False)
    starts = set(parse(text, 0, Dialect(format)).lines if format else range(len(lines)))
    return [at for at in range(len(lines)) if at in starts or not at or numbers[at] != numbers[at - 1] + 1]


def main_format(samples: list[str], *, named: bool) -> str | None:
    return next((name for name, _ in _votes(samples, named=named).most_common(1)), None)


def _votes(samples: list[str], *, named: bool) -> Counter[str]:
    """How many of some lines each format is the first to match."""
    formats = {name: each for name, each in FORMATS.items() if name != "w3c" and (named or name not in _NEED_A_NAME)}
    votes: Counter[str] = Counter()
    count = 0
    for sample in samples:
        text, taken = "\n" + sample, 0
        for start in _line_starts(text):
            if start < taken:
                continue
            count += 1
            for name, format in formats.items():
                if found := format.regex.match(text, start):
                    votes[name] += 1
                    taken = found.end()
                    break
    return Counter({name: n for name, n in votes.items() if not formats[name].loose or n >= max(2, count / 3)})


def _line_starts(text: str) -> list[int]:
    """Indented lines are left out, since a stack trace can outweigh the entries around it."""
    starts = [found.start() for found in re.finditer(r"\n(?=\S)", text)]
    return starts[:_VOTING_LINES] if len(text) <= 2 * _SAMPLE_CHARS else starts


def _is_mostly_entries(head: str) -> bool:
    if _W3C.search(head):
        return True
    if not _SIGN_OF_A_HEADER.search(head[:4096]):
        return False
    votes = _votes([head], named=False)
    enough = max(2, len(_line_starts("\n" + head)) / 3)
    if votes.total() < enough:
        return False
    if votes.most_common(1)[0][0] != "json":
        return True
    # Records of orders or tickets have times too, and may have a message.
    entries = parse(head, 1, Dialect("json"))
    levels = sum(map(bool, entries.column("level")))
    told = sum(not message.startswith("{") for message in entries.columns["message"])
    requests = any(name in entries.columns for name in ("method", "request", "request_method", "http_method"))
    return sum(map(bool, entries.column("minute"))) >= enough and (max(levels, told) >= enough or requests)


def _unwrapped(sample: str, format: str) -> str:
    text = "\n" + sample
    matches = list(FORMATS[format].regex.finditer(text))
    columns = {name: [match[name] or "" for match in matches] for name in FORMATS[format].regex.groupindex}
    columns["message"] = [text[match.end() : match.end() + _LINE_CHARS].partition("\n")[0] for match in matches]
    return "\n".join(inner_lines(Entries(range(len(matches)), columns)).columns["message"])


def _sample(text: StoredText, start: int) -> str:
    """Whole lines from about there on."""
    sample = text.read(start, start + _SAMPLE_CHARS)
    if sample.count("\n") < 3:
        sample = text.read(start, start + _FAR_CHARS)
    if start + len(sample) < text.document.chars:
        sample = sample[: sample.rfind("\n") + 1] or sample
    return cleaned(sample.partition("\n")[2] if start else sample)
