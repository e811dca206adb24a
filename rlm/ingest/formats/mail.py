"""Reads an e-mail: its headers, its body, and those of its attachments that have text."""

import io
import re
import zipfile
from email import policy
from email.errors import CloseBoundaryNotFoundDefect, HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser

from rlm.ingest import encodings
from rlm.ingest.formats import charsets, html, identify
from rlm.ingest.formats.extraction import read_into
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip

_HEADERS = ("from", "to", "cc", "bcc", "reply-to", "date", "subject")
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
_LOST_IN_PLAIN = re.compile(r"~~|[⁰¹²³⁴-⁹₀-₉☐☒]|\^\(| \| .*\n.* \| ")
_DEEPEST = 8


def read(path: str, output: Output, encoding: str | None) -> None:
    data = charsets.whole(path)
    if encodings.is_wide(encodings.declared(data)):
        data, encoding = charsets.decode(data, output, None).encode(), "utf-8"
    # The newer policies raise on headers that real mail has.
    message = BytesParser(policy=policy.compat32).parsebytes(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    if not any(name in message for name in (*_HEADERS, "content-type")):
        output.warn("has no e-mail headers, so it was read as plain text")
        output.write(charsets.decode(data, output, encoding))
        return
    write_message(message, output, encoding)


def write_message(message: Message, output: Output, encoding: str | None) -> None:
    _Mail(output, encoding).message(message)


class _Mail:
    def __init__(self, output: Output, encoding: str | None) -> None:
        self._output = output
        self._encoding = encoding

    def message(self, message: Message) -> None:
        found = [(name.lower(), value) for name, value in message.raw_items()]
        lines = (f"{name.title()}: {self._words(value)}" for name in _HEADERS for key, value in found if key == name)
        self._output.paragraph("\n".join(lines))
        self._part(message)

    def _words(self, header: str) -> str:
        def decoded(words: re.Match[str]) -> str:
            try:
                pieces = decode_header(words[0])
                return "".join(charsets.decode(piece, self._output, None, label) for piece, label in pieces)
            except (HeaderParseError, Skip, TypeError):
                return words[0]

        if re.search("[\udc80-\udcff]", header):
            header = charsets.decode(header.encode("utf-8", "surrogateescape"), self._output, self._encoding)
        return " ".join(_ENCODED_WORDS.sub(decoded, header).split())

    def _part(self, part: Message) -> None:
        kind, name = part.get_content_type(), self._words(part.get_filename() or "")
        if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in part.defects):
            self._output.gap("the message is truncated")
        if kind in _SEALED:
            self._output.gap("the body is encrypted or sealed; save the message decrypted")
        elif kind in _SIGNATURES or (kind == "text/css" and not name):
            return
        elif kind == "message/external-body":
            self._output.gap(f"attachment {name}: it is not in the message, which only refers to it")
        elif kind == "text/rtf" and not name:
            with self._output.scratch(_payload(part)) as path:
                read_into(self._output, path, "rtf", None)
        elif kind in ("message/rfc822", "message/global"):
            with self._output.within(f"attachment {name}" if name else "attached message"):
                self._output.paragraph(f"# Attachment: {name or 'message'}")
                for inner in _children(part):
                    self.message(inner)
        elif kind == "multipart/alternative" and part.is_multipart():
            self._alternatives(_children(part))
        elif part.is_multipart():
            for child in _children(part):
                self._output.paragraph("\n".join(f"{k}: {v}" for k, v in child.items() if kind.startswith("message/")))
                self._part(child)
        elif kind.startswith("image/") and (part.get_content_disposition() != "attachment" or "content-id" in part):
            self._output.warn(f"the inline picture {name or kind} is not read")
        elif kind.startswith(("text/", "multipart/")) and not name:
            self._output.paragraph(self._body(part))
        else:
            with self._output.within(f"attachment {name or kind}"):
                try:
                    self._attachment(part, name)
                except Skip as skip:
                    self._output.gap(skip.reason)

    def _alternatives(self, parts: list[Message]) -> None:
        """Writes the best of a message's alternative parts.

        The plain form is exact, but is often a stub, and loses tables and what is struck out or raised.
        """
        plain = [part for part in parts if part.get_content_type() == "text/plain"]
        rich = [part for part in parts if part.get_content_type() == "text/html" or part.is_multipart()]
        if plain and rich and not rich[-1].is_multipart():
            text, rendered = self._body(plain[0]), self._body(rich[-1])
            suffices = 2 * len(text.strip()) >= len(rendered) and not _LOST_IN_PLAIN.search(rendered)
            self._output.paragraph(text if suffices else rendered)
        else:
            for part in rich[-1:] or plain[:1] or parts[-1:]:
                self._part(part)

    def _text(self, part: Message) -> str:
        label = part.get_content_charset()
        # A message's parts differ in their encodings, so the user's choice is for those that name none.
        return charsets.decode(_payload(part), self._output, None if label else self._encoding, label)

    def _body(self, part: Message) -> str:
        text = self._text(part)
        if part.get_content_type() == "text/html":
            return html.render(text)[1]
        if str(part.get_param("format", "")).lower() == "flowed":
            space = "" if str(part.get_param("delsp", "")).lower() == "yes" else " "
            return re.sub(r"(?<!\n--) \n(?![>\n])", space, text)
        return text

    def _attachment(self, part: Message, name: str) -> None:
        data = _payload(part)
        self._output.paragraph(f"# Attachment: {name or part.get_content_type()}")
        format = identify(name, data[: 2**16], lambda: _zip_names(data))
        if format is None:
            try:
                self._output.paragraph(self._text(part))
            except Skip as skip:
                raise Skip("unreadable", f"{skip.reason}; save it and load it on its own") from None
        elif self._output.depth > _DEEPEST:
            raise Skip("too large", f"lies more than {_DEEPEST} attachments deep")
        else:
            with self._output.scratch(data) as path:
                read_into(self._output, path, format, None)


def _children(part: Message) -> list[Message]:
    payload = part.get_payload()
    return [child for child in payload if isinstance(child, Message)] if isinstance(payload, list) else []


def _payload(part: Message) -> bytes:
    # With a space after the name of the transfer encoding, the parser would leave the payload encoded.
    if transfer := part.get("content-transfer-encoding"):
        part.replace_header("content-transfer-encoding", str(transfer).strip())
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _zip_names(data: bytes) -> list[str]:
    try:
        return zipfile.ZipFile(io.BytesIO(data)).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise Skip("unreadable", "a damaged or truncated zip or Office file") from None
