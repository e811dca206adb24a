"""A figure must have been seen as a number of the thing that it is given for."""

import pytest

from rlm.runs.checking.answer import Answer
from rlm.runs.checking.claims import claims
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.figures import Figures

TASK = "The corpus: 1,238,243 characters.\n\nYou have 30 turns at most.\n\nQuestion: ?"
SEEN = """\
level | n | pct
INFO | 1597 | 79.85
FATAL | 347 | 17.35
ERROR | 41 | 2
[3 rows]
Counter({'ann': 512, 'bob': 259})
app.log:64: 2015-07-29 17:41:44 worker-07 is 88% full
reads 58
writes 73
1252.8
"""


def doubted(answer, code="", seen=SEEN, typed=False):
    evidence = Evidence("?")
    evidence.was_given(TASK)
    evidence.ran(code)
    evidence.saw(seen)
    figures, found = Figures(evidence, [], {}, [], [2000]), claims(answer)
    whole = Answer(answer, found, sum(claim.form == "number" for claim in found) if typed else 0)
    return [claim.text for claim in whole.figures if figures.objection(claim, whole)]


@pytest.mark.parametrize(
    "answer",
    [
        "INFO 1,597, FATAL 347 and ERROR 41 (2%). There are 41 ERROR entries, and 347 worse ones.",
        "| Who | Posts |\n|---|---|\n| `ann` | **512** |\n| bob | 259 |",
        "Reads: 58, writes: 73. That is 131 in all, as 58 and 73 make. Of 73 writes, 15 had no read among the 58.",
        "Worker 7 is at 88%, or 0.88, on line 64. It was on the 29th, in hour 17.",
        "| Day | Full |\n|---|---|\n| 29 | 88% |",
        "These lines have it:\n- 64",
        "Over 500 and under 260. It fell 49% from 512 to 259. It takes 1.2 MB.",
    ],
)
def test_a_figure_in_its_own_place_checks(answer):
    assert doubted(answer) == []


@pytest.mark.parametrize(
    ("figure", "answer"),
    [
        ("347", "INFO 1,597, ERROR {}."),
        ("347", "There are {} ERROR entries."),
        ("259", "| Who | Posts |\n|---|---|\n| ann | {} |"),
        ("58", "Writes: {}."),
        ("243", "There are {} users."),
        ("30", "There are {} users."),
        ("64", "There are {} users."),
        ("7", "There are {} users."),
        ("29", "There are {} users a day."),
        ("88", "There are {} users."),
        ("58%", "It is {} full."),
        ("520", "Over {} posts."),
        ("250", "Under {} posts."),
        ("49%", "The 259 are {} of the 512."),
        ("132", "That is {} in all, as 58 and 73 make."),
    ],
)
def test_a_figure_that_was_the_number_of_something_else_is_doubted(figure, answer):
    assert doubted(answer.format(figure)) == [figure]


def test_a_total_that_is_printed_apart_from_its_parts_checks():
    answer, evidence = "6 refunds", Evidence("?", ["6.0; 6.0", "2 refunds\n4 refunds", "total 6"])
    assert Figures(evidence, [], {}, [], []).objection(claims(answer)[0], Answer(answer)) == ""


def test_invented_figures_do_not_bear_each_other_out():
    assert doubted("There are 900: 400 here and 500 there.") == ["900", "400", "500"]


def test_a_whole_number_may_be_a_percentage_that_the_code_worked_out():
    assert doubted("It is 58% full.", "print('reads', round(100 * a / b))") == []


def table(*counts):
    rows = zip(("Dr Ann Lee", "R. Bob Marr", "Cy Twombly", "Dee (part-time)"), counts, strict=True)
    return "| Author | Papers |\n|---|--:|\n" + "".join(f"| {name} | **{count}** |\n" for name, count in rows)


AUTHORS = "[('lee,a', 11), ('marr,rb', 10), ('twombly,c', 8), ('dee', 7), ('eve', 6)]\n13 files"


@pytest.mark.parametrize(("counts", "wrong"), [((11, 10, 8, 7), []), ((11, 13, 8, 7), ["13"]), ((11, 10, 8, 6), ["6"])])
def test_a_cell_is_held_to_the_output_that_its_column_was_copied_from(counts, wrong):
    assert doubted(table(*counts), seen=AUTHORS) == wrong


def test_a_column_may_be_put_together_from_two_outputs():
    assert doubted(table(11, 10, 9, 9), seen=f"{AUTHORS}\n[('twombly', 9), ('dee', 9)]") == []


@pytest.mark.parametrize(
    ("answer", "wrong"),
    [
        ("347 of the 1,597 entries (22%), or 21% (347 of 1,597) in whole numbers.", []),
        ("347 of the 1,597 entries (88%) are bad.", ["347", "1,597", "88%"]),
        ("**88%** of the log (347 of 1,597 entries) is bad.", ["88%", "347", "1,597"]),
        ("347 of the 1,597 entries (disk at 88%) are bad.", []),
    ],
)
def test_a_share_must_be_that_of_the_counts_that_it_is_given_with(answer, wrong):
    assert doubted(answer, seen=f"{SEEN}21%") == wrong


DAYS = """\
day | info | warn | n
2015-07-30 | 117 | 44 | 161
2015-08-07 | 3 | 1 | 4
2015-08-10 | 31 | 12 | 43
2015-08-21 | 9 | 2 | 11
"""


@pytest.mark.parametrize("form", ["| {} | {} | {} |\n", "- {}: {} notes and {} warnings\n"])
@pytest.mark.parametrize(("warnings", "wrong"), [(12, []), (43, ["43"]), (44, ["44"])])
def test_a_cell_is_not_borne_out_by_another_column_or_row(form, warnings, wrong):
    rows = [("Jul 30", 117, 44), ("Aug 7", 3, 1), ("Aug 10", 31, warnings), ("Aug 21", 9, 2)]
    assert doubted("".join(form.format(*row) for row in rows), seen=DAYS) == wrong


PEERS = """\
Peer 2 could not be reached, and neither could peer 3.
retried 4 times after waiting 5 seconds with 6 threads on 7 queues of 8 slots
"""


def test_a_short_number_among_many_must_fit_its_words():
    assert doubted("Peer 3 could not be reached.", seen=PEERS, typed=True) == []
    assert doubted("It retried 4 times.", seen=PEERS, typed=True) == []
    assert doubted("Peer 7 could not be reached.", seen=PEERS, typed=True) == ["7"]
    assert doubted("It retried 3 times.", seen=PEERS, typed=True) == ["3"]


@pytest.mark.parametrize("seen", ["3 5 7 2 9 4 8", "files 2\n3"])
def test_a_short_number_checks_where_no_other_fits_better_or_the_output_has_few(seen):
    assert doubted("There are 3 files with errors.", seen=seen, typed=True) == []


@pytest.mark.parametrize(
    ("ranks", "wrong"), [((1, 2, 3, 4, 5), []), ((1, 2, 2, 4, 5), []), ((1, 2, 3, 4, 2), ["2"])], ids=str
)
def test_the_rows_of_a_table_are_numbered_in_turn_but_for_ties(ranks, wrong):
    answer = "| Rank | Who |\n|---|---|\n" + "".join(f"| {rank} | ann |\n" for rank in ranks)
    assert doubted(answer, seen="1 2 3 4 5") == wrong


def test_a_listings_line_number_is_a_poor_fit_for_a_count():
    listing = "".join(f"{line} assert total == cart.total\n" for line in range(11, 20))
    seen = f"{listing}Tests: 12 failed, 20 passed"
    assert doubted("12 tests failed, from line 14 on.", seen=seen, typed=True) == []
    assert doubted("14 tests failed.", seen=seen, typed=True) == ["14"]


def test_a_column_number_is_not_weighed_as_a_count():
    assert doubted("Peer x could not be reached, at a.cpp:7:8, in column 8.", seen=PEERS, typed=True) == []


def test_one_digit_is_a_sum_only_where_the_words_say_so():
    assert doubted("It had 3 rows, 2 empty and 5 in all.", seen="3 rows, 2 empty") == []
    assert doubted("It had 3 rows, 2 empty, in 5 files.", seen="3 rows, 2 empty") == ["5"]


def test_a_lines_number_is_no_count_of_rows():
    assert doubted("It is in row 64.") == []
    assert doubted("There are 64 rows.") == doubted("| Sheet | Rows |\n|---|---|\n| One | 64 |") == ["64"]


def test_a_share_in_a_table_is_that_of_the_count_before_it():
    table = "| Bad | Worse |\n|---|---|\n| 58 (2.9%) | 73 ({}) |"
    seen = f"{SEEN}{list(range(100, 120))}"
    assert doubted(table.format("3.6%"), seen=seen) == []
    assert doubted(table.format("2.9%"), seen=seen) == ["2.9%"]


def test_a_number_with_spaces_in_it_is_not_borne_out_by_its_parts():
    assert doubted("It is 512 259 bytes.") == ["512 259"]


def test_a_share_is_not_worked_out_from_a_line_with_very_many_figures():
    assert "37%" in doubted(f"{', '.join(map(str, range(1, 900)))} make 37%.")
