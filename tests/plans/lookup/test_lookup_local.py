"""The lookup plan with the real default models."""

import pytest

import rlm
from tests.conftest import CHECKOUT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
pytest.importorskip("xllamacpp", reason='needs the "local" extra')


@pytest.fixture(autouse=True)
def shared_home(home, tmp_path_factory, monkeypatch):
    """One home, so that the models are converted once."""
    monkeypatch.setenv("RLM_HOME", str(tmp_path_factory.getbasetemp() / "local-home"))
    monkeypatch.delenv("RLM_SEARCH_METHOD")


@pytest.mark.parametrize(
    ("question", "answer", "source"),
    [
        ("How long do we keep backups?", "35 days", "handbook.md"),
        ("How much notice do we have to give the courier?", "45 days", "delivery.md"),
        ("What does the cleaning cost?", "640 euros", "cleaning.md"),
    ],
)
def test_a_question_in_other_words_is_answered_and_cited(question, answer, source):
    result = rlm.run(question, [CHECKOUT / "examples"])
    assert answer in result.answer and result.citations[0].source.endswith(source)


@pytest.mark.parametrize("question", ["Who owns the warehouse next door?", "How many orders were declined?"])
def test_what_is_absent_or_must_be_counted_is_not_found(question):
    result = rlm.run(question, [CHECKOUT / "examples"])
    assert (result.answer, result.citations) == ("not found", [])


def test_a_model_that_is_named_copies_the_answer_from_the_sentence():
    text = rlm.Text("It is a long way over. Marta Keel designed the bridge.", "bridge.txt")
    result = rlm.run("Who designed the bridge?", [text], model="local:HuggingFaceTB/SmolLM2-135M-Instruct")
    assert "Keel" in result.answer and (result.plan, result.usage.calls) == ("lookup", 1)


def test_the_grammar_lets_a_small_model_write_only_a_query():
    result = rlm.run("How many tickets are there?", [CHECKOUT / "examples/tickets.csv"], plan="sql")
    assert result.citations[0].query.startswith("SELECT") and "often wrong" in result.warnings[0]


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"type": "integer"}, 1200),
        ({"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}, {"seats": 1200}),
    ],
)
def test_the_answer_takes_the_shape_of_the_schema(tmp_path, schema, answer):
    path = tmp_path / "hall.txt"
    path.write_text('The "Grand" hall is closed.\n\nThe café’s theatre \\ annex has 1200 seats.\n', "utf-8")
    result = rlm.run("How many seats does the theatre have?", [path], model="local", schema=schema)
    assert (result.answer, result.citations[0].line) == (answer, 3)
