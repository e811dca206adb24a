"""Finds the labelled rows in what a model saw, so that a figure given for one label is not borne out by another's."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from rlm.runs.checking.sightings import shape

_NUMBER = r"-?\d[\d,.]*+%?"
_TEXT = r"""'[^'\n]*+'|"[^"\n]*+\""""
# As Python prints a row, a pair and a counter's entry.
_PRINTED_ROW = re.compile(rf"\{{[^{{}}]*?: (?:{_TEXT})[^{{}}]*\}}|\((?:{_TEXT}|[^(){{'\"])++\)|(?:{_TEXT}): {_NUMBER}")
_PRINTED_LABEL = re.compile(rf"({_TEXT})(?!: )|\A({_TEXT})|{_TEXT}")
_PLAIN_ROW = re.compile(rf" *(?:{_NUMBER}\s+)*+(\S.*?)(?::?\s+{_NUMBER})*\s*\Z")
_MARKUP = " \t`*_\"'“”"
_LEAST_CHARS, _MOST_CHARS = 2, 200
_NAMES_SOMETHING = re.compile(r"[^\W\d_]{3}|[^\W\d_]\d|\d\.\d+\.\d")
_JOINT = re.compile(r"[`*_\"'”]*+ ?(?:[:=(–—-] ?)?[*$€£]*\Z")


class _Table(NamedTuple):
    start: int
    end: int
    header: str
    rows: list[tuple[str, list[str]]]
    """The text and the labels of each."""


class Rows:
    def __init__(self, shown: str) -> None:
        self._shown = shown
        self._tables = list(_tables(shown))
        self._rows: dict[str, list[tuple[int, str]]] = {}
        for at, table in enumerate(self._tables):
            for text, labels in table.rows:
                for label in {each.strip(_MARKUP).lower() for each in labels}:
                    if _LEAST_CHARS <= len(label) <= _MOST_CHARS and _NAMES_SOMETHING.search(label):
                        self._rows.setdefault(label, []).append((at, f"{table.header}\n{text}\n"))

    def labels(self, before: str, after: str) -> list[str]:
        """The labels that a figure is given for: those right beside it, or else the most telling cell of its row."""
        ending, beginning = _JOINT.sub("", before[-_MOST_CHARS:], count=1).lower(), after.lstrip(_MARKUP).lower()
        beside = [ending[word.start() :] for word in re.finditer(r"(?<![\w.])\S", ending)]
        beside += (beginning[: word.end()] for word in re.finditer(r"\w\b", beginning[:_MOST_CHARS]))
        cells = [cell.strip(_MARKUP).lower() for cell in (before + after).split("|")] if "|" in before else []
        cells = sorted(filter(self._rows.__contains__, cells), key=lambda cell: len(self._rows[cell]))
        return list(filter(self._rows.__contains__, beside)) or cells[:1]

    def of(self, labels: list[str]) -> str:
        """Their rows, each under its header."""
        return "\n".join(text for label in labels for _, text in self._rows[label])

    def apart_from(self, labels: list[str]) -> str:
        """What was shown, without the tables that have their rows."""
        tables = [self._tables[at] for at in sorted({at for label in labels for at, _ in self._rows[label]})]
        starts, ends = [0, *(table.end for table in tables)], [*(table.start for table in tables), None]
        return "\n".join(self._shown[start:end] for start, end in zip(starts, ends, strict=True))


def _tables(shown: str) -> Iterator[_Table]:
    """A table has at least two rows."""
    for (kind, _), group in itertools.groupby(re.finditer(r"(?m)^.*", shown), lambda line: _kind(line[0])):
        lines = list(group)
        if kind == "printed":
            for line in lines:
                found = list(_PRINTED_ROW.finditer(line[0]))
                rows = [(row[0], ["".join(pair) for pair in _PRINTED_LABEL.findall(row[0])]) for row in found]
                if len(rows) > 1:
                    yield _Table(*line.span(), _PRINTED_ROW.sub(" ", line[0]), rows)
        elif kind:
            headed = not any(re.fullmatch(_NUMBER, cell) for cell in _cells(lines[0][0], kind)) and kind != "plain"
            rows = [(line[0], _cells(line[0], kind)) for line in lines[headed:]]
            if len(rows) > 1:
                yield _Table(lines[0].start(), lines[-1].end(), lines[0][0] if headed else "", rows)


def _kind(line: str) -> tuple[str, int]:
    """The same for the lines of one table: its `shape`, or how a table with no separator is printed."""
    if (separated := shape(line))[0]:
        return separated
    if re.search(r"""[{(]['"]|['"]\)""", line):
        return "printed", 0
    plain = len(line) < _MOST_CHARS and _PLAIN_ROW.fullmatch(line)
    return "plain" if plain and plain[1] != line.strip() and _NAMES_SOMETHING.search(plain[1]) else "", 0


def _cells(line: str, kind: str) -> list[str]:
    return _PLAIN_ROW.findall(line)[:1] if kind == "plain" else line.split(kind)
