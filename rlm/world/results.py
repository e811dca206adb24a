"""What the world's operations return: the same objects in Python, in `--json` and over MCP."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, SerializeAsAny


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, with microseconds and no offset."""
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat(timespec="microseconds")


def estimate_tokens(chars: int) -> int:
    return -(-chars // 4)


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)


class Reply(Result):
    """The whole result of an operation, which a session's cap may cut."""

    truncated: bool = False
    next: str | None = None
    """How to get the rest."""


class Page(Reply):
    next_offset: int | None = None


class Compact(Page):
    """A page as plain lines."""

    text: str


class SpanRef(Result):
    """A range of a document, in code points from 0, end excluded."""

    doc_id: str
    start: int
    end: int


class Skipped(Result):
    source: str
    reason: str
    kind: str


class LoadedDocument(Result):
    doc_id: str
    content_hash: str
    source: str
    length_chars: int
    length_tokens_est: int
    lines: int
    format: str
    encoding: str
    replaced: int
    """How many undecodable bytes became U+FFFD."""


class LoadResult(Page):
    session_id: str
    loaded: list[LoadedDocument]
    total_loaded: int
    total_skipped: int
    unchanged: int
    """How many of them the session already held."""
    skipped: list[Skipped]
    errors: list[str]
    """The skipped sources that could not be read as text, as opposed to those that a rule left out."""
    warnings: list[str]
    total_chars: int
    total_tokens_est: int


class Match(Result):
    doc_id: str
    source: str
    line: int
    """The line of the highlight."""
    page: int | None = None
    location: str | None = None
    """Its page, slide or row, in words."""
    span: SpanRef
    """The range of `context`."""
    span_id: str | None = None
    score: float
    context: str
    highlight_start: int
    highlight_end: int
    stale: bool = False
    """Whether the file has changed since it was stored."""


class SearchResult(Page):
    matches: list[Match]
    total_matches: int
    index_built: bool
    index_built_this_call: bool
    index_coverage: float = 1.0
    """The share of the text that was searched. Below 1 only for a ranked search that did not wait for the index."""
    method: str = "bm25"
    """The one that was used."""
    vector_coverage: float | None = None
    """For a hybrid search, the share of the text in which a passage is found even if it has none of the words."""
    warnings: list[str] = []


class PeekResult(Reply):
    content: str
    span: SpanRef
    content_hash: str
    total_length: int
    source: str
    line: int
    total_lines: int
    stale: bool


class SessionInfo(Reply):
    session_id: str
    name: str | None
    status: Literal["active", "completed"]
    created_at: str
    closed_at: str | None
    document_count: int
    total_chars: int
    total_tokens_est: int
    tool_calls_used: int
    tool_calls_remaining: int | None
    """None where there is no budget."""
    index_built: bool
    config: dict[str, Any]


class SessionEntry(Result):
    session_id: str
    name: str | None
    status: Literal["active", "completed"]
    created_at: str
    document_count: int
    total_chars: int
    disk_bytes: int
    """Its text with all versions, its index, caches and runs. Text that sessions share counts for each."""


class SessionList(Page):
    sessions: list[SessionEntry]
    total: int
    store_bytes: int
    """What the whole store takes on disk."""


class Created(Reply):
    session_id: str
    created_at: str
    config: dict[str, Any]


class Closed(Reply):
    session_id: str
    status: Literal["completed"] = "completed"
    closed_at: str
    summary: dict[str, int]


class Exported(Reply):
    session_id: str
    path: str
    documents: int
    artifacts: int
    spans: int
    tool_calls: int


class DocumentEntry(LoadedDocument):
    span_count: int
    current: bool
    """False for a capture that a rerun has superseded."""


class DocumentList(Page):
    documents: list[DocumentEntry]
    total: int
    has_more: bool


class Chunk(Result):
    span_id: str
    index: int
    span: SpanRef
    length_chars: int
    content_hash: str
    preview: str


class ChunkResult(Page):
    spans: list[Chunk]
    total_spans: int
    cached: bool


class Share(Result):
    """What one reader is given: a span, or a pack of small ones, whose id serves wherever a span's does."""

    span_id: str
    index: int
    length_chars: int
    documents: int
    source: str
    """Of the first document."""


class Shares(Page):
    spans: list[Share]
    total_spans: int


class MissingSpans(Page):
    missing: list[str]
    total_missing: int


class SpanContent(Result):
    """`span` and `content_hash` are of the whole span, even when `content` is only a part."""

    span_id: str
    span: SpanRef
    content: str
    content_hash: str
    truncated: bool = False
    source: str
    line: int


class SpanResult(Page):
    spans: list[SpanContent]
    total_chars_returned: int


class Deleted(Result):
    kind: Literal["session", "document"]
    id: str
    documents: int


class StoredArtifact(Reply):
    artifact_id: str
    span_id: str | None


class ArtifactEntry(Result):
    artifact_id: str
    span_id: str | None
    type: str
    created_at: str
    provenance: dict[str, Any] | None


class ArtifactList(Page):
    artifacts: list[SerializeAsAny[ArtifactEntry]]
    """Each is a whole `Artifact` if content was asked for."""
    total: int


class Artifact(ArtifactEntry, Page):
    span: SpanRef | None
    content: Any
    content_json: str | None = None
    """A piece of the content's JSON text, in place of content that is over the cap."""


class Outcome(Result):
    language: str
    output: str
    exit_code: int
    """0 or 1 for a Python cell."""
    timed_out: bool
    truncated: bool
    doc_id: str | None
    """The handle of the whole output, when it was cut."""
    total_chars: int


class ExecResult(Reply):
    """One command's outcome is at the top. Those of several are in `results`, under the first failure's exit code."""

    output: str
    exit_code: int
    doc_id: str | None
    results: list[Outcome]


class SqlResult(Result):
    columns: list[str]
    rows: list[dict[str, Any]]
    """Dates and times are ISO text."""
    truncated: bool = False
    total: int
    """How many rows the query gives, of which `rows` may be only the first."""
    warnings: list[str] = []


class Column(Result):
    name: str
    type: str
    values: list[str] = []
    """For text, the commonest."""
    min: Any = None
    max: Any = None


class Table(Result):
    name: str
    rows: int
    columns: list[Column]
    sources: list[str]
    notes: list[str] = []


class TableList(Result):
    tables: list[Table]
    warnings: list[str] = []
    """Why any table could not be made."""
