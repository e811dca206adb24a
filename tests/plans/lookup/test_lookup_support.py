"""Which statement the word overlap picks, with no model."""

import pytest

from rlm.plans.lookup.extractive import PASSAGES, copying_grammar, rank_statements, widen
from rlm.plans.lookup.question import read_question
from rlm.plans.lookup.statements import MAX_CHARS, split_statements
from rlm.plans.lookup.support import ENOUGH
from rlm.world.workspace import Workspace

FILES = {
    "story.txt": """\
The harbour was quiet that morning, and the gulls kept away. Dr. Ames
bought the lighthouse from a widow in 1901. He painted it orange, though
nobody in the town could think of a single reason why he should ever
The spare key is under the blue pot.
have taken so much trouble over it.
""",
    "guide.md": """\
# Guide

## Uninstalling

Run the script in `tools/`.

| Plan | Price | Seats |
|---|---|---|
| Starter | 5 euros | 2 |
| Team | 40 euros | 25 |

- Backups run at midnight, and are kept for
  thirty days.
- Exports are signed.
""",
    "app.txt": "Mar  3 10:00:01 gate worker started with pool size 8\nMar  3 10:00:02 gate cache warmed in 31 ms\n",
    "limits.py": "import os\n\nRETRY_LIMIT = 7\n\nif tries > RETRY_LIMIT:\n    os.abort()\n",
    "staff.csv": 'person,office,extension\nOdile,"Lyon, 2nd floor",4410\nMarek,Brno,4502\n',
}


@pytest.fixture
def support(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    with Workspace(home=tmp_path / "home") as world:
        session = world.session("notes")
        session.load([tmp_path / name for name in FILES])
        corpus = session.corpus()

        def best(asked):
            question = read_question(asked)
            ranked = rank_statements(corpus, question, corpus.search(question.text, PASSAGES).hits)
            return ranked[0].text if ranked and ranked[0].support.score >= ENOUGH else None

        yield best


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When did Ames buy the lighthouse?", "Dr. Ames bought the lighthouse from a widow in 1901."),
        ("Can you tell me where the spare key is hidden?", "The spare key is under the blue pot."),
        ("What is the price of the Team plan?", "| Team | 40 euros | 25 |"),
        ("How long are backups kept?", "Backups run at midnight, and are kept for thirty days."),
        ("How do I uninstall?", "Run the script in `tools/`."),
        ("What is the pool size?", "Mar 3 10:00:01 gate worker started with pool size 8"),
        ("What is the value of RETRY_LIMIT?", "RETRY_LIMIT = 7"),
        ("What is Marek's extension?", "Marek,Brno,4502"),
    ],
)
def test_the_supporting_statement_is_found(support, question, expected):
    assert support(question) == expected


@pytest.mark.parametrize(
    "question",
    ["What is Dr. Ames's e-mail address?", "What is the price of the Enterprise plan?", "How heavy is the spare key?"],
)
def test_shared_words_alone_are_no_support(support, question):
    assert support(question) is None


@pytest.mark.parametrize(
    "text", [*FILES.values(), "word " * 400, "x" * 1300, "鍵は箱の中。猫は庭にいる。", " \n\n- \n|"]
)
def test_statements_are_short_exact_slices(text):
    for statement in split_statements(text, 100):
        assert text[statement.start - 100 : statement.end - 100] == statement.text
        assert 0 < len(statement.text) <= MAX_CHARS


def test_a_row_is_labelled_with_its_columns():
    text = FILES["staff.csv"]
    rows = list(split_statements(text, records=True, columns=text.partition("\n")[0]))
    assert rows[1].labelled == "person: Odile; office: Lyon, 2nd floor; extension: 4410"


@pytest.mark.parametrize(
    ("text", "copied", "answer"),
    [
        ("A call has 30 seconds to connect.", "30 seconds", "30 seconds"),
        ("A call has 30 seconds to connect and 20 minutes to reply.", "20 minutes", None),
        ("A call no longer has 30 seconds to connect.", "30 seconds", None),
        ("| connect | 30 seconds, or 5 on loopback |", "30 seconds", "30 seconds, or 5 on loopback"),
    ],
)
def test_words_that_could_mislead_alone_are_widened(text, copied, answer):
    assert widen(read_question("How long does a call have to connect?"), text, copied) == (answer or text)


def test_the_grammar_allows_only_runs_of_the_text():
    assert copying_grammar(['port = "80"']).splitlines() == [
        "root ::= t0p0 | t0p3",
        't0p0 ::= "port" (" " t0p1)?',
        't0p1 ::= "=" (" " t0p2)?',
        't0p2 ::= "\\"" (t0p3)?',
        't0p3 ::= "80" (t0p4)?',
        't0p4 ::= "\\""',
    ]
