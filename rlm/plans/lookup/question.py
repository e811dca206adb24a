"""Reads a question by rules of thumb: which of its words a supporting sentence needs, and what kind of answer fits."""

import re
from dataclasses import dataclass
from typing import Literal

from rlm.search.terms import STOPWORDS, query_terms, text_terms

Role = Literal["name", "topic", "wording", "filler"]
"""A sentence that lacks a name is about something else. One that lacks the wording may just put it differently."""
Kind = Literal["number", "time", "person", "explanation", "thing"]

_WORD = re.compile(r"[^\W_]+")
_COURTESY = re.compile(
    r"^\W*(?:(?:please|(?:can|could) you|tell me|do you know|find(?: out)?)\W+)+(?=\w)"
    r"|,? ?\b(?:according to|(?:mentioned |described )?in) (?:the|this|these) "
    r"(?:text|book|novel|story|documents?|docs|documentation|corpus)\b(?=\s*(?:[,?.]|$))",
    re.IGNORECASE,
)
_ASKING = frozenset({"who", "what", "which", "how", "much"})
_LEADS_NOUN = frozenset(
    {"the", "a", "an", "s", "his", "her", "its", "their", "my", "our", "of", "in", "on", "at", "for"}
)
_LEADS_VERB = frozenset({"do", "does", "did", "can", "will", "should", "must"})
_VERB_FORM = re.compile(r"\w{3,}(?:ed|ly)|hidden|kept|found|held|made|put|given|taken|written|known|shown|seen|left")
_FILLER = re.compile(r"named?|called|kind|type|sort|value|use[sd]?|happen(?:s|ed)?|gets?|makes?|mean|located|exactly")
_KINDS: dict[Kind, str] = {
    "number": r"\bhow (?:many|much|old|long|tall|high|deep|wide|far|heavy|fast|big|large)\b",
    "time": r"^\W*when\b|\b(?:what|which) (?:time|date|day|year)\b",
    "person": r"^\W*who(?! (?:is|was|are|were) (?!the\b))\b",
    "explanation": r"^\W*(?:why|who (?:is|was) (?!the\b)|how (?:do|does|did|can|is|are|to|should)|what happens?|"
    r"explain|describe|is|are|was|were|do|does|did|can|will|should)\b|\b(?:do|mean)\W*$",
}
_NUMBER = (
    r"\d|\b(?:no|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|hundred|thousand|million|"
    r"(?:twen|thir|for|fif|six|seven|eigh|nine)ty|dozen|half|single|twice|zero|"
    r"an? (?:second|minute|hour|day|week|month|year))\b"
)
_SIGNS: dict[Kind, re.Pattern[str]] = {
    "number": re.compile(rf"(?<!\bin )\b(?:{_NUMBER})|[a-z]\d", re.IGNORECASE),
    "time": re.compile(
        rf"{_NUMBER}|day|night|morning|evening|noon|\b(?:when|if|after|before|during|once|until|every|each|dawn|dusk|"
        r"sun(?:rise|set)|spring|summer|autumn|winter|jan|feb|march|april|may|june|july|aug|sept|oct|nov|dec|easter|"
        r"christmas)",
        re.IGNORECASE,
    ),
    "person": re.compile(r"\b(?!(?:The|An|In|On|It)\b)[A-Z]\w+|\bby\b|(?:^The|^An?|\b(?:is|was) (?:the|an?)) \w+|@"),
}


@dataclass(frozen=True, slots=True)
class Keyword:
    term: str
    word: str
    role: Role
    owned: bool
    """Whether it follows a possessive, as "dog" does in "the cook's dog"."""


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    keywords: tuple[Keyword, ...]
    kind: Kind

    def could_be_answered_by(self, text: str) -> bool:
        """Whether `text` holds something new, and of the right kind: a number for "how many", say."""
        asked = {keyword.term for keyword in self.keywords}
        news = _WORD.sub(lambda word: "" if asked.intersection(text_terms(word[0])) else word[0], text)
        if not any(word.lower() not in STOPWORDS for word in _WORD.findall(news)):
            return False
        return self.kind not in _SIGNS or bool(_SIGNS[self.kind].search(news))


def read_question(question: str) -> Question:
    text = _COURTESY.sub("", question).strip(" ,") or question
    words = _WORD.findall(text)
    lower = [word.lower() for word in words]
    verb = _main_verb(words, lower)
    # In a question in capitals or title case, a capital marks nothing.
    cased = any(word.islower() for word in words)
    keywords: dict[str, Keyword] = {}
    for at, word in enumerate(words):
        if lower[at] in STOPWORDS:
            continue
        previous = lower[at - 1] if at else ""
        role: Role = "topic"
        if (at and cased and word.isascii() and word[0].isupper()) or (word.isascii() and re.search(r"\d", word)):
            role = "name"
        elif _FILLER.fullmatch(lower[at]):
            role = "filler"
        elif at == verb or previous in _ASKING or (_VERB_FORM.fullmatch(lower[at]) and previous not in _LEADS_NOUN):
            role = "wording"
        for term in query_terms(word):
            keywords.setdefault(term, Keyword(term, word, role, previous == "s"))
    kinds = [kind for kind, pattern in _KINDS.items() if re.search(pattern, text, re.IGNORECASE)]
    return Question(text, tuple(keywords.values()), kinds[0] if kinds else "thing")


def _main_verb(words: list[str], lower: list[str]) -> int | None:
    """In "where does the cook keep his knives", the last word of the first stretch without a stopword."""
    start = next((at for at, word in enumerate(lower) if word in _LEADS_VERB), len(words))
    for at in range(start + 2, len(words)):
        following = lower[at + 1] if at + 1 < len(words) else "the"
        if lower[at] not in STOPWORDS and words[at].islower():
            if lower[at - 1] in ("i", "we", "you"):
                return at
            if lower[at - 1] not in _LEADS_NOUN and following in STOPWORDS and following != "s":
                return at
    return None
