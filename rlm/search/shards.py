"""The layout of one tantivy index, of which a session's index has one or more."""

import re
from collections.abc import Collection
from pathlib import Path

import tantivy
from tantivy import FieldType, Occur, Query

from rlm.search.manifest import Manifest
from rlm.search.terms import analyzer, prepare
from rlm.store.documents import Document

COLUMNS = ("doc", "start", "end", "line")
LEAST_WRITER_BYTES = 15_000_000

_FOLDERS = 3


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="rlm")
    for field in ("name", "folder"):
        builder.add_text_field(field, tokenizer_name="rlm", index_option="basic")
    # Signed, because deleting by term does nothing on an unsigned field.
    for field in COLUMNS:
        builder.add_integer_field(field, indexed=field == "doc", fast=True)
    return builder.build()


SCHEMA = _schema()


def create(folder: Path) -> None:
    folder.mkdir()
    tantivy.Index(SCHEMA, str(folder))


def open_shard(folder: Path) -> tantivy.Index:
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    index.register_tokenizer("rlm", analyzer())
    return index


def path_words(document: Document) -> tuple[str, str]:
    """Its nearest folders and its name, as they are indexed."""
    *folders, name = re.split(r"[/\\]", document.source)
    return prepare(" ".join(folders[-_FOLDERS:])), prepare(name)


def passage(label: int, path: tuple[str, str], start: int, line: int, text: str) -> tantivy.Document:
    entry = tantivy.Document()
    entry.add_text("text", prepare(text))
    entry.add_text("folder", path[0])
    if start == 0:
        entry.add_text("name", path[1])
    entry.add_integer("doc", label)
    entry.add_integer("start", start)
    entry.add_integer("end", start + len(text))
    entry.add_integer("line", line)
    return entry


def among(manifest: Manifest, seqs: Collection[int]) -> Query:
    """Matches the passages of these documents, and adds nothing to a score."""
    labels = [manifest.label(seq) for seq in seqs if seq in manifest.whole or seq in manifest.begun]
    return Query.const_score_query(Query.term_set_query(SCHEMA, "doc", labels), 0.0)


def recorded(manifest: Manifest, seqs: Collection[int]) -> Query:
    """Matches those passages of these documents that the manifest answers for, and adds nothing to a score."""
    parts = [among(manifest, manifest.whole.intersection(seqs))]
    for seq in manifest.begun.keys() & seqs:
        before = Query.range_query(SCHEMA, "start", FieldType.Integer, 0, manifest.begun[seq][0], include_upper=False)
        parts.append(among(manifest, [seq]).and_must_match(before))
    return Query.const_score_query(Query.boolean_query([(Occur.Should, part) for part in parts]), 0.0)
