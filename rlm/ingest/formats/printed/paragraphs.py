"""Joins the lines of a printed page into paragraphs, and mends the words that were split between them."""

import re
import unicodedata

SPLIT = "\ufffe"
"""PDFium puts this in place of a hyphen and the line break after it."""
UNSPACED = "\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f"
"""The scripts that put no space between words, as the inside of a character class."""

_UNSPACED = re.compile(f"[{UNSPACED}]")
_WORD = re.compile(rf"[^\W\d_]+(?:[-{SPLIT}][^\W\d_]+)*")
_SPLIT_WORD = re.compile(rf"(\w{{0,40}}){SPLIT}(?=(\w{{0,40}}))")
_HYPHEN_AT_END = re.compile(r"(?<=[^\W\d_])[-\u2010]\n(?=[^\W\d_])")
# Ligatures, and the radicals that some fonts report in place of the ideographs they look like.
_LOOKALIKE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
_ITEM = re.compile(r"[•◦▪●■・\uf0b7]|[-*–] |\(?(?:\d{1,2}(?:\.\d+)*|[a-z]|[ivx]+)[.)] |\[\d+\] ")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<! al)[.!?:。！？][\"'”’)」]*$")
_ALWAYS_HYPHENATED = frozenset({"well", "self"})
_MOST_WORDS = 200_000
_NEIGHBOURS = 3
_NARROWEST_COLUMN = 24


class Paragraphs:
    """Joins lines into paragraphs. Remembers a document's words, since they tell "well-known" from "hyphen-ation"."""

    def __init__(self) -> None:
        self._words: set[str] = set()

    def of(self, page: str) -> str:
        page = _LOOKALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), page)
        page = "\n".join(line.strip() for line in page.replace("\x02", SPLIT).splitlines())
        page = _HYPHEN_AT_END.sub(SPLIT, page.replace("\xad\n", "").replace("\xad", "")).replace(f"{SPLIT}\n", SPLIT)
        if len(self._words) < _MOST_WORDS:
            self._words.update(_WORD.findall(page.lower()))
        lines = page.split("\n")
        widths = [[_width(piece) for piece in line.split(SPLIT)] for line in lines]
        joined = [lines[0]]
        for at in range(1, len(lines)):
            column = max(map(max, widths[max(0, at - 1 - _NEIGHBOURS) : at + _NEIGHBOURS]))
            before, after = lines[at - 1], lines[at]
            wraps = _wraps(before.rpartition(SPLIT)[2], after, column)
            joined += [_glue(before, after) if wraps else "\n", after]
        text = "".join(joined)
        return _SPLIT_WORD.sub(self._mend, text) if SPLIT in text else text

    def _mend(self, split: re.Match[str]) -> str:
        left, right = split[1].lower(), split[2].lower()
        if not (left.isalpha() and right.isalpha()) or f"{left}-{right}" in self._words:
            keep = True
        elif left + right in self._words:
            keep = False
        else:
            both_words = all(len(part) > 3 and part in self._words for part in (left, right))
            keep = both_words or left in _ALWAYS_HYPHENATED or split[1][-1].isupper() != split[2][0].isupper()
        return split[1] + "-" * keep


def _width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + len(_UNSPACED.findall(line))


def _wraps(before: str, after: str, column: int) -> bool:
    """Whether a line ended only because it was full. Headings, list items and rows of figures keep their breaks."""
    if not before or not after or column < _NARROWEST_COLUMN or _ITEM.match(after):
        return False
    if _is_figures(before) and _is_figures(after):
        return False
    next_word = 2 if _UNSPACED.match(after) else len(after.partition(" ")[0])
    if _SENTENCE_END.search(before):
        return _width(before) >= 0.9 * column
    return _width(before) + next_word >= (0.5 if after[0].islower() else 0.8) * column


def _is_figures(line: str) -> bool:
    return line.rstrip("%)€ ")[-1:].isdigit() or sum(map(str.isalpha, line)) < 0.4 * len(line)


def _glue(before: str, after: str) -> str:
    if _UNSPACED.match(before[-1]) and _UNSPACED.match(after):
        return ""
    return "" if before[-1] in "-–—" and before[-2:-1].isalnum() else " "
