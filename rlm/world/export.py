"""Writes a session's findings to a folder: a manifest, the artifacts, their source spans and the trace, all masked."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rlm.digest.masking import mask, mask_field, mask_stream
from rlm.errors import StoreError, UsageError
from rlm.ingest.paths import source_name
from rlm.store import artifacts, documents, files, tool_calls
from rlm.store.database import new_id
from rlm.store.packs import is_pack, spans_under
from rlm.store.text import StoredText
from rlm.version import __version__
from rlm.world.load.sources import describe
from rlm.world.results import Exported, timestamp
from rlm.world.scope import Scope

_FORMAT = 1


def export(session: Scope, target: str | os.PathLike[str]) -> Exported:
    """Writes a manifest, the artifacts, their spans and the trace to a folder, which appears whole or not at all."""
    folder = Path(os.path.realpath(os.path.expanduser(target)))
    draft = folder.parent / f".{folder.name}.{new_id('x')}"
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is not an empty folder, and an export overwrites nothing. Name a new folder.")
        draft.mkdir(parents=True)
        counts = _write(session, draft)
        if folder.exists():
            # It may be someone's working directory, so it stays. The manifest comes last.
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == "manifest.json"):
                shutil.move(entry, folder)
        else:
            files.replace(draft, folder)
    except OSError as error:
        raise StoreError(
            f"Cannot write {folder}: {error.strerror}. Name a writable folder on a disk with room."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Exported(session_id=session.id, path=source_name(str(folder)), **counts)


def _write(session: Scope, folder: Path) -> dict[str, Any]:
    store = session.store
    (folder / "artifacts").mkdir()
    (folder / "spans").mkdir()
    held = {document.id: document for document in documents.current(store, session.id)}
    listed, sources = [], {}
    for row in artifacts.listing(store, session.id):
        artifact = session.artifact(row.id).model_dump(exclude={"truncated", "next", "next_offset", "content_json"})
        _write_json(folder / "artifacts" / f"{row.id}.json", artifact)
        entry = {"artifact_id": row.id, "type": row.type, "span_id": row.span_id, "file": f"artifacts/{row.id}.json"}
        cited = spans_under(store, row.span_id) if row.span_id else []
        listed.append(entry | {"packed": [span.id for span in cited]} if is_pack(row.span_id or "") else entry)
        for span in cited:
            if span.id in sources:
                continue
            text = StoredText(store, held.setdefault(span.doc_id, session.document(span.doc_id)))
            masked = _write_text(folder / "spans" / f"{span.id}.txt", text.stream(span.start, span.end))
            sources[span.id] = {
                "span_id": span.id,
                "span": {"doc_id": span.doc_id, "start": span.start, "end": span.end},
                "source": text.document.source,
                "line": text.line_at(span.start),
                "content_hash": span.hash,
                "masked": masked,
                "file": f"spans/{span.id}.txt",
            }
    calls = 0
    with open(folder / "trace.jsonl", "w", encoding="utf-8", newline="") as file:
        for call in tool_calls.trace(store, session.id):
            file.write(json.dumps(_masked(json.loads(call)), ensure_ascii=False) + "\n")
            calls += 1
    manifest = {
        "format": _FORMAT,
        "rlm_version": __version__,
        "exported_at": timestamp(time.time()),
        "session": session.info().model_dump(exclude={"truncated", "next"}),
        "documents": [describe(document).model_dump() for document in held.values()],
        "artifacts": listed,
        "spans": list(sources.values()),
    }
    _write_json(folder / "manifest.json", manifest)
    return {"documents": len(held), "artifacts": len(listed), "spans": len(sources), "tool_calls": calls}


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(_masked(value), ensure_ascii=False, indent=2) + "\n", encoding="utf-8", newline="")


def _write_text(path: Path, pieces: Iterable[str]) -> bool:
    """Writes the text, masked. Returns whether masking changed it, so that the file no longer has the span's hash."""
    original, written = hashlib.sha256(), hashlib.sha256()

    def hashed() -> Iterator[str]:
        for piece in pieces:
            original.update(piece.encode())
            yield piece

    with open(path, "wb") as file:
        for data in map(str.encode, mask_stream(hashed())):
            written.update(data)
            file.write(data)
    return original.digest() != written.digest()


def _masked(value: object, name: str = "") -> object:
    """The value with its credentials masked.

    Strings are masked one by one, since masking the serialised text could break its syntax.
    """
    if isinstance(value, str):
        return mask_field(name, value)
    if isinstance(value, list | tuple):
        return [_masked(item, name) for item in value]
    if not isinstance(value, dict):
        return value
    members: dict[str, object] = {}
    for key, item in value.items():
        shown = mask(key)
        members[f"{shown} #{len(members) + 1}" if shown in members else shown] = _masked(item, key)
    return members
