"""Gives each entry its pattern: its first line with `*` for the parts that vary, and the exception that it ends in."""

import re
from collections import Counter
from collections.abc import Mapping

from rlm.digest.grouping import Group, Grouping, generalised

MOST_PATTERNS = 2000

_LINE_CHARS = 400
_MOST_REMEMBERED = 200_000
_HEX = re.compile(rb"[0a-f]{8,}(?:-[0a-f]{4,})*")
_EXCEPTION = re.compile(r"\n(?:Caused by: )?((?:[\w$]+\.)*\w*(?:Exception|Error|Throwable))\b")
# A thread's name says nothing of what happened.
_THREAD = re.compile(r"^(?:0+ --- )?\[(?:[^\n]{0,150}?\] (?=- |\w+\.\w[\w.$]* *[:-] )|[^]\n]*[-_ #]0+\] )(?:- )?", re.M)
_LIST = re.compile(r"\*(?:,? \*)+")
_QUERY_STRING = re.compile(r'\?[\w%.-]+=[^\s"]*')

_known: dict[bytes, str] = {}
"""The pattern of each shape that this process has seen."""


def patterns_of(messages: list[str], gists: list[str] | None = None) -> list[str]:
    """A gist stands in for its message. Each shape is masked once."""
    # numpy is slow to import, and a query of tables or of cached logs has no use for it.
    from rlm.sql.logs.shapes import shapes_of

    if not messages:
        return []
    lines = [gist or message for gist, message in zip(gists, messages, strict=True)] if gists else messages
    text = "\n".join(lines)
    if text.count("\n") >= len(lines) or max(map(len, lines)) > _LINE_CHARS:
        text = "\n".join([_summary(line) if "\n" in line else line[:_LINE_CHARS] for line in lines])
    shapes, distinct = shapes_of(text)
    if len(_known) > _MOST_REMEMBERED:
        _known.clear()
    if new := list(distinct.difference(_known)):
        simpler = _HEX.sub(b"0", b"\n".join(new)).split(b"\n")
        if unseen := list(set(simpler).difference(_known)):
            _known.update(zip(unseen, _masked(b"\n".join(unseen).decode()), strict=True))
        _known.update(zip(new, list(map(_known.__getitem__, simpler)), strict=True))
    return list(map(_known.__getitem__, shapes))


def _summary(message: str) -> str:
    first = message.lstrip().partition("\n")[0][:_LINE_CHARS]
    exceptions = _EXCEPTION.findall(message)
    return f"{first} ... {exceptions[-1]}" if exceptions else first


def _masked(text: str) -> list[str]:
    text = generalised(_QUERY_STRING.sub("?*", _THREAD.sub("", text)).replace("_-0", "_0"))
    return [_LIST.sub("*", " ".join(line.split())) for line in text.split("\n")]


def merges(counts: Mapping[str, int]) -> dict[str, str]:
    """For the patterns that differ from several others in one word, such as a user's name, the one that covers them."""
    grouping = Grouping(Group(pattern, count, "", 0) for pattern, count in counts.items())
    grouping.groups()
    found = {}
    for pattern in counts.keys() & grouping.merged.keys():
        general = pattern
        while grouping.merged.get(general, general) != general:
            general = grouping.merged[general]
        if general != pattern:
            found[pattern] = general
    return dict(sorted(found.items()))


def bounded(patterns: list[str], repeats: list[int] | None = None) -> tuple[list[str], dict[str, int]]:
    """The patterns, merged at once if they are too many to keep a list of, and the counts of the commonest."""
    counts = _counted(patterns, repeats)
    if len(counts) > MOST_PATTERNS:
        merged = merges(counts)
        patterns = [merged.get(pattern, pattern) for pattern in patterns]
        counts = _counted(patterns, repeats)
    return patterns, dict(counts.most_common(MOST_PATTERNS))


def _counted(patterns: list[str], repeats: list[int] | None) -> Counter[str]:
    if repeats is None:
        return Counter(patterns)
    counts: Counter[str] = Counter()
    for pattern, count in zip(patterns, repeats, strict=True):
        counts[pattern] += count
    return counts
