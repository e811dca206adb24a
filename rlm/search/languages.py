"""Tells which languages other than English a text is in, and stems their words."""

import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import Stemmer

_LATIN = re.compile("[a-z\u00df-\u00f6\u00f8-\u024f\u1e00-\u1eff]{2,}")
_CYRILLIC = re.compile("[\u0400-\u052f]{2,}")
_ARABIC = re.compile("[\u0620-\u065f\u066e-\u06d3]{2,}")
_DEVANAGARI = re.compile("[\u0900-\u0963\u0971-\u097f]{2,}")
_HEBREW = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u05d0-\u05f2]{2,}")
_GREEK = re.compile("[\u0386\u0388-\u03ce\u1f00-\u1ffc]{2,}")
_ARMENIAN = re.compile("[\u0561-\u0587]{2,}")
_TAMIL = re.compile("[\u0b82-\u0bd7]{2,}")
_ETHIOPIC = re.compile("[\u1200-\u135a]{2,}")
# Bengali, Gurmukhi, Gujarati and Odia; Telugu, Kannada, Malayalam and Sinhala; Georgian.
_WITHOUT_STEMMER = re.compile("[\u0980-\u0b7f\u0c00-\u0dff\u10d0-\u10fa]{2,}")
_BEYOND_LATIN = re.compile("[\u0386-\u135a\u1f00-\u1ffc]")

_ENGLISH = frozenset({"the", "of", "and", "to", "is", "that", "for", "with", "are", "this", "be", "from", "by", "it"})
_ASCII_SAMPLE_CHARS = 400
_FEW_WORDS = 12
_SHORTEST_STEM = 3
"""Too many unrelated words share a shorter one."""

Stem = Callable[[str], list[str]]


@dataclass(frozen=True, slots=True, eq=False)
class Language:
    code: str
    word: re.Pattern[str]
    """Finds the words of its script, in lower case."""
    stem: Stem
    """A word's stem, or each that it may have."""
    common: str = ""
    """Words that tell it from the other languages of its script."""


def _snowball(name: str) -> Stem:
    local = threading.local()  # A stemmer has state.

    def stem(word: str) -> list[str]:
        if not hasattr(local, "stemmer"):
            local.stemmer = Stemmer.Stemmer(name, 0)
        found: str = local.stemmer.stemWord(word)
        return [found if len(found) >= _SHORTEST_STEM else word]

    return stem


def _beginning(word: str) -> list[str]:
    """A word's first five letters, as its stem in a language that inflects at the end and has no stemmer."""
    return [word[:5]]


def _peeling(prefixes: str, suffixes: str, shortest: int) -> Stem:
    """Makes a stemmer that strips these prefixes and suffixes.

    A letter that may be an attached article may also be part of the word, so every reading is kept.
    """

    def stem(word: str) -> list[str]:
        word = "".join(filter(str.isalpha, word))
        fronts = [word[at:] for at in range(len(word)) if re.fullmatch(prefixes, word[:at])]
        readings = dict.fromkeys(form for front in fronts for form in (front, re.sub(f"(?:{suffixes})$", "", front)))
        return [form for form in readings if len(form) >= shortest or form == word]

    return stem


_BY_COMMON_WORDS = {
    "basque": "eta da ez du dira zen bat ere baina edo izan dute hau bere zuen egin behar dago",
    "catalan": "els les amb per que és una més als dels aquest aquesta però són també pel seva",
    "czech": "je se na že pro jsou byl byla jako ale nebo který která které při také podle není ve ze",
    "danish": "og af til det er på med ikke som har fra blev eller også efter skal være hvor nogle",
    "dutch": "de het een van en dat niet zijn voor met ook wordt werd aan bij naar uit deze worden",
    "esperanto": "kaj estas la ne por kun kiu estis tiu ankaŭ sed aŭ ĉe ĉi povas havas",
    "estonian": "ja ei oli kui ka mis või ning oma kes aga pärast kuid tema selle olid seda",
    "finnish": "ja ei oli että ovat myös tai kun mutta hän joka sekä kuin ole voi tämä jälkeen mukaan",
    "french": "le la les de des du un une et est dans pour que qui pas sur au aux avec sont été par ce cette",
    "german": "der die das und ist nicht von mit den dem des ein eine zu im für auf wird wurde wurden werden sind sich",
    "hungarian": "az és hogy nem egy volt meg vagy csak már mint kell után szerint amely ezt között",
    "indonesian": "yang dan di dengan untuk dari ini itu tidak dalam pada adalah akan oleh ke atau juga",
    "irish": "agus an na ar tá bhí sé leis ag atá sa ach chun nó seo freisin",
    "italian": "il lo la gli le di del della che è per con non una sono nel alla dei delle più anche stato",
    "lithuanian": "ir yra kad su buvo į iš bet kaip taip arba nuo apie tai jo prie pagal",
    "norwegian": "og av til det er på med ikke som har fra ble eller også etter skal være hvor noen å",
    "polish": "się nie na jest że oraz przez dla od jak są był była lub które który tego przy po",
    "portuguese": "de da do das dos que não em um uma para com os é são foi ao pelo pela mais",
    "romanian": "și şi în de la cu este pe care pentru din nu sunt fost sau să mai unei",
    "serbian": "je se na za su od da koji koja kao ili sa što nije bio biti iz",
    "spanish": "el la los las de del que en un una es por con para se al fue son más está como",
    "swedish": "och av till det är på med inte som har från att för eller också efter ska ett",
    "turkish": "ve bir bu için ile olarak olan daha çok veya gibi sonra değil kadar ise ancak göre",
}
_LATIN_LANGUAGES = [Language(name[:4], _LATIN, _snowball(name), words) for name, words in _BY_COMMON_WORDS.items()]

# Within a script, the first is taken unless another's common words are more frequent.
_OTHER_LANGUAGES = [
    Language("ru", _CYRILLIC, _snowball("russian"), "что это как был была были или из его для он по при также за со"),
    Language("sr", _CYRILLIC, _snowball("serbian"), "је су који која као што није био из за од са"),
    Language("uk", _CYRILLIC, _beginning, "що це як був була були або із та його для від які який також"),
    Language("bg", _CYRILLIC, _beginning, "се са за да че това като който която които беше във със към"),
    Language("ar", _ARABIC, _snowball("arabic"), "في من على إلى أن التي الذي عن هذا مع"),
    Language("fa", _ARABIC, _snowball("persian"), "در به از که این را است با برای شده"),
    Language("hi", _DEVANAGARI, _snowball("hindi"), "है के में की और से हैं था यह"),
    Language("ne", _DEVANAGARI, _snowball("nepali"), "पनि छन् भएको लागि थियो गर्न यो गरेको"),
    Language("he", _HEBREW, _peeling("ו?(?:ש|כש)?(?:[בכל]|מ?ה?)", "ים|ות|ה", 3), "של את על לא הוא עם זה"),
    Language("yi", _HEBREW, _snowball("yiddish"), "און איז פון דער די מיט ניט"),
    Language("el", _GREEK, _snowball("greek")),
    Language("hy", _ARMENIAN, _snowball("armenian")),
    Language("ta", _TAMIL, _snowball("tamil")),
    Language("am", _ETHIOPIC, _peeling("(?:የ|በ|ለ|ከ|እንደ|ስለ)?", "(?:ው|ዋ)?ን?", 2)),
    Language("xx", _WITHOUT_STEMMER, _beginning),
]

LANGUAGES = (*_LATIN_LANGUAGES, *_OTHER_LANGUAGES)

_COMMON = {language: frozenset(language.common.split()) for language in LANGUAGES}
_ANY_COMMON = frozenset().union(*_COMMON.values())


def detect(text: str) -> tuple[Language, ...]:
    """The text's languages, at most one for each script. English, code and most logs have none."""
    plain = text.isascii()
    words = (text[:_ASCII_SAMPLE_CHARS] if plain else text).lower().split()
    held = _ANY_COMMON.intersection(words)
    if plain and len(held) < 2:
        return ()
    found: dict[re.Pattern[str], Language] = {}
    counts = Counter({language: len(held & common) for language, common in _COMMON.items()})
    latin = max(_LATIN_LANGUAGES, key=counts.__getitem__)
    enough = 1 if len(words) <= _FEW_WORDS and not plain else 2
    if counts[latin] >= max(enough, len(_ENGLISH.intersection(words)) / 2 + 1):
        found[_LATIN] = latin
    if _BEYOND_LATIN.search(text):
        lower = text.lower()
        for language in sorted(_OTHER_LANGUAGES, key=lambda language: -counts[language]):
            if language.word not in found and language.word.search(lower):
                found[language.word] = language
    return tuple(found.values())
