"""Reads an RTF file through anydoc, once what anydoc would drop is rewritten as `converted` explains."""

import re

from rlm.ingest.formats import charsets, looks
from rlm.ingest.formats.converted import ASIDE, BOXES, write_converted
from rlm.ingest.formats.output import Output

_WORDS = {
    b"super": rb"\b\i0",
    b"sub": rb"\b0\i",
    b"nosupersub": rb"\b0\i0",
}
# An escaped backslash is matched so as to be passed over.
_LOOK = re.compile(rb"\\\\|\\(b|i|super|sub|nosupersub|up|dn|deleted|v)(-?\d{1,9})?(?![a-z\d])")
_ASIDES = re.compile(rb"\{(?:\\\*)?\\(annotation|header|footer)[lrf]?(?![a-z])")
_BOX = re.compile(rb"\{\\field(?![a-z])(?=(?:(?!\\field).){0,600}?FORMCHECKBOX((?:(?!\\field).){0,1200}))", re.DOTALL)
_BINARY = re.compile(rb"\\bin(\d{1,10}) ?")
_SYMBOL = re.compile(rb"\{\\field(?![a-z])(?=[^}]{0,300}?SYMBOL (\d{2,3}) \\\\f)")


def read(path: str, output: Output, encoding: str | None) -> None:
    data = charsets.whole(path)
    write_converted(rewritten(data), "rtf", output)
    if not data.rstrip(b"\0 \t\r\n\x1a").endswith(b"}"):
        output.gap("the file is truncated, so text may be missing")


def rewritten(data: bytes) -> bytes:
    pieces, at = [], 0
    while binary := _BINARY.search(data, at):
        end = binary.end() + int(binary[1])
        pieces += [_rewritten(data[at : binary.start()]), data[binary.start() : end]]
        at = end
    return b"".join([*pieces, _rewritten(data[at:])])


def _rewritten(text: bytes) -> bytes:
    text = _LOOK.sub(_look, text)
    text = _SYMBOL.sub(lambda field: rb"{\b\i\uc0\u%s }" % field[1] + field[0], text)
    text = _BOX.sub(lambda field: _box(field[1]) + field[0], text)
    return _ASIDES.sub(
        lambda group: rb"{\footnote\plain " + _escaped(ASIDE % group[1].decode().replace("annotation", "comment")), text
    )


def _look(found: re.Match[bytes]) -> bytes:
    word, number = found.groups()
    if word in (b"up", b"dn"):
        word = b"nosupersub" if int(number or 6) < looks.LEAST_SHIFT else b"super" if word == b"up" else b"sub"
    elif word in (b"deleted", b"v"):
        return rb"\strike" + (number or b"")
    elif word in (b"b", b"i"):
        # A word that changes nothing which is read, and leaves a raised run raised.
        return rb"\ul0"
    return _WORDS[b"nosupersub" if number == b"0" else word] if word else found[0]


def _box(field: bytes) -> bytes:
    """A form's check box, as RTF text.

    Nothing if the file does not say whether it is ticked. A result of 25 leaves that to the default.
    """
    stated = dict(re.findall(rb"\\ff(res|defres|type)(\d+)", field))
    result = stated.get(b"res", b"25")
    return _escaped(BOXES[(stated.get(b"defres") if result == b"25" else result) == b"1"]) if stated else b""


def _escaped(text: str) -> bytes:
    return re.sub(rb"[{}]", rb"\\\g<0>", text.encode())
