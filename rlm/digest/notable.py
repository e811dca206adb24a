"""Ranks a log's patterns by how much a reader would want to see them, and cuts a line to what it says."""

import bisect
import re
from collections import Counter
from itertools import chain

from rlm.digest.grouping import Group
from rlm.digest.page import cut, size, tidy

_LEVELS = {
    **dict.fromkeys(("FATAL", "CRITICAL", "CRIT", "PANIC", "EMERG", "ALERT", "SEVERE"), 6.0),
    **dict.fromkeys(("ERROR", "ERR", "FAILURE"), 3.5),
    **dict.fromkeys(("WARN", "WARNING"), 2.0),
    **dict.fromkeys(("INFO", "NOTICE", "DEBUG", "TRACE"), 0.0),
}
_TROUBLE = frozenset(
    """abort aborted aborting assertion bad broken cannot corrupt corrupted corruption crash crashed critical dead
    deadlock denied died dropped dropping dumped error errors exceeded exception exhausted expired fail failed failing
    failure fatal fault forbidden full halted hung illegal inconsistent insufficient invalid killed leak lost malformed
    mismatch missing nonzero oom outofmemoryerror overflow panic panicked refused refusing rejected revoked
    segfault segmentation sigabrt sigkill sigsegv stalled stuck timed timeout traceback truncated unable unauthorized
    unavailable uncaught unexpected unexpectedly unhandled unhealthy unreachable unresponsive violation xx""".split()  # noqa: SIM905
)
_LETTERS = bytes(code if chr(code).isalpha() or code > 127 else 32 for code in range(256))
_GRAVE = frozenset(("fatal", "critical", "crit", "panic", "emerg", "severe"))
_MOST_GRAVE = 8
_RARE = 3
_HEADER_WORDS = 10


def ranked(groups: list[Group]) -> list[Group]:
    """The rare or severe among the groups, which come commonest first; the most notable leads."""
    words = [group.pattern.encode().translate(_LETTERS).decode().lower().split() for group in groups]
    spread = Counter(chain.from_iterable(map(set, words)))
    unique = {word for word, count in spread.items() if count == 1}
    everywhere = {word for word, count in spread.items() if count > 2 + len(groups) // 25}
    openings: Counter[str] = Counter()
    for group in groups:
        openings[group.pattern[:1]] += group.count
    total = openings.total()
    rare_lines = sorted(group.line for group in groups if group.count <= _RARE)
    scored = []
    for group, said in zip(groups, words, strict=True):
        level = next((_LEVELS[word] for word in map(str.upper, said[:6]) if word in _LEVELS), 0)
        troubled = not _TROUBLE.isdisjoint(said) or "Exception" in group.pattern or "Error" in group.pattern
        score = max(level, min(4.0, level + 2.0 * troubled))
        if group.count <= _RARE:
            telling = set(said) - everywhere
            novel = len(telling & unique)
            score += 3 / group.count + 5 * novel / (len(telling) + 1) + 0.2 * min(novel, 5)
            # Start-up and shutdown print runs of one-off lines. A one-off amid routine lines is news.
            at = bisect.bisect_left(rare_lines, group.line)
            near = bisect.bisect_right(rare_lines, group.line + 12, at) - bisect.bisect_left(
                rare_lines, group.line - 12
            )
            score += 3.5 / near
            if group.pattern.startswith(("\t", "  ")):
                score -= 4
            elif openings[group.pattern[:1]] * 50 < total:
                score += 3
        elif score:
            score += 2 * bool(level) + 3 / group.count
        if score > 0:
            scored.append((score, group, set(said)))
    scored.sort(key=lambda entry: (-entry[0], entry[1].line))
    ordered = _varied(scored[:60]) + [group for _, group, _ in scored[60:]]
    # Whatever else is new, the worst lines lead, unless the log has so many that they are its routine.
    gravest = [group for _, group, said in scored if not _GRAVE.isdisjoint(said)]
    if len(gravest) > _MOST_GRAVE:
        return ordered
    return gravest + [group for group in ordered if group not in gravest]


def _varied(scored: list[tuple[float, Group, set[str]]]) -> list[Group]:
    """Orders the groups by score, and moves down one that says much the same as one before it."""
    adjusted = []
    for at, (score, group, said) in enumerate(scored):
        echoes = sum(len(said & other) > 0.7 * len(said | other) for _, _, other in scored[:at])
        adjusted.append((2 * min(echoes, 2) - score, at, group))
    return [group for _, _, group in sorted(adjusted)]


def gist(line: str, room: int, *, whole: int = 0) -> str:
    """Up to `whole` bytes, all of the line. Otherwise its level and message, without time, thread and package."""
    line = tidy(line)
    if size(line) <= min(whole, room):
        return line
    line = _message(line)
    if size(line) <= room:
        return line
    troubles = [word.end() for word in re.finditer(r"[A-Za-z]+", line) if word[0].lower() in _TROUBLE]
    end = next((end for end in troubles if end > 12), 0)
    if end > room * 0.65:
        # The line's opening would not show the word, so most of the room goes to what surrounds it.
        start = min(end - room * 2 // 5, len(line) - room * 2 // 3)
        return cut(line[:start], room // 3) + cut(line[start:], room - room // 3)
    return cut(line, room, ending=0.3)


def _message(line: str) -> str:
    words = line.split(" ")
    at = next((at for at, word in enumerate(words[:_HEADER_WORDS]) if word.strip("[]:") in _LEVELS), None)
    if at is None or any(word.islower() and word.isalpha() for word in words[:at]):
        return re.sub(r"^(?:[-\d\[\]:/.,+TZ*]+ )+", "", line)
    rest = " ".join(words[at + 1 :])
    rest = re.sub(r"^\[(?:[^\[\]]|\[[^\[\]]*\]){1,250}\] (?:- )?(?=.{12})", "", rest)
    return words[at] + " " + re.sub(r"^(?:[a-z]\w*\.)+(?=[A-Z][\w$]*(?<!Error)(?<!Exception):? )", "", rest)
