"""Tells which document format a file has, by its content first and its name second."""

import re
from collections.abc import Callable

from rlm.ingest import encodings
from rlm.ingest.formats.registry import EXTENSIONS, FORMATS, UNREAD
from rlm.ingest.skips import PICTURE, Skip

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), each.signature) for name, each in FORMATS.items() if each.signature),
    re.DOTALL,
)
# A Maildir names a message for the time that it came, and older mail folders for its number.
_MAILDIR_NAME = re.compile(r"\d{9}.*[._]|\d+\.?\Z|.*[:;!]2,[A-Za-z]*\Z")
_MAIL_HEADERS = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*){1,200}")
_HTML = r"(?is)\s*(?:<\?xml[^>]*>\s*)?(?:<!--.{0,2000}?-->\s*){0,3}<(?:!doctype html|html|head|body|table|meta|div)\b"


def identify(name: str, head: bytes, zip_names: Callable[[], list[str]]) -> str | None:
    """The name of a file's document format.

    None for plain text, other binaries and ordinary archives. Raises Skip for a document that cannot be read.
    """
    _, dot, extension = name.rpartition(".")
    extension = extension.lower() if dot else ""
    if signed := _SIGNATURE.match(head):
        return signed.lastgroup
    if head.startswith(_ZIP):
        return _zipped(extension, head, zip_names())
    if head.startswith(_OLE):
        return _compound(extension, head)
    if extension == "heic" and head[4:8] == b"ftyp":
        raise Skip("binary", f"{PICTURE}rlm does not read HEIC, so save it as .jpg")
    if extension in EXTENSIONS or extension in UNREAD:
        return _by_name(extension, head)
    return "eml" if _MAILDIR_NAME.match(name) and _is_mail(head) else None


def _is_mail(head: bytes) -> bool:
    headers = _MAIL_HEADERS.match(head)
    names = set(re.findall(rb"(?m)^[\w-]+", headers[0].lower())) if headers else set()
    return b"from" in names and not names.isdisjoint({b"date", b"subject", b"message-id", b"received"})


def _refuse_unread(extension: str) -> None:
    if extension in UNREAD:
        what, remedy = UNREAD[extension]
        raise Skip("unreadable", f"{what}, which rlm does not read; save it as {remedy}")


def _zipped(extension: str, head: bytes, names: list[str]) -> str | None:
    # Word's online editor calls its main part document2.xml.
    parts = {name.lower().replace("\\", "/").replace("document2.xml", "document.xml") for name in names}
    for name, format in FORMATS.items():
        if format.part and (format.part in parts or b"mimetype" + format.part.encode() in head[:128]):
            return name
    _refuse_unread(extension)
    named = EXTENSIONS.get(extension)
    if named is None or FORMATS[named].textual:
        return None
    if "opendocument" in FORMATS[named].part and "content.xml" in parts:
        return named
    raise Skip("unreadable", f"named .{extension}, but a zip archive with no such document in it; rename it .zip")


def _compound(extension: str, head: bytes) -> str | None:
    """The format of an OLE compound file.

    Office's older container also wraps newer files that have a password. Its directory may lie past the head.
    """
    if "EncryptedPackage".encode("utf-16-le") in head:
        raise Skip("unreadable", "encrypted; save a copy without the password")
    found = [name for name, format in FORMATS.items() if format.stream and format.stream.encode("utf-16-le") in head]
    named = EXTENSIONS.get(extension)
    # One document can embed another, so of several the name picks.
    if found:
        return named if named in found else found[0]
    _refuse_unread(extension)
    if named is None or FORMATS[named].textual:
        return None
    if FORMATS[named].stream:
        return named
    if FORMATS[named].sheets:
        return "xls"
    raise Skip("unreadable", f"encrypted, or in an older format than .{extension}; save it anew with no password")


def _by_name(extension: str, head: bytes) -> str | None:
    named = EXTENSIONS.get(extension)
    format = FORMATS[named] if named else None
    if not head:
        if format and (format.sheets or named == "ipynb" or not (format.textual or format.shared_name)):
            raise Skip("unreadable", f"named .{extension}, but empty (0 bytes)")
        return None
    if named == "pdf" and b"%PDF-" in head[:1024]:
        return named
    encoding = encodings.declared(head)
    if not encodings.is_wide(encoding) and (kind := encodings.binary_kind(head)):
        _refuse_unread(extension)
        actual = "damaged or of another format" if kind == "binary" else f"a {kind} file"
        raise Skip("unreadable", f"named .{extension}, but {actual}")
    text = head[:8192].decode(encoding or "latin-1", "replace").lstrip("\ufeff")
    if text.startswith("version https://git-lfs"):
        raise Skip("unreadable", "a Git LFS pointer, not the document itself; run git lfs pull")
    if format and format.textual:
        return named
    is_html = re.match(_HTML, text) is not None
    if format and not format.shared_name:
        actual, remedy = ("an HTML page", "html") if is_html else ("plain text", "txt")
        raise Skip(
            "unreadable", f"named .{extension}, but {actual} (a failed download?); to read it, name it .{remedy}"
        )
    # Reporting systems export tables and letters as HTML, web archives or CSV under Office's names.
    return "html" if is_html else "eml" if text.startswith("MIME-Version:") else None
