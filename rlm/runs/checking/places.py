"""Holds a `path:line` in an answer against the document, and against what the answer says beside it."""

import re
from collections.abc import Collection, Iterator

from rlm.ingest.names import comparable
from rlm.runs.checking.claims import MARKER, PLACE, Claim, marked
from rlm.runs.checking.numbers import Numbers
from rlm.runs.quotes import QUOTE_CHARS, QuoteFinder, forgiving_pattern
from rlm.runs.results import Citation
from rlm.search.scan import Place
from rlm.store.documents import Document
from rlm.world.corpus import Corpus

_MOST_HITS = 2000
_MOST_SIGHTINGS = 50
_NEAR_LINES = 1
_LINE_CHARS = 2**16
_TELLING_DIGITS = 3
# What stands between a quotation and the place that is given for it, and between a place and its quotation.
_QUOTE_TO_PLACE = re.compile(r"[\"'”’»」]?[ ,(\[|*`—–-]*(?:(?:at|in|see|e\.g\.) [`(]?)?")
_PLACE_TO_QUOTE = re.compile(r"[`*)]*(?::| [—–-]| says:?| reads:?)(?: +|\s*\n> *)\**[\"'“„‘«「]")
_MARKER_AFTER = re.compile(rf"(?::\d+)?[`*)]* ?({MARKER.pattern})")
_CLAUSE_END = re.compile(r"[.;]\**\s(?<!e\.g\. )|\n")
_WHOLE_NUMBER = re.compile(r"(?<![\w.-])\d{1,10}(?!\w|[.:-]\d)")


class Places:
    def __init__(
        self,
        corpus: Corpus,
        hits: dict[int, list[list[int]]],
        citations: Collection[Citation],
        shown: str,
        numbers: Numbers,
    ) -> None:
        """`numbers` are those in `shown` that may be of lines."""
        self._corpus = corpus
        self._finder = QuoteFinder(corpus)
        self._hits = hits
        self._citations = citations
        self._shown = shown
        self._numbers = numbers
        self._named: dict[str, list[Document]] = {}

    def objection(self, claim: Claim, text: str, others: list[Claim], written: bool) -> str:
        """Why the place does not check, or nothing. One that code worked out, and is not `written`, need only exist."""
        match = PLACE.fullmatch(claim.text)
        assert match is not None
        first, last = int(match["first"]), int(match["last"] or match["first"])
        documents = self.documents(match["path"])
        fitting = [document for document in documents if 1 <= first <= last <= document.lines]
        if fitting and not written:
            return ""
        quotes = [other.text for other in others if other.form == "quote" and _goes_with(other, claim, text)]
        if any(self._finder.at_line(quote, fitting, first) for quote in quotes):
            return ""
        places = [place for quote in quotes for place in self._finder.forgiving(quote, fitting, _MOST_HITS)]
        if any(self._lies_at(place, first, last) for place in places):
            return ""
        near = [other for other in others if text.count("\n", *sorted((other.start, claim.start))) <= _NEAR_LINES]
        if not places and (seen := [document for document in fitting if self._was_seen(document, first, near)]):
            details = list(_details(claim, text, near))
            objections = [self._elsewhere(details, document, first, last) for document in seen]
            return objections[0] if all(objections) else ""
        # The corpus may itself speak of a place, as a stack trace does, or of a host and its port.
        if not (written or documents):
            return ""
        if self._finder.scan(_spoken_of(match), self._corpus.documents, 1):
            if last != first and not self._numbers.support(str(last), exactly=True):
                return f"nothing that you saw names line {last}"
            return self._miscited(match, claim.beside(text)[1]) if len(PLACE.findall(claim.sentence(text))) == 1 else ""
        if places:
            line = self._corpus.text(places[0].document).line_at(places[0].start)
            return f"the words quoted beside it are not there. They are at line {line}"
        if fitting:
            return "nothing that you saw or cited is at this line"
        if documents:
            return f"that document has {max(each.lines for each in documents):,} lines"
        return "there is no such document"

    def documents(self, path: str) -> list[Document]:
        """The documents that a path may stand for. What is left of a name with spaces in it is its last word."""
        name = comparable(re.sub(r"\A(?:\.+[/\\])+", "", path)).lstrip("/")
        if name not in self._named:
            ends = (f"/{name}", f" {name}")
            self._named[name] = [
                each for each in self._corpus.documents if comparable(f"/{each.source}").endswith(ends)
            ]
        return self._named[name]

    def _elsewhere(self, details: list[str], document: Document, first: int, last: int) -> str:
        """Objects if the lines lack a detail that the model saw at another line, and that line has more of them."""
        patterns = {detail: _spellings(detail) for detail in details}

        def held(first: int, last: int) -> list[str]:
            text = self._corpus.text(document)
            start = text.line_start(first)
            lines = text.read(start, min(text.line_start(last + 1), start + _LINE_CHARS))
            return [detail for detail, pattern in patterns.items() if pattern.search(lines)]

        # A range, or a lone line, may be where an entry or a paragraph begins.
        there = held(first, last)
        for detail, pattern in patterns.items():
            for line in () if detail in there else self._lines_beside(pattern, document):
                if detail in (rival := held(line, line)) and len(rival) > len(there) and not first <= line <= last + 2:
                    return f"{detail!r}, which stands beside it, is not there. You saw that at line {line}"
        return ""

    def _miscited(self, place: re.Match[str], after: str) -> str:
        """Objects if the passage that is cited right after it names other lines of its file, and not this one."""
        marker = _MARKER_AFTER.match(after)
        cited = [each for each in self._citations if marker and each.n in marked(marker[1]) and not each.query]
        named = [line for each in cited for line in re.findall(_naming(place["path"]) + r"(\d+)", each.quote)]
        return f"the passage cited after it names line {named[0]}" if named and place["first"] not in named else ""

    def _lines_beside(self, pattern: re.Pattern[str], document: Document) -> list[int]:
        """The numbers that may be of lines, wherever output has the pattern."""
        found: dict[int, None] = {}
        for _, match in zip(range(_MOST_SIGHTINGS), pattern.finditer(self._shown), strict=False):
            start = max(self._shown.rfind("\n", 0, match.start()) + 1, match.start() - QUOTE_CHARS)
            record = self._shown[start : match.end() + QUOTE_CHARS].partition("\n")[0]
            found |= dict.fromkeys(map(int, _WHOLE_NUMBER.findall(record)))
        return [line for line in found if 1 <= line <= document.lines][:_MOST_SIGHTINGS]

    def _lies_at(self, place: Place, first: int, last: int) -> bool:
        """Whether a place lies at these lines.

        The lines may also be where a search hit, a record or an entry with a stack trace begins.
        """
        text = self._corpus.text(place.document)
        start, next_line, end = text.line_start(first), text.line_start(first + 1), text.line_start(last + 3)
        if indented := re.match(r"(?:[ \t].*\n)+", text.read(end, end + QUOTE_CHARS)):
            end += indented.end()
        hit_ends = [high for low, high in self._hits.get(place.document.seq, ()) if start <= low < next_line]
        return start < place.end and place.start < max([end, *hit_ends])

    def _was_seen(self, document: Document, line: int, others: list[Claim]) -> bool:
        text = self._corpus.text(document)
        start, end = text.line_start(line), text.line_start(line + 1)
        if any(each.doc_id == document.id and each.start < end and start < each.end for each in self._citations):
            return True
        words = " ".join(text.read(start, min(end, start + 120)).split())
        quotes = (forgiving_pattern(claim.text) for claim in others if claim.form == "quote")
        passage = text.read(start, min(end, start + _LINE_CHARS))
        return (
            (len(words) > 3 and words in " ".join(self._shown.split()))
            or self._numbers.support(str(line), exactly=True)
            or any(re.search(quote, passage, re.IGNORECASE) for quote in quotes if quote)
        )


def _details(place: Claim, text: str, others: list[Claim]) -> Iterator[str]:
    """What would tell its line from others: the quotations, times and long numbers in its row or its clause."""
    before, after = place.beside(text)
    start, end = place.start - len(before), place.start
    if before.lstrip().startswith("|"):
        end += len(place.text) + len(after)
        if sum(other.form == "place" and start <= other.start < end for other in others) > 1:
            start, end = text.rfind("|", 0, place.start), place.end + after.find("|")
        yield from (cell.strip(" `*") for cell in text[start:end].split("|") if re.search(r"[^\W\d] [^\W\d]", cell))
    else:
        start += max((gap.end() for gap in _CLAUSE_END.finditer(before)), default=0)
        start = max([start, *(other.start for other in others if other.form == "place" and other.start < end)])
    for other in others:
        telling = other.form == "quote" or sum(map(str.isdigit, other.text)) >= _TELLING_DIGITS
        if start <= other.start < end and telling and other.form not in ("place", "marker", "date"):
            yield other.text


def _spellings(detail: str) -> re.Pattern[str]:
    """With or without the separators of thousands."""
    words = r"\s+".join(re.escape(word).replace(",", ",?") for word in detail.split())
    return re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE)


def _spoken_of(place: re.Match[str]) -> str:
    """A pattern for the place, or the start of its range, as compilers and stack traces write it."""
    return f"{_naming(place['path'])}L?{place['first']}(?:$|[^0-9])"


def _naming(path: str) -> str:
    return rf'{re.escape(path)}(?:[:(]|", line )'


def _goes_with(quote: Claim, place: Claim, text: str) -> bool:
    if quote.start < place.start:
        return bool(_QUOTE_TO_PLACE.fullmatch(text, quote.end, place.start))
    return bool(_PLACE_TO_QUOTE.fullmatch(text, place.end, quote.start))
