import bz2
import gzip
import io
import lzma
import os
import re
import select
import signal
import struct
import subprocess
import sys
import tarfile
import time
import tracemalloc
import zipfile

import pytest

from rlm.ingest import archives
from rlm.world.load import extracting
from rlm.world.workspace import Workspace
from tests.ingest.test_archives import TEXT, tarred, zipped

linux = pytest.mark.skipif(sys.platform != "linux", reason="the kernel enforces these limits")
PACKINGS = [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def understated(method, size):
    """A zip of this many letters, which says that it holds 100."""
    data = bytearray(zipped({"a.txt": b"a" * size}, method))
    for at in (22, data.rindex(b"PK\x01\x02") + 24):
        struct.pack_into("<I", data, at, 100)
    return bytes(data)


def long_header(kind, size):
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = kind, size
    return gzip.compress(header.tobuf(tarfile.GNU_FORMAT) + b"a" * size + tarred({"a.txt": b"a"}), 1)


def wide_dictionary():
    data = bytearray(lzma.compress(b"text\n", check=lzma.CHECK_NONE))
    data[16] = 38
    struct.pack_into("<I", data, 20, zipfile.crc32(data[12:20]))
    return bytes(data)


def global_attributes():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", pax_headers={f"k{n}": "" for n in range(200)}) as tar:
        tar.addfile(tarfile.TarInfo("a.txt"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("bad.zip", lambda: understated(zipfile.ZIP_BZIP2, 2**24), "size and checksum that it declares"),
        ("bad.zip", lambda: understated(zipfile.ZIP_LZMA, 2**24), "size and checksum that it declares"),
        ("bad.tgz", lambda: long_header(tarfile.GNUTYPE_LONGNAME, 2**24), "header takes over 256 KB"),
        ("bad.tgz", lambda: long_header(tarfile.XHDTYPE, 2**24), "header takes over 256 KB"),
        ("bad.tar", global_attributes, "global attributes"),
        ("bad.xz", wide_dictionary, "needs too much memory"),
    ],
)
def test_a_bomb_is_refused_unexpanded_and_its_neighbour_loads(session, tmp_path, name, make, reason):
    (tmp_path / name).write_bytes(make())
    (tmp_path / "good.txt").write_text("good")
    tracemalloc.start()
    try:
        result = session.load([tmp_path / name, tmp_path / "good.txt"])
        assert tracemalloc.get_traced_memory()[1] < 14 * 2**20
    finally:
        tracemalloc.stop()
    assert [document.source for document in result.loaded] == [str(tmp_path / "good.txt")]
    assert reason in result.errors[0]


def test_a_long_list_of_members_is_refused_unread(session, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_MOST_ZIP_DIRECTORY_BYTES", 1000)
    (tmp_path / "a.zip").write_bytes(zipped({f"{number}.txt": "a" for number in range(100)}))
    assert "list of members is too long" in session.load(tmp_path / "a.zip").errors[0]


@pytest.mark.parametrize(
    "pack",
    [
        *(lambda data, method=method: zipped({"a.txt": data}, method) for method in PACKINGS),
        lambda data: lzma.compress(data[:1000], preset=0) + b"\0" * 4 + lzma.compress(data[1000:], preset=0),
        lambda data: bz2.compress(tarred({"skipped.png": b"\x89PNG\r\n\x1a\n\0" * 2**18, "n" * 3000: data}), 1),
    ],
)
def test_honest_archives_load_whole(session, tmp_path, pack):
    (tmp_path / "packed").write_bytes(pack((TEXT * 4).encode()))
    (loaded,) = session.load(tmp_path / "packed").loaded
    assert session.peek(loaded.doc_id).content == TEXT * 4


def misbehave(path, format, out, encoding):
    """Does to its process what a file that no parser was ready for would."""
    with open(path) as file:
        order = file.read()
    if "memory" in order:
        bytearray(700 * 2**20)
    if "hang" in order:
        with open(path + ".pid", "w") as file:
            file.write(str(os.getpid()))
        re.match("(a+)+$", "a" * 99 + "b")
    with open(out, "w") as file:
        while "write" in order:
            try:
                file.write("a" * 2**16)
            except OSError as error:
                raise archives.Skip("unreadable", "damaged") from error
        file.write("fine")
    return {"marks": [], "gaps": [], "warnings": []}


@linux
@pytest.mark.slow
def test_any_parser_is_stopped_at_the_limits_of_memory_and_size(home, tmp_path, monkeypatch):
    monkeypatch.setattr(extracting, "EXTRACT", f"{__name__}:misbehave")
    (home / "config.yaml").write_text("max_file_size_mb: 1\nmax_concurrent_loads: 1")
    paths = [tmp_path / f"{order}.html" for order in ("memory", "write", "good")]
    for path in paths:
        path.write_text(f"<html>{path.stem}")
    with Workspace() as world:
        result = world.session("s").load(paths)
    assert [document.source for document in result.loaded] == [str(paths[2])]
    assert "max_extract_memory_mb" in result.errors[0] and "over max_file_size_mb, which is 1" in result.errors[1]


@linux
def test_a_parser_that_holds_the_gil_ends_when_rlm_is_killed(tmp_path):
    (page := tmp_path / "a.html").write_text("hang")
    call = f"Workers().call('{__name__}:misbehave', [{str(page)!r}, 0, 0, 0], 600)"
    code = f"import sys; sys.path[:] = {sys.path!r}; from rlm.ingest.workers import Workers; {call}"
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        while not (written := tmp_path / "a.html.pid").exists() or not written.read_text():
            assert parent.poll() is None
            time.sleep(0.02)
        worker = os.pidfd_open(int(written.read_text()))
        parent.kill()
    try:
        assert select.select([worker], [], [], 10)[0]
    except AssertionError:
        signal.pidfd_send_signal(worker, signal.SIGKILL)
        raise
    finally:
        os.close(worker)
