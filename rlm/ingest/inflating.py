"""Decompresses bzip2, xz and LZMA a bounded piece at a time, where the standard library's readers would not."""

import bz2
import copy
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import IO

Read = Callable[[int], bytes]
"""Gives as many bytes as are asked for, unless the stream ends first."""

# A decoder keeps this much of its output. xz -9 asks for 64 MB, and a header can ask for gigabytes.
_MOST_DICTIONARY_BYTES = 256 * 2**20
_BLOCK = 2**16


class _Inflater:
    """Decompresses a stream, a bounded piece at a time.

    Given `another`, goes on to the streams that follow the first.
    """

    def __init__(
        self,
        read: Read,
        decoder: bz2.BZ2Decompressor | lzma.LZMADecompressor,
        another: Callable[[], lzma.LZMADecompressor] | None = None,
    ) -> None:
        self._read = read
        self._decoder = decoder
        self._another = another
        self._ended = False

    def read(self, size: int) -> bytes:
        pieces = []
        while size and not self._ended:
            if self._decoder.eof:
                packed = self._next_stream()
            else:
                packed = self._read(_BLOCK) if self._decoder.needs_input else b""
                if self._decoder.needs_input and not packed:
                    raise EOFError
            if not self._ended:
                pieces.append(self._decoder.decompress(packed, size))
                size -= len(pieces[-1])
        return b"".join(pieces)

    def _next_stream(self) -> bytes:
        """Moves on to the next stream, and returns its first bytes. Zeros may pad the streams."""
        packed = self._decoder.unused_data.lstrip(b"\0")
        while not packed and (more := self._read(_BLOCK)):
            packed = more.lstrip(b"\0")
        if packed and self._another:
            self._decoder = self._another()
        else:
            self._ended = True
        return packed


def xz_reader(read: Read) -> Read:
    def decoder() -> lzma.LZMADecompressor:
        return lzma.LZMADecompressor(memlimit=_MOST_DICTIONARY_BYTES + 2**20)

    return _Inflater(read, decoder(), decoder).read


def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> tuple[IO[bytes], Read]:
    """What to close, and how to read. zipfile would expand a whole bzip2 or LZMA block, whatever size was declared."""
    if entry.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        member = archive.open(entry)
        return member, member.read
    as_stored = copy.copy(entry)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    del as_stored.CRC
    member = archive.open(as_stored)
    decoder = bz2.BZ2Decompressor() if entry.compress_type == zipfile.ZIP_BZIP2 else _lzma_decoder(member, entry)
    return member, _as_declared(_Inflater(member.read, decoder).read, entry)


def _lzma_decoder(member: IO[bytes], entry: zipfile.ZipInfo) -> lzma.LZMADecompressor:
    _version, _length, options, dictionary = struct.unpack("<HHBI", member.read(9))
    dictionary = max(4096, min(dictionary, entry.file_size))
    if dictionary > _MOST_DICTIONARY_BYTES:
        raise lzma.LZMAError("Memory usage limit exceeded")
    bits = {"lc": options % 9, "lp": options // 9 % 5, "pb": options // 45}
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1, "dict_size": dictionary, **bits}])


def _as_declared(read: Read, entry: zipfile.ZipInfo) -> Read:
    left, checksum = entry.file_size, 0

    def reading(size: int) -> bytes:
        nonlocal left, checksum
        wanted = min(size, left)
        data = read(wanted)
        left, checksum = left - len(data), zlib.crc32(data, checksum)
        if len(data) < wanted or (not left and checksum != entry.CRC):
            raise zipfile.BadZipFile(f"{entry.filename!r} does not have the size and checksum that it declares")
        return data

    return reading
