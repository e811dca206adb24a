"""Renders the paragraphs, tables, formulas and charts that Word and PowerPoint files have in common."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from rlm.ingest.formats import looks
from rlm.ingest.formats.grids import Cell, table_text, whole_number
from rlm.ingest.formats.looks import PLAIN, Look, Run
from rlm.ingest.formats.numerals import numeral
from rlm.ingest.formats.packages import Package, attribute
from rlm.ingest.formats.word_styles import Styles, is_on, value

# Deleted and moved-away text, the second copy of a text box, tab stops, and readings set above words.
_UNSEEN = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr", "rt"})
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
NOTES = {"footnote": "^", "endnote": "^e", "comment": "^c"}
_SLIDE_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def outermost(element: Element, *tags: str) -> Iterator[Element]:
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from outermost(child, *tags)


class Renderer:
    """Renders Word and PowerPoint elements as text.

    Clauses and notes are numbered as they are met, so a document is rendered once and in order.
    """

    def __init__(self, styles: Styles | None = None) -> None:
        self._styles = styles
        self._notes: dict[str, dict[str, int]] = {kind: {} for kind in NOTES}

    def note_mark(self, kind: str, note: Element) -> str:
        numbers = self._notes[kind]
        return f"[{NOTES[kind]}{numbers.setdefault(attribute(note, 'id'), len(numbers) + 1)}]"

    def blocks(self, element: Element) -> list[str]:
        """The text of each paragraph and table in an element."""
        counts: dict[int, tuple[str, int]] = {}
        texts = []
        for child in outermost(element, "p", "tbl"):
            if child.tag == "tbl":
                texts.append(table_text(map(self.cells, outermost(child, "tr"))))
            elif (text := self.paragraph(child)).strip():
                texts.append(_slide_label(child, counts) + text)
        return list(filter(None, texts))

    def paragraph(self, element: Element) -> str:
        deleted = element.find("pPr/rPr/del") is not None or element.find("pPr/rPr/moveFrom") is not None
        label = self._styles.next_label(element) if self._styles and not deleted else ""
        boxes: list[str] = []
        text = looks.joined(self._runs(element, value(element, "pPr/pStyle"), boxes))
        return "\n".join(filter(None, [text if label == "- " and not text else label + text, *boxes]))

    def cells(self, row: Element) -> list[Cell]:
        if row.find("trPr/del") is not None:
            return []
        skipped = whole_number(value(row, "trPr/gridBefore"), 0)
        cells = [Cell("", skipped)] if skipped else []
        for cell in outermost(row, "tc"):
            # PowerPoint keeps a cell for each column that a merged one covers, and Word does not.
            if cell.get("hMerge") in ("1", "true"):
                continue
            merge = cell.find("tcPr/vMerge")
            goes_on = cell.get("vMerge") in ("1", "true") or (merge is not None and value(merge, ".") != "restart")
            text = " ".join(self.blocks(cell))
            across = whole_number(cell.get("gridSpan") or value(cell, "tcPr/gridSpan"))
            cells.append(Cell(None if goes_on and not text else text, across))
        return cells

    def drawings(self, package: Package, part: str) -> Iterator[str]:
        """The text of the charts and SmartArt that a part shows, which is kept in parts of its own."""
        for kind, target in package.links(part).values():
            if kind in ("chart", "diagramData") and target in package:
                root = package.tree(target)
                yield "\n".join([*self.blocks(root), *map(_series, root.iter("ser"))])

    def _runs(self, element: Element, style: str, boxes: list[str]) -> Iterator[Run]:
        """Yields an element's runs of text.

        Text boxes are set aside, because their anchor may be in the middle of a sentence.
        """
        for child in element:
            tag = child.tag
            if tag == "t":
                look, font = self._look(element, style)
                yield looks.in_font(child.text or "", font), look
            elif tag in _CHARACTERS:
                yield _CHARACTERS[tag], PLAIN
            elif tag.endswith("Reference") and (kind := tag.removesuffix("Reference")) in NOTES:
                yield self.note_mark(kind, child), PLAIN
            elif tag == "txbxContent":
                boxes.extend(self.blocks(child))
            elif tag in ("sym", "checkBox", "ddList", "oMath"):
                yield _formula(child) if tag == "oMath" else _symbol(child), PLAIN
            elif tag not in _UNSEEN:
                yield from self._runs(child, style, boxes)

    def _look(self, run: Element, style: str) -> tuple[Look, str]:
        """A run's look and its font."""
        own = run.find("rPr")
        if self._styles is None:
            stated = {} if own is None else own.attrib
            height = whole_number(stated.get("baseline", "").rstrip("%"), 0)
            return Look((height > 0) - (height < 0), stated.get("strike", "noStrike") != "noStrike"), ""
        holders = (run, *self._styles.chain(value(own, "rStyle")), *self._styles.chain(style))
        found = {each.tag: each for holder in reversed(holders) for group in holder.findall("rPr") for each in group}
        if not found:
            return PLAIN, ""
        height = {"superscript": 1, "subscript": -1}.get(value(found.get("vertAlign"), "."), 0)
        shift = whole_number(value(found.get("position"), "."), 0)
        if not height and abs(shift) >= looks.LEAST_SHIFT and len(run.findtext("t", "")) <= 4:
            height = 1 if shift > 0 else -1
        struck = is_on(found.get("strike")) or is_on(found.get("dstrike"))
        return Look(height, struck, is_on(found.get("vanish"))), attribute(found.get("rFonts"), "ascii")


def _slide_label(paragraph: Element, counts: dict[int, tuple[str, int]]) -> str:
    """The number that PowerPoint puts before a paragraph. `counts` holds each level's scheme and last number."""
    settings, automatic = paragraph.find("pPr"), paragraph.find("pPr/buAutoNum")
    depth = 0 if settings is None else whole_number(settings.get("lvl"), 0)
    before = counts.get(depth)
    for level in [level for level in counts if level >= depth]:
        del counts[level]
    if automatic is None:
        return ""
    kind, start = automatic.get("type", ""), whole_number(automatic.get("startAt"))
    scheme = f"{kind} {start}"
    counts[depth] = scheme, before[1] + 1 if before and before[0] == scheme else start
    number = numeral(counts[depth][1], _SLIDE_NUMERALS.get(kind[:7], "1"))
    return f"({number}) " if kind.endswith("Both") else f"{number}) " if kind.endswith("ParenR") else f"{number}. "


def _symbol(element: Element) -> str:
    """A character of a symbol font, or the state of a form's box or list."""
    if element.tag == "sym":
        return looks.in_font(chr(int(attribute(element, "char") or "20", 16)), attribute(element, "font"))
    if element.tag == "checkBox":
        state = element.find("checked")
        return looks.box(is_on(element.find("default") if state is None else state))
    chosen = whole_number(value(element, "result") or value(element, "default"), 0)
    return "".join(value(entry, ".") for entry in element.findall("listEntry")[chosen : chosen + 1])


def _formula(element: Element) -> str:
    tag = element.tag
    if tag == "t" or tag in _UNSEEN or tag.endswith("Pr"):
        return element.text or "" if tag == "t" else ""
    parts = [(child.tag, _formula(child)) for child in element]
    named, bodies = dict(parts), [text for tag, text in parts if tag in ("e", "mr")]

    def sign(name: str, usual: str) -> str:
        stated = element.find(f"{tag}Pr/{name}")
        return usual if stated is None else value(stated, ".")

    body = "".join(bodies)
    scripts = looks.lowered(named.get("sub", "")) + looks.raised(named.get("sup", ""))
    match tag:
        case "f":
            return looks.fraction(named.get("num", ""), named.get("den", ""))
        case "sSup" | "sSub" | "sSubSup":
            return body + scripts
        case "sPre":
            return scripts + body
        case "nary":
            return f"{sign('chr', '∫')}{scripts} {body}"
        case "rad":
            return looks.root(body, named.get("deg", ""))
        case "d":
            return sign("begChr", "(") + sign("sepChr", "|").join(bodies) + sign("endChr", ")")
        case "limLow" | "limUpp":
            return body + (looks.lowered if tag == "limLow" else looks.raised)(named.get("lim", ""))
        case "m" | "eqArr" | "mr":
            return (", " if tag == "mr" else "; ").join(bodies)
    return (" " if tag == "func" else "").join(text for _, text in parts if text)


def _series(series: Element) -> str:
    def points(*tags: str) -> dict[str, str]:
        found = (point for holder in series if holder.tag in tags for point in holder.iter("pt"))
        return {point.get("idx", ""): point.findtext("v", "") for point in found}

    names = points("cat", "xVal")
    values = (f"{names[at]} = {value}" if at in names else value for at, value in points("val", "yVal").items())
    return f"{series.findtext('tx//v') or 'Series'}: {'; '.join(values)}"
