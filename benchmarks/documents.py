"""Measures reading PDFs against another copy of rlm, the tables of a long report, OCR, and files that expand.

Usage: python -m benchmarks.documents [PYTHON], where PYTHON has the copy to compare with installed.
"""

import json
import os
import re
import sys
from pathlib import Path

import pypdfium2

from benchmarks.harness import CHECKOUT, announce, measure, scratch
from tests import samples

DOCUMENTS = Path(os.environ.get("RLM_TEST_DATA", CHECKOUT.parent / "shared" / "data")).resolve() / "documents"
TEXT_PDFS = ["markitdown/test", "pdf/pdflatex-4-pages", "pdf/pdflatex-forms", "tables/ca-warn-report"]
TEXT_PDFS += ["tables/nics-background-checks-2015-11"]
SCANNED_PAGES = 8

_EXTRACT = """
import sys, time
from rlm.ingest.formats.extraction import extract

def once():
    began = time.process_time()
    for path in sys.argv[1:]:
        extract(path, "pdf", "text", None)
    return time.process_time() - began

print(min(once() for _ in range(7)))
"""
_ROWS = """
import sys, rlm
with rlm.World() as world:
    session = world.session("rows")
    loaded = session.load(sys.argv[1])
    if loaded.errors:
        print(loaded.errors[0].partition(": ")[2])
    elif sys.argv[1].endswith(("csv", "jsonl")):
        done = session.exec("print(len(next(iter(docs[0].rows()))), 'columns')", language="python")
        print(done.output.strip().splitlines()[-1][-100:])
    else:
        print("loaded")
"""
_ROW = re.compile(r"(?:\d\d/\d\d/\d{4} \| ){3}[^|]+\|[^|]*\| \d+ \| (?:Closure|Layoff)[^|]*")


def text_pdfs(other: str | None) -> None:
    paths = [DOCUMENTS / f"{name}.pdf" for name in TEXT_PDFS]
    with scratch() as (folder, env):
        before = other and float(measure([other, "-c", _EXTRACT, *paths], env).output)
        now = float(measure([sys.executable, "-c", _EXTRACT, *paths], env).output)
        print(f"Text PDFs: {now:.3f} CPU s" + (f", {now / before:.2f} times the other copy's" if before else ""))
        measure([sys.executable, "-c", _EXTRACT, report := DOCUMENTS / "tables/ca-warn-report.pdf"], env)
        whole = sum(bool(_ROW.fullmatch(line)) for line in (folder / "text").read_text().splitlines())
    # Each row has three dates, and the title two.
    dates = sum(
        len(re.findall(r"\d\d/\d\d/\d{4}", page.get_textpage().get_text_range()))
        for page in pypdfium2.PdfDocument(report)
    )
    print(f"ca-warn-report.pdf: {whole} of {dates // 3} rows are whole lines")


def ocr() -> None:
    page = pypdfium2.PdfDocument(DOCUMENTS / "markitdown/test.pdf")[0]
    words = page.get_textpage().get_text_range().split()
    pages = [page.render(200 / 72).to_pil().convert("L").rotate(at / 8, fillcolor=255) for at in range(SCANNED_PAGES)]
    with scratch() as (folder, env):
        pages[0].save(folder / "scan.pdf", save_all=True, append_images=pages[1:], resolution=200)
        load = [sys.executable, "-m", "rlm", "load", "scan.pdf", "--session"]
        first, again = measure([*load, "first"], env), measure([*load, "again"], env)
    print(f"OCR of {len(words)} words a page: {60 * SCANNED_PAGES / first.seconds:.0f} pages a minute")
    print(f"From the cache: {again.seconds:.1f} s for {SCANNED_PAGES} pages")


def expanding() -> None:
    shared = {number: [b'<c t="s"><v>0</v></c>'] for number in range(2, 15_000)}
    files = {
        "one string.xlsx": samples.xlsx({"S": {1: ["x" * 32_000], **shared}}),
        "one name.csv": (",".join(["name"] * 20_000) + "\n" + ",".join(["1"] * 20_000)).encode(),
        "nested.html": b"<div>" * 200_000 + b"deep" + b"</div>" * 200_000,
        "one row.jsonl": json.dumps({"text": "word " * 20 * 2**20}).encode(),
    }
    for name, content in files.items():
        with scratch() as (folder, env):
            (folder / name).write_bytes(content)
            done = measure([sys.executable, "-c", _ROWS, name], env)
        print(f"{name}: {done.seconds:.1f} s, {done.peak_mb:.0f} MB: {done.output.strip()}")


if __name__ == "__main__":
    announce()
    text_pdfs(sys.argv[1] if len(sys.argv) > 1 else None)
    expanding()
    ocr()
