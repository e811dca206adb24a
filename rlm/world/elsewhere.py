"""Says where else to look, when a search has found nothing but did not cover all that is stored."""

from collections.abc import Iterable

from rlm.digest.page import clip
from rlm.store import documents, sessions
from rlm.store.documents import Document
from rlm.world.corpus import Corpus

_NAMED = 3
_RECENT_SESSIONS = 50


def places(corpus: Corpus, searched: Iterable[Document] | None = None) -> list[str]:
    """A warning for each place that was left out. No `searched` means all of the corpus."""
    seqs = corpus.seqs if searched is None else [document.seq for document in searched]
    return [warning for warning in (_stored_outputs(corpus, set(seqs)), _other_sessions(corpus)) if warning]


def _stored_outputs(corpus: Corpus, searched: set[int]) -> str:
    seqs = [seq for seq in documents.capture_seqs(corpus.store, corpus.session_id) if seq not in searched]
    if not seqs:
        return ""
    latest = documents.by_seq(corpus.store, seqs[::-1][:_NAMED])
    named = ", ".join(f"{document.id} ({clip(document.source, 60)})" for document in latest)
    more = f", and {len(seqs) - _NAMED:,} more that rlm.docs.list gives" if len(seqs) > _NAMED else ""
    return f"These stored outputs were not searched: {named}{more}. To search them, name them in doc_ids."


def _other_sessions(corpus: Corpus) -> str:
    """A warning that names other sessions with text.

    A call that names no session gets the project's, though the text may be in a conversation's or a named one.
    """
    store = corpus.store
    if not (sessions.get(store, corpus.session_id).alias or "").startswith(sessions.PROJECT_ALIAS):
        return ""
    others = (row for row in sessions.every(store, _RECENT_SESSIONS) if row.id != corpus.session_id)
    holding = [row for row in others if documents.listed_seqs(store, row.id, "")][:_NAMED]
    if not holding:
        return ""
    named = ", ".join(f'{row.id} ("{clip(row.name, 40)}")' if row.name else row.id for row in holding)
    return (
        f"Only the project's session was searched. The latest others that hold text are {named}. "
        "Give one as session_id, or a digest's doc_id in doc_ids; rlm.session.list gives the rest."
    )
