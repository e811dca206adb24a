"""Reads an OpenDocument text: its body, then its notes, comments, headers and footers."""

from rlm.ingest.formats import pictures
from rlm.ingest.formats.odf import CONTENT, Renderer
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import open_package

_SETTINGS = ("automatic-styles", "forms")


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        renderer, start = Renderer(package), output.chars
        for element in package.elements(CONTENT, *_SETTINGS, "tracked-changes", "p", "h", "list", "table", "frame"):
            if element.tag in _SETTINGS:
                renderer.learn(element)
                continue
            for level, text in renderer.blocks(element):
                output.paragraph(text, level)
        for kind, text in renderer.notes:
            output.mark(kind)
            output.paragraph(text)
        pictures.beside_text(output, output.chars - start, renderer.pictures)
        margins: dict[str, str] = {}
        for element in (
            package.elements("styles.xml", "automatic-styles", "master-page") if "styles.xml" in package else ()
        ):
            renderer.learn(element)
            margins |= {renderer.text(each): each.tag[:6] for each in element if each.tag[:6] in ("header", "footer")}
        for text, kind in margins.items():
            output.mark(kind)
            output.paragraph(text)
