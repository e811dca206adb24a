"""Digests logs by their rare and severe lines, commonest patterns and tail, and runs by their failures."""

from typing import TYPE_CHECKING

from rlm.digest.grouping import Group, Grouping
from rlm.digest.masking import MASK
from rlm.digest.notable import gist, ranked
from rlm.digest.page import Page, counted, ending, fitting, size, tidy
from rlm.digest.source import Source

if TYPE_CHECKING:
    from rlm.digest.runs import Run

_LEADING = 3
_FAILING_TESTS = (
    "= FAILURES =",
    "= ERRORS =",
    "\nFAILED ",
    "--- FAIL: ",
    "\nfailures:\n",
    "\n  ● ",
    "\nnot ok ",
    "\nFailure: ",
)


def digest(source: Source, kind: str, budget: int, evidence_bytes: int) -> str:
    grouping = Grouping()
    run = None if kind == "log" else _new_run()
    for first, lines in source.blocks():
        grouping.add(lines, range(first, first + len(lines)))
        if run is None and any(map("\n".join(lines).__contains__, _FAILING_TESTS)):
            run = _new_run()
        if run:
            run.add(lines, first)
    if run:
        run.rank()
    wide = max(budget, evidence_bytes)
    if run and kind != "log" and (run.failed or run.needs() < wide):
        # A run ranks the severe lines among those that it has held.
        source.severe = source.severe if run.unread else None
        page = Page(kind, source, wide)
        return page.close(run.write(page, page.room))
    groups = grouping.groups()
    source.severe = None
    page = Page(kind, source, wide if run and run.failed else budget, counted(len(groups), "pattern"))
    if run and run.failed:
        run.write(page, max(page.room // 2, page.room - budget))
    shown = _write_groups(page, source, groups, 2 if kind == "log" else 4)
    hidden = [group for group in groups if group not in shown]
    hidden_lines = sum(group.count for group in hidden)
    left_out = [f"{counted(len(hidden), 'pattern')} ({counted(hidden_lines, 'line')})"] if hidden else []
    left_out += [f"{grouping.ungrouped:,} ungrouped lines"] if grouping.ungrouped else []
    return page.close(", ".join([*left_out, "repeats"]))


def _new_run() -> "Run":
    """Creates a `Run`. Imported late, as a plain log should not pay for compiling its patterns."""
    from rlm.digest.runs import Run

    return Run()


def _write_groups(page: Page, source: Source, groups: list[Group], tail_lines: int) -> set[Group]:
    last = ending(source, tail_lines, max(page.room * tail_lines // 14, min(80, page.room // 3)))
    room = page.room - sum(size(line) + 1 for line in last) - len("End:\n")
    notable = ranked(groups)
    repeated = [group for group in groups if group.count > 1]
    kept_back = min(room // 6, 110 * len(repeated)) if room > 400 else 0
    width = min(230, room - 45)
    # A whole line, with its time and thread, is worth the room only at the top or when it crowds out no other.
    leading = len(notable) if len(notable) * 200 < room else _LEADING
    entries = (
        _entry(group, gist(group.example, width, whole=150) if at < leading else gist(group.example, min(width, 130)))
        for at, group in enumerate(notable)
    )
    before = page.room
    # Picked by rank but shown in order, so that a traceback reads as one.
    picked = dict(zip(notable, fitting(entries, room - kept_back - len("Rare or severe:\n")), strict=False))
    page.section("Rare or severe:", (picked[group] for group in sorted(picked, key=lambda group: group.line)))
    shown = set(picked)
    common = [group for group in repeated if group not in shown]
    lines = fitting((_entry(group, _pattern(group)) for group in common), room - (before - page.room) - 20)
    shown.update(common[: page.section("Commonest:", lines)])
    page.section("End:", last)
    return shown


def _pattern(group: Group) -> str:
    # A `*` can break a credential's shape and leave the rest of it to be read.
    return gist(group.example if MASK in tidy(group.example) else group.pattern, 90)


def _entry(group: Group, text: str) -> str:
    return f"L{group.line} {text}" if group.count == 1 else f"{group.count:,}x from L{group.line} {text}"
