"""Finds what can be checked in a text: quotations, places, markers and numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rlm.ingest.formats.printed.paragraphs import UNSPACED
from rlm.runs.checking import dates, numbers

Form = Literal["quote", "place", "marker", "date", "time", "name", "number"]

MARKER = re.compile(r"\[(\?|[1-9]\d{0,4}(?: ?[-–,] ?[1-9]\d{0,4})*)\]")
PLACE = re.compile(r"(?<![\w./\\~!@+-])(?P<path>[\w./\\~!@+-]*[^\W_]):L?(?P<first>\d+)(?:[-–]L?(?P<last>\d+))?(?!\w)")

_CODE = re.compile(r"^ *(```++|~~~++).*?(?:^ *\1|\Z)|(?<!`)(`++)[^`\n]++\2", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(
    r"""(?<![A-Za-z0-9=\\])"(?=\S)((?:[^"\n]|\n(?!\n))+)(?<=\S)"(?![A-Za-z0-9])
      | [“„]([^“”„]+)[”“] | «([^«»]+)» | 「([^「」]+)」
      | (?<![^\s(*])['‘](?=\S)((?:[^'‘’"\n]|(?<=\w)['’](?=\w))+)(?<=\S)['’](?!\w)""",
    re.VERBOSE,
)
# Plain words in backticks may be a command or a template, so they count only where the corpus is said to hold them.
_IN_BACKTICKS = re.compile(r"(?<!`)`((?:(?!\b[A-Z]{2,}\b)[^`\n*<=;{|$%]|\b(?:ERROR|WARN|INFO|FATAL)\b)++)`(?!`)")
_SAID = re.compile(
    r"(?i)\b(?:log(?:s|ged)|say(?:s|ing)|said|reads|report(?:s|ed)|prints|printed|(?:fail\w+|ends?) with):? \Z"
)
_SAID_CHARS = 20
_SOURCE = re.compile(r" ?\[\d| \(`?\S{1,200}:\d")
_PLAIN_WORDS = re.compile(r"(?<!\S)[A-Za-z]++ [a-z]++ [a-z]{2}")
_BLOCK_QUOTE = re.compile(r"^ {0,3}> +([^\d\s].*|\d.{20,})", re.MULTILINE)
# What may follow a block quotation on its line: markers, and a source in brackets or after a dash.
_ATTRIBUTION = re.compile(r"(?:\[[\d?, ]++\]|\([^()\d]*+\d[^()]*+\)|[—–] .{0,80}:\d++)\Z")
_ATTRIBUTION_CHARS = 300
_SEVERAL_WORDS = re.compile(rf"(?<!\S)[^\w\s]*+\w\S*+\s++[^\w\s]*+\w|[{UNSPACED}]{{4}}")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,7}(?:\.\d+)?\Z")
_FOLDER = re.compile(r"\b[^\WA-Za-z]*+[A-Za-z]\w*+[/\\][A-Za-z]")
_NOT_FIGURES = re.compile(
    r"""\b[a-z]+://\S+ | \]\([^()\s]*\)
      | ^[ >]*(?:\#+\ +)?\**\d{1,2}(?:\.\d{1,2})*[.)]\**(?=\ +\S) | ^\#+\ +\d{1,2}(?:\.\d{1,2})+(?=\ )
      | \b(?:top|first|last|step|phase|option|finding|rank|figure|table)\ \d{1,2}\b(?![.,:%]\d|%)
      | \b\dxx\b | \b24/7\b | (?<=\w)\[\d{1,2}\]""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
# These number a list only where they count up from 1.
_ENUMERATORS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (r"(?<!\S)\(?(\d{1,2})\)", r"(?<!\S)(\d{1,2})\.(?= )", r"^ *\| *(\d{1,3})\.? *(?=\|)", r"#(\d\d?)\b")
]
_NAME = re.compile(
    r"(?<![A-Za-z0-9_])(?![vV]\d+\.\d|\d+[eE]\d+\b)(?:[A-Za-z_]+-?|[Cc]\+\+(?=\d\d\b)|\d+[A-Za-z_]+)\d(?:\w|[-.]\w)*",
    re.ASCII,
)
# One has no known order and the other no day, so they are checked as they are spelt.
_SHORT_DATE = re.compile(r"(?<![\d/])\d\d/\d\d/\d\d(?![\d/])|(?<![\d-])20\d\d-0[1-9](?![\d-])")
_LONG_DIGITS = re.compile(r"\d{4}")
_FULL_STOP = re.compile(r"(?<!\bvs)(?<!\b[ei]\.[ge])\. (?!\[\d)")
_NEAR_CHARS = 24


@dataclass(frozen=True, slots=True)
class Claim:
    form: Form
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def beside(self, text: str) -> tuple[str, str]:
        """What is before it and after it on its line."""
        start, end = text.rfind("\n", 0, self.start) + 1, text.find("\n", self.end)
        return text[start : self.start], text[self.end : None if end < 0 else end]

    def near(self, text: str) -> tuple[str, str]:
        """A few words on each side of it."""
        before, after = self.beside(text)
        return before[-_NEAR_CHARS:], after[:_NEAR_CHARS]

    def sentence(self, text: str) -> str:
        before, after = self.beside(text)
        return _FULL_STOP.split(before)[-1] + self.text + _FULL_STOP.split(after, 1)[0]


def claims(text: str) -> list[Claim]:
    """The claims in a text, in order. No two overlap, so a number within a quotation is a part of the quotation."""
    found: list[Claim] = []
    rest = _Rest(text)
    prose = _without_code(text)

    def take(form: Form, start: int, end: int) -> None:
        if rest.claim(start, end):
            found.append(Claim(form, text[start:end], start))

    for start, end in _quotations(prose):
        take("quote", start, end)
    for start, end in _messages(text):
        take("quote", start, end)
    for match in MARKER.finditer(prose):
        take("marker", *match.span())
    for match in _NOT_FIGURES.finditer(text):
        rest.claim(*match.span())
    for start, end in _list_numbers(text):
        rest.claim(start, end)
    for match in PLACE.finditer(rest.text):
        if _EXTENSION.search(match["path"]) or _FOLDER.search(match["path"]):
            take("place", *match.span())
    for match in dates.DATE.finditer(rest.text):
        take("date", *match.span())
    for match in dates.TIME.finditer(rest.text):
        take("time", *match.span())
    for match in _SHORT_DATE.finditer(rest.text):
        take("name", *match.span())
    for match in _NAME.finditer(rest.text):
        # A name with a long number in it is an identifier from the data. One such as p95 or UTF-8 claims nothing.
        if _LONG_DIGITS.search(match[0]):
            take("name", *match.span())
        else:
            rest.claim(*match.span())
    for start, end in numbers.figures(rest.text):
        take("number", start, end)
    return sorted(found, key=lambda claim: claim.start)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each key and plain value in a JSON value, with the key that it stands under."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield "", name
            yield from leaves(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def markers(text: str) -> list[str]:
    """Whatever looks like a marker, outside code."""
    return [match[0] for match in MARKER.finditer(_without_code(text))]


def marked(marker: str) -> list[int]:
    """The citations that a marker such as [2], [1, 4] or [1-3] names."""
    spans = re.findall(r"(\d+)(?: ?[-–] ?(\d+))?", marker)
    return [number for first, last in spans for number in range(int(first), int(last or first) + 1)]


class _Rest:
    """The text that no claim has taken yet."""

    def __init__(self, text: str) -> None:
        self._characters = list(text)

    @property
    def text(self) -> str:
        return "".join(self._characters)

    def claim(self, start: int, end: int) -> bool:
        free = "\0" not in self._characters[start:end]
        if free:
            self._characters[start:end] = "\0" * (end - start)
        return free


def _without_code(text: str) -> str:
    """Masks the code in a text.

    The result is as long as the text, with no quotation mark or bracket left in its code.
    """
    return _CODE.sub(lambda code: " " * len(code[0]) if code[1] else re.sub(r"[^\w\s]", "_", code[0]), text)


def _quotations(prose: str) -> Iterator[tuple[int, int]]:
    """Yields the span of each quotation. One word in quotation marks is a name or a turn of phrase."""
    for match in _QUOTED.finditer(prose):
        inside = match.lastindex or 0
        if _SEVERAL_WORDS.search(match[inside]):
            yield match.span(inside)
    for match in _BLOCK_QUOTE.finditer(prose):
        words = _unattributed(match[1])
        if _SEVERAL_WORDS.search(words) and not re.match(r"\W*(?:note|caveat|warning)\b\W*:|[—–]", words, re.I):
            yield match.start(1), match.start(1) + len(words)


def _messages(text: str) -> Iterator[tuple[int, int]]:
    for code in _CODE.finditer(text):
        match = _IN_BACKTICKS.match(text, code.start())
        if match and _PLAIN_WORDS.search(match[1]):
            cited = match[1][0].isupper() and _SOURCE.match(text, match.end())
            if cited or _SAID.search(text, max(0, code.start() - _SAID_CHARS), code.start()):
                yield match.span(1)


def _unattributed(line: str) -> str:
    line = line.rstrip()
    while found := _ATTRIBUTION.search(line, max(0, len(line) - _ATTRIBUTION_CHARS)):
        line = line[: found.start()].rstrip()
    return line


def _list_numbers(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _ENUMERATORS:
        run: list[re.Match[str]] = []
        for match in pattern.finditer(text):
            if int(match[1]) == 1:
                run = [match]
            elif int(match[1]) == len(run) + 1:
                run.append(match)
                yield from (each.span(1) for each in run[-2:])
