"""Finds a quote in the stored text. What is not found there is never cited."""

import re
import unicodedata

from rlm.errors import UsageError
from rlm.ingest.formats.paragraphs import UNSPACED
from rlm.runs.results import Citation
from rlm.search.patterns import Pattern
from rlm.search.scan import Place, Scan
from rlm.store.documents import Document
from rlm.world.corpus import Corpus

_QUOTE_CHARS = 4000
_NEAR_CHARS = 4000
_SPACE = "[ \t\n\r\f\v\xa0\u2000-\u200b\u2028\u2029\u202f\u3000]+"
_QUOTE_MARKS = "'\"‘’‚“”„«»"
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ", "st": "ﬆ"}
_TOKEN = re.compile(rf"{_SPACE}|{'|'.join(_LIGATURES)}|.", re.DOTALL)
_HYPHENS = "-\u2010\u2011\xad"
_SPLIT_WORD = re.compile(rf"(?<=[^\W\d_])[{_HYPHENS}](?:{_SPACE})?(?=[^\W\d_])")
_WRAPS_ANYWHERE = re.compile(f"[{UNSPACED}\uac00-\ud7a3]")
# An e-mail may hold a PDF.
_PRINTED = ("pdf", "eml")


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


def find_quote(quote: str, text: str) -> tuple[int, int] | None:
    """Where a quote lies in a text that is at hand."""
    quote = quote.strip()
    if not 0 < len(quote) <= _QUOTE_CHARS:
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


class Citations:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._found: dict[tuple[str, int, int], Citation] = {}

    @property
    def all(self) -> list[Citation]:
        return list(self._found.values())

    def add(self, quote: str, doc: str | None = None, near: int | None = None) -> Citation:
        """Of several occurrences, takes the one nearest to an offset in the document, or else the first."""
        if not quote.strip():
            raise UsageError("A citation needs a quote. Give a hit, or text copied from the corpus.")
        document = self._corpus.document(doc) if doc else None
        place = self._near(quote, document, near) if document and near is not None else None
        place = place or self._first(quote.strip(), [document] if document else self._corpus.documents)
        if place is None:
            where = document.source if document else "the corpus"
            raise UsageError(f"This quote is not in {where}: {quote[:120]!r}. Copy it exactly, or cite a hit.")
        text, end = self._corpus.text(place.document), min(place.end, place.start + _QUOTE_CHARS)
        page, location = text.locate(place.start)
        citation = Citation(
            source=place.document.source,
            line=text.line_at(place.start),
            page=page,
            location=location,
            quote=text.read(place.start, end),
            doc_id=place.document.id,
            start=place.start,
            end=end,
        )
        return self._found.setdefault((citation.doc_id, citation.start, citation.end), citation)

    def _near(self, quote: str, document: Document, near: int) -> Place | None:
        text = self._corpus.text(document)
        if text.read(near, near + len(quote)) == quote:
            return Place(document, near + len(quote) - len(quote.lstrip()), near + len(quote.rstrip()))
        origin = max(0, near - _NEAR_CHARS)
        window = text.read(origin, near + len(quote) + _NEAR_CHARS)
        pattern = printed_pattern if _is_printed(document) else loose_pattern
        matches = re.finditer(pattern(quote.strip()[:_QUOTE_CHARS]), window)
        best = min(matches, key=lambda match: abs(origin + match.start() - near), default=None)
        return Place(document, origin + best.start(), origin + best.end()) if best else None

    def _first(self, quote: str, within: list[Document]) -> Place | None:
        if len(quote) > _QUOTE_CHARS:
            raise UsageError(f"A quote may have at most {_QUOTE_CHARS:,} characters. Cite the sentence that matters.")
        if place := self._scan(loose_pattern(quote), within):
            return place
        printed = list(filter(_is_printed, within))
        return self._scan(printed_pattern(quote), printed) if printed else None

    def _scan(self, expression: str, within: list[Document]) -> Place | None:
        pattern = Pattern(expression, ignore_case=False, longest=len(expression))
        places, _ = Scan(self._corpus.store, pattern).run(within, 1, 0, self._corpus.progress, count=False)
        return places[0] if places else None
