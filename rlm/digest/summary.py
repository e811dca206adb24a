"""Gives a text to the digest for its kind, importing only that one."""

from collections.abc import Iterable

from rlm.digest.severe import SevereLines
from rlm.digest.source import Source


def summarize(pieces: Iterable[str], kind: str, budget: int, evidence_bytes: int = 0) -> str:
    """Summarizes a text in at most `budget` bytes of UTF-8, masked and free of control characters but tabs.

    The pieces may be cut anywhere.

    A test run or a build may take up to `evidence_bytes`, if that is more and its failures or its summary need it.
    """
    source = Source(pieces)
    # A log's digest ranks its own severe lines.
    source.severe = None if kind == "log" else SevereLines()
    if kind in ("log", "test", "build"):
        from rlm.digest import logs

        return _within(logs.digest(source, kind, budget, evidence_bytes), max(budget, evidence_bytes))
    if kind == "json":
        from rlm.digest.shapes import digest
    elif kind == "table":
        from rlm.digest.tables import digest
    elif kind in ("grep", "listing"):
        from rlm.digest.files import digest
    elif kind == "diff":
        from rlm.digest.diffs import digest
    else:
        from rlm.digest.outlines import digest
    return _within(digest(source, kind, budget), budget)


def _within(text: str, budget: int) -> str:
    return text.encode()[: max(budget, 0)].decode(errors="ignore")
