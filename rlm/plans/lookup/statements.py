"""Cuts text into the smallest pieces worth quoting: sentences, table rows, log lines and lines of code."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm.search.terms import STOPWORDS

MAX_CHARS = 500

_HEADING = re.compile(r"#{1,6} +\S")
_RULE = re.compile(r"[\s|:=~*_+-]*$|\s*```[\w-]*\s*$")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+")
_MARGIN = re.compile(r"\s*(?:(?:#+|//+|>+)\s+)?")
_LOG = re.compile(
    r".{0,32}\d\d:\d\d:\d\d|\W*(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|\d{4}-\d\d-\d\d|\d{6} \d{6}"
)
_CODE = re.compile(
    r"\s[-+*|:]?=\s|[{\[(]\s*$|\w\(.*\)\s*[;:]\s*$|^\s*(?:def|class|return|import|from \S+ import) \S+$"
    r"|[\w\])>/] {2,}\S|^\s*\[?--\w"
)
_FIELD = re.compile(r"\s*[\w.\"-]+(?: \w+)?(?::\s|\s*=)")
_WORD = re.compile(r"\W*(?:[^\W\d_]+(?:\W{1,3}[^\W\d_]+)*|\d[\d,.]*)\W*")
_OPENER = re.compile(r"(?:The|An?|This|These|There|It|In|On|At|For|Every|Each|According|During|Our|His|Her)\s")
_END = re.compile(r"(?<!\.)\.(?=\s)|[.!?]+[\"'”’)\]*_]*(?=\s+(?![a-z\s]))|[。！？]")
_ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|Mrs?|Ms|Dr|St|Mt|Prof|Capt|Rev|Gen|Lt|Col|No|Fig|Inc|Ltd|vs|cf|viz|lbs?|[a-z]\.[a-z])$"
)
_PRONOUN = re.compile(r"\W*(?:It|Its|He|His|She|Her|They|Their|This|That|These|Those)\b")


@dataclass(frozen=True, slots=True)
class Statement:
    start: int
    end: int
    text: str
    frame: tuple[str, ...]
    """What it is about: its heading, its table's header, the lines it is nested in, a pronoun's antecedent."""
    before: str
    """The sentence before it in the same paragraph."""
    labelled: str = ""
    """A table's row, with each cell after its column's name."""


def split_statements(text: str, offset: int = 0, *, records: bool = False, columns: str = "") -> Iterator[Statement]:
    """`offset` is where `text` starts in its document. `records` are a line each; `columns` is their CSV header."""
    heading, header = "", columns
    parents: list[tuple[int, str]] = []
    for start, end in _blocks(text, records):
        block = text[start:end]
        if not records and _HEADING.match(block):
            heading, header, parents = block.lstrip("# "), "", []
        row = bool(columns) or block.lstrip().startswith("|")
        header = header if row else ""
        indent = len(block) - len(block.lstrip()) + bool(_ITEM.match(block))
        parents = [parent for parent in parents if parent[0] < indent]
        frame = tuple(part for part in (heading, header, *(line for _, line in parents[-2:])) if part)
        before = ""
        for first, last in _sentences(block, whole=records or row or not _is_prose(block.partition("\n")[0])):
            sentence = block[first:last]
            antecedent = (before,) if before and _PRONOUN.match(sentence) else ()
            labelled = _label(header, block) if header and len(block) <= MAX_CHARS else ""
            place = offset + start
            yield Statement(place + first, place + last, sentence, frame + antecedent, before, labelled)
            before = sentence
        header = header or (block if row else "")
        parents.append((indent, before))


def _label(header: str, row: str) -> str:
    if header.lstrip().startswith("|"):
        names, cells = (re.split(r"(?<!\\)\|", line) for line in (header, row))
    else:
        delimiter = max("\t;,", key=header.count)
        names, cells = (next(csv.reader([line.replace("\r", " ")], delimiter=delimiter)) for line in (header, row))
    pairs = ((name.strip(), cell.strip()) for name, cell in zip(names, cells, strict=False))
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)


def _blocks(text: str, records: bool) -> Iterator[tuple[int, int]]:
    """Single lines, and runs of lines that are one hard-wrapped paragraph."""
    lines = text.split("\n")
    start = position = 0
    for number, line in enumerate(lines):
        end = position + len(line)
        following, after = [*lines[number + 1 : number + 3], "", ""][:2]
        if records or not _wraps(line, following, after):
            if not _RULE.match(text[start:end]):
                yield start, end
            start = end + 1
        position = end + 1


def _wraps(line: str, following: str, after: str) -> bool:
    """Whether `following` carries on from `line`."""
    if len(line.strip()) < 25 or not (_is_prose(line) and _is_prose(following)) or _ITEM.match(following):
        return False
    if _comment_mark(line) != _comment_mark(following) or (_FIELD.match(line) and _FIELD.match(following)):
        return False
    line, following = line[_skip(_MARGIN, line) :], following[_skip(_MARGIN, following) :]
    first = line.partition(" ")[0]
    if following.startswith(f"{first} ") and first.lower() not in STOPWORDS:
        # A list of commands, most likely.
        return False
    if following[:1].isupper() and not _END.search(f"{line[-6:]} A"):
        # Titles and inserted lines lack the full stop that would part them from their neighbours.
        inserted = following.rstrip().endswith(".") and after.lstrip()[:1].islower()
        return not (inserted or _OPENER.match(following) or len(line) < 45)
    return True


def _comment_mark(line: str) -> str:
    return line[: _skip(_MARGIN, line)].strip()


def _is_prose(line: str) -> bool:
    if _RULE.match(line) or _LOG.match(line) or line.lstrip().startswith("|"):
        return False
    bare = re.sub(r"`[^`]*`|\]\([^)]*\)", "x", line[:MAX_CHARS])
    words = bare[_skip(_MARGIN, bare) or _skip(_ITEM, bare) :].split()
    return not _CODE.search(bare) and sum(bool(_WORD.fullmatch(word)) for word in words) >= 0.6 * len(words)


def _sentences(block: str, *, whole: bool) -> Iterator[tuple[int, int]]:
    start = _skip(_ITEM, block)
    stops = [] if whole else list(_END.finditer(block, start))
    ends = [stop.end() for stop in stops if not _ABBREVIATION.search(block, max(0, stop.start() - 5), stop.start())]
    for end in (*ends, len(block.rstrip())):
        while start < end:
            start = end - len(block[start:end].lstrip())
            cut = end if end - start <= MAX_CHARS else _clause_end(block, start)
            if cut > start:
                yield start, cut
            start = cut


def _clause_end(block: str, start: int) -> int:
    marks = (block.rfind(mark, start + MAX_CHARS // 4, start + MAX_CHARS) for mark in (";", ",", "\n", " "))
    found = next((mark for mark in marks if mark >= 0), start + MAX_CHARS - 1)
    return start + len(block[start : found + 1].rstrip())


def _skip(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0
