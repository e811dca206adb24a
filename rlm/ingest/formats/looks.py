"""Spells out in plain text what a page shows by type alone: raised, lowered, struck and stacked text, and ticks."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

LEAST_SHIFT = 5
"""In half points: text that is moved this far off its line is raised or lowered. Converters move whole lines less."""

_RAISED = str.maketrans("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_HAS_SMALL_FORM = re.compile(r"[0-9+\-−–=(), ]+")
# These say the same on the line as above it.
_PLAIN = re.compile(r"st|nd|rd|th|er|re|[eè]me|\[.*\]|[^\w+\-−]+")
_SYMBOL = dict(
    zip(
        "abcdefghiklmnpqrstuwxyzDFGLPQSWY£³±´¸¹»°·®¥Ö-",
        "αβχδεφγηικλμνπθρστυωξψζΔΦΓΛΠΘΣΩΨ≤≥±×÷≠≈°•→∞√−",
        strict=True,
    )
)
_PICTURE_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": {**dict.fromkeys("¨opqr", "☐"), **dict.fromkeys("þýx", "☒"), "ü": "✓", "û": "✗", "§": "•", "à": "→"},
    "wingdings 2": {**dict.fromkeys("£*", "☐"), **dict.fromkeys("QRST", "☒"), "P": "✓", "O": "✗"},
}
_PRIVATE = re.compile("[\uf020-\uf0ff]")


class Look(NamedTuple):
    height: int = 0
    """Above 0 for raised text, and below for lowered."""
    struck: bool = False
    hidden: bool = False


PLAIN = Look()
Run = tuple[str, Look]


def spelt(text: str, look: Look) -> str:
    """The text with its formatting spelt out, such as 10⁶, H₂O, x^(1.5), ~~$500~~ or [hidden: draft]."""
    if look == PLAIN or not (core := text.strip()):
        return text
    before, _, after = text.partition(core)
    if look.height:
        core = raised(core) if look.height > 0 else lowered(core)
    if look.struck:
        core = f"~~{core}~~"
    return before + (f"[hidden: {core}]" if look.hidden else core) + after


def joined(runs: Iterable[Run]) -> str:
    """Joins runs into text, with their formatting spelt out.

    Editors cut text into runs anywhere, so those that look alike are first put together.
    """
    alike = groupby((run for run in runs if run[0]), key=lambda run: run[1])
    return "".join(spelt("".join(text for text, _ in group), look) for look, group in alike)


def raised(text: str) -> str:
    if not text or _PLAIN.fullmatch(text):
        return text
    return text.translate(_RAISED) if text == "n" or _HAS_SMALL_FORM.fullmatch(text) else f"^({text})"


def lowered(text: str) -> str:
    if not text or _PLAIN.fullmatch(text):
        return text
    return text.translate(_LOWERED) if _HAS_SMALL_FORM.fullmatch(text) else f"_({text})"


def fraction(above: str, below: str) -> str:
    """A fraction on one line, in brackets, so that 2 and a third is not 21/3."""
    return f"({_grouped(above.strip())}/{_grouped(below.strip())})"


def root(of: str, degree: str = "") -> str:
    return f"{raised(degree)}√({of})"


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\w.,]+", text) else f"({text})"


def box(ticked: bool) -> str:
    return "☒" if ticked else "☐"


def in_font(text: str, font: str) -> str:
    """What text shows in a font whose letters are symbols. Office may keep those letters in a private range."""
    symbols = _PICTURE_FONTS.get(font.lower())
    if symbols is None:
        return text
    letters = _PRIVATE.sub(lambda found: chr(ord(found[0]) - 0xF000), text)
    return "".join(symbols.get(letter, letter) for letter in letters)


def with_ticks(text: str) -> str:
    """Converts Wingdings boxes and ticks to Unicode, in text whose fonts are not known.

    Of the private range, only the boxes and ticks are beyond doubt.
    """
    return re.sub("[\uf0a8\uf0fb-\uf0fe]", lambda found: in_font(found[0], "wingdings"), text)


def mathml(element: Element) -> str:
    """A formula on one line. Its tags have no namespace."""
    if element.tag in ("annotation", "annotation-xml"):
        return ""
    parts = [mathml(child) for child in element]
    match element.tag, parts:
        case "mfrac", [above, below]:
            return fraction(above, below)
        case "msup" | "mover", [base, above]:
            return base + raised(above)
        case "msub" | "munder", [base, below]:
            return base + lowered(below)
        case "msubsup" | "munderover", [base, below, above]:
            return base + lowered(below) + raised(above)
        case "mroot", [of, degree]:
            return root(of, degree)
        case "msqrt", _:
            return root("".join(parts))
    return {"mtable": "; ", "mtr": ", "}.get(element.tag, "").join(parts) or (element.text or "").strip()
