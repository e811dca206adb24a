import pytest

import rlm
from rlm.runs.checking.claims import claims
from rlm.runs.checking.numbers import Numbers
from rlm.runs.checking.saving_claims import unsaved
from rlm.sql.logs.entries import Dialect, parse
from rlm.sql.logs.records import logfmt_object
from rlm.sql.logs.repeats import distinct_entries
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_are_parsed_to_their_end(name, monkeypatch):
    monkeypatch.delenv("RLM_TEST_DATA", raising=False)
    for variant, data in TARGETS[name].seeds():
        TARGETS[name].parse(variant, data)


def test_a_byte_order_mark_that_shows_only_once_controls_are_dropped_is_none(session, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"plain\n\xff\xfe\xe9t\xe9\n" + b"\x00\xfe\xff")
    (tmp_path / "b.txt").write_bytes(b"\x00\xfe\xff")
    result = session.load([tmp_path / "a.txt", tmp_path / "b.txt"])
    assert session.peek(result.loaded[0].doc_id).content.startswith("plain\n") and len(result.loaded) == 2


def test_a_long_run_of_spaces_before_a_time_is_an_entry_like_any_other(session):
    lines = [f"web{' ' * 16_000}2026-03-01 09:00:0{n} ERROR down\n" for n in range(3)]
    session.load(rlm.Text("".join(lines), "a.log"))
    assert session.corpus().database.log_in(session.corpus().documents[0]) is not None


def test_a_stretch_of_repeated_lines_with_no_header_is_counted():
    found, counts = distinct_entries("no header\n" * 9, 1, Dialect("json"))
    assert (found.column("message"), counts) == (["no header"] * 9, [1] * 9)


def test_a_long_run_of_backticks_is_no_code_and_hides_no_claim():
    assert [claim.text for claim in claims(f"a {'`' * 100_000} 9,120 errors")] == ["9,120"]


def test_a_long_word_among_logfmts_pairs_is_passed_over():
    assert logfmt_object(f'a=1 {"s" * 200_000} b="x y"c=2') == {"a": "1", "b": "x y", "c": "2"}


def test_a_version_of_endless_parts_bears_out_its_first():
    assert Numbers(["3.11" + ".1" * 100_000]).support("3.11")


def test_many_blank_lines_within_a_syslog_entry_are_no_trace():
    text = "Mar  1 09:00:01 web sshd[1]: one" + "\n" * 100_000 + " two\nMar  1 09:00:02 web sshd[1]: three"
    assert list(parse(text, 1, Dialect("syslog")).lines) == [1, 100_002]


def test_a_block_quotation_of_one_endless_word_is_no_claim():
    assert [claim.text for claim in claims(f"> {'re-' * 50_000}\n> (two, words)")] == ["(two, words)"]


@pytest.mark.parametrize("middle", [" " * 200_000, " — a:1" * 60 + " "], ids=["spaces", "sources"])
def test_what_only_looks_like_the_source_of_a_block_quotation_stays_in_it(middle):
    assert claims(f"> it was{middle}down [1] (a.log, line 2)")[0].text == f"it was{middle}down"


def test_a_word_of_any_length_before_a_colon_is_no_place():
    found = claims(f"{'l' * 200_000}:12 and 2nd/Makefile:3")
    assert [claim.text for claim in found if claim.form == "place"] == ["2nd/Makefile:3"]


def test_a_sentence_that_only_lists_very_many_files_saves_none():
    assert list(unsaved(f"It read {'a.csv ' * 30_000}. I saved b.csv.", [])) == ["b.csv"]
