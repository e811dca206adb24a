"""Hands a superseded document's passages on to a version that begins alike, so that only the rest is indexed."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tantivy import FieldType, Query

from rlm.search import shards
from rlm.search.manifest import Manifest
from rlm.search.passages import PASSAGE_CHARS, cut
from rlm.store import documents
from rlm.store.blobs import CHECKPOINT_BYTES
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.growth import shared_starts
from rlm.store.text import StoredText


def inherit(store: Store, folder: Path, manifest: Manifest, adding: Sequence[Document], keep: Collection[int]) -> None:
    """Hands superseded documents' passages on to the new versions that begin alike.

    Changes the manifest, and leaves it dirty: a prune then drops the passages after the common start.
    """
    heirs = [doc for doc in adding if doc.size > CHECKPOINT_BYTES and doc.seq not in manifest.begun]
    spare = documents.by_seq(store, sorted(manifest.held.difference(keep))) if heirs else []
    # Every passage holds the names of its folders.
    waiting = {(document.hash, shards.path_words(document)[0]): document for document in spare}
    paths = [folder / manifest.generation / name for name in manifest.shards]
    for heir in heirs:
        place, name = shards.path_words(heir)
        for digest, chars in _starts(store, heir) if waiting else ():
            earlier = waiting.pop((digest, place), None)
            resume = earlier and _resume_point(paths, manifest, earlier.seq, chars)
            if earlier and resume:
                manifest.hand_on(earlier.seq, heir.seq, resume)
                if name != shards.path_words(earlier)[1]:
                    _rename(store, paths, manifest, heir)
                break


def _starts(store: Store, document: Document) -> Iterator[tuple[str, int]]:
    yield document.hash, document.chars
    yield from ((shared.hash, shared.chars) for shared in shared_starts(store, document))


def _resume_point(paths: Sequence[Path], manifest: Manifest, seq: int, chars: int) -> tuple[int, int] | None:
    """The offset and line of a late passage, such that all before it were cut from the common start alone."""
    latest = min(chars, manifest.begun.get(seq, (chars, 1))[0]) - PASSAGE_CHARS
    query = _starting(manifest, seq, max(1, latest - PASSAGE_CHARS), latest)
    for path in reversed(paths):
        searcher = shards.open_shard(path).searcher()
        if found := [address for _, address in searcher.search(query, 1).hits]:
            (start,), (line,) = (searcher.fast_field_values(field, found) for field in ("start", "line"))
            return int(start or 0), int(line or 1)
    return None


def _rename(store: Store, paths: Sequence[Path], manifest: Manifest, document: Document) -> None:
    """Indexes a document's first passage again, under its new name. A file's name is in its first passage."""
    query = _starting(manifest, document.seq, 0, 0)
    first = next(cut(StoredText(store, document).stream(), PASSAGE_CHARS))
    for index in map(shards.open_shard, paths):
        if index.searcher().search(query, 1).hits:
            writer = index.writer(shards.LEAST_WRITER_BYTES, 1)
            writer.delete_documents_by_query(query)
            writer.add_document(shards.passage(manifest.label(document.seq), shards.path_words(document), *first))
            writer.commit()
            writer.wait_merging_threads()
            return


def _starting(manifest: Manifest, seq: int, first: int, last: int) -> Query:
    within = Query.range_query(shards.SCHEMA, "start", FieldType.Integer, first, last)
    return shards.among(manifest, [seq]).and_must_match(within)
