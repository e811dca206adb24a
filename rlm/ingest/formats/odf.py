"""Renders the text that OpenDocument's files have in common: paragraphs, lists, tables, notes and comments."""

import re
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

from rlm.ingest.formats import looks
from rlm.ingest.formats.grids import Cell, table_text, whole_number
from rlm.ingest.formats.looks import PLAIN, Look, Run
from rlm.ingest.formats.numerals import numeral
from rlm.ingest.formats.packages import Package, Picture, attribute, resolve
from rlm.ingest.skips import Skip

CONTENT = "content.xml"

_MANIFEST = "META-INF/manifest.xml"
_UNSEEN = frozenset(
    {"tracked-changes", "number", "page-number", "ruby-text", "notes", "annotation", "forms", "desc", "title"}
)
_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_SPACES = re.compile(r"[ \t\r\n]+")
_MOST_REPEATS = 256
_DEEPEST_STYLE = 20

Counts = dict[int, int]
"""The last number at each level of a list."""


class Renderer:
    """Renders OpenDocument elements as text.

    Lists and notes are numbered as they are met, so a document is rendered once and in order.
    """

    def __init__(self, package: Package) -> None:
        if _MANIFEST in package and any(True for _ in package.elements(_MANIFEST, "encryption-data")):
            raise Skip("unreadable", "encrypted; save a copy without the password")
        self.notes: list[tuple[str, str]] = []
        """The kind and the text of each note and comment that has been met."""
        self.pictures: list[Picture] = []
        self._package = package
        self._styles: dict[tuple[str, str], Element] = {}
        self._ticks: dict[str, bool] = {}
        self._lists: dict[str, Counts] = {}
        self._outline: Counts = {}
        for styles in package.elements("styles.xml", "styles") if "styles.xml" in package else ():
            self.learn(styles)

    def learn(self, holder: Element) -> None:
        """Takes the styles, or the form's boxes, that an element holds."""
        for each in holder.iter():
            if each.tag in ("style", "list-style", "outline-style"):
                self._styles[each.tag, "" if each.tag == "outline-style" else attribute(each, "name")] = each
            elif each.tag in ("checkbox", "radio"):
                state = attribute(each, "current-state") or attribute(each, "current-selected")
                self._ticks[attribute(each, "id")] = state in ("checked", "true")

    def stated(self, style: str, name: str) -> str:
        """An attribute of a style or of its properties, which it may inherit."""
        for _ in range(_DEEPEST_STYLE):
            if (found := self._styles.get(("style", style))) is None:
                break
            if value := next(filter(None, (attribute(each, name) for each in (found, *found))), ""):
                return value
            style = attribute(found, "parent-style-name")
        return ""

    def look(self, element: Element, around: Look = PLAIN) -> Look:
        if not (style := attribute(element, "style-name")):
            return around
        if position := self.stated(style, "text-position").partition(" ")[0]:
            height = {"super": 1, "sub": -1}.get(position) or float(position.rstrip("%"))
            around = around._replace(height=(height > 0) - (height < 0))
        if line := self.stated(style, "text-line-through-style"):
            around = around._replace(struck=line != "none")
        return around._replace(hidden=True) if self.stated(style, "display") == "none" else around

    def text(self, element: Element, look: Look = PLAIN) -> str:
        return "\n".join(text for child in element for _, text in self.blocks(child, look))

    def blocks(self, element: Element, look: Look = PLAIN) -> Iterator[tuple[int, str]]:
        """The text of each paragraph and table, after its level if it is a heading and else 0."""
        if element.tag in ("p", "h"):
            yield from self._paragraph(element, look, None)
        elif element.tag == "list":
            yield from self._list(element, "", 1, self._counts(element))
        elif element.tag == "table":
            yield 0, table_text(self._rows(element))
        elif element.tag in ("image", "object"):
            yield from ((0, text) for text in self._embedded(element))
        elif element.tag not in _UNSEEN:
            for child in element:
                # An object has a picture of itself beside it.
                if child.tag != "image" or (element.find("object") is None and element.find("table") is None):
                    yield from self.blocks(child, look)

    def _paragraph(self, element: Element, look: Look, label: str | None) -> Iterator[tuple[int, str]]:
        level = whole_number(attribute(element, "outline-level")) if element.tag == "h" else 0
        if label is None and level and attribute(element, "is-list-header") != "true":
            if attribute(element, "restart-numbering") == "true":
                self._outline[level] = whole_number(attribute(element, "start-value")) - 1
            label = _next_label(self._styles.get(("outline-style", "")), level, self._outline)
        aside: list[str] = []
        if (text := looks.joined(self._runs(element, self.look(element, look), aside))).strip():
            yield level, (label or "") + text
        yield from ((0, text) for text in aside if text)

    def _runs(self, element: Element, look: Look, aside: list[str]) -> Iterator[Run]:
        """Yields an element's runs of text.

        Frames are set aside, because their anchor may be in the middle of a sentence.
        """
        font = self.stated(attribute(element, "style-name"), "font-name").rstrip("1")

        def letters(text: str | None) -> Run:
            return looks.with_ticks(looks.in_font(_SPACES.sub(" ", text or ""), font)), look

        yield letters(element.text)
        for child in element:
            if child.tag == "s":
                yield " " * min(whole_number(attribute(child, "c")), _MOST_REPEATS), look
            elif child.tag in _CHARACTERS:
                yield _CHARACTERS[child.tag], PLAIN
            elif child.tag in ("note", "annotation"):
                yield self._note(child), PLAIN
            elif child.tag in ("control", "fieldmark"):
                yield self._box(child), PLAIN
            elif attribute(child, "anchor-type"):
                text = "\n".join(text for _, text in self.blocks(child))
                if child.find("object") is not None and "\n" not in text:
                    yield text, PLAIN
                else:
                    aside.append(text)
            elif child.tag not in _UNSEEN or child.tag == "title":
                yield from self._runs(child, self.look(child, look), aside)
            yield letters(child.tail)

    def _note(self, note: Element) -> str:
        kind = attribute(note, "note-class") or "comment"
        number = 1 + sum(earlier == kind for earlier, _ in self.notes)
        mark = f"[^{'' if kind == 'footnote' else kind[0]}{number}]"
        self.notes.append((kind, f"{mark}: {self.comment(note)}"))
        return mark

    def comment(self, note: Element) -> str:
        return ": ".join(filter(None, [note.findtext("creator"), self.text(note).strip()]))

    def _box(self, element: Element) -> str:
        if attribute(element, "type").endswith("FORMCHECKBOX"):
            stated = {attribute(each, "name"): attribute(each, "value") for each in element}
            return looks.box(stated.get("Checkbox_Checked") == "true")
        ticked = self._ticks.get(attribute(element, "control"))
        return "" if ticked is None else looks.box(ticked)

    def _embedded(self, element: Element) -> Iterator[str]:
        """A formula, or a chart's titles and figures. A picture is noted."""
        part = resolve("", attribute(element, "href"))
        if element.tag == "image" and part in self._package:
            self.pictures.append(partial(self._package.read, part))
        elif f"{part}/{CONTENT}" in self._package:
            root = self._package.tree(f"{part}/{CONTENT}")
            yield looks.mathml(root) if root.tag == "math" else self.text(root)

    def _counts(self, top: Element) -> Counts:
        style = attribute(top, "style-name")
        earlier = attribute(top, "continue-list") or (style if attribute(top, "continue-numbering") == "true" else None)
        counts = self._lists.get(earlier, {}) if earlier is not None else {}
        self._lists[style] = self._lists[attribute(top, "id") or style] = counts
        return counts

    def _list(self, element: Element, style: str, depth: int, counts: Counts) -> Iterator[tuple[int, str]]:
        style = attribute(element, "style-name") or style
        for item in element:
            for at, child in enumerate(each for each in item if each.tag not in ("number", "soft-page-break")):
                if child.tag == "list":
                    yield from self._list(child, style, depth + 1, counts)
                elif child.tag in ("p", "h") and not at and item.tag == "list-item":
                    if start := attribute(item, "start-value"):
                        counts[depth] = whole_number(start) - 1
                    name = style or self.stated(attribute(child, "style-name"), "list-style-name")
                    scheme = self._styles.get(("list-style", name))
                    yield from self._paragraph(
                        child, PLAIN, "- " if scheme is None else _next_label(scheme, depth, counts)
                    )
                else:
                    yield from self.blocks(child)

    def _rows(self, holder: Element) -> Iterator[list[Cell]]:
        for row in holder:
            if row.tag != "table-row":
                yield from self._rows(row)
                continue
            cells = []
            for cell in row.findall("table-cell"):
                across, down, repeats = (
                    whole_number(attribute(cell, f"number-{name}"))
                    for name in ("columns-spanned", "rows-spanned", "columns-repeated")
                )
                text = self.text(cell).removeprefix("- ")
                cells += [Cell(text, across, down)] * min(repeats, _MOST_REPEATS)
            yield from [cells] * min(whole_number(attribute(row, "number-rows-repeated")), _MOST_REPEATS)


def _next_label(scheme: Element | None, depth: int, counts: Counts) -> str:
    """Counts an item in its list, and gives what stands before it."""
    levels = {whole_number(attribute(level, "level")): level for level in (() if scheme is None else scheme)}
    starts = {at: whole_number(attribute(level, "start-value")) for at, level in levels.items()}
    counts[depth] = counts[depth] + 1 if depth in counts else starts.get(depth, 1)
    for deeper in [at for at in counts if at > depth]:
        del counts[deeper]
    level = levels.get(depth)
    if level is not None and level.tag.endswith(("bullet", "image")):
        return "- "
    shown = range(max(1, depth + 1 - whole_number(attribute(level, "display-levels"))), depth + 1)
    numbers = [
        numeral(counts.setdefault(at, starts.get(at, 1)), style.partition(",")[0], doubling=False)
        for at in shown
        if (style := attribute(levels.get(at), "num-format"))
    ]
    label = (attribute(level, "num-prefix") + ".".join(numbers) + attribute(level, "num-suffix")).strip()
    return f"{label} " if numbers else ""
