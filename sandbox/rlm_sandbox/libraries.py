"""Lets cells import the packages that the host names, from a folder whose other contents stay out of sight."""

import os
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location


class Finder:
    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = paths

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._paths:
            return None
        path = self._paths[name]
        if not os.path.isdir(path):
            return spec_from_file_location(name, path)
        if os.path.exists(opening := os.path.join(path, "__init__.py")):
            return spec_from_file_location(name, opening, submodule_search_locations=[path])
        namespace = ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = [path]
        return namespace


def offer(paths: Mapping[str, str]) -> None:
    """Makes these packages importable. `paths` gives the file or folder of each top-level module."""
    if paths:
        sys.meta_path.append(Finder(paths))
