"""Opens gzip, bzip2, xz, zstd, zip and tar as streams, and refuses those that expand beyond reason."""

import bz2
import gzip
import io
import lzma
import posixpath
import struct
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rlm.ingest.inflating import Read as Read
from rlm.ingest.inflating import open_member, xz_reader
from rlm.ingest.logs import oldest_first
from rlm.ingest.skips import Skip

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_MEMBERS = 200_000

# Below this, any ratio is harmless.
_FREE_BYTES = 100 * 2**20
_BLOCK = 2**20
# Headers are held whole, and several times over once they are parsed.
_MOST_TAR_HEADER_BYTES = 256 * 1024
_MOST_TAR_GLOBALS = 100
_MOST_ZIP_DIRECTORY_BYTES = 40 * 2**20
_MOST_NAME_CHARS = 4096
_TAR_BUFFER = 2**16
_READERS: dict[str, Callable[[Any], Read]] = {
    "gzip": lambda stream: gzip.GzipFile(fileobj=stream).read,
    "bzip2": lambda stream: bz2.BZ2File(stream).read,
    "xz": lambda stream: xz_reader(stream.read),
    "zstd": lambda stream: zstd.ZstdFile(stream, options={zstd.DecompressionParameter.window_log_max: 28}).read,
}
_FAULTS = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    struct.error,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    tarfile.TarError,
    zipfile.BadZipFile,
    RuntimeError,
)


class Overgrown(Skip):
    """An archive exceeds a size limit.

    Ends the reading of the whole archive, not only of the member in which it shows.
    """

    def __init__(self, reason: str) -> None:
        super().__init__("too large", reason)


class Allowance:
    """What one file may expand to, all its members and inner archives together."""

    def __init__(self, most_bytes: int, most_ratio: float) -> None:
        self.packed = 0
        self._most_bytes = most_bytes
        self._most_ratio = most_ratio
        self._unpacked = self._members = 0

    def counting(self, read: Read) -> Read:
        """Wraps `read` to count the file's own, packed bytes."""

        def counted(size: int) -> bytes:
            data = read(size)
            self.packed += len(data)
            return data

        return counted

    def expanding(self, read: Read, kind: str) -> Read:
        def expanded(size: int) -> bytes:
            with _explaining(kind):
                data = read(size)
            self.expect(len(data))
            self._unpacked += len(data)
            return data

        return expanded

    def expect(self, size: int) -> None:
        total = self._unpacked + size
        if total > self._most_bytes:
            raise Overgrown(
                f"File too large: it expands to over max_file_size_mb, which is {self._most_bytes / 2**20:g}"
            )
        if total > max(_FREE_BYTES, self._most_ratio * self.packed):
            raise Overgrown(f"it expands over {self._most_ratio:g} times, as a bomb does (max_archive_ratio)")

    def admit(self, members: int) -> None:
        self._members += members
        if self._members > MOST_MEMBERS:
            raise Overgrown(f"it has over {MOST_MEMBERS:,} members. Unpack it and load the folder")


class Rejoined:
    """A stream whose first bytes have been looked at."""

    def __init__(self, head: bytes, read: Read) -> None:
        self._head, self._at, self._read = head, 0, read

    def read(self, size: int) -> bytes:
        data = self._head[self._at : self._at + size]
        self._at += len(data)
        return data if len(data) == size else data + self._read(size - len(data))


@contextmanager
def _explaining(kind: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        if "Memory usage limit" in str(error):
            raise Skip("too large", f"this {kind} file needs too much memory. Unpack it and load the result") from None
        cut = isinstance(error, EOFError) or "unexpected end" in str(error) or "not a zip file" in str(error)
        raise Skip(
            "unreadable", f"a {'truncated' if cut else 'damaged'} {kind} file ({error or 'it ends early'})"
        ) from None


def decompressed(kind: str, head: bytes, read: Read, allowance: Allowance) -> Read:
    return allowance.expanding(_READERS[kind](Rejoined(head, read)), kind)


class _ZipSource(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        """Reads bytes, and refuses a read that is too long.

        zipfile reads the list of members in one piece, and nothing else that is nearly as long.
        """
        if size and size > _MOST_ZIP_DIRECTORY_BYTES:
            raise Overgrown("its list of members is too long. Unpack it and load the folder")
        return super().read(size)


@contextmanager
def open_zip(path: str) -> Iterator[zipfile.ZipFile]:
    with ExitStack() as opened:
        with _explaining("zip"):
            archive = opened.enter_context(zipfile.ZipFile(opened.enter_context(_ZipSource(io.FileIO(path)))))
        yield archive


def zip_members(archive: zipfile.ZipFile, allowance: Allowance) -> Iterator[tuple[str, Read | Skip]]:
    files = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    allowance.admit(len(files))
    allowance.expect(sum(entry.file_size for entry in files))
    for entry in oldest_first(files, lambda entry: entry.filename):
        name = _member_name(entry.filename)
        if entry.flag_bits & 1:
            yield name, Skip("unreadable", "encrypted. Unpack it with its password and load the result")
            continue
        try:
            with _explaining("zip"):
                member, read = open_member(archive, entry)
        except Skip as skip:
            yield name, skip
            continue
        with member:
            yield name, allowance.expanding(read, "zip")


class _StrictHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        """Reads a member's header, and raises ReadError for a bad one.

        tarfile takes a cut or damaged header for the end of the archive.
        """
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError("bad header" if "Invalid" in type(error).__name__ else "unexpected end") from None


class _TarSource(Rejoined):
    """A tar stream that limits the size of headers.

    tarfile reads whatever a header says that its name or its attributes take.
    """

    position = 0
    header_at: int | None = 0
    """Where the header that is being read begins."""

    def read(self, size: int) -> bytes:
        if self.header_at is not None and self.position > self.header_at + _MOST_TAR_HEADER_BYTES:
            raise Overgrown(
                f"one member's header takes over {_MOST_TAR_HEADER_BYTES // 1024} KB, as only a bomb's does"
            )
        self.position += size
        return super().read(size)


def _tar_entries(archive: tarfile.TarFile, stream: _TarSource) -> Iterator[tarfile.TarInfo]:
    while entry := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]
        if len(archive.pax_headers) > _MOST_TAR_GLOBALS:
            raise Overgrown(f"it has over {_MOST_TAR_GLOBALS} global attributes, as only a bomb does")
        stream.header_at = None
        yield entry
        stream.header_at = archive.offset
    stream.header_at = None


def tar_members(head: bytes, read: Read, allowance: Allowance) -> Iterator[tuple[str, Read | Skip]]:
    stream: Any = _TarSource(head, read)
    with (
        _explaining("tar"),
        tarfile.open(fileobj=stream, mode="r|", bufsize=_TAR_BUFFER, tarinfo=_StrictHeader) as archive,
    ):
        for entry in _tar_entries(archive, stream):
            allowance.admit(1)
            if entry.issparse():
                yield _member_name(entry.name), Skip("unreadable", "a sparse file. Unpack it and load the result")
            elif entry.isfile() and (member := archive.extractfile(entry)):
                yield _member_name(entry.name), _explained(member.read)
            elif not entry.isdir():
                yield _member_name(entry.name), Skip("special", "a link, pipe or device")
    # A compressor's checksum comes last.
    while stream.read(_BLOCK):
        pass


def _explained(read: Read) -> Read:
    def reading(size: int) -> bytes:
        with _explaining("tar"):
            return read(size)

    return reading


def _member_name(name: str) -> str:
    """A member's name as a normalized relative path. Only ever a label: nothing is written under it."""
    # tarfile keeps bytes that are not UTF-8 as surrogates, and replacing those would make different names alike.
    name = name[:_MOST_NAME_CHARS].encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    return posixpath.normpath("/" + name.replace("\\", "/").replace("\0", "")).lstrip("/")
