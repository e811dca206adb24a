"""The lookup plan with a scripted hosted model."""

import json

import pytest

import rlm
from tests.provider import Provider, Say

NOTES = """\
The harbour was quiet that morning.

Nobody had been up the tower since spring. The keeper’s spare key
is under the blue pot, 3 steps from the door.
"""
QUESTION = "Where is the spare key?"
QUOTE = "The keeper's spare key is under the blue pot"
GOOD = json.dumps({"quote": QUOTE, "answer": "under the blue pot"})
INVENTED = json.dumps({"quote": "The key is in the shed.", "answer": "in the shed"})


@pytest.fixture
def look_up(tmp_path, monkeypatch):
    path = tmp_path / "notes.txt"
    path.write_text(NOTES, "utf-8")

    def run(*replies, question=QUESTION, **options):
        with Provider(lambda seen: replies[seen.turn]) as provider:
            for name, value in provider.env().items():
                monkeypatch.setenv(name, value)
            return rlm.run(question, [path], plan="lookup", **options), provider.requests

    return run


@pytest.mark.parametrize("reply", [GOOD, f"Here it is:\n```json\n{GOOD}\n```", f"<think>{INVENTED}</think>{GOOD}"])
def test_answer_comes_with_the_line_and_the_stored_text_of_its_quote(look_up, reply):
    result, requests = look_up(reply)
    assert (result.status, result.answer, len(requests)) == ("complete", "under the blue pot", 1)
    assert [(c.line, c.quote) for c in result.citations] == [(3, "The keeper’s spare key\nis under the blue pot")]


def test_a_plain_reply_counts_if_it_is_a_quote(look_up):
    result, _ = look_up(f'"{QUOTE}"')
    assert (result.answer, result.citations[0].line) == (QUOTE, 3)


@pytest.mark.parametrize("reply", ["Not found.", '{"quote": "The harbour", "answer": "not found"}', '{"answer": null}'])
def test_a_model_that_declines_gives_not_found_and_no_citation(look_up, reply):
    result, _ = look_up(reply)
    assert (result.answer, result.citations) == ("not found", [])


def test_no_hit_costs_no_call(look_up):
    result, requests = look_up(question="Who invented radar?")
    assert (result.answer, requests) == ("not found", [])


def test_an_invented_quote_is_handed_back_once(look_up):
    result, requests = look_up(INVENTED, GOOD)
    assert result.answer == "under the blue pot"
    assert "no quote that is in the passages" in requests[1].prompt


def test_an_answer_that_stays_unsupported_is_dropped(look_up):
    result, _ = look_up(INVENTED, INVENTED)
    assert (result.answer, result.citations) == ("not found", [])
    assert any("answer was dropped" in warning for warning in result.warnings)


def test_schema_errors_are_handed_back(look_up):
    replies = [json.dumps({"quote": "3 steps from the door", "answer": answer}) for answer in ("three", 3)]
    result, requests = look_up(*replies, schema={"type": "integer"})
    assert (result.answer, result.citations[0].line) == (3, 4)
    assert "does not fit the schema" in requests[1].prompt


def test_the_warning_says_how_much_was_read(look_up):
    result, _ = look_up(GOOD)
    assert (
        f"The lookup plan read {len(NOTES)} of {len(NOTES)} characters (100.0%), chosen by search. "
        "It cannot count or compare across the whole corpus."
    ) in result.warnings


def test_a_refusal_is_not_passed_off_as_not_found(look_up):
    result, _ = look_up(Say("No.", "refusal"))
    assert (result.status, result.answer) == ("failed", None)


def test_the_command_lists_the_closest_passages_as_such(tmp_path, provider, cli):
    (tmp_path / "notes.txt").write_text(NOTES, "utf-8")
    provider.script = lambda seen: "not found"
    lines = cli("run", "Who made the key?", "notes.txt", "--plan", "lookup").stdout.splitlines()
    assert lines[0] == "not found" and "closest passages" in lines[2] and lines[3].startswith("  notes.txt:1: The harb")
