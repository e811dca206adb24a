"""Cuts passages into the pieces that could each be an answer: a few paragraphs, a row, a log line."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from rlm.ingest.names import slashed
from rlm.plans.lookup import markup
from rlm.search.passages import PASSAGE_CHARS
from rlm.world.corpus import Corpus, Hit

MAX_CHARS = 800

# A passage may begin far below its heading or table header, or inside an example, and end in mid-paragraph.
_BEFORE, _AFTER = 60_000, 2 * PASSAGE_CHARS
_OPENING_CHARS = 3000
_LEAD_CHARS = 200
_TABLES = (".csv", ".tsv")
_RECORDS = (*_TABLES, ".jsonl", ".ndjson", ".log")

_LINE = re.compile(r"[^\r\n]*\S[^\r\n]*")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_SENTENCE_END = re.compile(
    r"""(?<=\w\w[.!?])\s+(?![\sa-z])|(?<=[)"'`”’][.!?])\s+|(?<=[.!?][)"”’])\s+|(?<=[。！？])\s*"""
)
_ITEM = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*+•]|\d+[.)]) )")
_BREAKS = (_ITEM, _SENTENCE_END, re.compile(r"\n"), re.compile(r"\s"))

_Range = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Excerpt:
    doc_id: str
    start: int
    text: str
    """As it is stored."""
    subject: str
    """Its document's name and title, and the heading above it."""
    rank: int
    """The place of its passage among the hits, from 0."""
    record: str | None
    """For a row or a log line, its text, with each value after its column's name if it has one."""
    lead: str = ""
    """The heading just before it, as it is stored, if that is the name of what it describes."""
    sequel: tuple[str, ...] = ()
    """What follows it under the same heading, in pieces that join up with it, to the length of a passage in all."""

    @property
    def shown(self) -> str:
        """What a model reads."""
        return one_line(self.record or self.text)

    @property
    def judged(self) -> str:
        """What a judge reads: its subject and its words, without markup."""
        return f"{self.subject}: {one_line(self.record or markup.plain(self.text))}"


class _Piece(NamedTuple):
    start: int
    end: int
    heading: str = ""
    record: str | None = None
    named_at: int | None = None
    """Where its lead begins."""
    stops: tuple[int, ...] = ()
    """Where the paragraphs of its section end."""


class _Section(NamedTuple):
    heading: str
    named_at: int | None
    blocks: list[_Range]


def one_line(text: str) -> str:
    """The text without line breaks or control characters."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def excerpts(corpus: Corpus, hits: Sequence[Hit]) -> list[Excerpt]:
    """The excerpts that lie in the hits, in their order. One that says the same as an earlier one is left out."""
    found: dict[tuple[str, str], Excerpt] = {}
    for rank, hit in enumerate(hits):
        path, opening = PurePosixPath(slashed(hit.source)), corpus.read(hit.doc_id, 0, _OPENING_CHARS)
        origin = max(0, hit.start - _BEFORE)
        text = corpus.read(hit.doc_id, origin, hit.end + _AFTER)
        names = [re.sub(r"[_-]", " ", path.stem)]
        if path.suffix.lower() in _RECORDS or corpus.database.log_in(corpus.document(hit.doc_id)):
            header = re.split(r"[\r\n]", opening)[0].strip() if path.suffix.lower() in _TABLES else ""
            pieces = _records(text, text.rfind("\n", 0, hit.start - origin) + 1, header)
        else:
            pieces = _prose(text, path.suffix.lower() == ".rst")
            names.append(one_line(markup.plain(markup.title(opening))))
        for start, end, heading, record, named_at, stops in pieces:
            if origin + end > hit.start and origin + start < hit.end:
                subject = " / ".join({name.lower(): name for name in (*names, heading) if name}.values())
                within = stops[bisect_right(stops, end) : bisect_right(stops, start + PASSAGE_CHARS)]
                sequel = tuple(text[first:last] for first, last in pairwise((end, *within)))
                lead = text[named_at:start] if named_at is not None and start - named_at < _LEAD_CHARS else ""
                excerpt = Excerpt(hit.doc_id, origin + start, text[start:end], subject, rank, record, lead, sequel)
                found.setdefault((subject, excerpt.shown), excerpt)
    return list(found.values())


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each sentence begins and ends. An item of a list counts as one."""
    gaps = sorted(gap.span() for pattern in (_SENTENCE_END, _ITEM) for gap in pattern.finditer(text))
    starts, ends = [0, *(end for _, end in gaps)], [*(start for start, _ in gaps), len(text)]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if text[start:end].strip()]


def _records(text: str, first: int, header: str) -> Iterator[_Piece]:
    delimiter = max(",;\t", key=header.count)
    for line in _LINE.finditer(text, first):
        if len(line[0]) > MAX_CHARS:
            yield from (_Piece(start, end, record=text[start:end]) for start, end in _fitted(text, *line.span()))
        elif line[0].strip() != header:
            names, values = (next(csv.reader([row], delimiter=delimiter)) for row in (header, line[0]))
            yield _Piece(*line.span(), record=_labelled(names, values) or line[0])


def _labelled(names: Sequence[str], values: Sequence[str]) -> str:
    if len(names) != len(values):
        return ""
    pairs = ((name.strip(), value.strip()) for name, value in zip(names, values, strict=True))
    return "; ".join(f"{name}: {value}" if name else value for name, value in pairs if value)


def _prose(text: str, is_rst: bool) -> Iterator[_Piece]:
    for block in _paragraphs(text, _sections(text, is_rst)):
        lines = list(_LINE.finditer(text, block.start, block.end))
        if len(lines) > 2 and all(line[0].startswith("|") and len(line[0]) <= MAX_CHARS for line in lines):
            names, _, *rows = (_CELL_BORDER.split(line[0].strip())[1:-1] for line in lines)
            for line, row in zip(lines[2:], rows, strict=True):
                yield _Piece(*line.span(), block.heading, record=_labelled(names, row) or line[0])
        else:
            for start, end in _fitted(text, block.start, block.end):
                yield block._replace(start=start, end=end, named_at=block.named_at if start == block.start else None)


def _paragraphs(text: str, sections: Sequence[_Section]) -> Iterator[_Piece]:
    """Cuts a text into paragraphs.

    Neighbours under one heading are joined while they fit, unless one of them is a table. A cut falls before a
    paragraph that introduces an example, rather than between the two.
    """
    for heading, named_at, blocks in sections:
        groups: list[list[_Range]] = []
        for before, (start, end) in pairwise([(0, 0), *blocks]):
            if groups and markup.belongs_to(text[start:end], text[slice(*before)]):
                groups[-1].append((start, end))
            else:
                groups.append([(start, end)])
        joined = _joined(text, [piece for group in groups for piece in _joined(text, group)])
        stops = tuple(end for _, end in blocks)
        for start, end in joined:
            yield _Piece(start, end, heading, None, named_at if start == blocks[0][0] else None, stops)


def _sections(text: str, is_rst: bool) -> list[_Section]:
    """Each heading, with the blocks under it. What is not printed is left out."""
    found, unprinted = [_Section("", None, [])], False
    for block in markup.BLOCK.finditer(text):
        start, end = block.start(), block.start() + len(block[0].rstrip())
        unprinted = is_rst and (markup.is_unprinted(text[start:end]) or (unprinted and text[start].isspace()))
        if unprinted:
            found.append(_Section(found[-1].heading, None, []))
            continue
        if named := markup.heading(text[start:end]):
            found.append(_Section(one_line(markup.plain(named[0])), start if markup.is_name(named[0]) else None, []))
            start += named[1]
        if start < end and not markup.is_label(text[start:end]):
            found[-1].blocks.append((start, end))
    return found


def _joined(text: str, pieces: Sequence[_Range]) -> list[_Range]:
    found: list[_Range] = []
    for start, end in pieces:
        if not found or end - found[-1][0] > MAX_CHARS or _has_table(text, found[-1][0], end):
            found.append((start, end))
        else:
            found[-1] = found[-1][0], end
    return found


def _has_table(text: str, start: int, end: int) -> bool:
    return text[start] == "|" or "\n|" in text[start:end]


def _fitted(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Pieces of about equal size, none over MAX_CHARS, that end at the best kind of break there is."""
    while end - start > MAX_CHARS:
        pieces = -((start - end) // MAX_CHARS)
        aim = start + (end - start) // pieces
        window = start + MAX_CHARS // 4, start + MAX_CHARS
        gaps = next(filter(None, ([gap.span() for gap in kind.finditer(text, *window)] for kind in _BREAKS)), None)
        last, following = min(gaps, key=lambda gap: abs(gap[0] - aim)) if gaps else (aim, aim)
        yield start, last
        start = following
    yield start, end
