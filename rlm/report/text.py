"""Makes a run's text fit to show: masked while it is whole, then cut, with control characters spelt out."""

import os
import re
from collections.abc import Iterable

from rlm.digest.masking import MASK, mask
from rlm.runs.excerpts import head_and_tail
from rlm.runs.results import Citation
from rlm.store.database import valid_text

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CUT = re.compile(r"(\n\[\.\.\. [\d,]+ characters left out \.\.\.\]\n)")
_FRAGMENT = re.compile(r"\S{0,200}")
_KEY_LINES = re.compile(
    r"(?:(?:\r?\n|\\n)[A-Za-z0-9+/=]{40,}+)+(?:(?:\r?\n|\\n)[A-Za-z0-9+/=]++(?=\s*(?:\\n)?-----END))?"
)


def masked(text: str) -> str:
    """Masks the credentials in a text.

    Prompts and outputs were cut before they were stored. Half a credential has no known shape, so it goes too.
    """
    parts = _CUT.split(mask(text))
    for at in range(1, len(parts), 2):
        head, tail = parts[at - 1], parts[at + 1]
        parts[at - 1] = head[: len(head) - _matched(_FRAGMENT, head[-200:][::-1])]
        tail = tail[_matched(_FRAGMENT, tail) :]
        key = _matched(_KEY_LINES, tail)
        parts[at + 1] = MASK + tail[key:] if key else tail
    return "".join(parts)


def visible(text: str) -> str:
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), valid_text(text))


def shown(text: str, most: int = 2000) -> str:
    return visible(head_and_tail(masked(text), most))


def first_words(safe: str, most: int) -> str:
    """One line of a text that is already masked."""
    flat = " ".join(safe[: most * 8].split())
    return flat if len(flat) <= most else flat[: most - 1] + "…"


def line(text: str, most: int) -> str:
    return visible(first_words(masked(text), most))


class Names:
    """Shows sources without the folder that they share."""

    def __init__(self, sources: Iterable[str]) -> None:
        folders = {os.path.dirname(source.partition("!/")[0]) for source in sources if os.path.isabs(source)}
        try:
            self._prefix = os.path.join(os.path.commonpath(folders), "")
        except ValueError:  # There are none, or they lie on different drives.
            self._prefix = ""
        self.folder = shown(self._prefix)

    def place(self, cited: Citation) -> str:
        if cited.query:
            return "query"
        return f"{self(cited.source)}:{cited.line}" + (f" ({line(cited.location, 100)})" if cited.location else "")

    def __call__(self, source: str) -> str:
        return shown(source.removeprefix(self._prefix), 500)


def _matched(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
