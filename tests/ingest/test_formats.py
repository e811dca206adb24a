import csv
import io
import random
from functools import partial

import pytest

from rlm.ingest.formats.extraction import extract
from rlm.ingest.formats.printed.paragraphs import Paragraphs
from rlm.ingest.formats.scans import NEEDS_OCR
from rlm.ingest.skips import Skip
from tests import samples

SALES = '# Sheet: Sales\nRegion,Units\nNorth,3\n"South, far",2.5\n# Sheet: Costs\nRent,900\n'
NOISE = random.Random(0).randbytes(2000)


def places(text, found):
    return [(text[at:].partition("\n")[0], *place) for at, *place in found["marks"]]


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.txt", samples.pdf(), "pdf"),
        ("a.PDF", b"\n\n" + samples.pdf(), "pdf"),
        ("a.zip", samples.docx(), "docx"),
        ("a.xls", samples.xlsx(), "xlsx"),
        ("a.xlsx", samples.xls(), "xls"),
        ("a.xls", samples.html(), "html"),
        ("a.xls", "a\tb\n1\t2\n".encode("utf-16"), None),
        ("a.vue", samples.html(), None),
        ("a.zip", samples.zipped({"a.txt": "a"}), None),
        ("README.doc", b"Plain words", None),
        ("Thumbs.db", samples.compound("Catalog", b""), None),
        ("pdf", b"A file with no extension", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_wins_over_the_name(format_of, name, content, format):
    assert format_of(name, content) == format


REFUSED = {
    "empty.pdf": (b"", "empty"),
    "noise.docx": (NOISE, "named .docx, but damaged"),
    "error.pdf": (samples.html(), "an HTML page"),
    "pointer.xlsx": (b"version https://git-lfs.example/spec/v1\n", "git lfs pull"),
    "archive.pptx": (samples.zipped({"a.txt": "a"}), "a zip archive"),
    "mail.msg": (samples.compound("__substg1.0_0037", b""), "damaged or truncated MSG"),
    "mail.pst": (b"!BDN" + NOISE, "save it as mbox"),
    "locked.xlsx": (samples.compound("EncryptedPackage", b""), "encrypted"),
    "locked.pdf": (samples.pdf(locked=True), "encrypted"),
    "locked.epub": (samples.epub(**{"META-INF/encryption.xml": '<e><CipherReference URI="book/a.xhtml"/></e>'}), "DRM"),
    "scan.pdf": (samples.pdf([samples.SCAN]), "image-only"),
    "cut.pdf": (samples.pdf()[:300], "truncated"),
    "cut.ipynb": (samples.ipynb()[:90], "truncated"),
    "entities.docx": (samples.docx(prolog='<!DOCTYPE d [<!ENTITY a "aaaa">]>'), "entity bomb"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(read, name):
    with pytest.raises(Skip) as refusal:
        read(name, REFUSED[name][0])
    assert REFUSED[name][1] in refusal.value.reason
    assert refusal.value.kind == "unreadable"


def test_calamine_refuses_a_sheet_that_spans_too_many_cells(tmp_path, monkeypatch):
    monkeypatch.setattr("rlm.ingest.formats.workbooks._MOST_CELLS", 9)
    (tmp_path / "in").write_bytes(samples.xls())
    with pytest.raises(Skip, match=r'too large.*sheet "Sales" spans over 9 cells'):
        extract(str(tmp_path / "in"), "xlsb", str(tmp_path / "out"), None)


def test_a_zip_bomb_in_an_office_file_is_refused(read):
    with pytest.raises(Skip, match=r"too large.*zip bomb"):
        read("a.docx", samples.docx(" " * 34_000_000))


def test_pdf_lines_become_paragraphs_on_their_pages(read):
    text, found = read("a.pdf", samples.pdf())
    assert text == (
        "Annual report\nThe harbour authority has confirmed that the well-known lighthouse will stay open, although "
        "its maintenance costs rose by 12 percent in the years 2019-2021 and are expected to rise further.\n\n"
        "The ferry leaves at noon.\n\n"
    )
    assert places(text, found) == [
        ("Annual report", 1, "page 1", None),
        ("The ferry leaves at noon.", 2, "page 2", None),
    ]


def test_a_scanned_page_is_a_gap_and_a_blank_one_a_warning(read):
    _, found = read("a.pdf", samples.pdf([["One"], samples.SCAN, [], samples.SCAN, samples.SCAN]))
    assert found["gaps"] == [f"pages 2, 4-5 have no text (scanned?); {NEEDS_OCR}"]
    assert found["warnings"] == ["page 3 has no text (blank)"]


def test_pdf_form_values_are_read(read):
    assert read("a.pdf", samples.pdf([["Form"]], fields={"Ship": "Pequod"}))[0] == "Form\nShip: Pequod\n\n"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("港の灯台は来年も引き続き一般に\r\n公開される。", "港の灯台は来年も引き続き一般に公開される。"),
        ("A long-term, long\ufffeterm ﬁx for Anglo\ufffeSaxons", "A long-term, long-term fix for Anglo-Saxons"),
        ("Mooring fees for the quarter 1,200\r\nPilot fees for the quarter 300", None),
        ("• Bring the charts and the tide tables\r\n• Check the radio before leaving", None),
    ],
)
def test_only_wrapped_lines_are_joined(page, text):
    assert Paragraphs().of(page) == (text or page.replace("\r", ""))


def test_docx_keeps_insertions_boxes_tables_notes_and_headers(read):
    text, found = read("a.docx", samples.docx())
    assert text == (
        "# Terms\n\nNotice is thirty days.[^1]\nBoxed remark\n\nItem | Fee\nBerth | 40\n\n"
        "[^1]: Calendar days.\n\nDraft\n\n"
    )
    assert [mark[2] for mark in found["marks"]] == ['section "Terms"', "footnote", "header"]


def test_slides_come_in_presentation_order_with_notes(read):
    text, found = read("a.pptx", samples.pptx())
    assert text == "# Welcome\n\n# Plans\n\nDredge the channel\n\nNotes: Mention the tide.\n\n"
    assert [mark[1:3] for mark in found["marks"]] == [[1, "slide 1"], [2, "slide 2"], [2, "slide 2, notes"]]
    assert found["gaps"] == [f"slide 3 has pictures but no text; {NEEDS_OCR}"]


@pytest.mark.parametrize("format", ["xlsx", "xls"])
def test_a_workbook_is_csv_with_true_row_numbers(read, format):
    text, found = read(f"a.{format}", samples.BUILDERS[format]())
    assert text == SALES
    assert places(text, found)[:3] == [
        ("# Sheet: Sales", None, 'sheet "Sales"', None),
        ("Region,Units", None, 'sheet "Sales"', 1),
        ('"South, far",2.5', None, 'sheet "Sales"', 5),
    ]


def test_ods_is_read(read):
    assert read("a.ods", samples.ods())[0] == "# Sheet: Costs\nRent,900\n"


def test_cells_read_as_a_person_sees_them(read):
    cells = {
        "# Sheet: not one": "# Sheet: not one",
        'a "b"_x000D_\nc': 'a "b"\nc',
        0.1 + 0.2: "0.3",
        12345678901234567890: "12345678901234567890",
        (45352, "d/m/yy"): "2024-03-01",
        (45352.75, "[$-409]d mmm h:mm"): "2024-03-01 18:00:00",
        (0.5, "h:mm"): "12:00:00",
        (1.5, "[h]:mm"): "36:00:00",
        (0.07, "0%"): "7%",
        (501, "00000"): "00501",
        (2.5, '[Red]0.0" days"'): "2.5 days",
        b'<c t="b"><v>1</v></c>': "TRUE",
        b'<c t="e"><v>#DIV/0!</v></c>': "#DIV/0!",
        b'<c t="inlineStr"><is><r><t>in</t></r><r><t>line</t></r></is></c>': "inline",
        b"<c><f>A1+1</f><v/></c>": "=A1+1",
    }
    text, found = read("a.xlsx", samples.xlsx({"S": {1: list(cells)}}))
    assert list(csv.reader(io.StringIO(text)))[1:] == [list(cells.values())]
    assert text.count("\n# Sheet: ") == 0
    assert "formulas with no saved result (1)" in found["warnings"][0]


def test_a_cell_in_the_far_corner_costs_one_line(read):
    text, found = read("a.xlsx", samples.xlsx({"S": {1: ["a"], 1048576: [b'<c r="XFD1048576"><v>1</v></c>']}}))
    assert text == "# Sheet: S\na\n" + "," * 16383 + "1\n"
    assert found["marks"][-1][3] == 1048576


def test_html_is_what_a_reader_sees(read):
    assert read("a.html", samples.html())[0] == (
        "Tides\n\n# Café hours\n\nOpen daily, from nine.\n\n1. Tea\n\n2. Crème brûlée\n\n"
        "Day | High | Low\nMon | | 4\n\na\n  b\n\n"
    )


@pytest.mark.parametrize(("label", "actual"), [("koi8-r", "koi8-r"), ("iso-8859-1", "utf-8"), ("utf-8", "utf-16")])
def test_an_html_charset_is_believed_only_where_the_bytes_agree(read, label, actual):
    assert read("a.html", f'<meta charset="{label}"><p>Порт'.encode(actual))[0] == "Порт\n\n"


def test_links_side_by_side_are_separate_words(read):
    assert read("a.html", b"<a>Docs</a><a>Blog</a>")[0] == "Docs Blog\n\n"


def test_deeply_nested_html_is_read(read):
    assert read("a.html", b"<span>" * 5000 + b"deep")[0] == "deep\n\n"


def test_epub_follows_its_spine(read):
    text, found = read("a.epub", samples.epub())
    assert text == "Title: Voyage\n\n# Departure\n\nWe set sail.\n\n# Return\n\nWe came home.\n\n"
    assert [mark[2] for mark in found["marks"]] == ['chapter "Departure"', 'chapter "Return"']


def test_a_notebook_gives_cells_and_outputs_without_pictures(read):
    text, found = read("a.ipynb", samples.ipynb())
    assert text == "# Marée\nNotes\n\n```python\nprint(6 * 7)\n```\n\nOutput:\n42\nKeyError: 'tide'\n\n"
    assert [mark[2] for mark in found["marks"]] == ["cell 1", "cell 2", "cell 2, output"]
    assert (found["gaps"], found["warnings"]) == ([], ["pictures are not read (1)"])


def test_mail_gives_readable_attachments_and_reports_the_rest(read):
    attached = {"report.pdf": samples.pdf(), "n.txt": b"A note", "x.bin": NOISE, "s.pdf": samples.pdf(locked=True)}
    text, found = read("a.eml", samples.eml(attached))
    assert text.startswith("From: Zoë <zoe@example.org>\nTo: al@example.org\nSubject: Grüße\n\nThe café is open.\n\n")
    assert ("The ferry leaves at noon.", 2, "attachment report.pdf, page 2", None) in places(text, found)
    assert "# Attachment: n.txt\n\nA note\n" in text
    assert found["gaps"] == [
        "attachment x.bin: not text; save it and load it on its own",
        "attachment s.pdf: encrypted; save a copy without the password",
    ]


def test_spaces_after_mail_headers_change_nothing(read):
    assert read("a.eml", samples.eml({}).replace(b"printable\n", b"printable \n"))[0].endswith("café is open.\n\n")


def test_a_truncated_mail_is_a_gap(read):
    assert read("a.eml", samples.eml({"n.txt": b"A note" * 50})[:-60])[1]["gaps"] == ["the message is truncated"]


def damaged(content, chance):
    at = chance.randrange(len(content))
    match chance.randrange(3):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + bytes(len(content[at : at + 40])) + content[at + 40 :]
    copy = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        copy[chance.randrange(len(copy))] ^= chance.randrange(1, 256)
    return bytes(copy)


MADE = {
    name.partition(".")[2]: partial(samples.made, name)
    for name in ("contract.doc", "contract.rtf", "contract.odt", "deck.ppt", "deck.odp")
}
BUILDERS = {**samples.BUILDERS, **MADE, "msg": samples.msg}


@pytest.mark.parametrize("format", BUILDERS)
@pytest.mark.slow
def test_damage_raises_only_skip_and_prints_nothing(read, capfd, format):
    chance, content, refused = random.Random(format), BUILDERS[format](), set()
    for _ in range(60):
        try:
            read(f"a.{format}", damaged(content, chance))
        except Skip as skip:
            refused.add(skip.kind)
    assert refused <= {"unreadable", "too large"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("markitdown/test.pdf", "three reasons confirming its"),
        ("markitdown/test.docx", "# Abstract\n"),
        ("markitdown/test.pptx", "ColA | ColB"),
        ("markitdown/test.xlsx", "Delta\n89,82,"),
        ("markitdown/test.xls", "Delta\n89,82,"),
        ("markitdown/test.epub", "# Chapter 2"),
        ("markitdown/test_blog.html", "Large language models"),
        ("markitdown/test_notebook.ipynb", "```python\n"),
        ("office/simple.doc", "This is my third thought."),
        ("office/simple.odt", "This is my third thought."),
        ("office/fake-doc.rtf", "Row 1, Cell 1 | Row 1, Cell 2"),
        ("office/eng_spa_mult.ppt", "Notes: This is a slide note."),
        ("office/odf_presentation_01.odp", "R3 | | True | | True | |"),
        ("office/fake-email-attachment.msg", "Hey this is a fake attachment!"),
        ("office/fake-email-with-cc-and-bcc.msg", "Bcc: hello@unstructured.io"),
        ("tables/ca-warn-report.pdf", "07/01/2015 | Leidos | El Segundo | 72 | Layoff Permanent\n"),
        ("tables/nics-background-checks-2015-11.pdf", "| 2,307 | 11 | 0 | 0 | 0 | | | 13 | 14 |"),
        ("pdf/pdflatex-4-pages.pdf", "printed text will look"),
        ("pdf/pdflatex-forms.pdf", "Check: Off"),
    ],
)
def test_real_documents_are_read_whole(read, data, name, expected):
    text, found = read(name, (data / "documents" / name).read_bytes())
    assert expected in text
    assert found["gaps"] == []


@pytest.mark.parametrize(
    ("name", "cause"), [("grayscale-image", "image-only"), ("libreoffice-writer-password", "encr")]
)
def test_real_documents_are_refused_for_the_right_reason(read, data, name, cause):
    with pytest.raises(Skip, match=cause):
        read("a.pdf", (data / "documents" / "pdf" / f"{name}.pdf").read_bytes())
