"""Reads an HTML page as the text that a reader sees, with its headings, lists, tables and filled-in forms."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from selectolax.lexbor import LexborHTMLParser, LexborNode

from rlm.ingest.formats import charsets, looks
from rlm.ingest.formats.grids import Cell, Grid, whole_number
from rlm.ingest.formats.looks import PLAIN, Look
from rlm.ingest.formats.numerals import numeral
from rlm.ingest.formats.output import Output

_CHARSET = re.compile(rb"""<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,80}?encoding)\s*=\s*["']?([\w-]+)""", re.I)
_SPACES = re.compile(r"[ \t\n\r\f\xa0]+")
_UNSEEN = frozenset({"head", "script", "style", "template", "iframe", "noembed", "rt", "rp", "annotation", "defs"})
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_PARAGRAPHS = frozenset({*_HEADINGS, "p", "pre", "table", "blockquote", "section", "article", "figure", "hr", "dl"})
_LINES = frozenset(
    {"div", "li", "ul", "ol", "tr", "dt", "dd", "br", "caption", "figcaption", "header", "footer", "nav", "main"}
    | {"aside", "address", "details", "summary", "form", "fieldset", "legend", "option", "center", "text", "button"}
)
_STYLED_TAGS = {
    "sup": "vertical-align:super",
    "sub": "vertical-align:sub",
    **dict.fromkeys(("s", "strike", "del"), "line-through"),
}
_CLASS_RULE = re.compile(r"(?:\A|(?<=[},]))\s*\w{0,12}\.([\w-]+)\s*(?=(?:,[^{}]{0,300})?\{([^{}]*)\})")
_HEIGHT = re.compile(r"vertical-align\s*:\s*su(per|b)")
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*)[^<>]*>")
_NEEDS_NO_END = frozenset(
    {"p", "li", "dt", "dd", "tr", "td", "th", "tbody", "option", "br", "hr", "img", "input", "col", "meta", "link"}
)
_DEEPEST = 500


def read(path: str, output: Output, encoding: str | None) -> None:
    source = decode(charsets.whole(path), output, encoding)
    title, text = render(source)
    if not text and source.strip():
        output.warn("shows no text (is it filled in by a script?), so its markup was stored")
        output.write(source)
        return
    if title not in text[:200]:
        output.paragraph(title)
    output.paragraph(text)


def decode(data: bytes, output: Output, encoding: str | None) -> str:
    label = _CHARSET.search(data, 0, 4096)
    return charsets.decode(data, output, encoding, label[1].decode() if label else None)


def render(source: str) -> tuple[str, str]:
    """The title and the text."""
    # XHTML may close these in place, where an HTML parser would take all that follows for their content.
    source = re.sub(r"<(?:title|script|style|iframe|textarea)\b[^<>]*/>", "", source)
    page = LexborHTMLParser(_flattened(source) if source.count("<") > 10 * _DEEPEST else source)
    title = page.css_first("head > title")
    rules = (rule for sheet in page.css("style") for rule in _CLASS_RULE.findall(sheet.text()))
    reader = _Reader({name: style for name, style in rules if _styled(PLAIN, style) != PLAIN})
    for node, entering in _walk(page.body) if page.body else ():
        (reader.enter if entering else reader.leave)(node)
    return " ".join(title.text().split()) if title else "", reader.text.whole()


def _flattened(source: str) -> str:
    """The HTML without the tags that lie deeper than a browser goes, since parsing takes the square of the depth."""
    depths: Counter[str] = Counter()

    def kept(tag: re.Match[str]) -> str:
        name, closing = tag[2].lower(), bool(tag[1])
        if name in _NEEDS_NO_END:
            return tag[0]
        depth = depths[name] if closing else depths[name] + 1
        depths[name] = max(0, depth - 1) if closing else depth
        return tag[0] if depth <= _DEEPEST else "<br>" if name in _LINES or name in _PARAGRAPHS else ""

    return re.sub("(?:<br>){3,}", "<br><br>", _TAG.sub(kept, source))


def _walk(root: LexborNode) -> Iterator[tuple[LexborNode, bool]]:
    """Yields each node on entering it, and each element on leaving it too.

    Does not recurse, since unclosed tags nest thousands deep.
    """
    stack = [(root, True)]
    while stack:
        node, entering = stack.pop()
        if entering and node.tag in _UNSEEN:
            continue
        yield node, entering
        if entering and node.is_element_node:
            stack.append((node, False))
            if node.tag != "math":
                stack.extend((child, True) for child in reversed(list(node.iter(include_text=True))))


def _styled(look: Look, style: str) -> Look:
    if height := _HEIGHT.search(style):
        look = look._replace(height=1 if height[1] == "per" else -1)
    return look._replace(struck=True) if "line-through" in style else look


def _as_element(node: LexborNode) -> Element:
    element = Element(node.tag or "")
    element.text = node.text(deep=False)
    element.extend(_as_element(child) for child in node.iter() if child.is_element_node)
    return element


def _holds_data(table: LexborNode) -> bool:
    """Whether a table holds data. Otherwise it lays out a page, and its cells keep their paragraphs."""
    first = table.css_first("th, td")
    return (first is not None and first.tag == "th") or not table.css_first("td table, pre, h1, h2, h3, p ~ p ~ p ~ p")


class _Text:
    """Collects a page's text. Breaks and prefixes wait for the next text, so empty elements leave nothing behind."""

    def __init__(self) -> None:
        self.breaks = 0
        self.prefix = ""
        self.space = False
        self._runs: list[looks.Run] = []

    def add(self, text: str, look: Look = PLAIN, *, verbatim: bool = False) -> None:
        ends_in_space = False
        if not verbatim:
            text = _SPACES.sub(" ", text.replace("\xad", ""))
            self.space, ends_in_space = self.space or text.startswith(" "), text.endswith(" ")
            text = text.strip(" ")
        if text:
            lead = ("\n" * self.breaks or (" " if self.space else "")) if self._runs else ""
            self._runs += [(lead + self.prefix, PLAIN if self.breaks or self.prefix else look), (text, look)]
            self.breaks, self.prefix, self.space = 0, "", ends_in_space

    def whole(self) -> str:
        return looks.joined(self._runs).rstrip()


@dataclass
class _List:
    style: str | None
    next: int
    step: int


@dataclass
class _Table:
    holds_data: bool
    grid: Grid = field(default_factory=Grid)
    row: list[Cell] = field(default_factory=list)


class _Reader:
    def __init__(self, classes: dict[str, str]) -> None:
        self.text = _Text()
        self._classes = classes
        self._around: list[_Text] = []
        """The texts that wait while a cell is read."""
        self._looks = [PLAIN]
        self._verbatim = 0
        self._lists: list[_List] = []
        self._tables = [_Table(False)]

    def enter(self, node: LexborNode) -> None:
        if not node.is_element_node:
            if node.is_text_node:
                self.text.add(node.text_content or "", self._looks[-1], verbatim=self._verbatim > 0)
            return
        tag, stated = node.tag or "", node.attributes
        style = _STYLED_TAGS.get(tag, "") + (stated.get("style") or "").lower()
        if self._classes:
            style += "".join(self._classes.get(name, "") for name in (stated.get("class") or "").split())
        self._looks.append(_styled(self._looks[-1], style) if style else self._looks[-1])
        self._separate(tag)
        if tag in _HEADINGS and not self._around:
            self.text.prefix = _HEADINGS[tag]
        elif tag == "pre":
            self._verbatim += 1
        elif tag in ("ul", "ol"):
            first, step = (sum(item.tag == "li" for item in node.iter()), -1) if "reversed" in stated else (1, 1)
            numerals = stated.get("type") or "1" if tag == "ol" else None
            self._lists.append(_List(numerals, whole_number(stated.get("start"), first), step))
        elif tag == "li":
            self.text.prefix = "  " * min(len(self._lists) - 1, 8) + self._label(stated.get("value"))
        elif tag == "table":
            self._tables.append(_Table(_holds_data(node)))
        elif tag in ("td", "th") and self._tables[-1].holds_data:
            self._around.append(self.text)
            self.text = _Text()
        elif tag in ("td", "th") or (tag == "a" and node.prev is not None and node.prev.tag == "a"):
            # A menu's links are set apart by its style sheet alone.
            self.text.space = True
        elif shown := _shown(node, stated):
            self.text.add(shown)

    def leave(self, node: LexborNode) -> None:
        tag, table = node.tag or "", self._tables[-1]
        self._looks.pop()
        if tag == "pre":
            self._verbatim -= 1
        elif tag in ("ul", "ol"):
            self._lists.pop()
        elif tag == "table":
            self._tables.pop()
        elif tag in ("td", "th") and table.holds_data:
            across, down = (whole_number(node.attributes.get(name)) for name in ("colspan", "rowspan"))
            # A span of 0 rows reaches to the end of its group.
            table.row.append(Cell(self.text.whole(), across, down or 2**31))
            self.text = self._around.pop()
        elif tag == "tr" and table.holds_data:
            self.text.add(table.grid.line(table.row), verbatim=True)
            table.row = []
        elif tag in ("thead", "tbody"):
            table.grid = Grid()
        elif tag == "li" or tag in _HEADINGS:
            self.text.prefix = ""
        if tag != "br":
            self._separate(tag)

    def _label(self, stated: str | None) -> str:
        if not self._lists or (style := self._lists[-1].style) is None:
            return "- "
        number = whole_number(stated, self._lists[-1].next)
        self._lists[-1].next = number + self._lists[-1].step
        return f"{numeral(number, style, doubling=False)}. "

    def _separate(self, tag: str) -> None:
        if tag == "br":
            self.text.breaks = min(2, self.text.breaks + 1)
        elif tag in _PARAGRAPHS or tag in _LINES:
            self.text.breaks = max(self.text.breaks, 2 if tag in _PARAGRAPHS else 1)


def _shown(node: LexborNode, stated: dict[str, str | None]) -> str:
    """What an element shows that is not its text."""
    kind = (stated.get("type") or "text").lower()
    match node.tag:
        case "img" if alt := (stated.get("alt") or "").strip():
            return f" [image: {alt}] "
        case "input" if kind in ("checkbox", "radio"):
            return f" {looks.box('checked' in stated)} "
        case "input" if kind not in ("hidden", "password", "submit", "button", "reset"):
            return f" {stated.get('value') or ''} "
        case "option" if "selected" in stated:
            return f"{looks.box(True)} "
        case "math":
            return looks.mathml(_as_element(node))
    return ""
