"""Reads a DOCX file: its body, then its notes, comments, headers and footers."""

from rlm.ingest.formats import pictures
from rlm.ingest.formats.grids import Grid
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import Package, attribute, open_package
from rlm.ingest.formats.runs import NOTES, Renderer
from rlm.ingest.formats.word_styles import Styles


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        main, start = package.main("word/document.xml"), output.chars
        styles = Styles(package, main)
        renderer = Renderer(styles)
        _body(package, main, styles, renderer, output)
        output.mark("chart or diagram")
        for text in renderer.drawings(package, main):
            output.paragraph(text)
        for kind in NOTES:
            for part in package.linked(main, f"{kind}s"):
                for note in package.elements(part, kind):
                    if text := "\n".join(renderer.blocks(note)).strip():
                        output.mark(kind)
                        author = attribute(note, "author")
                        output.paragraph(f"{renderer.note_mark(kind, note)}: {author and author + ': '}{text}")
        pictures.beside_text(output, output.chars - start, package.pictures(main))
        for kind in ("header", "footer"):
            output.mark(kind)
            texts = ("\n".join(renderer.blocks(package.tree(part))) for part in package.linked(main, kind))
            for text in dict.fromkeys(texts):
                output.paragraph(text)
        if embedded := package.linked(main, "package") + package.linked(main, "oleObject"):
            output.warn(f"embedded objects are not read ({len(embedded)})")
        if package.linked(main, "aFChunk"):
            output.gap("text imported from another file is not read; open the document in Word and save it again")


def _body(package: Package, main: str, styles: Styles, renderer: Renderer, output: Output) -> None:
    grid: Grid | None = None
    # Row by row, since one table can be the whole document.
    for element in package.elements(main, "p", "tr", "Fallback"):
        if element.tag == "tr":
            grid = grid or Grid()
            if (cells := renderer.cells(element)) and (line := grid.line(cells)):
                output.write(line + "\n")
        elif element.tag == "p":
            if grid:
                output.write("\n")
                grid = None
            output.paragraph(renderer.paragraph(element), styles.heading_level(element))
    if grid:
        output.write("\n")
