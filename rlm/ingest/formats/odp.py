"""Reads an OpenDocument presentation slide by slide, with the speaker's notes and comments."""

from collections.abc import Iterator

from rlm.ingest.formats.decks import Slide, write_deck
from rlm.ingest.formats.odf import CONTENT, Renderer
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import Package, attribute, open_package


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        write_deck(output, _slides(package))


def _slides(package: Package) -> Iterator[Slide]:
    renderer = Renderer(package)
    for page in package.elements(CONTENT, "automatic-styles", "page"):
        renderer.learn(page)
        if page.tag != "page":
            continue
        renderer.pictures = []
        hidden = renderer.stated(attribute(page, "style-name"), "visibility") == "hidden"
        slide = Slide(hidden=hidden, pictures=renderer.pictures)
        for shape in page:
            if shape.tag == "notes":
                slide.notes.append(renderer.text(shape))
            elif shape.tag == "annotation":
                slide.comments.append(renderer.comment(shape))
            else:
                text = "\n".join(text for _, text in renderer.blocks(shape))
                (slide.titles if attribute(shape, "class") == "title" else slide.texts).append(text)
        yield slide
