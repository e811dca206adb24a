"""Holds a part, its whole and their percentage against each other, wherever each of them came from."""

import re

from rlm.runs.checking.claims import Claim
from rlm.runs.checking.numbers import Numbers, values

_CLAUSE_CHARS = 120
_COUNTS = r"(?<![\d.,])(?<!\d )(?P<part>\d[\d,]*+) ++(?:out )?of (?:the |all )?(?P<whole>\d[\d,]*\d)(?![., ]?\d)"
_UNITS = r"(?! (?:thousand|[mb]illion))(?: [^\W\d]++){0,2}"
_SHARE = r"(?<![\d.,])(?P<share>\d++(?:\.\d++)? ?%)"
_PROPORTIONS = (
    re.compile(rf"{_COUNTS}{_UNITS} \((?:about |roughly |~)?{_SHARE}\)"),
    re.compile(rf"{_SHARE} \({_COUNTS}\)"),
    re.compile(rf"{_SHARE} of(?: [^\W\d]++){{1,4}} \({_COUNTS}{_UNITS}\)"),
)


def objection(claim: Claim, text: str) -> str:
    """Objects to each figure of "12 of 300 requests (9%)", as any of the three may be the wrong one."""
    before, after = (side.replace("*", "") for side in claim.beside(text))
    before = before[-_CLAUSE_CHARS:]
    clause = before + claim.text + after[:_CLAUSE_CHARS]
    for stated in (found for pattern in _PROPORTIONS for found in pattern.finditer(clause)):
        if len(before) in map(stated.start, ("part", "whole", "share")):
            parts, wholes = values(stated["part"]), filter(None, values(stated["whole"]))
            ratios = [100 * part / whole for whole in wholes for part in parts]
            # Code may have cut the fraction off rather than rounded it.
            exact = Numbers(f"{ratio:f}; {ratio // 1}" for ratio in ratios)
            if ratios and not exact.support(stated["share"], clause[: stated.start("share")]):
                return f"{stated['part']} of {stated['whole']} is {ratios[0]:.3g}%, and not {stated['share']}"
    return ""
