"""Gathers the documents that a new run will read."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any

from rlm.api.options import StartOptions
from rlm.errors import UsageError
from rlm.ingest.logs import oldest_first
from rlm.ingest.skips import ICON, TEXTLESS
from rlm.runs.skips import count_kinds, left_out_pictures
from rlm.runs.spec import RunSpec
from rlm.search.index import Progress
from rlm.store import blobs, documents, runs
from rlm.store.database import new_id
from rlm.store.documents import Document
from rlm.world.corpus import Corpus
from rlm.world.load.frames import json_lines
from rlm.world.load.rotation import renamed
from rlm.world.load.sources import Loaded, Text, fingerprint, first_of
from rlm.world.scope import Scope
from rlm.world.workspace import Workspace

_REASONS_SHOWN = 3


async def load_sources(
    world: Workspace,
    options: StartOptions,
    name: str | None,
    before: runs.RunRow | None,
    spec: RunSpec,
    progress: Progress,
    starting: ExitStack,
) -> Corpus:
    """Loads the sources into the session `name`, or one kept for them, and notes in the spec what was left out."""
    located, filters = options.sources, options.filters
    with world.filling(name or fingerprint(located, filters), named=bool(name), starting=starting) as session:
        loaded = await asyncio.to_thread(
            session.load_located, located, filters, options.encoding, progress, table=options.table
        )
    held = _documents(session, loaded, before, whole_session=bool(name))
    if not any(document.chars for document in held):
        raise UsageError(_why_empty(located, loaded, name))
    spec.skipped = [*spec.skipped, *loaded.skipped]
    spec.warnings = list(loaded.warnings)
    if loaded.skipped:
        spec.warnings.append(f"Left out of the corpus: {count_kinds(loaded.skipped)}. --json lists them.")
    unread = [skip for skip in left_out_pictures(loaded.skipped) if skip.reason not in (ICON, TEXTLESS)]
    for reason, _ in Counter(skip.reason for skip in unread).most_common(_REASONS_SHOWN):
        spec.warnings.append(f"Not read: {first_of([skip for skip in unread if skip.reason == reason])}.")
    seqs = [document.seq for document in oldest_first(held, lambda document: document.source)]
    return Corpus(world.store, session.id, seqs, progress, settings=world.settings)


async def store_items(
    world: Workspace, items: Iterable[Any], executor: Executor | None, progress: Progress, starting: ExitStack
) -> Corpus:
    """Stores Python values as JSON Lines, so that a map of them streams and can be resumed.

    `executor` consumes them: an iterable such as a database cursor belongs to its own thread.
    """

    def store() -> Corpus:
        with world.filling(new_id("items:"), named=False, starting=starting) as session:
            staged = blobs.stage(world.store, (block.encode() for block in json_lines(items)))
            held = documents.add(world.store, session.id, [documents.Draft("items", staged)])
        return Corpus(world.store, session.id, [document.seq for document in held], progress)

    return await asyncio.get_running_loop().run_in_executor(executor, store) if executor else store()


def _documents(session: Scope, loaded: Loaded, before: runs.RunRow | None, *, whole_session: bool) -> list[Document]:
    store = session.store
    if before:
        earlier = documents.by_seq(store, runs.document_seqs(store, before.id))
        moved = set(renamed(store, loaded.documents, earlier))
        return list({doc.lineage or doc.id: doc for doc in (*earlier, *loaded.documents) if doc not in moved}.values())
    if whole_session:
        return session.corpus().documents
    # A session that stands for a set of paths mirrors them: what is no longer there is retired.
    present = {document.seq for document in loaded.documents}
    documents.retire(store, session.id, set(documents.current_seqs(store, session.id)) - present)
    return loaded.documents


def _why_empty(located: Sequence[str | Text], loaded: Loaded, session: str | None) -> str:
    if not located:
        return f'Session "{session}" holds no text. Add some with rlm load, or name a source.'
    if not loaded.skipped:
        return "The sources are empty, so there is nothing to read. Check the paths."
    first = loaded.skipped[0]
    return (
        f"The sources hold no text that rlm can read. Skipped: {count_kinds(loaded.skipped)}, "
        f"such as {first.source} ({first.reason}). Name other files, or loosen the filters."
    )
