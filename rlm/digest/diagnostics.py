"""Finds compilers' and linters' errors, counts them by code and file, and ranks the rare before the common."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from rlm.digest.excerpts import DETAIL, EVIDENCE, FIRST_FAILURE, NEEDLESS, OTHER, Line, rank_all
from rlm.digest.page import clip, size
from rlm.digest.routine import LIBRARY

_PLACE = r"(?P<file>(?:[A-Za-z]:)?[^\s:(]+\.\w+)(?::\[?|\()(?P<line>\d+)(?P<column>[:,]\d+)?[\])]?"
_IN_ONE_LINE = re.compile(rf"(?P<tag>\[(?:ERROR|WARNING)\] |  )?{_PLACE}(?::| -)? +(?P<message>\S.*)")
_ARROW = re.compile(rf" *--> {_PLACE}$")
_UNDER_A_FILE = re.compile(r" +(?P<line>\d+):\d+ +(?P<message>(?:error|warning) .*)")
_LEVEL_OR_CODE = re.compile(r"(?:fatal )?(?:error|warning)\b|[A-Z]{1,5}\d{3,4}\b")
_LEAD_IN = re.compile(r"In file included from | +from \S+[:,]$|\S+: (?:In|At) \w+|\S+: +(?:recursively )?required ")
_NOTE = re.compile(r"\S+:\d+: +note: ")
_CARETS = re.compile(r"[\s|]*[~^]+[\s~^]*$")
_CODES = re.compile(
    r"^(?:(?:error|warning)[ \[])?([A-Z]{1,5}\d{3,4})\b|\[(-W[\w=+,-]+|[a-z][\w-]+)\]$|(?:  | \()([a-z@][\w/@-]+)\)?$"
)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`|‘[^’]*’|\d+")
_RARE = 3
_LEAST_COUNTED = 6
_LEADING_LINES = 10
_PLACES_BYTES = 1500
_MOST_CODES = 25
_MOST_FILES = 8


class Diagnostic:
    def __init__(self, file: str, place: str, message: str, lines: list[Line]) -> None:
        self.file, self.place, self.lines = file, place, lines
        self.message = " ".join(message.split())
        self.headline = lines[-1]
        self.heading: Line | None = None
        """The line that names the file, where that is given once for several."""
        self.is_warning = message.startswith("warning") or self.headline.text.startswith("[WARNING]")
        code = _CODES.search(message)
        self.code = next(filter(None, code.groups())) if code else _QUOTED.sub("…", self.message)

    def says(self) -> str:
        """Its message, labels and notes, without the places and the source that it quotes."""
        body = [line.text for line in self.lines if line.index > self.headline.index and line.rank is None]
        quoted = {text for text, below in pairwise(body) if _CARETS.match(below)}
        said = (text for text in body if text not in quoted and not re.match(r" *(?:\d+ +[-+|]|--> )", text))
        return " ".join([self.message, *re.sub(r"\S+:\d+:|[-+|^~]", " ", " ".join(said)).split()])


def find(lines: list[Line]) -> list[Diagnostic]:
    """Finds the diagnostics among the lines that have no rank yet."""
    found: list[Diagnostic] = []
    current: Diagnostic | None = None
    lead_in: list[Line] = []
    heading: Line | None = None
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if line.rank is not None:
            current = None
        elif _LEAD_IN.match(line.text):
            lead_in.append(line)
        elif opened := _opened(line, following, heading, lead_in):
            current, lead_in = opened, []
            found.append(opened)
        elif current and _continues(current, line):
            current.lines += [*lead_in, line]
            lead_in = []
        else:
            current, lead_in = None, []
            heading = line if re.fullmatch(r"\S.*\.\w+", line.text) else heading
    return found


def _opened(line: Line, following: Line | None, heading: Line | None, lead_in: list[Line]) -> Diagnostic | None:
    if line.text[:1].strip() and following and (arrow := _ARROW.match(following.text)):
        if line.text.startswith(("note: ", "help: ")):
            return None
        return Diagnostic(arrow["file"], arrow["line"], line.text, [line])
    if heading and (listed := _UNDER_A_FILE.match(line.text)):
        opened = Diagnostic(heading.text, listed["line"], listed["message"], [line])
        opened.heading = heading
        return opened
    match = _IN_ONE_LINE.match(line.text)
    if not match or _NOTE.match(line.text):
        return None
    # Go and Maven give no level, and some linters only a rule's name.
    terse = match["file"].endswith((".go", ".java")) or _CODES.search(match["message"])
    if not (_LEVEL_OR_CODE.match(match["message"]) or (terse and match["column"] and match["tag"] != "  ")):
        return None
    # An error in a system header is the fault of the user's line that led there.
    places = (_IN_ONE_LINE.match(one.text) for one in [line, *lead_in])
    own = next((place for place in places if place and not LIBRARY.search(place["file"])), match)
    return Diagnostic(own["file"], own["line"], match["message"], [*lead_in, line])


def _continues(current: Diagnostic, line: Line) -> bool:
    if line.number != current.lines[-1].number + 1 and not _NOTE.match(line.text):
        return False
    in_paragraph = len(current.lines) > 1 and _ARROW.match(current.lines[1].text)
    return bool(line.text and (in_paragraph or line.text[0] in " \t" or _NOTE.match(line.text)))


def rank(found: list[Diagnostic]) -> None:
    """Ranks the diagnostics' lines.

    One of each kind is needed, as are those of a rare code. Other messages are shown if there is room.
    """
    counts = Counter(one.code for one in found)
    messages: set[str] = set()
    kinds: set[tuple[str, str]] = set()
    files: set[str] = set()
    first_error = next((one for one in found if not one.is_warning), None)
    for order, one in enumerate(sorted(found, key=lambda one: (one.is_warning, counts[one.code]))):
        rank_all(_system_lines(one), NEEDLESS, 0)
        says = one.says()
        kind = one.code, _QUOTED.sub("", says)
        if one is first_error:
            need = FIRST_FAILURE
        elif kind not in kinds or counts[one.code] <= _RARE or len(found) < _LEAST_COUNTED:
            need = EVIDENCE
        else:
            need = DETAIL if says not in messages or one.file not in files else NEEDLESS
        # Among details, the first in each file goes ahead, so that no file is known only by its count.
        position = order if need != DETAIL or one.file not in files else len(found) + order
        own = [line for line in one.lines if line.rank is None]
        rank_all(own, need, position)
        if need < OTHER:
            rank_all((line for line in own[_LEADING_LINES:] if line is not one.headline), OTHER, position)
        if one.heading:
            one.heading.rank = min(one.heading.rank or (NEEDLESS, 0), (need, position))
        messages.add(says)
        kinds.add(kind)
        files.add(one.file)


def _system_lines(one: Diagnostic) -> Iterator[Line]:
    """The notes and steps that lie in system headers, with the source that they quote."""
    within = False
    for line in one.lines:
        if line.text[:1] != " " or _LEAD_IN.match(line.text):
            within = line is not one.headline and bool(LIBRARY.search(line.text.partition(": ")[0]))
        if within:
            yield line


def counts(found: list[Diagnostic]) -> list[str]:
    """A line for each code, commonest first, with each file's line numbers if all of them fit."""
    if len(found) < _LEAST_COUNTED:
        return []
    by_code: dict[str, dict[str, list[str]]] = {}
    for one in found:
        by_code.setdefault(one.code, {}).setdefault(one.file, []).append(one.place)
    ordered = sorted(by_code.items(), key=lambda entry: -sum(map(len, entry[1].values())))[:_MOST_CODES]
    rows = [_row(code, files, with_places=True) for code, files in ordered]
    if sum(map(size, rows)) > _PLACES_BYTES:
        rows = [_row(code, files, with_places=False) for code, files in ordered]
    if len(by_code) > _MOST_CODES:
        rows.append(f"and {len(by_code) - _MOST_CODES:,} rarer codes")
    by_file = Counter(one.file for one in found)
    if len(by_file) > 1:
        rows.append(
            f"By file: {_most_first([(f'{clip(file, 80)} {count:,}') for file, count in by_file.most_common()])}"
        )
    return [f"{len(found):,} errors and warnings are in this output. By code:", *rows]


def _row(code: str, files: dict[str, list[str]], *, with_places: bool) -> str:
    entries = []
    for file, places in sorted(files.items(), key=lambda entry: -len(entry[1])):
        detail = f":{','.join(dict.fromkeys(places))}" if with_places else f" {len(places):,}"
        entries.append(clip(file, 80, ending=0.8) + detail)
    return f"{sum(map(len, files.values())):,}x {clip(code, 80)} in {_most_first(entries)}"


def _most_first(entries: list[str]) -> str:
    more = f" and {len(entries) - _MOST_FILES:,} more files" if len(entries) > _MOST_FILES else ""
    return "; ".join(entries[:_MOST_FILES]) + more
