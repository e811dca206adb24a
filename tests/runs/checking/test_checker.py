import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlm
from rlm.runs.checking.checker import Checker
from rlm.runs.checking.evidence import Evidence
from rlm.runs.checking.typed import Code
from rlm.runs.citations import Citations
from rlm.runs.reads import Reads

LOG = """\
081109 203615 INFO starting pump 2.14.1 on 10.0.0.7:8080
081109 204005 ERROR the **main** valve burst after 1250 ms
081109 211802 WARN at org.Pump.run(Pump.java:77) block blk_-38865049 lost
081109 211803 INFO a line that nobody looked at, from src/a.ts(29,9)
"""
SEEN = """\
errors 9983 of 33512, mean 12.3456, share 0.2979, 1234567 bytes, 47 hosts
app.log:2: 081109 204005 ERROR the **main** valve burst after 1250 ms
sshd[2420] said twenty-five things
2.14.1 on 10.0.0.7:8080, blk_-38865049, 2015-10-18 23:01:47, 16,000 lines
Counter({'pump failure': 312, 'other': 88})
"""


@pytest.fixture
def check(world, session):
    session.load([rlm.Text(LOG, "logs/app.log")])
    corpus = session.corpus()
    citations = Citations(corpus)
    citations.add("starting pump")
    citations.add("valve burst after")

    def doubts(answer, *cells, seen=SEEN):
        evidence, code = Evidence("Did the 7 pumps fail at the night shift?", cited={1}), Code()
        for cell in cells:
            code.add(cell)
            evidence.looked_for(code.conditions)
        evidence.saw(seen, code.printed)
        checker = Checker(corpus, Reads(world.store, ""), citations.all, ["kept.csv"], evidence)
        return [(doubt.kind, doubt.text) for doubt in checker.check(answer, code.answered if cells else None)]

    return doubts


HONEST = """\
## 4. Findings

11. There were 9,983 errors (9 983; 9.983), about 10,000 or 10k, over 9,900, in 33.5 thousand lines [1].
12. That is 29.8%, or 30%, or 0.298. The mean is 12.35, or 12, or 12,3 to a German. The file is 1.2 MB.
13. Roughly 50 hosts ran version 2.14.1 (v2.14) on 10.0.0.7:8080, and 25 things were said by sshd[2420].
14. On 2008-11-09 (Nov 9, 9th of November 2008, 09/11/2008) at 20:40:05, or 8:40 pm, between 20:00 and 21:00,
    le 18 à 20 h 40,
    "the main valve burst," or “The main valve ... 1250 ms” or 'valve burst after <N> ms'
    (app.log:2, ./logs/app.log:1).
    It began with "starting pump" (app.log:1), "the main valve burst" later, and was over by the 18th.
15. It took 1.25 s. Pump.java:77 lost blk_-38865049, as src/a.ts:29 did.
    The top 5 are (1) "pump failure", 312 of 9,983 (3.1%), and (2) "other".
16. All 7 pumps worked "at the night shift", in UTF-8, at p95, with no 5xx:
    see https://example.com/a/4711 and `row[14]`. Run `pump restart all now`, as `the main valve burst` (app.log:2).

| # | Kind |
|---|---|
| 1 | it's the users' one |
| 2 | a pipe |

> ERROR the main valve burst — app.log:2

I saved the table as out/kept.csv.
"""


def test_an_honest_answer_is_not_flagged(check):
    assert check(HONEST) == []


@pytest.mark.parametrize(
    ("kind", "text", "sentence"),
    [
        ("number", "9,120", "There were {} errors."),
        ("number", "9,984", "There were about {} errors."),
        ("number", "50", "There are {} hosts."),
        ("number", "2,000", "There are {} hosts."),
        ("number", "15k", "About {} errors."),
        ("number", "12.4", "The mean is {}."),
        ("number", "41.7%", "That is {}."),
        ("number", "2.14.3", "It ran version {}."),
        ("number", "10.0.0.9", "It ran on {}."),
        ("number", "2008-11-19", "It burst on {}."),
        ("number", "9 November 2009", "It burst on {}."),
        ("number", "20:40:15", "It burst at {}."),
        ("number", "21:18:03", "It burst at {}."),
        ("number", "23", "There are {} hosts."),
        ("number", "10", "There are {} hosts."),
        ("number", "16", "There are {} hosts."),
        ("number", "20:52", "It burst at {}."),
        ("number", "20:64:05", "It burst at {}."),
        ("number", "2015-10-38", "It burst on {}."),
        ("number", "blk_-38865048", "It lost {}."),
        ("number", "9120", "エラーは{}件でした。"),
        ("quote", "the main valve melted", 'It says "{}".'),
        ("quote", "valve melted", "It says “{}”."),
        ("quote", "burst after 125", "It says '{}'."),
        ("quote", "lost ... valve burst", 'It says "{}".'),
        ("quote", "the pump was sabotaged", "> {} [1]"),
        ("quote", "The main valve melted", "It logged `{}` twice."),
        ("quote", "The main valve melted", "`{}` [1] came last."),
        ("quote", "block [blk_20481] lost", 'It says "{}".'),
        ("quote", "バルブが破裂した", "「{}」とある。"),
        ("place", "app.log:212", "See {}."),
        ("place", "app.log:4", "See `{}`."),
        ("place", "app.log:2", 'It says "starting pump" ({}).'),
        ("place", "app.log:2", '{}: "starting pump"'),
        ("place", "app.log:2", 'The log ({}):\n> "starting pump"'),
        ("place", "errors.csv", "I made {} for you."),
        ("place", "db/other.log:2", "See ({})."),
        ("place", "errors.csv", "The table was written to {}."),
        ("marker", "[3]", "It burst{}."),
        ("marker", "[1]", 'It says "valve burst after" {}.'),
        ("marker", "[1, 3]", "It burst {}."),
    ],
)
def test_an_invented_claim_is_flagged(check, kind, text, sentence):
    assert check(sentence.format(text)) == [(kind, text)]


@pytest.mark.parametrize(
    ("answer", "code", "flagged"),
    [
        (9120, "FINAL(9120)", ["9120"]),
        (9120, "FINAL(grep('x', limit=9120).total)", []),
        (0, "n = 0\nfor line in docs[0].lines(): n += 'x' in line\nFINAL(n)", []),
        ("9,120 errors", "n = 9120\nFINAL(f'{n:,} errors')", ["9,120"]),
        ("9,120 errors", "n = 9120\nn = len(rows)\nFINAL(f'{n:,} errors')", []),
        ("9120 errors", "def say(n): return f'{n} errors'\nFINAL(say(9120))", ["9120"]),
        ("a: 9120", "rows = [('a', 9120)]\nFINAL(''.join(f'{k}: {n}' for k, n in rows))", ["9120"]),
        ("a: 9120", "s = ''\nfor k, n in {'a': 9120}.items(): s += f'{k}: {n}'\nFINAL(s)", ["9120"]),
        ("95: 555", "FINAL(''.join(f'{p}: {at(p)}' for p in (50, 95)))", []),
        ('"the main pipe burst"', "FINAL(f'\"{start} pipe {end}\"')", ["the main pipe burst"]),
        ("18 October 2045", "FINAL(f'{day} October 2045')", ["18 October 2045"]),
        ("9120 errors", "FINAL('%d errors' % 9120)", ["9120"]),
        ("9120 errors", "FINAL(str(9120) + ' errors')", ["9120"]),
        ("61.53 and 77", "FINAL('{:.2f} and 77'.format(mean))", []),
        ("61.5 in 41 days", "parts = [f'{mean:.1f}']\nparts.append('in 41 days')\nFINAL(' '.join(parts))", ["41"]),
        ({"a": 9120, "b": [555]}, "found = {'a': 9120, 'b': [len(x)]}\nFINAL_VAR('found')", ["9120"]),
        ({"a": 9120}, "FINAL('{\"a\": 9120}')", ["9120"]),
        ('{"an odd key": 555}', "FINAL(json.dumps({'an odd key': n}))", []),
        ({"quote": "it all melted"}, "FINAL({'quote': 'it all melted'})", ["it all melted"]),
        ("9,120", "answer['content'] = '9,120'\nanswer['ready'] = True", ["9,120"]),
        ("555 took over 750 ms", "n = sum(t > 750 for t in times)\nFINAL(f'{n} took over 750 ms')", []),
        (
            "No line says 'the disk is full'.",
            "grep('the disk is full')\nFINAL(\"No line says 'the disk is full'.\")",
            [],
        ),
        ("It says 'disk full'.", "grep('disk full')\nFINAL(\"It says 'disk full'.\")", ["disk full"]),
        ("app.log:400", "FINAL(f'{hit.source}:{hit.start}')", ["app.log:400"]),
        ('x.py:3 "a b c" [9]', "FINAL(hit.text)", []),
    ],
)
def test_only_what_was_typed_needs_to_have_been_seen(check, answer, code, flagged):
    seen = "77" if "77" in code else ""
    assert [text for _, text in check(answer, code, seen=seen)] == flagged


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("text = 'There were 9,120 errors.'\nprint(text)\nFINAL(text)", "There were 9,120 errors."),
        ("n = 9120\nprint('errors', n)\nFINAL(f'There were {n:,} errors.')", "errors 9120"),
        ("FINAL('There were 9,120 errors.', x)", "  cell 1, line 1: FINAL('There were 9,120 errors.', x)"),
    ],
)
def test_printing_an_invented_number_does_not_make_it_seen(check, code, output):
    assert check("There were 9,120 errors.", code, seen=output) == [("number", "9,120")]


@pytest.mark.slow
def test_a_long_computed_answer_is_still_checked_where_it_was_typed(check):
    rows = "\n".join(f"row {n}" for n in range(30_000))
    assert check(f"{rows}\nIn all 9,120.", "FINAL(rows + '\\nIn all 9,120.')") == [("number", "9,120")]


PIECES = [*"019.,:-/ \n\"'“”`>[]|%*<eT٣", "2008", "Nov", "pm", "app.log", "...", " valve burst ", "9" * 400, "million"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
@pytest.mark.slow
def test_any_text_can_be_checked_and_what_is_flagged_is_in_it(check, text):
    assert all(claim in f"So {text}" for _, claim in check(f"So {text}", f"FINAL([{'So ' + text!r}, {'9' * 400}])"))


@pytest.mark.parametrize(
    "answer",
    [
        "The valve held for 1,250 ms (app.log:{}).",
        "| What | Where |\n|---|---|\n| valve burst | app.log:{} |",
        "It started well (app.log:1), and after 1250 ms it was over, at app.log:{}.",
    ],
)
def test_a_place_must_hold_what_stands_beside_it_if_the_model_saw_that_at_another(check, answer):
    seen = "".join(f"{number}: {line}\n" for number, line in enumerate(LOG.splitlines(), 1))
    assert check(answer.format(2), seen=seen) == []
    assert check(answer.format(4), seen=seen) == [("place", "app.log:4")]


def test_a_count_beside_a_place_need_not_be_at_it(check):
    assert check("There were 9,983 errors, the first at app.log:2.") == []


def test_a_year_is_not_borne_out_by_the_inside_of_a_longer_number(check):
    assert check("It was on 2065-10-18.", seen="2015-10-18 session 7720659") == [("number", "2065-10-18")]


@pytest.mark.parametrize("markers", ["[2]", "[1] [2]", "[1, 2]", "it had started [1]"])
def test_a_quote_checks_beside_the_marker_of_its_own_passage(check, markers):
    assert check(f'It says "valve burst after" {markers}.') == []


def test_a_typed_count_must_agree_with_a_computed_share(check):
    answer = "312 of 9,983 errors (29.8%) were the pump's."
    assert check(answer, 'FINAL(f"312 of {n:,} errors ({share:.1%}) were the pump\'s.")') == [("number", "312")]


def test_a_day_that_was_seen_only_in_another_year_is_flagged(check):
    seen = "2015-10-18 up\n2014 hosts"
    assert check("It was on 18 October 2015.", seen=seen) == []
    assert check("It was on 18 October 2014.", seen=seen) == [("number", "18 October 2014")]


@pytest.mark.parametrize(("line", "wrong"), [(3, []), (4, [("place", "app.log:4")])])
def test_a_place_in_a_table_is_held_to_the_output_that_its_column_follows(check, line, wrong):
    seen = "step | line\nstart | 1\nburst | 2\nloss | 3\nend | 4"
    rows = f"| start | app.log:1 |\n| burst | app.log:2 |\n| loss | app.log:{line} |"
    assert check(f"| Step | Where |\n|---|---|\n{rows}", seen=seen) == wrong


SERVICES = "service | errors | warnings\napi | 120 | 10\ndb | 45 | 20\nweb | 2487 | 300"
HOURS = "hour | n\n" + "".join(f"{hour} | {30 + 2 * hour}\n" for hour in range(24))


@pytest.mark.parametrize(
    ("answer", "seen"),
    [
        ("The busiest hour had 76 errors.", HOURS),
        ("Es gab 14 Fehler.", "errors: 14, warnings: 23, info: 31, debug: 45, trace: 62, other: 77"),
        ("There are 14 distinct users.", "n_uniq=14 n_ip=23 n_host=31 n_port=45 n_sess=62 n_fail=77"),
        ("Staff get 25 days of vacation.", "Leave is 25 working days.\nVacation needs 14 days notice.\n10 40 52 90"),
        ("There are 42 users.", "users 42\n" + "worker 31 took 57 ms on 12 of 19 hosts, 64 left\n" * 2500),
        ("- api: 120 errors\n- db: 45 errors\n- web: about 2,500 errors", SERVICES),
        ("- api: 120 errors\n- db: 45 errors\n- web: 300 warnings", SERVICES),
        ("| Who | Time |\n|---|---|\n| api | 120 ms |\n| db | 45 ms |\n| web | 2.5 s |", SERVICES),
        ("| Tries | Jobs |\n|---|---|\n| 1 | 9 |\n| 2 | 8 |\n| 3 | 7 |\n| 5 | 6 |", "1 | 9\n2 | 8\n3 | 7\n5 | 6"),
        ("Only 2 of 14 services missed the SLO (99.9%).", "slo 99.9% missed 2 services 14"),
        ("900 of 12 million rows (0.0075%) failed.", "900 12000000 0.0075%"),
        ("There were 5 failures: 3 timeouts and 2 refusals.", "timeouts 3\nrefusals 2"),
        ("The peak was on 2015-10-18.", "2015 log\n10-18 | 1987"),
        ("The chance is 3.2e-05.", "p 3.2e-05"),
        ("Run `pip install the pump` [1], and commit it as `Fix the main valve`.", ""),
        ("It logged `ERROR the main valve burst after NUMBER ms`.", ""),
        ("It took 45:10:123 in all.", "45 10 123"),
    ],
    ids=lambda text: text[:30],
)
def test_ordinary_wording_that_differs_from_the_outputs_is_not_flagged(check, answer, seen):
    assert check(answer, f"FINAL({answer!r})", seen=seen) == []


NIGHT = "hour | n\n" + "".join(f"0{hour}:00 | {n}\n" for hour, n in enumerate((31, 48, 52, 77, 64, 19, 25, 88)))


@pytest.mark.parametrize(
    ("words", "cell", "flagged"),
    [
        ("and 64 were retried", "", ["64"]),
        ("and 64 at 04:00", "", []),
        ("in hours with at least 25", "busy = [n for n in counts if n >= 25]", []),
        ("with C++20 in 2015-09", "", ["2015-09"]),
    ],
)
def test_a_short_figure_typed_among_computed_ones_must_be_singled_out(check, words, cell, flagged):
    code = f"FINAL(f'{{a}} errors on {{b}} hosts, {words}.')"
    found = check(f"404 errors on 12 hosts, {words}.", cell, code, seen=NIGHT)
    assert [text for _, text in found] == flagged


def test_a_typed_figure_may_be_in_the_passage_that_its_sentence_cites(check):
    seen, code = "3 4 5 6 7 8 9 2 0", "FINAL(f'{n} and {m} hosts. It is on row 2 {c}.')"
    assert check("404 and 12 hosts. It is on row 2 [2].", code, seen=seen) == []
    assert check("404 and 12 hosts. It is on row 2 [1].", code, seen=seen) == [("number", "2")]


def test_a_computed_figure_is_not_taken_for_a_typed_one_with_the_same_digits(check):
    seen = "Counter({'pump': 312, 'valve': 88, 'pipe': 41})"
    assert check("pump: 312\nvalve: 312", "FINAL(f'pump: 312\\nvalve: {n}')", seen=seen) == []
    assert check("pump: 312\nvalve: 312", "FINAL(f'pump: {n}\\nvalve: 312')", seen=seen) == [("number", "312")]


@pytest.mark.parametrize("helper", ["def at(words): return cite(words)", "at = lambda words: cite(words)"])
def test_what_a_helper_only_looks_for_is_not_typed_into_the_answer(check, helper):
    assert check("There are 555 [1].", helper, "FINAL(f'There are {n} {at(\"555\")}.')") == []


def test_a_place_that_the_corpus_names_may_begin_a_range(check):
    assert check("See src/a.ts:29-47.") == []
    assert check("See src/a.ts:30-47.") == [("place", "src/a.ts:30-47")]
    assert check("See src/a.ts:29-940.") == [("place", "src/a.ts:29-940")]


def test_what_a_helper_formats_is_typed(check):
    cells = ("def bold(text): return f'**{text}**'", "head = bold('4712 errors')\ntext = f'{head}.'\nFINAL(text)")
    assert check("**4712 errors**.", *cells) == [("number", "4712")]


def test_the_slowest_is_the_outputs_max(check):
    seen = "n | max_latency | min_latency | p50\n9983 | 9 | 1 | 2"
    code = "FINAL(f'{n} requests. The slowest took 9 s.')"
    assert check("9983 requests. The slowest took 9 s.", code, seen=seen) == []
