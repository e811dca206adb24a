"""Finds the files that a path, a folder or a glob names, and says why any were left out."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from rlm.errors import NotFoundError, UsageError, did_you_mean
from rlm.ingest.logs import oldest_first
from rlm.ingest.names import as_listed, comparable, folded, is_link, slashed
from rlm.ingest.roots import Roots
from rlm.ingest.secrets import named_like_a_secret
from rlm.ingest.skips import Skip

_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
_NAME = attrgetter("name")

Rules = tuple[tuple[int, GitIgnoreSpec], ...]
"""Each .gitignore in force, innermost first, with the length of its folder's path."""


class Found(NamedTuple):
    path: str
    status: os.stat_result | Skip
    named: bool = False
    """Whether the user named this very file."""


@dataclass(frozen=True)
class Filters:
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    ignore: bool = True
    """Whether .gitignore files are obeyed."""
    recursive: bool = True
    wanted: Callable[[str], bool] | None = None
    """A further test of each path."""
    roots: Roots | None = None
    pipes: bool = True
    """Whether a pipe is read if it is named."""


def is_url(source: str) -> bool:
    return source[:8].lower().startswith(("http://", "https://"))


def url_source(url: str) -> str:
    """The URL as a document's source: without its user and password."""
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def fixed_part(pattern: str) -> str:
    """The folder in which a glob begins to vary."""
    return os.path.dirname(re.split(r"[*?[]", pattern, maxsplit=1)[0])


def source_name(path: str) -> str:
    """A path as valid text: bytes that are not UTF-8 appear as escapes."""
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def locate(source: str | os.PathLike[str], base: str | None = None) -> str:
    """The absolute form of a path or glob that names something. A URL stays as it is."""
    given, base = os.fspath(source), base or os.getcwd()
    if is_url(given):
        return given
    if not given or "\0" in given:
        raise UsageError(f"{given!r} is not a path. Name a file, a folder or a glob.")
    path = os.path.normpath(os.path.join(base, os.path.expanduser(given)))
    if os.path.lexists(path):
        return as_listed(path)
    if glob.has_magic(given):
        pattern = os.path.normpath(os.path.join(glob.escape(base), os.path.expanduser(given)))
        if next(_expand(pattern), None) is None:
            raise NotFoundError(f'File not found: nothing matches "{source_name(given)}". Check the pattern.')
        return as_listed(pattern)
    try:
        siblings = os.listdir(os.path.dirname(path))
    except OSError:
        siblings = []
    hint = did_you_mean(os.path.basename(path), siblings) or " Check the path."
    raise NotFoundError(source_name(f'File not found: "{given}".{hint}'))


def _expand(pattern: str, failed: Callable[[OSError], None] | None = None) -> Iterator[str]:
    """As `glob`, but `**` does not follow links, which can loop."""
    before, deep, after = f"{pattern}{os.sep}".partition(f"{os.sep}**{os.sep}")
    if not deep:
        yield from glob.iglob(pattern)
        return
    # C: alone would be that drive's working directory.
    for top in glob.iglob(before if os.path.splitdrive(before)[1] else before + os.sep):
        for folder, inner, _ in os.walk(top, onerror=failed) if os.path.isdir(top) else ():
            inner[:] = [name for name in inner if not name.startswith(".") and not is_link(os.path.join(folder, name))]
            yield from _expand(os.path.join(glob.escape(folder), after.rstrip(os.sep) or "*"), failed)


class Finder:
    def __init__(self, filters: Filters, *, avoid: str = "") -> None:
        self._include = _spec([*map(slashed, filters.include)])
        self._exclude = _spec([*map(slashed, filters.exclude)])
        self._filters = filters
        self._roots = filters.roots if filters.roots and filters.roots.confining else None
        self._avoid = avoid and as_listed(avoid)
        self.confined = self._roots is not None
        self.rules = ascii(([*filters.include], [*filters.exclude]))
        """What decides which members of an archive are read."""

    def member(self, path: str, archive_named: bool) -> Skip | None:
        """Why a member of an archive is left out. An archive in a folder has met the include patterns itself."""
        *folders, name = path.split("/")
        if _VERSION_CONTROL.intersection(folders) or "__MACOSX" in folders:
            return Skip("ignored", "version control or file system data")
        if archive_named and self._include and not self._include.match_file(comparable(path)):
            return Skip("excluded", "matches no include pattern")
        if named_like_a_secret(name):
            return Skip("secret", "named like a secret; unpack it and name it to load it")
        return self._ruled_out(path, 0, ())

    def find(self, located: str) -> Iterator[Found]:
        if os.path.isdir(located):
            yield from self._walk(located, len(located.rstrip(os.sep)) + 1, ())
        elif os.path.lexists(located):
            yield Found(located, self._status(located, named=True), named=True)
        else:
            yield from self._glob(located)

    def _glob(self, pattern: str) -> Iterator[Found]:
        root = len(fixed_part(pattern).rstrip(os.sep)) + 1
        failures: list[OSError] = []
        paths = set(_expand(pattern, failures.append))
        closed = {error.filename: Skip.unreadable(error) for error in failures}
        for path in oldest_first(sorted(paths.union(closed)), str):
            if self._roots and not self._roots.holds(os.path.realpath(os.path.dirname(path))):
                # Under the pattern's name, as even the names out there are not the client's to see.
                yield Found(pattern, Skip("unreadable", self._roots.refusal))
            elif path in closed:
                yield Found(path, self._ruled_out(path + "/", root, ()) or closed[path])
            elif not os.path.isdir(path):
                yield self._file(path, os.path.basename(path), root, ())
            elif "**" not in pattern and self._filters.recursive and not is_link(path):
                yield from self._walk(path, root, ())

    def _walk(self, folder: str, root: int, rules: Rules) -> Iterator[Found]:
        try:
            entries = oldest_first(sorted(os.scandir(folder), key=_NAME), _NAME)
        except OSError as error:
            yield Found(folder, Skip.unreadable(error))
            return
        if self._filters.ignore and any(entry.name == ".gitignore" for entry in entries):
            rules = ((len(folder.rstrip(os.sep)) + 1, _gitignore(folder)), *rules)
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False) or is_link(entry.path):
                yield self._file(entry.path, entry.name, root, rules)
            elif entry.name in _VERSION_CONTROL:
                yield Found(entry.path, Skip("ignored", "version control data"))
            elif entry.path == self._avoid:
                yield Found(entry.path, Skip("ignored", "rlm's own store"))
            elif not self._filters.recursive:
                yield Found(entry.path, Skip("excluded", "a subfolder, and recursive is off"))
            elif skip := self._ruled_out(entry.path + "/", root, rules):
                yield Found(entry.path, skip)
            else:
                yield from self._walk(entry.path, root, rules)

    def _file(self, path: str, name: str, root: int, rules: Rules) -> Found:
        skip = self._ruled_out(path, root, rules)
        if not skip and self._include and not self._include.match_file(comparable(path[root:])):
            skip = Skip("excluded", "matches no include pattern")
        if not skip and self._filters.wanted and not self._filters.wanted(path):
            skip = Skip("excluded", "ruled out by include_pattern or exclude_pattern")
        if not skip and named_like_a_secret(name):
            skip = Skip("secret", "named like a secret; name the file itself to load it")
        return Found(path, skip or self._status(path, named=False))

    def _ruled_out(self, path: str, root: int, rules: Rules) -> Skip | None:
        if self._exclude and self._exclude.match_file(comparable(path[root:])):
            return Skip("excluded", "matches an exclude pattern")
        for base, spec in rules:
            ignored = spec.check_file(comparable(path[base:])).include
            if ignored is not None:
                return Skip("ignored", "listed in .gitignore") if ignored else None
        return None

    def _status(self, path: str, *, named: bool) -> os.stat_result | Skip:
        try:
            if self._roots is None:
                status = os.stat(path)
            elif self._roots.holds(real := os.path.realpath(path)):
                status = os.lstat(real)
            else:
                return Skip("unreadable", self._roots.refusal)
        except OSError as error:
            return Skip("special", "a broken link") if is_link(path) else Skip.unreadable(error)
        if stat.S_ISREG(status.st_mode) or (named and self._filters.pipes and stat.S_ISFIFO(status.st_mode)):
            return status
        if stat.S_ISDIR(status.st_mode):
            return Skip("special", "a link to a folder; name the link itself to follow it")
        return Skip("special", "a pipe, socket or device")


def _spec(patterns: Sequence[str]) -> GitIgnoreSpec | None:
    try:
        return GitIgnoreSpec.from_lines(map(folded, patterns)) if patterns else None
    except (ValueError, re.error) as error:
        raise UsageError(f"Bad glob: {error}. Write patterns as in .gitignore, such as *.log or build/.") from None


def _gitignore(folder: str) -> GitIgnoreSpec:
    path = os.path.join(folder, ".gitignore")
    lines = []
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = file.read().splitlines()
    return GitIgnoreSpec.from_lines([folded(line) for line in lines if _is_pattern(line)])


def _is_pattern(line: str) -> bool:
    """Whether a line is a valid gitignore pattern. Git passes over a line that it cannot parse."""
    try:
        _spec([line])
    except UsageError:
        return False
    return True
