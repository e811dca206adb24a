"""Reads numbers however they are written, and says whether one follows from those that were seen."""

import bisect
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from rlm.runs.checking.dates import implied_numbers

_SCALES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "M": 1e6, "m": 1e6, "million": 1e6, "B": 1e9, "bn": 1e9}
_SCALES |= {"billion": 1e9, "trillion": 1e12, "万": 1e4, "億": 1e8, "亿": 1e8}
_DIGITS = r"(?:\d+(?:[.,'’\xa0\u202f]\d+| \d{3}(?!\d))*|(?<![\w.])\.\d+)(?:[eE][-+]?\d{1,2}(?!\w))?"
FIGURE = re.compile(
    rf"(?P<digits>{_DIGITS})(?:(?P<percent> ?(?:%|％|per ?cent))"
    rf"|(?: (?=[a-z]{{3}}))?(?P<scale>{'|'.join(_SCALES)})(?![A-Za-z]))?"
)
_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,'’ \xa0\u202f]\d{3})+)(?:\.(\d+))?")
_COMMA = re.compile(r"(\d+|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+)(?:,(\d+))?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_PADDED_THOUSANDS = re.compile(r"[1-9]\d{0,2}[, ]0\d\d")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?| 0\d\d)")
_ADDRESS = re.compile(r"\d{2,3}(?:\.\d{1,3}){3}")
_LONGEST = 40
_ABOUT = re.compile(
    r"(?:about|around|roughly|approx\w*\.?|nearly|almost|some|close to|[~≈約约])\W{0,4}\Z", re.IGNORECASE
)
_OVER = re.compile(r"(?:over|above|(?<!less )(?<!fewer )than|least|(?<![^\s(])[>≥]=?)[ *$€£]{0,4}\Z", re.IGNORECASE)
_UNDER = re.compile(r"(?:under|below|(?<!more )than|most|up to|(?<![^\s(])[<≤]=?)[ *$€£]{0,4}\Z", re.IGNORECASE)
_OR_BEYOND = re.compile(r"\**(?:\+|(?: \w+)? or (?:more|fewer|less|over|under|above|below|longer|later)\b)")
# For a unit that follows a number, the sizes that it has in the smaller units that code prints.
_UNITS = {
    re.compile(rf" ?(?:{unit})\b"): sizes
    for unit, sizes in {
        "[kK]i?B": (1e3, 2**10),
        "Mi?B": (1e3, 2**10, 1e6, 2**20),
        "Gi?B": (1e3, 2**10, 1e9, 2**30),
        "ms": (1e-3,),
        "s|secs?|seconds?": (1e3,),
        "min|minutes?": (60,),
        "h|hours?": (60, 3600),
        "days?": (24, 86400),
    }.items()
}
# A log is full of digits that count nothing, and would bear out any small number: minutes, seconds and names.
_NO_AMOUNTS = re.compile(
    r"(?<=\d):[0-5]\d:[0-5]\d(?:[.,]\d+)?|\b0x\w+"
    r"|(?<=[A-Za-z])(?!(?<=[vV])\d+\.)\d{1,2}(?![\d.,])|\b(?=[a-f]*\d+[a-f])[0-9a-f]{7,}\b"
)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: value for value, word in enumerate([*_SMALL.split(), "seventeen", "eighteen", "nineteen"])}
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS, 2)}
_SPELT = re.compile(rf"\b({'|'.join(_WORDS)})(?:-({'|'.join(_WORDS)}))?(?: (hundred|thousand|million))?\b")
# How far a round number may be from the true one, as a share of it.
_PLAINLY_OFF, _ABOUT_OFF, _BOUND_OFF = 0.05, 0.15, 0.35
# Among more numbers than this, almost any percentage is the ratio of some two.
_FEW = 16


@dataclass(frozen=True, slots=True)
class Reading:
    value: float
    step: float
    """The worth of its last digit."""
    round_step: float
    """The worth of its last digit that is not a closing zero."""


def figures(text: str) -> Iterator[tuple[int, int]]:
    """The span of each number, with its % or its "million". A version or an address counts as one number."""
    for match in FIGURE.finditer(text):
        if readings(match[0]) or re.fullmatch(r"[\d.]+", match["digits"]):
            yield match.span()
        else:
            for part in re.finditer(r"\d+(?:\.\d+)*%?", match[0]):
                yield match.start() + part.start(), match.start() + part.end()


@lru_cache(maxsize=4096)
def readings(figure: str) -> tuple[Reading, ...]:
    """What a figure may mean, without its sign: 1.234 is a fraction in one country and a thousand in another."""
    match = FIGURE.fullmatch(figure)
    if not match or len(figure) > _LONGEST:
        return ()
    digits, _, exponent = match["digits"].lower().partition("e")
    scale = _SCALES.get(match["scale"], 1) * 10.0 ** int(exponent or 0)
    found = []
    for style in (_POINT,) if _THOUSANDS.fullmatch(digits) else (_POINT, _COMMA):
        if parts := style.fullmatch(digits):
            whole, fraction = re.sub(r"\D", "", parts[1]), parts[2] or ""
            step = scale / 10 ** len(fraction)
            zeros = 0 if fraction else len(whole) - len(whole.rstrip("0"))
            found.append(Reading(float(f"{whole}.{fraction}") * scale, step, step * 10**zeros))
    return tuple(dict.fromkeys(found))


def is_a_bound(before: str, after: str) -> bool:
    """Whether the words around a figure make it a limit, as in "at least 50"."""
    return bool(_OVER.search(before) or _UNDER.search(before) or _OR_BEYOND.match(after))


def values(text: str) -> list[float]:
    return [reading.value for start, end in figures(text) for reading in readings(text[start:end])]


class Numbers:
    """The numbers that a model has seen."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        found: set[float] = set()
        for text in texts:
            for match in FIGURE.finditer(_NO_AMOUNTS.sub(" ", text)):
                # After a space it is no cell of CSV.
                whole = _PADDED_THOUSANDS if match.string[match.start() - 1 : match.start()] != " " else _GROUPED
                digits = match["digits"]
                # In a row of CSV, 12,345 is two numbers, though 12,045 is not. And version 3.11.4 is a 3.11.
                parts = [digits] if whole.fullmatch(digits) else [digits, *re.split(r"[^\d.]", digits)]
                if digits.count(".") > 1 and not _ADDRESS.fullmatch(digits):
                    parts += itertools.accumulate(digits[:_LONGEST].split("."), "{}.{}".format)
                self._spellings.update(parts)
                found.update(reading.value for part in {match[0], *parts} for reading in readings(part))
            found.update(_spelt(text))
            self._spellings.update(f"{number:{style}}" for number in implied_numbers(text) for style in ("", "02"))
        self._values = sorted(found)

    def support(self, figure: str, before: str = "", after: str = "", *, exactly: bool = False) -> bool:
        """Whether it is one of them, perhaps rounded or in a larger unit. The words around it say how roughly."""
        match = FIGURE.fullmatch(figure)
        if not match:
            return figure in self._spellings
        if not match["scale"] and match["digits"] in self._spellings:
            return True
        if exactly:
            return any(self._between(reading.value, reading.value) for reading in readings(figure) if len(figure) < 16)
        if sum(map(str.isdigit, figure)) > 15 and "." not in figure:
            return re.sub(r"\D", "", figure) in self._spellings  # A float would lose its last digits.
        sizes = [1.0, *(size for unit, sizes in _UNITS.items() if unit.match(after) for size in sizes)]
        sizes += [0.01] if match["percent"] else []
        sizes += [1 / _SCALES[match["scale"]]] if match["scale"] in ("m", "B", "K", "k") else []
        for reading in readings(figure):
            low, high = _range(reading, before, after)
            if any(self._between(low * size, high * size) for size in sizes):
                return True
        return False

    def support_share(self, figure: str, before: str, parts: list[float], wholes: list[float], changes: bool) -> bool:
        """Whether a percentage is one of the parts over one of the wholes. With `changes`, their difference may be."""
        if len(self._values) <= _FEW:
            parts = wholes = self._values
        for reading in readings(figure):
            low, high = _range(reading, before, "")
            for part, whole in itertools.product(parts, filter(None, wholes)):
                sizes = (part, abs(part - whole)) if changes else (part,)
                if any(low <= 100 * size / whole <= high for size in sizes):
                    return True
        return False

    def _between(self, low: float, high: float) -> bool:
        return bisect.bisect_left(self._values, low) < bisect.bisect_right(self._values, high)


def _range(reading: Reading, before: str, after: str) -> tuple[float, float]:
    """The true values that someone might fairly write so."""
    below = above = 0.0
    if _ABOUT.search(before):
        below = above = min(reading.round_step * 0.99, reading.value * _ABOUT_OFF)
    elif reading.value >= 1000 and reading.round_step >= 100:
        below = above = min(reading.round_step / 2, reading.value * _PLAINLY_OFF)
    if _OVER.search(before) or after.startswith("+"):
        above = min(reading.round_step * 0.99, reading.value * _BOUND_OFF)
    if _UNDER.search(before):
        below = min(reading.round_step * 0.99, reading.value * _BOUND_OFF)
    least, hair = reading.step / 2, 4 * math.ulp(reading.value)
    return reading.value - max(below, least) - hair, reading.value + max(above, least) + hair


def _spelt(text: str) -> Iterator[float]:
    for first, second, scale in _SPELT.findall(text.lower()):
        yield (_WORDS[first] + _WORDS.get(second, 0)) * (100 if scale == "hundred" else _SCALES.get(scale, 1))
