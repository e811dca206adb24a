import pytest

import rlm
from rlm.search.ranking import rank

TEXTS = {
    "code.py": "def parseHTTPResponse(max_tool_calls): return std::vector  # see GitHub",
    "menu.txt": "The Café serves running lunches.",
    "jp.txt": "胸の圧迫を感じた。重跑gen-itgc后",
    "zh.txt": "北京大学的图书馆很大。我有一只猫。",
    "ko.txt": "도서관에서 책을 읽었다",
    "th.txt": "ฉันชอบกินข้าวผัดมาก",
    "hi.txt": "यह हिन्दी की किताब है",
    "el.txt": "Ο δρόμος προς την Αθήνα",
    "ru.txt": "Зелёная ёлка и мой дом",
    "nfd.txt": "Her re\u0301sume\u0301 from Zu\u0308rich",
    "billing/notes.txt": "An overdue payment.",
    "auth/notes.txt": "An overdue payment.",
    "phrase.txt": "They gave notice of termination.",
    "words.txt": "Termination, then a notice. Another notice, another termination.",
}


@pytest.fixture
def loaded(session):
    session.load([rlm.Text(text, name) for name, text in TEXTS.items()])
    return session


@pytest.mark.parametrize(
    ("query", "source", "highlight"),
    [
        ("cafe", "menu.txt", "Café"),
        ("what runs?", "menu.txt", "running"),
        ("response", "code.py", "parseHTTPResponse"),
        ("github", "code.py", "GitHub"),
        ("max_tool_calls", "code.py", "max"),
        ("std::vector", "code.py", "std"),
        ("圧迫", "jp.txt", "圧"),
        ("胸", "jp.txt", "胸"),
        ("itgc", "jp.txt", "itgc"),
        ('"notice of termination"', "phrase.txt", "notice"),
        ("图书馆", "zh.txt", "图书"),
        ("猫", "zh.txt", "猫"),
        ("책은", "ko.txt", "책"),
        ("도서관", "ko.txt", "도서"),
        ("ข้าวผัด", "th.txt", ""),
        ("हिन्दी", "hi.txt", "हिन्दी"),
        ("किताब", "hi.txt", "किताब"),
        ("ΔΡΟΜΟΣ", "el.txt", "δρόμος"),
        ("ЕЛКА", "ru.txt", "ёлка"),
        ("résumé", "nfd.txt", "re\u0301sume\u0301"),
        ("zurich", "nfd.txt", "Zu\u0308rich"),
        ("billing payment", "billing/notes.txt", "payment"),
        ("auth payment", "auth/notes.txt", "payment"),
        ("menu", "menu.txt", ""),
    ],
)
def test_the_right_passage_comes_first_with_a_highlight(loaded, query, source, highlight):
    best = loaded.search(query).matches[0]
    assert best.source == source
    assert best.context[best.highlight_start : best.highlight_end].startswith(highlight)
    assert best.context == TEXTS[source][best.span.start : best.span.end]


@pytest.mark.parametrize("query", ["xyzzyq", "???", "北极", "圧力", "мои", "हिन", "\ud83d"])
def test_nonsense_finds_nothing(loaded, query):
    assert loaded.search(query).total_matches == 0


def test_a_match_deep_in_a_document_has_its_own_line(session):
    lines = [f"routine entry {number}" for number in range(20_000)]
    lines[15_000] = "the valve burst"
    session.load(rlm.Text("\n".join(lines)))
    (match,) = session.search("burst valve", context_chars=4000).matches
    assert match.line == 15_001
    assert match.context == "\n".join(lines)[match.span.start : match.span.end]


def test_the_index_is_built_once_and_survives_a_restart(loaded):
    assert not loaded.info().index_built
    assert loaded.search("cafe").index_built_this_call
    with rlm.World() as again:
        assert not again.session("test").search("cafe").index_built_this_call


@pytest.mark.parametrize("victim", ["*.term", "*.idx", "*.fast", "meta.json", "state.json"])
def test_a_damaged_index_rebuilds_itself(loaded, home, victim):
    with rlm.World() as first:
        first.session("test").search("cafe")
    for path in (home / "world" / "indexes").rglob(victim):
        # A new file: cutting one short that a dropped reader still has mapped would end the process.
        path.unlink()
        path.write_bytes(b"broken")
    assert [match.source for match in loaded.search("cafe").matches] == ["menu.txt"]


def test_an_interrupted_build_leaves_no_duplicates(loaded):
    def interrupt(label, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loaded.search("cafe", progress=interrupt)
    assert loaded.search("cafe").total_matches == 1


def test_a_quoted_phrase_may_mix_scripts(session):
    session.load(
        [rlm.Text("API 設計 東京 設計 API 東京", "loose"), rlm.Text("これは東京API設計の長い説明です", "exact")]
    )
    assert session.search("東京API設計").matches[0].source == "loose"
    assert session.search('"東京API設計"').matches[0].source == "exact"


@pytest.mark.parametrize("query", ["boundary layer", "boundary-layer", "boundary_layer"])
def test_words_side_by_side_beat_the_same_words_apart(session, query):
    session.load([rlm.Text("layer near a boundary", "apart"), rlm.Text("near a boundary layer", "together")])
    assert [match.source for match in session.search(query).matches] == ["together", "apart"]


def test_rank_finds_matches_in_a_tiny_list():
    assert rank("disk full", ["all is well", "the disk is full"]) == [1]
    assert rank("disk", ["disk"]) == [0]
    assert rank("disk", []) == []
