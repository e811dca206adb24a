"""Shares many documents out among subagents, and gathers what they have found."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rlm.errors import UsageError
from rlm.search.index import Progress
from rlm.store import artifacts, documents, packs, spans
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText
from rlm.world import chunking
from rlm.world.corpus import Corpus
from rlm.world.results import Share
from rlm.world.scope import Scope

# A reader pays for each span's heading as well, so a pack of many tiny spans must hold less text.
_HEADING_CHARS = 100

_Piece = tuple[Document, spans.Span]


def chosen(session: Scope, doc_ids: Sequence[str], path: str | None) -> list[Document]:
    """The documents with these ids, or all current ones, whose source matches the path if there is one."""
    named = [session.document(doc_id).seq for doc_id in dict.fromkeys(doc_ids)]
    found = (Corpus(session.store, session.id, named) if named else session.corpus()).under(path or "")
    if not found:
        raise UsageError(f'There is nothing to cut: no source matches "{path or "*"}". rlm.docs.list gives them.')
    return found


def share_out(store: Store, held: Sequence[Document], strategy: chunking.Strategy, progress: Progress) -> list[Share]:
    """Cuts each document, then packs neighbours while together they are within `chunk_size` characters."""
    if strategy.chunk_size < 1:
        raise UsageError("chunk_size must be positive: it is also the most that is packed under one id.")
    pieces: list[_Piece] = []
    shares = []
    ids_by_document: dict[Document, list[str]] = {}
    for document in held:
        ids, _ = chunking.chunk(store, document, strategy, reuse=True, progress=progress)
        pieces += [(document, span) for span_id in ids if (span := spans.find(store, span_id))]
        if len(pieces) > chunking.MOST_CHUNKS:
            raise UsageError(f"That makes more than {chunking.MOST_CHUNKS:,} chunks. Use larger ones, or fewer files.")
    with store.transaction():
        for index, group in enumerate(_packed(pieces, strategy.chunk_size)):
            ids = [span.id for _, span in group]
            share_id = ids[0] if len(ids) == 1 else packs.add(store, held[0].session, ids)
            sources = list(dict.fromkeys(document for document, _ in group))
            for document in sources:
                ids_by_document.setdefault(document, []).append(share_id)
            chars = sum(span.end - span.start for _, span in group)
            shares.append(
                Share(
                    span_id=share_id, index=index, length_chars=chars, documents=len(sources), source=sources[0].source
                )
            )
        for document, ids in ids_by_document.items():
            spans.keep_chunking(store, document, "packed", ids)
    return shares


def _packed(pieces: Iterable[_Piece], most: int) -> Iterator[list[_Piece]]:
    group: list[_Piece] = []
    chars = 0
    for document, span in pieces:
        length = span.end - span.start + _HEADING_CHARS
        if group and chars + length > most:
            yield group
            group, chars = [], 0
        group.append((document, span))
        chars += length
    if group:
        yield group


def unanswered(store: Store, session_id: str, type: str | None) -> list[str]:
    """The ids, from each document's latest cut, that have no artifact of this type.

    A pack is answered by an artifact of its own, or by one for each of its spans.
    """
    handed_out = spans.latest_chunks(store, documents.listed_seqs(store, session_id, ""))
    if not handed_out:
        raise UsageError("Nothing in this session has been chunked, so no span can be missing. Use rlm.chunk.create.")
    answered = {row.span_id for row in artifacts.listing(store, session_id, type=type)}

    def is_answered(share_id: str) -> bool:
        return share_id in answered or all(span.id in answered for span in packs.spans_under(store, share_id))

    return [share_id for share_id in handed_out if not is_answered(share_id)]


def findings(store: Store, session_id: str, type: str | None, offset: int, most_chars: int) -> list[dict[str, Any]]:
    """A page of artifacts as plain data, each with the place where its span or pack begins."""
    page = []
    for row in artifacts.listing(store, session_id, type=type)[offset:]:
        content = artifacts.get(store, row.id).content
        finding = {"artifact_id": row.id, "type": row.type, "content": content, "span_id": row.span_id}
        place: dict[str, Any] = dict.fromkeys(("doc_id", "source", "line"))
        for span in packs.spans_under(store, row.span_id or "")[:1]:
            text = StoredText(store, documents.get(store, span.doc_id))
            place = {"doc_id": span.doc_id, "source": text.document.source, "line": text.line_at(span.start)}
        page.append(finding | place)
        most_chars -= len(json.dumps(page[-1]))
        if most_chars <= 0:
            break
    return page
