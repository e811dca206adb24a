"""Digests code and Markdown as an outline with line ranges, and prose by its opening, headings and end."""

import re
from collections.abc import Iterator

from rlm.digest.page import Page, clip, counted, cut, ending, fitting, size, tidy
from rlm.digest.source import Source

_MOST = 5000
_NUMBER = r"(?: *\d+\t)?"
_DEFINITION = (
    r"(?P<indent>[ \t]{0,8}+)(?P<title>"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|abstract|final|async|unsafe|typedef) )*+"
    r"(?:(?:def|class|function\*?|fn|struct|enum|trait|interface|module|namespace|impl(?:<[^>\n]*>)?|sub) "
    r"[\w$.:]+(?: for \w+)?(?= ?[({<:]| extends| implements|$)|func (?:\([^)\n]*\) )?\w+"
    r"|type \w+(?= struct| interface| =)"
    r"|(?:const|let|var) [\w$]+(?= = (?:async )?(?:function|\(.*=>))"
    r"|(?!(?:if|for|while|switch|catch|else|return|do|with|function)\b)(?:[\w:<>\[\],*&]++ ){0,4}\**[\w:~$]++"
    r"(?=\([^;\n]*\)[^;(\n]{0,60}\{$|\([^;\n]*\)\n\{)))"
)
_HEADINGS = {
    "code": _DEFINITION,
    "config": r"(?P<indent> {0,2})(?P<title>\[.+\]$|\"?[\w./$-]+\"?(?=:(?: *[{\[])?$))",
    "markdown": r"(?:(?P<fence> {0,3}(?:```|~~~))|(?P<indent>#{1,6}) (?P<title>.+))",
    "prose": r"(?P<indent>)(?P<title>#{1,4} .+|(?:CHAPTER|Chapter|PART|Part) [\dIVXLC]+\b.{0,80}$"
    r"|\w.{2,80}(?=\n(?:={4,}|-{4,}|~{4,})$)| *<h[1-3]\b.*)",
}


class _Heading:
    __slots__ = ("depth", "first", "last", "title")

    def __init__(self, depth: int, title: str, first: int) -> None:
        self.depth, self.title, self.first, self.last = depth, title, first, 0


def digest(source: Source, kind: str, budget: int) -> str:
    opening: list[tuple[int, str]] = []
    headings: list[_Heading] = []
    enclosing: list[_Heading] = []
    total = 0
    for heading in _headings(source, _HEADINGS.get(kind, _HEADINGS["prose"]), opening):
        while enclosing and enclosing[-1].depth >= heading.depth:
            enclosing.pop().last = heading.first - 1
        enclosing.append(heading)
        total += 1
        if total <= _MOST:
            headings.append(heading)
    page = Page(kind[:20], source, budget)
    outlined = kind in ("code", "config", "markdown") and total > 2
    room = page.room // 8 if outlined else page.room // 4 if total else page.room * 3 // 5
    if outlined and total * 60 < page.room // 2:
        room = page.room // 2
    last = [] if outlined else ending(source, 3 if total else 8, page.room // (5 if total else 3))
    opened = page.section("", (f"L{number} {clip(line, room - 12)}" for number, line in opening if room > 30), room)
    noun = "definition" if kind == "code" else "heading"
    rows = _outline(headings, source.lines, page.room - sum(size(line) + 1 for line in last) - 16)
    shown = page.section("Outline:", rows)
    if opened < len(opening) or opening[-1:] != source.tail[-1:]:
        page.section("End:", last)
    return page.close((f"{counted(total - shown, noun)} and " if shown < total else "") + "all other text")


def _headings(source: Source, shape: str, opening: list[tuple[int, str]]) -> Iterator[_Heading]:
    """Yields the text's headings. Also fills `opening` with the first lines."""
    fenced = False
    for first, lines in source.blocks():
        if not opening:
            opening += [(number, line) for number, line in enumerate(lines[:60], first) if line.strip("\ufeff \t")]
        text = "\n" + "\n".join(lines)
        number, at = first, 0
        for match in re.finditer(rf"\n{_NUMBER}{shape}", text, re.MULTILINE):
            if match["title"] is None:
                fenced = not fenced
            elif not fenced:
                number, at = number + text.count("\n", at, match.start()), match.start()
                title = re.sub(r"<[^<>]*>", "", match["title"]) if "<h" in match["title"] else match["title"]
                yield _Heading(len(match["indent"].expandtabs(4)), title, number)


def _outline(headings: list[_Heading], end: int, room: int) -> list[str]:
    """What fits, in order: the outer levels before the inner, and within a level the longest parts."""
    levels = {depth: level for level, depth in enumerate(sorted({heading.depth for heading in headings}))}

    def row(heading: _Heading) -> str:
        indent = " " * min(levels[heading.depth], 3)
        return f"{indent}L{heading.first}-{heading.last or end} {cut(tidy(heading.title).rstrip(':'), 70)}"

    ranked = sorted(headings, key=lambda heading: (heading.depth, heading.first - (heading.last or end)))
    count = len(fitting(map(row, ranked), room))
    return [row(heading) for heading in sorted(ranked[:count], key=lambda heading: heading.first)]
