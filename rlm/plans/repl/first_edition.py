"""The REPL as release 0.1.0 had it. A run that it began must print the same on resume, or it would pay again."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from rlm.engine.context import RunContext
from rlm.ingest.logs import may_be_log, named_like_log
from rlm.models.protocol import Reply
from rlm.repl import Count, host_function
from rlm.runs.journal import Replayed
from rlm.store import runs
from rlm.store.text import StoredText
from rlm.world.functions import CorpusFunctions

_HEAD_CHARS = 16_384
_FAR_CHARS = 524_288
_LONG_LINES = 24
_LINE_CHARS = 2000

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


def recorded_errors(run: RunContext, agent: str, turn: int, reply: Reply) -> dict[str, str]:
    """What each cell of a replayed turn printed when it failed, by its code. Errors are worded differently now."""
    stored = run.spec.edition < 2 and isinstance(reply, Replayed) and runs.turn(run.corpus.store, run.id, agent, turn)
    return {cell["code"]: cell["output"] for cell in stored[1] if cell["failed"]} if stored else {}


class FirstEditionReading(CorpusFunctions):
    @host_function()
    def grep(  # type: ignore[override]
        self,
        pattern: str,
        limit: Count = 100,
        offset: Count = 0,
        path: str | None = None,
        ignore_case: bool = False,
        count_by: Count | str | None = None,
    ) -> Any:
        """Finds matching lines. A call that asked for `context` failed then, and must fail now."""
        return super().grep(pattern, limit, offset, path, ignore_case, count_by)

    @host_function()
    def times(self, doc_id: str) -> tuple[str, str | None] | None:
        return _time_range(self._text(doc_id))

    def _entries(self, lines: list[str], numbers: list[int]) -> tuple[list[str], list[int]]:
        return lines, numbers


@functools.cache
def _compiled(formats: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(f"^{pattern}", re.MULTILINE | re.ASCII) for pattern in formats]


def _time_range(text: StoredText) -> tuple[str, str | None] | None:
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
