"""What kind of answer an English question asks for, as far as its wording shows."""

import re

from rlm.search.languages import detect
from rlm.search.terms import UNSPACED

_COUNT = re.compile(
    r"\b(?:how (?:many|often|frequently)|count|number of|total|sum|average|median|percent(?:age)?|proportion|"
    r"fraction|altogether)\b"
    # "How many" in other languages, so that there too a row is not given for a count.
    r"|\b(?:wie ?viele?|combien|cu[aá]nt[oa]s|quant[oa]s|quant[ie]|hoeveel|hur många|hvor mange|сколько|скільки|كم)\b"
    r"|多少|いくつ|何件|몇",
    re.IGNORECASE,
)
_COMPARISON = re.compile(
    r"\b(?:how much|most|least|\w{3,}(?<!qu|er|gg|if)est|max(?:imum)?|min(?:imum)?|mean|rate|share|top|first|last|"
    r"worst|best|more|fewer|less|each|every|all|any|per|list|distinct|different|breakdown|distribution)\b"
    r"|^\W*(?:which|what) (?:\w+ )?\w+s (?:are|were|have)\b",
    re.IGNORECASE,
)
_AGGREGATES = [
    (re.compile(rf"\b(?:{asked})\b", re.IGNORECASE), re.compile(rf"\b(?:{stated})", re.IGNORECASE))
    for asked, stated in (
        ("total(?! number)|sum of|altogether", r"total|sum\b|combined|altogether|together|in all\b|overall"),
        ("average|median", r"averag|mean\b|median|typical|usual"),
    )
]
_ENGLISH = re.compile(
    r"\b(?:what|which|who|whom|whose|when|where|why|how|the|are|were|does|did|can|should|of|to|and|for|it|my)\b",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(
    r"^\W*(?:why|explain|describe|is|are|does|do|did|can|will|should|what happens?)\b"
    r"|\bhow (?:do|does|did|can|could|should|would|to|is|are)\b",
    re.IGNORECASE,
)
_HOW_TO = re.compile(r"^\W*how (?:to|(?:do|can|could|should|would) (?:I|we|you))\b", re.IGNORECASE)
_ASKED = re.compile(r"(?i)\b(?:wh(?:at|ich|om?|ose|en|ere|y)|how|can|does|do|is|are)\b[^?]*")
_NAME = re.compile(r"(?<=[\w,] )(?<!\bmy )(?<!\bour )[A-Z][^\W_]{2,}")
_PERSONAL = re.compile(r"\b(?:(?:do|can|should|must) (?:I|we)|my|our)\b|(?:^|[.?!,] |\b(?:if|when|that) )I\b", re.I)


def seems_foreign(question: str) -> bool:
    """A question has too few words for its language to be told, so one with no common English word counts too."""
    if detect(question) or UNSPACED.search(question):
        return True
    return "?" in question and len(question.split()) > 3 and not _ENGLISH.search(question)


def names(question: str) -> list[str]:
    """The capitalised words within the question itself, and not in a greeting or an instruction around it."""
    asked = _ASKED.search(question)
    found = list(dict.fromkeys(_NAME.findall(asked[0]))) if asked else []
    return found if len(found) <= sum(map(str.islower, question.split())) else []


def asks_for_count(question: str) -> bool:
    return bool(_COUNT.search(question)) and not _HOW_TO.match(question)


def asks_how_to_count(question: str) -> bool:
    return bool(_HOW_TO.match(question) and _COUNT.search(question))


def lacks_the_aggregate(question: str, text: str) -> bool:
    """Whether the question asks for a total or an average, and the text speaks of none."""
    if asks_how_to_count(question):
        return False
    return any(asked.search(question) and not stated.search(text) for asked, stated in _AGGREGATES)


def spans_rows(question: str) -> bool:
    """Whether, asked of a table, it would need more than one row."""
    return bool(_COUNT.search(question) or _COMPARISON.search(question)) and not _HOW_TO.match(question)


def is_personal(question: str) -> bool:
    """Whether the question asks how to do something, or is personal.

    A manual seldom words its answer as a reply to "where do I ...?", so a reader of facts tends to miss it.
    """
    return bool(_HOW_TO.match(question) or _PERSONAL.search(question)) and not asks_for_count(question)


def asks_for_advice(question: str) -> bool:
    """Whether it asks how to do something, which a manual answers in a section and often in several places."""
    return is_personal(question) and asks_for_explanation(question)


def asks_why(question: str) -> bool:
    return bool(re.match(r"\W*(?:why|explain)\b", question, re.IGNORECASE))


def asks_for_explanation(question: str) -> bool:
    """Whether a few words would not answer it."""
    return bool(_EXPLANATION.search(question)) and not asks_for_count(question)
