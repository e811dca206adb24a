"""Finds the log lines that only repeat others, in output that is otherwise shown in order."""

import re
from collections import Counter
from collections.abc import Iterator

from rlm.digest.excerpts import NEEDLESS, REPEATED, Line, rank_all
from rlm.digest.grouping import is_severe, patterns

_LOGGED = re.compile(
    r"(?!E  | +[-+] |[<>] )"  # Not the values of a comparison.
    r"(?:.{0,64}?\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\b|\{.*\"(?:level|severity)\" ?:"
    # A time with only figures after it is more likely a row of results.
    r"|.{0,48}?(?:\d\d:\d\d:\d\d|\d\.\d{3,9}s?\])(?:\.\d{3}|.*(?: HTTP/\d|(?: [A-Za-z]{2,}:?(?= |$).*?){3})))"
)
_NUMBER = re.compile(r"(?<![\d.])\d{1,15}(?:\.\d{1,9})?(?!\d)")
_LEAST_REPEATS = 10
_SEVERE_KEPT = 20
_TREND_LINES = 10
_FEW_VALUES = 4
_MOST_COMPARED = 2000


def drop_logged_repeats(lines: list[Line]) -> int:
    """Ranks as needless the log lines that others stand for, and says how many they are."""
    dropped = 0
    for pattern, group in _common([line for line in lines if _LOGGED.match(line.text)]):
        kept = {*group[: _SEVERE_KEPT if is_severe(pattern) else 1], group[-1], *_unusual(group), *_trend(group)}
        if len(kept) < len(group):
            rank_all((line for line in group if line not in kept), NEEDLESS, 0)
            group[0].note = f"{len(group):,} lines have this pattern, each with its own numbers; {len(kept)} are shown"
            dropped += len(group) - len(kept)
    return dropped


def put_repeats_last(lines: list[Line]) -> None:
    """Ranks repeated lines low, but for the first and last of each group.

    Outside a log, lines that differ only in their numbers are likely to be results, so they stay if they fit.
    """
    for _, group in _common(lines):
        rank_all(group[1:-1], REPEATED, len(group))


def rarest_first(lines: list[Line]) -> list[Line]:
    """Sorts lines by how many begin with the same word, as the lines that one tool prints for each failing test do."""
    openings = Counter(_opening(line) for line in lines)
    return sorted(lines, key=lambda line: openings[_opening(line)])


def _opening(line: Line) -> str:
    return re.split(r"[\s:]", line.text.lstrip(), maxsplit=1)[0]


def _common(lines: list[Line]) -> list[tuple[str, list[Line]]]:
    groups: dict[str, list[Line]] = {}
    for line, pattern in zip(lines, patterns([line.text for line in lines]), strict=False):
        groups.setdefault(pattern, []).append(line)
    return [(pattern, group) for pattern, group in groups.items() if len(group) >= _LEAST_REPEATS]


def _trend(group: list[Line]) -> list[Line]:
    """An evenly spaced sample of the group, or nothing.

    Lines with a decimal among their values may be measurements, so some are kept from all along the way.
    """
    return (
        group[:: len(group) // _TREND_LINES + 1] if re.search(r"[A-Za-z][ =:]+\d+\.\d+(?![.\d])", group[0].text) else []
    )


def _unusual(group: list[Line]) -> Iterator[Line]:
    """The lines with a number far above the rest, such as a latency, or a rare one where few occur, such as a code."""
    if len(group) > _MOST_COMPARED:
        return
    rows = [_NUMBER.findall(line.text) for line in group]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    alike = [(line, row) for line, row in zip(group, rows, strict=True) if len(row) == width]
    for column in range(width):
        values = [float(row[column]) for _, row in alike]
        counts = Counter(values)
        if len(counts) <= _FEW_VALUES:
            yield from (alike[values.index(value)][0] for value in counts)
        high = 10 * sorted(values)[len(values) * 9 // 10]
        yield from (line for (line, _), value in zip(alike, values, strict=True) if 0 < high < value)
