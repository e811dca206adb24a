"""Shortens an output that its reader would have seen whole, by dropping only what is routine."""

import re

from rlm.digest.commands import asks_to_read, pipelines
from rlm.digest.masking import mask
from rlm.digest.page import Page, size
from rlm.digest.source import Source

_ASKED_FOR = ("code", "config", "markdown", "table", "listing")
_NUMBERED = r"(?m)^((?:[A-Za-z]:)?[^:\n]+):\d+:"


def trim(text: str, kind: str, command: str, evidence_bytes: int) -> str | None:
    """The output without its routine lines.

    None if it is best left as it is. `evidence_bytes` limits only the context that failures are shown with.
    """
    if kind == "grep":
        return _files_named_once(text)
    is_json_log = kind == "json" and re.match(r'\{.*"(?:level|severity)" ?:.*\}\r?\n\{', text)
    if kind in _ASKED_FOR or (kind == "json" and not is_json_log) or asks_to_read(command):
        return None
    if kind == "diff" and len(pipelines(command)) < 2:
        return None
    from rlm.digest.excerpts import DETAIL, NEEDLESS
    from rlm.digest.runs import Run

    source, run = Source([text]), Run()
    source.line_chars = len(text)
    for first, lines in source.blocks():
        run.add(lines, first)
    run.rank()
    page = Page(kind, source, 2 * size(text))
    return page.close(run.write(page, evidence_bytes, always=set(range(NEEDLESS)) - {DETAIL}))


def _files_named_once(text: str) -> str | None:
    """grep's output under headings, as ripgrep prints it to a terminal. Nothing is lost."""
    files = set(re.findall(_NUMBERED, text))
    rows = ["grep output, whole, with each file named once:"]
    current = ""
    for line in text.removesuffix("\n").split("\n"):
        # A line of context has dashes for colons, and a name may hold dashes too.
        ends = (number.start() for number in re.finditer(r"(?=([:-])\d+\1)", line))
        file = next((line[:end] for end in ends if line[:end] in files), "")
        if not file and line != "--":
            return None
        if file and file != current:
            rows.append(current := file)
        rows.append(line[len(file) + 1 :] if file else line)
    # A digest never shows a credential, but what was asked for is never altered.
    return "\n".join(rows) if mask(text) == text else None
