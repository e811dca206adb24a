"""Replaces a large output with its digest, and makes the most of a failure that cannot be replaced."""

import itertools
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from rlm.digest.commands import turns_rlm_off, without_rlm_off
from rlm.digest.kinds import classify
from rlm.digest.treatment import treatment
from rlm.hooks import captures, repeats
from rlm.hooks.conversation import Conversation, shell_command
from rlm.hooks.exemptions import is_exempt
from rlm.hosts.events import Decision, Event
from rlm.store import documents, follow_ups
from rlm.store.blobs import file_blocks
from rlm.store.documents import Document

_REPEAT = " Repeating this exact call once returns it unchanged."
# Reading more than this would outlast the host's timeout for a hook.
_LARGEST_FILE = 256 * 2**20
# A host or its adapter may put a few words around a digest.
_WRAPPING_BYTES = 64
_LEAST_DIGEST_BYTES = 600
_LAST_LINE_BYTES = 4096


class _Plan(NamedTuple):
    kind: str
    whole: bool
    """Whether the host would have shown all of the output."""
    body: str | None
    """The output without its routine, or None if it is to be summarized."""


def after_output(conversation: Conversation, *, rerun: bool) -> Decision:
    event = conversation.event
    if is_exempt(event, conversation.settings):
        _note_way_back(conversation)
    else:
        if event.status:
            captures.note_failure(conversation.state, event.subject, f"Exit code {event.status}", _last_line(event))
        if plan := _plan(conversation):
            return Decision(output=_replacement(conversation, plan))
    if rerun:
        _supersede(conversation)
    return Decision()


def _note_way_back(conversation: Conversation) -> None:
    event = conversation.event
    if event.ranged:
        repeats.note_reread(conversation, event.path)
    elif event.tool == "shell" and turns_rlm_off(event.subject):
        command = without_rlm_off(event.subject)
        repeats.note_reread(conversation, captures.lineage(event.tool_name, command, event.folder))


def _plan(conversation: Conversation) -> _Plan | None:
    """Decides how to digest the output. None if the output is to pass."""
    event = conversation.event
    kind, size = _kind_and_size(event)
    chosen = treatment(kind, size, event.shown, conversation.settings)
    if chosen == "pass" or event.shown < _LEAST_DIGEST_BYTES + _WRAPPING_BYTES:
        return None
    whole, body = size <= event.shown, None
    if chosen == "trim":
        body = None if _reads_a_file_or_page(event) else captures.trimmed(event.text, kind, _command(event))
        if body is None:
            return None
    return None if whole and kind in _kinds_read_back(conversation) else _Plan(kind, whole, body)


def _reads_a_file_or_page(event: Event) -> bool:
    """Whether the call reads a file or a web page.

    These are read for what they say, however much they repeat themselves.
    """
    return event.tool in ("read", "fetch") or (event.tool == "mcp" and bool(event.path))


def _kinds_read_back(conversation: Conversation) -> list[str]:
    entries = conversation.state.entries()
    return follow_ups.kinds_read_back(entries, follow_ups.find(conversation.store, conversation.session_id, entries))


def _replacement(conversation: Conversation, plan: _Plan) -> str | None:
    """Stores the output, and returns the digest that replaces it.

    None for a call that is repeated to get the output as it is.
    """
    event = conversation.event
    document, key = _keep(conversation), _lineage(event)
    if repeats.is_repeat(conversation, key, document.id, whole=plan.whole):
        conversation.state.unmark("digested", event.path)
        return None
    # A repeat gives only what the host would show, which may be of use to a child that has none of rlm's tools.
    repeat = _REPEAT if plan.whole or event.agent else ""
    text = captures.digest(
        conversation.store,
        document,
        plan.kind,
        body=plan.body,
        command=_command(event),
        before=_outcome(event),
        after=_ranged_read(event) if event.tool == "read" else repeat,
        event=event,
        most=min(captures.DIGEST_BYTES, event.shown - _WRAPPING_BYTES),
    )
    if event.tool == "read":
        conversation.state.mark("digested", event.path)
    if conversation.is_first_report():
        sizes = {"shown": event.shown, "bytes": len(text.encode()), "size": document.size}
        call = {"key": key, "agent": event.agent, "call_id": event.call_id}
        conversation.state.add("digest", doc_id=document.id, of=plan.kind, **sizes, **call)
    return text


def _outcome(event: Event) -> str:
    if event.status:
        return f" The command failed, with exit status {event.status}."
    said = "The call succeeded" if event.status is None else "The command succeeded, with exit status 0"
    if event.dialect.replaces_as_error:
        return f" {said}: it is marked as an error only because this digest replaces its output."
    return "" if event.status is None else f" {said}."


def _ranged_read(event: Event) -> str:
    return f" The file's own text comes from {event.dialect.ranged_read}."


def _last_line(event: Event) -> str:
    """The output's last line.

    Empty if it is too long to have whole, as a credential that is cut would not be masked.
    """
    if not event.saved:
        return event.text.rstrip().rpartition("\n")[2][:_LAST_LINE_BYTES]
    if not os.path.isfile(event.saved):
        return ""
    with open(event.saved, "rb") as file:
        file.seek(max(0, os.path.getsize(event.saved) - _LAST_LINE_BYTES))
        _, found, line = file.read().rstrip().rpartition(b"\n")
    return line.decode(errors="replace") if found else ""


def after_failure(conversation: Conversation) -> Decision:
    event = conversation.event
    if not event.text or is_exempt(event, conversation.settings) or not conversation.is_first_report():
        return Decision()
    if event.tool == "read":
        return _refused_file(conversation) if event.too_large and _is_plain_project_file(event) else Decision()
    if event.tool != "shell":
        return Decision()
    lines = event.text.strip().split("\n")
    captures.note_failure(conversation.state, event.subject, lines[0], lines[-1])
    if event.saved:
        event.text = ""
        return _saved_failure(conversation)
    if not event.cut and len(event.text.encode("utf-8", "replace")) < 1024 * conversation.settings["repetitive_kb"]:
        if conversation.state.unmark("stored", event.tool_name, event.subject, event.folder):
            # The new error is what a search should find in place of the old output.
            _keep(conversation)
        return Decision()
    document = _keep(conversation)
    if not event.cut:
        return Decision()
    return conversation.telling(
        f"[rlm: the host cut this output, so its middle and perhaps its end are lost. What is shown is stored as "
        f"doc_id={document.id}. Run as `{shell_command()} capture -- COMMAND`, a command keeps its exit status and its "
        "whole output, and prints a digest that leads with the failures.]"
    )


def _saved_failure(conversation: Conversation) -> Decision:
    if _kind_if_large(conversation) is None:
        return Decision()
    handle, prefix = _keep(conversation).id, conversation.event.dialect.prefix
    return conversation.telling(f"[rlm: the whole output is stored as doc_id={handle}, for {prefix}rlm_docs_peek.]")


def _refused_file(conversation: Conversation) -> Decision:
    event = conversation.event
    event.saved, event.text = event.path, ""
    kind = _kind_if_large(conversation)
    if kind is None:
        return Decision()
    text = captures.digest(conversation.store, _keep(conversation), kind, after=_ranged_read(event), event=event)
    return conversation.telling(text)


def _is_plain_project_file(event: Event) -> bool:
    """Whether the file is inside the project, with no link on the way.

    The host may refuse a file for its size before it asks whether the agent may read it at all.
    """
    real, project = os.path.realpath(event.path), os.path.realpath(event.project)
    try:
        direct = os.path.normpath(os.path.join(project, os.path.relpath(event.path, event.project)))
    except ValueError:  # On another drive.
        return False
    return bool(event.project) and real == direct and real.startswith(os.path.join(project, ""))


def _blocks(event: Event) -> Iterator[bytes]:
    if not event.saved:
        return captures.encoded(event.text)
    return itertools.chain(file_blocks(event.saved), captures.encoded(event.text and f"\n{event.text}"))


def _kind_and_size(event: Event) -> tuple[str, int]:
    """The output's kind and size. The size is 0 for a file that is not to be read."""
    if event.saved:
        status = os.stat(event.saved)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE:
            return "text", 0
        with open(event.saved, "rb") as file:
            sample, size = file.read(captures.SAMPLE_CHARS).decode(errors="replace"), status.st_size
        if event.tool == "read" and "\0" in sample:
            return "text", 0
    else:
        sample, size = event.text[: captures.SAMPLE_CHARS], len(event.text.encode("utf-8", "replace"))
    return classify(sample, path=event.path if event.tool == "read" else "", command=_command(event)), size


def _kind_if_large(conversation: Conversation) -> str | None:
    """The kind of an output of which the host shows nothing, or None if it is small enough to pass."""
    kind, size = _kind_and_size(conversation.event)
    return None if treatment(kind, size, 0, conversation.settings) == "pass" else kind


def _command(event: Event) -> str:
    return event.subject if event.tool == "shell" else event.tool if event.tool in ("grep", "glob") else ""


def _lineage(event: Event) -> str:
    return event.path if event.tool == "read" else captures.lineage(event.tool_name, event.subject, event.folder)


def _keep(conversation: Conversation) -> Document:
    event = conversation.event
    source, stamp = captures.label(event.tool_name, event.subject), None
    if event.tool == "read":
        source, stamp = event.path, documents.stamp_now(event.path)
    document = captures.keep(
        conversation.store, conversation.session_id, _blocks(event), source, _lineage(event), stamp
    )
    conversation.state.mark("stored", event.tool_name, event.subject, event.folder)
    return document


def _supersede(conversation: Conversation) -> None:
    """Retires the stored output of an earlier run of this call.

    The rerun's output is small enough to pass, but the older one must still leave the search.
    """
    documents.retire_lineage(conversation.store, conversation.session_id, _lineage(conversation.event))
    conversation.state.unmark("digested", conversation.event.path)
