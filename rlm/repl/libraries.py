"""Finds the packages of the extra `data`, which the Python sandboxes may import."""

import functools
import os
import re
from importlib import metadata

NAMES = ("pandas", "numpy", "matplotlib")

_CODE = (".py", ".so")


@functools.cache
def paths() -> dict[str, str]:
    """The file or folder of each top-level module of theirs and of what they need. Empty unless all are installed."""
    if not all(map(_installed, NAMES)):
        return {}
    found: dict[str, str] = {}
    waiting, seen = list(NAMES), set(NAMES)
    while waiting:
        if package := _installed(waiting.pop()):
            for top in _top_level(package):
                # A folder such as numpy.libs holds shared libraries. Under that name, nothing can import it.
                found[top.partition(".")[0] if top.endswith(_CODE) else top] = str(package.locate_file(top))
            needed = {re.split(r"[^\w.-]", each)[0] for each in package.requires or () if "extra ==" not in each}
            waiting += needed - seen
            seen |= needed
    return {name: os.path.realpath(path) for name, path in found.items()}


def _installed(name: str) -> metadata.Distribution | None:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None


def _top_level(package: metadata.Distribution) -> set[str]:
    """A package's top-level names, from its list of files.

    That is read as text, since `package.files` takes a fifth of a second for these.
    """
    tops = {re.split("[/,]", line)[0] for line in (package.read_text("RECORD") or "").splitlines()}
    return {top for top in tops if top not in ("", "..", "__pycache__") and not top.endswith((".dist-info", ".pth"))}
