"""Reads a map's labels, with their descriptions, as the command line and Python give them."""

import json
import re
from collections.abc import Iterable, Mapping

from rlm.errors import UsageError

AUTO = "auto"
OTHER = "other"

_MOST_LABELS = 500

Labels = dict[str, str]
"""Each label's description, which may be empty."""


def checked_labels(given: object) -> Labels:
    """Labels from a list, or from a mapping to their descriptions. Raises unless they are distinct strings."""
    pairs: list[tuple[object, object]] = [(None, None)]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
        pairs = [(label, None) for label in given]
    if not all(isinstance(label, str) and isinstance(about, str | None) for label, about in pairs):
        raise UsageError(
            'labels must be a list of strings, such as ["billing", "auth"], a dict of their descriptions, or "auto".'
        )
    labels = {str(label).strip(): " ".join(str(about or "").split()) for label, about in pairs}
    if not 2 <= len(pairs) <= _MOST_LABELS or "" in labels or len(set(map(str.casefold, labels))) < len(pairs):
        raise UsageError(
            f"Give 2 to {_MOST_LABELS} labels, none empty and no two alike, as in --labels billing,auth,other."
        )
    return labels


def split_labels(text: str) -> object:
    """What `--labels` stands for: `a,b`, or `a: this; b: that`, or a JSON object or list, or `auto`."""
    if text.strip() == AUTO:
        return AUTO
    if re.match(r'\s*[\[{]\s*"', text):
        try:
            return json.loads(text)
        except ValueError as error:
            raise UsageError(f"--labels begins like JSON, but is not valid: {error}.") from None
    if ": " not in text or not re.search(r"[;\n]", text.strip()):
        return text.split(",")
    entries = [entry.partition(": ") for entry in re.split(r"[;\n]", text) if entry.strip()]
    checked_labels([label for label, _, _ in entries])
    return {label: about for label, _, about in entries}
