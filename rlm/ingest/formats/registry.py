"""The table of document formats. A new format is one module in this package and one line here.

The module has `read(path, output, encoding)`, which writes to an `Output` and raises `Skip` for a file that it refuses.
"""

from typing import NamedTuple

EDITION = 2
"""Goes up whenever a reader would give other text for the same file, which is then read again when next loaded."""


class Format(NamedTuple):
    reader: str
    """Its module, which is imported on use, so that a worker loads only the parsers that its files need."""
    extensions: str
    """Separated by spaces."""
    signature: bytes = b""
    """A regex that matches the start of every such file, and of no other."""
    part: str = ""
    """If it is a zip archive: the member that marks it, or its media type."""
    stream: str = ""
    """If it is in Office's older container: the stream that marks it."""
    textual: bool = False
    """Whether it is text, and so is known by its name alone."""
    shared_name: bool = False
    """Whether other text goes by these extensions too. Otherwise such a file is taken for a failed download."""
    sheets: bool = False
    """Whether the reader writes tables with `write_sheet`, which can then be read as rows."""


_OPEN = "application/vnd.oasis.opendocument."
# A PNG, GIF or BMP of at most 128 dots each way is an icon.
_PICTURES = (
    rb"\x89PNG.{8}IHDR(?!(?:\0\0\0[\0-\x80]){2})|GIF8[79]a(?!(?:[\0-\x80]\0){2})|\xff\xd8\xff|RIFF.{4}WEBP"
    rb"|BM.{4}\0{4}.{4}[(l|]\0{3}(?!(?:[\0-\x80]\0\0\0){2})"
)

FORMATS = {
    "pdf": Format("pdf", "pdf", signature=b"%PDF-"),
    "docx": Format("word", "docx docm", part="word/document.xml"),
    "doc": Format("doc", "doc", stream="WordDocument", shared_name=True),
    "rtf": Format("rtf", "rtf", signature=rb"(?:\xef\xbb\xbf)?\{\\rtf", shared_name=True),
    "odt": Format("odt", "odt ott", part=_OPEN + "text"),
    "pptx": Format("slides", "pptx pptm ppsx", part="ppt/presentation.xml"),
    "ppt": Format("ppt", "ppt pps", stream="PowerPoint Document", shared_name=True),
    "odp": Format("odp", "odp otp", part=_OPEN + "presentation"),
    "xlsx": Format("xlsx", "xlsx xlsm", part="xl/workbook.xml", shared_name=True, sheets=True),
    "xlsb": Format("workbooks", "xlsb", part="xl/workbook.bin", shared_name=True, sheets=True),
    "xls": Format("xls", "xls", stream="Workbook", shared_name=True, sheets=True),
    "ods": Format("ods", "ods", part=_OPEN + "spreadsheet", shared_name=True, sheets=True),
    "parquet": Format("parquet", "parquet", signature=rb"PAR1[\x00-\x1f]", sheets=True),
    "sqlite": Format("sqlite", "sqlite sqlite3", signature=b"SQLite format 3\0", shared_name=True, sheets=True),
    "epub": Format("epub", "epub", part="meta-inf/container.xml"),
    "html": Format("html", "html htm xhtml", textual=True),
    "ipynb": Format("notebooks", "ipynb", textual=True),
    "eml": Format("mail", "eml mht mhtml", textual=True),
    "msg": Format("outlook", "msg", stream="__substg1.0_", shared_name=True),
    "picture": Format("pictures", "", signature=_PICTURES),
    "tiff": Format("pictures", "", signature=rb"II\*\0|MM\0\*"),
}

UNREAD = {
    "pst": ("an Outlook mailbox", "mbox or .eml files"),
    "pages": ("a Pages document", ".docx"),
    "numbers": ("a Numbers workbook", ".xlsx"),
    "wpd": ("a WordPerfect document", ".docx"),
    "xps": ("an XPS document", ".pdf"),
    "djvu": ("a DjVu document", ".pdf"),
    "mobi": ("a Kindle book", ".epub"),
    "azw3": ("a Kindle book", ".epub"),
}
"""Documents that have no reader, by extension: what each is, and what to save it as."""

EXTENSIONS = {extension: name for name, format in FORMATS.items() for extension in format.extensions.split()}
