"""Looks at a stream's first bytes, and says what it holds: text, a document to extract, or further streams."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, NamedTuple

from rlm.ingest.decoding import Decoder
from rlm.ingest.escapes import is_json, unescaped
from rlm.ingest.formats import identify
from rlm.ingest.mailboxes import is_mbox, messages
from rlm.ingest.skips import Skip

if TYPE_CHECKING:
    from rlm.ingest.archives import Allowance, Read

HEAD_BYTES = 2**20
MEMBER_MARK = "!/"

_DEEPEST = 4
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)|(?P<zstd>\(\xb5/\xfd|P\*M\x18)"
)
_UNREAD_PACKING = {b"7z\xbc\xaf\x27\x1c": "7-Zip", b"Rar!\x1a\x07": "RAR"}
_PACKED_STARTS = (*_ZIP, b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"(\xb5/\xfd", b"P*M\x18", *_UNREAD_PACKING)
_PACKED_NAME = re.compile(r"\.(gz|bz2|xz|zst|tgz|zip|tar)$", re.IGNORECASE)
_SQLITE_WAL = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")


class Stream(NamedTuple):
    source: str
    name: str
    """The file name that hints at its format."""
    read: "Read"
    path: str | None = None
    """A file that holds exactly these bytes, if there is one."""
    encoding: str | None = None
    named: bool = True
    """Whether the user named this very stream."""


class Plain(NamedTuple):
    """A source of plain text. Its blocks must be consumed before the next part is asked for."""

    source: str
    blocks: Iterator[bytes]
    decoder: Decoder


class Formatted(NamedTuple):
    source: str
    format: str
    path: str
    temporary: bool
    """Whether the file is a copy, for its user to remove."""
    encoding: str | None


class Left(NamedTuple):
    source: str
    skip: Skip


Part = Plain | Formatted | Left
MemberRule = Callable[[str, bool], Skip | None]
"""Why a member is left out, given its path and whether its archive was named."""


class Reader:
    def __init__(self, spool: Callable[[bytes, "Read"], str], rule: MemberRule, most_bytes: int, ratio: float) -> None:
        self._spool = spool
        self._rule = rule
        self._limits = most_bytes, ratio

    def parts(self, stream: Stream, allowance: "Allowance | None" = None, depth: int = 0) -> Iterator[Part]:
        """Yields the parts that a stream holds, unpacking any archive.

        Raises Skip for the stream as a whole, and yields Left for a member.
        """
        head = stream.read(HEAD_BYTES)
        if head.startswith(_PACKED_STARTS) or head[257:263] in (b"ustar\0", b"ustar ") or is_mbox(head):
            yield from self._unpack(stream, head, allowance, depth)
        else:
            yield self._single(stream, head)

    def _single(self, stream: Stream, head: bytes) -> Part:
        if found := identify(stream.name, head, list):
            path = stream.path or self._spool(head, stream.read)
            return Formatted(stream.source, found, path, not stream.path, stream.encoding)
        if not stream.named and head.startswith(b"-----BEGIN ") and _PRIVATE_KEY.match(head):
            raise Skip("secret", "a private key; name the file itself to load it")
        if not stream.path and head.startswith(_SQLITE_WAL):
            raise Skip("unreadable", "a SQLite database's latest changes, which its rows lack. Unpack both files first")
        if b"\0" in head[:4096] and (packed := _PACKED_NAME.search(stream.name)):
            raise Skip("unreadable", f"named {packed[0]}, but damaged or of another format")
        decoder = Decoder(stream.read, stream.encoding, head)
        blocks = unescaped(decoder) if is_json(stream.name, head) else iter(decoder)
        return Plain(stream.source, blocks, decoder)

    def _unpack(self, stream: Stream, head: bytes, allowance: "Allowance | None", depth: int) -> Iterator[Part]:
        from rlm.ingest import archives

        if depth >= _DEEPEST:
            raise Skip("too large", f"archives nested over {_DEEPEST} deep. Unpack the outer ones")
        if allowance is None:
            allowance = archives.Allowance(*self._limits)
            allowance.packed = len(head)
            stream = stream._replace(read=allowance.counting(stream.read))
        if compressed := _COMPRESSED.match(head):
            read = archives.decompressed(compressed.lastgroup or "", head, stream.read, allowance)
            inner = stream._replace(name=_PACKED_NAME.sub("", stream.name), read=read, path=None)
            yield from self.parts(inner, allowance, depth + 1)
        elif head.startswith(_ZIP):
            yield from self._unzip(stream, head, allowance, depth)
        elif head[257:263] in (b"ustar\0", b"ustar "):
            yield from self._members(stream, archives.tar_members(head, stream.read, allowance), allowance, depth)
        elif is_mbox(head):
            yield from self._members(stream, messages(head, stream.read), allowance, depth)
        elif kind := next((kind for start, kind in _UNREAD_PACKING.items() if head.startswith(start)), None):
            raise Skip("unreadable", f"{kind} files are not read. Unpack it and load the result")
        else:
            yield self._single(stream, head)

    def _unzip(self, stream: Stream, head: bytes, allowance: "Allowance", depth: int) -> Iterator[Part]:
        from rlm.ingest import archives

        with ExitStack() as cleanup:
            path = stream.path or self._spool(head, stream.read)
            if stream.path and not depth:
                allowance.packed = os.path.getsize(path)
            elif not stream.path:
                cleanup.callback(discard, path)

            def names() -> list[str]:
                with archives.open_zip(path) as archive:
                    return archive.namelist()

            if found := identify(stream.name, head, names):
                cleanup.pop_all()
                yield Formatted(stream.source, found, path, not stream.path, stream.encoding)
            elif not stream.named and stream.name.lower().endswith(
                (".jar", ".war", ".whl", ".apk", ".egg", ".npz", ".pt")
            ):
                raise Skip("binary", "a package; name the file itself to read its members")
            else:
                members = archives.zip_members(cleanup.enter_context(archives.open_zip(path)), allowance)
                yield from self._members(stream, members, allowance, depth)

    def _members(
        self, archive: Stream, members: Iterator[tuple[str, "Read | Skip"]], allowance: "Allowance", depth: int
    ) -> Iterator[Part]:
        from rlm.ingest.archives import Overgrown

        seen: dict[str, int] = {}
        for path, read in members:
            label = path
            while label in seen:
                seen[path] += 1
                label = f"{path} ({seen[path]})"
            seen[label] = 1
            source = f"{archive.source}{MEMBER_MARK}{label}"
            try:
                if skip := self._rule(path, archive.named):
                    raise skip
                if isinstance(read, Skip):
                    raise read
                member = Stream(source, path.rpartition("/")[2], read, None, archive.encoding, named=False)
                yield from self.parts(member, allowance, depth + 1)
            except Overgrown:
                raise
            except Skip as skip:
                yield Left(source, skip)


def discard(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
