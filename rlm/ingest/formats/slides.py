"""Reads a PPTX file slide by slide, in the order of the presentation, with the speaker's notes and comments."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from rlm.ingest.formats.decks import Slide, write_deck
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import Package, attribute, open_package
from rlm.ingest.formats.runs import Renderer, outermost

_TITLES = ("title", "ctrTitle")


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        write_deck(output, _slides(package))


def _slides(package: Package) -> Iterator[Slide | None]:
    main = package.main("ppt/presentation.xml")
    links = package.links(main)
    for entry in package.tree(main).findall("sldIdLst/sldId"):
        link = links.get(attribute(entry, "id"))
        yield _slide(package, link.part) if link and link.part in package else None


def _slide(package: Package, part: str) -> Slide:
    renderer, root = Renderer(), package.tree(part)
    slide = Slide(hidden=root.get("show") in ("0", "false"), pictures=package.pictures(part))
    for shape in outermost(root, "sp", "graphicFrame"):
        if _role(shape) != "sldNum":
            (slide.titles if _role(shape) in _TITLES else slide.texts).append("\n".join(renderer.blocks(shape)))
    slide.texts += renderer.drawings(package, part)
    for notes in package.linked(part, "notesSlide"):
        bodies = (shape for shape in package.tree(notes).iter("sp") if _role(shape) in ("body", ""))
        slide.notes += (line for shape in bodies for line in renderer.blocks(shape))
    for comments in package.linked(part, "comments"):
        for comment in package.elements(comments, "cm"):
            slide.comments += [comment.findtext("text", ""), *renderer.blocks(comment)]
    return slide


def _role(shape: Element) -> str:
    placeholder = shape.find("nvSpPr/nvPr/ph")
    return "" if placeholder is None else placeholder.get("type", "")
