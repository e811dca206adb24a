"""Decodes a document that is small enough to hold, and that may say which encoding it has."""

import codecs
import os

from rlm.ingest import encodings
from rlm.ingest.decoding import Decoder
from rlm.ingest.formats.output import Output
from rlm.ingest.skips import Skip

MOST_BYTES = 256 * 2**20
# Senders name these and mean their Windows supersets.
_MEANT = {"iso8859-1": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}
_LABELS = {"x-sjis": "cp932", "windows-31j": "cp932", "windows-874": "cp874", "iso-8859-8-i": "iso8859-8"}


def whole(path: str) -> bytes:
    if os.path.getsize(path) > MOST_BYTES:
        raise Skip(
            "too large", f"over {MOST_BYTES >> 20} MB, the limit for its format; name it .txt to load it as it is"
        )
    with open(path, "rb") as file:
        return file.read()


def decode(data: bytes, output: Output, override: str | None, label: str | None = None) -> str:
    """Decodes a document's bytes, and warns of any that were replaced.

    The user's choice comes first. A document's own label is believed only where its bytes agree.
    """
    decoder = Decoder(lambda size: b"", override or _believed(data, label), data)
    text = b"".join(decoder).decode()
    if replaced := decoder.details.get("replaced"):
        output.warn(f"bytes that are not valid text were replaced ({replaced}); name the encoding with --encoding")
    for warning in decoder.warnings:
        output.warn(warning)
    return text


def _believed(data: bytes, label: str | None) -> str | None:
    if not label or encodings.declared(data):
        return None
    try:
        name = codecs.lookup(_LABELS.get(label.lower(), label)).name
        name = _MEANT.get(name, name)
        data.decode(name)
    except (LookupError, ValueError):
        return None
    if name.startswith(("utf-16", "utf-32")):
        return None if data.isascii() or b"<meta" in data else name
    # Editors save as UTF-8 and leave the label, while other text is hardly ever valid UTF-8 by chance.
    return None if not data.isascii() and data.decode("utf-8", "ignore").encode() == data else name
