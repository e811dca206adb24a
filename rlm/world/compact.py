"""Rewrites a large reply as plain lines, without the hashes, offsets and repeated keys that a model does not read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch

from rlm.errors import UsageError
from rlm.world.results import (
    Artifact,
    ArtifactList,
    ChunkResult,
    Compact,
    DocumentList,
    LoadedDocument,
    LoadResult,
    Match,
    MissingSpans,
    Page,
    SearchResult,
    Shares,
    SpanResult,
)


def compact(page: Page) -> Compact:
    """The same page as plain lines, continued in the same way."""
    text = "\n".join([*_lines(page), *(f"Warning: {warning}" for warning in getattr(page, "warnings", ()))])
    return Compact(text=text, truncated=page.truncated, next=page.next, next_offset=page.next_offset)


@singledispatch
def _lines(page: Page) -> Iterator[str]:
    raise UsageError(f"result: a {type(page).__name__} has no compact form. Lists, searches, chunks and spans have.")


@_lines.register
def _loaded(page: LoadResult) -> Iterator[str]:
    yield f"{page.total_loaded:,} loaded, {page.total_chars:,} characters; {page.total_skipped:,} skipped"
    yield from map(_document, page.loaded)
    yield from (f"Skipped {skip.source}: {skip.reason}" for skip in page.skipped)


@_lines.register
def _documents(page: DocumentList) -> Iterator[str]:
    yield f"{len(page.documents):,} of {page.total:,} documents"
    for entry in page.documents:
        yield _document(entry) + ("" if entry.current else " (searched only if named in doc_ids)")


def _document(entry: LoadedDocument) -> str:
    return f"{entry.doc_id} {entry.source} ({entry.lines:,} lines, {entry.length_chars:,} characters)"


@_lines.register
def _chunks(page: ChunkResult) -> Iterator[str]:
    yield f"{len(page.spans):,} of {page.total_spans:,} spans: span_id, characters"
    yield from (f"{chunk.span_id} {chunk.length_chars}" for chunk in page.spans)


@_lines.register
def _shares(page: Shares) -> Iterator[str]:
    yield f"{len(page.spans):,} of {page.total_spans:,} spans: span_id, characters, source"
    for share in page.spans:
        more = f" and {share.documents - 1:,} more" if share.documents > 1 else ""
        yield f"{share.span_id} {share.length_chars} {share.source}{more}"


@_lines.register
def _spans(page: SpanResult) -> Iterator[str]:
    for span in page.spans:
        yield f"=== {span.source}, from line {span.line} ({span.span_id}) ==="
        yield span.content.removesuffix("\n")


@_lines.register
def _artifacts(page: ArtifactList) -> Iterator[str]:
    yield f"{len(page.artifacts):,} of {page.total:,} artifacts: artifact_id, type, span_id"
    for entry in page.artifacts:
        line = f"{entry.artifact_id} {entry.type} {entry.span_id or '-'}"
        if isinstance(entry, Artifact):
            line += " " + (entry.next or json.dumps(entry.content, ensure_ascii=False, separators=(",", ":")))
        yield line


@_lines.register
def _missing(page: MissingSpans) -> Iterator[str]:
    yield f"{len(page.missing):,} of {page.total_missing:,} spans that have no artifact"
    yield from page.missing


@dataclass
class _Excerpt:
    """The contexts of neighbouring matches, joined where they overlap."""

    first: Match
    text: str
    matching_lines: set[int]

    def absorb(self, match: Match) -> bool:
        offset = match.span.start - self.first.span.start
        if (match.doc_id, match.location) != (self.first.doc_id, self.first.location):
            return False
        if not 0 <= offset <= len(self.text):
            return False
        self.text += match.context[len(self.text) - offset :]
        self.matching_lines.add(match.line)
        return True

    def lines(self) -> Iterator[str]:
        first_line = self.first.line - self.first.context.count("\n", 0, self.first.highlight_start)
        text = f"…{self.text}" if self.first.span.start else self.text
        text = text[:-1] if text.endswith("\n") else f"{text}…"
        for number, line in enumerate(text.split("\n"), first_line):
            if line.strip("…\r\t "):
                yield f"{number}{':' if number in self.matching_lines else '-'} {line.rstrip()}"


@_lines.register
def _matches(page: SearchResult) -> Iterator[str]:
    """Yields the matches as grep prints them.

    A colon follows the number of a line that matches, and a dash one of context.
    """
    covered = 1 if page.vector_coverage is None else page.vector_coverage
    partly = f" (the vector index covers {int(covered * 100)}% of the text)" if covered < 1 else ""
    yield f"{len(page.matches):,} of {page.total_matches:,} matches{partly}"
    excerpts: list[_Excerpt] = []
    for match in page.matches:
        if not (excerpts and excerpts[-1].absorb(match)):
            excerpts.append(_Excerpt(match, match.context, {match.line}))
    previous = ""
    for excerpt in excerpts:
        match = excerpt.first
        facts = filter(None, (match.doc_id, match.location, "stale: the file has changed" if match.stale else None))
        heading = f"=== {match.source} ({', '.join(facts)}) ==="
        yield "--" if heading == previous else heading
        yield from excerpt.lines()
        previous = heading
