"""Turns what a command printed into UTF-8, where Windows has it print otherwise."""

import codecs
import itertools
import sys
from collections.abc import Iterable, Iterator

from rlm.ingest.encodings import declared
from rlm.store.blobs import mended

CODE_PAGE = "oem" if sys.platform == "win32" else None
"""What cmd and the system's own programs write to a pipe."""


def as_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Converts a command's output to blocks of UTF-8 that can be staged. Line ends stay as they are."""
    blocks = iter(blocks)
    head = next(blocks, b"")
    blocks = itertools.chain([head], blocks)
    # By the mark alone: the zeros in `find -print0` must not be taken for UTF-16.
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and (declared(head) or "").startswith("utf-16"):
        return _recoded(blocks, "utf-16")
    return _either(blocks, CODE_PAGE) if CODE_PAGE else mended(blocks)


def _either(blocks: Iterator[bytes], code_page: str) -> Iterator[bytes]:
    """Yields the blocks as UTF-8. The first bytes beyond ASCII decide between UTF-8 and the code page."""
    for block in blocks:
        if block.isascii():
            yield block
            continue
        if block[:-3].isascii():
            block += next(blocks, b"")
        rest = itertools.chain([block], blocks)
        text = codecs.utf_8_decode(block, "replace", False)[0]
        strays = text.count("\ufffd")
        wide = len(text) - len(text.encode("ascii", "ignore")) - strays
        yield from mended(rest) if wide > strays else _recoded(rest, code_page)


def _recoded(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    return map(str.encode, codecs.iterdecode(blocks, encoding, "replace"))
