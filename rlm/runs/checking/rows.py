"""Finds the labelled rows in what a model saw, so that a figure given for one label is not borne out by another's."""

import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_NUMBER = r"-?\d[\d,.]*+%?"
_TEXT = r"""'[^'\n]*+'|"[^"\n]*+\""""
# As Python prints a row, a pair and a counter's entry.
_PRINTED_ROW = re.compile(rf"\{{[^{{}}]*?: (?:{_TEXT})[^{{}}]*\}}|\((?:{_TEXT}|[^()'\"])++\)|(?:{_TEXT}): {_NUMBER}")
_PRINTED_LABEL = re.compile(rf"({_TEXT})(?!: )|\A({_TEXT})|{_TEXT}")
_PLAIN_ROW = re.compile(rf" *(?:{_NUMBER}\s+)*+(\S.*?)(?::?\s+{_NUMBER})*\s*")
_MARKUP = " \t`*_\"'“”"
_LEAST_CHARS, _MOST_CHARS = 2, 200
_NAMES_SOMETHING = re.compile(r"[^\W\d_]{3}|[^\W\d_]\d|\d\.\d+\.\d")
_WORD = re.compile(r"[^\W\d_]{3,}")
_EMPTY_WORDS = {"the", "and", "for", "are", "was", "were", "with", "that", "this", "from", "has", "have", "its"}
_FEW_WORDS, _FEW_ROWS = 6, 3
_JOINT = re.compile(r"[`*_\"'”]* ?(?:[:=(–—-] ?)?[*$€£]*\Z")


class _Table(NamedTuple):
    start: int
    end: int
    header: str
    rows: list[tuple[str, list[str]]]
    """The text and the labels of each."""


class _Piece(NamedTuple):
    text: str
    terms: set[str]
    """Empty if it says too little to tell what its numbers are of."""
    table: int | None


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

    def about(self, context: str, labels: list[str], *, strictly: bool) -> list[str]:
        """The lines and rows that may hold a figure in this context, outside the tables that have its labels.

        `strictly` leaves out those that speak of something else, having no word or other number of the context's.
        """
        theirs = {at for label in labels for at, _ in self._rows[label]}
        wanted = _terms(context)
        return [
            piece.text
            for piece in self._pieces
            if piece.table not in theirs and not (strictly and piece.terms and piece.terms.isdisjoint(wanted))
        ]

    @cached_property
    def _pieces(self) -> list[_Piece]:
        def lines(start: int, end: int | None) -> Iterator[_Piece]:
            for line in self._shown[start:end].split("\n"):
                yield _Piece(line, _terms(line) if len(_WORD.findall(line)) > _FEW_WORDS else set(), None)

        pieces: list[_Piece] = []
        start = 0
        for at, table in enumerate(self._tables):
            pieces += lines(start, table.start)
            for place, (text, _) in enumerate(table.rows):
                # The ends of a table are often given with no label, as its most and its least.
                inner = len(table.rows) > _FEW_ROWS and 0 < place < len(table.rows) - 1
                row = f"{table.header}\n{text}\n"
                pieces.append(_Piece(row, _terms(row) if inner and _WORD.search(row) else set(), at))
            start = table.end
        return [*pieces, *lines(start, None)]


def _terms(text: str) -> set[str]:
    """The beginnings of its words, and its numbers."""
    return {word[:4] for word in _WORD.findall(text.lower())} - _EMPTY_WORDS | set(re.findall(r"\d[\d.]*\d", text))


def _tables(shown: str) -> Iterator[_Table]:
    """A table has at least two rows."""
    for kind, group in itertools.groupby(re.finditer(r".+", shown), lambda line: _kind(line[0])):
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


def _kind(line: str) -> str:
    """The same for the lines of one table."""
    if " | " in line:
        return f"{line.count(' | ')} cells"
    if line.count(",") > 1 and ", " not in line:
        return f"{line.count(',')} commas"
    if re.search(r"""[{(]['"]|['"]\)""", line):
        return "printed"
    plain = len(line) < _MOST_CHARS and _PLAIN_ROW.fullmatch(line)
    return "plain" if plain and plain[1] != line.strip() and not re.fullmatch(_NUMBER, plain[1]) else ""


def _cells(line: str, kind: str) -> list[str]:
    if kind == "plain":
        return _PLAIN_ROW.findall(line)[:1]
    return line.split(" | " if kind.endswith("cells") else ",")
