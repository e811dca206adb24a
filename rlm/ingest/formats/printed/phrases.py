"""Puts a page's words together into phrases: stretches of one line that no wide gap or rule divides.

x grows to the right and y upwards, as the text is read.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rlm.ingest.formats import looks

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_BRACKETS = re.compile(r"[()\[\]]")
_LONGEST_SCRIPT = 12


@dataclass(slots=True)
class Word:
    text: str
    """Its letters from left to right, whichever way they are read."""
    left: float
    right: float
    y: float
    """Its baseline."""
    size: float
    spaced: bool = True
    """Whether the file has white space before it."""
    struck: bool = False
    height: int = 0


@dataclass(slots=True)
class Phrase:
    words: list[Word]
    left: float
    right: float
    y: float
    size: float
    order: int
    """Its place among the phrases as they are drawn, which for prose is as they are read."""
    text: str = ""

    @classmethod
    def of(cls, words: list[Word], order: int) -> "Phrase":
        base = next((word for word in words if not word.height), words[0])
        return cls(words, words[0].left, words[-1].right, base.y, base.size, order, _text(words))


class Rules:
    """Straight lines of one direction. Each is its place across, and where it starts and ends."""

    def __init__(self, lines: Iterable[tuple[float, float, float]] = ()) -> None:
        self.lines = sorted(lines)
        self._places = [line[0] for line in self.lines]

    def between(self, low: float, high: float, start: float, end: float) -> list[tuple[float, float, float]]:
        """Those with a place from `low` to `high` that reach into the stretch from `start` to `end`."""
        near = self.lines[bisect_left(self._places, low) : bisect_left(self._places, high)]
        return near and [line for line in near if line[1] < end and line[2] > start]


def find_phrases(words: Sequence[Word], upright: Rules) -> list[Phrase]:
    groups: list[list[Word]] = []
    last = base = Word("", 0, 0, float("inf"), 1)
    for word in words:
        size = base.size if base.size > word.size else word.size
        gap, rise = word.left - last.right, word.y - base.y
        joins = -0.6 * size < rise < 0.65 * size and -size < gap < size
        if joins and gap > 0.33 * size:
            # A space in type of fixed width is as wide as a letter. A dollar sign goes with what follows it.
            joins = gap < max(0.7 * size, 1.35 * (last.right - last.left) / len(last.text)) and word.text != "$"
        if joins and upright.lines and gap > 0.1 * size:
            joins = not upright.between(last.right - 0.3, word.left + 0.3, word.y, word.y + size / 2)
        if not joins:
            groups.append([])
        elif rise:
            _mark_script(word, base, groups[-1], gap)
        elif last.height and gap < 0.12 * size:
            word.spaced = False
        groups[-1].append(word)
        last, base = word, base if word.height else word
    return [Phrase.of(group, order) for order, group in enumerate(groups)]


def _mark_script(word: Word, base: Word, before: list[Word], gap: float) -> None:
    rise = word.y - base.y
    smaller, touching = word.size < 0.92 * base.size, gap < 0.12 * base.size
    if len(word.text) <= _LONGEST_SCRIPT and word.size < 1.05 * base.size and (smaller or touching):
        if rise > 0.2 * base.size:
            word.height = 1
        elif rise < (-0.08 if smaller else -0.2) * base.size:
            word.height = -1
    elif len(before) == 1 and len(base.text) <= 3 and base.size < 0.92 * word.size and rise < -0.2 * word.size:
        # A note begins with its number.
        base.height = 1
    if touching:
        word.spaced = False


def _text(words: list[Word]) -> str:
    if len(words) == 1 and not words[0].struck:
        text = words[0].text
    elif any(word.height or word.struck or not word.spaced for word in words):
        runs: list[looks.Run] = []
        for word in words:
            look = looks.Look(word.height, word.struck)
            if runs and word.spaced:
                runs.append((" ", look if look == runs[-1][1] else looks.PLAIN))
            runs.append((word.text, look))
        text = looks.joined(runs)
    else:
        text = " ".join([word.text for word in words])
    return text if text.isascii() or not RIGHT_TO_LEFT.search(text) else _logical(text)


def runs_leftwards(text: str) -> bool:
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def _logical(visual: str) -> str:
    """Converts text from visual to logical order.

    Ordering for display, done to text in the order of display, gives the order of reading.
    """
    from bidi import get_display

    text: str = get_display(visual, base_dir="R" if runs_leftwards(visual) else "L")
    # Some programs name a bracket by its shape, and others by its meaning.
    brackets = _BRACKETS.findall(text)
    if brackets and brackets[0] in ")]" and brackets[-1] in "([":
        return text.translate(str.maketrans("()[]", ")(]["))
    return text


def find_lines(phrases: Iterable[Phrase]) -> list[list[Phrase]]:
    """The phrases that share a baseline, from the top down and from the left."""
    lines: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: -phrase.y):
        if lines and lines[-1][0].y - phrase.y < 0.4 * min(phrase.size, lines[-1][0].size):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    for line in lines:
        line.sort(key=lambda phrase: phrase.left)
    return lines
