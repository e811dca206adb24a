"""Lets a reader ask for the text of a scanned page or a picture.

OCR is too slow to be done while a document is read. A reader is given what the cache has, and the rest is noted.
Once `rlm.ingest.ocr` has recognised those pages, the document is read again.
"""

import hashlib
import json
import os
import shutil
from functools import cache
from importlib.util import find_spec
from typing import Literal, NamedTuple

from rlm.ingest.formats.printed.phrases import Word

NEEDS_OCR = """for OCR, run pip install ".[ocr]" in rlm's folder"""

Kind = Literal["picture", "page", "under-text"]
"""A picture's frame, a PDF's page, or what lies under such a page's text."""

_ENGINE = "rapidocr-3.10"


class Job(NamedTuple):
    path: str
    kind: Kind
    page: int
    result: str
    """The file in the cache that it is to write."""


@cache
def is_installed() -> bool:
    return bool(find_spec("rapidocr") and find_spec("onnxruntime"))


class Scan(NamedTuple):
    words: list[Word]
    unsure: bool
    """Whether much of the writing could not be made out, and is left out."""
    blurred: bool
    """Whether some figures came out otherwise when they were read again."""


class Scans:
    def __init__(self, cache: str | None = None, spool: str | None = None) -> None:
        """Sets where OCR results are looked up.

        Without a `cache`, nothing is recognised. With a `spool`, what the cache lacks is copied there as jobs.
        """
        self.active = cache is not None
        self.advice = "OCR could make out no text" if self.active else NEEDS_OCR
        self.jobs: dict[str, Job] = {}
        self._cache = cache
        self._spool = spool

    def digest(self, path: str) -> str:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, path: str, digest: str, kind: Kind, page: int) -> Scan | None:
        """A page's cached OCR result, or None. With a spool, a missing one is queued as a job. Pages count from 0."""
        if self._cache is None:
            return None
        result = os.path.join(self._cache, f"{digest}-{_ENGINE}-{kind}-{page}.json")
        try:
            with open(result, encoding="ascii") as file:
                words, unsure, blurred = json.load(file)
            return Scan([Word(*word) for word in words], unsure, blurred)
        except (OSError, ValueError, TypeError):
            if self._spool:
                copy = os.path.join(self._spool, digest)
                if not os.path.exists(copy):
                    shutil.copyfile(path, copy)
                self.jobs[result] = Job(copy, kind, page, result)
            return None
