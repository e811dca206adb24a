"""Gets a PDF page's words from PDFium with their places, and the lines and pictures that are drawn among them."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as raw  # type: ignore[import-untyped]

from rlm.ingest.formats import looks
from rlm.ingest.formats.printed.paragraphs import SPLIT
from rlm.ingest.formats.printed.phrases import RIGHT_TO_LEFT, Rules, Word

Box = tuple[float, float, float, float]
"""Left, bottom, right and top."""

SLANTED = 4
"""A direction besides the four quarter turns, such as a watermark's."""

_TOKEN = re.compile(rf"[^\s{SPLIT}]+{SPLIT}?")
# A script within a word, as in H2O or 106, does not show at its ends.
_MAY_HOLD_SCRIPT = re.compile(r"\d(?:[^\d.,/:-]|[.,:]$)|[^\W\d]\d")
_THIN = 2.5


class Drawing(NamedTuple):
    thin: list[Box]
    pictures: list[Box]
    shapes: int


def drawing(page: Any) -> Drawing:
    thin, pictures, shapes = [], [], 0
    handle, sides = page.raw, [ctypes.c_float() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(handle)):
        shape = raw.FPDFPage_GetObject(handle, index)
        kind = raw.FPDFPageObj_GetType(shape)
        if kind != raw.FPDF_PAGEOBJ_TEXT and raw.FPDFPageObj_GetBounds(shape, *sides):
            box = left, bottom, right, top = sides[0].value, sides[1].value, sides[2].value, sides[3].value
            shapes += 1
            if kind == raw.FPDF_PAGEOBJ_PATH:
                if min(right - left, top - bottom) < _THIN:
                    thin.append(box)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE or (kind == raw.FPDF_PAGEOBJ_FORM and _is_picture(shape)):
                pictures.append(box)
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                shapes += raw.FPDFFormObj_CountObjects(shape)
    return Drawing(thin, pictures, shapes)


def _is_picture(form: Any) -> bool:
    """Whether a form object holds an image, at any depth. Stamping a page often wraps all that it held in a form."""
    inner = [raw.FPDFFormObj_GetObject(form, index) for index in range(raw.FPDFFormObj_CountObjects(form))]
    kinds = [raw.FPDFPageObj_GetType(shape) for shape in inner]
    return raw.FPDF_PAGEOBJ_IMAGE in kinds or any(
        _is_picture(shape) for shape, kind in zip(inner, kinds, strict=True) if kind == raw.FPDF_PAGEOBJ_FORM
    )


def turned(box: Box, turns: int) -> Box:
    """The box as it lies once text of this direction has been set upright."""
    left, bottom, right, top = box
    for _ in range(turns % 4):
        left, bottom, right, top = bottom, -right, top, -left
    return left, bottom, right, top


def rules(thin: list[Box], turns: int) -> tuple[Rules, Rules]:
    """The vertical and the horizontal lines among these thin boxes."""
    boxes = [turned(box, turns) for box in thin] if turns else thin
    return (
        Rules(((left + right) / 2, bottom, top) for left, bottom, right, top in boxes if top - bottom > _THIN),
        Rules(((bottom + top) / 2, left, right) for left, bottom, right, top in boxes if right - left > _THIN),
    )


class Words:
    """Finds a page's words. Asking about every letter would be slow, so a word is taken apart only if it looks odd."""

    def __init__(self, layer: Any, thin: list[Box]) -> None:
        self._layer = layer.raw
        self._rect, self._x, self._y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
        self._types: dict[float, tuple[float, int]] = {}
        self._thin = thin
        self.rules = {0: rules(thin, 0)}
        text, count = layer.get_text_range(), layer.count_chars()
        if len(text) != count:
            text = "".join(chr(min(raw.FPDFText_GetUnicode(self._layer, at), 0x10FFFF)) for at in range(count))
        self.text: str = text.replace("\x02", SPLIT)

    def by_direction(self) -> dict[int, list[Word]]:
        found: dict[int, list[Word]] = {}
        leftwards = RIGHT_TO_LEFT.search(self.text)
        for token in _TOKEN.finditer(self.text):
            text, (start, end) = token[0], token.span()
            word, turns = self._letter(start)
            words = found.setdefault(turns, [])
            if end - start == 1:
                words.append(word)
                continue
            right, level = self._end(word, end - 1, turns)
            odd = not level or not 0 < right - word.left < 1.1 * word.size * len(text) or _MAY_HOLD_SCRIPT.search(text)
            if leftwards and not (text.isascii() and text.isalnum()):
                words += self._letters(start, end)
            elif turns != SLANTED and (odd or self._strikes(word, right, turns)):
                words += self._pieces(start, end, turns)
            else:
                word.text, word.right = text, right
                words.append(word)
        for turns, words in found.items():
            if self.rules[turns][1].lines and turns != SLANTED:
                self._mark_struck(words, turns)
                words = _with_fractions(words, self.rules[turns][1])
            found[turns] = list(_from_the_left(words)) if leftwards else words
        return found

    def is_invisible(self) -> bool:
        """Whether some of the text is invisible, as is that of a scan which has been through OCR."""
        count = len(self.text)
        shapes = (raw.FPDFText_GetTextObject(self._layer, at) for at in range(0, count, count // 20 + 1))
        return any(
            shape and raw.FPDFTextObj_GetTextRenderMode(shape) == raw.FPDF_TEXTRENDERMODE_INVISIBLE for shape in shapes
        )

    def _letter(self, at: int) -> tuple[Word, int]:
        """The letter at this index, and its direction."""
        rect, x, y = self._rect, self._x, self._y
        raw.FPDFText_GetLooseCharBox(self._layer, at, rect)
        raw.FPDFText_GetCharOrigin(self._layer, at, x, y)
        extent = rect.top - rect.bottom
        size, turns = self._types.get(extent) or self._type(at, extent)
        if not turns:
            return Word(self.text[at], rect.left, rect.right, y.value, size), 0
        left, _, right, _ = turned((rect.left, rect.bottom, rect.right, rect.top), turns)
        baseline = 0 if turns == SLANTED else turned((x.value, y.value, x.value, y.value), turns)[1]
        return Word(self.text[at], left, right, baseline, size), turns

    def _end(self, first: Word, at: int, turns: int) -> tuple[float, bool]:
        """Where a word ends, and whether on the baseline of its first letter, which was the last to be asked about."""
        bottom = self._rect.bottom
        raw.FPDFText_GetLooseCharBox(self._layer, at, self._rect)
        if not turns and self._rect.bottom == bottom:
            return self._rect.right, True
        last = self._letter(at)[0]
        return last.right, last.y == first.y

    def _type(self, at: int, extent: float) -> tuple[float, int]:
        """The size and direction of a letter, and so of all whose boxes are exactly as high."""
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._layer, at, matrix)
        stated = raw.FPDFText_GetFontSize(self._layer, at)
        angle = math.degrees(math.atan2(matrix.b * stated, matrix.a * stated))
        turns = round(angle / 90) % 4 if abs(angle - 90 * round(angle / 90)) < 10 else SLANTED
        size = abs(stated) * math.hypot(matrix.c, matrix.d)
        high = self._rect.right - self._rect.left if turns in (1, 3) else extent
        # A font of drawn glyphs has a scale of its own.
        found = max(size if size > 0.3 * high and (size < 8 * high or not high) else high, 0.1), turns
        if turns not in self.rules:
            self.rules[turns] = rules(self._thin, turns)
        if not turns:
            self._types[extent] = found
        return found

    def _letters(self, start: int, end: int) -> list[Word]:
        letters = [self._letter(at)[0] for at in range(start, end)]
        for letter in letters[1:]:
            letter.spaced = False
        return letters

    def _pieces(self, start: int, end: int, turns: int) -> list[Word]:
        """A word, parted wherever its baseline, its spacing or a line through it changes."""
        pieces: list[Word] = []
        for letter in self._letters(start, end):
            letter.struck = bool(self._strikes(letter, letter.right, turns))
            last = pieces[-1] if pieces else None
            apart = last is not None and not -2 * last.size < letter.left - last.right < 0.7 * last.size
            if last and not apart and abs(letter.y - last.y) < 0.05 * last.size and letter.struck == last.struck:
                last.text, last.right = last.text + letter.text, max(last.right, letter.right)
            else:
                letter.spaced = letter.spaced or apart
                pieces.append(letter)
        return pieces

    def _strikes(self, word: Word, right: float, turns: int) -> list[tuple[float, float, float]]:
        """The lines that run through the text from a word's start to `right`."""
        inset = min(0.3 * word.size, (right - word.left) / 2)
        return self.rules[turns][1].between(
            word.y + 0.15 * word.size, word.y + 0.5 * word.size, word.left + inset, right - inset
        )

    def _mark_struck(self, words: list[Word], turns: int) -> None:
        """Marks the words that are struck out. A line that runs mostly through no text is a chart's or a table's."""
        crossed = [
            (word, self._strikes(word, word.right, turns)) for word in words if word.struck or len(word.text) == 1
        ]
        covered: Counter[tuple[float, float, float]] = Counter()
        for word, lines in crossed:
            covered.update(dict.fromkeys(lines, round(word.right - word.left)))
        for word, lines in crossed:
            word.struck = any(covered[line] > 0.6 * (line[2] - line[1]) for line in lines)


def _with_fractions(words: list[Word], level: Rules) -> list[Word]:
    """Two words, one over the other with a short bar between, in the course of a line."""
    kept: list[Word] = []
    for at, below in enumerate(words):
        above = kept[-1] if kept else below
        if (
            0.5 * below.size < above.y - below.y < 2 * below.size
            and abs(above.left + above.right - below.left - below.right) < below.size
        ):
            width = max(above.right - above.left, below.right - below.left)
            bars = level.between(below.y, above.y, below.left, below.right)
            beside = [word for word in (*kept[-2:-1], *words[at + 1 : at + 2]) if below.y + 1 < word.y < above.y - 1]
            if beside and any(end - start < width + below.size for _, start, end in bars):
                left, right = min(above.left, below.left), max(above.right, below.right)
                kept[-1] = Word(looks.fraction(above.text, below.text), left, right, beside[0].y, beside[0].size)
                continue
        kept.append(below)
    return kept


def _from_the_left(words: list[Word]) -> Iterator[Word]:
    """Yields the words, with each right-to-left line put in order from the left.

    PDFium's own reordering of a right-to-left line is right for some files only, so the letters' places decide.
    """
    lines: list[list[Word]] = []
    for word in words:
        if not lines or abs(word.y - lines[-1][0].y) > 0.7 * max(word.size, lines[-1][0].size):
            lines.append([])
        lines[-1].append(word)
    for line in lines:
        if not any(RIGHT_TO_LEFT.search(word.text) for word in line):
            yield from line
            continue
        tokens = {
            id(word): token for word, token in zip(line, accumulate(int(word.spaced) for word in line), strict=True)
        }
        letters = sorted((word for word in line if not _is_mark(word)), key=_middle) or line[:1]
        for mark in filter(_is_mark, line):
            base = min(letters, key=lambda letter: abs(_middle(letter) - _middle(mark)))
            base.text = mark.text + base.text
        joined = [letters[0]]
        for before, letter in pairwise(letters):
            last, least = joined[-1], 0.21 if tokens[id(before)] == tokens[id(letter)] else 0.12
            letter.spaced = letter.left - last.right > least * letter.size
            if letter.spaced or not RIGHT_TO_LEFT.search(letter.text[-1]) or not RIGHT_TO_LEFT.search(last.text[-1]):
                joined.append(letter)
            else:
                last.text, last.right = last.text + letter.text, max(last.right, letter.right)
        yield from joined


def _is_mark(word: Word) -> bool:
    return len(word.text) == 1 and bool(unicodedata.combining(word.text))


def _middle(word: Word) -> float:
    return (word.left + word.right) / 2
