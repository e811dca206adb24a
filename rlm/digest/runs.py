"""Digests what a command printed as it ran: without its routine lines, and with the rest in order."""

import re
from collections import deque
from collections.abc import Container

from rlm.digest import diagnostics
from rlm.digest.excerpts import DETAIL, NEEDLESS, OTHER, OUTCOME, TROUBLE, Line, excerpt
from rlm.digest.failures import rank_failures
from rlm.digest.page import Page, counted
from rlm.digest.repeats import drop_logged_repeats, put_repeats_last, rarest_first
from rlm.digest.routine import PASSING, PROGRESS

_HEAD_CHARS = 2_000_000
_HEAD_LINES = 30_000
_TAIL_LINES = 2000
_WIDTH = 400
_LAST_LINES = 3
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_DIFF_HEADING = ("diff --git ", "--- a/", "+++ b/")
_TROUBLE = re.compile(r"(?i)\b(?:fail(?:ed|ure)?|error|fatal|panic|undefined reference)\b|[✕✗×✖] |\w\.\w+:\d+: ")


class Run:
    """Ranks and writes the lines of a command's output. Give it the lines with `add`, and then call `rank` once."""

    def __init__(self) -> None:
        self.failed = False
        self.unread = 0
        """Lines from the middle, which there was no memory for."""
        self._routine = self._repeats = 0
        self._lines: list[Line] = []
        self._counts: list[str] = []
        self._tail: deque[Line] = deque(maxlen=_TAIL_LINES)
        self._room = _HEAD_CHARS
        self._begun: Line | None = None
        """A progress line, until the next line shows whether it is needed."""
        self._passed = False
        self._old = self._new = 0
        """What is left of a diff's hunk."""

    def add(self, texts: list[str], first: int) -> None:
        for number, text in enumerate(texts, first):
            if self._is_in_diff(text):
                self._keep(number, text).rank = OTHER, number
            elif PASSING.match(text) or (self._passed and text.strip() in ("---", "...")):
                self._routine, self._begun, self._passed = self._routine + 1, None, True
            elif PROGRESS.match(text):
                self._routine, self._begun, self._passed = self._routine + 1, Line(0, number, text), True
            elif text.strip() or (self._lines and not self._passed):
                self._keep(number, text if text.strip() else "")

    def _is_in_diff(self, text: str) -> bool:
        if (self._old > 0 or self._new > 0) and text[:1] in " +-\\":
            if not text.startswith(("+", "\\")):
                self._old -= 1
            if not text.startswith(("-", "\\")):
                self._new -= 1
            return True
        hunk = _HUNK.match(text)
        self._old, self._new = (int(hunk[1] or 1), int(hunk[2] or 1)) if hunk else (0, 0)
        return bool(hunk) or text.startswith(_DIFF_HEADING)

    def _keep(self, number: int, text: str) -> Line:
        self._keep_begun()
        self._passed = False
        return self._hold(Line(0, number, text))

    def _keep_begun(self) -> None:
        if self._begun:
            self._hold(self._begun)
            self._routine, self._begun = self._routine - 1, None

    def _hold(self, line: Line) -> Line:
        self._room -= len(line.text)
        if self._room > 0 and len(self._lines) < _HEAD_LINES:
            self._lines.append(line)
        else:
            if len(self._tail) == _TAIL_LINES:
                self.unread += 1
            self._tail.append(line)
        return line

    def rank(self) -> None:
        self._keep_begun()
        lines = self._lines = [*self._lines, *self._tail]
        for index, line in enumerate(lines):
            line.index = index
        found = diagnostics.find(lines)
        diagnostics.rank(found)
        self._counts = diagnostics.counts(found)
        self._repeats = drop_logged_repeats([line for line in lines if line.rank is None])
        self.failed = rank_failures([line for line in lines if line.rank != (NEEDLESS, 0)]) or bool(found)
        self._rank_the_rest()

    def _rank_the_rest(self) -> None:
        """Ranks the lines that have no rank yet.

        Where they cannot all be shown, the later ones come first, as a run ends with its summary.
        """
        rest = [line for line in self._lines if line.rank is None and line.text]
        last = rest[-_LAST_LINES:]
        put_repeats_last(rest)
        troubled = [line for line in rest if line.rank is None and _TROUBLE.search(line.text)]
        for line in rest:
            line.rank = line.rank or (OTHER, -line.index)
        for order, line in enumerate(rarest_first(troubled), -len(troubled)):
            line.rank = TROUBLE, order
        for line in last:
            line.rank = OUTCOME, len(self._lines)
        above = (NEEDLESS, 0)
        for line in self._lines:
            line.rank = above = line.rank or above

    def needs(self) -> int:
        """The bytes that all but the needless lines and the details would take, roughly."""
        needed = (line for line in self._lines if line.rank and line.rank[0] not in (DETAIL, NEEDLESS))
        return sum(len(line.text.encode()) + 10 for line in needed) + sum(map(len, self._counts))

    def write(self, page: Page, room: int, *, always: Container[int] = ()) -> str:
        """Adds the lines that fit the room, and those whose need is in `always`. Says what it left out."""
        before = page.room
        counts = self._counts
        if counts and self.unread:
            counts = [f"At least {counts[0]}", *counts[1:]]
        page.section("", counts, None if always else room // 3)
        width = page.room if always else min(_WIDTH, max(room // 4, 20))
        rows, hidden = excerpt(self._lines, room - (before - page.room), width=width, always=always)
        page.section("", rows)
        kinds = {
            "passing or progress line": self._routine,
            "repeat": self._repeats,
            "other line": hidden - self._repeats + self.unread,
        }
        return ", ".join(counted(count, noun) for noun, count in kinds.items() if count > 0) or "nothing"
