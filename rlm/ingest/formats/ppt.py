"""Reads a PowerPoint 97-2003 presentation slide by slide, by Microsoft's specification [MS-PPT].

anydoc does not say where a slide ends, runs a table's cells together, and gives 106 for 10⁶.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import olefile

from rlm.ingest.formats import looks
from rlm.ingest.formats.decks import Slide, write_deck
from rlm.ingest.formats.grids import Cell, table_text
from rlm.ingest.formats.numerals import numeral
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import Picture
from rlm.ingest.skips import Skip

_SLIDE_ATOM, _SLIDE_ENTRY, _SHOW_SETTINGS, _SLIDE_LIST = 1007, 1011, 1017, 4080
_TEXT_REFERENCE, _TEXT_HEADER, _WIDE_TEXT, _TEXT_STYLES, _NARROW_TEXT = 3998, 3999, 4000, 4001, 4008
_NUMBERINGS, _STRING, _SLIDE_NUMBER, _TAG_DATA, _COMMENT = 4012, 4026, 4056, 5003, 12000
_GROUP, _SHAPE, _PICTURE_ENTRY, _OPTIONS, _TEXT_BOX, _ANCHOR, _MORE_OPTIONS = (
    0xF003,
    0xF004,
    0xF007,
    0xF00B,
    0xF00D,
    0xF00F,
    0xF122,
)
_PICTURE_OPTION, _TABLE_OPTION = 0x104, 0x39F
_TITLES, _NOTES = (0, 6), 2
_ENCRYPTED = 0xF3D1C4DF
# The bits that say which fields a paragraph's and a run's properties have, each with its length, in their order.
_PARAGRAPH_FIELDS = (
    *((0xF, 2), (0x80, 2), (0x10, 2), (0x40, 2), (0x20, 4), (0x800, 2), (0x1000, 2), (0x2000, 2), (0x4000, 2)),
    *((0x100, 2), (0x400, 2), (0x8000, 2), (0x100000, 2), (0x10000, 2), (0xE0000, 2), (0x200000, 2)),
)
_RUN_FIELDS = (
    (0xFFFF, 2),
    (0x10000, 2),
    (0x200000, 2),
    (0x400000, 2),
    (0x800000, 2),
    (0x20000, 2),
    (0x40000, 4),
    (0x80000, 2),
)
_TABS, _POSITION, _BULLET, _STYLE = 0x100000, 0x80000, 0xF, 0xFFFF
_SCHEMES = ("a.", "A.", "1)", "1.", "(i)", "i)", "i.", "I.", "(a)", "a)", "(A)", "A)", "(1)", "1", "(I)", "I)")


class _Record(NamedTuple):
    kind: int
    instance: int
    holds_records: bool
    body: memoryview

    def children(self) -> list["_Record"]:
        found, rest = [], self.body
        while len(rest) >= 8 and (self.holds_records or self.kind == _TAG_DATA):
            found.append(_record(rest))
            rest = rest[8 + len(found[-1].body) :]
        return found

    def find(self, kind: int) -> Iterator["_Record"]:
        """The outermost of this kind."""
        for child in self.children():
            yield from [child] if child.kind == kind else child.find(kind)

    def number(self, at: int = 0) -> int:
        return int.from_bytes(self.body[at : at + 4], "little")


def _record(data: memoryview) -> _Record:
    head, kind, length = struct.unpack_from("<HHI", data)
    if length > len(data) - 8:
        raise ValueError("a record is longer than its container")
    return _Record(kind, head >> 4, head & 15 == 15, data[8 : 8 + length])


def read(path: str, output: Output, encoding: str | None) -> None:
    with olefile.OleFileIO(path) as container:
        token, last_edit = struct.unpack_from("<12xII", container.openstream("Current User").read())
        if token == _ENCRYPTED:
            raise Skip("unreadable", "encrypted; save a copy without the password")
        stream = memoryview(container.openstream("PowerPoint Document").read())
        images = container.openstream("Pictures").read() if container.exists("Pictures") else b""
    places = _places(stream, last_edit)
    document = _record(stream[places[_record(stream[last_edit:]).number(16)] :])
    # A picture's file follows a header, an identifier and a tag.
    spans = [(entry.number(28), entry.number(20)) for entry in document.find(_PICTURE_ENTRY)]
    pictures = [images[start + 25 : start + size].__bytes__ for start, size in spans]
    notes = {entry.number(12): entry.number() for entry, _ in _listed(document, 2)}

    def slide(entry: _Record, outline: list[list[_Record]]) -> Slide | None:
        if entry.number() not in places:
            return None
        page = _record(stream[places[entry.number()] :])
        found = _slide(page, outline, pictures)
        for atom in page.find(_SLIDE_ATOM):
            if notes.get(atom.number(16)) in places:
                boxes = _record(stream[places[notes[atom.number(16)]] :]).find(_TEXT_BOX)
                found.notes += [text for box in boxes for role, text in [_text(box.children())] if role == _NOTES]
        return found

    write_deck(output, (slide(*entry) for entry in _listed(document, 0)))


def _places(stream: memoryview, edit: int) -> dict[int, int]:
    """Where each object's newest copy is. A quick save appends to the file and leaves the older ones in it."""
    places: dict[int, int] = {}
    seen = {0}
    while edit not in seen:
        seen.add(edit)
        atom = _record(stream[edit:])
        numbers = iter(_record(stream[atom.number(12) :]).body.cast("I"))
        for entry in numbers:
            for name, place in zip(range(entry & 0xFFFFF, (entry & 0xFFFFF) + (entry >> 20)), numbers, strict=False):
                places.setdefault(name, place)
        edit = atom.number(8)
    return places


def _listed(document: _Record, instance: int) -> list[tuple[_Record, list[list[_Record]]]]:
    """Each slide or page of notes, with the texts of its outline."""
    entries: list[tuple[_Record, list[list[_Record]]]] = []
    for listing in document.find(_SLIDE_LIST):
        for record in listing.children() if listing.instance == instance else ():
            if record.kind == _SLIDE_ENTRY:
                entries.append((record, []))
            elif record.kind == _TEXT_HEADER:
                entries[-1][1].append([record])
            elif entries and entries[-1][1]:
                entries[-1][1][-1].append(record)
    return entries


def _slide(page: _Record, outline: list[list[_Record]], pictures: Sequence[Picture]) -> Slide:
    def text_of(shape: _Record) -> tuple[int, str]:
        records = [record for box in shape.find(_TEXT_BOX) for record in box.children()]
        records = next((outline[each.number()] for each in records if each.kind == _TEXT_REFERENCE), records)
        return _text([*records, *shape.find(_NUMBERINGS)])

    def texts(group: _Record) -> Iterator[tuple[int, str]]:
        children = group.children()
        if children and _option(children[0], _TABLE_OPTION) & 1:
            cells = [(anchor.body, text_of(shape)[1]) for shape in children[1:] for anchor in shape.find(_ANCHOR)]
            yield -1, _table([(struct.unpack("<4i", box), text) for box, text in cells])
            return
        for child in children:
            yield from texts(child) if child.kind == _GROUP else [text_of(child)]

    numbers = {_option(shape, _PICTURE_OPTION) for shape in page.find(_SHAPE)}
    slide = Slide(
        hidden=any(settings.body[10] & 4 for settings in page.find(_SHOW_SETTINGS)),
        pictures=[picture for number, picture in enumerate(pictures, 1) if number in numbers],
    )
    for group in page.find(_GROUP):
        for role, text in texts(group):
            (slide.titles if role in _TITLES else slide.texts).append(text)
    for comment in page.find(_COMMENT):
        strings = [str(each.body, "utf-16-le", "replace") for each in comment.find(_STRING) if each.instance < 2]
        slide.comments.append(": ".join(strings))
    return slide


def _option(shape: _Record, name: int) -> int:
    for options in shape.children():
        if options.kind in (_OPTIONS, _MORE_OPTIONS):
            for code, value in struct.iter_unpack("<HI", options.body[: 6 * options.instance]):
                if code & 0x3FFF == name:
                    return int(value)
    return 0


def _table(shapes: list[tuple[tuple[int, ...], str]]) -> str:
    """A table is a group of boxes and lines, each given by its left, top, right and bottom."""
    boxes = sorted(
        (top, left, bottom, right, text) for (left, top, right, bottom), text in shapes if left < right and top < bottom
    )
    tops, lefts = sorted({box[0] for box in boxes}), {box[1] for box in boxes}
    rows: dict[int, list[Cell]] = {top: [] for top in tops}
    for top, left, bottom, right, text in boxes:
        across, down = sum(left <= x < right - 2 for x in lefts), sum(top <= y < bottom - 2 for y in tops)
        rows[top].append(Cell(text, across, down))
    return table_text(rows.values())


def _text(records: list[_Record]) -> tuple[int, str]:
    """What part the text plays on its slide, and the text."""
    found = {record.kind: record for record in records}
    if _WIDE_TEXT in found:
        # Lengths count a letter beyond the first 65,536 as two.
        text = "".join(map(chr, found[_WIDE_TEXT].body.cast("H")))
    else:
        text = str(found[_NARROW_TEXT].body, "latin-1") if _NARROW_TEXT in found else ""
    if not text or (_SLIDE_NUMBER in found and text == "*"):
        return -1, ""
    runs: list[looks.Run] = [(text, looks.PLAIN)]
    if _TEXT_STYLES in found:
        paragraphs, rest = _stretches(found[_TEXT_STYLES].body, len(text), _PARAGRAPH_FIELDS, 2)
        letters, _ = _stretches(rest, len(text), _RUN_FIELDS, 0)
        labels = _labels(text, paragraphs, letters, found[_NUMBERINGS].body) if _NUMBERINGS in found else {}
        heights = [(height > 0) - (height < 0) for fields in letters for height in [fields.get(_POSITION, 0)]]
        runs = [
            run
            for at, letter in enumerate(text)
            for run in ((labels.get(at, ""), looks.PLAIN), (letter, looks.Look(0 if letter.isspace() else heights[at])))
        ]
    text = looks.joined(runs).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return found[_TEXT_HEADER].number(), looks.with_ticks(text).replace("\v", "\n").replace("\r", "\n")


def _stretches(
    data: memoryview, length: int, fields: Sequence[tuple[int, int]], lead: int
) -> tuple[list[dict[int, int]], memoryview]:
    """The properties of each letter, by their bits, and the data after them. A paragraph's depth is under 0."""
    letters: list[dict[int, int]] = []
    while len(letters) <= length and len(data) >= 8 + lead:
        count, mask = struct.unpack_from(f"<I{lead}xI", data)
        stated, data = {0: int.from_bytes(data[4 : 4 + lead], "little")}, data[8 + lead :]
        for bits, size in fields:
            if mask & bits:
                stated[bits] = int.from_bytes(data[:size], "little", signed=True)
                data = data[size + (4 * stated[bits] if bits == _TABS else 0) :]
        letters += [stated] * min(count, length + 1)
    return letters + [{0: 0}] * (length - len(letters)), data


def _labels(
    text: str, paragraphs: list[dict[int, int]], letters: list[dict[int, int]], data: memoryview
) -> dict[int, str]:
    """The automatic numbers, by the offset of their paragraphs. A run's style says which of the numberings is its."""
    numberings: list[tuple[int, int] | None] = []
    while len(data) >= 12:
        mask, at = int.from_bytes(data[:4], "little"), 4
        at += 2 if mask & 0x800000 else 0
        numbered, at = (data[at], at + 2) if mask & 0x2000000 else (0, at)
        scheme, at = (struct.unpack_from("<HH", data, at), at + 4) if mask & 0x1000000 else ((3, 1), at)
        numberings.append((scheme[0], scheme[1]) if numbered else None)
        at += 8 if int.from_bytes(data[at : at + 4], "little") & 0x100000 else 4
        data = data[at + 4 + (2 if data[at] & 0x40 else 0) + (4 if data[at] & 0x20 else 0) :]
    labels, start = {}, 0
    counts: dict[int, tuple[tuple[int, int], int]] = {}
    for paragraph in text.split("\r"):
        if paragraph:
            depth, index = paragraphs[start][0], letters[start].get(_STYLE, 0) >> 10 & 15
            before, counts = counts.get(depth), {level: count for level, count in counts.items() if level < depth}
            if index < len(numberings) and (numbering := numberings[index]) and paragraphs[start].get(_BULLET, 1) & 1:
                counts[depth] = numbering, before[1] + 1 if before and before[0] == numbering else numbering[1]
                form = _SCHEMES[numbering[0] if numbering[0] < len(_SCHEMES) else 3]
                labels[start] = form.replace(style := form.strip("()."), numeral(counts[depth][1], style)) + " "
        start += len(paragraph) + 1
    return labels
