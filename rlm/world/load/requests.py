"""Loads the sources that a client of the server asks for. One that fails is reported, and the rest still load."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rlm.errors import NotFoundError, UsageError
from rlm.ingest.names import slashed
from rlm.ingest.paths import Filters, Finder, Found, fixed_part, is_url, locate
from rlm.ingest.roots import Roots
from rlm.ingest.skips import Skip
from rlm.ingest.tables.options import TableOptions
from rlm.search.index import Progress
from rlm.search.patterns import Pattern
from rlm.world.load.loader import Loader
from rlm.world.load.sources import Text
from rlm.world.results import LoadResult
from rlm.world.scope import Scope

SOURCE_TYPES = ("file", "directory", "glob", "inline", "url")


@dataclass(frozen=True)
class SourceRequest:
    type: str = "file"
    path: str | None = None
    url: str | None = None
    content: str | None = None
    name: str | None = None
    recursive: bool = False
    include_pattern: str | None = None
    exclude_pattern: str | None = None
    token_count_hint: int | None = None
    delimiter: str | None = None
    no_header: bool = False

    @property
    def repeatable(self) -> bool:
        """Whether loading it again adds nothing. Inline text with no name is a new document each time."""
        return self.type != "inline" or bool(self.name)


def load_requested(session: Scope, requests: Sequence[SourceRequest], roots: Roots, progress: Progress) -> LoadResult:
    # Compiled first, as a bad regex must change nothing.
    wanted = [_path_rule(request) for request in requests]
    with session.loader(None, progress) as loader:
        for number, (request, rule) in enumerate(zip(requests, wanted, strict=True)):
            loader.tokens = request.token_count_hint
            try:
                loader.table = TableOptions.given(request.delimiter, request.no_header)
                _load(loader, session, request, rule, roots)
            except UsageError as error:
                loader.skip(request.path or request.url or f"sources[{number}]", Skip("unreadable", str(error)))
        return loader.finish().result(session.id)


def _load(loader: Loader, session: Scope, request: SourceRequest, rule: Callable[[str], bool], roots: Roots) -> None:
    path = request.path or request.url
    if request.type not in SOURCE_TYPES:
        raise UsageError(f'Unknown source type "{request.type}". Use one of {", ".join(SOURCE_TYPES)}.')
    if request.type == "inline":
        if request.content is None:
            raise UsageError("Inline source missing content. Give the text as content.")
        return loader.text(Text(request.content, request.name or Text.name), versioned=bool(request.name))
    if not path:
        raise UsageError(f"Source of type {request.type} missing path. Give it as path.")
    if is_url(path):
        return loader.url(path, session.settings.urls.allow_private)
    if request.type == "url":
        raise UsageError("That is not an http or https URL. For a file, use the type file.")

    if request.type == "glob" and request.recursive and "**" not in path:
        path = os.path.join(os.path.dirname(path), "**", os.path.basename(path))
    filters = Filters(recursive=request.recursive, wanted=rule, roots=roots, pipes=False)
    finder = loader.finder = Finder(filters, avoid=session.store.folder)
    # Before looking, so that an error tells nothing of what lies outside. The steps are those of `locate`.
    spelled = path if "\0" in path else os.path.expanduser(path)
    whole = os.path.normpath(os.path.join(roots.project, spelled))
    roots.check(whole)
    if roots.confining and glob.has_magic(path) and not os.path.lexists(whole):
        roots.check(fixed_part(os.path.normpath(spelled)))
        return loader.files(_matches_within(finder, path, roots))
    located = locate(path, roots.project)
    if request.type == "file" and os.path.isdir(located):
        raise UsageError("That is a folder. Use the type directory, with recursive for its subfolders.")
    loader.files(finder.find(located))


def _matches_within(finder: Finder, pattern: str, roots: Roots) -> Iterator[Found]:
    """Yields a pattern's matches within the roots.

    The error is the same whether or not anything matches behind a link that leads out, or names there could be spelled
    out.
    """
    matched = False
    with suppress(NotFoundError):
        for found in finder.find(located := locate(pattern, roots.project)):
            if found.path != located:
                matched = True
                yield found
    if not matched:
        raise NotFoundError(
            "File not found: nothing matches. Check the pattern; files outside the server's roots do not count."
        )


def _path_rule(request: SourceRequest) -> Callable[[str], bool]:
    include, exclude = (
        Pattern(text, ignore_case=False) if text else None
        for text in (request.include_pattern, request.exclude_pattern)
    )

    def occurs(pattern: Pattern, path: str) -> bool:
        return any(map(pattern.occurs_in, {path, slashed(path)}))

    return lambda path: (not include or occurs(include, path)) and not (exclude and occurs(exclude, path))
