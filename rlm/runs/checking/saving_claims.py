"""Finds where an answer says that it saved a file which the user will not get."""

import re
from collections.abc import Collection, Iterator

_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+")
_KINDS = "csv|tsv|xlsx|jsonl?|parquet|md|txt|html|pdf|png|svg|jpe?g|gif|zip"
_FILE = re.compile(rf"(?<![\w./-])[\w./-]*\w\.(?:{_KINDS})\b(?!:\d)")
_I_SAVED = re.compile(r"\b(?:I|[Ww]e)(?:['’]ve| have)?(?: also| now)? (?:saved|exported|attached)\b(?: [\w-]+){0,2}")
_IS_SAVED = re.compile(
    r"\b(?:table|chart|plot|report|results?|CSV) (?:is|are|has been|have been) (?:saved|exported|attached)\b"
)
_SAVING = re.compile(
    r"\b(?:saved|wrote|written|exported|attached|(?:I|we)(?:['’]ve| have)? (?:made|created|generated|produced|put)"
    r"|(?:table|chart|plot|CSV) is in)\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:not|no|nothing|never|cannot|unable)\b|n['’]t", re.IGNORECASE)


def unsaved(text: str, files: Collection[str]) -> Iterator[str]:
    """Each file that is said to be saved, and is not. If none is named and none was saved, the words that say so."""
    kept = {name.rpartition("/")[2] for name in files}
    for sentence in _SENTENCE.findall(text):
        if _DENIAL.search(sentence):
            continue
        named, saving = _FILE.findall(sentence), _SAVING.search(sentence)
        for name in named:
            if (name.startswith("out/") or saving) and name.rpartition("/")[2] not in kept:
                yield name
        if not (named or files) and (said := _I_SAVED.search(sentence) or _IS_SAVED.search(sentence)):
            yield said[0]
