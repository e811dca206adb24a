"""Places logs in time: the order of rotated files, and a log's first and last timestamp."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from rlm.store.text import StoredText

T = TypeVar("T")


def _either(words: Iterable[str]) -> str:
    return "(?:" + "|".join(map(re.escape, words)) + ")"


_PACKED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")
_ENDINGS = (".log", ".out", ".err", ".jsonl", ".ndjson")
_ROTATED_ENDINGS = (*_PACKED, *_ENDINGS, ".old")
_LOG_WORDS = ("log", "log.txt", "log.json")
_SYSTEM_LOGS = ("syslog", "messages", "secure", "maillog", "cron", "debug", "dmesg", "stdout", "stderr", "mail.info")
_LIVE = re.compile(rf"(?:.*[._])?{_either(_LOG_WORDS)}|.+{_either(_ENDINGS)}|{_either(_SYSTEM_LOGS)}", re.IGNORECASE)
_DAY = r"(?:19|20)\d\d(?:[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d|-(?:0[1-9]|1[0-2]))"
_ROTATION = rf"(?:[-_.](?P<date>(?:{_DAY}|1\d{{9}})(?:[-_.T:]?\d{{1,13}}(?!\d)){{0,5}})|\.(?P<number>\d{{1,4}}|old))"
_SUFFIXED = re.compile(rf"(?P<stem>.+?){_ROTATION}(?P<ending>(?i:{_either(_ENDINGS)}))?")
_DATED, _NUMBERED, _PACKED_LIVE, _CURRENT = range(4)


class _Rotated(NamedTuple):
    live: str
    age: tuple[int, ...]
    needs_live: bool = False


def oldest_first(items: Sequence[T], name: Callable[[T], str]) -> list[T]:
    """Puts each family of rotated logs oldest first, where its first member was. All else keeps its order."""
    names = list(map(name, items))
    rotated = {at: found for at, path in enumerate(names) if (found := _rotated(path))}
    if not rotated:
        return list(items)
    present = {found.live for found in rotated.values()}.intersection(names)
    rotated |= {at: _Rotated(path, (_CURRENT,)) for at, path in enumerate(names) if path in present}
    families: dict[str, list[int]] = {}
    for at, found in sorted(rotated.items()):
        if found.live in present or not found.needs_live:
            families.setdefault(found.live, []).append(at)
    replacing: dict[int, list[int]] = {at: [] for members in families.values() for at in members}
    replacing |= {members[0]: sorted(members, key=lambda at: rotated[at].age) for members in families.values()}
    return [items[at] for place in range(len(names)) for at in replacing.get(place, (place,))]


def named_like_log(path: str) -> bool:
    base = _base(path)
    return bool(_rotated(base) or _LIVE.fullmatch(base))


def _base(path: str) -> str:
    return path[max(path.rfind("/"), path.rfind("\\")) + 1 :]


def _rotated(path: str) -> _Rotated | None:
    # Most names fail this quick test, which matters in a folder of a million files.
    if not (path[-1:].isdigit() or path.lower().endswith(_ROTATED_ENDINGS)):
        return None
    base = _base(path)
    folder = path[: len(path) - len(base)]
    plain = base.rpartition(".")[0] if base.endswith(_PACKED) else base
    match = _SUFFIXED.fullmatch(plain)
    live = match["stem"] + (match["ending"] or "") if match else plain
    if not _LIVE.fullmatch(live):
        return None
    if not match:
        return _Rotated(folder + live, (_PACKED_LIVE,)) if plain != base else None
    if match["date"]:
        digits = re.findall(r"\d+", match["date"])
        day = "".join(digits[:3]) if len(digits[0]) == 4 else digits[0]
        rest = digits[3:] if len(digits[0]) == 4 else digits[1:]
        return _Rotated(folder + live, (_DATED, int(day.ljust(14, "0")), *map(int, rest)))
    number = 0 if match["number"] == "old" else int(match["number"])
    # With no worker.log beside them, worker.1.log and worker.2.log are more likely two workers.
    return _Rotated(folder + live, (_NUMBERED, -number), needs_live=bool(match["ending"]))


_HEAD_CHARS = 16_384
_FAR_CHARS = 524_288
_LONG_LINES = 24
_LINE_CHARS = 2000
_NOT_LOGS = re.compile(
    r"\.(?:md|rst|tex|html?|pdf|docx|pptx|epub|eml|ipynb|py|[cm]?[jt]sx?|java|kt|go|rs|rb|php|c|h|[ch]pp|cc|cs|sh|sql)\Z"
)

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_CLOCK = r"[0-2]?\d:[0-5]\d:[0-6]\d(?:[.,]\d{1,9})?(?: [AP]M\b)?(?:Z| ?[+-][01]\d:?[0-5]\d\b| UTC\b| GMT\b)?"
_ISO = rf"\d{{4}}[-/.][01]\d[-/.][0-3]\d[T _-]{_CLOCK}"
_EPOCH = r"[12]\d{9}(?:\.\d{1,9}|\d{3}|\d{6}|\d{9})?(?!\d)"
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)"
_LEAD = rf"(?:\x1b\[[\d;]{{1,12}}m)?(?:<\d{{1,3}}>(?:1 )?|\[?{_LEVEL} *\]?:? +|[A-Z], |[\w.-]{{1,40}} +\| )?\[?"
_KEY = r"(?:@?timestamp|@t|time|ts|t|date|datetime|asctime|[eE]vent_?[tT]ime|time_?[sS]tamp|time_local|created_at)"
_APACHE = rf"[0-3]\d/{_MONTH}/\d{{4}}[: ]{_CLOCK}"
# The one group of each holds only digits, punctuation and fixed words, so no other text can reach a prompt.
_FORMATS = (
    rf"{_LEAD}({_ISO})",
    rf"{_LEAD}((?:{_WEEKDAY} )?{_MONTH} [ 0-3]?\d(?:,? \d{{4}})? {_CLOCK}(?: (?:19|20)\d\d(?=[] ]))?)",
    rf"{_LEAD}([0-3]?\d[-/ ]{_MONTH}[-/ ]\d{{4}}[: ]{_CLOCK})",
    rf"{_LEAD}(\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}},? {_CLOCK})",
    rf"(?:\S{{1,255}} ){{3,5}}\[({_APACHE})\]",
    rf'\{{.*?"{_KEY}": ?(?:\{{"\$date": ?)?"?({_ISO}|{_APACHE}|{_EPOCH})',
    rf'(?:\w+=\S* ){{0,3}}{_KEY}="?({_ISO}|{_EPOCH})',
    rf"[IWEF]((?:\d{{4}})?[01]\d[0-3]\d {_CLOCK}) ",
    rf"(\d\d[01]\d[0-3]\d [0-2]\d[0-5]\d[0-6]\d) (?:\d+ )?{_LEVEL}",
    rf"\S{{1,20}} {_EPOCH} \S+ \S+ (\d{{4}}-\d\d-\d\d-\d\d\.\d\d\.\d\d\.\d{{1,9}})",
    rf"type=\w+ msg=audit\(({_EPOCH})",
    rf"\[?({_EPOCH})(?:\]|(?<=\.\d{{3}})\s|(?<=\.\d{{6}})\s|[\s:,]+{_LEVEL})",
)
# A number of ten digits may be anything, and a bare clock may be a transcript's, so these need a log's name.
_WEAK_FORMATS = (rf"({_EPOCH})[\s:,|]", rf"{_LEAD}({_CLOCK})", rf".{{1,80}}?(?<!\d)({_ISO})")


@functools.cache
def _compiled(formats: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(f"^{pattern}", re.MULTILINE | re.ASCII) for pattern in formats]


def may_be_log(path: str) -> bool:
    """False for code and prose, whatever lines of a log they quote."""
    return not _NOT_LOGS.search(path[-8:].lower())


def time_range(text: StoredText) -> tuple[str, str | None] | None:
    """A log's first and last timestamp as written, from its ends alone. The last is None if the end has none."""
    if not may_be_log(text.document.source):
        return None
    named = named_like_log(text.document.source)
    for head in _heads(text, far=named):
        if found := _first(head, named=named):
            pattern, first = found
            return first, next((stamps[-1] for tail in _tails(text) if (stamps := pattern.findall(tail))), None)
    return None


def _first(head: str, *, named: bool) -> tuple[re.Pattern[str], str] | None:
    """The format that most lines have, and its first timestamp."""
    for formats in (_FORMATS, _WEAK_FORMATS) if named else (_FORMATS,):
        found = [(pattern, pattern.findall(head)) for pattern in _compiled(formats)]
        pattern, stamps = max(found, key=lambda pair: len(pair[1]))
        # Indented lines are left out of the count, since a stack trace can outweigh the entries around it.
        entries = len(re.findall(r"^\S", head, re.MULTILINE))
        enough = 1 if named and formats is _FORMATS else max(2, min(20, entries / 3))
        if len(stamps) >= enough:
            return pattern, stamps[0]
    return None


def _heads(text: StoredText, *, far: bool) -> Iterator[str]:
    head = text.read(0, _HEAD_CHARS)
    yield head
    if text.document.chars > _HEAD_CHARS:
        if head.count("\n") < _LONG_LINES:
            yield _beginnings(text, 1)
        if far:
            yield text.read(0, _FAR_CHARS)


def _tails(text: StoredText) -> Iterator[str]:
    for size in (_HEAD_CHARS, _FAR_CHARS):
        start = text.document.chars - size
        if start <= 0:
            yield text.read()
            return
        yield text.read(start - 1).partition("\n")[2]
    yield _beginnings(text, max(1, text.document.lines - _LONG_LINES + 1))


def _beginnings(text: StoredText, first: int) -> str:
    """The starts of some lines, found by checkpoint, so that their length costs nothing."""
    starts = map(text.line_start, range(first, min(first + _LONG_LINES, text.document.lines + 1)))
    return "\n".join(text.read(start, start + _LINE_CHARS).partition("\n")[0] for start in starts)
