"""Groups log lines by pattern, in bounded memory: a pattern is a line with `*` for the parts that vary."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

MOST_GROUPS = 4000

_MOST_SEVERE = 1000
_MOST_WORDS = 40
_LEAST_VARIANTS = 4
_VARIABLE = re.compile(r"-?\b[A-Za-z_]*+\d\w*+(?:[-.:,/+]++[A-Za-z_]*+\d\w*+)*+", re.ASCII)
# Numbers that tell success from failure are swapped for control characters, which clean lines do not hold.
_OUTCOMES = (
    ('" 5', r'(" )5\d\d\b', "\\1\x05"),
    ('" 4', r'(" )4\d\d\b', "\\1\x04"),
    ("status", r'(status(?:_code)?"?[=: ] ?)5\d\d\b', "\\1\x05"),
    ("status", r'(status(?:_code)?"?[=: ] ?)4\d\d\b', "\\1\x04"),
    ("exit", r"(exit(?:ed with)?[ _](?:code|status)[=: ] ?)-?[1-9]\d*", "\\1\x01"),
)
_SEVERE = ("err", "fatal", "fail", "panic", "crit", "exception", "warn", "denied", "refused", "5xx", "nonzero")


class Group:
    __slots__ = ("count", "example", "line", "pattern")

    def __init__(self, pattern: str, count: int, example: str, line: int) -> None:
        self.pattern, self.count, self.example, self.line = pattern, count, example, line


class Grouping:
    def __init__(self, known: Iterable[Group] = ()) -> None:
        self.ungrouped = 0
        """Lines whose pattern came when there was no room for another."""
        self.merged: dict[str, str] = {}
        """For each pattern that was merged away, the one that it became."""
        self._groups = {group.pattern: group for group in known}
        self._wild: dict[int, set[int]] = {}
        """For a number of words, the places in which merging has put a `*`."""
        self._full = False

    def add(self, lines: list[str], numbers: Sequence[int]) -> None:
        """Counts each line under its pattern.

        The lines are clean. Dropping digits finds most repeats in bulk, and leaves few lines for the regex.
        """
        text = with_outcomes_marked("\n".join(lines))
        keys = text.encode().translate(None, b"0123456789").split(b"\n")
        counts = Counter(keys)
        firsts = dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
        places = list(map(firsts.__getitem__, counts))
        distinct = generalised("\n".join(map(text.split("\n").__getitem__, places)))
        crowded_out = self._full and not self._wild and not self._admits(distinct)
        for pattern, place, count in zip(distinct.split("\n"), places, counts.values(), strict=True):
            if group := self._groups.get(pattern):
                group.count += count
            elif crowded_out:
                self.ungrouped += count if pattern else 0
            elif pattern.strip():
                self._add_new(pattern, count, lines[place], numbers[place])

    def groups(self) -> list[Group]:
        """The groups, commonest first."""
        self._merge()
        return sorted(self._groups.values(), key=lambda group: (-group.count, group.line))

    def _admits(self, text: str) -> bool:
        return len(self._groups) < MOST_GROUPS + _MOST_SEVERE and is_severe(text)

    def _add_new(self, pattern: str, count: int, example: str, line: int) -> None:
        if self._wild:
            words = pattern.split(" ")
            for place in self._wild.get(len(words), ()):
                word, words[place] = words[place], "*"
                if (group := self._groups.get(" ".join(words))) and not is_severe(word):
                    group.count += count
                    return
                words[place] = word
        if self._full and not self._admits(pattern):
            self.ungrouped += count
            return
        self._groups[pattern] = Group(pattern, count, example, line)
        if not self._full and len(self._groups) >= MOST_GROUPS:
            self._merge()
            self._full = len(self._groups) > MOST_GROUPS // 2

    def _merge(self) -> None:
        """Joins patterns that differ in one word, such as a user's name, where that word takes many values."""
        by_length: dict[int, list[str]] = {}
        for pattern in self._groups:
            by_length.setdefault(pattern.count(" ") + 1, []).append(pattern)
        for length, patterns in by_length.items():
            if 3 <= length <= _MOST_WORDS and len(patterns) > 1:
                self._merge_alike([pattern.split(" ") for pattern in patterns])

    def _merge_alike(self, rows: list[list[str]]) -> None:
        columns = list(zip(*rows, strict=True))
        for place in reversed(range(len(columns))):
            if len(set(columns[place])) < _LEAST_VARIANTS:
                continue
            rests = list(zip(*columns[:place], *columns[place + 1 :], strict=True))
            variants = Counter(rests)
            if max(variants.values()) < _LEAST_VARIANTS:
                continue
            for row, rest in zip(rows, rests, strict=True):
                if variants[rest] >= _LEAST_VARIANTS and not is_severe(row[place]):
                    group = self._groups.pop(" ".join(row))
                    row[place] = "*"
                    self.merged[group.pattern] = " ".join(row)
                    self._join(" ".join(row), group)
                    self._wild.setdefault(len(row), set()).add(place)
            rows = list({" ".join(row): row for row in rows}.values())
            columns = list(zip(*rows, strict=True))

    def _join(self, pattern: str, group: Group) -> None:
        kept = self._groups.setdefault(pattern, group)
        kept.pattern = pattern
        if kept is not group:
            kept.count += group.count
            if group.line < kept.line:
                kept.line, kept.example = group.line, group.example


def patterns(lines: list[str]) -> list[str]:
    """Each clean line's own pattern, before any are merged."""
    return generalised(with_outcomes_marked("\n".join(lines))).split("\n")


def with_outcomes_marked(text: str) -> str:
    for word, shape, marker in _OUTCOMES:
        if word in text:
            text = re.sub(shape, marker, text)
    return text


def generalised(marked: str) -> str:
    return _VARIABLE.sub("*", marked).replace("\x05", "5xx").replace("\x04", "4xx").replace("\x01", "nonzero")


def is_severe(text: str) -> bool:
    return any(map(text.lower().__contains__, _SEVERE))
