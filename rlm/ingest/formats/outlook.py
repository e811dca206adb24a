"""Reads an Outlook message by making an e-mail of it. The property numbers are those of [MS-OXPROPS]."""

import codecs
import re
import struct
from datetime import UTC, datetime, timedelta
from email import message_from_bytes
from email.message import Message
from email.utils import format_datetime

import compressed_rtf
import olefile

from rlm.ingest.formats import charsets
from rlm.ingest.formats.mail import write_message
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip

_SUBJECT, _SENT, _RECEIVED, _CODE_PAGE, _BODY_CODE_PAGE = 0x37, 0x39, 0xE06, 0x3FFD, 0x3FDE
_PLAIN, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_SENDER, _SENDER_ADDRESSES = (0x42, 0xC1A), (0x5D02, 0x5D01, 0x65, 0xC1F)
_ROLE, _NAME, _ADDRESSES = 0xC15, 0x3001, (0x39FE, 0x3003)
_DATA, _FILE_NAMES, _MEDIA_TYPE, _CONTENT_ID = 0x3701, (0x3707, 0x3704, 0x3001), 0x370E, 0x3712
_RTF_TOKEN = re.compile(
    r"(?P<bytes>(?:\\'\w\w)+)|\\u(?P<unit>-?\d+) ?(?:\\'\w\w|\?)?"
    r"|\\(?P<sign>[\\{}])|\\(?P<word>[a-z]+)-?\d* ?|\\\*|[{}]"
)
_ROLES = {1: "To", 2: "Cc", 3: "Bcc"}


def read(path: str, output: Output, encoding: str | None) -> None:
    with olefile.OleFileIO(path, raise_defects=olefile.DEFECT_INCORRECT) as container:
        message = _message(_Folder(container, [], 32, output, encoding))
    write_message(message, output, encoding)


class _Folder:
    """The properties of a message, a recipient or an attachment."""

    def __init__(
        self, container: olefile.OleFileIO, path: list[str], header: int, output: Output, label: str | None
    ) -> None:
        """Reads the folder's fixed-size properties.

        `header` is the length of what stands before its numbers, and `label` the encoding of its older strings.
        """
        self._container, self._path, self._output = container, path, output
        fixed = self._stream("__properties_version1.0")[header:]
        self.numbers: dict[int, int] = dict(struct.iter_unpack("<2xH4xQ", fixed[: len(fixed) // 16 * 16]))
        self._label = label or self.code_page(_CODE_PAGE) or self.code_page(_BODY_CODE_PAGE)

    def code_page(self, name: int) -> str | None:
        number = self.numbers.get(name, 0) & 0xFFFF
        try:
            return codecs.lookup(f"iso8859-{number - 28590}" if 28590 < number < 28606 else f"cp{number}").name
        except LookupError:
            return None

    def data(self, name: int, kind: str = "0102") -> bytes:
        return self._stream(f"__substg1.0_{name:04X}{kind}")

    def text(self, *names: int) -> str:
        """The first of these that it has."""
        for name in names:
            if wide := self.data(name, "001F"):
                return wide.decode("utf-16-le", "replace").rstrip("\0")
            if narrow := self.data(name, "001E").rstrip(b"\0"):
                return charsets.decode(narrow, self._output, None, self._label)
        return ""

    def folders(self, prefix: str, header: int = 8) -> list["_Folder"]:
        paths = (path for path in self._container.listdir(streams=False, storages=True) if path[:-1] == self._path)
        return [
            _Folder(self._container, path, header, self._output, self._label)
            for path in paths
            if path[-1].startswith(prefix)
        ]

    def _stream(self, name: str) -> bytes:
        path = [*self._path, name]
        return bytes(self._container.openstream(path).read()) if self._container.exists(path) else b""


def _message(folder: _Folder) -> Message:
    if not folder.numbers:
        raise Skip("unreadable", "a damaged or truncated MSG file (it has no properties)")
    message = Message()
    headers = {
        "From": [_person(folder.text(*_SENDER), folder.text(*_SENDER_ADDRESSES))],
        "Subject": [folder.text(_SUBJECT)],
    }
    for recipient in folder.folders("__recip_"):
        role = _ROLES.get(recipient.numbers.get(_ROLE, 1) & 3, "To")
        headers.setdefault(role, []).append(_person(recipient.text(_NAME), recipient.text(*_ADDRESSES)))
    if ticks := folder.numbers.get(_SENT) or folder.numbers.get(_RECEIVED):
        headers["Date"] = [format_datetime(datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10))]
    for name, values in headers.items():
        if any(values):
            message[name] = ", ".join(values)
    message.set_type("multipart/mixed")
    message.set_payload([_body(folder), *map(_attachment, folder.folders("__attach_"))])
    return message


def _person(name: str, address: str) -> str:
    """Formats a name and an e-mail address.

    An address within Exchange is a long path, which says nothing more than the name.
    """
    return f"{name} <{address}>" if name and "@" in address and address not in name else name or address


def _body(folder: _Folder) -> Message:
    forms = []
    if plain := folder.text(_PLAIN):
        forms.append(_part("text/plain; charset=utf-8", plain.encode()))
    if html := folder.data(_HTML):
        forms.append(_part(f"text/html; charset={folder.code_page(_BODY_CODE_PAGE) or 'utf-8'}", html))
    elif html := folder.text(_HTML).encode():
        forms.append(_part("text/html; charset=utf-8", html))
    elif (packed := folder.data(_RTF)) and b"\\fromtext" not in (rtf := compressed_rtf.decompress(packed))[:200]:
        if b"\\fromhtml" in rtf[:200]:
            forms.append(_part("text/html; charset=utf-8", _wrapped_html(rtf).encode()))
        else:
            return _part("text/rtf", rtf)
    body = Message()
    body.set_type("multipart/alternative")
    body.set_payload([*forms])
    return body


def _wrapped_html(rtf: bytes) -> str:
    """Extracts the HTML from an RTF body.

    Outlook keeps an HTML body as RTF, with the tags in groups of their own and its additions between switches.
    """
    code_page = re.search(rb"\\ansicpg(\d+)", rtf[:200])
    codec = f"cp{code_page[1].decode()}" if code_page else "cp1252"
    source = rtf[rtf.find(b"{\\*\\htmltag") :].decode("latin-1").replace("\r", "").replace("\n", "")
    source = re.sub(r"\\htmlrtf1?(?!\d).*?\\htmlrtf0 ?|\{\\\*\\mhtmltag[^}]*\}", "", source)

    def meant(token: re.Match[str]) -> str:
        if token["bytes"]:
            return bytes.fromhex(token["bytes"].replace("\\'", "")).decode(codec, "replace")
        return (
            chr(int(token["unit"]) % 2**16)
            if token["unit"]
            else token["sign"] or {"par": "\n", "tab": "\t"}.get(token["word"], "")
        )

    return _RTF_TOKEN.sub(meant, source).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _attachment(folder: _Folder) -> Message:
    name, kind = folder.text(*_FILE_NAMES), folder.text(_MEDIA_TYPE)
    if inner := [each for each in folder.folders(f"__substg1.0_{_DATA:04X}000D", 24) if each.numbers]:
        part = Message()
        part.set_type("message/rfc822")
        part.set_payload([_message(inner[0])])
    else:
        data = folder.data(_DATA)
        # A signed message is all in its one attachment.
        if kind == "multipart/signed":
            return message_from_bytes(data)
        is_known = kind.startswith(("image/", "application/"))
        part = _part((kind if is_known else "application/octet-stream") if data else "message/external-body", data)
    part.add_header("Content-Disposition", "attachment", filename=name or "unnamed")
    if content_id := folder.text(_CONTENT_ID):
        part["Content-ID"] = content_id
    return part


def _part(kind: str, data: bytes) -> Message:
    part = Message()
    part["Content-Type"] = kind
    part.set_payload(data)
    return part
