import bz2
import gzip
import io
import json
import lzma
import os
import random
import tarfile
import time
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlm.ingest.escapes import unescaped
from rlm.world.load import extracting
from rlm.world.workspace import Workspace

TEXT = "".join(f"line {number} Größe\n" for number in range(20_000))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def load(session, tmp_path):
    def loaded(name, data, **options):
        (tmp_path / name).write_bytes(data)
        result = session.load(tmp_path / name, **options)
        texts = {os.path.relpath(doc.source, tmp_path): session.peek(doc.doc_id).content for doc in result.loaded}
        return texts, {os.path.relpath(skip.source, tmp_path): skip.reason for skip in result.skipped}

    return loaded


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_file_is_its_text_whatever_its_name(load, compress):
    data = TEXT[:5000].encode("utf-16")
    assert load("app.log.1", compress(data[:100]) + compress(data[100:])) == ({"app.log.1": TEXT[:5000]}, {})


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: gzip.compress(tarred(members))])
def test_members_are_documents_and_the_folder_rules_hold_within(load, session, pack):
    members = {
        "logs/app.log": b"now",
        "../logs/app.log.1.gz": gzip.compress(TEXT.encode()),
        "inner.zip": zipped({"deep/page.html": "<p>the valve</p>"}),
        ".env": b"KEY=1",
        "server": b"-----BEGIN OPENSSH " + b"PRIVATE KEY-----\nabc",
        "blob.bin": bytes(range(256)),
        "skip.tmp": b"x",
    }
    texts, skipped = load("a", pack(members), exclude=["*.tmp"])
    assert texts.pop("a!/inner.zip!/deep/page.html").strip() == "the valve"
    assert texts == {"a!/logs/app.log": "now", "a!/logs/app.log.1.gz": TEXT}
    assert sorted(skipped) == ["a!/.env", "a!/blob.bin", "a!/server", "a!/skip.tmp"]
    (match,) = session.search("line 777 ", method="literal").matches
    assert (match.source.rpartition("!/")[2], match.line, match.stale) == ("logs/app.log.1.gz", 778, False)
    assert session.corpus().documents[0].source.endswith("app.log.1.gz")


def test_an_unchanged_archive_is_not_opened_and_a_changed_one_drops_its_old_members(session, tmp_path):
    path = tmp_path / "a.zip"
    path.write_bytes(zipped({"a.txt": "one", "b.txt": "two", ".env": "x"}))
    while time.time() - path.stat().st_ctime < 0.1:
        time.sleep(0.02)
    first, read = session.load(path), []
    again = session.load(path, progress=lambda label, done, total: read.append(done))
    assert (again.loaded, again.skipped, again.unchanged, sum(read)) == (first.loaded, first.skipped, 2, 0)
    assert session.load(path, include=["a.*"]).total_loaded == 1
    path.write_bytes(zipped({"b.txt": "two"}))
    session.load(path)
    assert (session.info().document_count, session.search("one").matches) == (1, [])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.gz", gzip.compress(TEXT.encode())[:-500], "truncated gzip"),
        ("a.xz", lzma.compress(b"x" * 999)[:-9], "truncated xz"),
        ("a.zip", zipped({"a.txt": TEXT})[:-50], "truncated zip"),
        ("a.tar", tarred({"a": b"1", "b": b"2"})[:1200], "truncated tar"),
        ("a.tgz", gzip.compress(tarred({"a": b"1"}))[:-8] + b"12345678", "damaged gzip"),
        ("a.zip", bytes(range(256)), "named .zip"),
        ("a.zst", b"\x28\xb5\x2f\xfd\0\0", "a truncated zstd file"),
        ("a.gz", gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"x"))))), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_reported_with_its_cause(load, name, data, cause):
    assert cause in load(name, data)[1][name]


def test_an_encrypted_member_is_reported_and_the_rest_loads(load):
    data = bytearray(zipped({"locked.txt": "secret", "open.txt": "fine"}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    texts, skipped = load("a.zip", bytes(data))
    assert texts == {"a.zip!/open.txt": "fine"} and "encrypted" in skipped["a.zip!/locked.txt"]


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"a": data}), lambda data: bz2.compress(tarred({"a": data}))]
)
def test_a_bomb_is_refused_and_leaves_nothing(load, home, monkeypatch, pack):
    monkeypatch.setattr("rlm.ingest.archives._FREE_BYTES", 2**20)
    texts, skipped = load("bomb", pack(b"a" * 8_000_000))
    assert texts == {} and "max_archive_ratio" in skipped["bomb"]
    assert list(home.glob("world/incoming/*")) == []


def test_damaged_archives_raise_nothing(load):
    members, rng = {"a.txt": TEXT[:900].encode(), "b.gz": gzip.compress(b"inner")}, random.Random(0)
    samples = [
        zipped(members),
        zipped(members, zipfile.ZIP_LZMA),
        tarred(members)[:4096],
        lzma.compress(tarred(members)),
    ]
    for sample in [*samples, bz2.compress(tarred(members)), gzip.compress(zipped(members))] * 40:
        data = bytearray(sample[: rng.randrange(len(sample) // 2, 2 * len(sample))])
        for _ in range(rng.randrange(4)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        assert any(load("damaged", bytes(data)))


@given(st.lists(st.text('a\\u"\n語😀é\u2028\ud83d\0', max_size=9), max_size=5), st.integers(1, 20))
def test_json_escapes_are_spelled_out_and_the_json_is_the_same(values, size):
    data = json.dumps(values).encode()
    text = b"".join(unescaped(data[at : at + size] for at in range(0, len(data), size))).decode()
    assert json.loads(text) == json.loads(data) and len(text.splitlines()) == 1
    assert [text.count(letter) for letter in "語😀é"] == ["".join(values).count(letter) for letter in "語😀é"]


def test_escaped_japanese_can_be_searched(load, session):
    load("events.jsonl", b"{}\n" + json.dumps({"note": "胸の圧迫"}).encode())
    assert [session.search("圧迫", method=method).total_matches for method in ("bm25", "literal")] == [1, 1]


def misbehave(path, *rest):
    """A parser that crashes or hangs on some files."""
    from rlm.ingest.formats.extraction import extract

    if "crash" in os.path.basename(path):
        os.abort()
    time.sleep(100 * ("hang" in os.path.basename(path)))
    return extract(path, *rest)


@pytest.mark.slow
def test_a_parser_that_crashes_or_hangs_stops_only_its_file(configure, monkeypatch, tmp_path):
    configure(max_extract_seconds=4)
    monkeypatch.setattr(extracting, "EXTRACT", f"{__name__}:misbehave")
    for name in ("a-hang", "b-crash", "c", "d"):
        (tmp_path / f"{name}.html").write_text(f"<p>{name}</p>")
    with Workspace() as world:
        result = world.session("s").load(tmp_path)
    assert [os.path.basename(document.source) for document in result.loaded] == ["c.html", "d.html"]
    assert ["ran over 4 s" in result.errors[0], "crashed" in result.errors[1]] == [True, True]


def test_members_whose_names_are_alike_or_not_utf8_all_load(load):
    names = [name.encode("shift-jis").decode("utf-8", "surrogateescape") for name in ("議事.txt", "報告.txt")]
    texts, skipped = load("a.tar", tarred({"a": b"1", "./a": b"2", "a (2)": b"3", names[0]: b"4", names[1]: b"5"}))
    assert (sorted(texts.values()), skipped) == (list("12345"), {})


def test_a_member_that_is_nested_too_deeply_does_not_stop_the_others(load):
    deep = gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"x"))))
    texts, skipped = load("a.zip", zipped({"deep.gz": deep, "z.txt": "after"}))
    assert texts == {"a.zip!/z.txt": "after"} and "nested" in skipped["a.zip!/deep.gz"]


def test_only_what_an_archive_no_longer_holds_leaves_the_session(load, session):
    def held():
        return sorted(document.source.rpartition("/")[2] for document in session.corpus().documents)

    members = {"a.md": b"1", "b.py": b"2", "inner.tar": tarred({"c.md": b"3"})}
    load("a.tar", tarred(members), include=["*.md", "*.tar"])
    load("a.tar", tarred(members), include=["*.py"])
    assert held() == ["a.md", "b.py", "c.md"]
    load("a.tar", tarred(members)[:1200])
    assert held() == ["a.md", "b.py", "c.md"]
    load("a.tar", tarred({"a.md": b"1"}))
    assert held() == ["a.md"]
    load("a.tar", zipped({}))
    assert held() == []


def test_a_package_that_is_named_beside_its_folder_is_not_called_skipped(session, tmp_path):
    (tmp_path / "a.jar").write_bytes(zipped({"a.txt": "one"}))
    result = session.load([tmp_path, tmp_path / "a.jar"])
    assert (result.total_loaded, result.skipped) == (1, [])


def test_a_piped_archive_is_no_new_version_of_the_last(session, monkeypatch):
    for text in ("one", "two"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(zipped({"app.log": text}))))
        session.load("-")
    assert session.info().document_count == 2
