"""Tells text from binary data, and one encoding from another."""

import codecs
import re
from typing import NamedTuple

from rlm.errors import UsageError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SIGNATURES = {
    b"%PDF-": "PDF",
    b"PK\x03\x04": "zip or Office",
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xd0\xcf\x11\xe0": "legacy Office",
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"GIF87a": "GIF",
    b"GIF89a": "GIF",
    b"\x7fELF": "executable",
    b"SQLite format 3\0": "SQLite",
}
_SIGNATURE_STARTS = tuple(_SIGNATURES)
# Bell, backspace, tab, line and page breaks, escape and the separators all occur in logs.
_CONTROLS = bytes([*range(7), *range(14, 26)])
_NUL_RUN = re.compile(rb"\0{64,}")
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_LOG_START = re.compile(rb"[^\n]*?(?:\d\d:\d\d:\d\d|\x1b\[)")
_SHORT_BYTES = 4096
# Below this, chardet has had only a letter or two to go by.
_LEAST_CONFIDENCE = 0.04


class Guess(NamedTuple):
    encoding: str
    doubtful: bool = False


def known_encoding(name: str) -> str:
    try:
        b"a".decode(name, "replace")
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise UsageError(f'Unknown encoding "{name}". Use a name such as utf-8, utf-16, cp1252 or shift_jis.') from None


def declared(head: bytes) -> str | None:
    """The encoding that a file's first bytes settle: by a byte order mark, by escapes, or by where its zeros fall."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    sample = head[:4096]
    if b"\0" not in sample and b"\x1b$" not in sample:
        return None
    name = _detect(_NUL_RUN.split(sample, 1)[0]).encoding
    return name if name.startswith(("utf-16", "utf-32", "iso2022")) else None


def is_wide(encoding: str | None) -> bool:
    """Whether text in this encoding is full of zeros."""
    return (encoding or "").startswith(("utf-16", "utf-32"))


def binary_kind(head: bytes) -> str | None:
    """What a file is, if it is not text in an 8-bit encoding."""
    if head.startswith(_SIGNATURE_STARTS):
        return next(kind for signature, kind in _SIGNATURES.items() if head.startswith(signature))
    sample = head[:8192]
    if len(sample.translate(None, _CONTROLS)) == len(sample):
        return None
    # A crash or a rotation can leave a run of zeros in a log that is otherwise text.
    rest = _NUL_RUN.sub(b"", head)[:8192]
    controls = len(rest) - len(rest.translate(None, _CONTROLS))
    return "binary" if not rest or controls > max(2, len(rest) // 50) else None


def guess(window: bytes, *, whole: bool) -> Guess:
    """The encoding of bytes that are not clean UTF-8. `whole` says that they are the entire file."""
    lines = [line for line in window.split(b"\n") if not line.isascii()]
    sample = b"\n".join(lines)
    valid = sample.decode("utf-8", "ignore")
    strays = len(sample) - len(valid.encode())
    wide = len(valid) - len(valid.encode("ascii", "ignore"))
    # chardet takes one torn character for a legacy encoding, and colour codes for binary data.
    short = whole and len(window) < _SHORT_BYTES
    torn_log = _LOG_START.match(window, 0, 300) and (wide or len(lines) <= 1 + window.count(b"\n") // 100)
    if wide >= strays or torn_log or (not short and (strays == 1 or (wide and strays < 16))):
        return Guess("utf-8")
    return _detect(_COLOUR.sub(b"", sample).translate(None, _CONTROLS))


def _detect(data: bytes) -> Guess:
    import chardet

    found = chardet.detect_all(data, ignore_threshold=True, prefer_superset=True, compat_names=False)
    names = [codecs.lookup(each["encoding"] or "utf-8").name for each in found]
    # These two are known by a mark, which is then only the start of a sample and not of the file.
    names = [name for name in names if name not in ("utf-16", "utf-32")] or ["cp1252"]
    doubtful = found[0]["confidence"] < _LEAST_CONFIDENCE
    return Guess("cp1252" if doubtful and "cp1252" in names else names[0], doubtful)
