import io
import json
import socket
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image

import rlm
from rlm.ingest.formats import scans
from rlm.ingest.formats.extraction import extract, find_scans
from tests import samples
from tests.scripts import cell

PENALTY = "The penalty is 9,000 dollars."


def scan(drawing=f"BT /F 12 Tf 72 700 Td ({PENALTY}) Tj ET"):
    return pypdfium2.PdfDocument(samples.pdf([drawing]))[0].render(2).to_pil().convert("L")


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def test_without_ocr_a_picture_is_named_and_has_a_record(tmp_path):
    folder = tmp_path / "mixed"
    folder.mkdir()
    (folder / "notes.txt").write_text("A note.")
    for format in ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP"):
        (folder / f"scan.{format.lower()}").write_bytes(saved(Image.new("L", (200, 100)), format))
    (folder / "icon.png").write_bytes(saved(Image.new("L", (32, 32)), "PNG"))
    result = rlm.map("Sum it up.", [folder], model=rlm.FunctionModel(lambda request: "ok"))
    errors = [record["error"] for record in result.answer]
    assert errors.count(f"unreadable: a picture; {scans.NEEDS_OCR}") == 6
    assert (len(errors), errors.count(None), result.status) == (8, 1, "partial")


def test_a_picture_is_a_gap_only_if_it_was_named_or_is_a_tiff(session, tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "notes.txt").write_text("A note.")
    (folder / "logo.png").write_bytes(saved(Image.new("L", (200, 100)), "PNG"))
    (folder / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    model = rlm.FunctionModel(lambda request: "ok")
    result = rlm.run("Sum it up.", [folder], model=rlm.FunctionModel(lambda request: cell("FINAL(len(docs))")))
    assert result.status == "complete"
    assert f"Not read: {folder / 'logo.png'}: a picture; {scans.NEEDS_OCR}." in result.warnings
    assert rlm.map("Sum it up.", [folder], model=model).status == "partial"

    (folder / "fax.tif").write_bytes(saved(Image.new("L", (200, 100)), "TIFF"))
    for sources, logo in (([folder], "binary"), ([folder, folder / "logo.png"], "unreadable")):
        kinds = {Path(skip.source).stem: skip.kind for skip in session.load(sources).skipped}
        assert kinds == {"fax": "unreadable", "logo": logo, "photo": "binary"}


@pytest.mark.slow
def test_with_ocr_a_picture_without_text_is_no_gap(session, tmp_path, monkeypatch):
    monkeypatch.delenv("RLM_OCR")
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "notes.txt").write_text("A note.")
    (folder / "logo.png").write_bytes(saved(Image.new("L", (200, 100)), "PNG"))
    readings = {200: [[], False, False], 300: [[["Total", 0, 50, 0, 10]], True, False]}

    def fill_cache(self, part, limits):
        Path(self.cache).mkdir(parents=True, exist_ok=True)
        for job in find_scans(part.path, part.format, None, self.cache, str(tmp_path)):
            with Image.open(job.path) as image:
                Path(job.result).write_text(json.dumps(readings[image.width]))

    monkeypatch.setattr(scans, "is_installed", lambda: True)
    monkeypatch.setattr("rlm.world.load.recognising.Recognition.fill_cache", fill_cache)
    model = rlm.FunctionModel(lambda request: "ok")
    result = rlm.map("Sum it up.", [folder], model=model)
    assert (result.status, [record["error"] for record in result.answer]) == ("complete", [None, None])

    (folder / "half.png").write_bytes(saved(Image.new("L", (300, 100)), "PNG"))
    loaded = session.load(folder)
    assert [skip.kind for skip in loaded.skipped] == ["binary"]
    assert loaded.warnings == [f"{folder / 'half.png'}: page 1 has writing that OCR could not make out"]
    assert [skip.kind for skip in session.load(folder / "half.png").skipped] == ["partly read"]
    assert rlm.map("Sum it up.", [folder], model=model, by="line").status == "partial"


def test_a_better_reader_gives_a_new_version_and_the_old_text_stays(session, tmp_path, monkeypatch):
    path = tmp_path / "a.txt"
    path.write_bytes("złożył reklamację, proszę o zwrot pieniędzy\n".encode("cp1250"))
    monkeypatch.setattr("rlm.world.load.loader._SETTLED_NS", 0)
    with monkeypatch.context() as earlier:
        earlier.setattr("rlm.world.load.loader.EDITION", 1)
        earlier.setattr("rlm.ingest.encodings._detect", lambda data: ("cp1252", False))
        (old,) = session.load(path).loaded
        assert session.load(path).unchanged == 1
    (new,) = session.load(path).loaded
    assert [session.peek(each.doc_id).content[:6] for each in (old, new)] == ["z³o¿y³", "złożył"]


@pytest.mark.slow
def test_scans_are_read_once_and_cited_as_ocr(session, tmp_path, monkeypatch):
    monkeypatch.delenv("RLM_OCR")
    page, folder = scan(), tmp_path / "scans"
    folder.mkdir()
    turned = [page.rotate(angle, expand=True) for angle in (90, 180, 270)]
    files = {
        "fax.tiff": saved(turned[0], "TIFF", save_all=True, append_images=turned[1:]),
        "mail.eml": samples.eml({"scan.pdf": saved(page, "PDF", resolution=144)}),
        "cut.png": saved(page, "PNG")[:400],
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    labels = set()
    result = session.load(folder, progress=lambda label, done, total: labels.add(label))
    assert [skip.source for skip in result.skipped] == [str(folder / "cut.png")]
    places = [match.location for match in session.search(PENALTY, method="literal").matches]
    assert places == ["page 1 (OCR)", "page 2 (OCR)", "page 3 (OCR)", "attachment scan.pdf, page 1 (OCR)"]
    assert "Reading scanned pages" in labels

    monkeypatch.setattr("rlm.world.load.recognising._RECOGNISE", "os:abort")
    (folder / "fax.tiff").rename(tmp_path / "moved.tiff")
    assert session.peek(session.load(tmp_path / "moved.tiff").loaded[0].doc_id).content.count(PENALTY) == 3


@pytest.mark.slow
def test_a_stamped_scan_of_a_table_is_read_with_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("OCR opened a connection"))
    from rlm.ingest.ocr import recognise

    rows = [["Vendor", "Debit", "Credit"], ["Acme", "500", ""], ["Cedar", "", "120"]]
    cells = (
        f"BT /F 12 Tf {72 + 100 * x} {600 - 20 * y} Td ({text}) Tj ET"
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
    )
    dots = scan(" ".join(cells)).rotate(1.5, fillcolor=255)
    size = f"/W {dots.width} /H {dots.height}"
    picture = f"q 612 0 0 792 0 0 cm BI {size} /BPC 8 /CS /G /F /AHx ID {dots.tobytes().hex()}> EI Q"
    path, out, cache = (str(tmp_path / name) for name in ("a.pdf", "out", "cache"))
    (tmp_path / "a.pdf").write_bytes(samples.pdf([f"{picture} BT /F 9 Tf 72 770 Td (Filed 03/04/26) Tj ET"]))
    for job in find_scans(path, "pdf", None, cache, str(tmp_path)):
        recognise(*job)
    found = extract(path, "pdf", out, None, cache)
    assert (
        tmp_path / "out"
    ).read_text() == "Vendor | Debit | Credit\nAcme | 500 |\nCedar | | 120\n\nFiled 03/04/26\n\n"
    assert ([mark[2] for mark in found["marks"]], found["gaps"]) == (["page 1 (OCR)", "page 1"], [])
