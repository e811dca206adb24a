"""Gives a page's text: prose in the order of reading, and each table with a line for a row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rlm.ingest.formats.printed.paragraphs import Paragraphs
from rlm.ingest.formats.printed.phrases import Phrase, Rules, Word, find_phrases, runs_leftwards
from rlm.ingest.formats.printed.tables import Tables

_FEWEST_LINES = 3
_LONG_CHARS = 20
_MOST_GUTTERS = 8


class Layout:
    """Lays out pages as text. Takes a document's pages in order, since words and tables go on from one to the next."""

    def __init__(self) -> None:
        self._paragraphs = Paragraphs()
        self._tables = Tables()

    def text(self, words: Sequence[Word], upright: Rules | None = None, level: Rules | None = None) -> str:
        """A page's paragraphs and tables, as text.

        `words` are in the order in which they are drawn. The rules are the page's vertical and horizontal lines.
        """
        upright, level = upright or Rules(), level or Rules()
        items: list[tuple[int, Phrase | str]] = []
        for flow in _flows(find_phrases(words, upright)):
            tables = list(self._tables.find(flow, upright, level))
            taken = {phrase.order for phrases, _ in tables for phrase in phrases}
            placed: list[tuple[float, int, Phrase | str]] = [
                (2 * at + 1, 0, text) for at, (_, text) in enumerate(tables)
            ]
            # A table may be drawn before its title, so it goes below all that stands above it.
            for phrase in flow:
                if phrase.order not in taken:
                    placed.append((2 * sum(phrases[0].y > phrase.y for phrases, _ in tables), phrase.order, phrase))
            placed.sort(key=lambda each: each[:2])
            items += zip(sorted(phrase.order for phrase in flow), (item for _, _, item in placed), strict=False)
        items.sort(key=lambda item: item[0])
        blocks: list[str] = []
        for _, group in groupby((item for _, item in items), type):
            alike = list(group)
            blocks += [f"\n{table}\n" for table in alike if isinstance(table, str)]
            if prose := [phrase for phrase in alike if isinstance(phrase, Phrase)]:
                blocks.append(self._paragraphs.of("\n".join(_drawn_lines(prose))))
        return "\n".join(blocks).replace("\n\n\n", "\n\n").strip("\n")


def _drawn_lines(phrases: list[Phrase]) -> Iterator[str]:
    lines = [[phrases[0]]]
    for before, phrase in pairwise(phrases):
        if abs(phrase.y - before.y) > 0.6 * max(phrase.size, before.size):
            lines.append([])
        lines[-1].append(phrase)
    for line in lines:
        text = " ".join([phrase.text for phrase in line])
        if len(line) > 1 and runs_leftwards(text):
            text = " ".join(phrase.text for phrase in sorted(line, key=lambda phrase: -phrase.left))
        yield text


def _flows(phrases: list[Phrase]) -> list[list[Phrase]]:
    """Parts the columns of a page, so that lines which stand side by side are not taken for a table's row."""
    flows, waiting = [], [phrases]
    while waiting:
        flow = waiting.pop()
        parts = next(filter(None, (_parted(flow, gutter) for gutter in _gutters(flow))), None)
        if parts:
            waiting += filter(None, parts)
        elif flow:
            flows.append(flow)
    return sorted(flows, key=lambda flow: min(phrase.order for phrase in flow))


def _gutters(phrases: list[Phrase]) -> list[float]:
    """Where a gap between columns might be: left of where long lines begin, or right of where they end."""
    long = [phrase for phrase in phrases if len(phrase.text) >= _LONG_CHARS]
    edges = Counter([phrase.left // 3 * 3 - 1 for phrase in long] + [phrase.right // 3 * 3 + 6 for phrase in long])
    places = [edge for edge, count in edges.most_common(_MOST_GUTTERS) if count >= _FEWEST_LINES]
    if not places:
        return []
    first_end, last_start = min(phrase.right for phrase in phrases), max(phrase.left for phrase in phrases)
    middle = (min(phrase.left for phrase in phrases) + max(phrase.right for phrase in phrases)) / 2
    return [place for place in (*places, middle) if first_end < place < last_start]


def _parted(phrases: list[Phrase], gutter: float) -> list[list[Phrase]] | None:
    """What is above, left of, right of and below the first stretch in which the gutter parts two columns."""
    downwards = sorted(phrases, key=lambda phrase: -phrase.y)
    crossing = [at for at, phrase in enumerate(downwards) if phrase.left < gutter < phrase.right]
    for above, below in pairwise([-1, *crossing, len(downwards)]):
        band = downwards[above + 1 : below]
        left = [phrase for phrase in band if phrase.right <= gutter]
        right = [phrase for phrase in band if phrase.right > gutter]
        if not left or not right or not (any(prose := (_is_prose(left), _is_prose(right)))):
            continue
        drawn = sorted(band, key=lambda phrase: phrase.order)
        turns = sum((one.right > gutter) != (other.right > gutter) for one, other in pairwise(drawn))
        # A table's cells are drawn from side to side. So are columns that OCR has read, but at every line.
        if turns > 3 and turns > len(band) // 12:
            if not all(prose) or turns < min(len(left), len(right)):
                continue
            leftwards = runs_leftwards("".join(phrase.text for phrase in right))
            for order, phrase in zip(
                [each.order for each in drawn], right + left if leftwards else left + right, strict=True
            ):
                phrase.order = order
        return [downwards[: above + 1], left, right, downwards[below:]]
    return None


def _is_prose(phrases: list[Phrase]) -> bool:
    """Whether most of the text is in full lines, and sentences go on from one to the next."""
    long = [phrase for phrase in phrases if len(phrase.text) >= _LONG_CHARS]
    if len(long) < _FEWEST_LINES or sum(len(each.text) for each in long) < 0.6 * sum(
        len(each.text) for each in phrases
    ):
        return False
    going_on = sum(
        phrase.text[0].isalpha() and not phrase.text[0].isupper() and _is_words(phrase.text) for phrase in long
    )
    return going_on >= max(2, 0.3 * len(long))


def _is_words(text: str) -> bool:
    """Whether the text looks like running words. Addresses and paths begin in lower case too."""
    return text.count(" ") >= 3 or not text.isascii()
