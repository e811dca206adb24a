"""Finds a quotation that is given the marker of another passage than its own."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from rlm.runs.checking.claims import MARKER, Claim, marked
from rlm.runs.quotes import find_quote, forgiving_pattern
from rlm.runs.results import Citation
from rlm.world.corpus import Corpus

_LEAST_WORDS = 3
_QUOTE_TO_MARKER = re.compile(r"[\"'”’»」`*.,]{0,4} ?")
_MARKERS = re.compile(rf"(?:{MARKER.pattern},? ?)*")


def misattributed(
    corpus: Corpus, citations: Mapping[int, Citation], text: str, claims: list[Claim]
) -> Iterator[tuple[str, str]]:
    """Yields each such marker, and why. A query's result may stand for any of the rows that it read."""
    for quote, marker in pairwise(claims):
        end = quote.end
        if (quote.form, marker.form) == ("quote", "marker") and _QUOTE_TO_MARKER.fullmatch(text, end, marker.start):
            words, run = quote.text.strip(".,"), _MARKERS.match(text, marker.start)
            given = [citations[n] for n in marked(run[0] if run else "") if n in citations]
            own = next((each for each in citations.values() if find_quote(words, each.quote)), None)
            # A short one is more often a term, and the marker that of its sentence.
            if (
                own
                and given
                and len(words.split()) >= _LEAST_WORDS
                and not any(each.query or _overlaps(corpus, each, words) for each in given)
            ):
                yield marker.text, f"the words quoted before it are in citation [{own.n}]"


def _overlaps(corpus: Corpus, cited: Citation, words: str) -> bool:
    text = corpus.text(corpus.document(cited.doc_id))
    around = text.read(max(0, cited.start - len(words)), cited.end + len(words))
    return bool(find_quote(words, around) or re.search(forgiving_pattern(words), around, re.IGNORECASE))
