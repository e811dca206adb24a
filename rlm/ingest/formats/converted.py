"""Writes a DOC or RTF file as the library anydoc reads it.

anydoc keeps lists, tables and notes, but of a run's look it reports only bold, italic and strike-through, so it gives
106 for 10⁶. rlm has no use for bold and italic. So each reader first rewrites the file to carry what matters in them:
bold for raised text, italic for lowered, and both for a symbol. Deleted and hidden text is struck through.
"""

import re
from collections.abc import Iterator, Sequence

import anydoc

from rlm.ingest.formats import looks, pictures
from rlm.ingest.formats.grids import Cell, table_text
from rlm.ingest.formats.numerals import numeral
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip

BOXES = {True: "{{1}}", False: "{{0}}"}
"""Stand for a form's ticked and empty box, where a file can hold only ASCII."""
ASIDE = "{{%s}}"
"""Begins a footnote that stands for a comment, a header or a footer."""

_NUMERALS = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_ASIDE = re.compile(r"\s*\{\{(comment|header|footer)\}\}")


def write_converted(data: bytes, format: anydoc.Format, output: Output) -> None:
    try:
        # Unlike to_markdown, this has no way to send a document elsewhere.
        document = anydoc.to_document(data, format)
    except anydoc.EncryptedError:
        raise Skip("unreadable", "encrypted; save a copy without the password") from None
    except anydoc.ResourceLimitError as error:
        raise Skip("too large", f"over a limit of the {format.upper()} reader ({error.limit})") from None
    start, renderer = output.chars, _Renderer(document.notes)
    for level, text in renderer.blocks(document.blocks):
        output.paragraph(text, level)
    for kind, text in dict.fromkeys(renderer.notes):
        output.mark(kind)
        output.paragraph(text)
    images = [asset for asset in document.assets if asset.media_type.startswith("image/")]
    pictures.beside_text(output, output.chars - start, [image.data.__bytes__ for image in images])
    if embedded := len(document.assets) - len(images):
        output.warn(f"embedded objects are not read ({embedded})")


class _Renderer:
    def __init__(self, notes: Sequence[anydoc.Note]) -> None:
        self.notes: list[tuple[str, str]] = []
        self._marks: dict[str | None, str] = {}
        counts = {"footnote": 0, "endnote": 0, "comment": 0}
        for note in notes:
            kind, text, mark = str(note.kind), self._text(note.blocks), ""
            if aside := _ASIDE.match(text):
                kind, text = aside[1], text[aside.end() :]
            if kind in counts:
                counts[kind] += 1
                mark = self._marks[note.id] = f"[^{'' if kind == 'footnote' else kind[0]}{counts[kind]}]"
            self.notes.append((kind, f"{mark}: {text.strip()}" if mark else text.strip()))

    def blocks(self, blocks: Sequence[anydoc.Block]) -> Iterator[tuple[int, str]]:
        """The text of each paragraph and table, after its level if it is a heading and else 0."""
        for block in blocks:
            if block.list:
                yield from self._items(block.list)
            elif block.table:
                yield 0, table_text([self._cell(slot.cell) for slot in row if slot.cell] for row in block.table.grid)
            elif block.blocks:
                yield from self.blocks(block.blocks)
            else:
                text = looks.with_ticks(block.text or looks.joined(self._runs(block.content or ())))
                yield (
                    block.level or 0,
                    text.replace(BOXES[True], looks.box(True)).replace(BOXES[False], looks.box(False)),
                )

    def _text(self, blocks: Sequence[anydoc.Block]) -> str:
        return "\n".join(text for _, text in self.blocks(blocks))

    def _cell(self, cell: anydoc.Cell) -> Cell:
        return Cell(self._text(cell.blocks), cell.col_span, cell.row_span)

    def _items(self, items: anydoc.List) -> Iterator[tuple[int, str]]:
        for number, item in enumerate(items.items, items.start):
            usual = "-" if items.marker == "bullet" else numeral(number, _NUMERALS.get(items.marker, "1")) + "."
            for at, (level, text) in enumerate(self.blocks(item.blocks)):
                is_own = not at and not item.blocks[0].list
                yield level, f"{item.marker_label or usual} {text}" if is_own else text

    def _runs(self, inlines: Sequence[anydoc.Inline]) -> Iterator[looks.Run]:
        for inline in inlines:
            text, style = inline.text or "", inline.style
            if inline.content:
                yield from self._runs(inline.content)
            elif style and style.bold and style.italic:
                yield looks.in_font(text, "wingdings" if text in "¨þýüûoq" else "symbol"), looks.PLAIN
            elif style:
                yield text, looks.Look(style.bold - style.italic, style.strike)
            elif inline.kind == "checkbox":
                yield looks.box(bool(inline.checked)), looks.PLAIN
            else:
                yield "\n" if inline.kind == "line_break" else self._marks.get(inline.note_id, text), looks.PLAIN
