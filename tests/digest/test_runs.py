"""Test runs and builds lose their routine and keep their evidence, and what was asked for stays whole."""

import json
import re

import pytest

from benchmarks.outputs import CASES, lost, misleading, outputs, seen
from rlm.digest.commands import asks_to_read, cut_by
from rlm.digest.summary import summarize
from rlm.digest.trimming import trim

PASSES = "".join(f"test_a.py::test_case_{n} PASSED [ 50%]\n" for n in range(300))


def failure(name, *lines):
    return f"  ● {name}\n\n" + "".join(f"    {line}\n" for line in lines) + "\n"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if case["set"] == "A" else [pytest.mark.slow]) for name, case in CASES.items()]
)
def test_a_real_output_keeps_what_its_reader_needs(name, tmp_path):
    text, case = outputs()[name], CASES[name]
    shown = seen(text, case["command"], tmp_path)
    assert (lost(case["keep"], shown), misleading(text, case["command"], shown)) == ([], [])
    assert shown == text or len(shown) < 0.7 * len(text)
    assert len(text) <= 30_000 or len(shown.encode()) <= 6000


def test_the_hard_cases_keep_their_strings_and_together_shrink_by_half(data, tmp_path):
    folder, before, after = data / "cases" / "outputs", 0, 0
    for name, case in json.loads((folder / "expected.json").read_text()).items():
        text = (folder / name).read_text(encoding="utf-8")
        shown = seen(text, case["command"], tmp_path)
        assert lost(case["keep"], shown) == [] and len(shown.encode()) <= 6144
        before, after = before + len(text), after + len(shown)
    assert after < before / 2


def test_only_failures_with_identical_lines_are_called_the_same():
    bodies = [("Expected: 25", "Received: 24"), ("Expected: 25", "Received: 23"), ("Expected: 25", "Received: 24")]
    text = "".join(failure(f"case {n}", *body) for n, body in enumerate(bodies)) + failure("last", "Error: no")
    shown = trim(text, "test", "jest", 5000)
    assert "● case 1\n\n    Expected: 25\n    Received: 23\n" in shown
    assert re.findall(r"● (.*)\n\[followed by the same lines as ● (.*)\]", shown) == [("case 2", "case 0 (L1)")]


def test_a_diff_after_a_run_is_whole_even_where_it_reads_as_routine():
    diff = "diff --git a/t b/t\n--- a/t\n+++ b/t\n@@ -1,4 +1,4 @@\n ok 1 - kept\n \t✓ kept\n-ok 2\n+ok 3\n \n"
    assert diff in trim(PASSES + diff, "test", "pytest -v; git diff", 5000)


def test_a_table_after_the_last_failure_is_whole():
    table = "".join(f" {n} | part{n} | 93\n" for n in range(40))
    text = PASSES + failure("one", "Received: 1") + failure("two", "Received: 2") + table
    assert table in trim(text, "test", "npm test && ./report", 500)


def test_a_new_failure_is_shown_after_hundreds_that_are_alike():
    alike = "".join(failure(f"order {n}", f"Expected: {n}", "Received: 0", "at a.test.js:3:1") for n in range(900))
    text = alike + failure("currency", 'Expected: "USD"', 'Received: "EUR"') + alike + "Tests: 1801 failed\n"
    shown = summarize([text], "test", 1900, 5500)
    assert lost(["● order 0 Expected: 0 Received: 0 at a.test.js:3:1", 'Received: "EUR"', "1801 failed"], shown) == []


def test_errors_are_counted_and_a_rare_message_of_a_common_code_is_shown():
    lines = [f"src/{'ab'[n % 2]}.ts({n},1): error TS2322: Type 'x{n}' is not assignable." for n in range(1, 901)]
    lines[700] = "src/c.ts(9,1): error TS2322: Object literal may only specify known properties."
    shown = summarize(["\n".join(lines)], "build", 1900, 5500)
    assert "900x TS2322 in src/a.ts 450; src/b.ts 449; src/c.ts 1\n" in shown and lines[700] in shown


def test_a_run_too_long_to_hold_keeps_both_ends_and_says_that_its_counts_are_partial(monkeypatch):
    monkeypatch.setattr("rlm.digest.runs._HEAD_LINES", 100)
    text = "".join(f"a.c:{n}:1: error: bad\n" for n in range(1, 3001)) + "make: *** [all] Error 1\n"
    assert lost(["At least 2,099 errors", "a.c:1:1", "Error 1"], summarize([text], "build", 1900)) == []


def test_a_log_keeps_its_odd_numbers_and_its_errors_in_order():
    lines = [f"10:00:00 INFO job {n} took {10 + n % 7} ms, code 0" for n in range(100, 400)]
    odd = {50: "took 9000 ms, code 0", 90: "took 12 ms, code 3"}
    wanted = [f"10:00:00 INFO job {100 + at} {end}" for at, end in odd.items()]
    wanted += [f"10:00:00 ERROR job {n} was refused" for n in range(12)]
    for at, line in zip([*odd, *range(100, 220, 10)], wanted, strict=True):
        lines[at] = line
    shown = trim("\n".join(lines), "log", "docker logs api", 5000).split("\n")
    assert [line for line in shown if line in wanted] == wanted and len(shown) < 40


def test_folded_grep_output_unfolds_to_what_it_was():
    files = ("src/2031-01-05-notes.md", "src/b.py")
    text = "".join(f"{file}-{n}-a:1:b\n{file}:{n + 1}:\tx-2-y\n--\n" for file in files for n in range(1, 99, 9))
    unfolded, file = [], ""
    for line in trim(text, "grep", "grep -rn -B1 x src", 5000).split("\n")[1:]:
        if line in files:
            file = line
        else:
            unfolded.append(line if line == "--" else file + re.match(r"\d+(.)", line)[1] + line)
    assert unfolded == text.splitlines()
    assert trim(text + "Binary file a matches\n", "grep", "grep", 5000) is None


@pytest.mark.parametrize(
    ("command", "reads", "cutter"),
    [
        ("pytest -v 2>&1 | tail -50", False, "tail"),
        ("cd a && FORCE=1 npm test | tee out | cat", False, ""),
        ("pytest -k 'a; cat b | head'", False, ""),
        ("cat > t.py <<EOF\npass\nEOF\npytest", False, ""),
        ("pytest -v | grep -A12 FAILED", True, ""),
        ("make; sudo /bin/cat notes.txt", True, ""),
        ("git -C a log -p | head -900", True, "head"),
        ("cat app.log; sleep 1", False, ""),
        ("cat app.log | tail -200", True, "tail"),
        ("pytest --collect-only", True, ""),
        ("Get-Content app.log -Tail 200", True, "tail"),
        ("dotnet test | Select-Object -First 90", False, "head"),
    ],
)
def test_a_command_tells_whether_it_reads_and_whether_it_cuts(command, reads, cutter):
    assert (asks_to_read(command), cut_by(command)) == (reads, cutter)


def test_a_log_of_measurements_keeps_their_trend():
    text = "".join(f"10:00:00 INFO epoch {n} loss {2 - n / 200:.3f}\n" for n in range(300))
    assert len(re.findall("loss", trim(text, "log", "python train.py", 5000))) == 11


def test_a_failure_keeps_its_name_but_not_its_note_when_its_own_lines_do_not_fit():
    text = "".join(failure(f"case {n}", f"Expected: '{'abc' * 99}{n}'", "Received: 0", "at a.js:1") for n in range(15))
    shown = summarize([text], "test", 1900)
    assert all(f"● case {n}\n" in shown for n in range(15))
    assert shown.count("only in these lines]") == shown.count("only in these lines]\n    Expected") < 13
