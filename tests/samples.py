"""Builds a small document of each format, or gives one that LibreOffice wrote."""

import gzip
import io
import json
import struct
import zipfile
from email.message import EmailMessage
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

_OFFICE = "http://schemas.openxmlformats.org"
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"
_NAMES = (
    f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main" xmlns:p="{_OFFICE}/presentationml/2006/main" '
    f'xmlns:a="{_OFFICE}/drawingml/2006/main" xmlns:mc="{_OFFICE}/markup-compatibility/2006" xmlns:r="{_LINKS}"'
)
_SHEET_NAMES = f'xmlns="{_OFFICE}/spreadsheetml/2006/main" xmlns:r="{_LINKS}"'

SCAN = None
"""A PDF page that is one picture."""
REPORT = [
    [
        "Annual report",
        "The harbour authority has confirmed that the well-",
        "known lighthouse will stay open, although its mainte-",
        "nance costs rose by 12 percent in the years 2019-",
        "2021 and are expected to rise further.",
    ],
    ["The ferry leaves at noon."],
]
SALES = {"Sales": {1: ["Region", "Units"], 2: ["North", 3.0], 5: ["South, far", 2.5]}, "Costs": {1: ["Rent", 900]}}


def made(name):
    """A file of ingest/files."""
    return gzip.decompress((Path(__file__).parent / "ingest" / "files" / f"{name}.gz").read_bytes())


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def _links(*links):
    entries = (
        f'<Relationship Id="r{at}" Type="{_LINKS}/{kind}" Target="{to}"/>' for at, (kind, to) in enumerate(links)
    )
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{"".join(entries)}</Relationships>'


def pdf(pages=REPORT, *, fields=None, locked=False):
    """Each page is a list of lines, its own drawing operators, or SCAN. `fields` fills a form on the first page."""
    objects = ["", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"]

    def add(body):
        objects.append(body)
        return f"{len(objects)} 0 R"

    widgets = " ".join(
        add(f"<</Type/Annot/Subtype/Widget/FT/Tx/T({name})/V({value})/Rect[50 50 200 70]>>")
        for name, value in (fields or {}).items()
    )
    kids = []
    for lines in pages:
        if lines is SCAN:
            drawing = "612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI"
        elif isinstance(lines, str):
            drawing = lines
        else:
            drawing = "BT /F 11 Tf 14 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
        content = add(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
        page = f"/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Annots[{'' if kids else widgets}]"
        kids.append(add(f"<</Type/Page/Parent 2 0 R{page}/Contents {content}>>"))
    objects[0] = f"<</Type/Catalog/Pages 2 0 R{f'/AcroForm<</Fields[{widgets}]>>' if widgets else ''}>>"
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    lock = "/Encrypt " + add(f"<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>") if locked else ""
    text, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    text += f"xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R{lock}>>\nstartxref\n{len(text)}\n%%EOF\n"
    return text.encode("cp1252")


def _paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body=None, prolog="", **parts):
    """`parts` gives the content of the styles or the numbering."""
    box = f"<w:txbxContent>{_paragraph('Boxed remark')}</w:txbxContent>"
    rows = [f"<w:tc>{_paragraph(a)}</w:tc><w:tc>{_paragraph(b)}</w:tc>" for a, b in (("Item", "Fee"), ("Berth", "40"))]
    body = body or (
        '<w:p><w:pPr><w:pStyle w:val="Heading1"/><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Terms</w:t></w:r></w:p>'
        "<w:p><w:r><w:t>Notice is </w:t></w:r><w:del><w:r><w:delText>ten</w:delText></w:r></w:del>"
        f"<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
        '</w:r><w:ins><w:r><w:t>thirty</w:t></w:r></w:ins><w:r><w:t> days.</w:t><w:footnoteReference w:id="1"/></w:r>'
        f"</w:p><w:tbl><w:tr>{rows[0]}</w:tr><w:tr>{rows[1]}</w:tr></w:tbl>"
    )
    note = f'<w:footnote w:id="1">{_paragraph("Calendar days.")}</w:footnote>'
    return zipped(
        {
            "word/document.xml": f"{prolog}<w:document {_NAMES}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": _links(
                ("footnotes", "notes.xml"), ("header", "/word/top.xml"), *((kind, f"{kind}.xml") for kind in parts)
            ),
            **{f"word/{kind}.xml": f"<w:{kind} {_NAMES}>{content}</w:{kind}>" for kind, content in parts.items()},
            "word/notes.xml": f"<w:footnotes {_NAMES}>{note}</w:footnotes>",
            "word/top.xml": f"<w:hdr {_NAMES}>{_paragraph('Draft')}</w:hdr>",
        }
    )


def pptx():
    """Its files are numbered against the order of the slides, and the third slide is a picture."""

    def slide(**shapes):
        body = "".join(
            f'<p:sp><p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr>'
            f"<p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
            for role, text in shapes.items()
        )
        return f"<p:sld {_NAMES}><p:cSld><p:spTree>{body}</p:spTree></p:cSld></p:sld>"

    order = "".join(f'<p:sldId id="{256 + at}" r:id="r{link}"/>' for at, link in enumerate((1, 0, 2)))
    return zipped(
        {
            "ppt/presentation.xml": f"<p:presentation {_NAMES}><p:sldIdLst>{order}</p:sldIdLst></p:presentation>",
            "ppt/_rels/presentation.xml.rels": _links(*(("slide", f"slides/slide{n}.xml") for n in (1, 2, 3))),
            "ppt/slides/slide1.xml": slide(body="Dredge the channel", title="Plans"),
            "ppt/slides/slide2.xml": slide(title="Welcome"),
            "ppt/slides/slide3.xml": slide(sldNum="3"),
            "ppt/slides/_rels/slide1.xml.rels": _links(("notesSlide", "../notes/one.xml")),
            "ppt/slides/_rels/slide3.xml.rels": _links(("image", "../media/map.png")),
            "ppt/notes/one.xml": slide(body="Mention the tide.", sldNum="2"),
        }
    )


def xlsx(sheets=SALES, *, merged=(), comments=None):
    """Rows are given by number. A cell is text, a number, (number, format), or its own XML as bytes.

    `merged` lists ranges and `comments` gives texts by cell, for every sheet.
    """
    strings, formats, parts = [], [], {}

    def cell(value):
        if isinstance(value, bytes):
            return value.decode()
        if isinstance(value, str):
            strings.append(f"<si><t>{escape(value)}</t><rPh><t>reading</t></rPh></si>")
            return f'<c t="s"><v>{len(strings) - 1}</v></c>'
        if isinstance(value, tuple):
            formats.append(value[1])
            return f'<c s="{len(formats)}"><v>{value[0]}</v></c>'
        return f"<c><v>{value}</v></c>"

    ranges = "".join(f'<mergeCell ref="{ref}"/>' for ref in merged)
    ranges = ranges and f"<mergeCells>{ranges}</mergeCells>"
    for at, rows in enumerate(sheets.values()):
        body = "".join(f'<row r="{number}">{"".join(map(cell, row))}</row>' for number, row in rows.items())
        parts[f"xl/sheet{at}.xml"] = f"<worksheet {_SHEET_NAMES}><sheetData>{body}</sheetData>{ranges}</worksheet>"
        if comments:
            parts[f"xl/_rels/sheet{at}.xml.rels"] = _links(("comments", "comments.xml"))
            notes = (f'<comment ref="{ref}"><text><t>{text}</t></text></comment>' for ref, text in comments.items())
            parts["xl/comments.xml"] = f"<comments>{''.join(notes)}</comments>"
    names = "".join(f'<sheet name={quoteattr(name)} r:id="r{at}"/>' for at, name in enumerate(sheets))
    codes = "".join(f'<numFmt numFmtId="{at}" formatCode={quoteattr(code)}/>' for at, code in enumerate(formats, 164))
    styles = "".join(f'<xf numFmtId="{at}"/>' for at in (0, *range(164, 164 + len(formats))))
    links = [("worksheet", f"sheet{at}.xml") for at in range(len(sheets))]
    return zipped(
        {
            "xl/workbook.xml": f"<workbook {_SHEET_NAMES}><sheets>{names}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": _links(*links, ("sharedStrings", "strings.xml"), ("styles", "styles.xml")),
            "xl/strings.xml": f"<sst {_SHEET_NAMES}>{''.join(strings)}</sst>",
            "xl/styles.xml": f"<styleSheet><numFmts>{codes}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>",
            **parts,
        }
    )


def bills():
    rows = {
        1: ["Region", "Amount", "Mass"],
        2: ["North", (1000, "[$€-2] #,##0.00"), (2.5, '0.0" kg"')],
        3: ["", (-1000, "[$¥-411]#,##0"), (0.07, "0%")],
        '4" hidden="1': ["South", (1200000, '#,##0,"K"'), (501, "00000")],
        6: ["Vendor", "City", "Bills"],
        7: ["Acme", "Leeds", 3],
    }
    book = zipfile.ZipFile(io.BytesIO(xlsx({"Bills": rows}, merged=["A2:A3"], comments={"B2": "Disputed"})))
    # What LibreOffice needs beyond rlm.
    parts = {name: book.read(name).decode().replace("<rPh><t>reading</t></rPh>", "") for name in book.namelist()}
    for name in ("xl/styles.xml", "xl/comments.xml"):
        parts[name] = parts[name].replace(">", f" {_SHEET_NAMES}>", 1).replace("<xf ", '<xf applyNumberFormat="1" ')
    parts["xl/comments.xml"] = (
        parts["xl/comments.xml"]
        .replace("<comment ", "<commentList><comment ")
        .replace("</comment>", "</comment></commentList>")
    )
    main = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
    override = f'<Override PartName="/xl/workbook.xml" ContentType="{main}"/>'
    types = f'<Types xmlns="{_OFFICE}/package/2006/content-types">{override}</Types>'
    return zipped({"[Content_Types].xml": types, "_rels/.rels": _links(("officeDocument", "xl/workbook.xml")), **parts})


def xls(sheets=SALES):
    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def begin(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    def cell(row, column, value):
        if isinstance(value, str):
            return record(0x204, struct.pack("<4HB", row, column, 0, len(value), 1) + value.encode("utf-16-le"))
        return record(0x203, struct.pack("<3Hd", row, column, 0, value))

    offset = len(begin(5)) + sum(12 + 2 * len(name) for name in sheets) + 4
    listing = bodies = b""
    for name, rows in sheets.items():
        listing += record(0x85, struct.pack("<IHBB", offset + len(bodies), 0, len(name), 1) + name.encode("utf-16-le"))
        cells = (cell(number - 1, at, value) for number, row in rows.items() for at, value in enumerate(row))
        bodies += begin(0x10) + b"".join(cells) + record(0xA)
    return compound("Workbook", begin(5) + listing + record(0xA) + bodies)


def compound(name, stream):
    """Office's older container, with one stream of at most 4,096 bytes."""

    def entry(name, kind, child, start, size):
        title = name.encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", title, len(title) + 2, kind, 1, -1, -1, child, start, size)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10i", 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    chains = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry(name, 2, -1, 2, 4096)
    return (
        header.ljust(512, b"\xff")
        + chains.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )


def storage(tree):
    """The same container with folders, as nested dicts. Each stream holds at most 4,096 bytes."""
    entries, small, links = [], bytearray(), []

    def add(name, content):
        entry = [name, 2, -1, -1, len(small) // 64, 0]
        entries.append(entry)
        number = len(entries) - 1
        if isinstance(content, dict):
            children = [add(*child) for child in content.items()]
            entry[1], entry[3] = 1, children[0]
            for child, following in zip(children, children[1:], strict=False):  # noqa: RUF007
                entries[child][2] = following
        else:
            entry[5] = len(content)
            small.extend(content + bytes(-len(content) % 64))
            links.extend([*range(len(links) + 1, len(small) // 64), -2])
        return number

    def listed(name, kind, following, child, start, size):
        title = name.encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", title, len(title) + 2, kind, 1, -1, following, child, start, size)

    add("Root Entry", tree)
    entries[0][1], entries[0][4:] = 5, (17, len(small))
    # One sector of links, then eight for the directory, eight for the small streams' links, and their content.
    count = -(-len(small) // 512)
    chains = [-3, *range(2, 9), -2, *range(10, 17), -2, *range(18, 17 + count), -2]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, 9, 8, -2, 0, 0
    )
    return (
        header.ljust(512, b"\xff")
        + struct.pack(f"<{len(chains)}i", *chains).ljust(512, b"\xff")
        + b"".join(listed(*entry) for entry in entries).ljust(4096, b"\0")
        + struct.pack(f"<{len(links)}i", *links).ljust(4096, b"\xff")
        + bytes(small).ljust(512 * count, b"\0")
    )


def msg(body=None):
    """An Outlook message with a file and another message attached. `body` replaces its plain text."""

    def folder(header, numbers, streams, **folders):
        fixed = bytes(header) + b"".join(struct.pack("<HH4xQ", 3, *each) for each in numbers.items())
        texts = {
            f"__substg1.0_{name}": text.encode("utf-16-le") if isinstance(text, str) else text
            for name, text in streams.items()
        }
        return {"__properties_version1.0": fixed, **texts, **folders}

    inner = folder(24, {0x3FFD: 1250}, {"0037001E": "Złożone".encode("cp1250"), "1000001F": "Inner words"})
    folders = {
        "__recip_version1.0_#00000000": folder(8, {0xC15: 2}, {"3001001F": "Al", "39FE001F": "al@example.org"}),
        "__attach_version1.0_#00000000": folder(8, {}, {"3707001F": "report.pdf", "37010102": pdf()}),
        "__attach_version1.0_#00000001": folder(8, {}, {"3001001F": "Earlier"}, **{"__substg1.0_3701000D": inner}),
    }
    streams = {"0037001F": "Grüße", "0C1A001F": "Zoë", **(body or {"1000001F": "The café is open."})}
    return storage(folder(32, {0x39: 134170920000000000}, streams, **folders))


def ods():
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    content = (
        f'<office:document-content {names}><office:body><office:spreadsheet><table:table table:name="Costs">'
        '<table:table-row><table:table-cell office:value-type="string"><text:p>Rent</text:p></table:table-cell>'
        '<table:table-cell office:value-type="float" office:value="900"/></table:table-row>'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def html():
    return (
        '<!DOCTYPE html>\n<html><head><meta charset="utf-8"><title>Tides</title><style>p {}</style></head>\n'
        "<body><h1>Café hours</h1><p>Open <b>dai</b>ly,\n  from&nbsp;nine.</p><script>track()</script>\n"
        "<ol><li>Tea<li><p>Crème brûlée</ol><table><tr><th>Day<th>High<th>Low<tr><td><p>Mon<td><td>4</table>\n"
        "<pre>a\n  b</pre></body></html>\n"
    ).encode()


def epub(**more):
    items = '<item id="a" href="a.xhtml"/><item id="b" href="first%20one.xhtml"/>'
    spine = '<spine><itemref idref="b"/><itemref idref="a"/></spine>'
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="book/all.opf"/></container>',
            "book/all.opf": f"<package><title>Voyage</title><manifest>{items}</manifest>{spine}</package>",
            "book/a.xhtml": "<html><head><title/></head><body><h1>Return</h1><p>We came home.</p></body></html>",
            "book/first one.xhtml": "<html><body><h1>Departure</h1><p>We set sail.</p></body></html>",
            **more,
        }
    )


def ipynb():
    outputs = [
        {"output_type": "stream", "text": ["42\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA"}},
        {"output_type": "error", "ename": "KeyError", "traceback": ["\x1b[31mKeyError\x1b[0m: 'tide'"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Marée\n", "Notes"]},
        {"cell_type": "code", "source": "print(6 * 7)", "outputs": outputs},
    ]
    notebook = {"cells": cells, "metadata": {"kernelspec": {"language": "python"}}, "nbformat": 4}
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode()


def eml(attachments=None):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "Zoë <zoe@example.org>", "al@example.org", "Grüße"
    message.set_content("The café is open.", charset="iso-8859-1", cte="quoted-printable")
    for name, content in ({"report.pdf": pdf()} if attachments is None else attachments).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    if message.is_multipart():
        message.set_boundary("part")
    return message.as_bytes()


BUILDERS = {build.__name__: build for build in (pdf, docx, pptx, xlsx, xls, ods, html, epub, ipynb, eml)}
"""By format, which is also the extension."""
