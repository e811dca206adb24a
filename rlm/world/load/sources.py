"""What a load is asked for, and what came of it."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from rlm.errors import UsageError
from rlm.ingest.paths import Filters, locate
from rlm.ingest.skips import GAPS
from rlm.ingest.tables.opening import doubts_of
from rlm.store.database import Store
from rlm.store.documents import Document
from rlm.store.text import StoredText
from rlm.world.load.frames import Frame, frame_rows, is_frame, json_lines
from rlm.world.results import LoadedDocument, LoadResult, Skipped, estimate_tokens

STDIN = "-"

_WARNINGS_SHOWN = 5
_TABLES_LOOKED_AT = 200
_MAY_BE_TABLE = re.compile(r"\.[ctp]sv\b|\.tab\b", re.IGNORECASE)


@dataclass(frozen=True)
class Text:
    """Text in memory, as a source. It is stored exactly as given."""

    body: str = field(repr=False)
    name: str = "inline"

    def __post_init__(self) -> None:
        if not isinstance(self.body, str) or not isinstance(self.name, str) or not self.name:
            raise UsageError("Text takes a str and a name that is not empty. Decode bytes first.")


Source = str | os.PathLike[str] | Text | Frame
Sources = Source | Iterable[Source]


def locate_all(sources: Sources) -> list[str | Text]:
    """Checks every source before anything is stored. Paths become absolute, and data frames become tables."""
    several = isinstance(sources, Iterable) and not isinstance(sources, str | bytes | Mapping | os.PathLike)
    given: list[Any] = list(sources) if several and not is_frame(sources) else [sources]  # type: ignore[arg-type]
    names = itertools.chain(["frame"], (f"frame_{number}" for number in itertools.count(2)))
    return [_table(source, next(names)) if is_frame(source) else _located(source) for source in given]


def _located(source: object) -> str | Text:
    if not isinstance(source, str | os.PathLike | Text):
        raise UsageError(
            f"Bad sources: a source is a path, a glob, a URL, an rlm.Text or a data frame, not {type(source).__name__}."
        )
    return source if isinstance(source, Text) else STDIN if source == STDIN else locate(source)


def _table(frame: Frame, name: str) -> Text:
    return Text("".join(json_lines(frame_rows(frame, with_index=True))), f"{name}.jsonl")


def fingerprint(located: Sequence[str | Text], filters: Filters) -> str:
    """A hash of the sources and filters. It is the same for the same paths, whatever their files hold now."""
    names = sorted({f"text:{source.name}" if isinstance(source, Text) else source for source in located})
    return hashlib.sha256(ascii((names, [*filters.include], [*filters.exclude], filters.ignore)).encode()).hexdigest()


def table_doubts(store: Store, documents: Sequence[Document]) -> list[str]:
    """Warnings about how tables were read.

    Looks at a limited number of tables, since a load may have thousands and each must be opened.
    """
    tables = (each for each in documents if _MAY_BE_TABLE.search(each.source) or '"format"' in each.details_json)
    found = [
        f"{each.source}: {doubt}"
        for each in islice(tables, _TABLES_LOOKED_AT)
        for doubt in doubts_of(StoredText(store, each))
    ]
    more = len(found) - _WARNINGS_SHOWN
    return found if more <= 0 else [*found[:_WARNINGS_SHOWN], f"{more:,} more tables have such doubts."]


def gaps_of(documents: Iterable[Document]) -> list[Skipped]:
    return [
        Skipped(source=document.source, reason=gap, kind="partly read")
        for document in documents
        if '"gaps"' in document.details_json
        for gap in document.details["gaps"]
    ]


def picture_gaps(documents: Iterable[Document]) -> list[Skipped]:
    """What OCR left unread in pictures. Unless the picture was named, only a map counts that as a gap."""
    return gaps_of(
        each for each in documents if '"picture"' in each.details_json and each.details.get("format") == "picture"
    )


def first_of(skipped: Sequence[Skipped]) -> str:
    """Names the first with its reason, and counts the rest."""
    more = f" (and {len(skipped) - 1:,} more)" if len(skipped) > 1 else ""
    return f"{skipped[0].source}{more}: {skipped[0].reason}"


@dataclass(frozen=True)
class Loaded:
    documents: list[Document]
    skipped: list[Skipped]
    unchanged: int
    store_warning: str | None = None
    doubts: Sequence[str] = ()
    """About the headers of tables, and pictures that were read in part."""

    @property
    def errors(self) -> list[str]:
        return [f"{skip.source}: {skip.reason}" for skip in self.skipped if skip.kind in (*GAPS, "binary")]

    @property
    def warnings(self) -> list[str]:
        noted = [document for document in self.documents if '"warnings"' in document.details_json]
        found = [f"{doc.source}: {'; '.join(doc.details['warnings'])[:300]}" for doc in noted[:_WARNINGS_SHOWN]]
        if len(noted) > _WARNINGS_SHOWN:
            found.append(f"{len(noted) - _WARNINGS_SHOWN:,} more documents have such notes.")
        found += self.doubts
        found += [self.store_warning] if self.store_warning else []
        damaged = [document for document in self.documents if '"replaced"' in document.details_json]
        if not damaged:
            return found
        count = sum(document.details["replaced"] for document in damaged)
        others = f" and {len(damaged) - 1:,} more" if len(damaged) > 1 else ""
        return [
            *found,
            f"{count:,} undecodable byte{'s' if count > 1 else ''} in {damaged[0].source}{others} became U+FFFD. "
            "If the encoding was misjudged, name it with --encoding.",
        ]

    def result(self, session_id: str) -> LoadResult:
        loaded = list(map(describe, self.documents))
        return LoadResult(
            session_id=session_id,
            loaded=loaded,
            total_loaded=len(loaded),
            total_skipped=len(self.skipped),
            unchanged=self.unchanged,
            skipped=self.skipped,
            errors=self.errors,
            warnings=self.warnings,
            total_chars=sum(document.length_chars for document in loaded),
            total_tokens_est=sum(document.length_tokens_est for document in loaded),
        )


def describe(document: Document) -> LoadedDocument:
    details = document.details if document.details_json != "{}" else {}
    return LoadedDocument(
        doc_id=document.id,
        content_hash=document.hash,
        source=document.source,
        length_chars=document.chars,
        length_tokens_est=details.get("tokens", estimate_tokens(document.chars)),
        lines=document.lines,
        format=details.get("format", "text"),
        encoding=details.get("encoding", "utf-8"),
        replaced=details.get("replaced", 0),
    )
