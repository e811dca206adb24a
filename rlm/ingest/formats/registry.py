"""The table of document formats. A new format is one module in this package and one line here.

The module has `read(path, output, encoding)`, which writes to an `Output` and raises `Skip` for a file that it refuses.
"""

from typing import NamedTuple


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

FORMATS = {
    "pdf": Format("pdf", "pdf", signature=b"%PDF-"),
    "docx": Format("word", "docx docm", part="word/document.xml"),
    "pptx": Format("slides", "pptx pptm ppsx", part="ppt/presentation.xml"),
    "xlsx": Format("xlsx", "xlsx xlsm", part="xl/workbook.xml", shared_name=True, sheets=True),
    "xlsb": Format("workbooks", "xlsb", part="xl/workbook.bin", shared_name=True, sheets=True),
    "xls": Format("workbooks", "xls", stream="Workbook", shared_name=True, sheets=True),
    "ods": Format("workbooks", "ods", part=_OPEN + "spreadsheet", shared_name=True, sheets=True),
    "epub": Format("epub", "epub", part="meta-inf/container.xml"),
    "html": Format("html", "html htm xhtml", textual=True),
    "ipynb": Format("notebooks", "ipynb", textual=True),
    "eml": Format("mail", "eml mht mhtml", textual=True),
}

UNREAD = {
    "doc": ("a Word 97-2003 document", ".docx"),
    "ppt": ("a PowerPoint 97-2003 presentation", ".pptx"),
    "msg": ("an Outlook message", ".eml"),
    "rtf": ("an RTF document", ".docx"),
    "odt": ("an OpenDocument text", ".docx"),
    "odp": ("an OpenDocument presentation", ".pptx"),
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
