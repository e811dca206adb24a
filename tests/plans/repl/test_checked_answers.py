"""A root's ordinary bad habits, through the real engine and sandboxes."""

import json
import sys

import pytest

import rlm
from tests.provider import Refuse, Say
from tests.samples import html
from tests.scripts import cell, mapping, root, shown

LOG = rlm.Text(
    "boot ok\nthe **main** valve burst at [noon](http://a.b/c), and\nwater rose\nboot ok\n" + "ERROR drip\n" * 983,
    "app.log",
)
TABLE = rlm.Text('name,note,cost\nann,"one\ntwo","1,200.50"\nbob,late,7\ncy,late,7\n', "t.csv")
COUNT = "n = grep('ERROR').total\nprint(n)"
SANDBOXES = ["auto", pytest.param("monty", marks=pytest.mark.slow)] if sys.platform == "linux" else ["monty"]


def ask(provider, *turns, sources=LOG, sub=None, **options):
    provider.script = root(*turns, **({"sub": sub} if sub else {}))
    return rlm.run("What happened?", sources, **options)


def unchecked(result):
    return [(each.kind, each.text) for each in result.unchecked]


def cited(result):
    return [(each.n, each.line) for each in result.citations]


MADE_UP = Say("\n".join([cell(COUNT), "Output:\n912", cell("FINAL('There were 912 errors.')")]))


def test_an_answer_beside_unseen_output_is_held_until_the_model_has_seen_it(provider):
    result = ask(provider, MADE_UP, "FINAL('There were 983 errors.')")
    assert "983" in shown(provider)[1] and "had not seen" in shown(provider)[1]
    assert (result.answer, result.unchecked, result.warnings) == ("There were 983 errors.", [], [])


def test_a_model_that_insists_is_flagged_and_asked_no_more(provider):
    result = ask(provider, MADE_UP)
    assert "The number 912" in shown(provider)[2]
    assert (result.status, unchecked(result), provider.count) == ("complete", [("number", "912")], 3)


@pytest.mark.parametrize(
    ("after", "limits"),
    [(Refuse(400, "No more replies."), {}), (Say("It stands."), {}), ("1", {"max_calls": 1}), ("1", {"max_turns": 1})],
)
def test_a_held_answer_stands_with_its_marks_if_no_other_can_be_had(provider, after, limits):
    result = ask(provider, MADE_UP, after, **limits)
    assert (result.status, result.answer) == ("complete", "There were 912 errors.")
    assert unchecked(result) == [("number", "912")] and "before it had seen" in result.warnings[-1]


def test_a_childs_blind_answer_is_held_and_what_it_invents_is_flagged_in_the_roots(provider):
    replies = [MADE_UP, cell("FINAL('There were 914 errors.')")]
    result = ask(provider, "FINAL(rlm_query('Count'))", sub=lambda seen: replies[seen.turn])
    assert "983" in provider.requests[2].prompt
    assert (result.answer, unchecked(result), provider.count) == ("There were 914 errors.", [("number", "914")], 3)


def test_a_run_that_read_nothing_says_so(provider):
    assert "read nothing" in ask(provider, "FINAL('All is well.')").warnings[0]


def test_a_computed_answer_costs_no_further_call(provider):
    result = ask(provider, "n = grep('ERROR').total\nFINAL({'count': n, 'said': f'{n / 987:.1%}'})")
    assert (result.answer, result.unchecked, provider.count) == ({"count": 983, "said": "99.6%"}, [], 1)


def test_an_invented_quote_place_and_marker_go_back_once_and_are_then_listed(provider):
    answer = 'It says "the main valve melted" [4] at app.log:2000, and "water rose" at app.log:3.'
    result = ask(provider, "print(grep('water'))", f"FINAL({answer!r})")
    assert "The nearest passage is 'the **main** valve burst" in shown(provider)[2]
    assert unchecked(result) == [("quote", "the main valve melted"), ("marker", "[4]"), ("place", "app.log:2000")]
    assert (result.answer, provider.count) == (answer, 3)


def test_a_quote_that_a_subcall_invented_is_flagged(provider):
    result = ask(provider, "FINAL(llm_query(context[:99]))", sub=lambda seen: 'It says "the dam has failed".')
    assert unchecked(result) == [("quote", "the dam has failed")]


def test_saying_that_a_lost_file_was_saved_is_flagged(provider):
    write = "open('table.csv', 'w').write(str(grep('ERROR').total))"
    assert unchecked(ask(provider, write, "FINAL('I saved the table.')")) == [("place", "I saved the table")]
    result = ask(provider, write, "FINAL('I saved it as table.csv.')", "save('table.csv', 'a')\nFINAL('See table.csv')")
    assert "Use save(name, data)" in shown(provider)[-1]
    assert (result.unchecked, [file.name for file in result.files]) == ([], ["table.csv"])


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_citations_format_as_markers_keep_their_keys_and_unused_ones_are_dropped(provider, sandbox):
    result = ask(
        provider,
        "trial = cite(grep('boot')[0])\nc = cite('water rose')\nprint(sorted(c), c['line'])\nc",
        "FINAL(f'It rose {c}, ' + '%s, ' % c + '{} and '.format(c) + str(cite(grep('drip', 2))))",
        sandbox=sandbox,
    )
    assert "['line', 'location', 'page', 'quote', 'source'] 3\n[2] app.log:3: water rose" in shown(provider)[1]
    assert (result.answer, cited(result)) == ("It rose [2], [2], [2] and [3][4]", [(2, 3), (3, 5), (4, 6)])


@pytest.mark.parametrize(
    ("quote", "stored"),
    [
        ("The main valve burst at noon", "the **main** valve burst at [noon"),
        ("valve burst ... water rose", "valve burst at [noon](http://a.b/c), and\nwater rose"),
        ("**water** rose…", "water rose"),
    ],
)
def test_a_quote_is_found_without_its_markup_or_with_a_part_left_out(provider, quote, stored):
    assert [each.quote for each in ask(provider, f"cite({quote!r})\nFINAL('x')").citations] == [stored]


def test_a_quote_that_is_missing_gets_the_nearest_and_one_that_occurs_twice_asks_which(provider):
    result = ask(provider, "cite('the water fell')", "cite('boot ok')", "cite('boot ok', line=4)\nFINAL('x')")
    assert "The nearest passage is at app.log:3: 'water rose'" in shown(provider)[1]
    assert "at app.log:1, app.log:4. Which is meant?" in shown(provider)[2]
    assert cited(result) == [(1, 4)]


def test_a_failed_cite_does_not_lose_the_answer(provider):
    result = ask(provider, 'FINAL(f\'It flooded {cite("the water fell")} {cite("water rose")}.\')')
    assert "nearest passage" in shown(provider)[1]
    assert (result.answer, cited(result)) == ("It flooded [?] [1].", [(1, 3)])
    assert unchecked(result) == [("marker", "[?]"), ("quote", "the water fell")]
    caught = ask(provider, "try: cite('the water fell')\nexcept RuntimeError: FINAL('caught')")
    assert caught.answer == "caught"


def test_a_guessed_place_is_kept_with_a_warning_only_if_the_model_never_says_which(provider):
    guess = "cite('boot ok')\nFINAL('x')"
    result = ask(provider, guess)
    assert cited(result) == [(1, 1)] and "first of several" in result.warnings[0]
    result = ask(provider, guess, "cite('boot ok', line=4)\nFINAL('x')")
    assert (cited(result), result.warnings) == ([(2, 4)], [])


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_rows_patterns_and_a_maps_results_can_be_cited(provider, sandbox):
    schema = {"type": "object", "properties": {"first": {"type": "string"}}}
    result = ask(
        provider,
        "rows = list(docs['t.csv'].rows())\ncite({'note': 'late'})",
        "cite(rows[0]); cite({'name': 'cy', 'cost': 7}); cite(patterns(docs['app.log'])[0])\n"
        "cite({'source': 'app.log', 'line': 4, 'result': 'x', 'quote': 'ok'})\n"
        f"found = llm_map(grep('valve|water'), 'First word?', schema={schema})\ncite(found[1])\nFINAL('x')",
        sources=[LOG, TABLE],
        sub=mapping(lambda text: {"first": text.split()[0]}),
        sandbox=sandbox,
    )
    assert "t.csv:4, t.csv:5. Which is meant?" in shown(provider)[1]
    assert [(each.line, each.quote) for each in result.citations] == [
        (2, 'ann,"one\ntwo","1,200.50"'),
        (5, "cy,late,7"),
        (5, "ERROR drip"),
        (4, "ok"),
        (3, "water rose"),
    ]


def test_the_model_is_told_of_each_place_where_a_number_is_wrong_and_the_user_once(provider):
    counts = "for name, n in zip(['api', 'web', 'disk'], range(15, 50, 15)): print(name, n)"
    result = ask(provider, counts, "FINAL('api: 45 errors.\\n\\nweb: 45 errors.')")
    assert "in 'api: 45 errors.'" in shown(provider)[2] and "in 'web: 45 errors.'" in shown(provider)[2]
    assert unchecked(result) == [("number", "45")]


def test_a_row_of_a_table_in_a_document_can_be_cited(provider, tmp_path):
    (tmp_path / "tides.html").write_bytes(html())
    result = ask(provider, "FINAL(f'Low {cite(list(docs[0].rows())[0])}.')", sources=tmp_path / "tides.html")
    assert ([each.quote for each in result.citations], result.unchecked) == (["Mon | | 4"], [])


@pytest.mark.parametrize("sandbox", SANDBOXES)
@pytest.mark.slow
def test_a_querys_result_is_cited_with_its_sql_and_a_row_by_its_line_if_it_has_one(provider, sandbox):
    query = "select note, count(*) as n from t group by 1 order by 2 desc"
    log = rlm.Text("2024-03-01 10:00:00 INFO up\n2024-03-01 10:00:05 ERROR down\n", "api.log")
    result = ask(
        provider,
        f"counts = sql({query!r})\ncite(counts); cite(counts[0]); cite(sql('select * from t where cost > 9')[0])\n"
        "cite(sql('select name, _source, _line from t')[2]); cite(sql('select * from events order by time')[1])\n"
        "FINAL('x')",
        sources=[TABLE, log],
        sandbox=sandbox,
    )
    assert [(each.source, each.line, each.query, each.quote) for each in result.citations] == [
        ("t.csv", 0, query, "note | n\nlate | 2\none\\ntwo | 1\n[2 rows]"),
        ("t.csv", 0, query, "note | n\nlate | 2\n[showing 1 of 2 rows]"),
        ("t.csv", 2, None, 'ann,"one\ntwo","1,200.50"'),
        ("t.csv", 5, None, "cy,late,7"),
        ("api.log", 2, None, "2024-03-01 10:00:05 ERROR down"),
    ]
    assert result.warnings == []


def test_a_resumed_run_gives_each_citation_its_old_number_and_pays_for_no_hold_again(provider):
    turns = ["print(cite('water rose'))", "FINAL('See app.log:700.')", "print(grep('drip', 900)[695])", "print(2 * 2)"]
    first = ask(provider, *turns, "FINAL('See app.log:700 [1].')", max_turns=4)
    resumed = rlm.resume(first.run_id, max_turns=9)
    assert (resumed.usage.cached, resumed.unchecked, cited(resumed)) == (4, [], [(1, 3)])


def test_a_scans_merged_answer_is_checked_and_its_markers_name_its_quotes(provider):
    merges = ["912 drips [2]", 'In all 983 drips: "water rose" [2], and "the dam has failed"']

    def script(seen):
        if seen.model == "bulk":
            return mapping(lambda text: {"quotes": ["boot ok", "water rose"], "notes": "983 drips"})(seen)
        return json.dumps({"answer": merges[seen.turn], "quotes": [1, 2]})

    provider.script = script
    result = rlm.run("What happened?", LOG, plan="scan")
    assert "The number 912" in provider.requests[-1].prompt
    assert (unchecked(result), cited(result)) == ([("quote", "the dam has failed")], [(2, 3)])


def test_a_row_that_runs_over_two_lines_is_cited_whole(provider):
    result = ask(provider, "FINAL(f'See {cite(sql(\"select _source, _line from t\")[0])}.')", sources=TABLE)
    assert [each.quote for each in result.citations] == ['ann,"one\ntwo","1,200.50"']


def test_a_second_answer_is_not_flagged_for_a_line_that_the_hold_let_pass(provider):
    rest = "Of {n} it took 23 at worst."
    turns = [
        "n = grep('ERROR').total\nprint(n, list(range(20, 27)))",
        f"FINAL(f'There were 912, 913, 914 and 915.\\n{rest}')",
        f"FINAL(f'There were {{n}}.\\n{rest}')",
    ]
    result = ask(provider, *turns)
    assert "912" in shown(provider)[2] and "The number 23" not in shown(provider)[2]
    assert (result.answer, result.unchecked) == ("There were 983.\nOf 983 it took 23 at worst.", [])
    assert unchecked(ask(provider, turns[0], turns[2])) == [("number", "23")]


def test_a_place_must_be_the_one_that_its_citation_names(provider):
    log = rlm.Text("error at src/lib.rs:3:4\nwarning at src/lib.rs:50:1\n", "build.txt")
    answer = "FINAL(f'It fails at src/lib.rs:%d {cite(grep(\"error\")[0])}.')"
    assert ask(provider, "print(context)", answer % 3, sources=log).unchecked == []
    assert unchecked(ask(provider, "print(context)", answer % 50, sources=log)) == [("place", "src/lib.rs:50")]
