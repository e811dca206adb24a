"""Reads pictures by OCR: a file of its own, or those that are all a document or a slide has."""

import re
from collections.abc import Sequence

from rlm.ingest.formats.output import Output, numbered
from rlm.ingest.formats.packages import Picture
from rlm.ingest.formats.printed.layout import Layout
from rlm.ingest.formats.registry import FORMATS
from rlm.ingest.skips import PICTURE, TEXTLESS, Skip

UNSURE = "writing that OCR could not make out"
BLURRED = "figures in print too small for OCR to be sure of"

# A scan may have a caption or a stamp beside it.
_STAMP_CHARS = 200
_SCAN_BYTES = 50_000


def read(path: str, output: Output, encoding: str | None) -> None:
    start = output.chars
    whole = output.scans.active and _recognise(output, path, "", None)
    if output.chars == start:
        raise Skip("unreadable", TEXTLESS if whole else PICTURE + output.scans.advice)


def read_all(output: Output, pictures: Sequence[Picture], label: str, page: int | None = None) -> bool:
    """Writes the pictures' text by OCR. Says whether there were no pictures, or some had text."""
    start = output.chars
    for picture in pictures if output.scans.active else ():
        data = picture()
        if any(re.match(FORMATS[name].signature, data, re.DOTALL) for name in ("picture", "tiff")):
            with output.scratch(data) as path:
                _recognise(output, path, label, page)
    return not pictures or output.chars > start


def beside_text(output: Output, chars: int, pictures: Sequence[Picture]) -> None:
    """Reads the pictures of a document with this much text if they are what it holds, and else warns of them."""
    if not pictures:
        return
    if chars > _STAMP_CHARS or (chars and all(len(picture()) < _SCAN_BYTES for picture in pictures)):
        output.warn(f"pictures are not read ({len(pictures)})")
    elif not read_all(output, pictures, "picture"):
        if not chars:
            raise Skip("unreadable", f"has only pictures and no text (scanned?); {output.scans.advice}")
        output.gap(f"has pictures and almost no text (scanned?); {output.scans.advice}")


def _recognise(output: Output, path: str, label: str, page: int | None) -> bool:
    """Writes a picture's text, and says whether that is all the writing in it."""
    from PIL import Image

    with Image.open(path) as image:
        # The frames of other formats are an animation's, or a photo's previews.
        frames = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    start, layout, digest = output.chars, Layout(), output.scans.digest(path)
    unread, blurred = [], []
    for number in range(1, frames + 1):
        scan = output.scans.read(path, digest, "picture", number - 1)
        if scan and scan.words:
            output.mark(f"{label or f'page {number}'} (OCR)", page if label else number)
            output.paragraph(layout.text(scan.words))
        if scan and scan.blurred:
            blurred.append(number)
        if scan is None or scan.unsure:
            unread.append(number)
    for numbers, report, what in ((unread, output.gap, UNSURE), (blurred, output.warn, BLURRED)):
        if numbers and output.chars > start:
            report(f"{f'{label} has' if label else numbered('page', numbers)} {what}")
    return not unread
