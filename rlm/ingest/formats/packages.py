"""Reads the XML parts of a zipped document (Office, EPUB) as streams, within limits."""

import os
import posixpath
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, iterparse

from rlm.ingest.skips import Skip

_FREE_BYTES = 32 * 2**20
_MOST_RATIO = 200
_PROLOG_BYTES = 2**16

Picture = Callable[[], bytes]
"""Gives the file of a picture, which is seldom needed."""


class Link(NamedTuple):
    kind: str
    part: str


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """An attribute in any namespace, because Strict and Transitional Office files differ in nothing else."""
    found = () if element is None else element.items()
    return next((value for key, value in found if key.endswith("}" + name)), "")


def attributes(element: Element) -> dict[str, str]:
    """An element's attributes, without namespaces. Of two with one name, the first."""
    return {_local(key): value for key, value in reversed(element.attrib.items())}


def resolve(base: str, target: str) -> str:
    """The part that a reference in the part `base` points to."""
    target = unquote(target.partition("#")[0]).replace("\\", "/")
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), target)).lstrip("/")


class Package:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive = archive
        self._parts = {unquote(info.filename).lower().replace("\\", "/"): info for info in archive.infolist()}
        self._allowance = max(_FREE_BYTES, _MOST_RATIO * size)

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def spend(self, part: str) -> zipfile.ZipInfo:
        """Counts a part against the limit each time it is read. zipfile yields no more than the size declared."""
        info = self._parts.get(part.lower())
        if info is None:
            raise Skip("unreadable", f"damaged: its part {part} is missing")
        if info.flag_bits & 1:
            raise Skip("unreadable", "encrypted; save a copy without the password")
        self._allowance -= info.file_size
        if self._allowance < 0:
            raise Skip("too large", f"unpacks to over {_MOST_RATIO} times its size (a zip bomb?)")
        return info

    def open(self, part: str, *, again: bool = False) -> IO[bytes]:
        """Opens a part, and counts it against the limit.

        With `again`, it will be read once more, and counts only then.
        """
        info = self.spend(part)
        if again:
            self._allowance += info.file_size
        return self._archive.open(info)

    def read(self, part: str) -> bytes:
        """A part's bytes, or none if it is missing."""
        if part not in self:
            return b""
        with self.open(part) as file:
            return file.read()

    def pictures(self, part: str) -> list[Picture]:
        return [partial(self.read, picture) for picture in dict.fromkeys(self.linked(part, "image"))]

    def elements(self, part: str, *tags: str, starts: tuple[str, ...] = ()) -> Iterator[Element]:
        """The outermost elements with these tags, or else the root, without namespaces. Only one is held at a time.

        Those with a tag in `starts` are given as they begin, for their attributes.
        """
        with self.open(part) as file:
            # An entity declared further on meets the parser's own limit on expansion.
            if b"<!ENTITY" in file.read(_PROLOG_BYTES).replace(b"\0", b""):
                raise Skip("unreadable", "declares XML entities, as no real document does (an entity bomb?)")
            file.seek(0)
            ancestors: list[Element] = []
            wanted: Element | None = None
            for event, element in iterparse(file, ("start", "end")):
                if event == "start":
                    element.tag = _local(element.tag)
                    if wanted is None:
                        ancestors.append(element)
                        wanted = element if not tags or element.tag in tags else None
                        if element.tag in starts:
                            yield element
                elif wanted is None or element is wanted:
                    if wanted is not None:
                        yield wanted
                    wanted = None
                    ancestors.pop()
                    if ancestors:
                        ancestors[-1].remove(element)

    def tree(self, part: str) -> Element:
        [root] = self.elements(part)
        return root

    def links(self, part: str) -> dict[str, Link]:
        """The other parts that this one refers to, by the id it uses for them."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.get("Id", ""): Link(link.get("Type", "").rpartition("/")[2], resolve(part, link.get("Target", "")))
            for link in (self.elements(listing, "Relationship") if listing in self else ())
            if link.get("TargetMode") != "External"
        }

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind == kind]

    def main(self, usual: str) -> str:
        return usual if usual in self else next(iter(self.linked("", "officeDocument")), usual)


@contextmanager
def open_package(path: str) -> Iterator[Package]:
    with zipfile.ZipFile(path) as archive:
        yield Package(archive, os.path.getsize(path))
