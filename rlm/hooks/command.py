"""Stores a command's output and words what is printed in its place: what `rlm capture` does."""

import os
from contextlib import suppress
from typing import NamedTuple

from rlm.config.home import home_dir
from rlm.config.snapshot import hook_settings
from rlm.digest.kinds import classify
from rlm.digest.masking import mask
from rlm.digest.treatment import treatment
from rlm.hooks import captures
from rlm.hooks.console import as_utf8
from rlm.hooks.holding import Held
from rlm.hooks.running import Running
from rlm.hosts.claude_code import SHOWN_FAILURE_CHARS, SHOWN_SHELL_CHARS
from rlm.store import documents, jobs
from rlm.store.database import Store, new_id
from rlm.store.documents import Document
from rlm.store.hook_state import HookState
from rlm.store.text import StoredText

_LINE_CHARS = 4096
_HANDLE_BYTES = 100
_MOST_RAW_BYTES = 16 * 2**20


class Captured(NamedTuple):
    document: Document
    text: str
    """The output itself or its digest, as the hooks would decide."""


def capture(store: Store, session_id: str, running: Running, held: Held, state: HookState | None) -> Captured:
    """Stores a command's output, and returns the document and the text to print.

    `held` has the output of `running`. `state` is that of the conversation in which it runs, if any.
    """
    line = running.line
    with jobs.working(store, session_id, "capture"):
        documents.require_open(store, session_id)
        held.read_all(store)
        # Named as the hooks name it, so that either way of running a command supersedes the other.
        key = captures.lineage("Bash", line, os.getcwd()) if line else new_id("capture:")
        source = captures.label("Bash", line) if line else "stdin"
        document = captures.keep(store, session_id, as_utf8(held.blocks()), source, key, None)

    stored, code = StoredText(store, document), running.exit_code
    status = f" Exit status {code}." if line else " Interrupted before the input ended." if code else ""
    # What is printed here goes through the host in its turn, which cuts a failure shorter.
    shown = (SHOWN_FAILURE_CHARS if code and "RLM_SESSION" in os.environ else SHOWN_SHELL_CHARS) - _HANDLE_BYTES
    text = _printed(store, stored, line, status, shown)
    if state and line:
        # The output is stored, and a full disk must not keep its handle from being printed.
        with suppress(OSError):
            state.mark("stored", "Bash", line, os.getcwd())
            if code:
                captures.note_failure(state, line, f"Exit code {code}", _last_line(stored))
            else:
                state.note_pass(line)
    return Captured(document, text)


def _printed(store: Store, stored: StoredText, line: str, status: str, shown: int) -> str:
    document = stored.document
    kind = classify(stored.read(0, captures.SAMPLE_CHARS), command=line)
    chosen = treatment(kind, document.size, shown if document.size <= shown else 0, hook_settings(home_dir()))
    if os.environ.get("RLM_DISABLE", "0") not in ("", "0") and document.size <= _MOST_RAW_BYTES:
        chosen = "pass"
    body = captures.trimmed(stored.read(), kind, line) if chosen == "trim" else None
    if chosen == "summarize" or body:
        return captures.digest(store, document, kind, body=body, command=line, before=status)
    whole = mask(stored.read())
    if whole and not whole.endswith("\n"):
        whole += "\n"
    return f"{whole}[rlm: stored as doc_id={document.id}.{status}]"


def _last_line(stored: StoredText) -> str:
    """The last line, read from its start, as a credential that is cut would not be masked."""
    start = stored.line_start(stored.document.lines)
    return stored.read(start, start + _LINE_CHARS).strip()
