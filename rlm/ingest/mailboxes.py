"""Opens an mbox file as a stream of its messages."""

import io
import re
from collections.abc import Callable, Iterator

from rlm.ingest.skips import Skip

# Not every program quotes a body's "From ", so a message's first line must have a time, and a header after it.
_START = rb"From \S* [^\n]{0,60}?\d:\d\d[^\n]{0,40}\n(?=>?[!-9;-~]{1,80}:|>From )"
_NEXT = re.compile(rb"\n" + _START)
_QUOTED = re.compile(rb"\n>(>*From )")
_MOST_BYTES = 256 * 2**20
_BLOCK = 2**20
_LONGEST_START = 1024

is_mbox = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,8}" + _START).match


def messages(head: bytes, read: Callable[[int], bytes]) -> Iterator[tuple[str, Callable[[int], bytes] | Skip]]:
    """Yields each message's name, with its reader or the reason to skip it.

    Each is named for its place in the file, which stays the same as more arrive.
    """
    for number, message in enumerate(_split(head, read), 1):
        if message is None:
            yield f"{number}.eml", Skip("too large", f"a message of over {_MOST_BYTES >> 20} MB")
        else:
            yield f"{number}.eml", io.BytesIO(_QUOTED.sub(rb"\n\1", message)).read


def _split(head: bytes, read: Callable[[int], bytes]) -> Iterator[bytes | None]:
    first = is_mbox(head)
    held, searched, overlong = bytearray(head[first.end() if first else 0 :]), 0, False
    while True:
        while start := _NEXT.search(held, searched):
            yield None if overlong else bytes(held[: start.start()])
            del held[: start.end()]
            searched, overlong = 0, False
        if not (block := read(_BLOCK)):
            yield None if overlong else bytes(held)
            return
        if len(held) > _MOST_BYTES:
            del held[:-_LONGEST_START]
            overlong = True
        searched = max(0, len(held) - _LONGEST_START)
        held += block
