"""Reads an answer as Markdown, with raw HTML and images off, and renders it for the page."""

import re
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from rlm.runs.checking.claims import MARKER
from rlm.runs.results import Unchecked

# Private characters, which carry the start and the end of an unchecked claim through the parser.
_OPEN, _CLOSE = "\ue000", "\ue001"
_MARK = '<mark class="unchecked" title="Unchecked">'


def parse(text: str) -> list[Token]:
    """Parses Markdown.

    Answers quote code, paths and logs, so backslashes, entities and the like stay as they were written.
    """
    tokens = _parser().parse(text)
    for token in tokens:
        if token.children:
            _keep_literal(token.children)
    return tokens


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return parser.disable(["escape", "entity", "reference"])


def _keep_literal(tokens: list[Token]) -> None:
    """Undoes the Markdown that was not meant.

    Line breaks are kept, 2*3*4 and __init__ are not emphasis, and an image is only its address and its words.
    """
    literal: list[bool] = []
    before = ""
    for at, token in enumerate(tokens):
        if token.type in ("em_open", "strong_open"):
            literal.append(token.markup == "__" or (token.markup == "*" and bool(re.search(r"[\w<./*]\Z", before))))
        if token.tag in ("em", "strong") and (literal[-1] if token.nesting > 0 else literal.pop()):
            tokens[at] = Token("text", "", 0, content=token.markup)
        elif token.type == "softbreak":
            token.type = "hardbreak"
        elif token.type == "image":
            tokens[at] = Token("text", "", 0, content=f"{token.content} ({token.attrs['src']})".lstrip())
        before = token.content if token.type == "text" else ""


def flagged(text: str, unchecked: Collection[Unchecked], before: str, after: str) -> str:
    """The text with these around each unchecked claim."""
    patterns = []
    for claim in sorted(unchecked, key=lambda claim: -len(claim.text)):
        pattern = re.escape(claim.text)
        if claim.kind == "quote":
            pattern = f"[\"“'‘]?{pattern}[\"”'’]?"
        elif claim.kind == "number":
            pattern = rf"(?!^\d\d?[.)] )(?<![A-Za-z\d\[])(?<!\d[.,:]){pattern}(?![.,:]?\d)"
        elif claim.kind == "place":
            pattern += r"(?!\d)"
        patterns += [pattern] if claim.text else []
    if not patterns:
        return text
    return re.sub("|".join(patterns), lambda found: before + found[0] + after, text, flags=re.MULTILINE)


class Html:
    """Renders text that is already masked. `citations` are their titles by number, and `files` their ids by name."""

    def __init__(self, citations: Mapping[int, str], files: Mapping[str, str]) -> None:
        self._citations, self._files = citations, files
        self._marking = self._linking = False

    def markdown(self, text: str, unchecked: Collection[Unchecked] = ()) -> Markup:
        tokens = parse(self._flagged(text, unchecked))
        self._adapt(tokens)
        parser = _parser()
        return Markup(parser.renderer.render(tokens, parser.options, {}))

    def plain(self, text: str, unchecked: Collection[Unchecked] = ()) -> Markup:
        return Markup(self._text(self._flagged(text, unchecked), links=True))

    def _flagged(self, text: str, unchecked: Collection[Unchecked]) -> str:
        self._marking = False
        return flagged(re.sub(f"[{_OPEN}{_CLOSE}]", "\ufffd", text), unchecked, _OPEN, _CLOSE)

    def _adapt(self, tokens: Sequence[Token]) -> None:
        for token in tokens:
            self._adapt(token.children or ())
            # The page's policy allows no style attribute.
            if style := token.attrs.pop("style", None):
                token.attrs["class"] = str(style).removeprefix("text-align:")
            if token.tag == "h1":
                token.tag = "h2"
            if (html := self._own_html(token)) is not None:
                token.type, token.content = "html_inline", html

    def _own_html(self, token: Token) -> str | None:
        match token.type:
            case "text":
                return self._text(token.content, links=not self._linking)
            case "code_inline":
                return f"<code>{self._text(token.content)}</code>"
            case "fence" | "code_block":
                return f"<pre><code>{self._text(token.content)}</code></pre>"
            case "table_open":
                return '<div class="wide-table" tabindex="0"><table>'
            case "table_close":
                return "</table></div>"
            case "link_open":
                self._linking = True
                return self._link(str(token.attrs["href"]))
            case "link_close":
                self._linking = False
        return None

    def _link(self, address: str) -> str:
        """The opening tag of a link, to the web or to a saved file.

        Any other address would be one on the reader's own machine.
        """
        if file := self._files.get(unquote(address).removeprefix("./").removeprefix("out/")):
            return f'<a href="#{file}">'
        if re.match(r"https?://", address):
            return f'<a href="{escape(address)}" title="{escape(address)}" rel="noreferrer">'
        return f'<a title="{escape(address)}">'

    def _text(self, text: str, *, links: bool = False) -> str:
        """Renders text, with its unchecked claims marked.

        A claim may run over several elements, so its mark is closed and opened again in each.
        """
        html = []
        for part in filter(None, re.split(f"([{_OPEN}{_CLOSE}])", text)):
            if part in (_OPEN, _CLOSE):
                self._marking = part == _OPEN
                continue
            safe = MARKER.sub(self._marker, str(escape(part))) if links else str(escape(part))
            html.append(f"{_MARK}{safe}</mark>" if self._marking else safe)
        return "".join(html)

    def _marker(self, marker: re.Match[str]) -> str:
        def link(number: re.Match[str]) -> str:
            n = int(number[0].strip("[]"))
            if n not in self._citations:
                return number[0]
            return f'<a class="marker" href="#citation-{n}" title="{escape(self._citations[n])}">{number[0]}</a>'

        return re.sub(r"\[?\d+\]?", link, marker[0])
