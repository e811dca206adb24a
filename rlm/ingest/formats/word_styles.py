"""Works out what a DOCX file leaves to Word: what its styles inherit, and the numbers of its clauses."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from rlm.ingest.formats.grids import whole_number
from rlm.ingest.formats.numerals import numeral
from rlm.ingest.formats.packages import Package, attribute

_NUMERALS = {
    "decimalZero": "01",
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "ordinal": "1st",
}
_DEEPEST_STYLE = 20


def value(element: Element | None, path: str) -> str:
    return attribute(None if element is None else element.find(path), "val")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


class Styles:
    def __init__(self, package: Package, main: str) -> None:
        def by_id(kind: str, tag: str, key: str) -> dict[str, Element]:
            parts = (part for part in package.linked(main, kind) if part in package)
            return {attribute(each, key): each for part in parts for each in package.elements(part, tag)}

        self._styles = by_id("styles", "style", "styleId")
        self._lists = by_id("numbering", "num", "numId")
        self._schemes = by_id("numbering", "abstractNum", "abstractNumId")
        self._counts: dict[Element, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def chain(self, name: str) -> Iterator[Element]:
        """A style, and those that it is based on."""
        for _ in range(_DEEPEST_STYLE):
            if (style := self._styles.get(name)) is None:
                return
            yield style
            name = value(style, "basedOn")

    def heading_level(self, paragraph: Element) -> int:
        """A paragraph's heading level, or 0.

        A style's id is in the author's language, but the name of a built-in one is always English.
        """
        name = value(paragraph, "pPr/pStyle")
        found = re.fullmatch("heading ?([1-9])", (value(self._styles.get(name), "name") or name).lower())
        return int(found[1]) if found else 0

    def next_label(self, paragraph: Element) -> str:
        """Counts the paragraph in its list, and gives what stands before it, such as "7.1 ", "(a) " or "- "."""
        holders = [paragraph, *self.chain(value(paragraph, "pPr/pStyle"))]
        list_id = next(filter(None, (value(holder, "pPr/numPr/numId") for holder in holders)), "0")
        if list_id == "0":
            return ""
        scheme, levels, restarts = self._definition(list_id)
        depth = self._depth(holders, levels)
        if scheme is None or depth not in levels:
            return "- "
        # Lists of one scheme share their count, unless one says where it starts.
        counts = self._counts.setdefault(scheme, {})
        starts = {at: restarts.get(at, whole_number(value(level, "start"), 0)) for at, level in levels.items()}
        if depth in restarts and (list_id, depth) not in self._begun:
            self._begun.add((list_id, depth))
            counts.pop(depth, None)
        counts[depth] = counts[depth] + 1 if depth in counts else starts[depth]
        for at, level in levels.items():
            if at < depth:
                counts.setdefault(at, starts[at])
            elif at > depth and depth < whole_number(value(level, "lvlRestart"), at):
                counts.pop(at, None)
        if value(levels[depth], "numFmt") == "bullet":
            return "- "

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            kind = value(levels.get(at), ".//numFmt")
            if is_on(levels[depth].find("isLgl")) and kind != "decimalZero":
                kind = "decimal"
            return "" if kind == "none" else numeral(counts.get(at, starts.get(at, 1)), _NUMERALS.get(kind, "1"))

        label = re.sub("%([1-9])", number, value(levels[depth], "lvlText")).strip()
        return label and f"{label} "

    def _definition(self, list_id: str) -> tuple[Element | None, dict[int, Element], dict[int, int]]:
        """A list's scheme, its levels, and the numbers at which it starts any of them anew."""
        scheme = self._scheme(list_id)
        if linked := value(scheme, "numStyleLink"):
            scheme = self._scheme(value(self._styles.get(linked), "pPr/numPr/numId"))
        if scheme is None:
            return None, {}, {}
        own = self._lists[list_id]
        levels = {whole_number(attribute(level, "ilvl"), 0): level for level in (*scheme.iter("lvl"), *own.iter("lvl"))}
        restarts = {
            whole_number(attribute(override, "ilvl"), 0): whole_number(start)
            for override in own.iter("lvlOverride")
            if (start := value(override, "startOverride"))
        }
        return scheme, levels, restarts

    def _scheme(self, list_id: str) -> Element | None:
        return self._schemes.get(value(self._lists.get(list_id), "abstractNumId"))

    def _depth(self, holders: list[Element], levels: dict[int, Element]) -> int:
        """A paragraph's level in its list. A style's level may be given only by the level, which names the style."""
        by_style = {value(level, "pStyle"): at for at, level in levels.items() if value(level, "pStyle")}
        for holder in holders:
            if (named := by_style.get(attribute(holder, "styleId"))) is not None:
                return named
            if stated := value(holder, "pPr/numPr/ilvl"):
                return whole_number(stated, 0)
        return 0
