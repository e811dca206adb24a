"""Parses a stretch of a log for its patterns alone, so that one entry can stand for all that differ only in ids."""

import itertools
import re

import numpy as np
from numpy.typing import NDArray

from rlm.sql.logs.entries import STARTS_TRACE, Dialect, Entries, cleaned, parse, parse_lines
from rlm.sql.logs.formats import FORMATS, Format
from rlm.sql.logs.shapes import plain_shapes

# A wrapped line may be part of another, and a W3C log's status cannot be told from its other numbers.
_THINNED = ("text", "json", "logfmt")
_MOST_TELLING = 12
_OUTCOME = re.compile(rb'(?:" |(?:status|code)\\?"?[=: ] ?-?)(0+)')
_ESCAPE_OR_FIELD = re.compile(
    rb'\\([^\s"]{1,5})|(?i:level|severity|priority|lvl|process|\b(?:l|s|at)\b)\w*"? ?[:=] ?(?:\{"\w+": ?)?"?([^\s",]+)'
)

Numbers = NDArray[np.int64]


def distinct_entries(text: str, first_line: int, dialect: Dialect) -> tuple[Entries, list[int]]:
    """The entries without most repeats, and how many of the same level, process and pattern each stands for.

    A line that is like an entry in all but a damaged stamp, such as 09:0p:01, may be counted as one.
    """
    main = FORMATS.get(dialect.format or "")
    if main and main.height == 1 and main.body in _THINNED and (found := _thinned(text, first_line, dialect, main)):
        return found
    entries = parse(text, first_line, dialect)
    return entries, [1] * len(entries.lines)


def _thinned(text: str, first_line: int, dialect: Dialect, main: Format) -> tuple[Entries, list[int]] | None:
    data = cleaned(text).rstrip("\n").encode(errors="replace")
    shapes = plain_shapes(data)
    firsts: dict[bytes, int] = {}
    alike = np.fromiter(map(firsts.setdefault, shapes, itertools.count()), np.int64, len(shapes))
    if 2 * len(firsts) > len(shapes):
        return None
    codes = np.frombuffer(data, np.uint8)
    starts = np.concatenate([[0], np.flatnonzero(codes == ord("\n")) + 1])

    def line(at: int) -> bytes:
        return data[starts[at] : starts[at] + len(shapes[at])]

    telling = {at: places for shape, at in firsts.items() if (places := _telling(line(at), shape, main)) is not None}
    if not telling:
        return None
    heads = np.isin(alike, list(telling), kind="table")
    # A line is a whole entry only if a header follows it.
    is_whole = heads & np.append(heads[1:], True)
    whole = np.flatnonzero(is_whole)
    _, chosen, counts = np.unique(
        _keys(alike[whole], starts[whole], codes, telling), return_index=True, return_counts=True
    )
    repeats = dict(zip((whole[chosen] + first_line).tolist(), counts.tolist(), strict=True))
    kept = np.union1d(whole[chosen], np.flatnonzero(~is_whole))
    entries = parse_lines(b"\n".join(map(line, kept.tolist())).decode(), (kept + first_line).tolist(), dialect)
    # A trace with a header on each line is joined to an earlier entry, which may have been left out.
    folded = main.heads_every_line and STARTS_TRACE.search("\n".join(entries.columns["message"]))
    if folded or not repeats.keys() <= set(entries.lines):
        return None
    return entries, [repeats.get(number, 1) for number in entries.lines]


def _telling(line: bytes, shape: bytes, format: Format) -> list[int] | None:
    """Where the shape hides what may be a level, a process or an outcome. None if the line must be read itself."""
    text = "\n" + line.decode()
    if not (header := format.regex.match(text)):
        return None
    spans = [found.span(1) for found in _OUTCOME.finditer(shape)]
    if format.body == "text":
        named = [header.span(name) for name in ("level", "process") if header.re.groupindex.get(name) and header[name]]
        spans += [(len(text[1:start].encode()), len(text[1:end].encode())) for start, end in named]
    else:
        spans += [found.span(found.lastindex or 0) for found in _ESCAPE_OR_FIELD.finditer(shape)]
    places = [at for start, end in spans for at in range(start, end) if shape[at] == ord("0")]
    return places if len(places) <= _MOST_TELLING else None


def _keys(alike: Numbers, starts: Numbers, codes: NDArray[np.uint8], telling: dict[int, list[int]]) -> Numbers:
    """Equal for lines of one shape that have the same bytes in its telling places."""
    keys = alike
    for nth in range(max(map(len, telling.values()))):
        places = np.full(max(telling) + 1, -1)
        for first, found in telling.items():
            if nth < len(found):
                places[first] = found[nth]
        if nth % 4 == 3:
            # Renumbered, before they outgrow 64 bits.
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys << 8 | codes[starts + places[alike]] * (places[alike] >= 0)
    return keys
