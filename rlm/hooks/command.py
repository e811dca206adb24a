"""Runs a command, or reads a pipe, and stores all its output: what `rlm capture` does."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

from rlm.config.home import home_dir
from rlm.config.snapshot import hook_settings
from rlm.digest.kinds import classify
from rlm.digest.masking import mask
from rlm.digest.treatment import treatment
from rlm.errors import UsageError
from rlm.hooks import captures
from rlm.hooks.console import as_utf8
from rlm.hosts.claude_code import SHOWN_FAILURE_CHARS, SHOWN_SHELL_CHARS
from rlm.ingest.pipes import is_ready
from rlm.store import documents
from rlm.store.database import Store, new_id
from rlm.store.documents import Document
from rlm.store.hook_state import HookState
from rlm.store.text import StoredText

_BLOCK = 2**20
_POLL_SECONDS = 0.1
_LAST_WORDS_SECONDS = 0.5
_LINE_CHARS = 4096
_HANDLE_BYTES = 100
_MOST_RAW_BYTES = 16 * 2**20
_SHELL_MARKS = frozenset(" |&;<>()$`*?")


class NotRunnable(UsageError):
    exit_status = 127


class Captured(NamedTuple):
    document: Document
    exit_code: int
    text: str
    """The output itself or its digest, as the hooks would decide."""


def capture(store: Store, session_id: str, command: Sequence[str], state: HookState | None) -> Captured:
    """`state` is that of the conversation in which it runs, if any."""
    # Before the command runs, as afterwards its output would be lost.
    documents.require_open(store, session_id)
    if command:
        # One word that is no program but has spaces or pipes in it is a line for the shell.
        shell = len(command) == 1 and bool(_SHELL_MARKS.intersection(command[0])) and not os.path.exists(command[0])
        line = command[0] if shell else shlex.join(command)
        document, code = _run(store, session_id, line if shell else command, line)
    elif sys.stdin is None or sys.stdin.isatty():
        raise UsageError("There is nothing to capture. Pipe text in, or give a command: rlm capture -- COMMAND")
    else:
        signals = _catch_signals(lambda _: None)
        blocks = as_utf8(_read(sys.stdin.buffer, lambda: bool(signals)))
        document = captures.keep(store, session_id, blocks, "stdin", new_id("capture:"), None)
        line, code = "", 128 + signals[0] if signals else 0

    stored = StoredText(store, document)
    status = f" Exit status {code}." if command else " Interrupted before the input ended." if code else ""
    # What is printed here goes through the host in its turn, which cuts a failure shorter.
    shown = (SHOWN_FAILURE_CHARS if code and "RLM_SESSION" in os.environ else SHOWN_SHELL_CHARS) - _HANDLE_BYTES
    text = _printed(store, stored, line, status, shown)
    if state and command:
        state.mark("stored", "Bash", line, os.getcwd())
        if code:
            captures.note_failure(state, line, f"Exit code {code}", _last_line(stored))
        else:
            state.note_pass(line)
    return Captured(document, code, text)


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


def _run(store: Store, session_id: str, command: Sequence[str] | str, line: str) -> tuple[Document, int]:
    environment = None
    if sys.platform == "win32":
        # Python would write the ANSI code page, which cannot be told from cmd's.
        environment = {"PYTHONIOENCODING": "utf-8", **os.environ}
        if not isinstance(command, str):
            # By itself, Windows would look only for npm.exe, and not for npm.cmd.
            command = [shutil.which(command[0]) or command[0], *command[1:]]
    try:
        process = subprocess.Popen(
            command, shell=isinstance(command, str), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
        )
    except OSError as error:
        raise NotRunnable(f"Cannot run {command[0]}: {error.strerror}. Check its name and PATH.") from None
    output = process.stdout
    assert output is not None
    # Windows can pass no Ctrl-C on, but gives it to every process of the console itself.
    signals = _catch_signals((lambda _: None) if sys.platform == "win32" else process.send_signal)
    with process:
        # The command's own children may hold the pipe open long after it has been ended.
        blocks = as_utf8(_read(output, lambda: bool(signals) and process.poll() is not None))
        # Named as the hooks name it, so that either way of running a command supersedes the other.
        key = captures.lineage("Bash", line, os.getcwd())
        document = captures.keep(store, session_id, blocks, captures.label("Bash", line), key, None)
    return document, process.returncode if process.returncode >= 0 else 128 - process.returncode


def _last_line(stored: StoredText) -> str:
    """From its start, as a credential that is cut would not be masked."""
    start = stored.line_start(stored.document.lines)
    return stored.read(start, start + _LINE_CHARS).strip()


def _catch_signals(forward: Callable[[int], None]) -> list[int]:
    """Ctrl-C and a host's time-out end the output, and what came until then is still kept. The list gets each."""
    received: list[int] = []

    def catch(number: int, _: object) -> None:
        received.append(number)
        forward(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, catch)
    return received


def _read(pipe: IO[bytes], stopped: Callable[[], bool]) -> Iterator[bytes]:
    """To the pipe's end, or until shortly after `stopped` first says so."""
    try:
        descriptor = pipe.fileno()
        is_ready(descriptor, 0)
    except (OSError, ValueError):
        # It is in memory.
        yield from iter(lambda: pipe.read(_BLOCK), b"")
        return
    deadline = None
    while deadline is None or time.monotonic() < deadline:
        if is_ready(descriptor, _POLL_SECONDS):
            if not (block := os.read(descriptor, _BLOCK)):
                return
            yield block
        if deadline is None and stopped():
            deadline = time.monotonic() + _LAST_WORDS_SECONDS
