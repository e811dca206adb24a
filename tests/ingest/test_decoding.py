import codecs

import pytest

import rlm

GERMAN = "Name;Straße;Größe\nMüller;Hauptstraße 5;groß\nSchäfer;Am Tor;klein\n"
JAPANESE = "名前,年齢,住所\n佐藤太郎,30,東京都の港区に住んでいます\n鈴木花子,25,大阪の会社で働いています\n"
RUSSIAN = "Сервер не отвечает уже несколько минут.\nМы перезапустили базу данных, и ошибка исчезла.\n"
CHINESE = "服务器已经有几分钟没有响应了。\n我们重新启动了数据库，这个问题就消失了。\n请大家在下午之前检查自己的服务。\n"
KOREAN = "서버가 몇 분 동안 응답하지 않습니다.\n데이터베이스를 다시 시작하자 오류가 사라졌습니다.\n"
POLISH = "Serwer nie odpowiadał przez kilka minut, więc włączyliśmy go ponownie i błąd zniknął.\n" * 8


@pytest.fixture
def load(session, tmp_path):
    def loaded(data, **options):
        (tmp_path / "file").write_bytes(data)
        (document,) = session.load(tmp_path / "file", **options).loaded
        return document, session.peek(document.doc_id).content

    return loaded


@pytest.mark.parametrize(
    ("text", "mark", "encoding"),
    [
        (GERMAN, b"", "utf-8"),
        (GERMAN, codecs.BOM_UTF8, "utf-8"),
        (JAPANESE, codecs.BOM_UTF16_LE, "utf-16-le"),
        (JAPANESE, codecs.BOM_UTF16_BE, "utf-16-be"),
        (GERMAN, codecs.BOM_UTF32_LE, "utf-32-le"),
        (GERMAN, codecs.BOM_UTF32_BE, "utf-32-be"),
        *((GERMAN, b"", name) for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252")),
        (RUSSIAN, b"", "utf-16-le"),
        (JAPANESE, b"", "utf-16-le"),
        ("a café in town\n", b"", "cp1252"),
        ("It’s 5 € – “cheap”\n", b"", "cp1252"),
        *((JAPANESE, b"", name) for name in ("cp932", "euc_jp", "iso2022_jp")),
        (RUSSIAN, b"", "cp1251"),
        (CHINESE, b"", "gb18030"),
        (KOREAN, b"", "cp949"),
        (POLISH, b"", "cp1250"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.\n", b"", "cp1250"),
        ("id,text\n1,Klient złożył reklamację\n2,Proszę o zwrot pieniędzy\n", b"", "cp1250"),
        ("név;megjegyzés\nKovács;Az ügyfél tűrhetőnek találta az időt\n", b"", "cp1250"),
        ("id,price\n1,£5\n2,£7\n", b"", "cp1252"),
        ("\x1b[31mÉchec\x1b[0m de la connexion à la base\n" * 20, b"", "cp1252"),
        ("José;Müller;Søren;François;Muñoz;Zoë Brontë\n", b"", "cp1252"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_the_encoding_is_detected_and_recorded(load, text, mark, encoding):
    document, content = load(mark + text.replace("\n", "\r\n").encode(encoding))
    assert (content, document.replaced) == (text, 0)
    assert text in (mark + text.encode(encoding)).decode(document.encoding)


@pytest.mark.parametrize("line", ["plain line\n", "Größe 語\n"])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\x81"])
@pytest.mark.parametrize("lines", [500, 150_000])
def test_one_stray_byte_leaves_a_log_in_utf8(load, line, stray, lines):
    document, content = load(line.encode() * lines + b"bad" + stray + b"byte\n" + line.encode())
    assert (document.encoding, document.replaced) == ("utf-8", 1)
    assert content == line * lines + "bad\ufffdbyte\n" + line


def test_legacy_text_is_recognised_after_megabytes_of_ascii(load):
    text = "plain\n" * 400_000 + GERMAN
    assert load(text.encode("cp1252"))[1] == text


def test_a_character_or_crlf_across_blocks_survives(load):
    text = "a" * (2**20 - 1) + "語" + "b" * (2**20 - 3) + "\r\nend"
    assert load(text.encode())[1] == text.replace("\r\n", "\n")


def test_a_file_cut_within_a_character_stays_utf8(load):
    document, content = load("Größe 語".encode()[:-1])
    assert (content, document.encoding) == ("Größe \ufffd", "utf-8")


def test_a_lone_cr_ends_a_line_only_where_no_lf_does(load):
    assert load(b"one\rtwo\r")[1] == "one\ntwo\n"
    assert load(b"10%\r100%\ndone\n")[1] == "10%\r100%\ndone\n"


@pytest.mark.parametrize("zeros", [1, 5000])
def test_zeros_in_a_log_do_not_make_it_binary(load, zeros):
    text = "started the service\n" * 3 + "\0" * zeros + "resumed after a crash\n" * 3
    assert load(text.encode())[1] == text


def test_a_log_that_copytruncate_left_is_read_from_its_first_line(load):
    assert load(bytes(5_000_000) + "resumed at the café\n".encode())[1] == "resumed at the café\n"


def test_a_coloured_log_with_torn_bytes_stays_utf8(load):
    line = b"\x1b[32m10:00:01 INFO\x1b[0m served\n"
    document, content = load(line * 200 + b"cut \xe2\x82\n" + line * 200 + b"noise \xff\xfe\x9c\n")
    assert document.encoding == "utf-8" and content.count(line.decode()) == 400


def test_a_guess_from_little_text_is_a_warning(session, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xa35 or \xa37")
    assert "read as cp1252 on little evidence" in session.load(tmp_path / "a.txt").warnings[0]


@pytest.mark.parametrize("query", ["Clôture (a)", "clo\u0302ture (a)"])
def test_a_literal_finds_composed_and_decomposed_accents(session, query):
    session.load(rlm.Text("la clôture (a)\nla clo\u0302ture (a)\nla cloture (a)\n"))
    assert [match.line for match in session.search(query, method="literal").matches] == [1, 2]


def test_a_named_encoding_overrides_detection(load):
    assert load("é\n".encode("cp437"), encoding="cp437")[1] == "é\n"
    assert load("é\n".encode("utf-16-le"), encoding="utf-16")[1] == "é\n"
    with pytest.raises(rlm.RLMError, match='Unknown encoding "klingon"'):
        load(b"x", encoding="klingon")


def test_real_files(session, data):
    files = [
        data / "books/moby-dick.txt",
        data / "documents/markitdown/test_mskanji.csv",
        *(data / "trec").glob("*rain*"),
    ]
    found = [(document.encoding, document.replaced) for document in session.load(files).loaded]
    assert found == [("utf-8", 0), ("cp932", 0), ("utf-8", 1)]
