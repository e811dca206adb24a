"""Reads a Word 97-2003 document through anydoc, once what anydoc would drop is rewritten as `converted` explains.

The offsets and property codes are those of Microsoft's specification [MS-DOC]. No rewriting changes a length.
"""

import io
import re
import struct
from collections.abc import Iterator

import olefile

from rlm.ingest.formats import charsets, looks
from rlm.ingest.formats.converted import BOXES, write_converted
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip

_WORD_97 = 0xC1
_ENCRYPTED, _SECOND_TABLE = 0x100, 0x200
_STORY_LENGTHS, _STYLES, _RUN_PAGES, _PIECES = 0x4C, 0xA2, 0xFA, 0x1A2
_STORIES = ("", "", "header or footer", "", "comment", "", "text box", "text box")
"""In their order in the text. Those with no name are anydoc's to read."""

_BOLD, _ITALIC, _STRIKE, _UNDERLINE = 0x0835, 0x0836, 0x0837, 0x2A3E
_DELETED, _HIDDEN, _DOUBLE_STRIKE, _SCRIPT, _SHIFT = 0x0800, 0x083C, 0x2A53, 0x2A48, 0x4845
_SPECIAL, _SYMBOL, _DATA_PLACE = 0x0855, 0x6A09, 0x6A03
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_BOX_FIELD = re.compile("\x13 *FORMCHECKBOX *\x01\x14?\x15")
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")


def read(path: str, output: Output, encoding: str | None) -> None:
    file = io.BytesIO(charsets.whole(path))
    with olefile.OleFileIO(file, write_mode=True) as container:
        main = bytearray(container.openstream("WordDocument").read())
        version, flags = struct.unpack_from("<2xH6xH", main)
        if flags & _ENCRYPTED:
            raise Skip("unreadable", "encrypted; save a copy without the password")
        if version < _WORD_97 - 1:
            raise Skip("unreadable", "a document of Word 95 or earlier, which rlm does not read; save it as .docx")
        name = "1Table" if flags & _SECOND_TABLE else "0Table"
        table = bytearray(container.openstream(name).read())
        stories = list(_stories(main, table))
        _rewrite_runs(main, table, container.openstream("Data").read() if container.exists("Data") else b"")
        _rewrite_styles(_part(main, table, _STYLES))
        container.write_stream("WordDocument", bytes(main))
        container.write_stream(name, bytes(table))
        data = file.getvalue()
    write_converted(data, "doc", output)
    for kind, text in stories:
        output.mark(kind)
        output.paragraph(f"Comment: {text}" if kind == "comment" else text)


def _part(main: bytearray, table: bytearray, entry: int) -> memoryview:
    start, length = struct.unpack_from("<II", main, entry)
    return memoryview(table)[start : start + length]


def _stories(main: bytearray, table: bytearray) -> Iterator[tuple[str, str]]:
    """The paragraphs of the headers, comments and text boxes."""
    pieces = _part(main, table, _PIECES)
    while pieces[0] == 1:
        pieces = pieces[3 + struct.unpack_from("<H", pieces, 1)[0] :]
    count = (struct.unpack_from("<I", pieces, 1)[0] - 4) // 12
    bounds = struct.unpack_from(f"<{count + 1}I", pieces, 5)
    text = ""
    for at in range(count):
        (place,) = struct.unpack_from("<2xI", pieces, 9 + 4 * count + 8 * at)
        length = bounds[at + 1] - bounds[at]
        if place & 2**30:
            text += main[(place - 2**30) // 2 :][:length].decode("cp1252", "replace")
        else:
            # Places count a letter beyond the first 65,536 as two.
            text += "".join(map(chr, memoryview(main)[place : place + 2 * length].cast("H")))
    for kind, length in zip(_STORIES, struct.unpack_from("<8I", main, _STORY_LENGTHS), strict=True):
        story, text = text[:length], text[length:]
        if kind:
            story = story.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
            story = _FIELD_CODE.sub("", story).replace("\x07\x07", "\r").replace("\x07", " | ").replace("\v", "\n")
            lines = [line for each in story.split("\r") if (line := re.sub("[\0-\x08\x0c-\x1f]", "", each).strip())]
            yield from ((kind, line) for line in (dict.fromkeys(lines) if "header" in kind else lines))


def _rewrite_runs(main: bytearray, table: bytearray, fields: bytes) -> None:
    index = _part(main, table, _RUN_PAGES)
    count = (len(index) - 4) // 8
    for number in struct.unpack_from(f"<{count}I", index, 4 + 4 * count):
        page = memoryview(main)[512 * (number & 0x3FFFFF) :][:512]
        runs = page[511]
        bounds = struct.unpack_from(f"<{runs + 1}I", page)
        # Runs that look alike share their properties, which must be rewritten only once.
        places = [2 * place for place in page[4 + 4 * runs : 4 + 5 * runs]]
        found = {place: _rewrite(page[place + 1 : place + 1 + page[place]]) for place in set(places) if place}
        for start, end, place in zip(bounds, bounds[1:], places, strict=False):
            stated = found.get(place, {})
            if _SYMBOL in stated:
                main[start:end] = main[start:end].replace(b"(", stated[_SYMBOL][2:3])
            elif _DATA_PLACE in stated:
                _rewrite_box(main, start, end - start, fields[int.from_bytes(stated[_DATA_PLACE], "little") :][:200])


def _rewrite_box(main: bytearray, at: int, width: int, field: bytes) -> None:
    """If the letter at this place holds the data of a form's box, writes the box in place of its field."""
    if width not in (1, 2) or len(field) < 80:
        return
    codec, start = "utf-16-le" if width == 2 else "latin-1", max(0, at - 20 * width)
    if box := _BOX_FIELD.search(main[start : at + 3 * width].decode(codec, "replace")):
        flags, name_length = struct.unpack_from("<72xH4xH", field)
        # A result of 25 leaves it to the default.
        result = flags >> 2 & 31
        ticked = field[82 + 2 * name_length :][:1] == b"\1" if result == 25 else result == 1
        # The rest becomes optional hyphens, which show nothing.
        text = f"\x1f{BOXES[ticked]}".ljust(len(box[0]), "\x1f")
        main[start + width * box.start() : start + width * box.end()] = text.encode(codec)


def _rewrite_styles(sheet: memoryview) -> None:
    header, count, base = struct.unpack_from("<3H", sheet)
    at = 2 + header
    for _ in range(count):
        (length,) = struct.unpack_from("<H", sheet, at)
        style, at = sheet[at + 2 : at + 2 + length], at + 2 + length + length % 2
        # The properties of letters come last: first of all in a character's style, after a paragraph's or a table's.
        if length and (groups := {2: 1, 1: 2, 3: 3}.get(style[2] & 15)):
            rest = style[base + 4 + 2 * struct.unpack_from("<H", style, base)[0] :]
            for _ in range(groups):
                size = int.from_bytes(rest[:2], "little")
                properties, rest = rest[2 : 2 + size], rest[2 + size + size % 2 :]
            _rewrite(properties)


def _rewrite(properties: memoryview) -> dict[int, bytes]:
    """Rewrites a run's properties in place, and returns them as they were."""
    stated, places, at = {}, {}, 0
    while at + 2 < len(properties):
        code = int.from_bytes(properties[at : at + 2], "little")
        end = at + 2 + (_OPERAND_BYTES[code >> 13] or 1 + properties[at + 2])
        operand = stated[code] = bytes(properties[at + 2 : end])
        places[code], new = at, None
        if code in (_BOLD, _ITALIC):
            new = _UNDERLINE, 0
        elif code == _SCRIPT:
            new = {1: (_BOLD, 1), 2: (_ITALIC, 1)}.get(operand[0], (_BOLD, 0))
        elif code in (_DELETED, _HIDDEN, _DOUBLE_STRIKE) and operand[0] & 1:
            new = _STRIKE, 1
        if new:
            struct.pack_into("<HB", properties, at, *new)
        at = end
    if _SYMBOL in stated:
        struct.pack_into("<HBHB", properties, places[_SYMBOL], _BOLD, 1, _ITALIC, 1)
        if _SPECIAL in stated:
            properties[places[_SPECIAL] + 2] = 0
    shift = int.from_bytes(stated.get(_SHIFT, b""), "little", signed=True)
    if abs(shift) >= looks.LEAST_SHIFT:
        # The new property is a byte shorter. It goes last, and a lone byte after it is no property.
        rest = bytes(properties[places[_SHIFT] + 4 :])
        properties[places[_SHIFT] :] = rest + struct.pack("<HBx", _BOLD if shift > 0 else _ITALIC, 1)
    return stated
