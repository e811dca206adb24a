"""Recognises the text of one scanned page on this machine, with the models that come in RapidOCR's wheel."""

import json
import math
import os
import re
import statistics
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import onnxruntime
import pypdfium2 as pdfium  # type: ignore[import-untyped]
import pypdfium2.raw as raw  # type: ignore[import-untyped]
import rapidocr
from PIL import Image, ImageOps
from rapidocr.utils.process_img import get_rotate_crop_image

from rlm.ingest.formats.printed.phrases import RIGHT_TO_LEFT
from rlm.ingest.formats.scans import Kind

_LONGEST_SIDE = 2000
_LEAST_SIDE = 736
_SMALL_PRINT = 22
_OUTWARDS = numpy.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_LEGIBLE = 0.75
_SURELY_UPRIGHT = 0.92
_MOST_ILLEGIBLE = 0.1
_MODELS = {"Det": "PP-OCRv6_det_small", "Cls": "ch_ppocr_mobile_v2.0_cls_mobile", "Rec": "PP-OCRv6_rec_small"}


class _Line(NamedTuple):
    corners: Any
    """Clockwise from the top left."""
    text: str
    score: float
    steady: bool = True
    """Whether its figures come out alike when it is read again."""

    @property
    def width(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])


def recognise(path: str, kind: Kind, page: int, result: str) -> None:
    """Writes the file `result`, whole or not at all."""
    image = _picture(path, page) if kind == "picture" else _page(path, page, kind == "page")
    lines = _upright_lines(_inked(image))
    legible = [
        line for line in lines if line.score >= _LEGIBLE and line.text.strip() and not RIGHT_TO_LEFT.search(line.text)
    ]
    unsure = sum(line.width for line in legible) < (1 - _MOST_ILLEGIBLE) * sum(line.width for line in lines)
    os.makedirs(os.path.dirname(result), exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False, encoding="ascii") as file:
        json.dump([_words(legible), unsure, not all(line.steady for line in legible)], file)
    os.replace(file.name, result)


@cache
def _engine() -> Any:
    # Given a model's path, RapidOCR never looks for it on the network.
    folder = Path(rapidocr.__file__).parent / "models"
    settings = {
        **{f"{step}.model_path": str(folder / f"{name}.onnx") for step, name in _MODELS.items()},
        "Global.log_level": "critical",
        "Global.use_cls": False,
        "Global.use_vertical_padding": False,
        # Lines that are read together are padded to the longest, which takes more time and memory.
        "Rec.rec_batch_num": 1,
        "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        "EngineConfig.onnxruntime.inter_op_num_threads": 1,
    }
    onnxruntime.disable_telemetry_events()
    return rapidocr.RapidOCR(params=settings)


def _page(path: str, number: int, with_text: bool) -> Image.Image:
    with closing(pdfium.PdfDocument(path)) as document:
        page = document[number]
        for text in () if with_text else page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
            raw.FPDFTextObj_SetTextRenderMode(text, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        pictures = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        if (
            len(pictures) == 1
            and not (with_text and page.get_textpage().count_chars())
            and _is_plain_scan(pictures[0], page)
        ):
            image: Image.Image = pictures[0].get_bitmap().to_pil().rotate(-page.get_rotation(), expand=True)
            return _fitted(image)
        return _fitted(page.render(_LONGEST_SIDE / max(page.get_size()), draw_annots=False).to_pil())


def _is_plain_scan(picture: Any, page: Any) -> bool:
    """Whether the picture is the page, dot for dot. Drawing it at another size would blur its digits."""
    matrix, (across, down), (left, bottom, right, top) = picture.get_matrix(), picture.get_px_size(), page.get_bbox()
    fills = picture.level == 0 and matrix.a > 0.9 * (right - left) and matrix.d > 0.9 * (top - bottom)
    is_stencil = picture.get_metadata().colorspace == raw.FPDF_COLORSPACE_UNKNOWN
    return bool(fills and not is_stencil and 0.9 < across * matrix.d / (down * matrix.a) < 1.1)


def _inked(image: Image.Image) -> Image.Image:
    """The image without its empty margins, in which the detector overlooks a lone line."""
    left, top, right, bottom = image.convert("L").point(lambda shade: 255 if shade < 200 else 0).getbbox() or (
        0,
        0,
        1,
        1,
    )
    sheet = Image.new("RGB", (max(right - left + 64, _LEAST_SIDE), max(bottom - top + 64, _LEAST_SIDE)), "white")
    sheet.paste(image.crop((left, top, right, bottom)), (32, 32))
    return sheet


def _picture(path: str, frame: int) -> Image.Image:
    with Image.open(path) as file:
        file.seek(frame)
        image = ImageOps.exif_transpose(file)
        across, down = file.info.get("dpi") or (1, 1)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((numpy.asarray(image) >> 8).astype("uint8"))
    # A fax has half as many dots down as across.
    if across and down and across > 1.5 * down:
        image = image.resize((image.width, round(image.height * across / down)))
    return _fitted(image)


def _fitted(image: Image.Image) -> Image.Image:
    """The image on white, and no larger than is needed. A long receipt keeps its width."""
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((_LONGEST_SIDE, 4 * _LONGEST_SIDE) if image.height > 2 * image.width else (_LONGEST_SIDE,) * 2)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return image


def _upright_lines(image: Image.Image) -> list[_Line]:
    """The lines of text at the quarter turn at which the page reads best."""
    lines = _lines(image)
    sideways = sum(line.height for line in lines) > sum(line.width for line in lines)
    if sideways:
        # The engine has read each line turned to the left, so the scores say whether that was right.
        image = image.rotate(90 if _score(lines) >= _SURELY_UPRIGHT else 270, expand=True)
        lines = _lines(image)
    if lines and _score(lines) < _SURELY_UPRIGHT:
        return max(lines, _lines(image.rotate(180)), key=_score)
    return lines


def _lines(image: Image.Image) -> list[_Line]:
    """Detects and reads an image's lines.

    Goes step by step, since calling the engine would drop, unsaid, the lines in a script that it does not know.
    """
    engine = _engine()
    dots = numpy.ascontiguousarray(numpy.asarray(image)[:, :, ::-1])
    try:
        crops, found = engine.detect_and_crop(dots, {})
    except rapidocr.main.RapidOCRError:
        return []
    read = engine.recognize_txt(crops)
    each = zip(found.boxes.tolist(), read.txts, read.scores, strict=True)
    lines = [_Line(corners, text, score if text.strip() else 0) for corners, text, score in each]
    return [
        _reread(dots, line) if line.height < _SMALL_PRINT and re.search(r"\d", line.text) else line for line in lines
    ]


def _reread(dots: Any, line: _Line) -> _Line:
    """Reads small figures twice more, with wider margins. Points and spaces get lost, so the fullest reading wins."""
    boxes = (numpy.array(line.corners) + margin * _OUTWARDS for margin in (1, 2))
    readings = [
        line.text,
        *_engine().recognize_txt([get_rotate_crop_image(dots, box.astype("float32")) for box in boxes]).txts,
    ]
    bare = [re.sub(r"\W", "", reading) for reading in readings]
    alike = [reading for reading, letters in zip(readings, bare, strict=True) if letters == max(bare, key=bare.count)]
    return line._replace(text=max(alike, key=len), steady=len({re.sub(r"[^\d.,]", "", each) for each in readings}) == 1)


def _score(lines: list[_Line]) -> float:
    return sum(line.score * line.width for line in lines) / (sum(line.width for line in lines) or 1)


def _words(lines: list[_Line]) -> list[tuple[str, float, float, float, float]]:
    """Each line as a `Word`, with the page's skew taken out, from the top down and from the left."""
    slopes = [(line.corners[1][1] - line.corners[0][1]) / line.width for line in lines if line.width > 5 * line.height]
    slope = statistics.median(slopes) if slopes else 0
    placed = []
    for line in lines:
        x, y = (statistics.fmean(corner[axis] for corner in line.corners) for axis in (0, 1))
        x, y = x + slope * y, slope * x - y
        # A box has a margin around its letters.
        half = max(line.width - 0.3 * line.height, 1) / 2
        placed.append((line.text.strip(), x - half, x + half, y, 0.8 * line.height))
    rows: list[list[tuple[str, float, float, float, float]]] = []
    for word in sorted(placed, key=lambda word: -word[3]):
        if not rows or rows[-1][0][3] - word[3] > 0.45 * word[4]:
            rows.append([])
        rows[-1].append(word)
    return [(*word[:3], *row[0][3:]) for row in rows for word in sorted(row, key=lambda word: word[1])]
