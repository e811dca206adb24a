"""The lookup plan with the real default model."""

import pytest

import rlm
from benchmarks.lookup import BOOK, ask_model, is_right, plant
from benchmarks.lookup_cases import HELD_OUT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
pytest.importorskip("xllamacpp", reason='needs the "local" extra')


@pytest.fixture(autouse=True)
def shared_home(tmp_path_factory, monkeypatch):
    """One home, so that the model is converted once."""
    monkeypatch.setenv("RLM_HOME", str(tmp_path_factory.getbasetemp() / "local-home"))


@pytest.mark.skipif(not BOOK.is_file(), reason="needs books/moby-dick.txt under RLM_TEST_DATA")
def test_planted_facts_are_cited_and_absent_ones_are_not_found(tmp_path):
    text = plant(BOOK.read_text("utf-8-sig"), HELD_OUT)
    path = tmp_path / "moby-dick.txt"
    path.write_text(text, "utf-8")
    facts = [case for case in HELD_OUT if case.fact][::4][:10]
    absent = [case for case in HELD_OUT if case.kind in ("unrelated", "shared words")][::6]
    assert (len(facts), len(absent)) == (10, 5)
    assert sum(is_right(case, ask_model("local", path, case.question), text) for case in facts) >= 8
    assert sum(is_right(case, ask_model("local", path, case.question), text) for case in absent) >= 4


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
