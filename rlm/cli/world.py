"""The commands that load, search, read and delete stored text."""

import hashlib
import json as json_text
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import rlm
from rlm.cli import options as o
from rlm.cli.meter import Meter
from rlm.cli.output import (
    PARTIAL,
    amount,
    disk_size,
    one_line,
    place,
    plural,
    relative,
    say,
    say_json,
    table,
    tell,
    warn,
    when,
    write,
)
from rlm.errors import RLMError, UsageError
from rlm.ingest.skips import GAPS

if TYPE_CHECKING:
    from rlm.world.results import Match, PeekResult, Skipped
    from rlm.world.workspace import Workspace

_LISTED = 20


@contextmanager
def opened() -> Iterator["Workspace"]:
    from rlm.world.workspace import Workspace

    with Workspace() as world:
        warn(world.settings.warnings)
        yield world


def load(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="A file, a folder, a glob, a URL or -.")],
    session: o.Session,
    encoding: o.Encoding = None,
    delimiter: o.Delimiter = None,
    no_header: o.NoHeader = False,
    include: o.Include = None,
    exclude: o.Exclude = None,
    no_ignore: o.NoIgnore = False,
    cluster: o.Cluster = None,
    json: o.Json = False,
) -> None:
    """Store files in a session, creating it if need be."""
    from rlm.cluster.parsers import parsers_at
    from rlm.ingest.paths import Filters
    from rlm.ingest.tables.options import TableOptions
    from rlm.world.load.sources import locate_all

    located, filters = locate_all(sources), Filters(include or (), exclude or (), not no_ignore)
    layout = TableOptions.given(delimiter, no_header)
    parsing = nullcontext() if cluster in (None, "none") else parsers_at(cluster or "", lambda line: warn([line]))
    with parsing as parsers, opened() as world, Meter() as meter, world.filling(session) as target:
        result = target.load_located(located, filters, encoding, meter, parsers, table=layout).result(target.id)
    if json:
        say_json(result)
    elif result.loaded:
        for document in result.loaded[:_LISTED]:
            facts = [plural(document.lines, "line"), *sorted({document.format, document.encoding} - {"text", "utf-8"})]
            say(f"{document.doc_id}  {relative(document.source)}  ({', '.join(facts)})")
        if len(result.loaded) > _LISTED:
            say(f"... and {len(result.loaded) - _LISTED:,} more; --json lists them")
        say(
            f"{plural(len(result.loaded), 'document')} ({result.unchanged:,} unchanged), "
            f'{amount(result.total_chars)} characters, in session "{session}"'
        )
    tell_skipped(result.skipped)
    warn(result.warnings)
    if not result.loaded:
        raise UsageError("Nothing was loaded, as the sources hold no text that rlm can read. Check the paths.")
    raise Exit(PARTIAL if any(skip.kind in GAPS for skip in result.skipped) else 0)


def tell_skipped(skipped: "list[Skipped]") -> None:
    """A line for each reason, gaps first, and a count by kind of those that do not fit."""
    groups: dict[tuple[str, str], list[str]] = {}
    for skip in skipped:
        groups.setdefault((skip.kind, skip.reason), []).append(skip.source)
    ordered = sorted(groups, key=lambda group: (group[0] not in GAPS, -len(groups[group])))
    for kind, reason in ordered[:_LISTED]:
        first, *others = groups[kind, reason]
        outcome = "partly read" if kind == "partly read" else "skipped"
        more = f" and {len(others):,} more" if others else ""
        tell(f"{outcome} {relative(first)}{more}: {reason}")
    if rest := Counter(kind for kind, reason in ordered[_LISTED:] for _ in groups[kind, reason]):
        tell(f"... and {', '.join(f'{count:,} more {kind}' for kind, count in rest.items())}; --json lists them")


def search(
    query: Annotated[str, Argument(metavar="QUERY")],
    session: o.Session,
    method: Annotated[
        str | None,
        Option(help="hybrid (words and meaning), bm25 (words), literal or regex. Default: hybrid."),
    ] = None,
    limit: Annotated[int, Option(metavar="N", help="How many matches to show.")] = 10,
    offset: Annotated[int, Option(metavar="N", help="How many matches to pass over first.")] = 0,
    path: Annotated[str | None, Option(metavar="GLOB", help="Only sources that match this, or hold it.")] = None,
    json: o.Json = False,
) -> None:
    """Search a session's documents."""
    with opened() as world, Meter() as meter:
        target = world.session(session, create=False)
        result = target.search(query, method=method, limit=limit, offset=offset, path=path, progress=meter)
        printed = result.model_dump_json(indent=2) + "\n" if json else "".join(map(_match_line, result.matches))
        _count_read(world, target.id, "rlm search", len(printed.encode()))
    write(printed)
    if json:
        return
    warn(result.warnings)
    shown = offset + len(result.matches)
    more = f"; --offset {shown} shows the next" if result.matches and shown < result.total_matches else ""
    tell(f"{len(result.matches):,} of {plural(result.total_matches, 'match')}{more}")
    if result.vector_coverage is not None and result.vector_coverage < 1:
        covered = math.floor(result.vector_coverage * 100)
        tell(f"The vector index covers {covered}% of the text. In the rest, a match must hold a word of the query.")


def _match_line(match: "Match") -> str:
    start = match.context.rfind("\n", 0, match.highlight_start) + 1
    end = match.context.find("\n", match.highlight_end)
    line = one_line(match.context[start : end if end >= 0 else None], 400)
    stale = "  (stale: the file has changed)" if match.stale else ""
    return f"{place(match.source, match.line, match.location)}: {line}{stale}\n"


def _count_read(world: "Workspace", session_id: str, command: str, size: int, doc_id: str | None = None) -> None:
    """Records a read. It counts against the hooks' savings. Reading must work on a store that cannot be written."""
    from rlm.store import tool_calls

    with suppress(RLMError):
        tool_calls.record_read(world.store, session_id, command, size, doc_id)


def peek(
    doc_id: Annotated[str, Argument(metavar="DOC_ID")],
    lines: Annotated[
        str | None, Option(metavar="A-B", help="Only these lines, from 1. A alone, or A-, works too.")
    ] = None,
    line_numbers: Annotated[bool, Option("--line-numbers", "-n", help="Number each line.")] = False,
    json: o.Json = False,
) -> None:
    """Print a stored document, or some of its lines."""
    from rlm.store import documents
    from rlm.store.text import StoredText
    from rlm.world.scope import bounds, numbered

    if json and line_numbers:
        raise UsageError("--json gives the text as it is, with its first `line`. Leave out --line-numbers.")
    wanted = None if lines is None else _line_range(lines)
    with opened() as world:
        document = documents.get(world.store, doc_id)
        text, size = StoredText(world.store, document), 0
        start, end = bounds(text, 0, None, wanted)
        pieces = text.stream(start, end)
        if json:
            empty = world.session(document.session, create=False).peek(doc_id, start, start)
            pieces = _peek_json(empty, pieces, end)
        elif line_numbers:
            pieces = numbered(pieces, text.line_at(start))
        try:
            for piece in pieces:
                size += len(piece.encode())
                write(piece)
        finally:
            _count_read(world, document.session, "rlm peek", size, doc_id)


def _peek_json(empty: "PeekResult", pieces: Iterator[str], end: int) -> Iterator[str]:
    """An empty range's result, filled in a piece at a time: the text may be larger than memory."""
    span, digest = empty.span.model_copy(update={"end": end}), hashlib.sha256()
    before, opening, after = empty.model_copy(update={"span": span}).model_dump_json(indent=2).partition('"content": "')
    yield before + opening
    for piece in pieces:
        digest.update(piece.encode())
        yield json_text.dumps(piece, ensure_ascii=False)[1:-1]
    yield after.replace(empty.content_hash, digest.hexdigest(), 1) + "\n"


def _line_range(text: str) -> tuple[int, int | None]:
    found = re.fullmatch(r"\s*(\d{1,18})\s*(?:([-:–,])\s*(\d{0,18})\s*)?", text)
    if not found:
        raise UsageError(f'--lines takes a range such as 10-20, not "{text}".')
    first, dash, last = found.groups()
    return int(first), int(last) if last else None if dash else int(first)


def sessions(json: o.Json = False) -> None:
    """List sessions, most recently used first."""
    with opened() as world:
        result = world.sessions()
    if json:
        return say_json(result)
    if not result.sessions:
        return tell("There are no sessions yet. rlm load and rlm run make them.")
    rows = [
        (
            s.session_id,
            s.name or "-",
            f"{s.document_count:,}",
            amount(s.total_chars),
            disk_size(s.disk_bytes),
            when(s.created_at),
            s.status,
        )
        for s in result.sessions
    ]
    table(("SESSION", "NAME", "DOCUMENTS", "CHARACTERS", "ON DISK", "CREATED (UTC)", "STATUS"), rows)
    tell(f"The store takes {disk_size(result.store_bytes)} on disk. Text that sessions share is stored once.")


def delete(
    name: Annotated[str, Argument(metavar="NAME|DOC_ID")],
    force: Annotated[bool, Option("--force", help="Even if a run needs it to collect a batch.")] = False,
    json: o.Json = False,
) -> None:
    """Delete a session with its documents and runs, or one document."""
    with opened() as world:
        result = world.delete(name, force=force)
    if json:
        return say_json(result)
    held = f" and its {plural(result.documents, 'document')}" if result.kind == "session" else ""
    say(f"Deleted {result.kind} {name}{held}.")


def export(
    name: Annotated[str, Argument(metavar="NAME", help="A session's name or id.")],
    folder: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")],
    json: o.Json = False,
) -> None:
    """Write a session's artifacts, their source text and its trace of tool calls to a folder."""
    from rlm.world.export import export as write

    with opened() as world:
        result = write(world.session(name, create=False), folder)
    if json:
        return say_json(result)
    counts = (
        plural(result.artifacts, "artifact"),
        plural(result.spans, "span"),
        plural(result.tool_calls, "tool call"),
    )
    say(f"Exported {', '.join(counts)} to {relative(result.path)}")


def serve(
    http: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve streamable HTTP at /mcp. A port alone means loopback.")
    ] = None,
    root: Annotated[list[str] | None, Option(metavar="DIR", help="Confine file sources to this. Repeatable.")] = None,
    tool_names: Annotated[str, Option(help="List the tools as dotted or underscore. Both can be called.")] = "dotted",
) -> None:
    """Offer the stored text to MCP clients, on stdio unless --http is given."""
    rlm.run_server(http=http, roots=root or (), tool_names=tool_names)
