"""The tools: each one's name, its description, and the world's operation that it calls."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

from rlm.errors import UsageError
from rlm.ingest.roots import Roots
from rlm.search.index import Progress
from rlm.server import arguments as a
from rlm.store.database import new_id
from rlm.world import chunking
from rlm.world.export import export
from rlm.world.load.requests import SourceRequest, load_requested
from rlm.world.paged import PagedSession
from rlm.world.paging import paged
from rlm.world.results import Reply, SpanRef
from rlm.world.workspace import Workspace

if TYPE_CHECKING:
    from rlm.world.code.runner import CodeRunner

Charge = Literal["always", "if possible", "never"]
"""Whether a call counts against the session's budget. Only `always` is refused once that is spent."""


@dataclass
class Call:
    """What a tool works with."""

    world: Workspace
    roots: Roots
    runner: Callable[[], "CodeRunner"]
    progress: Progress
    capped: PagedSession | None = None

    @property
    def here(self) -> PagedSession:
        assert self.capped is not None
        return self.capped


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[a.Arguments]
    run: Callable[[Call, Any], Any]
    read_only: bool
    charge: Charge


TOOLS: dict[str, Tool] = {}


def listed_bytes() -> int:
    """What the tools' names, descriptions and schemas take up in a model's window."""
    listed = [[tool.name, tool.description, a.input_schema(tool.arguments)] for tool in TOOLS.values()]
    return len(json.dumps(listed, separators=(",", ":")))


def _tool(name: str, *, read_only: bool = False, charge: Charge = "always") -> Callable[[Callable[..., Any]], None]:
    """Registers a function as a tool. A function's docstring is the description that agents read."""

    def register(run: Callable[..., Any]) -> None:
        description = " ".join((run.__doc__ or "").split())
        TOOLS[name] = Tool(name, description, get_type_hints(run)["args"], run, read_only, charge)

    return register


@_tool("rlm.session.create")
def _create(call: Call, args: a.Create) -> Reply:
    """Start a session: a store for text too large to read. Load it (rlm.docs.load), narrow it down
    (rlm.search.query, rlm.exec.run), read only what matters (rlm.docs.peek, rlm.span.get), and keep findings
    (rlm.artifact.store). Other tools take its id or name as session_id."""
    created = call.world.create(args.name, args.config.model_dump(exclude_none=True) if args.config else None)
    call.capped = PagedSession(call.world.by_id(created.session_id))
    return created


@_tool("rlm.session.info", read_only=True, charge="if possible")
def _info(call: Call, args: a.InSession) -> Reply:
    """A session's size, settings and remaining tool calls."""
    return call.here.session.info()


@_tool("rlm.session.list", read_only=True)
def _list_sessions(call: Call, args: a.ListSessions) -> Reply:
    """List sessions, most recently used first, to pick up earlier work."""
    listed = call.world.sessions(args.limit, args.offset)
    return paged(listed, ("sessions",), args.offset, listed.total, call.world.settings.default_max_chars_per_response)


@_tool("rlm.session.close", charge="never")
def _close(call: Call, args: a.InSession) -> Reply:
    """Finish a session. It can still be read and exported, but takes nothing new."""
    return call.here.session.close()


@_tool("rlm.session.export", charge="if possible")
def _export(call: Call, args: a.InSession) -> Reply:
    """Write a session's artifacts, their source text and its trace to a new folder on the server."""
    session = call.here.session
    name = f"{session.id}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{new_id('')[:4]}"
    return export(session, call.world.settings.store_dir.parent / "exports" / name)


@_tool("rlm.docs.load")
def _load(call: Call, args: a.Load) -> Reply:
    """Store files, folders, globs, URLs or inline text without reading them into your context. Returns doc_ids and
    sizes; check `errors`. Loading again picks up changed files only."""
    requests = [SourceRequest(**dict(source)) for source in args.sources]
    repeatable = all(request.repeatable for request in requests)
    if args.offset and not repeatable:
        raise UsageError("With offset, inline text that has no name would be stored twice. Page with rlm.docs.list.")
    result = load_requested(call.here.session, requests, call.roots, call.progress)
    return call.here.loaded(result, args.offset, repeatable=repeatable)


@_tool("rlm.docs.list", read_only=True)
def _list_documents(call: Call, args: a.ListDocuments) -> Reply:
    """List a session's documents and captured tool outputs, with their doc_id, source and size."""
    return call.here.list_documents(args.source, args.limit, args.offset)


@_tool("rlm.docs.peek", read_only=True)
def _peek(call: Call, args: a.Peek) -> Reply:
    """Read part of a document, by lines or characters. Peek at the start to learn the format, and around a search
    match's line. If a reply is `truncated`, its `next` says how to go on."""
    by_lines = args.start_line is not None or args.end_line is not None
    if by_lines and (args.start, args.end) != (0, -1):
        raise UsageError("Give either start and end, or start_line and end_line, not both.")
    first = 1 if args.start_line is None else args.start_line
    lines = (first, None if args.end_line == -1 else args.end_line) if by_lines else None
    return call.here.peek(args.doc_id, args.start, None if args.end == -1 else args.end, lines, args.line_numbers)


@_tool("rlm.search.query", read_only=True)
def _search(call: Call, args: a.Search) -> Reply:
    """Find text before you read any. hybrid (default) ranks passages by words and meaning, bm25 by words ("quote" a
    phrase); literal and regex find every match, ignoring case ((?m) for ^ and $ per line). Matches have source and
    line, and total_matches is the true count."""
    method = args.method or None
    return call.here.search(
        args.query, method, args.doc_ids, args.path, args.limit, args.offset, args.context_chars, call.progress
    )


@_tool("rlm.chunk.create")
def _chunk(call: Call, args: a.CreateChunks) -> Reply:
    """Cut a document into spans when all of it must be read. Hand the span_ids to subagents, who read them with
    rlm.span.get and store artifacts. doc_ids or path cuts many, packing small pieces up to chunk_size."""
    if (args.doc_id is not None) == bool(args.doc_ids or args.path):
        raise UsageError('Give either doc_id for one document, or doc_ids or path for many. The path "*" means all.')
    strategy = chunking.Strategy(**dict(args.strategy))
    if args.doc_id is None:
        return call.here.share_out(args.doc_ids, args.path, strategy, args.offset, call.progress)
    return call.here.chunk(args.doc_id, strategy, args.offset, call.progress)


@_tool("rlm.span.get", read_only=True)
def _spans(call: Call, args: a.GetSpans) -> Reply:
    """Read the text of spans."""
    return call.here.read_spans(args.span_ids, args.offset)


@_tool("rlm.artifact.store")
def _store_artifact(call: Call, args: a.StoreArtifact) -> Reply:
    """Keep a JSON finding outside your context, tied to the span_id or span that supports it."""
    complete = args.span is not None and None not in dict(args.span).values()
    span = args.span_id or (SpanRef(**dict(args.span)) if args.span and complete else None)
    provenance = args.provenance.model_dump() if args.provenance else None
    return call.here.session.store_artifact(args.type, args.content, span=span, provenance=provenance)


@_tool("rlm.artifact.list", read_only=True, charge="if possible")
def _list_artifacts(call: Call, args: a.ListArtifacts) -> Reply:
    """List stored findings, oldest first, with their `content` if asked. `missing` lists instead the chunks that have
    none yet."""
    if not args.missing:
        return call.here.list_artifacts(args.span_id, args.type, args.offset, args.content)
    if args.span_id or args.content:
        raise UsageError("missing lists spans, not artifacts, so it takes neither span_id nor content.")
    return call.here.missing_spans(args.type, args.offset)


@_tool("rlm.artifact.get", read_only=True, charge="if possible")
def _get_artifact(call: Call, args: a.GetArtifact) -> Reply:
    """Read a stored finding and the span that it came from."""
    return call.here.artifact(args.artifact_id, args.offset)


@_tool("rlm.exec.run")
async def _execute(call: Call, args: a.Execute) -> Reply:
    """Compute over data in a sandbox with no network, and read only what is printed: use it to count, join or filter.
    Python keeps its variables and has `docs` (.source, .text, .lines(), .rows()), `context` (all text),
    `sql(query)`, `artifacts(type)`, `patterns(lines)`, `search(query)` and `grep(regex)` (hits with .text, .source,
    .line; .total counts all). Other languages run once, with doc_ids and paths as read-only files, named in "$@".
    Large output comes back as a digest and a doc_id. Python's `save(name, data)` keeps a file as an artifact."""
    if (args.code is None) == (not args.commands):
        raise UsageError("Give either code, or a list of commands.")
    commands = [(one.language or args.language, one.code) for one in args.commands] or [
        (args.language, args.code or "")
    ]
    return await call.runner().run(
        call.here.session,
        commands,
        doc_ids=args.doc_ids,
        paths=args.paths,
        timeout=args.timeout,
        max_chars=call.here.cap,
    )
