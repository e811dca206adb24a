"""A PDF's text is put in order by where it stands."""

import pytest

from rlm.ingest.formats.printed.layout import Layout
from rlm.ingest.formats.printed.phrases import Word
from rlm.ingest.formats.scans import NEEDS_OCR
from tests import samples

LEDGER = [["Vendor", "Debit", "Credit", "Status"], ["Acme Tools", "500", "", "Paid"], ["Birch", "", "500", "Refunded"]]
LEDGER_TEXT = "Vendor | Debit | Credit | Status\nAcme Tools | 500 | | Paid\nBirch | | 500 | Refunded\n\n"
LEFT = [
    "The harbour authority has said that the",
    "lighthouse will stay open for all of the",
    "coming year, whatever it may cost the",
    "town to keep it in good order.",
]
RIGHT = [
    "Pilots have said that the channel has now",
    "silted up along all of its northern side,",
    "so that deep vessels must wait for the",
    "tide before they come in.",
]
PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q "


def at(x, y, text, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET " if text else ""


def cells(rows):
    return [
        (column, at(72 + 100 * column, 700 - 16 * number, text))
        for number, row in enumerate(rows)
        for column, text in enumerate(row)
    ]


def drawn(rows):
    return "".join(cell for _, cell in cells(rows))


@pytest.fixture
def page(read):
    return lambda *pages: read("a.pdf", samples.pdf(pages))[0]


def test_a_row_is_one_line_with_its_empty_cells(page):
    assert page(drawn(LEDGER)) == LEDGER_TEXT


def test_a_table_drawn_column_by_column_has_the_same_rows(page):
    assert page("".join(cell for _, cell in sorted(cells(LEDGER), key=lambda cell: cell[0]))) == LEDGER_TEXT


def test_a_table_on_a_turned_page_has_the_same_rows(page):
    assert page("0 1 -1 0 750 0 cm " + drawn(LEDGER)) == LEDGER_TEXT


def test_a_column_that_is_empty_on_the_next_page_is_kept(page):
    assert (
        page(drawn(LEDGER), drawn([["Cedar", "", "7", "Paid"]] * 2)) == LEDGER_TEXT + "Cedar | | 7 | Paid\n" * 2 + "\n"
    )


def test_amounts_set_to_the_right_stay_under_their_header(page):
    rows = drawn([["Item", "Debit", "Credit"], ["Rope"], ["Tar"]]) + at(225, 684, "5") + at(325, 668, "70")
    assert page(rows) == "Item | Debit | Credit\nRope | 5 |\nTar | | 70\n\n"


def test_a_cell_that_wraps_stays_in_its_row(page):
    second = (
        at(72, 684, "Acme Tools")
        + at(72, 672, "Limited")
        + at(172, 684, "500")
        + at(272, 684, "Paid in")
        + at(272, 672, "full")
    )
    third = at(72, 656, "Birch") + at(172, 656, "7") + at(272, 656, "Due")
    text = page(drawn([["Vendor", "Debit", "Status"]]) + second + third)
    assert text == "Vendor | Debit | Status\nAcme Tools Limited | 500 | Paid in full\nBirch | 7 | Due\n\n"


def test_a_ruled_cell_over_two_rows_is_in_both(page):
    rules = [(68, 712, 268, 712), (68, 696, 268, 696), (168, 680, 268, 680), (68, 664, 268, 664)]
    rules += [(x, 664, x, 712) for x in (68, 168, 268)]
    lines = "".join("{} {} m {} {} l S ".format(*rule) for rule in rules)
    text = page(lines + drawn([["Region", "Rep"]]) + at(72, 676, "North") + at(172, 684, "Ann") + at(172, 668, "Bob"))
    assert text == "Region | Rep\nNorth | Ann\nNorth | Bob\n\n"


@pytest.mark.parametrize("line_by_line", [False, True])
def test_two_columns_of_prose_stay_in_order(page, line_by_line):
    lines = [
        (row, at(x, 700 - 12 * row, text))
        for x, column in ((72, LEFT), (300, RIGHT))
        for row, text in enumerate(column)
    ]
    text = page("".join(line for _, line in (sorted(lines, key=lambda line: line[0]) if line_by_line else lines)))
    assert text.split() == " ".join(LEFT + RIGHT).split()


def test_numbered_clauses_are_no_table(page):
    clauses = "".join(at(72, 700 - 14 * n, f"7.{n}") + at(110, 700 - 14 * n, "Fees are due.") for n in (1, 2, 3))
    assert page(clauses) == "7.1 Fees are due.\n7.2 Fees are due.\n7.3 Fees are due.\n\n"


def test_raised_lowered_struck_and_stacked_text(page):
    scripts = "BT /F 10 Tf 72 700 Td (10) Tj /F 7 Tf 4 Ts (6) Tj "
    scripts += "/F 10 Tf 0 Ts (, H) Tj /F 7 Tf -2 Ts (2) Tj /F 10 Tf 0 Ts (O) Tj ET "
    struck = at(72, 680, "$500$750") + "72 683 m 94 683 l S "
    stacked = at(72, 650, "of") + at(85, 656, "1") + at(85, 644, "3") + "84 653.5 m 92 653.5 l S " + at(95, 650, "each")
    assert page(scripts + struck + stacked) == "10⁶, H₂O\n~~$500~~$750\nof (1/3) each\n\n"


def test_right_to_left_text_is_in_the_order_of_reading():
    shown = ["2024", "ةنس", "دقعلا", "عيقوت", "مت"]
    words = [Word(text, 30 * n, 30 * n + 27, 0, 10) for n, text in enumerate(shown)]
    assert Layout().text(words) == "تم توقيع العقد سنة 2024"


def test_a_pdfs_arabic_is_in_the_order_of_reading(read, data):
    text, _ = read("a.pdf", (data / "cases/files/arabic.pdf").read_bytes())
    assert "تم توقيع العقد في الرياض سنة 2024\nلا يجوز" in text and "10⁶ cells. The fee is $40² a" in text


@pytest.mark.parametrize(
    "stamp",
    [
        at(72, 770, "Case 1:26-cv-00123 Document 14-2 Filed 03/04/26 Page 1 of 1"),
        "".join(
            at(72, 780 - 12 * n, "Downloaded from the archive under its terms of use, which apply " * 2, 7)
            for n in range(5)
        ),
        at(200, 400, "RECEIVED by the clerk of the court on 4 March 2026, at ten in the morning"),
    ],
)
def test_a_scan_is_a_gap_whatever_stamp_it_bears(read, stamp):
    assert read("a.pdf", samples.pdf([PICTURE + stamp]))[1]["gaps"] == [
        f"page 1 has almost no text (scanned?); {NEEDS_OCR}"
    ]


@pytest.mark.parametrize(("mode", "lines"), [(3, 1), (0, 20)])
def test_a_scan_with_a_text_layer_or_a_page_with_a_background_is_no_gap(read, mode, lines):
    text = f"{mode} Tr " + "".join(at(72, 600 - 12 * n, LEFT[1]) for n in range(lines))
    assert read("a.pdf", samples.pdf([PICTURE + text]))[1]["gaps"] == []
