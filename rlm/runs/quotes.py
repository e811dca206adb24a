"""Finds a quote in the stored text, or else the passage that is most like it."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from rlm.errors import UsageError
from rlm.ingest.formats.printed.paragraphs import UNSPACED
from rlm.search.patterns import Pattern
from rlm.search.scan import Place, Scan
from rlm.store.documents import Document
from rlm.world.corpus import Corpus

QUOTE_CHARS = 4000
_NEAR_CHARS = 4000
_SPACES = " \t\n\r\f\v\xa0\u2000-\u200b\u2028\u2029\u202f\u3000"
_SPACE = f"[{_SPACES}]+"
_QUOTE_MARKS = "'\"‘’‚“”„«»"
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ", "st": "ﬆ"}
_TOKEN = re.compile(rf"{_SPACE}|{'|'.join(_LIGATURES)}|.", re.DOTALL)
_HYPHENS = "-\u2010\u2011\xad"
_SPLIT_WORD = re.compile(rf"(?<=[^\W\d_])[{_HYPHENS}](?:{_SPACE})?(?=[^\W\d_])")
_WRAPS_ANYWHERE = re.compile(f"[{UNSPACED}\uac00-\ud7a3]")
# An e-mail may hold a PDF.
_PRINTED = ("pdf", "picture", "tiff", "eml", "msg")

_DASHES = "-\u2010-\u2015\u2212"
_MARKUP = rf"*_`|#>~\[\]\\{_QUOTE_MARKS}"
_BETWEEN_WORDS = rf"(?:\]\([^() \n]*\)|</?[a-zA-Z][^<>\n]*>|\n[ \t]*//+|[{_SPACES}{_MARKUP}])"
_WORD_OR_SIGN = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+|[{_DASHES}]+|[^{_SPACES}{_MARKUP}]")
_LEFT_OUT = re.compile(
    r"\[(?![\w ]*\d{3})[^\W\d][\w ]*\]|[\[(]?(?:\. ?\. ?\.+|…)[\])]?|<[^<>\n]{1,30}>|\{\w*\}|(?<!\S)[XYN](?!\w)"
)
_LINK_TARGET = re.compile(r"\[([^\[\]]*)\]\([^() \n]*\)")
_SAME_LINE, _FEW_LINES = r"[^\n]*?", r"[^\n]*?(?:\n[^\n]*?){0,12}?"
_CANDIDATES = 200
_SHOWN_CHARS = 300


def loose_pattern(quote: str) -> str:
    """Matches the quote whatever its spacing, ligatures and quote marks."""
    return "".join(map(_loose_token, _TOKEN.findall(_spelt_out(quote))))


def printed_pattern(quote: str) -> str:
    """Also matches wherever a typesetter broke the lines. Every letter, digit and sign must still be there."""
    # Whether a hyphen at a line's end belongs to the word is a guess, both in the stored text and in the quote.
    # The PDF reader has spelt out the ligatures, and a word may be split inside one.
    tokens = re.findall(f"{_SPACE}|.", _SPLIT_WORD.sub("\xad", _spelt_out(quote)), re.DOTALL)
    pieces = []
    for earlier, before, token, after in zip(["", "", *tokens], ["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        wraps = _WRAPS_ANYWHERE.match(before) or (before in ("-", "–", "—") and earlier.isalnum())
        if token == "\xad":
            pieces.append(f"(?:[{_HYPHENS}](?:{_SPACE})?)?")
        elif token.isspace():
            pieces.append(f"(?:{_SPACE})?" if wraps or _WRAPS_ANYWHERE.match(after) else _SPACE)
        else:
            if before and not before.isspace() and (wraps or _WRAPS_ANYWHERE.match(token)):
                pieces.append("[ \n]*")
            elif before.isalpha() and token.isalpha():
                pieces.append("(?:-\n*)?")
            pieces.append(_loose_token(token))
    return "".join(pieces)


def forgiving_pattern(quote: str, gap: str = _SAME_LINE, *, printed: bool = False) -> str:
    """Also matches whatever markup either side has, and any text where the quote has "..." or a placeholder."""
    parts = (part.strip().strip(".,;:!?。、") for part in _LEFT_OUT.split(_LINK_TARGET.sub(r"\1", _spelt_out(quote))))
    spell = printed_pattern if printed else _without_markup
    return gap.join(spell(part.strip()) for part in parts if re.search(r"[^\W_]", part))


def _without_markup(quote: str) -> str:
    tokens = _WORD_OR_SIGN.findall(quote)
    pieces = []
    for before, token in itertools.pairwise(["", *tokens]):
        if before:
            apart = before.isalnum() and token.isalnum() and not _WRAPS_ANYWHERE.search(before + token)
            pieces.append(_BETWEEN_WORDS + ("+" if apart else "*"))
        pieces.append(f"[{_DASHES}]+" if re.match(f"[{_DASHES}]", token) else loose_pattern(token))
    return "".join(pieces)


def find_quote(quote: str, text: str) -> tuple[int, int] | None:
    """Where a quote lies in a text that is at hand."""
    quote = quote.strip()
    if not 0 < len(quote) <= QUOTE_CHARS:
        return None
    if (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    found = re.search(loose_pattern(quote), text) or re.search(printed_pattern(quote), text)
    return found.span() if found else None


def _spelt_out(quote: str) -> str:
    return re.sub("[ﬀ-ﬆ]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), quote)


def _is_printed(document: Document) -> bool:
    return '"format"' in document.details_json and document.details.get("format") in _PRINTED


def _loose_token(token: str) -> str:
    if re.fullmatch(_SPACE, token):
        return _SPACE
    if token in ("ffi", "ffl"):
        return f"(?:{token}|{_LIGATURES[token]}|ﬀ{token[2]}|f{_LIGATURES[token[1:]]})"
    if token in _LIGATURES:
        return f"(?:{token}|{_LIGATURES[token]})"
    return f"[{_QUOTE_MARKS}]" if token in _QUOTE_MARKS else re.escape(token)


class QuoteFinder:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def near(self, quote: str, document: Document, offset: int) -> Place | None:
        """The occurrence that is nearest to an offset, if one is close to it."""
        text = self._corpus.text(document)
        if text.read(offset, offset + len(quote)) == quote:
            return Place(document, offset + len(quote) - len(quote.lstrip()), offset + len(quote.rstrip()))
        origin = max(0, offset - _NEAR_CHARS)
        window = text.read(origin, offset + len(quote) + _NEAR_CHARS)
        pattern = printed_pattern if _is_printed(document) else loose_pattern
        matches = re.finditer(pattern(quote.strip()[:QUOTE_CHARS]), window)
        best = min(matches, key=lambda match: abs(origin + match.start() - offset), default=None)
        return Place(document, origin + best.start(), origin + best.end()) if best else None

    def at_line(self, quote: str, within: Sequence[Document], line: int) -> list[Place]:
        """Its occurrence that begins on this line, in each document that has one."""
        found = []
        expressions = [loose_pattern(quote), *(f"(?i){each}" for each, _ in _forgiving(quote, ()))]
        for document in within:
            text = self._corpus.text(document)
            start, end = text.line_start(line), text.line_start(line + 1)
            window = text.read(start, min(end, start + 2**20) + QUOTE_CHARS) if start < end else ""
            matches = filter(None, (re.search(expression, window) for expression in expressions))
            if match := next((match for match in matches if start + match.start() < end), None):
                found.append(Place(document, start + match.start(), start + match.end()))
        return found

    def exact(self, quote: str, within: Sequence[Document], limit: int) -> list[Place]:
        """Its first occurrences, letter for letter."""
        if len(quote) > QUOTE_CHARS:
            raise UsageError(f"A quote may have at most {QUOTE_CHARS:,} characters. Cite the sentence that matters.")
        if places := self.scan(loose_pattern(quote), within, limit, ignore_case=False):
            return places
        return self.scan(printed_pattern(quote), list(filter(_is_printed, within)), limit, ignore_case=False)

    def forgiving(self, quote: str, within: Sequence[Document], limit: int) -> list[Place]:
        """Its first occurrences, in any case and with any markup, and with parts left out where it says so."""
        for expression, documents in _forgiving(quote, within):
            places = self.scan(expression, documents, limit)
            if short := [place for place in places if place.end - place.start <= QUOTE_CHARS]:
                return short
        return []

    def occurs(self, quote: str, likely: str) -> bool:
        """Whether the corpus has it, with its numbers whole. `likely` is stored text to try before all the rest."""
        quote = quote[:QUOTE_CHARS].strip(" .,;:!?")
        before = "(?:^|[^0-9])" if quote[:1].isdigit() else ""
        after = "(?:$|[^0-9])" if quote[-1:].isdigit() else ""
        tries = [(before + each + after, within) for each, within in _forgiving(quote, self._corpus.documents)]
        if not tries or Pattern(tries[0][0], longest=len(tries[0][0])).occurs_in(likely):
            return True
        return any(self.scan(expression, within, 1) for expression, within in tries)

    def nearest(self, quote: str, within: Sequence[Document]) -> Place | None:
        """The passage that shares most words with it, among those that share its longest runs of words."""
        words = list(re.finditer(rf"[{UNSPACED}]|[^\W{UNSPACED}]+", quote[:_SHOWN_CHARS]))
        for size in sorted({max(2, len(words) // 2), 2, 1}, reverse=True):
            runs = [quote[first.start() : last.end()] for first, last in zip(words, words[size - 1 :], strict=False)]
            expression = "|".join(loose_pattern(run) for run in runs if len(run) > 3)
            if places := self.scan(expression, within, _CANDIDATES):
                passages = [self._around(place, min(len(quote), _SHOWN_CHARS)) for place in places]
                return max(passages, key=lambda place: _likeness(quote[:_SHOWN_CHARS], self.read(place)))
        return None

    def scan(self, expression: str, within: Sequence[Document], limit: int, *, ignore_case: bool = True) -> list[Place]:
        if not (expression and within):
            return []
        pattern = Pattern(expression, ignore_case=ignore_case, longest=len(expression))
        return Scan(self._corpus.store, pattern).run(within, limit, 0, self._corpus.progress, count=False)[0]

    def read(self, place: Place) -> str:
        return self._corpus.text(place.document).read(place.start, place.end)

    def _around(self, place: Place, reach: int) -> Place:
        """Its line, or in a long one, the words on each side of it."""
        origin = max(0, place.start - reach - 40)
        before = self.read(Place(place.document, origin, place.start))
        after = self.read(Place(place.document, place.end, place.end + reach + 40))
        before = before.rpartition("\n")[2] if "\n" in before or not origin else before.partition(" ")[2]
        return Place(place.document, place.start - len(before), place.end + len(after.partition("\n")[0]))


def _forgiving(quote: str, within: Sequence[Document]) -> Iterator[tuple[str, Sequence[Document]]]:
    """The patterns to try in turn, each with the documents that it is for."""
    printed = list(filter(_is_printed, within))
    if not forgiving_pattern(quote):
        return
    for gap in (_SAME_LINE, _FEW_LINES) if re.search(r"\w.*(?:\. ?\. ?\.|…).*\w", quote, re.DOTALL) else (_SAME_LINE,):
        yield forgiving_pattern(quote, gap), within
        if printed:
            yield forgiving_pattern(quote, gap, printed=True), printed


def _likeness(quote: str, passage: str) -> int:
    """How many characters they share, in runs."""
    blocks = SequenceMatcher(None, quote.casefold(), passage.casefold(), autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks if block.size > 1)
