"""Reads a PDF page by page, with its scans, its comments and what was filled into its forms."""

import ctypes
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

import pypdfium2 as pdfium  # type: ignore[import-untyped]
import pypdfium2.raw as raw  # type: ignore[import-untyped]

from rlm.ingest.formats import looks, pictures
from rlm.ingest.formats.output import Output, numbered
from rlm.ingest.formats.pdf_words import SLANTED, Box, Words, drawing, turned
from rlm.ingest.formats.printed.layout import Layout
from rlm.ingest.formats.printed.phrases import Word
from rlm.ingest.skips import Skip

_SCANNED = "no text (scanned?)"
_STAMPED = "almost no text (scanned?)"
_UNNAMED = "text in a font that does not name its letters"
_BLANK = "no text (blank)"
_PICTURED = "pictures beside the text, which are not read"
_UNMAPPED = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
# More than this in the middle of a picture is the page's own text on a background, and no stamp.
_STAMP_CHARS = 300
# A blank page may have a rule or a frame. Letters drawn as outlines take many more shapes.
_DECORATIONS = 8


class _Page(NamedTuple):
    text: str
    fault: str | None = None
    """What keeps the text from being all of the page."""


def read(path: str, output: Output, encoding: str | None) -> None:
    start, layout = output.chars, Layout()
    digest = cache(lambda: output.scans.digest(path))
    faults: dict[str, list[int]] = {}
    with closing(_open(path)) as document:
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            output.gap("its XFA form is not read; print it to a new PDF")
        with warnings.catch_warnings(action="ignore"):
            document.init_forms()
        for number in range(1, len(document) + 1):
            try:
                with closing(document[number - 1]) as page:
                    text, fault = _page(page, layout)
                    notes = list(dict.fromkeys(_annotations(page, document.formenv)))
            except pdfium.PdfiumError:
                text, fault, notes = "", "been damaged", []
            if fault in (_SCANNED, _STAMPED, _UNNAMED) and output.scans.active:
                scan = output.scans.read(path, digest(), "under-text" if fault == _STAMPED else "page", number - 1)
                if scan and scan.words:
                    output.mark(f"page {number} (OCR)", number)
                    output.paragraph(layout.text(scan.words))
                    text = text if fault == _STAMPED else ""
                    fault = pictures.UNSURE if scan.unsure else pictures.BLURRED if scan.blurred else None
                elif scan and not scan.unsure and fault != _UNNAMED:
                    fault = _PICTURED if text else "no text that OCR could find"
            if text := "\n".join(filter(None, [text, *notes])):
                output.mark(f"page {number}", number)
                output.paragraph(text)
            if fault and not (text and fault == _BLANK):
                faults.setdefault(fault, []).append(number)
        if attached := document.count_attachments():
            output.warn(f"attached files are not read ({attached})")
    _report(faults, output, is_empty=output.chars == start)
    if not _is_whole(path):
        output.gap("the file is truncated, so text may be missing")


def _report(faults: dict[str, list[int]], output: Output, *, is_empty: bool) -> None:
    gaps = []
    for fault, numbers in faults.items():
        message = f"{numbered('page', numbers)} {fault}"
        if fault in (_BLANK, _PICTURED, pictures.BLURRED):
            output.warn(message)
        else:
            gaps.append(f"{message}; {output.scans.advice}" if fault in (_SCANNED, _STAMPED, _UNNAMED) else message)
    if is_empty:
        cause = "; ".join(gaps) or "has no text: its pages are blank or damaged"
        raise Skip("unreadable", f"image-only: {cause}" if _SCANNED in faults else cause)
    for gap in gaps:
        output.gap(gap)


def _open(path: str) -> Any:
    whole = _is_whole(path)
    try:
        return pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Skip("unreadable", "encrypted; save a copy without the password") from None
        raise Skip("unreadable", "a damaged PDF file" if whole else "a truncated PDF file; get it again") from None


def _is_whole(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, 2) - 2**16))
        _, end, rest = file.read().rpartition(b"%%EOF")
    return bool(end) and b" obj" not in rest


def _page(page: Any, layout: Layout) -> _Page:
    drawn, bounds = drawing(page), page.get_bbox()
    covered = sum(_share(picture, bounds) for picture in drawn.pictures)
    with closing(page.get_textpage()) as layer:
        words = Words(layer, drawn.thin + _strike_outs(page))
        directions = words.by_direction()
        stamped = covered > 0.2 and _is_stamp(directions, covered, bounds) and not words.is_invisible()
    printed = "\n".join(
        " ".join(word.text for word in each) if turns == SLANTED else layout.text(each, *words.rules[turns])
        for turns, each in sorted(directions.items(), key=lambda direction: -len(direction[1]))
    )
    # PDFium counts a letter beyond the first 65,536 as two.
    printed = printed.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    text = _UNMAPPED.sub("", looks.with_ticks(printed)).rstrip()
    if 2 * len(_UNMAPPED.findall(printed)) > len("".join(printed.split())):
        return _Page(text.strip(), _UNNAMED)
    if not text:
        return _Page("", _SCANNED if drawn.pictures or drawn.shapes > _DECORATIONS else _BLANK)
    return _Page(text, _STAMPED if stamped else _PICTURED if 0.1 < covered < 0.9 else None)


def _share(box: Box, page: Box) -> float:
    """How much of the page it covers."""
    across, down = min(box[2], page[2]) - max(box[0], page[0]), min(box[3], page[3]) - max(box[1], page[1])
    return max(across, 0) * max(down, 0) / max((page[2] - page[0]) * (page[3] - page[1]), 1)


def _is_stamp(directions: dict[int, list[Word]], covered: float, page: Box) -> bool:
    """Whether the text is only what a court or an archive adds to a scan: little outside the margins."""
    inner = 0
    for turns, words in directions.items():
        _, bottom, _, top = turned(page, turns)
        margin = 0.12 * (top - bottom)
        if turns != SLANTED:
            inner += sum(len(word.text) for word in words if bottom + margin < word.y < top - margin)
    # A slide has few words too, and often a picture behind them.
    is_slide = round((page[2] - page[0]) / (page[3] - page[1]), 2) in (1.33, 1.6, 1.78)
    return inner == 0 or (covered > 0.5 and inner <= _STAMP_CHARS and not is_slide)


def _strike_outs(page: Any) -> list[Box]:
    """The lines that a reviewer has drawn through text."""
    lines, corners = [], raw.FS_QUADPOINTSF()
    for annotation in _each_annotation(page):
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_STRIKEOUT:
            for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, index, corners)
                middle = (corners.y1 + corners.y3) / 2
                lines.append((min(corners.x1, corners.x2), middle, max(corners.x1, corners.x2), middle))
    return lines


def _each_annotation(page: Any) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            yield annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _annotations(page: Any, form: Any) -> Iterator[str]:
    for annotation in _each_annotation(page):
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and form:
            if value := _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation):
                yield f"{_string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}: {value}"
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
            note := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        ):
            yield f"Comment: {note}"


def _string(get: Callable[..., int], *arguments: object) -> str:
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    get(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").strip()
