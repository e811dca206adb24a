"""Values keep their meaning, whichever format holds them."""

import compressed_rtf
import pytest

from rlm.ingest.formats.cells import style_of
from rlm.ingest.skips import Skip
from tests import samples

TABLE = "Region | Rep | Sales\nNorth | Ann | 5\nNorth | | 7\n"


def lines(text):
    return [line for line in text.splitlines() if line]


@pytest.mark.parametrize("format", ["doc", "docx", "odt", "rtf"])
def test_a_contract_reads_alike_in_every_format(read, format):
    text, found = read(f"a.{format}", samples.made(f"contract.{format}"))
    clauses = ["7. Seven", "7.1 Seven one", "(a) A", "(b) B", "Between", "7.2 Seven two", "8. Eight"]
    assert "\n".join([*clauses, "# Article II Term", "Now ~~$500~~$750[^1]", TABLE]) in "\n".join(lines(text))
    for expected in ("Pay 12 now", "H₂O at 10⁶ bold 55 9", "[^1]: Before tax", "Check this", "Boxed 1", "Draft 3"):
        assert expected in text
    assert "90" not in text
    # LibreOffice leaves the boxes' states out of RTF.
    assert ("Approved☒Rejected☐" in text.replace(" ", "")) == (format != "rtf")
    assert found["marks"][0][2] == 'section "Article I Fees"'


@pytest.mark.parametrize("format", ["ppt", "odp"])
def test_slides_read_alike_in_every_format(read, format):
    text, found = read(f"a.{format}", samples.made(f"deck.{format}"))
    assert text.startswith("Dose 10⁶ for ") and "\na) One\nb) Two\n" in text and TABLE in text
    assert [mark[1] for mark in found["marks"]] == [1, 2]


@pytest.mark.parametrize("format", ["xlsx", "xls", "ods"])
def test_a_workbook_reads_alike_in_every_format(read, format):
    text, found = read(f"a.{format}", samples.bills() if format == "xlsx" else samples.made(f"bills.{format}"))
    assert lines(text)[2:5] == ["North,€1000,2.5 kg", "North,-¥1000,7%", "South,1200000,00501"]
    assert lines(text)[-1] == "Comment on B2: Disputed"
    assert found["warnings"] == [
        'sheet "Bills" has hidden rows (4), which were read too',
        'sheet "Bills" seems to hold another table from row 6, which is read as part of the first',
    ]


@pytest.mark.parametrize(
    ("code", "value", "text"),
    [
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', -1234.567, "-$1234.567"),
        ("#,##0.00\\ [$zł-415]", 5.0, "5 zł"),
        ("[$CHF]\\ #,##0", 5.0, "CHF 5"),
        ('$0.0,,"M"', 2500000.0, "$2500000"),
        ('[>999]0" t";0" kg"', 5.0, "5"),
        ('0"%"', 5.0, "5%"),
        ("#,##0_);(#,##0)", 5.0, "5"),
        ("0.00E+00", 5.0, "5"),
        ('General" m"', 5.5, "5.5 m"),
        ("@", 5.0, "5"),
    ],
)
def test_a_number_keeps_its_currency_or_unit_and_all_its_digits(code, value, text):
    assert style_of(code)(value) == text


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        ('0.00" Dr";0.00" Cr"', ["5 Dr", "-5 Cr"]),
        ("$#,##0_);[Red]($#,##0)", ["$5", "-$5"]),
        ('0 "kg";-0', ["5 kg", "-5 kg"]),
    ],
)
def test_a_negative_number_has_the_words_of_its_own_section(code, texts):
    assert [style_of(code)(value) for value in (5.0, -5.0)] == texts


def test_an_amount_is_not_repeated_across_and_is_a_warning_when_repeated_down(read):
    sheet = {1: ["a", "b", "c"], 2: [500, "", "x"], 3: [7, 1, "y"], 4: ["", 2, "z"]}
    text, found = read("a.xlsx", samples.xlsx({"S": sheet}, merged=["A2:B2", "A3:A4"]))
    assert lines(text)[2:] == ["500,,x", "7,1,y", "7,2,z"]
    assert "has numbers merged down (A3)" in found["warnings"][0]


def test_raised_and_struck_text_in_a_cell(read):
    runs = (
        "<r><t>10</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>6</t></r><r><rPr><strike/></rPr><t> 5</t></r>"
    )
    assert (
        lines(read("a.xlsx", samples.xlsx({"S": {1: [f"<c t='inlineStr'><is>{runs}</is></c>".encode()]}}))[0])[1]
        == "10⁶ ~~5~~"
    )


def test_a_workbook_that_repeats_one_long_string_is_refused(read):
    rows = {1: ["x" * 32_000], **dict.fromkeys(range(2, 1500), (b'<c t="s"><v>0</v></c>',))}
    with pytest.raises(Skip, match=r"too large.*over 500 times its size"):
        read("a.xlsx", samples.xlsx({"S": rows}))


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (run("$5", "<w:strike/>") + run("00", "<w:dstrike/>") + run("$750", '<w:strike w:val="0"/>'), "~~$500~~$750"),
        (
            run("x") + run("1.5", '<w:rStyle w:val="Up"/>') + run(" 4") + run("th", '<w:rStyle w:val="Up"/>'),
            "x^(1.5) 4th",
        ),
        (
            run("2") + f"<w:oMath><w:f><w:num>{run('1')}</w:num><w:den>{run('a+3')}</w:den></w:f></w:oMath>",
            "2(1/(a+3))",
        ),
        (f"<w:oMath><w:sSup><w:e>{run('10')}</w:e><w:sup>{run('-6')}</w:sup></w:sSup></w:oMath>", "10⁻⁶"),
        ('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox><w:sym w:font="Wingdings" w:char="F0A8"/>', "☒☐"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<w:ddList><w:result w:val="1"/><w:listEntry w:val="No"/><w:listEntry w:val="Yes"/></w:ddList>', "Yes"),
    ],
)
def test_words_runs_keep_their_meaning(read, content, text):
    styles = '<w:style w:styleId="Up"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>'
    assert lines(read("a.docx", samples.docx(f"<w:p>{content}</w:p>", styles=styles))[0])[0] == text


def test_clauses_are_numbered_through_styles_and_restarts(read):
    def level(at, kind, label, more=""):
        shown = f'<w:numFmt w:val="{kind}"/>{more}<w:lvlText w:val="{label}"/>'
        return f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/>{shown}</w:lvl>'

    levels = level(0, "upperRoman", "%1.") + level(1, "decimal", "%1.%2", '<w:pStyle w:val="Sub"/><w:isLgl/>')
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{at}"><w:abstractNumId w:val="0"/>{more}</w:num>' for at, more in ((1, ""), (2, restart))
    )
    styles = (
        '<w:style w:styleId="Top"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        '<w:style w:styleId="Sub"><w:basedOn w:val="Top"/></w:style>'
    )
    top, sub, other = '<w:pStyle w:val="Top"/>', '<w:pStyle w:val="Sub"/>', '<w:numPr><w:numId w:val="%d"/></w:numPr>'
    settings = [top, sub, sub, top, sub, top + other % 0, other % 2, other % 2]
    body = "".join(f"<w:p><w:pPr>{each}</w:pPr>{run('x')}</w:p>" for each in settings)
    text, _ = read("a.docx", samples.docx(body, styles=styles, numbering=numbering))
    assert lines(text)[:8] == ["I. x", "1.1 x", "1.2 x", "II. x", "2.1 x", "x", "IX. x", "X. x"]


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<table><tr><th>Region<th>Rep<th>Sales<tr><td rowspan=2>North<td>Ann<td>5<tr><td><td>7</table>", TABLE),
        (
            "<table><tr><th colspan=2>Plan<th>n<tr><td colspan=2>50<td><p>a|b<p>c</table>",
            "Plan | Plan | n\n50 | | a\\|b c\n",
        ),
        ("<del>$500</del><ins>$750</ins> 10<sup>6</sup> CO<sub>2</sub>", "~~$500~~$750 10⁶ CO₂\n"),
        ("<style>p{}.c1,.c2{vertical-align:super}</style>$40<span class=c1>2</span>", "$40²\n"),
        ("<b style='text-decoration: line-through'>no <i>more</i></b>", "~~no more~~\n"),
        ("<input type=checkbox checked>Yes<input type=radio>No <input value=7>", "☒ Yes ☐ No 7\n"),
        ("<ol type=i start=4><li>a<li value=9>b<li>c</ol>", "iv. a\nix. b\nx. c\n"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "(1/x²)\n"),
    ],
)
def test_html_keeps_its_meaning(read, page, text):
    assert read("a.html", page.encode())[0] == text + "\n"


def test_html_nested_beyond_reason_is_flattened(read):
    assert read("a.html", b"<div>" * 30_000 + b"deep" + b"</div>" * 30_000 + b"after")[0] == "deep\n\nafter\n\n"


def test_rtf_boxes_deletions_and_bold(read):
    box = r"{\field{\*\fldinst{ FORMCHECKBOX }{\*\formfield{\fftype1\ffres%d\ffdefres1}}}{\fldrslt}}"
    body = rf"{{\b 12}} {{\deleted 30}}60 10{{\super\b 6}} a\\b {box % 25}{box % 0}"
    assert lines(read("a.doc", rf"{{\rtf1 {body}\par}}".encode())[0]) == ["12 ~~30~~60 10⁶ a\\b ☒☐"]


def test_an_outlook_message_has_its_headers_and_attachments(read):
    text, found = read("a.msg", samples.msg())
    assert lines(text)[:5] == [
        "From: Zoë",
        "Cc: Al <al@example.org>",
        "Date: Wed, 04 Mar 2026 10:00:00 +0000",
        "Subject: Grüße",
        "The café is open.",
    ]
    assert "The ferry leaves" in text and "Subject: Złożone\n\nInner words" in text and found["gaps"] == []


@pytest.mark.parametrize(
    "rtf",
    [
        rb"{\rtf1\ansi caf\'e9 {\strike 5}6\par}",
        rb"{\rtf1\ansicpg1252\fromhtml1 {\*\htmltag0 <p>}\htmlrtf x\htmlrtf0 "
        rb"caf\'e9 {\*\htmltag0 <s>}5{\*\htmltag0 </s>}6}",
    ],
)
def test_an_outlook_body_may_be_rtf_or_html_within_rtf(read, rtf):
    assert "\ncafé ~~5~~6\n" in read("a.msg", samples.msg({"10090102": compressed_rtf.compress(rtf)}))[0]


def test_a_bounce_with_no_sender_is_a_message_of_its_own(session, tmp_path):
    message = "From {} Thu Jan  1 10:00:00 2026\nSubject: {}\n\nHello\n\n"
    (tmp_path / "inbox.mbox").write_text(message.format("a@example.org", "Sent") + message.format("", "Returned"))
    assert session.load(tmp_path / "inbox.mbox").total_loaded == 2
