"""Stores a tool's output exactly as it was, and words its digest and its handle."""

from collections.abc import Iterable, Iterator

from rlm.digest.commands import cut_by
from rlm.digest.masking import mask
from rlm.digest.summary import summarize
from rlm.hooks.conversation import shell_command
from rlm.hosts.events import Dialect, Event
from rlm.store import blobs, documents
from rlm.store.database import Store, valid_text
from rlm.store.documents import Document
from rlm.store.hook_state import HookState, file_name
from rlm.store.text import StoredText

DIGEST_BYTES = 2400
EVIDENCE_BYTES = 6000
"""For a test run or a build, where its failures or its summary need more."""
SAMPLE_CHARS = 64 * 1024

_BLOCK = 2**20
_SOURCE_CHARS = 500
_WORDING_BYTES = 700
_WORTHWHILE_SHARE = 0.7


def encoded(text: str) -> Iterator[bytes]:
    text = valid_text(text)
    return (text[at : at + _BLOCK].encode() for at in range(0, len(text), _BLOCK))


def label(tool: str, subject: str) -> str:
    """A capture's source, by which it is found again."""
    return f"{tool}: {mask(subject)[:_SOURCE_CHARS]}"


def lineage(tool: str, subject: str, folder: str) -> str:
    """The key that a capture shares with its reruns. A hash, since a command can hold a credential."""
    import hashlib

    return "capture:" + hashlib.sha256(f"{tool}\0{subject}\0{folder}".encode("utf-8", "replace")).hexdigest()[:32]


def keep(store: Store, session_id: str, blocks: Iterable[bytes], source: str, key: str, stamp: str | None) -> Document:
    draft = documents.Draft(source, blobs.stage(store, blocks), key, stamp, {"capture": True})
    return documents.add(store, session_id, [draft])[0]


def note_failure(state: HookState, command: str, first: str, last: str) -> None:
    """Keeps a failure's first and last lines, for the note that follows compaction."""
    error = mask(" ... ".join(filter(None, dict.fromkeys((first, last)))))[:200]
    state.mark("failed", command)
    state.add("failure", key=file_name(command), command=mask(command)[:200], error=error)


def trimmed(text: str, kind: str, command: str) -> str | None:
    """The text without what is routine, if that saves enough to be worth the risk of a second call."""
    from rlm.digest.trimming import trim

    shorter = trim(text, kind, command, EVIDENCE_BYTES - _WORDING_BYTES)
    return shorter if shorter and len(shorter) + _WORDING_BYTES <= _WORTHWHILE_SHARE * len(text) else None


def digest(
    store: Store,
    document: Document,
    kind: str,
    *,
    body: str | None = None,
    command: str = "",
    before: str = "",
    after: str = "",
    event: Event | None = None,
    most: int = DIGEST_BYTES,
) -> str:
    """The body, or else a summary, with its handle.

    Worded as facts: a model may refuse what reads like an order from inside a tool's output.
    """
    cut = event and event.cut
    held = "The host cut this output: only the part that it kept is stored," if cut else "The output is stored"
    if cutter := cut_by(command) or ("a limit" if event and event.arguments.get("head_limit") else ""):
        before += f" It went through {cutter}, so rlm's counts are of that part and may not be totals."
    opening = f"[rlm digest. {held} as doc_id={document.id}.{before}]\n"
    closing = f"\n[{_ways_to_read(document, event, brief=most < DIGEST_BYTES // 2)}{after}]"
    if body is None:
        wording = len((opening + closing).encode())
        body = summarize(StoredText(store, document).stream(), kind, most - wording, EVIDENCE_BYTES - wording)
    return opening + body.rstrip("\n") + closing


def _ways_to_read(document: Document, event: Event | None, *, brief: bool) -> str:
    dialect = event.dialect if event else Dialect()
    peek = f"{dialect.prefix}rlm_docs_peek (doc_id, start_line, end_line)"
    what = "the stored part" if event and event.cut else "the rest"
    if brief:
        return f"The tool {peek} reads {what}."
    ways = f"The tools {peek}, {dialect.prefix}rlm_search_query and {dialect.prefix}rlm_exec_run read {what}"
    if event and not dialect.fills_session:
        ways += f" (session_id={event.session})"
    return f"{ways}, as does the shell command `{shell_command()} peek {document.id} -n --lines A-B`."
