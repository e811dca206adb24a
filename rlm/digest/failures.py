"""Finds each failing test or crash in the output of a run, and ranks its lines: values and places before context."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from rlm.digest.excerpts import DETAIL, EVIDENCE, FIRST_FAILURE, NAME, NEEDLESS, OTHER, OUTCOME, TROUBLE, Line, rank_all
from rlm.digest.page import clip
from rlm.digest.routine import LIBRARY

_OPENING = re.compile(
    r"_+ (?!coverage: |summary _)[^_ ].* _+$"  # pytest
    r"|(?:FAILED|ERROR) \S+\.py\b"
    r"|(?:FAIL|ERROR): \w+ \([\w.]+\)"  # unittest
    r"| *● (?!Console$)| FAIL +\S.* [>\[] | *✖ .* \([\d.]+ms\)$"  # jest, vitest, node
    r"| +\d+\) \S"  # mocha, RSpec
    r"|(?:Failure|Error): \w+\(\w+\)"  # test-unit
    r"| *not ok \d+| *--- FAIL: |---- .+ stdout ----$"  # TAP, go, cargo
    r"|\[  FAILED  \] |\S.* > \S.* FAILED$|\[ERROR\] .* <<< (?:FAILURE|ERROR)!"  # GoogleTest, Gradle, Maven
    r"|Traceback \(most recent call last\):|Exception in thread "
)
_CRASH = re.compile(
    r"Segmentation fault|core dumped|\bSIG(?:SEGV|ABRT|KILL|BUS|ILL)\b|SEGFAULT|^Fatal Python error|^panic: |\bKilled\b"
    r"|^fatal (?:runtime )?error|\b(?:FATAL|CRITICAL)\b|overflowed its stack|\bcrashed\b|suite failed to run"
    r"|INTERNALERROR|AddressSanitizer|OutOfMemoryError|^Bail out!|^terminate called"
)
_TALLY = re.compile(
    r"=* ?\d+ (?:passed|failed|errors?|skipped)\b.* in \d| *Test(?:s| Suites| Files):? +\d|test result: "
    r"|Ran \d+ tests? in |(?:FAILED|OK)(?: \(\w+=.*)?$|FAIL\t|[#ℹ] (?:tests|pass|fail) \d| *\d+ (?:passing|failing)\b"
    r"|Found \d+ errors?|✖ \d+ problems?|\d+ (?:errors?|warnings?)(?: generated\.)?$|error: could not compile"
    r"|make.*: \*\*\* |ninja: build stopped|(?:\[INFO\] )?BUILD [A-Z]+|\d+% tests passed|Result: [A-Z]+$"
    r"|\d+ (?:examples|runs|tests), \d+ |\[[A-Z]+\] Tests run: .*Skipped: \d+$"
)
_NEXT_SECTION = re.compile(
    r"={3,} .* ={3,}$|failures:$|FAIL +\S+$|Summary of all failing|test at \S+:\d|=== (?:RUN|NAME|CONT) |\[ RUN  "
)
_EVIDENCE = re.compile(
    r"E(?: |$)|>|\s*(?:[-+](?![-+]{3})|> *\d+ \||→ )|.*(?:\.\w+[:(]\d+|\bline \d+|\w(?:Error|Exception)\b|[!=]==? )"
    r"|\W*(?i:expect|receiv|actual|left|right|got|want|assert|error|diff|but was|which is)"
)
_CODE_FRAME = re.compile(r"\s*\d+ ?\|(?: |$)|[\s|]*[~^]+\s*$|(?:_ )+_? ?$|\s*[-=⎯]{10,}\S*$")
_FRAME = re.compile(r"\s+(?:at |❯ |File \"|(?:async )?\S+ \(\S+:\d+:\d+\)|\S+\.go:\d+ \+0x|# \S+:\d+:in )")
_RUST_FRAME = re.compile(r" +\d+: +(?:0x\w+ - )?<?(?:core|std|alloc|test|__rustc|rust_begin_unwind|fn(?=\())\b")
_WHOLE_CHARS = 2000
_LEADING_FAILURES = 3
_LEADING_NAMES = 20
_LEADING_LINES = 8
_LEAST_SHARED_LINES = 2
_ALIKE_SHOWN = 10
_AFTER_OTHER_DETAILS = 10**9
_CRASHES = 8


def rank_failures(lines: list[Line]) -> bool:
    """Ranks the lines of failures, crashes and tallies that have no rank yet. Says whether anything failed."""
    ranking = _Ranking()
    failures = list(_failures(lines))
    for opening, *body in failures:
        # Where the last one ends may not be marked, so what seems to be its body may be another command's output.
        ranking.add(opening, body, whole=opening is failures[-1][0])
    crashes = [line for line in lines if _CRASH.search(line.text) and not _is_source(line.text)]
    tallies = [line for line in lines if _TALLY.match(line.text)]
    for order, line in enumerate([*tallies[:-5:-1], *crashes[:_CRASHES]]):
        line.rank = OUTCOME, order
    return bool(ranking.count or crashes)


def _is_source(text: str) -> bool:
    return bool(_CODE_FRAME.match(text))


def _failures(lines: list[Line]) -> Iterator[list[Line]]:
    """Yields the lines of each failure.

    Each runs until the next, a tally, a heading, or a line that something else has claimed.
    """
    failure: list[Line] = []
    for line in lines:
        free = line.rank is None
        # A traceback or a crash within a failure is part of its story.
        opens = _OPENING.match(line.text) and not (failure and line.text.startswith(("Traceback", "Exception in")))
        if opens or not free or _TALLY.match(line.text) or _NEXT_SECTION.match(line.text):
            if failure:
                yield failure
            failure = [line] if opens and free else []
        elif failure or _CRASH.search(line.text):
            failure.append(line)
    if failure:
        yield failure


class _Ranking:
    """Ranks the lines of a run's failures.

    The first failure is shown whole. A later one keeps its evidence, and any line that no earlier one had.
    """

    def __init__(self) -> None:
        self.count = 0
        self._seen: set[str] = set()
        self._forms: dict[str, tuple[Line, list[Line]]] = {}
        """The first failure with each form of evidence."""
        self._alike: Counter[str] = Counter()

    def add(self, opening: Line, body: list[Line], *, whole: bool) -> None:
        self.count += 1
        opening.rank = NAME if self.count <= _LEADING_NAMES else TROUBLE, opening.index
        rank_all(_library_frames(body), NEEDLESS, 0)
        own = [line for line in body if line.rank is None and line.text]
        if not own:
            return
        context = _source_lines(own)
        evidence = _evidence([line for line in own if line not in context])
        form = _form([line for line in evidence if not line.text.lstrip().startswith(">")] or own)
        is_new = self._forms.setdefault(form, (opening, own))[0] is opening
        self._alike[form] += 1
        if not is_new and not whole and self._shorten(opening, body, own, form):
            rank_all((line for line in body if line.rank is None), NEEDLESS, 0)
            return
        for line in own:
            if whole or not (line in context or line.text in self._seen):
                line.rank = OTHER, line.index
            else:
                line.rank = DETAIL if is_new else NEEDLESS, opening.index
        unseen = [line for line in own if line not in context and line.text not in self._seen]
        self._seen.update(line.text for line in own)
        # A failure that differs from an earlier one only in its values waits for those that are new.
        rank_all(evidence, EVIDENCE if is_new else OTHER, opening.index)
        if is_new:
            # A tool that rlm does not know may say what matters in any line.
            rank_all(unseen[:_LEADING_LINES], EVIDENCE, opening.index)
            self._promote(opening, own, evidence or own)

    def _shorten(self, opening: Line, body: list[Line], own: list[Line], form: str) -> bool:
        """Ranks only the lines that differ from the first failure of its form, if it matches that line for line."""
        earlier, theirs = self._forms[form]
        differing = [line for line, other in zip(own, theirs, strict=False) if line.text != other.text]
        if len(own) != len(theirs) or len(own) - len(differing) < _LEAST_SHARED_LINES:
            return False
        name = f"{clip(earlier.text.strip('_- '), 50, ending=0.6)} (L{earlier.number})"
        if not differing:
            opening.note, opening.stands_for = f"followed by the same lines as {name}", body[-1]
        elif self._alike[form] > _ALIKE_SHOWN and _without_numbers(own) == _without_numbers(theirs):
            rank_all(differing, DETAIL, _AFTER_OTHER_DETAILS + opening.index)
        else:
            opening.note, opening.stands_for = f"differs from {name} only in these lines", body[-1]
            opening.shown_with = differing[0]
            rank_all(differing, OTHER, opening.index)
        return True

    def _promote(self, opening: Line, own: list[Line], evidence: list[Line]) -> None:
        """Ranks a failure's opening and its first and last evidence ahead of the rest.

        However long one failure is, it must leave room for the next.
        """
        half = _LEADING_LINES // 2
        rank_all(evidence[_LEADING_LINES:-half], OTHER, opening.index)
        leading = [opening, *evidence[:_LEADING_LINES], *evidence[-half:]]
        rank_all(leading, FIRST_FAILURE if len(self._forms) <= _LEADING_FAILURES else EVIDENCE, opening.index)
        if len(self._forms) == 1 and sum(len(line.text) for line in own) <= _WHOLE_CHARS:
            rank_all((line for line in own if line not in leading), EVIDENCE, opening.index)


def _evidence(lines: list[Line]) -> list[Line]:
    """The lines with a value, a place or an error, and what follows one that ends in a colon."""
    found = []
    announced = False
    for line in lines:
        telling = bool(_EVIDENCE.match(line.text))
        if telling or announced:
            found.append(line)
        announced = telling and line.text.endswith(":")
    return found


def _form(lines: list[Line]) -> str:
    """The lines' text, without numbers and quoted values."""
    return re.sub(r"""\b\w*\d\w*|(?<!\w)'[^'\n]*'|"[^"\n]*"(?!:)""", "", "\n".join(line.text for line in lines))


def _without_numbers(lines: list[Line]) -> str:
    return re.sub(r"\d+", "", "\n".join(line.text for line in lines))


def _source_lines(own: list[Line]) -> set[Line]:
    """The lines of a failure that quote source code.

    pytest lists each function's source, indented, above the lines that it marks and what the test printed.
    """
    found = {line for line in own if _is_source(line.text)}
    if any(line.text.startswith("E ") for line in own):
        listing = takewhile(lambda line: not (line.text.startswith("---") and " Captured " in line.text), own)
        found.update(line for line in listing if line.text.startswith("    "))
    return found


def _library_frames(body: list[Line]) -> Iterator[Line]:
    """Yields the stack frames in libraries, with the source line that Python prints under each.

    The innermost Python frame stays: it is what raised.
    """
    innermost = next((line for line in reversed(body) if line.text.startswith('  File "')), None)
    within = False
    for line in body:
        if _FRAME.match(line.text) or _RUST_FRAME.match(line.text):
            dropped = line is not innermost and bool(LIBRARY.search(line.text) or _RUST_FRAME.match(line.text))
            within = dropped and line.text.startswith('  File "')
        else:
            dropped = within = within and line.text.startswith("    ")
        if dropped:
            yield line
