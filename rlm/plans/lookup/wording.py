"""What kind of answer an English question asks for, as far as its wording shows."""

import re

_COUNT = re.compile(
    r"\b(?:how (?:many|often|frequently)|count|number of|total|sum|average|median|percent(?:age)?|proportion)\b",
    re.IGNORECASE,
)
_COMPARISON = re.compile(
    r"\b(?:how much|most|least|\w{3,}(?<!qu|er|gg|if)est|max(?:imum)?|min(?:imum)?|mean|rate|share|top|first|last|"
    r"worst|best|more|fewer|less|each|every|all|any|per|list|distinct|different|breakdown|distribution)\b",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(
    r"^\W*(?:why|explain|describe|is|are|does|do|did|can|will|should|what happens?)\b"
    r"|\bhow (?:do|does|did|can|could|should|would|to|is|are)\b",
    re.IGNORECASE,
)
_HOW_TO = re.compile(r"^\W*how (?:to|(?:do|can|could|should|would) (?:I|we|you))\b", re.IGNORECASE)
_PERSONAL = re.compile(r"\b(?:(?:do|can|should|must) (?:I|we)|my|our)\b", re.IGNORECASE)


def asks_for_count(question: str) -> bool:
    return bool(_COUNT.search(question)) and not _HOW_TO.match(question)


def spans_rows(question: str) -> bool:
    """Whether, asked of a table, it would need more than one row."""
    return bool(_COUNT.search(question) or _COMPARISON.search(question)) and not _HOW_TO.match(question)


def is_personal(question: str) -> bool:
    """Whether the question asks how to do something, or is personal.

    A manual seldom words its answer as a reply to "where do I ...?", so a reader of facts tends to miss it.
    """
    return bool(_HOW_TO.match(question) or _PERSONAL.search(question)) and not asks_for_count(question)


def asks_why(question: str) -> bool:
    return bool(re.match(r"\W*(?:why|explain)\b", question, re.IGNORECASE))


def asks_for_explanation(question: str) -> bool:
    """Whether a few words would not answer it."""
    return bool(_EXPLANATION.search(question)) and not asks_for_count(question)
