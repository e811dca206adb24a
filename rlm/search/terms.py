"""Turns text into search terms, the same way for passages and for queries."""

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from rlm.search.languages import Language, detect

_STOPWORDS = """
    a about above after again against all also am an and any are as at be because been before being below between both
    but by can could did do does doing down during each few for from further had has have having he her here hers him
    his how i if in into is it its itself just many may me might more most much must my no nor not of off on once only
    or other our out over own s same shall she should so some such t than that the their theirs them then there these
    they this those through to too under until up upon us very was we were what when where which while who whom whose
    why will with would you your
"""
STOPWORDS = frozenset(_STOPWORDS.split())

MARKS = (
    "\u00ad\u0300-\u036f\u200c\u200d\u2060\ufe00-\ufe0f"  # accents, and what is invisible within a word
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # optional in Hebrew and Arabic
    # tantivy would break a word at an Indic nukta or virama, or at a Thai or Lao tone.
    "\u093c\u094d\u09bc\u09cd\u0a3c\u0a4d\u0abc\u0acd\u0b3c\u0b4d\u0bcd\u0c3c\u0c4d\u0cbc\u0ccd\u0d4d\u0dca"
    "\u0e47-\u0e4c\u0e4e\u0ec8-\u0ecc"
    "\u1037\u1039\u103a\u17c9-\u17d3\u17dd\u1a60\u1a75-\u1a7c\u1b34\u1b44\ua9b3\ua9c0"  # and at their kin
)
# The Cyrillic short i, short u and yi are letters of their own.
_MARK = re.compile(f"[{MARKS}](?<![\u0438\u0418\u0443\u0423]\u0306)(?<![\u0456\u0406]\u0308)")

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
_KANA = "\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
_HANGUL = "\u1100-\u11ff\uac00-\ud7af"
_THAI_AND_LAO = "\u0e01-\u0e3a\u0e40-\u0e4d\u0e81-\u0ecd"
# Burmese, Khmer, Tai Le and New Tai Lue, Buginese and Tai Tham, Balinese, Bopomofo, Yi, Javanese and Tai Viet.
# Tibetan needs no place here: it marks the end of each syllable.
_OTHER_UNSPACED = (
    "\u1000-\u103f\u1050-\u108f\u1780-\u17d3\u1950-\u19c9\u1a00-\u1a1b\u1a20-\u1a74\u1b00-\u1b4c"
    "\u3105-\u312f\ua000-\ua48c\ua980-\ua9c0\uaa80-\uaac2"
)
UNSPACED = re.compile(f"[{_HAN}{_KANA}{_HANGUL}{_THAI_AND_LAO}{_OTHER_UNSPACED}]+")
# A kanji among kana, or a Korean syllable before a particle.
_SHORT_WORD = re.compile(
    f"(?<![{_HAN}])[{_HAN}](?![{_HAN}])|(?<![{_HANGUL}])[{_HANGUL}](?=[은는이가을를의에도과와로](?![{_HANGUL}]))"
)

_HUMP = re.compile(r"[A-Z](?:(?<=[a-z][A-Z])|(?<=[A-Z]{2})(?=[a-z]{2})|(?<=[a-z]\d[A-Z])(?=[a-z]{2}))[A-Za-z0-9]*")
_HUMPED = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ALNUM = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
_LONGEST_TERM = 80


def analyzer(stopwords: frozenset[str] = frozenset()) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in (Filter.remove_long(_LONGEST_TERM), Filter.lowercase(), Filter.ascii_fold()):
        builder = builder.filter(step)
    if stopwords:
        builder = builder.filter(Filter.custom_stopword(list(stopwords)))
    return builder.filter(Filter.stemmer("english")).build()


class _Analyzers(threading.local):
    """Each thread's own analyzers. An analyzer has state, so threads cannot share one."""

    def __init__(self) -> None:
        self.every_word = analyzer()
        self.keywords = analyzer(STOPWORDS)


_analyzers = _Analyzers()


def fold(text: str) -> str:
    """The text without accents and variant forms. The analyzer folds case."""
    if text.isascii():
        return text
    bare = _MARK.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).replace("\u03c2", "\u03c3")


def prepare(text: str) -> str:
    """What the analyzer is given for a passage. It stems English, so other languages' stems are added here."""
    prepared = _with_parts(text)
    for language in detect(text):
        prepared += f"\n{marker(language)} {_stems(text, language)}"
    return prepared


def marker(language: Language) -> str:
    """A term that every passage in this language holds."""
    return _tagged("", language)


def _tagged(stem: str, language: Language) -> str:
    """A stem tagged with its language.

    The click letter keeps a stem apart from real words, and from the English stemmer.
    """
    return f"{language.code}\u01c2{stem}\u01c2"


def _words(text: str, language: Language) -> list[str]:
    # Turkish's dotted capital I would become two characters.
    return language.word.findall(unicodedata.normalize("NFKC", text).replace("\u0130", "i").lower())


def _stems(text: str, language: Language) -> str:
    return " ".join([_word_stems(word, language) for word in _words(text, language)])


@lru_cache(maxsize=100_000)
def _word_stems(word: str, language: Language) -> str:
    return " ".join(_tagged(fold(stem), language) for stem in language.stem(word) if stem)


def _with_parts(text: str) -> str:
    """The text with extra terms added. Pairs of characters and parts of names come last, so that phrases stay whole."""
    extras: list[str] = []
    if not text.isascii():
        text = fold(text)
        if runs := UNSPACED.findall(text):
            extras = [" ".join(map(str.__add__, run, run[1:])) for run in runs]
            text = _spaced(text)
    for hump in _HUMP.finditer(text):
        at, end = hump.span()
        before = text[at - _LONGEST_TERM if at > _LONGEST_TERM else 0 : at]
        start = at - len(before) + len(before.rstrip(_ALNUM))
        if end - start < _LONGEST_TERM:
            extras.append(_parts(text[start:end]))
    return f"{text}\n{' '.join(extras)}" if extras else text


def _spaced(text: str) -> str:
    return UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


@lru_cache(maxsize=50_000)
def _parts(name: str) -> str:
    return " ".join(_HUMPED.findall(name))


def text_terms(text: str) -> list[str]:
    return _analyzers.every_word.analyze(prepare(text))


def query_terms(query: str) -> list[str]:
    """A query's terms, without stopwords unless there is nothing else. A repeated term is kept, and so counts twice."""
    prepared = _with_parts(query)
    return _analyzers.keywords.analyze(prepared) or _analyzers.every_word.analyze(prepared)


def word_terms(word: str, languages: Iterable[Language]) -> list[str]:
    """The terms of one word of a passage that is in these languages."""
    return _analyzers.every_word.analyze(" ".join([_with_parts(word), *(_stems(word, one) for one in languages)]))


def query_stems(query: str, languages: Iterable[Language]) -> dict[str, list[str]]:
    """For each of the query's terms, the stems that its word would have in these languages.

    A query is too short to show its language, so it is read in each that the passages have.
    """
    stems: dict[str, list[str]] = {}
    for language in languages:
        for word in _words(query, language):
            for term in _analyzers.keywords.analyze(fold(word)):
                found = _analyzers.every_word.analyze(_word_stems(word, language))
                stems[term] = list(dict.fromkeys([*stems.get(term, []), *found]))
    return stems


def phrase_terms(phrase: str) -> list[str]:
    """The terms that lie side by side in a passage that holds this phrase."""
    return _analyzers.every_word.analyze(_spaced(fold(phrase)))


def fragments(query: str) -> set[str]:
    """The characters that are only part of a longer unspaced word. One of them alone does not make a match."""
    text = fold(query)
    runs = UNSPACED.findall(text)
    words = {*_SHORT_WORD.findall(text), *(run for run in runs if len(run) == 1)}
    return set("".join(runs)) - words
