import contextlib
import io

import pytest

from rlm.cli.answer import notes, print_answer
from rlm.runs.results import Citation, RunResult, Unchecked

CITED = [Citation(n=n, source="a.log", line=7 * n, quote="a  b", doc_id="d", start=0, end=4) for n in (2, 5)]
QUERY = Citation(n=6, source="a.log", line=0, quote="1", doc_id="d", start=0, end=0, query="select\n 1")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def result(answer, citations=(), unchecked=()):
    known = {"run_id": "r", "session_id": "s", "status": "complete", "plan": "repl", "models": {}}
    return RunResult(**known, answer=answer, citations=list(citations), unchecked=list(unchecked))


def printed(shown, stream):
    with contextlib.redirect_stdout(stream):
        print_answer(shown)
    return stream.getvalue()


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")


def test_a_pipe_gets_the_answer_exactly_and_each_place_at_the_start_of_a_line():
    assert printed(result("## A", CITED), io.StringIO()) == "## A\n\na.log:14: a b\na.log:35: a b\n"
    marked = printed(result("## A [2][6]", [CITED[0], QUERY]), io.StringIO())
    assert marked == "## A [2][6]\n\na.log:14: a b [2]\nquery: select 1 [6]\n"


def test_a_terminal_gets_markdown_numbered_citations_and_marks():
    long = "9" * 120
    answer = f"## Cause\n\n**912** <b>errors</b> [5]\x1b[2J\n\n| kind | n |\n|---|---|\n| disk | {long} |"
    shown = result(answer, CITED[1:], [Unchecked(kind="number", text="912")])
    text = printed(shown, Terminal())
    assert "912 (unchecked) <b>errors</b> [5]\\x1b[2J" in text and "\n[5] a.log:35: a b\n" in text
    assert not {"#", "|", "*", "\x1b"} & set(text) and text.count("9") == 121
    assert list(notes(shown)) == ["unchecked number: 912"]
