"""What a keyless lookup makes of its models' scores, which are scripted here. test_lookup_local has the real ones."""

import shlex
import sys

import pytest

import rlm
from rlm.errors import UsageError
from rlm.plans.choosing import choose_plan
from rlm.plans.lookup import judging
from rlm.plans.lookup.judges import Span

FILES = {
    "rules.md": "# Keys\n\nBe on time. The spare key\nis under the pot. Lock up.\n\n"
    "# Guests\n\nA guest may stay 3 nights.\n",
    "annex.md": "# Annex\n\nThe annex key is with the porter.\n",
    "visits.csv": "guest,nights\nAnn,2\nBob,5\n",
}


@pytest.fixture
def scores(monkeypatch, tmp_path):
    """For some words, the relevance of a text that holds them, and the reader's margin for them as the answer."""
    scripted = {}

    class Judges:
        def __init__(self, settings, progress): ...

        def similarity(self, question, texts):
            return [0] * len(texts)

        quick_relevance = similarity

        def relevance(self, question, texts):
            return [max([-5, *(score for words, (score, _) in scripted.items() if words in text)]) for text in texts]

        def read(self, question, texts):
            return [self.span(text) for _, text in texts]

        def span(self, text):
            words = next((words for words in scripted if words in text), None)
            return (
                Span(at := text.index(words), at + len(words), scripted[words][1], 1) if words else Span(0, 1, -20, 0)
            )

    monkeypatch.setattr(judging, "Judges", Judges)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return scripted


@pytest.mark.parametrize(
    ("question", "margin", "answer"),
    [
        ("Where is the spare key?", 12, "under the pot"),
        ("Where is the spare key?", 5, "The spare key is under the pot."),
        ("Where is the spare key?", -3, "Be on time. The spare key is under the pot. Lock up."),
        ("How do I count the spare keys?", -20, "Be on time. The spare key is under the pot. Lock up."),
        ("How do I find the spare key?", -20, "Be on time. The spare key is under the pot. Lock up."),
    ],
)
def test_the_less_sure_the_reader_the_more_text_is_given(scores, tmp_path, question, margin, answer):
    scores["under the pot"] = 4, margin
    result = rlm.run(question, [tmp_path])
    (cited,) = result.citations
    assert (result.answer, cited.line, result.closest, result.usage.calls) == (answer, 3, [], 0)
    assert " ".join(cited.quote.split()) == ("The spare key is under the pot." if margin > 8 else answer)


def test_a_passage_that_is_only_on_the_subject_is_listed_as_closest_and_not_cited(scores, tmp_path):
    scores["under the pot"] = 3, -20
    result = rlm.run("Who made the spare key?", [tmp_path])
    assert (result.answer, result.citations, result.status) == ("not found", [], "complete")
    assert "under the pot" in result.closest[0].quote and len(result.closest) == 3


def test_two_answers_as_good_as_each_other_are_both_given(scores, tmp_path):
    scores.update({"under the pot": (4, 12), "with the porter": (3.8, 12)})
    result = rlm.run("Where is the key?", [tmp_path])
    assert result.answer == "The spare key is under the pot. [1]\n\nThe annex key is with the porter. [2]"
    assert [cited.n for cited in result.citations] == [1, 2]


@pytest.mark.slow
def test_a_count_over_rows_gives_the_command_and_no_number(scores, tmp_path, provider, cli):
    scores["nights: 5"] = 6, 15
    result = rlm.run("How many nights did Bob's guests stay?", [tmp_path], model="local")
    assert (result.answer, result.status, result.citations) == ("not found", "partial", [])
    command = shlex.split(result.message.splitlines()[1].replace("local:large", "openai:root"))
    provider.script = lambda seen: "SELECT sum(nights) FROM visits"
    assert cli(*command[1:]).stdout.startswith("7\n")


def test_a_count_that_a_document_states_is_given_in_its_sentence(scores, tmp_path):
    scores["3 nights"] = 6, 15
    assert rlm.run("How many nights may a guest stay?", [tmp_path]).answer == "A guest may stay 3 nights."


def test_a_count_across_documents_is_not_guessed(scores, tmp_path):
    scores["3 nights"] = 6, -2
    result = rlm.run("How many guest rules are there?", [tmp_path / "rules.md"])
    assert result.answer == "not found" and "--plan repl" in result.warnings[0]


@pytest.mark.parametrize(
    ("question", "best", "plan"),
    [
        ("How many nights may a guest stay?", "3 nights", "lookup"),
        ("Where is the spare key?", "under the pot", "lookup"),
        ("How many guests came?", "nothing", "sql"),
        ("Which guest stayed 5 nights?", "nights: 5", "sql"),
    ],
)
def test_a_larger_local_model_chooses_its_plan(scores, tmp_path, session, question, best, plan):
    scores[best] = 6, 15
    session.load([tmp_path])
    assert choose_plan(question, session.corpus(), session.settings) == plan


def test_without_the_extra_it_names_the_ways_on(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UsageError, match=r"local.*ANTHROPIC_API_KEY"):
        rlm.run("Where?", [rlm.Text("Here.")])
