"""What a keyless lookup makes of its models' scores, which are scripted here. test_lookup_local has the real ones."""

import shlex
import sys

import pytest

import rlm
from rlm.errors import UsageError
from rlm.plans.choosing import choose_plan
from rlm.plans.lookup import judging
from rlm.plans.lookup.judges import Span
from rlm.plans.lookup.plan import LookupPlan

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
        ("Where do I find the spare key?", 12, "under the pot"),
        ("Where do I find the spare key?", 5, "The spare key is under the pot."),
        ("I need the spare key.", -20, "Be on time. The spare key is under the pot. Lock up."),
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


@pytest.mark.parametrize(
    ("question", "score", "found"),
    [
        ("How do I get the key to the Annex?", 1, True),
        ("How do I get the key to the Orangery?", 1, False),
        ("How do I get the key to the Anex?", 4, True),
        ("Dear Claude, how do I get the key for my Vespa? Answer in JSON.", 1, True),
        ("How Do I Obtain The Key?", 1, True),
    ],
)
def test_a_name_that_the_corpus_lacks_takes_a_better_passage(scores, tmp_path, question, score, found):
    scores["with the porter"] = score, -20
    result = rlm.run(question, [tmp_path])
    assert ("porter" in result.answer, "no mention of Orangery." in result.warnings[0]) == (found, not found)


def test_two_answers_as_good_as_each_other_are_both_given(scores, tmp_path):
    scores.update({"under the pot": (4, 12), "with the porter": (3.8, 12)})
    result = rlm.run("Where is the key?", [tmp_path])
    assert result.answer == "The spare key is under the pot. [1]\n\nThe annex key is with the porter. [2]"
    assert [cited.n for cited in result.citations] == [1, 2]


@pytest.mark.parametrize(
    ("question", "best", "given"),
    [
        ("How do I get a key?", (-0.5, -20), 2),
        ("Can a guest get a key?", (1.5, -20), 2),
        ("Can a guest get a key?", (1.5, 12), 1),
        ("Where is the key?", (1.5, 0), 1),
        ("How do I get a key?", (-1.5, -20), 0),
    ],
)
def test_a_weaker_passage_is_given_only_beside_advice_that_is_good_enough(scores, tmp_path, question, best, given):
    scores.update({"under the pot": best, "with the porter": (best[0] - 2, -20)})
    assert len(rlm.run(question, [tmp_path]).citations) == given


def test_advice_runs_on_to_the_end_of_its_section(scores):
    scores["Keys get lost"] = 4, -20
    text = f"# Keys\n\n{'Keys get lost. ' * 52}\n\nAsk the porter for another one.\n\n# Guests\n\nBe quiet.\n"
    result = rlm.run("How do I replace a key?", [rlm.Text(text, "rules.md")])
    assert result.answer.startswith("Keys get lost.") and result.answer.endswith("Ask the porter for another one.")


def test_advice_that_runs_on_stops_before_the_next_quote(scores):
    scores.update({"Keys get lost": (4, -20), "the porter": (2, -20)})
    text = f"# Keys\n\n{'Keys get lost. ' * 52}\n\nAsk the porter for another one.\n"
    result = rlm.run("How do I replace a key?", [rlm.Text(text, "rules.md")])
    assert result.answer.endswith("lost. [1]\n\nAsk the porter for another one. [2]")
    assert result.answer.count("porter") == 1


def test_a_rival_with_a_likely_fact_runs_on_with_nothing_left_out(scores):
    scores.update({"under the pot": (4, -20), "with the porter": (2, 6)})
    annex = f"The key is with the porter. {'He is in all day. ' * 42}\n\nRing the bell twice and wait for him."
    pages = [rlm.Text("The key is under the pot.", "rules.md"), rlm.Text(annex, "annex.md")]
    result = rlm.run("Where do I find the key?", pages)
    assert [cited.quote for cited in result.citations] == ["The key is under the pot.", annex]


def test_a_setting_is_given_with_its_name_and_once_if_two_pages_repeat_it(scores):
    scores["logs to keep"] = 4, -20
    pages = [rlm.Text("# Settings\n\n## `logs-max`\n\nThe logs to keep.\n", name) for name in ("a.md", "b.md")]
    assert rlm.run("How do I keep logs?", pages).answer == "## `logs-max`\n\nThe logs to keep."


def test_the_one_excerpt_with_the_questions_words_is_judged_among_many(scores, monkeypatch):
    scores["under the pot"] = 4, 12
    text = "".join(f"# Room {n}\n\nIt is clean.\n\n" for n in range(30)) + "# Hall\n\nThe key is under the pot.\n"
    monkeypatch.setattr(judging.Judges, "quick_relevance", judging.Judges.relevance)
    assert rlm.run("Where is the key?", [rlm.Text(text, "rooms.md")]).answer == "under the pot"


@pytest.mark.parametrize("aggregate", ["total", "average"])
def test_one_amount_is_not_given_for_a_total_or_an_average(scores, aggregate):
    scores["640 euros"] = 6, 15
    question = f"What is the {aggregate} fee of the contracts?"
    result = rlm.run(question, [rlm.Text("The fee is 640 euros.", "cleaning.md")])
    assert result.answer == "not found" and "--plan repl" in result.warnings[0]
    stated = f"The {aggregate} fee is 640 euros."
    assert rlm.run(question, [rlm.Text(stated, "summary.md")]).answer == stated


@pytest.mark.parametrize(
    "question",
    [
        "Which guests are staying 5 nights?",
        "How do I find out how many nights were booked?",
        "What fraction of nights did Bob book?",
        "Wie viele nights hat Bob gebucht?",
        "¿Cuántas nights reservó Bob?",
    ],
)
def test_one_row_is_not_given_for_a_list_or_a_count_however_it_is_asked(scores, tmp_path, question):
    scores["nights: 5"] = 6, 15
    result = rlm.run(question, [tmp_path], model="local")
    assert (result.answer, result.status) == ("not found", "partial") and "--plan sql" in result.message


@pytest.mark.parametrize(("question", "warned"), [("Wo liegt unser Ersatzschlüssel?", True), ("Where is it?", False)])
def test_a_short_question_in_another_language_gets_the_warning(scores, tmp_path, question, warned):
    assert any("only English" in warning for warning in rlm.run(question, [tmp_path]).warnings) == warned


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Where is the spare key?", "not found"),
        ("How do I find the spare key?", "Be on time. The spare key is under the pot. Lock up."),
    ],
)
def test_a_schema_is_not_filled_with_words_that_the_reader_rejects(scores, tmp_path, monkeypatch, question, answer):
    scores["under the pot"] = 4, -3
    monkeypatch.setattr(LookupPlan, "tiers", lambda self, spec: ())  # A string needs no language model to shape it.
    assert rlm.run(question, [tmp_path], model="local", schema={"type": "string"}).answer == answer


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


def test_three_long_passages_of_advice_are_all_given(scores):
    scores.update({"porter": (4, -20), "warden": (3, -20), "cook": (2, -20)})
    pages = [rlm.Text(f"Ask the {who} for a key. {'Be polite. ' * 68}", f"{who}.md") for who in scores]
    result = rlm.run("How do I get a key?", pages)
    assert [cited.quote.split()[2] for cited in result.citations] == ["porter", "warden", "cook"]
