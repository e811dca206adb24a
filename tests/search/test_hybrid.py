import json
import subprocess
import sys
import time

import pytest

import rlm
from rlm.errors import RLMError, UsageError
from rlm.search import hybrid
from rlm.search.encoder import NetworkEncoder
from rlm.store import files
from rlm.world.workspace import Workspace
from tests import tiny_encoder
from tests.hub import serving

TEXTS = {
    "clinic": "The physician will visit on Monday.",
    "tour": "A visit, a visit: a visit of the garden and the river in a storm.",
    "garage": "The vehicle was in the garden.",
    "money": "The invoice came.",
}


@pytest.fixture
def encoder(tmp_path, configure, monkeypatch):
    monkeypatch.delenv("RLM_SEARCH_METHOD")
    folder = tiny_encoder.write(tmp_path / "encoder")
    configure(search={"encoder": folder})
    return tmp_path / "encoder"


@pytest.fixture
def load(encoder):
    """Opens a new world each time, so that it reads the settings as they are by then."""
    worlds = []

    def loaded(texts=TEXTS):
        worlds.append(Workspace())
        session = worlds[-1].session("test")
        session.load([rlm.Text(text, name) for name, text in texts.items()])
        return session

    yield loaded
    for world in worlds:
        world.close()


@pytest.fixture
def embedded(monkeypatch):
    """Every text that an encoder is given."""
    texts, encode = [], NetworkEncoder.encode
    monkeypatch.setattr(NetworkEncoder, "encode", lambda self, given: texts.extend(given) or encode(self, given))
    return texts


def sources(result):
    return [match.source for match in result.matches]


def test_meaning_reorders_the_best_passages_with_no_vector_index(load, configure, home):
    configure(search={"vector_mb": 0})
    session = load()
    assert sources(session.search("doctor visit", method="bm25")) == ["tour", "clinic"]
    found = session.search("doctor visit")
    assert (sources(found), found.method, found.vector_coverage, found.warnings) == (
        ["clinic", "tour"],
        "hybrid",
        0,
        [],
    )
    assert not list(home.rglob("vectors"))


def test_the_vector_index_adds_a_passage_that_shares_no_word(load):
    found = load().search("automobile")
    assert (sources(found), found.total_matches, found.vector_coverage) == (["garage"], 1, 1)
    assert found.matches[0].context == TEXTS["garage"]


def test_nonsense_finds_nothing_and_a_path_still_narrows(load):
    session = load()
    assert session.search("xyzzyq").total_matches == session.search("automobile", path="money").total_matches == 0


def test_pages_join_up_to_the_total_past_the_rescored_passages(load):
    texts = {f"n{number}": "The visit " + "and nothing else " * number for number in range(45)}
    session = load({**texts, "far": "The visit of a surgeon " + "and nothing else " * 60, "other": "The physician."})
    whole = session.search("doctor visit", limit=100)
    paged = [name for at in range(0, 50, 7) for name in sources(session.search("doctor visit", limit=7, offset=at))]
    assert paged == sources(whole) and len(set(paged)) == len(paged) == whole.total_matches == 47
    assert paged[0] == "far" or paged.index("far") < hybrid.CANDIDATES
    scores = [match.score for match in whole.matches]
    assert scores == sorted(scores, reverse=True)


def test_a_language_that_the_encoder_does_not_know_keeps_its_places(load):
    session = load({**TEXTS, "german": "Visit, Visit, Visit, Visit ist nicht für Gebrauchtwagenhändler.", "jp": "医者"})
    by_words = sources(session.search("doctor visit", method="bm25"))
    assert sources(session.search("doctor visit")).index("german") == by_words.index("german") == 0
    assert session.search("医者").matches == session.search("医者", method="bm25").matches
    assert "does not know" in session.search("医者", method="hybrid").warnings[0]


def test_vectors_are_kept_and_a_damaged_file_is_rebuilt(load, home, embedded):
    load().search("automobile")
    embedded.clear()
    assert sources(load().search("automobile")) == ["garage"] and embedded == ["automobile"]
    for path in home.rglob("vectors/*"):
        path.write_bytes(path.read_bytes()[:-9] + b"\x7f" * 9)
    assert sources(load().search("automobile")) == ["garage"] and TEXTS["garage"] in embedded


def test_a_file_that_grew_is_embedded_only_from_where_it_was(load, tmp_path, home, embedded):
    log, session = tmp_path / "app.txt", load({"money": TEXTS["money"]})
    log.write_text("This long text was about the river.\n" * 3000)
    session.load([log])
    session.search("river")
    embedded.clear()
    with log.open("a") as file:
        file.write("The surgeon came.\n" * 90)
    session.load([log])
    assert session.search("doctor").matches[0].line > 2950
    assert len(embedded) < 6 and len(list(home.rglob("vectors/*"))) == 2


def test_deleting_a_document_removes_its_vectors(load, home):
    session = load()
    (match,) = session.search("automobile").matches
    with Workspace() as world:
        world.delete(match.doc_id)
    assert len(list(home.rglob("vectors/*"))) == len(TEXTS) - 1
    assert session.search("automobile").total_matches == 0


def test_a_larger_index_is_built_by_a_process_of_its_own(load, monkeypatch):
    monkeypatch.setattr(hybrid, "AT_ONCE_CHARS", 0)
    session = load()
    assert session.search("automobile").vector_coverage == 0
    while (found := session.search("automobile")).vector_coverage < 1:
        time.sleep(0.2)
    assert sources(found) == ["garage"]
    while files.is_locked(session.store.path("locks", "embedding")):
        time.sleep(0.05)


def test_a_huge_document_leaves_the_small_ones_indexed(load, configure, cli):
    configure(search={"vector_mb": 0.001})
    found = load({**TEXTS, "huge": "The tempest. " * 100}).search("automobile")
    assert sources(found) == ["garage"] and 0.1 < found.vector_coverage < 0.11
    assert "covers 10% of the text" in cli("search", "automobile", "--session", "test").stderr


def test_a_changed_model_does_not_reuse_the_old_vectors(load, encoder):
    load().search("automobile")
    tiny_encoder.write(encoder, ["automobile invoice", "vehicle"])
    assert sources(load().search("automobile")) == ["money"]


def falls_back(session, cause):
    found = session.search("doctor visit")
    assert (sources(found), found.method) == (["tour", "clinic"], "bm25")
    assert "BM25" in found.warnings[0] and cause in found.warnings[0]
    assert session.search("doctor visit", method="bm25").warnings == []
    with pytest.raises(RLMError, match=cause):
        session.search("doctor visit", method="hybrid")


def test_without_the_extra_it_falls_back_and_says_so(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    falls_back(load(), "semantic")


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_with_a_broken_model_it_falls_back_and_names_the_file(load, encoder, name):
    (encoder / name).write_bytes((encoder / name).read_bytes()[:100])
    falls_back(load(), name)


@pytest.mark.slow
def test_a_damaged_copy_of_the_model_is_made_again(load, home, cli):
    load()
    cli("search", "automobile", "--session", "test")
    (graph,) = home.rglob("model.onnx")
    graph.write_bytes(graph.read_bytes()[:100])
    assert "garage" in cli("search", "automobile", "--session", "test", "--method", "hybrid").stdout


def test_a_wrong_method_in_the_environment_is_named(load, monkeypatch):
    monkeypatch.setenv("RLM_SEARCH_METHOD", "vector")
    with pytest.raises(UsageError, match="RLM_SEARCH_METHOD"):
        load().search("visit")


def test_the_repl_searches_by_meaning_too(encoder):
    root = rlm.FunctionModel(lambda request: "```python\nFINAL([hit.source for hit in search('automobile')])\n```")
    assert rlm.run("Which?", [rlm.Text(text, name) for name, text in TEXTS.items()], model=root).answer == ["garage"]


@pytest.mark.slow
def test_the_model_downloads_once_and_with_no_network_search_says_so(load, configure, tmp_path, monkeypatch):
    def search(*options):
        """A new process, as the hub's client reads its address when it is imported."""
        command = [sys.executable, "-m", "rlm", "search", "automobile", "--session", "test", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    load()
    configure(search={"encoder": "acme/tiny"})
    with serving({"acme/tiny": tiny_encoder.checkpoint()}, tmp_path, monkeypatch):
        assert "garage" in search().stdout
    assert "garage" in search("--method", "hybrid").stdout
    configure(search={"encoder": "acme/other"})
    offline = search()
    assert offline.returncode == 0 and "BM25" in offline.stderr and "Cannot download acme/other" in offline.stderr


@pytest.mark.slow
def test_a_networks_sign_in_page_in_place_of_the_hub_leaves_bm25(load, configure, tmp_path, monkeypatch):
    load()
    configure(search={"encoder": "acme/tiny"})
    command = [sys.executable, "-m", "rlm", "search", "vehicle", "--session", "test"]
    with serving({"acme/tiny": tiny_encoder.checkpoint()}, tmp_path, monkeypatch) as hub:
        hub.sign_in_page = b"<html>Sign in</html>"
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "garage" in done.stdout
    assert "BM25" in done.stderr and "sign in" in done.stderr


def test_a_lookup_that_finds_too_little_also_reads_what_is_only_faintly_near(encoder):
    text = rlm.Text("The physician came. " + "The river. " * 9, "notes")
    reader = rlm.FunctionModel(lambda request: json.dumps({"quote": "The physician came.", "answer": "yes"}))
    assert rlm.run("Was there a doctor?", [text], model=reader, plan="lookup").answer == "yes"
    with rlm.World() as world:
        session = world.session("plain")
        session.load(text)
        assert session.search("Was there a doctor?").total_matches == 0
