import json
import unicodedata

import pytest

import rlm
from rlm.search.languages import detect
from rlm.search.ranking import rank

# A text, a query that holds another form of one of its words, and that word.
CASES = {
    "german": ("Die Mieter haben in den alten Häusern gewohnt, und das ist lange her.", "Haus", "Häusern"),
    "french": ("Les chevaux sont dans la cour et ils attendent.", "cheval", "chevaux"),
    "spanish": ("Los vecinos cantaban en la plaza del pueblo.", "cantar", "cantaban"),
    "italian": ("Gli studenti della scuola non lavoravano il sabato.", "lavorare", "lavoravano"),
    "portuguese": ("Os clientes não pagaram as contas do mês.", "pagar", "pagaram"),
    "dutch": ("Het zijn de mogelijkheden van een nieuw plan.", "mogelijkheid", "mogelijkheden"),
    "swedish": ("Det är inte flickorna som har nyckeln.", "flicka", "flickorna"),
    "finnish": ("Hän ei ole talossa, mutta ovi on auki.", "talo", "talossa"),
    "polish": ("Nie wiadomo, czy jest to zapisane w umowach oraz aneksach.", "umowa", "umowach"),
    "turkish": ("Bu İSTANBUL için yazılan kitaplardan daha eski.", "kitaplar", "kitaplardan"),
    "indonesian": ("Surat itu yang dikirimkan oleh kantor.", "kirim", "dikirimkan"),
    "russian": ("Мы говорили о новых договорах.", "договор", "договорах"),
    "ukrainian": ("Це було у старих бібліотеках, які вже закрито.", "бібліотека", "бібліотеках"),
    "bulgarian": ("Това са компютрите, които се продават.", "компютър", "компютрите"),
    "greek": ("Μίλησε για τους ανθρώπους.", "άνθρωπος", "ανθρώπους"),
    "arabic": ("ذهب الطالب بالسيارة إلى البيت", "سيارة", "بالسيارة"),
    "hebrew": ("הוא למד שנה ובאוניברסיטה פגש אותה", "האוניברסיטה", "ובאוניברסיטה"),
    "amharic": ("የኢትዮጵያ ዋና ከተማ", "ኢትዮጵያ", "የኢትዮጵያ"),
    "hindi": ("यह लड़कों की टीम है", "लड़का", "लड़कों"),
    "bengali": ("আমি বাংলাদেশের মানুষ", "বাংলাদেশ", "বাংলাদেশের"),
    "khmer": ("ខ្ញុំទៅសាលារៀនរាល់ថ្ងៃ", "សាលា", ""),
    "burmese": ("ကျွန်တော်စာအုပ်ဖတ်တယ်", "စာအုပ်", ""),
    "tibetan": ("ང་ལ་དཔེ་ཆ་ཡོད།", "དཔེ་ཆ", ""),
    "english": ("The waiter serves the guests, and the war is over.", "serving", "serves"),
}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_word_is_found_in_another_form_among_many_languages(session, form):
    session.load([rlm.Text(unicodedata.normalize(form, text), name) for name, (text, *_) in CASES.items()])
    for name, (_, query, word) in CASES.items():
        matches = session.search(query).matches
        assert [match.source for match in matches] == [name]
        lit = matches[0].context[matches[0].highlight_start : matches[0].highlight_end]
        assert lit and word in unicodedata.normalize("NFC", lit)


def test_another_language_in_the_session_does_not_stem_english(session):
    session.load([rlm.Text(CASES[name][0], name) for name in ("german", "english")])
    assert session.search("server").total_matches == 0


def test_the_form_that_was_asked_for_ranks_first_and_phrases_stay_exact(session):
    session.load(
        [rlm.Text("Das ist die Frist der Kündigungen.", "a"), rlm.Text("Das ist die Frist der Kündigung.", "b")]
    )
    assert [match.source for match in session.search("Kündigung").matches] == ["b", "a"]
    assert session.search('"Frist der Kundigungen"').matches[0].source == "a"


def test_a_list_is_ranked_by_its_own_language():
    assert rank("договор", ["Погода была хорошей.", "Мы говорили о договорах."]) == [1]


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04 09:00:01 INFO en route to de facto leader, and it is the one that was chosen by the rest",
        "import os\nfor el in items:\n    print(el)",
        "The café is open, and the menu is à la carte for those who ask.",
    ],
)
def test_english_and_code_are_not_taken_for_another_language(text):
    assert detect(text) == ()


def test_an_index_from_before_these_stems_rebuilds_itself(session, home):
    session.load(rlm.Text(CASES["russian"][0]))
    session.search("договор")
    (state,) = home.rglob("state.json")
    state.write_text(json.dumps({**json.loads(state.read_text()), "format": 2}))
    with rlm.World() as again:
        found = again.session("test").search("договор")
    assert found.index_built_this_call and found.total_matches == 1
