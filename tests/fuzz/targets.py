"""Puts the parsers that rlm wrote behind functions of bytes. Each must end quickly, with a result or rlm's own error.

An input's first byte chooses among a target's variants, such as file names. The rest is the content.
"""

import bz2
import functools
import gzip
import hashlib
import io
import json
import lzma
import os
import re
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rlm.digest.kinds import classify
from rlm.digest.masking import mask
from rlm.digest.summary import summarize
from rlm.digest.trimming import trim
from rlm.errors import RLMError
from rlm.ingest.archives import Rejoined
from rlm.ingest.formats.extraction import extract
from rlm.ingest.formats.registry import FORMATS
from rlm.ingest.reading import Formatted, Plain, Reader, Stream
from rlm.ingest.skips import Skip
from rlm.ingest.tables import all_columns, is_table, open_table
from rlm.models.protocol import Reply
from rlm.operators.fields import fields_schema
from rlm.operators.instruction import parse_json
from rlm.plans.repl import replies as cells
from rlm.runs.checking import authorship, claims, dates, evidence, figures, numbers, saving_claims, typed
from rlm.runs.quotes import find_quote
from rlm.sql.logs import detection, entries, patterns, repeats, stamps
from rlm.store.blobs import CHECKPOINT_BYTES
from rlm.store.documents import Document
from rlm.store.text import StoredText
from tests import samples
from tests.ingest.test_archives import tarred, zipped

_DOCUMENT_BYTES = 64 * 1024
_MADE = ("pdf", "xls", "html", "ipynb", "eml", "docx", "pptx", "xlsx", "ods", "epub")
_READ_PART = re.compile(
    r"(document|content|styles|numbering|notes|Strings|workbook|presentation|slide1|sheet1)\.|html|opf"
)


class Target(NamedTuple):
    parse: Callable[[object, bytes], None]
    seeds: Callable[[], list[tuple[object, bytes]]]
    """Pairs of a variant and its content."""
    most_bytes: int = CHECKPOINT_BYTES // 4

    @property
    def variants(self):
        return _variants(self.seeds)

    def encoded_seeds(self):
        return [bytes([self.variants.index(variant)]) + data[: self.most_bytes - 1] for variant, data in self.seeds()]

    def __call__(self, data):
        with suppress(Skip, RLMError):
            if data:
                self.parse(self.variants[data[0] % len(self.variants)], data[1:])


@functools.cache
def _variants(seeds):
    return list(dict.fromkeys(variant for variant, _ in seeds()))


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


def _file(name, data):
    (path := Path(_folder().name, name)).write_bytes(data)
    return str(path)


def _stored(name, data):
    """A small text, as if it had been read from the store."""
    text = data.decode(errors="replace")
    body, lines = text.encode(), text.count("\n") + (text[-1:] not in ("", "\n"))
    sizes = hashlib.sha256(body).hexdigest(), len(body), len(text), lines
    stored = StoredText(None, Document(1, "d1", "s1", name, name, True, None, "{}", 1, *sizes))
    stored._body = body
    return stored


def read_stream(name, data):
    def spool(head, read):
        return _file(os.urandom(4).hex(), head + b"".join(iter(lambda: read(2**20), b"")))

    stream = Stream(name, name, Rejoined(data, lambda size: b"").read)
    for part in Reader(spool, lambda *_: None, 2**21, 500).parts(stream):
        if isinstance(part, Plain):
            with suppress(Skip):
                for block in part.blocks:
                    block.decode()
        elif isinstance(part, Formatted):
            os.unlink(part.path)


def stream_seeds():
    members = {"a/b.txt": "Größe\r\n".encode() * 3, "n" * 120 + ".json": b'{"a": "\\u5727\\ud83d"}'}
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    packed = [
        *(zipped(members, method) for method in methods),
        tarred(members)[:5120],
        zipped({"a.zip": zipped(members)}),
    ]
    packed += [compress(b"line\n" * 9) for compress in (gzip.compress, bz2.compress, lzma.compress)]
    texts = ["議事録です。\r\n".encode(encoding) * 9 for encoding in ("utf-8-sig", "utf-16", "utf-32", "shift-jis")]
    mailbox = b"From a@example.org Sat Jan  3 01:05:34 2026\nSubject: One\n\n>From here\n\n" * 2
    return [*(("a", data) for data in [*packed, *texts]), ("a.json", b'["\\u5727\\\\u1"]'), ("a.mbox", mailbox)]


@functools.cache
def _samples():
    """By name: those that the tests build and, with RLM_TEST_DATA, the two smallest real files of each format."""
    made = {f"made.{format}": getattr(samples, format)() for format in _MADE}
    found = {name: data.encode() if isinstance(data, str) else data for name, data in made.items()}
    if folder := os.environ.get("RLM_TEST_DATA"):
        for format in FORMATS:
            real = sorted(Path(folder, "documents").rglob(f"*.{format}"), key=lambda path: path.stat().st_size)
            found |= {path.name: path.read_bytes() for path in real[:2] if path.stat().st_size < _DOCUMENT_BYTES}
    return found


@functools.cache
def _parts(name):
    with zipfile.ZipFile(io.BytesIO(_samples()[name])) as package:
        return {part: package.read(part) for part in package.namelist()}


def read_document(variant, data):
    """Where the format is a package, the content takes the place of one part, or no input would get past the zip."""
    name, part = variant
    content = zipped({**_parts(name), part: data}, zipfile.ZIP_STORED) if part else data
    found = extract(_file(name, content), name.rpartition(".")[2], out := _file("text", b""), None)
    chars = len(Path(out).read_bytes().decode())
    assert json.dumps(found) and all(0 <= mark[0] <= chars for mark in found["marks"])


def document_seeds():
    seeds = []
    for name, data in _samples().items():
        if data.startswith(b"PK"):
            seeds += [((name, part), text) for part, text in _parts(name).items() if _READ_PART.search(part)]
        else:
            seeds.append(((name, ""), data))
    return seeds


def read_table(name, data):
    text = _stored(name, data)
    is_table(text)
    table = open_table(text, None)
    all_columns([table])
    rows = list(table.rows())
    assert all(0 <= row.start <= row.end <= text.document.chars for row in rows)
    if rows:
        assert repr(next(table.rows(rows[-1].start)).values) == repr(rows[-1].values)


def table_seeds():
    return [
        ("a.csv", b'Sales, 2026\n\nid,name,sum\n1,"Ann, ""A""\nB",1.5\n2,Bo,\n\nTotal,,1.5\n'),
        ("a.csv", b"sep=;\n# note\nid;sum;sum\n007;1,5;2\n8;=A1;3;4\n"),
        ("a.tsv", b'a\tb\n1\t"x\n2\ty\\tz\n'),
        ("a.txt", b"a|b\n1|2\n3|4\n"),
        ("a.json", b'{"page": 1, "data": [{"a": {"b": [1, "]"]}}, {"a": null, "c": 1e9}]}'),
        ("a.json", b'[[1, 2], ["\\"", true]]'),
        ("a.jsonl", b'{"a": 1}\n\n{"b": "\\ud83d"}\n[2]\n'),
    ]


def read_log(command, data):
    stored = _stored("app.log", data)
    text = stored.read()
    if log := detection.detect(stored):
        found = entries.parse(text, 1, log.dialect)
        assert all(len(column) == len(found.lines) for column in found.columns.values())
        patterns.patterns_of(found.column("message"))
        thrice = "\n".join([text] * 3)
        counts = repeats.distinct_entries(thrice, 1, log.dialect)[1]
        assert len(entries.parse(thrice, 1, log.dialect).lines) <= sum(counts) <= thrice.count("\n") + 1
        for minute, after in zip(found.column("minute"), found.column("after"), strict=True):
            if minute:
                stamps.epoch_second(minute, after, log.dialect.order)
    assert mask(text).count("\n") == text.count("\n")
    kind = classify(text, command=command)
    assert len(summarize([text[:99], text[99:]], kind, 600).encode()) <= 600
    trim(text, kind, command, 3000)


def log_seeds():
    lines = [
        "2026-03-01 09:00:01,250 ERROR [main] a.B: failed\njava.lang.Error: x\n\tat a.B.c(B.java:1)",
        'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 1\n03/01/26 09:00:01 PM WARN x',
        "Mar  1 09:00:01 host sshd[1]: Failed password=abc for root",
        "<34>1 2026-03-01T09:00:01.003+01:00 host su 1 ID47 - failed",
        '10.0.0.1 - - [01/Mar/2026:09:00:01 -0700] "GET /a HTTP/1.1" 500 12 "-" "curl"',
        '{"ts": 1772355601.5, "level": 50, "msg": "down", "http": {"status": 500}}',
        '{"log": "E0301 09:00:01.000001 1 a.go:1] x\\n", "stream": "stderr", "time": "2026-03-01T09:00:01Z"}',
        'time=2026-03-01T09:00:01Z level=warn msg="a \\"b\\"" n=1',
        "2026-03-01T09:00:01.1Z stdout P 1:M 01 Mar 2026 09:00:01.123 # x",
        "03-01 09:00:01.123  1  2 E Tag: \x1b[31mx\x1b[0m\r100%",
        "#Fields: date time cs-method sc-status\n2026-03-01 09:00:01 GET 200",
        "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b",
        "src/a.py:12:def f():",
        "id,sum\n1,2.5",
        "# Title\n\nclass A:\n    def b(self): pass",
    ]
    seeds = [("", f"{line}\n".encode() * 8) for line in lines]
    outputs = sorted(Path(__file__).parents[1].glob("digest/outputs/*"))
    seeds += [("make test", path.read_bytes()[-3000:]) for path in outputs if path.is_file()]
    return [
        *seeds,
        ("", b'[{"a": [1, {"b": null}]}, {"a": []}]'),
        ("ls -l", b"-rw-r--r-- 1 a a 12 Mar  1 09:00 b\n" * 9),
    ]


def read_reply(variant, data):
    text = data.decode(errors="replace")
    if variant == "fields":
        fields_schema(text)
    elif variant == "json":
        parse_json(text)
    elif variant == "code":
        cells.parse(Reply(text))
        typed.Code().add(text)
        typed.forgives_failed_cite([text])
    elif variant == "quote":
        quote, _, rest = text.partition("\n")
        if quote.strip() and (found := find_quote(quote, rest)):
            assert 0 <= found[0] <= found[1] <= len(rest)
    else:
        for claim in claims.claims(text):
            if claim.form == "marker":
                claims.marked(claim.text)
        some = claims.claims(text)[:20]
        seen = figures.Figures(evidence.Evidence("", [text[len(text) // 3 :]]), [], {1: text[:200]}, [], [])
        written = authorship.Authorship(typed.Literals([text[: len(text) // 2]]), []).answer(text)
        for claim in some:
            if claim.form == "number":
                seen.objection(claim, written)
        for start, end in numbers.figures(text):
            numbers.readings(text[start:end])
        numbers.values(text)
        dates.implied_numbers(text)
        list(saving_claims.unsaved(text, ["a.csv"]))


def reply_seeds():
    code = "n = sum(1 for r in sql('select 1') if r['a'] > 2.5)\nx: int = -3\nn += 1\n"
    code += "FINAL(f'{n:,} of %d' % x + 'a'.format(n))"
    guarded = "try:\n    cite('a')\nexcept Exception:\n    print({'a': [1, *b]})\ndef f(a=1): return a\nanswer = f()"
    answer = 'On 1 March 2026 at 09:01:02, 9,120.5 (12%) or $1.2M, 3e5, -1/2 said "it was down" [1, 2-4] (a.log:12-14).'
    seeds = {
        "code": [code, guarded, "<think>a</think>\n```repl\nprint(1)\n```\nOutput: 1\n~~~python\nFINAL(2)", "FINAL(a)"],
        "json": ['<think>a</think>Here:\n```json\n{"result": [1, "\\ud83d", NaN]}\n```'],
        "answer": [answer, "I saved out/b.csv. Twenty-one of 1.234,5 on 2026-03-01, p. 3:\n> “quoted words here”"],
        "quote": ["it’s a well-known ... fact\nIt's a well-\nknown and **plain** fact."],
        "fields": ["party, days int: the notice, sum float, due date"],
    }
    return [(variant, text.encode()) for variant, texts in seeds.items() for text in texts]


TARGETS = {
    "streams": Target(read_stream, stream_seeds),
    "documents": Target(read_document, document_seeds, _DOCUMENT_BYTES),
    "tables": Target(read_table, table_seeds),
    "logs": Target(read_log, log_seeds),
    "replies": Target(read_reply, reply_seeds),
}
