"""Says which of an answer's claims the model typed, and which its code filled in."""

import re

from rlm.runs.checking.answer import Answer
from rlm.runs.checking.claims import Claim, claims
from rlm.runs.checking.numbers import FIGURE, readings, values
from rlm.runs.checking.typed import GAP, Literals

_SETTING_CHARS = 8
_MOST_PAIRS = 10_000


class Authorship:
    """With no literals to go by, the model typed everything."""

    def __init__(self, literals: Literals | None, doubted: list[str]) -> None:
        self.everything = literals is None
        self.texts = [*literals.texts, *doubted] if literals else []
        self._numbers = literals.numbers if literals else []
        self._phrases = {_words(part) for text in self.texts for part in re.split(f'[{GAP}"“”]', text)} - {""}
        self._text = _flat(" ".join(self.texts))
        self._settings: dict[str, set[tuple[str, str]]] = {}
        for text in self.texts:
            for claim in (claim for claim in claims(text) if claim.form != "marker"):
                self._settings.setdefault(_digits(claim.text), set()).add(_setting(claim, text))
        self._computed: set[Claim] = set()
        spelt = [text for text in self.texts if FIGURE.fullmatch(text) or text.lstrip()[:1] in ("{", "[")]
        self._values = {*self._numbers, *(value for text in spelt for value in values(text))}

    def answer(self, text: str) -> Answer:
        found = claims(text)
        alike: dict[str, list[Claim]] = {}
        for claim in (claim for claim in found if claim.form != "marker"):
            alike.setdefault(_digits(claim.text), []).append(claim)
        for digits in alike.keys() & self._settings.keys():
            self._computed |= _namesakes(alike[digits], self._settings[digits], text)
        typed = 0 if self.everything else sum(claim.form == "number" and self.claim(claim) for claim in found)
        return Answer(text, found, typed)

    def number(self, value: float) -> bool:
        """Whether the model typed a number that stands alone in a JSON answer."""
        return self.everything or abs(value) in self._values

    def claim(self, claim: Claim) -> bool:
        if self.everything:
            return True
        if claim.form == "quote":
            quote = _flat(claim.text)
            if quote[:16] in self._text or quote[-16:] in self._text:
                return True
            words = f" {_words(quote)} "
            return any(f" {phrase} " in words for phrase in self._phrases)
        if claim.form == "marker":
            return claim.text in self._text or f"[{GAP}]" in self._text or claim.text == "[?]"
        if claim.form == "place":
            line = claim.text.rpartition(":")[2]
            return claim.text in self._text or f"{GAP}:{line}" in self._text
        found = readings(claim.text)
        formatted = any(abs(each.value - number) <= each.step / 2 for each in found for number in self._numbers)
        # A date with a month's name may be typed only in part, and so may a number with spaces in it.
        parts = [claim.text, *(part for part in claim.text.split() if claim.form == "date" or len(part) == 3)]
        spelt = any(_digits(part) in self._settings for part in parts if _digits(part))
        return formatted or (spelt and claim not in self._computed)


def _namesakes(alike: list[Claim], settings: set[tuple[str, str]], text: str) -> set[Claim]:
    """Those that only have the digits of a typed one. None is cleared unless each typed one is found in its setting."""
    if len(alike) * len(settings) > _MOST_PAIRS:
        return set()
    found = [
        {each for each in alike if text.endswith(before, 0, each.start) and text.startswith(after, each.end)}
        for before, after in settings
    ]
    return set(alike).difference(*found) if all(found) else set()


def _setting(claim: Claim, text: str) -> tuple[str, str]:
    """The characters that were typed on each side of it."""
    before, after = claim.beside(text)
    return before[-_SETTING_CHARS:].rpartition(GAP)[2].lstrip(), after[:_SETTING_CHARS].partition(GAP)[0].rstrip()


def _flat(text: str) -> str:
    return " ".join(text.split())


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w{2,}", text))


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)
